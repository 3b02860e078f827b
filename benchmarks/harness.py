"""Timing, memory and reporting for the benchmarks."""

import statistics
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path

# Stores that take minutes to fill are kept here between runs; `make clean` removes them.
DATA = Path(__file__).parent.parent / "build" / "bench-data"


def race(*contestants: Callable[[], object], rounds: int = 5) -> list[float]:
    """The median seconds of each, taking turns so that all meet the same machine."""
    times: list[list[float]] = [[] for _ in contestants]
    for _ in range(rounds):
        for contestant, own in zip(contestants, times, strict=True):
            start = time.perf_counter()
            contestant()
            own.append(time.perf_counter() - start)
    return [statistics.median(own) for own in times]


def peak_megabytes(work: Callable[[], object]) -> float:
    """The most that `work` has allocated at once. Kernels allocate only through NumPy."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()


def report(work: str, figures: str, holds: bool | None = None) -> None:
    verdict = {None: "", True: "  [met]", False: "  [MISSED]"}[holds]
    print(f"{work:<46} {figures}{verdict}", flush=True)


def report_ratio(work: str, ours: float, theirs: float, target: float | None = None) -> None:
    figures = f"{ours * 1e3:9.2f} ms against {theirs * 1e3:9.2f} ms: {theirs / ours:6.1f} times"
    if target is None:
        report(work, figures)
    else:
        report(work, f"{figures}, target {target:g}", theirs / ours >= target)
