"""The fields that querier.v1's requests share."""

from typing import Any

from emberline.model.columns import INT64_MAX
from emberline.model.errors import InputError
from emberline.model.labels import Labels, ProfileType
from emberline.model.query import Query
from emberline.model.selector import Selector
from emberline.model.times import MILLISECOND
from emberline.server.call import Call
from emberline.server.failures import HttpError
from emberline.server.parameters import parse_ids, parse_profile_ids

LAST_MILLISECOND = INT64_MAX // MILLISECOND - 1


def past(end: int) -> int:
    """Where a range ends that, as Pyroscope's do, includes the millisecond of `end`."""
    return (end // MILLISECOND + 1) * MILLISECOND


def query_of(call: Call, request: Any) -> Query:
    """Every selector that the request's message has."""
    kind = ProfileType.parse(request.profile_typeID)
    if request.start <= 0 or request.end <= 0:
        raise InputError("start and end are required, in Unix milliseconds")
    if request.start > request.end:
        raise InputError("the time range starts after it ends")
    return Query(
        tenant=call.tenant,
        type=kind,
        selector=Selector.parse(request.label_selector),
        start=request.start * MILLISECOND,
        end=past(request.end * MILLISECOND),
        span_ids=parse_ids(getattr(request, "span_selector", ()), "span", 16),
        trace_ids=parse_ids(getattr(request, "trace_id_selector", ()), "trace", 32),
        profile_ids=parse_profile_ids(getattr(request, "profile_id_selector", ())),
    )


def call_site(request: Any) -> list[str]:
    """The functions, root first, that a stack must start with."""
    selector = getattr(request, "stack_trace_selector", None)
    if selector is None:
        return []
    if selector.HasField("go_pgo"):
        raise HttpError(501, "go_pgo is not implemented; ask for the whole profile as pprof")
    return [location.name for location in selector.call_site]


def label_pairs(labels: Labels) -> list[dict[str, str]]:
    return [{"name": name, "value": value} for name, value in labels]
