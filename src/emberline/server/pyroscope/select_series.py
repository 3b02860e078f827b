"""querier.v1's SelectSeries: totals over time."""

from dataclasses import replace
from typing import Any
from uuid import UUID

from emberline.model.columns import exact_sum
from emberline.model.errors import InputError
from emberline.model.labels import Labels
from emberline.model.times import MILLISECOND
from emberline.query.exemplars import Exemplar, exemplars
from emberline.query.timeline import timeline
from emberline.server.call import Call
from emberline.server.pyroscope.connect import encode
from emberline.server.pyroscope.encode import field, point_fields
from emberline.server.pyroscope.questions import (
    LAST_MILLISECOND,
    call_site,
    label_pairs,
    past,
    query_of,
)

_AVERAGE = 1
_INDIVIDUAL, _SPAN = 2, 3
_LONGEST_STEP = 1e9


def select_series(call: Call, request: Any) -> bytes:
    """Points fall on start + k * step, and each covers the step that ends with it."""
    query, path, group_by = query_of(call, request), call_site(request), list(request.group_by)
    if not 0.001 <= request.step <= _LONGEST_STEP:
        raise InputError(f"step must be from 0.001 to {_LONGEST_STEP:.0f} s, not {request.step:g}")
    if request.limit < 0:
        raise InputError("limit cannot be negative")
    step = round(request.step * 1000)
    first, end = min(request.start, LAST_MILLISECOND), min(request.end, LAST_MILLISECOND)
    last = end - (end - first) % step
    origin = past((first - step) * MILLISECOND)
    query = replace(
        query, start=origin, end=past(last * MILLISECOND), average=request.aggregation == _AVERAGE
    )
    question = (call.store, query, step * MILLISECOND, group_by)
    lines = timeline(*question, origin=origin, path=path, cancel=call.cancel)
    lines.sort(key=lambda line: -exact_sum(line.values))
    best: dict[tuple[Labels, int], Exemplar] | None = None
    if request.exemplar_type in (_INDIVIDUAL, _SPAN):
        of_spans = request.exemplar_type == _SPAN
        best = exemplars(*question, of_spans, origin=origin, path=path, cancel=call.cancel)

    encoded = []
    for line in lines[: request.limit or None]:
        times = first + line.steps * step
        header = encode("Line", labels=label_pairs(line.labels))
        if best is None:
            encoded.append(field(1, header + point_fields(line.values, times)))
            continue
        points = [
            {"value": value, "timestamp": time, "exemplars": _fields(best, line.labels, number)}
            for number, time, value in zip(
                line.steps.tolist(), times.tolist(), line.values.tolist(), strict=True
            )
        ]
        encoded.append(field(1, header + encode("Line", points=points)))
    return b"".join(encoded)


def _fields(
    best: dict[tuple[Labels, int], Exemplar], group: Labels, step: int
) -> list[dict[str, Any]]:
    found = best.get((group, step))
    if found is None:
        return []
    fields = {
        "timestamp": found.time // MILLISECOND,
        "value": found.value,
        "profile_id": str(UUID(bytes=found.profile_id)),
        "span_id": f"{found.span_id:016x}" if found.span_id else "",
        "trace_id": f"{found.trace_id:032x}" if found.trace_id else "",
        "labels": label_pairs(tuple(pair for pair in found.labels if pair not in group)),
    }
    return [fields]
