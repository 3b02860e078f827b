"""Fuzzes the readers with libFuzzer. `make fuzz` builds them for it and runs this.

python -m fuzz.run [--seconds N] [TARGET...]
"""

import argparse
import hashlib
import os
import subprocess
import sys
import warnings
from pathlib import Path

import atheris

FOLDER = Path("build/fuzz")
NAMES = (
    *("pprof", "folded", "jfr", "jfr-labels", "otlp", "otlp-json", "speedscope", "cpuprofile"),
    *("perf", "detect", "otlp-spans", "otlp-spans-json", "otlp-logs", "otlp-logs-json"),
)


def fuzz(name: str, seconds: int) -> None:
    """Runs in a process that has the sanitizer. What it learns stays for the next run."""
    with atheris.instrument_imports(include=["emberline"], enable_loader_override=False):
        from fuzz.targets import TARGETS
    warnings.simplefilter("error")  # NumPy only warns of an overflow
    corpus = FOLDER / "corpus" / name
    corpus.mkdir(parents=True, exist_ok=True)
    for seed in TARGETS[name].seeds:
        (corpus / hashlib.sha1(seed).hexdigest()).write_bytes(seed)
    flags = [f"-max_total_time={seconds}", f"-artifact_prefix={FOLDER}/{name}-", "-timeout=10"]
    atheris.Setup(
        [sys.argv[0], str(corpus), *flags, "-verbosity=0", "-print_final_stats=1"],
        TARGETS[name].run,
    )
    atheris.Fuzz()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", help=f"by default all: {' '.join(NAMES)}")
    parser.add_argument("--seconds", type=int, default=60, help="for each target")
    arguments = parser.parse_args()
    sanitizer = str(Path(atheris.path()) / "asan_with_fuzzer.so")
    if os.environ.get("LD_PRELOAD") == sanitizer:
        fuzz(arguments.targets[0], arguments.seconds)
        return 0
    # Python's own allocator would hide a read past the end of a small `bytes`.
    environment = {
        "LD_PRELOAD": sanitizer,
        "ASAN_OPTIONS": "detect_leaks=0",
        "PYTHONMALLOC": "malloc",
    }
    failed = []
    for name in arguments.targets or NAMES:
        print(f"== {name}", flush=True)
        # Without -S, the editable install in .venv would be imported, and not the sanitized build.
        command = [sys.executable, "-S", "-m", "fuzz.run", name, f"--seconds={arguments.seconds}"]
        if subprocess.run(command, env=os.environ | environment, check=False).returncode:
            failed.append(name)
    print(f"findings in {FOLDER} for: {' '.join(failed)}" if failed else "no findings")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
