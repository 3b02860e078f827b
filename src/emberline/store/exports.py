"""An OTLP export of spans or logs: what a caller hands over, and its parts in the head."""

import hashlib
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import orjson

from emberline.formats.otlp_traces import Signal
from emberline.model.errors import LimitError
from emberline.model.labels import SERVICE
from emberline.model.times import DAY, SECOND
from emberline.model.traces import Traces, resource_labels
from emberline.store.trace_run import take_rows, with_own_texts

# Each part may become a block of its own.
_MOST_PARTS = 10_000


@dataclass(frozen=True, eq=False)
class Export:
    signal: Signal
    traces: Traces
    protobuf: bytes  # the request, from which `read_export` gives just these rows
    now: int  # the time of the log records that tell none


@dataclass(frozen=True, eq=False)
class ExportPart:
    """An export's rows of one service and one day."""

    export: Export
    service: str
    day: int
    retry_key: bytes | None
    traces: Traces


def split_export(tenant: str, export: Export) -> list[ExportPart]:
    traces, rows = export.traces, export.traces.rows
    if not len(traces):
        return []
    # Two log lines may be the same in every byte, unless their times are finer than a second.
    is_unique = export.signal == "traces" or (rows["time"] % SECOND).any()
    digest = hashlib.sha256(export.protobuf).digest() if is_unique else None
    if not rows["time"].all():
        rows = rows.copy()
        rows["time"][rows["time"] == 0] = export.now
        traces = Traces(rows, traces.details, traces.texts)

    services: dict[str, int] = {}
    service_of = np.zeros(len(traces.texts), np.int64)
    for resource in np.flatnonzero(np.bincount(rows["resource"])).tolist():
        name = resource_labels(traces.texts[resource])[SERVICE]
        service_of[resource] = services.setdefault(name, len(services))
    places = rows["time"] // DAY * len(services) + service_of.take(rows["resource"])
    names = list(services)

    def part(place: int, own: Traces) -> ExportPart:
        day, service = divmod(place, len(names))
        identity = orjson.dumps([tenant, export.signal, names[service], day])
        key = digest and hashlib.sha256(identity + digest).digest()[:16]
        return ExportPart(export, names[service], day, key, own)

    if places.min() == places.max():
        return [part(int(places[0]), traces)]
    order = np.argsort(places, kind="stable")
    distinct, starts = np.unique(places[order], return_index=True)
    if len(distinct) > _MOST_PARTS:
        raise LimitError(f"too many services and days in a request: the limit is {_MOST_PARTS:,}")
    return [
        part(place, with_own_texts(take_rows(traces, order[start:end])))
        for place, (start, end) in zip(
            distinct.tolist(), pairwise([*starts.tolist(), len(order)]), strict=True
        )
    ]
