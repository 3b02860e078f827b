"""querier.v1's questions about what is stored: types, labels, series."""

import re
from collections.abc import Callable, Iterable
from typing import Any

from emberline.model.errors import InputError
from emberline.model.labels import Series
from emberline.model.query import Query
from emberline.model.selector import Selector
from emberline.model.times import MILLISECOND
from emberline.query.timeline import find_series, time_range
from emberline.server.call import Call
from emberline.server.pyroscope.questions import label_pairs, past

_PLAIN_NAME = re.compile("[a-zA-Z_][a-zA-Z0-9_]*")


def profile_types(call: Call, request: Any) -> dict[str, Any]:
    found = sorted({series.type for series in _find(call, request, ())})
    fields = ("ID", "name", "sample_type", "sample_unit", "period_type", "period_unit")
    return {"profile_types": [dict(zip(fields, (str(one), *one), strict=True)) for one in found]}


def label_names(call: Call, request: Any) -> dict[str, Any]:
    found = _find(call, request, request.matchers)
    names = {name for series in found for name in series.all_labels()}
    return {"names": sorted(filter(_is_shown(call), names))}


def label_values(call: Call, request: Any) -> dict[str, Any]:
    if not request.name:
        raise InputError("the label's name is required")
    return {"names": values_of(request.name, _find(call, request, request.matchers))}


def values_of(label: str, found: Iterable[Series]) -> list[str]:
    return sorted({series.all_labels().get(label, "") for series in found} - {""})


def series(call: Call, request: Any) -> dict[str, Any]:
    is_shown = set(request.label_names).__contains__ if request.label_names else _is_shown(call)
    sets = {
        tuple(sorted(pair for pair in one.all_labels().items() if is_shown(pair[0])))
        for one in _find(call, request, request.matchers)
    }
    return {"labels_set": [{"labels": label_pairs(labels)} for labels in sorted(sets) if labels]}


def profile_stats(call: Call, request: Any) -> dict[str, Any]:
    found = time_range(call.store, call.tenant)
    if found is None:
        return {}
    oldest, newest = (time // MILLISECOND for time in found)
    return {"data_ingested": True, "oldest_profile_time": oldest, "newest_profile_time": newest}


def _find(call: Call, request: Any, matchers: Iterable[str]) -> list[Series]:
    """An end that is not given is open."""
    selector = Selector(tuple(one for text in matchers for one in Selector.parse(text).matchers))
    end = past(request.end * MILLISECOND) if request.end else Query.end
    query = Query(tenant=call.tenant, selector=selector, start=request.start * MILLISECOND, end=end)
    return find_series(call.store, query, call.cancel)


def _is_shown(call: Call) -> Callable[[str], object]:
    # A client that does not say this would put a name such as k8s.pod in a selector unquoted.
    can_quote = "allow-utf8-labelnames=true" in call.headers.get("accept", "")
    return bool if can_quote else _PLAIN_NAME.fullmatch
