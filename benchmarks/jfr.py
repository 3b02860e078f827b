"""JFR to folded stacks, against async-profiler's jfr-converter: `python -m benchmarks.jfr`.

Needs a JDK and Maven, on Linux. Both sides are whole processes that read one recording of javac
and write its CPU samples as folded stacks.
"""

import os
import platform
import random
import shutil
import subprocess
import sys
import time
import zipfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import DATA

FOLDER = DATA / "jfr"
PROFILER = "tools.profiler:async-profiler:4.6"
CONVERTER = "tools.profiler:jfr-converter:4.5"
COPIES = (1, 10, 100)
RUNS = 3

# As for an installed package, Python's bytecode is kept from one run to the next.
ENVIRONMENT = os.environ | {
    "PYTHONDONTWRITEBYTECODE": "",
    "PYTHONPYCACHEPREFIX": str(FOLDER / "pyc"),
}

CONVERT = """
import sys
from emberline.formats.detect import read_file
from emberline.formats.folded_writer import write_folded

with open(sys.argv[2], "wb") as output:
    output.write(write_folded(read_file(sys.argv[1])[1], "jdk.ExecutionSample"))
"""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.cpu_seconds:.2f} s CPU, {self.megabytes:.0f} MB"


def jar(coordinates: str) -> Path:
    _, name, version = coordinates.split(":")
    path = FOLDER / f"{name}-{version}.jar"
    if not path.exists():
        options = [f"-Dartifact={coordinates}", f"-DoutputDirectory={FOLDER.resolve()}"]
        subprocess.run(["mvn", "--quiet", "--batch-mode", "dependency:copy", *options], check=True)
    return path


def java_source(chance: random.Random) -> str:
    """Generics and lambdas, which give javac deep and varied stacks."""
    steps = (
        ".map(x -> x + {})",
        ".filter(x -> x % 7 != {})",
        ".flatMap(x -> Stream.of(x, {}))",
        ".map(x -> Map.of(x, {}).size())",
    )
    methods = [
        f"static long m{index}(List<Integer> items) {{ return items.stream()"
        + "".join(chance.choice(steps).format(chance.randrange(99)) for _ in range(6))
        + ".count(); }"
        for index in range(600)
    ]
    return (
        "import java.util.*; import java.util.stream.*; class Work {\n" + "\n".join(methods) + "}"
    )


def recording() -> Path:
    path = FOLDER / "javac.jfr"
    if not path.exists():
        system = {"x86_64": "linux-x64", "aarch64": "linux-arm64"}[platform.machine()]
        with zipfile.ZipFile(jar(PROFILER)) as archive:
            agent = Path(archive.extract(f"{system}/libasyncProfiler.so", FOLDER)).resolve()
        source = FOLDER / "Work.java"
        source.write_text(java_source(random.Random(1)))
        profiling = f"-J-agentpath:{agent}=start,event=cpu,interval=500us,file={path}"
        subprocess.run(["javac", profiling, source], check=True, capture_output=True)
    return path


def cost_of(command: list[str]) -> Cost:
    start = time.perf_counter()
    no_output = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    _, status, usage = os.wait4(
        os.posix_spawnp(command[0], command, ENVIRONMENT, file_actions=no_output), 0
    )
    if status:
        raise SystemExit(f"{command[0]} failed")
    return Cost(
        time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
    )


def shape(folded: Path) -> Counter[tuple[int, str]]:
    """Samples by depth and by innermost method of javac; the two name native frames differently."""
    totals: Counter[tuple[int, str]] = Counter()
    with folded.open() as lines:
        for line in lines:
            stack, _, count = line.rpartition(" ")
            method = (
                stack.rpartition(";com/sun/tools/")[2].partition(";")[0]
                if ";com/sun/tools/" in stack
                else ""
            )
            totals[stack.count(";"), method.partition("_[")[0]] += int(count)
    return totals


def main() -> None:
    if not (shutil.which("javac") and shutil.which("mvn") and sys.platform == "linux"):
        print("JFR: skipped, as it needs Linux, a JDK and Maven")
        return
    FOLDER.mkdir(parents=True, exist_ok=True)
    chunk, converter = recording().read_bytes(), jar(CONVERTER)
    source, ours, theirs = (FOLDER / name for name in ("in.jfr", "ours.txt", "theirs.collapsed"))
    commands = (
        [sys.executable, "-c", CONVERT, str(source), str(ours)],
        ["java", "-jar", str(converter), "--cpu", "-o", "collapsed", str(source), str(theirs)],
    )
    print("| Recording | Emberline | jfr-converter | Times as fast |\n|---|---|---|---|")
    for copies in COPIES:
        with source.open("wb") as file:
            file.writelines([chunk] * copies)
        rounds = [[cost_of(command) for command in commands] for _ in range(RUNS)]
        our_cost, their_cost = map(min, zip(*rounds, strict=True))
        answer = shape(ours)
        if answer != shape(theirs):
            raise SystemExit(f"the answers differ: compare {ours} with {theirs}")
        size = f"{len(chunk) * copies / 1e6:.0f} MB, {answer.total():,} samples"
        ratio = their_cost.seconds / our_cost.seconds
        print(f"| {size} | {our_cost} | {their_cost} | {ratio:.1f} |", flush=True)


if __name__ == "__main__":
    main()
