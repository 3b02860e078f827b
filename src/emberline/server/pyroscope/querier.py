"""The methods of `querier.v1.QuerierService`. Any other answers `unimplemented`."""

from typing import Any

from emberline.server.call import Call
from emberline.server.pyroscope import labels, stacks
from emberline.server.pyroscope.connect import Method, rpc
from emberline.server.pyroscope.select_series import select_series


def analyze_query(call: Call, request: Any) -> dict[str, Any]:
    # Drilldown needs an answer, and Pyroscope's own is empty too.
    return {}


# By name: the request's message, the answer's, and the function.
_METHODS: dict[str, tuple[str, str, Method]] = {
    "ProfileTypes": ("ProfileTypesRequest", "ProfileTypesResponse", labels.profile_types),
    "LabelNames": ("LabelNamesRequest", "Names", labels.label_names),
    "LabelValues": ("LabelValuesRequest", "Names", labels.label_values),
    "Series": ("SeriesRequest", "SeriesResponse", labels.series),
    "GetProfileStats": ("Empty", "StatsResponse", labels.profile_stats),
    "SelectMergeStacktraces": ("StacksRequest", "StacksResponse", stacks.merge_stacktraces),
    "SelectMergeSpanProfile": ("SpanProfileRequest", "StacksResponse", stacks.merge_span_profile),
    "SelectMergeProfile": ("ProfileRequest", "Pprof", stacks.merge_profile),
    "Diff": ("DiffRequest", "DiffResponse", stacks.diff),
    "SelectSeries": ("TimelineRequest", "TimelineResponse", select_series),
    "AnalyzeQuery": ("Empty", "Empty", analyze_query),
}

ROUTES = [rpc(f"/querier.v1.QuerierService/{name}", *method) for name, method in _METHODS.items()]
