"""False alarms and catches of `diff --fail-above` on real runs: `python -m benchmarks.gate`.

Each program runs many times as it is, and a few times with one function slower. Every ordered
pair of unchanged runs is a chance of a false alarm, and every unchanged run against a slower one
is a chance of a catch. Name `python` or `go` to run only that program; `go` needs Go.
"""

import statistics
import subprocess
import sys
from collections.abc import Callable
from itertools import permutations, product
from pathlib import Path

from benchmarks.harness import DATA, chosen
from emberline.formats.detect import read_file
from emberline.model.profile import Profile
from emberline.query.compare import TOTAL, Comparison, compare

PROGRAMS = Path(__file__).parent / "gate_programs"
FOLDER = DATA / "gate"
# By how many percent `parse` is slower in each run, in the order that they are made.
RUNS = [0, 0, 50, 0, 0, 100] * 4
THRESHOLDS = (0, 3)


def run_python(slower: int, output: Path) -> None:
    record = [sys.executable, "-m", "emberline", "record", "--rate", "500", "-o", str(output)]
    program = [sys.executable, str(PROGRAMS / "shop.py"), str(slower)]
    subprocess.run([*record, "--", *program], check=True, capture_output=True)


def run_go(slower: int, output: Path) -> None:
    subprocess.run([FOLDER / "shop", str(slower), output], check=True)


def record_all(name: str, run: Callable[[int, Path], None]) -> dict[int, list[Profile]]:
    profiles: dict[int, list[Profile]] = {}
    for number, slower in enumerate(RUNS):
        output = FOLDER / f"{name}-{number}-{slower}.pprof"
        run(slower, output)
        profiles.setdefault(slower, []).append(read_file(output)[1])
    return profiles


def row_of(found: Comparison, function: str) -> int:
    return found.names.tolist().index(function)


def judge(profiles: dict[int, list[Profile]], function: str) -> None:
    for absolute in (False, True):
        same = [compare([a], [b], absolute) for a, b in permutations(profiles[0], 2)]
        if not absolute:
            draws = statistics.median(one.base.draws for one in same)
            functions = statistics.median(len(one.names) for one in same)
            share = statistics.median(one.base.shares[TOTAL, row_of(one, function)] for one in same)
            print(f"{draws:,.0f} samples, {functions:.0f} functions, {function} is {share:.0%}")
        changed = {
            slower: [compare([a], [b], absolute) for a, b in product(profiles[0], runs)]
            for slower, runs in profiles.items()
            if slower
        }
        for threshold in THRESHOLDS:
            alarms = sum(one.regressions(threshold).any() for one in same)
            untested = sum((one.changes > threshold).any() for one in same)
            line = f"  {'absolute' if absolute else 'share':<8} above {threshold}%: "
            line += f"false alarms {alarms}/{len(same)} (by the threshold alone {untested})"
            for slower, pairs in changed.items():
                catches = sum(
                    one.regressions(threshold)[:, row_of(one, function)].any() for one in pairs
                )
                line += f"; {slower}% slower caught {catches}/{len(pairs)}"
            print(line, flush=True)
        print(
            f"  four runs a side, above {THRESHOLDS[-1]}%: {pooled(profiles, function, absolute)}"
        )


def pooled(profiles: dict[int, list[Profile]], function: str, absolute: bool) -> str:
    """The same runs added up in fours, as a longer recording would be."""
    groups = [profiles[0][start : start + 4] for start in range(0, len(profiles[0]), 4)]
    same = [compare(a, b, absolute) for a, b in permutations(groups, 2)]
    line = f"false alarms {sum(one.regressions(THRESHOLDS[-1]).any() for one in same)}/{len(same)}"
    for slower in filter(None, profiles):
        pairs = [compare(group, profiles[slower], absolute) for group in groups]
        catches = sum(
            one.regressions(THRESHOLDS[-1])[:, row_of(one, function)].any() for one in pairs
        )
        line += f"; {slower}% slower caught {catches}/{len(pairs)}"
    return line


def main() -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    wanted = chosen("python", "go")
    if "python" in wanted:
        judge(record_all("python", run_python), "parse")
    if "go" in wanted:
        subprocess.run(["go", "build", "-o", FOLDER / "shop", PROGRAMS / "shop.go"], check=True)
        judge(record_all("go", run_go), "main.parse")


if __name__ == "__main__":
    main()
