"""Timing, memory and reporting for the benchmarks."""

import os
import statistics
import sys
import time
import tracemalloc
from collections.abc import Callable
from pathlib import Path

import numpy as np

# Workloads and stores that take minutes to make are kept here between runs.
DATA = Path(os.environ.get("BENCH_DATA", Path(__file__).parent.parent / "build" / "bench-data"))


def save(path: Path, **arrays: np.ndarray) -> None:
    """Whole or not at all, so that a run can be interrupted."""
    path.parent.mkdir(parents=True, exist_ok=True)
    making = path.with_suffix(".making.npz")
    np.savez(making, **arrays)
    making.rename(path)


def chosen(*parts: str) -> list[str]:
    """The parts of a benchmark that the command line names, or else all."""
    if unknown := [argument for argument in sys.argv[1:] if argument not in parts]:
        sys.exit(f"no part is called {unknown[0]}; there are {', '.join(parts)}")
    return sys.argv[1:] or list(parts)


def run_chosen(*parts: Callable[[], object]) -> None:
    by_name = {part.__name__: part for part in parts}
    for name in chosen(*by_name):
        by_name[name]()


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
