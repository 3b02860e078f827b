"""The race: `make race ARGS="--peer-url URL [PART...]"`.

docs/performance.md says how the peer is to be started. What was loaded stays loaded, on both
sides, so a part can be run again. Restart the peer between parts to compare peak memory.
"""

import argparse
import resource
import tempfile
import uuid
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from benchmarks.harness import DATA, race, report, report_ratio
from benchmarks.race import pushes
from benchmarks.race.answers import compare_answers
from benchmarks.race.contestants import (
    CONNECTIONS,
    Contestant,
    Request,
    compact,
    emberline,
    live_block_bytes,
    node_totals,
    send_all,
)
from emberline.server.pyroscope.connect import PROTO, parse

Make = Callable[[str], Iterator[Request]]  # given the service

NODES = 16_384
OURS = DATA / "race"
START, MINUTE, HOUR = pushes.START * 1000, 60_000, 3_600_000

# What is loaded, how many at once, from when it is asked for, and the target.
KEPT: dict[str, tuple[Make, int, int, float]] = {
    "big": (pushes.big, 1, START, 10),
    "hour": (partial(pushes.fleet, minutes=60), CONNECTIONS, START + 45 * MINUTE, 1),
    "week": (
        partial(pushes.fleet, minutes=7 * 1440),
        CONNECTIONS,
        START + 5 * HOUR + 17 * MINUTE,
        10,
    ),
}
# Each with how many are sent at once. 32 recordings are seconds of work for either server.
STORED = {
    "pprof": (pushes.real_pprof, CONNECTIONS),
    "jfr": (pushes.real_jfr, 32),
    "wide": (pushes.whole_host, CONNECTIONS),
}


def report_memory(work: str, ours: float, theirs: float) -> None:
    figures = f"{ours:9.0f} MiB against {theirs:.0f} MiB: {ours / theirs:.2f} of it, at most 0.5"
    report(f"    peak memory, {work}", figures, ours <= theirs / 2)


def load(peer: Contestant, name: str) -> None:
    make, at_once, _, _ = KEPT[name]
    with emberline(OURS) as ours:
        lacking = [server for server in (ours, peer) if not server.total(name, START)]
        if not lacking:
            return
        send_all(lacking, make(name), at_once)
        peer.settle()
        if len(lacking) == 2:
            report_memory(f"loading {name}", ours.peak_mebibytes(), peer.peak_mebibytes())
    compact(OURS)


def ask(peer: Contestant, name: str) -> None:
    _, _, start, target = KEPT[name]
    with emberline(OURS) as ours:
        asks = [partial(server.flame_graph, name, start, NODES) for server in (ours, peer)]
        answers: list[bytes] = []
        first = race(*(lambda one=one: answers.append(one()) for one in asks), rounds=1)
        graphs = [parse("StacksResponse", answer, PROTO).flamegraph for answer in answers]
        assert graphs[0].total == graphs[1].total > 0, "the two do not have the same data"
        report_ratio(
            f"flame graph of {name}", *race(*asks, rounds=3 if first[1] > 5 else 9), target
        )
        report_ratio("    the first since the start", *first)
        report_memory("asking", ours.peak_mebibytes(), peer.peak_mebibytes())
    exact, theirs = map(node_totals, graphs)
    same = sum(theirs.get(path) == total for path, total in exact.items())
    absent = len(exact.keys() - theirs.keys())
    figures = f"{same:9,} of {len(exact):,}; {absent:,} are missing, the rest have another total"
    report("    nodes on which the peer agrees", figures)


def store(peer: Contestant, name: str, make: Make, at_once: int) -> None:
    service = f"{name}-{uuid.uuid4().hex[:8]}"
    requests = list(make(service))
    before = peer.cpu_seconds()
    send_all([peer], requests, at_once)
    theirs, peak = peer.settle() - before, peer.peak_mebibytes()
    with tempfile.TemporaryDirectory(dir=DATA) as folder:
        before = _children_cpu()
        with emberline(Path(folder)) as ours:
            before += ours.cpu_seconds()
            send_all([ours], requests, at_once)
            total, our_peak = ours.total(service, START), ours.peak_mebibytes()
        compact(Path(folder))
        cpu = _children_cpu() - before
    assert total == peer.total(service, START) > 0, "the two stored different data"
    size = sum(len(request.body or b"") for request in requests) / len(requests)
    figures = f"{len(requests) / cpu:9.0f} against {len(requests) / theirs:.0f}: {theirs / cpu:.1f}"
    report(
        f"{name}, {size / 1000:.0f} KB: profiles a CPU second",
        f"{figures} times, target 2",
        theirs >= 2 * cpu,
    )
    report_memory("storing", our_peak, peak)


def disk(peer_address: str) -> None:
    ours = sum(path.stat().st_size for path in OURS.rglob("*") if path.is_file()) / 1e6
    theirs = live_block_bytes(peer_address) / 1e6
    report("disk", f"{ours:9.0f} MB against {theirs:.0f} MB, no more", ours <= theirs)


def _children_cpu() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer-url", required=True)
    parser.add_argument("--peer-grpc", metavar="HOST:PORT", help="the peer's gRPC port, for `disk`")
    parser.add_argument("--corpus", type=Path, help="profiles, for `public` and `answers`")
    parser.add_argument("parts", nargs="*")
    arguments = parser.parse_args()
    peer = Contestant(arguments.peer_url)
    parts: dict[str, Callable[[], None]] = {}
    for name in KEPT:
        parts |= {f"load-{name}": partial(load, peer, name), name: partial(ask, peer, name)}
    if arguments.peer_grpc:  # before the peer gets what we do not keep
        parts["disk"] = partial(disk, arguments.peer_grpc)
    parts |= {name: partial(store, peer, name, *STORED[name]) for name in STORED}
    if arguments.corpus:
        public = partial(pushes.public_pprof, arguments.corpus)
        parts["public"] = partial(store, peer, "public", public, CONNECTIONS)
        parts["answers"] = partial(compare_answers, peer, arguments.corpus)
    if unknown := set(arguments.parts) - parts.keys():
        parser.error(f"no part is called {unknown.pop()}; there are {', '.join(parts)}")
    DATA.mkdir(parents=True, exist_ok=True)
    for name in arguments.parts or parts:
        parts[name]()


if __name__ == "__main__":
    main()
