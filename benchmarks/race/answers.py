"""Sends both servers the same files, and lists where their answers to each query call differ."""

import gzip
import tempfile
import time
import uuid
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

import orjson

from benchmarks.race.contestants import Contestant, Request, emberline
from emberline.formats.detect import read_file
from emberline.formats.gzip import inflate
from emberline.formats.pprof import read_pprof
from emberline.formats.pprof_writer import write_pprof
from emberline.server.pyroscope.connect import JSON, encode
from tests.profiles import stacks_of
from tests.server.harness import stacks_in

ALL_NODES = 1 << 20
_QUERIER = "/querier.v1.QuerierService/"
_SHOWN = 3

Answer = dict[Any, Any]


def upload(path: Path, service: str, second: int) -> Request:
    """As a client would send it. A format that no client sends goes as pprof."""
    kind, profile = read_file(path)
    data = inflate(path.read_bytes())
    if kind == "otlp":
        is_json = data.lstrip().startswith(b"{")
        return Request(
            "/v1development/profiles", data, JSON if is_json else "application/x-protobuf"
        )
    if kind not in ("pprof", "jfr", "folded", "speedscope"):
        kind, data = "pprof", write_pprof(profile)
    if kind == "pprof":
        data = gzip.compress(data + encode("Pprof", time_nanos=second * 10**9))
    asked = {"name": f"{service}{{pod=one}}", "from": second, "until": second + 10, "format": kind}
    return Request(f"/ingest?{urlencode(asked)}", data, "application/octet-stream")


class Asker:
    """Each call's answer as a flat dictionary, so that two can be compared key by key."""

    def __init__(self, server: Contestant, start: int, end: int) -> None:
        self._server, self._range = server, {"start": start * 1000, "end": end * 1000}
        self._times = {"from": start, "until": end}

    def rpc(self, method: str, **fields: Any) -> Any:
        body = orjson.dumps(self._range | fields)
        return orjson.loads(self._server.send(Request(_QUERIER + method, body, JSON)))

    def get(self, path: str, **asked: Any) -> Any:
        return orjson.loads(self._server.send(Request(f"{path}?{urlencode(asked)}", None)))

    def series(self, selector: str) -> list[dict[str, str]]:
        found = self.rpc("Series", matchers=[selector]).get("labelsSet", [])
        return [{pair["name"]: pair["value"] for pair in one["labels"]} for one in found]

    def of_labels(self, selector: str) -> Iterator[tuple[str, Callable[[], Answer]]]:
        def listed(method: str, **fields: Any) -> Answer:
            return dict.fromkeys(
                self.rpc(method, matchers=[selector], **fields).get("names", []), 1
            )

        yield "LabelNames", lambda: listed("LabelNames")
        yield "LabelValues", lambda: listed("LabelValues", name="__profile_type__")
        yield "Series", lambda: {str(sorted(one.items())): 1 for one in self.series(selector)}

    def of_type(
        self, kind: str, selector: str, spans: list[str]
    ) -> Iterator[tuple[str, Callable[[], Answer]]]:
        base = {"profileTypeID": kind, "labelSelector": selector}

        def stacks(method: str = "SelectMergeStacktraces", **fields: Any) -> Answer:
            return _stacks(self.rpc(method, **base, **{"maxNodes": ALL_NODES} | fields))

        def timeline(**fields: Any) -> Answer:
            lines = self.rpc("SelectSeries", **base, step=15, **fields).get("series", [])
            return {
                (str(line.get("labels", [])), point["timestamp"]): point.get("value", 0)
                for line in lines
                for point in line["points"]
            }

        def merged() -> Answer:
            fields = {"profile_typeID": kind, "label_selector": selector, **self._range}
            request = Request(_QUERIER + "SelectMergeProfile", encode("ProfileRequest", **fields))
            return stacks_of(read_pprof(self._server.send(request)), lines=True)

        def diff() -> Answer:
            side = base | self._range | {"maxNodes": ALL_NODES}
            graph = self.rpc("Diff", left=side, right=side)["flamegraph"]
            return stacks_in(graph, 1, 2) | {"ticks": graph.get("leftTicks")}

        def render() -> Answer:
            asked = {"query": kind + selector, "maxNodes": ALL_NODES, **self._times}
            found = self.get("/pyroscope/render", **asked)
            return stacks_in(found["flamebearer"]) | found["metadata"] | found["timeline"]

        def render_diff() -> Answer:
            side = {
                "Query": kind + selector,
                "From": self._times["from"],
                "Until": self._times["until"],
            }
            asked = {
                which + name: value for which in ("left", "right") for name, value in side.items()
            }
            found = self.get("/pyroscope/render-diff", **asked, maxNodes=ALL_NODES)
            return stacks_in(found["flamebearer"], 0, 2) | found["metadata"]

        def under_first_call() -> Answer:
            first = min(filter(None, stacks()), default="").partition(";")[0]
            return stacks(stackTraceSelector={"callSite": [{"name": first}]})

        yield "SelectMergeStacktraces", stacks
        yield "SelectMergeStacktraces, 10 nodes", lambda: stacks(maxNodes=10)
        yield "SelectMergeStacktraces, call site", under_first_call
        yield "SelectMergeSpanProfile", lambda: stacks("SelectMergeSpanProfile", spanSelector=spans)
        yield "SelectMergeProfile", merged
        yield "SelectSeries", timeline
        yield "SelectSeries, by pod", lambda: timeline(groupBy=["pod"])
        yield "Diff", diff
        yield "render", render
        yield "render-diff", render_diff

    def of_all(self) -> Iterator[tuple[str, Callable[[], Answer]]]:
        asked = {"label": "service_name", **self._times}
        yield (
            "ProfileTypes",
            lambda: {one["ID"]: one for one in self.rpc("ProfileTypes")["profileTypes"]},
        )
        yield "label-values", lambda: dict.fromkeys(self.get("/pyroscope/label-values", **asked), 1)
        yield "GetProfileStats", lambda: self.rpc("GetProfileStats")
        yield "AnalyzeQuery", lambda: self.rpc("AnalyzeQuery", query="{}")


def compare_answers(peer: Contestant, corpus: Path) -> None:
    second = int(time.time()) // 60 * 60
    counts: defaultdict[str, Counter[bool]] = defaultdict(Counter)

    def compare(subject: str, *calls: Iterator[tuple[str, Callable[[], Answer]]]) -> None:
        for (name, ours), (_, theirs) in zip(*calls, strict=True):
            differences = _differences(_tried(ours), _tried(theirs))
            counts[name][not differences] += 1
            if differences:
                print(
                    f"{subject}: {name}: {len(differences)} differ",
                    *differences[:_SHOWN],
                    sep="\n    ",
                )

    with tempfile.TemporaryDirectory() as folder, emberline(Path(folder)) as ours:
        for path in sorted(corpus.glob("*/*")):
            service = f"file-{uuid.uuid4().hex[:8]}"
            request, span, selector = (
                upload(path, service, second),
                (second - 60, second + 60),
                f'{{service_name="{service}"}}',
            )
            profile = read_file(path)[1]
            ids = [] if profile.span_id is None else sorted(set(profile.span_id.tolist()) - {0})
            spans = [f"{one:016x}" for one in ids[::2] or [1]]
            if "/ingest" not in request.path:  # it has its own services and time
                span, selector = (profile.time // 10**9 - 60, second + 3600), '{__otel__="true"}'
            answers = [server.try_send(request) for server in (ours, peer)]
            counts["sending"][answers[0][0] == answers[1][0]] += 1
            if {status for status, _ in answers} != {200}:
                print(
                    f"{path.name}: sending",
                    *(f"{status} {text[:200]!r}" for status, text in answers),
                    sep="\n    ",
                )
                continue
            askers = [Asker(server, *span) for server in (ours, peer)]
            compare(path.name, *(asker.of_labels(selector) for asker in askers))
            kinds = (
                {one["__profile_type__"] for one in asker.series(selector)} for asker in askers
            )
            for kind in sorted(set.intersection(*kinds)):
                calls = (asker.of_type(kind, selector, spans) for asker in askers)
                compare(f"{path.name} {kind}", *calls)
        compare(
            "all", *(Asker(server, second - 60, second + 60).of_all() for server in (ours, peer))
        )
    for name, count in counts.items():
        print(f"{name:<40} {count[True]:3} of {count.total()} answers are the same")


def _stacks(answer: Any) -> Answer:
    return stacks_in({"levels": [], **answer.get("flamegraph", {})})


def _tried(call: Callable[[], Answer]) -> Answer:
    try:
        return call()
    except (AssertionError, ValueError) as error:
        return {"fails": str(error)}


def _differences(ours: Answer, theirs: Answer) -> list[str]:
    keys = sorted((key for key in ours | theirs if ours.get(key) != theirs.get(key)), key=str)
    keys.sort(key=lambda key: len(str(key)))
    return [
        f"{str(key)[-200:]}: ours {str(ours.get(key))[:150]}, theirs {str(theirs.get(key))[:150]}"
        for key in keys
    ]
