"""Each reader at a usual size and at ten times that: `python -m benchmarks.readers`."""

import time
import tracemalloc

from emberline.formats.detect import read_profile
from tests.formats.large_inputs import MAKERS

USUAL_STACKS = 5000
RUNS = 5


def measure(data: bytes, stacks: int) -> tuple[float, float]:
    """The least CPU time in milliseconds, and the peak of allocated memory in megabytes."""
    times = []
    for _ in range(RUNS):
        start = time.process_time()
        _, profile = read_profile(data)
        times.append(time.process_time() - start)
        if profile.values[0].sum() != stacks:
            raise SystemExit("a reader gave the wrong total")
    tracemalloc.start()
    read_profile(data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return min(times) * 1e3, peak / 1e6


def main() -> None:
    print(f"| Format | {USUAL_STACKS:,} stacks | Ten times as many | Growth of time, of memory |")
    print("|---|---|---|---|")
    for name, make in MAKERS.items():
        cells, costs = [], []
        for stacks in (USUAL_STACKS, 10 * USUAL_STACKS):
            data = make(stacks)
            milliseconds, megabytes = measure(data, stacks)
            costs.append((milliseconds, megabytes))
            cells.append(f"{len(data) / 1e6:.1f} MB in {milliseconds:.1f} ms")
        growth = ", ".join(f"{large / small:.1f}" for small, large in zip(*costs, strict=True))
        print(f"| {name} | {' | '.join(cells)} | {growth} |", flush=True)


if __name__ == "__main__":
    main()
