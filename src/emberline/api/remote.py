"""A server's profiles. The server answers what it can, so that few stacks have to travel."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from isal import igzip

from emberline.api.client import Client
from emberline.api.history import History
from emberline.api.samples import Samples
from emberline.formats.pprof import read_pprof
from emberline.formats.pprof_writer import write_pprof
from emberline.model.columns import INT64_MAX, Strings, offsets_of
from emberline.model.labels import ProfileType
from emberline.model.profile import Profile, SampleType
from emberline.model.query import Query
from emberline.model.times import MILLISECOND, SECOND
from emberline.query.table import FunctionTable
from emberline.query.tally import Top
from emberline.query.words import counted
from emberline.tree.flame import REMAINDER, FlameGraph

_QUERIER = "/querier.v1.QuerierService"
_TYPE_LABEL = "__profile_type__"


@dataclass(frozen=True)
class Remote(History):
    client: Client

    def series(self, query: Query) -> list[dict[str, str]]:
        return self._series(query, [])

    def types(self, query: Query) -> list[ProfileType]:
        found = self._series(query, [_TYPE_LABEL])
        return sorted(ProfileType.parse(labels[_TYPE_LABEL]) for labels in found)

    def samples(self, query: Query) -> Samples:
        return _RemoteSamples(self.client, query)

    def push(self, profile: Profile, labels: Mapping[str, str]) -> None:
        """Returns once the profile is durable."""
        raw = base64.b64encode(igzip.compress(write_pprof(profile))).decode()
        pairs = [{"name": name, "value": value} for name, value in labels.items()]
        series = {"labels": pairs, "samples": [{"rawProfile": raw}]}
        self.client.post("/push.v1.PusherService/Push", {"series": [series]})

    def _series(self, query: Query, names: list[str]) -> list[dict[str, str]]:
        start, end = _milliseconds(query)
        request = {
            "matchers": [str(query.selector)],
            "labelNames": names,
            "start": start,
            "end": end,
        }
        found = self.client.post(f"{_QUERIER}/Series", request).get("labelsSet", [])
        return [{pair["name"]: pair["value"] for pair in one["labels"]} for one in found]


class _RemoteSamples(Samples):
    def __init__(self, client: Client, query: Query) -> None:
        assert query.type is not None
        self._client = client
        self._type = SampleType(query.type.sample_type, query.type.unit)
        self._query = query
        self._parameters = {
            "query": f"{query.type}{query.selector}",
            "aggregation": "avg" if query.average else "sum",
            "span_id": [f"{one:016x}" for one in query.span_ids],
            **range_parameters(query),
        }

    def profiles(self) -> list[Profile]:
        return [read_pprof(self._client.read("GET", "/api/v1/pprof", self._parameters))]

    def top(self, limit: int | None = None) -> Top:
        answer = self._client.get("/api/v1/table", self._parameters | {"limit": limit or 0})
        rows = answer["functions"]
        own, total = (np.array([row[key] for row in rows], np.int64) for key in ("self", "total"))
        names = Strings.of(row["name"] for row in rows)
        return Top(self._type, answer["total"], FunctionTable(names, own, total))

    def graph(self, max_nodes: int) -> tuple[SampleType, FlameGraph]:
        if self._query.filters_samples:
            return super().graph(max_nodes)
        # This route's range includes its end.
        more = {"until": _seconds(max(self._query.end - 1, 0)), "maxNodes": max_nodes}
        answer = self._client.get("/pyroscope/render", self._parameters | more)
        return self._type, _from_levels(answer["flamebearer"], max_nodes)

    def behind(self) -> str | None:
        if self._query.requests is None:
            return None
        found = self._client.get("/api/v1/flame", self._parameters | {"max_nodes": 1})["requests"]
        samples = "samples" if found["samples"] is None else counted(found["samples"], "sample")
        return f"{samples} in {found['sampled']:,} of {counted(found['count'], 'request')}"


def range_parameters(query: Query) -> dict[str, str]:
    """Its time and its requests, as /api/v1 takes them."""
    parameters = {"from": _seconds(query.start), "until": _seconds(query.end)}
    if (requests := query.requests) is not None:
        parameters["endpoint"] = requests.endpoint or ""
        parameters["min_duration"] = f"{_seconds(requests.min_duration)}s"
        if requests.max_duration < INT64_MAX:
            parameters["max_duration"] = f"{_seconds(requests.max_duration)}s"
        parameters["rest"] = str(requests.rest).lower()
    return parameters


def _milliseconds(query: Query) -> tuple[int, int]:
    """The range as querier.v1 takes it: the end is included, and 0 would mean "not given"."""
    start = max(query.start // MILLISECOND, 1)
    return start, max((query.end - 1) // MILLISECOND, start)


def _seconds(time: int) -> str:
    """Exact, and padded so that the server cannot take it for another unit or for a date."""
    return f"{time // SECOND:010}.{time % SECOND:09}"


def _from_levels(flamebearer: dict[str, Any], max_nodes: int) -> FlameGraph:
    """The inverse of `FlameGraph.pyroscope_levels`."""
    names = flamebearer["names"][1:]
    levels = [np.array(level, np.int64).reshape(-1, 4) for level in flamebearer["levels"]]
    starts = offsets_of(np.array([len(level) for level in levels]))
    lefts = [np.cumsum(level[:, 0] + level[:, 1]) - level[:, 1] for level in levels]
    parents = [
        start + np.searchsorted(above, left, side="right") - 1
        for start, above, left in zip(starts, lefts, lefts[1:], strict=False)
    ]
    _, total, own, name = np.concatenate(levels).T
    name = name - 1
    if len(name) > 1 + max_nodes:  # only remainders go past the limit; the last name is theirs
        name[name == len(names) - 1] = REMAINDER
    return FlameGraph(
        names=Strings.of(names),
        level_starts=starts,
        parent=np.concatenate([[-1], *parents]).astype(np.int32),
        name=name.astype(np.int32),
        weight=total,
        left=np.concatenate(lefts)[None],
        total=total[None],
        own=own[None],
    )
