"""`emberline top` against `go tool pprof -top`, as whole processes: `python -m benchmarks.top`.

Needs Go. Emberline is timed as users have it, from a wheel: an editable install checks its build
at every start. pprof is timed without the `go` command in front of it.
"""

import gzip
import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from benchmarks.harness import DATA, chosen, report, report_ratio
from benchmarks.workloads import function_names, grown_tree, pick, profile_of
from emberline.formats.pprof_writer import write_pprof
from emberline.model.columns import Int64s
from emberline.model.profile import SampleType

FOLDER = DATA / "top"
FILES, STACKS, ROUNDS = 30, 10_000, 3
PERIOD = 10_000_000

Choice = Callable[[np.random.Generator], Iterator[Int64s]]  # the stacks of each file

# A child's peak memory starts at its parent's, so the parent is this small program.
MEASURE = """
import os, sys, time
start = time.perf_counter()
_, status, usage = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0)
kilobytes = usage.ru_maxrss / (1024 if sys.platform == "darwin" else 1)
print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, kilobytes, file=sys.stderr)
sys.exit(status != 0)
"""


def recurring(rng: np.random.Generator) -> Iterator[Int64s]:
    """As in one service's profiles: by Zipf's law, from 200,000."""
    chances = 1 / np.arange(1, 200_001)
    for _ in range(FILES):
        yield rng.choice(len(chances), STACKS, replace=False, p=chances / chances.sum())


def distinct(rng: np.random.Generator) -> Iterator[Int64s]:
    yield from np.split(rng.permutation(FILES * STACKS), FILES)


def write_files(name: str, choose: Choice, population: int, functions: int) -> list[str]:
    """Gzipped CPU profiles with Go's two types, whose stacks have a mean depth of 40."""
    paths = [FOLDER / f"{name}-{number}.pprof" for number in range(FILES)]
    if not paths[-1].exists():
        rng = np.random.default_rng(5)
        stacks, names = (
            grown_tree(rng, population, 3 * population, functions),
            function_names(functions),
        )
        for path, which in zip(paths, choose(rng), strict=True):
            counts = rng.zipf(2, STACKS).clip(max=1000)
            profile = profile_of(pick(stacks, which), counts, names)
            profile = replace(
                profile,
                types=(SampleType("samples", "count"), *profile.types),
                default_type=1,
                values=np.outer([1, PERIOD], counts),
                period=PERIOD,
                period_type=profile.types[0],
            )
            path.write_bytes(gzip.compress(write_pprof(profile), 1))
    return list(map(str, paths))


def install_wheel() -> str:
    """In an environment of its own, which borrows this one's other packages."""
    venv = FOLDER / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    [packages] = venv.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(str(Path(np.__file__).parents[1]))
    pip = [sys.executable, "-m", "pip", "--quiet"]
    build = ["--no-build-isolation", "--no-deps", "-Cbuild-dir=build/wheel", "-w", FOLDER, "."]
    subprocess.run([*pip, "wheel", *build], check=True)
    wheel = max(FOLDER.glob("emberline-*.whl"), key=os.path.getmtime)
    install = ["--python", venv / "bin" / "python", "install", "--no-deps", "--ignore-installed"]
    subprocess.run([*pip, *install, wheel], check=True)
    return str(venv / "bin" / "emberline")


def run(*command: str) -> tuple[str, list[float]]:
    """The output; and seconds, CPU seconds and the peak of resident memory in kilobytes."""
    done = subprocess.run(
        [sys.executable, "-S", "-c", MEASURE, *command],
        capture_output=True,
        text=True,
        check=True,
        env=os.environ | {"PYTHONDONTWRITEBYTECODE": ""},
    )
    return done.stdout, list(map(float, done.stderr.split()[-3:]))


def check(emberline: str, pprof: str, files: list[str]) -> None:
    """Every function's self and total must be the same."""
    found = json.loads(run(emberline, "top", *files, "--limit", "0", "--json")[0])["functions"]
    table = run(pprof, "-top", "-symbolize=none", "-nodefraction=0", "-unit=ns", *files)[0]
    rows = (line.split() for line in table.partition("cum%\n")[2].splitlines())
    expected = {row[5]: [int(row[at].removesuffix("ns")) for at in (0, 3)] for row in rows}
    if not found or {row["name"]: [row["self"], row["total"]] for row in found} != expected:
        raise SystemExit("emberline and pprof disagree")


def race(name: str, emberline: str, pprof: str, files: list[str]) -> None:
    check(emberline, pprof, files)
    commands = [emberline, "top"], [pprof, "-top", "-symbolize=none", "-nodecount=20"]
    costs = [[run(*command, *files)[1] for command in commands] for _ in range(ROUNDS)]
    ours, theirs = np.median(costs, axis=0)
    report_ratio(f"top, {name} stacks", ours[0], theirs[0], target=10)
    report_ratio("  CPU time", ours[1], theirs[1])
    memory = f"{ours[2] / 1024:9.0f} MiB against {theirs[2] / 1024:8.0f} MiB, target a third"
    report("  peak memory", memory, 3 * ours[2] <= theirs[2])


def main() -> None:
    FOLDER.mkdir(parents=True, exist_ok=True)
    pprof = subprocess.check_output(["go", "tool", "-n", "pprof"], text=True).strip()
    emberline = install_wheel()
    kinds = {"recurring": (recurring, 200_000, 5000), "distinct": (distinct, 300_000, 50_000)}
    for name in chosen(*kinds):
        race(name, emberline, pprof, write_files(name, *kinds[name]))


if __name__ == "__main__":
    main()
