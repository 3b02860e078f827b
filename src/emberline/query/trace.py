"""One trace: its spans and log records, in every service, and the samples that each span has."""

from dataclasses import replace
from typing import Any

import numpy as np
import orjson

from emberline.model.cancel import Cancel
from emberline.model.errors import LimitError
from emberline.model.labels import SERVICE
from emberline.model.query import Query
from emberline.model.selector import Matcher, Selector
from emberline.model.traces import (
    KINDS,
    ROW,
    SEVERITIES,
    STATUSES,
    Role,
    Traces,
    TracesBuilder,
    resource_labels,
)
from emberline.query.request_spans import Extent
from emberline.query.span_samples import span_samples
from emberline.store.store import Store
from emberline.store.trace_run import take_rows

Json = dict[str, Any]

# A row takes about this many times its size once it is Python's objects, and then JSON.
_GROWTH = 16


def find_trace(store: Store, query: Query, trace_id: int, cancel: Cancel) -> Traces:
    """Its rows in the query's range, by time. Of equals, the longer span is first."""
    high, low = np.array(divmod(trace_id, 1 << 64), np.uint64)
    found = TracesBuilder()
    with store.snapshot(query) as snapshot:
        for _, run in snapshot.trace_runs():
            cancel.check()
            if (part := run.part_with(trace_id)) is None:
                continue
            numbers = np.flatnonzero(part.rows["trace_id_low"] == low)
            rows = part.rows.take(numbers)
            is_inside = (rows["time"] >= snapshot.query.start) & (rows["time"] < snapshot.query.end)
            found.add(take_rows(part, numbers[is_inside & (rows["trace_id_high"] == high)]))
            if _GROWTH * found.view().nbytes > store.options.task_bytes:
                raise LimitError("this trace is too large for --memory; ask for a part of its time")
    trace = found.view()
    rows = trace.rows
    return take_rows(trace, np.lexsort((rows["span_id"], -rows["duration"], rows["time"])))


def describe_trace(store: Store, query: Query, trace: Traces, cancel: Cancel) -> Json:
    """What `find_trace` found, with the samples of the query's type."""
    with store.budget.reserve_task(_GROWTH * trace.nbytes, cancel):
        origins: dict[tuple[int, int], int] = {}
        for pair in trace.rows[["resource", "scope"]].tolist():
            origins.setdefault(pair, len(origins))
        resources = [_resource(trace.texts[one], trace.texts[scope]) for one, scope in origins]
        spans, logs = [], []
        for values, details in zip(trace.rows.tolist(), trace.details.tolist(), strict=True):
            row = dict(zip(ROW.names or (), values, strict=True))
            number = origins[row["resource"], row["scope"]]
            origin = {"service": resources[number]["service"], "resource": number}
            if row["role"] == Role.LOG:
                logs.append(origin | _log(row, orjson.loads(details)))
            else:
                spans.append(origin | _span(row, trace.texts[row["name"]], orjson.loads(details)))

        extent, ids = Extent(), trace.rows["span_id"][trace.rows["role"] != Role.LOG]
        extent.add(trace.rows)
        query = extent.around(replace(query, span_ids=frozenset(ids.tolist())))
        for service in {span["service"] for span in spans}:
            selector = Selector((Matcher(SERVICE, "=", service),))
            samples = span_samples(store, replace(query, selector=selector), cancel)
            for span, sums in zip(spans, samples.of(ids).T.tolist(), strict=True):
                if span["service"] == service:
                    span |= samples.described(*sums)
    times = {"from": query.start, "until": query.end}
    return times | {"resources": resources, "spans": spans, "logs": logs}


def _resource(resource: str, scope: str) -> Json:
    return {
        "service": resource_labels(resource)[SERVICE],
        "attributes": {},
        **orjson.loads(resource),
        "scope": {"name": "", "version": ""} | orjson.loads(scope),
    }


def _span(row: Json, name: str, details: Json) -> Json:
    events = [{"time": 0, "name": "", "attributes": {}} | one for one in details.pop("events", ())]
    links = [{"attributes": {}} | one for one in details.pop("links", ())]
    return {
        "span_id": _id(row["span_id"]),
        "parent_id": _id(row["parent_id"]),
        "name": name,
        "kind": KINDS[row["kind"]],
        "is_request": row["role"] == Role.REQUEST,
        "start": row["time"],
        "duration": row["duration"],
        "status": STATUSES[row["status"]],
        "status_message": "",
        "attributes": {},
        "events": events,
        "links": links,
    } | details


def _log(row: Json, details: Json) -> Json:
    number = details.get("severity_number", 0)
    return {
        "time": row["time"],
        "span_id": _id(row["span_id"]),
        "severity": SEVERITIES[number] if 0 < number < len(SEVERITIES) else "",
        "severity_number": 0,
        "body": None,
        "attributes": {},
    } | details


def _id(number: int) -> str | None:
    return f"{number:016x}" if number else None
