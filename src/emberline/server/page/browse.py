"""What the store holds, for the page: services, labels, and rates over time."""

from collections import defaultdict
from dataclasses import replace

from starlette.responses import Response

from emberline.model.errors import InputError
from emberline.model.labels import SERVICE, Series
from emberline.model.selector import Matcher, Selector
from emberline.model.times import MILLISECOND
from emberline.query.flame import around
from emberline.query.rates import rates
from emberline.query.stored import select
from emberline.query.timeline import find_series, time_range
from emberline.server.call import Call, json_response
from emberline.server.page.answers import exact
from emberline.server.parameters import Parameters

_MOST_VALUES_LISTED = 200
# A breakdown weighs the selection once for each value, so it takes only labels that have few.
_MOST_VALUES_WEIGHED = 8
_MOST_LABELS_WEIGHED = 4


def resolve_range(call: Call) -> Response:
    """`from` and `until` by the server's clock, in milliseconds."""
    query = Parameters(call).query(needs_type=False)
    start, end = query.start // MILLISECOND, -(-query.end // MILLISECOND)
    if start == end:
        raise InputError("the time range is empty")
    stored = time_range(call.store, call.tenant)
    newest = None if stored is None else stored[1] // MILLISECOND
    return json_response({"from": start, "until": end, "newest": newest})


def services(call: Call) -> Response:
    types = defaultdict(set)
    for series in find_series(call.store, Parameters(call).query(needs_type=False), call.cancel):
        types[dict(series.labels).get(SERVICE, "")].add(str(series.type))
    return json_response([{"name": name, "types": sorted(types[name])} for name in sorted(types)])


def labels(call: Call) -> Response:
    """Each label's number of values, and the last of those that hold the text `contains`."""
    given = Parameters(call)
    text = given.text("contains", "").lower()
    found = _label_values(find_series(call.store, given.query(needs_type=False), call.cancel))
    listed = []
    for name, values in found.items():
        wanted = [value for value in values if text in value.lower()]
        listed.append({"name": name, "count": len(values), "values": wanted[-_MOST_VALUES_LISTED:]})
    return json_response(listed)


def timeline(call: Call) -> Response:
    given = Parameters(call)
    query = given.query()
    found = rates(call.store, query, given.text("by", ""), call.cancel)
    times = {"from": query.start, "until": query.end, "start": found.start, "step": found.step}
    answer = {name: time // MILLISECOND for name, time in times.items()}
    return json_response({**answer, "is_rate": not query.average, "lines": found.lines})


def breakdown(call: Call) -> Response:
    """A function's total under each value of the labels that divide the selection."""
    given = Parameters(call)
    query, function = given.query(), given.text("function", "")
    series = find_series(call.store, query, call.cancel)
    found = _label_values(series)
    for name, values in found.items():
        if any(name not in dict(one.tags + one.labels) for one in series):
            values.append("")
    names = [name for name, values in found.items() if 1 < len(values) <= _MOST_VALUES_WEIGHED]

    def total(name: str, value: str) -> int | str:
        narrowed = replace(query, selector=query.selector & Selector((Matcher(name, "=", value),)))
        with select(call.store, narrowed, call.cancel) as selection:
            return exact(int(around(selection, function, 1, to_callers=False).total[0, 0]))

    weighed = [
        {"name": name, "values": [{"value": one, "total": total(name, one)} for one in found[name]]}
        for name in sorted(names, key=lambda name: len(found[name]))[:_MOST_LABELS_WEIGHED]
    ]
    assert query.type is not None
    return json_response({"unit": query.type.unit, "scale": 0, "labels": weighed})


def _label_values(all_series: list[Series]) -> dict[str, list[str]]:
    """Sorted, and without the labels that clients keep for the server."""
    found = defaultdict(set)
    for series in all_series:
        for name, value in series.tags + series.labels:
            found[name].add(value)
    return {name: sorted(found[name]) for name in sorted(found) if not name.startswith("__")}
