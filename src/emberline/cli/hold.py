"""Holds a starting Python program before its first line, until the sampler is attached.

Otherwise a recording would have a different part of the program's imports each time, which a
regression gate would take for a change.
"""

import os
import shutil
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

# For a program that never gets here, this much goes unrecorded.
_ARRIVAL_SECONDS = 0.3

# It runs in the program's own Python, and leaves no trace there.
_SITECUSTOMIZE = """\
import os, sys, time
here = os.path.dirname(__file__)
rest = [path for path in os.environ.pop("PYTHONPATH", "").split(os.pathsep) if path != here]
if rest:
    os.environ["PYTHONPATH"] = os.pathsep.join(rest)
sys.path[:] = [path for path in sys.path if path != here]
try:
    os.remove(__file__)
except OSError:
    pass
deadline = time.monotonic() + 10
while os.path.exists(here) and time.monotonic() < deadline:
    time.sleep(0.005)
own = sys.modules.pop(__name__)
try:
    import sitecustomize
except ImportError as error:
    if error.name != __name__:
        raise
    sys.modules[__name__] = own
"""


def can_hold(command: Sequence[str]) -> bool:
    """These options keep Python from running a `sitecustomize` on PYTHONPATH."""
    return bool(command) and {"-E", "-I", "-S"}.isdisjoint(command)


class Hold:
    """The program says that it has arrived by removing its file, and waits for the folder to go."""

    def __init__(self) -> None:
        self._file = Path(tempfile.mkdtemp(prefix="emberline-"), "sitecustomize.py")
        self._file.write_text(_SITECUSTOMIZE)

    def environment(self) -> dict[str, str]:
        paths = filter(None, [str(self._file.parent), os.environ.get("PYTHONPATH")])
        return os.environ | {"PYTHONPATH": os.pathsep.join(paths)}

    def await_arrival(self) -> None:
        deadline = time.monotonic() + _ARRIVAL_SECONDS
        while self._file.exists() and time.monotonic() < deadline:
            time.sleep(0.002)

    def release(self) -> None:
        shutil.rmtree(self._file.parent, ignore_errors=True)
