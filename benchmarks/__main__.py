"""`make bench`: every benchmark, or those that are named, each in a process of its own.

    make bench ARGS="insert flame:spread,lines sdk:logs"

What follows a colon picks parts of a benchmark.
"""

import shutil
import subprocess
import sys

# Each benchmark, and the programs that it needs.
NEEDS = {
    "insert": [],
    "flame": [],
    "serving": [],
    "fleet": [],
    "push": [],
    "traces": [],
    "top": ["go"],
    "gate": ["go"],
    "jfr": ["javac", "mvn"],
    "readers": [],
    "page": ["chromium"],
    "overhead": [],
    "cluster": ["micromamba"],
    "sdk": [],
}


def command_of(name: str, parts: list[str]) -> list[str]:
    if name == "sdk":
        return ["make", "--no-print-directory", "-C", "sdk", "bench", f"ARGS={' '.join(parts)}"]
    if name == "cluster":
        subprocess.run(["make", "--silent", "services"], check=True)
    return [sys.executable, "-m", f"benchmarks.{name}", *parts]


def main() -> None:
    chosen = [argument.partition(":")[::2] for argument in sys.argv[1:] or NEEDS]
    if unknown := [name for name, _ in chosen if name not in NEEDS]:
        sys.exit(f"no benchmark is called {unknown[0]}; there are {', '.join(NEEDS)}")
    failed = []
    for name, parts in chosen:
        print(f"\n== {name}", flush=True)
        if missing := [program for program in NEEDS[name] if not shutil.which(program)]:
            print(f"skipped: it needs {' and '.join(missing)}", flush=True)
        elif subprocess.call(command_of(name, parts.split(",") if parts else [])):
            failed.append(name)
    if failed:
        sys.exit(f"\nfailed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
