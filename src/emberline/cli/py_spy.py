"""Samples a Python process with py-spy: https://github.com/benfred/py-spy"""

import ctypes
import os
import shutil
import signal
import subprocess
import sys
import sysconfig
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from emberline.cli.hold import Hold
from emberline.formats.detect import read_file
from emberline.model.errors import InputError
from emberline.model.profile import Profile, SampleType
from emberline.model.times import SECOND

_PR_SET_PTRACER = 0x59616D61


def find_py_spy() -> str:
    """The one that was installed with Emberline, whose folder need not be on PATH."""
    folders = [sysconfig.get_path("scripts"), str(Path(sys.argv[0]).parent), *os.get_exec_path()]
    found = shutil.which("py-spy", path=os.pathsep.join(filter(os.path.isabs, folders)))
    if found is None:
        raise InputError("recording needs py-spy: pip install py-spy")
    return found


def start(command: Sequence[str], hold: Hold | None) -> "subprocess.Popen[bytes]":
    """Run a command that py-spy may attach to.

    If py-spy started it, its exit status would be lost, and it would be killed when sampling ends.
    """
    prctl, parent = getattr(ctypes.CDLL(None), "prctl", None), ctypes.c_ulong(os.getpid())
    # Where Linux lets only ancestors trace a process, this lets in our other children too.
    allow = None if prctl is None else lambda: prctl(_PR_SET_PTRACER, parent, 0, 0, 0)
    try:
        return subprocess.Popen(command, env=hold.environment() if hold else None, preexec_fn=allow)
    except OSError as error:
        raise InputError(f"{command[0]}: {error.strerror}") from None


@dataclass(kw_only=True)
class Sampler:
    program: str
    rate: int
    seconds: int | None
    idle: bool
    subprocesses: bool
    _spy: "subprocess.Popen[bytes] | None" = field(default=None, init=False)

    def stop(self) -> None:
        """Make `sample` return what it has. For a signal handler."""
        if self._spy is not None:
            self._spy.send_signal(signal.SIGINT)

    def sample(self, pid: int, hold: Hold | None = None) -> Profile:
        """Until the process ends, the time is up, or `stop` is called."""
        flags = ["--format", "speedscope", "--pid", str(pid), "--rate", str(self.rate)]
        flags += ["--duration", str(self.seconds)] if self.seconds else []
        flags += ["--idle"] * self.idle + ["--subprocesses"] * self.subprocesses
        if hold:
            hold.await_arrival()
        with tempfile.TemporaryDirectory() as folder:
            output, started = Path(folder, "profile.json"), time.time_ns()
            self._spy = subprocess.Popen(
                [self.program, "record", "--output", output, *flags],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=os.environ | {"RUST_BACKTRACE": "0"},
            )
            if hold and self._spy.stdout:
                self._spy.stdout.readline()  # its first words: it has attached
                hold.release()
            complaint = self._spy.communicate()[1].decode(errors="replace")
            duration = time.time_ns() - started
            if not output.exists() or not output.stat().st_size:
                raise InputError(self._failure(pid, complaint))
            return replace(self._typed(read_file(output)[1]), time=started, duration=duration)

    def _typed(self, profile: Profile) -> Profile:
        """py-spy writes a row for each sample, and names threads by ids that mean nothing later."""
        kind = SampleType("wall" if self.idle else "cpu", "nanoseconds")
        period = round(SECOND / self.rate)
        return replace(
            profile,
            types=(SampleType("samples", "count"), kind),
            default_type=1,
            values=np.outer([1, period], np.ones(len(profile), np.int64)),
            tag_set=None,
            tag_sets=((),),
            period=period,
            period_type=kind,
        )

    def _failure(self, pid: int, complaint: str) -> str:
        cause = complaint.strip().partition("\n")[0].removeprefix("Error: ") or "it was stopped"
        advice = "it must be CPython, and run for long enough to be sampled"
        if "permission" in complaint.lower():
            advice = "that needs root, or in a container the capability SYS_PTRACE"
        elif not self.subprocesses:
            advice += "; if it only starts Python, add --subprocesses"
        return f"py-spy cannot sample process {pid} ({cause.rstrip('.')}): {advice}"
