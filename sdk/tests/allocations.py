"""Counts every allocation of a thread, Python's and native ones alike, in a child process."""

import ctypes
import os
import platform
import subprocess
import sys
import tempfile
from pathlib import Path

CAN_COUNT = platform.libc_ver()[0] == "glibc"


def run(*arguments):
    """The output of a Python in which `count` works."""
    with tempfile.TemporaryDirectory() as folder:
        library, source = f"{folder}/count.so", Path(__file__).with_name("count_allocations.c")
        subprocess.run(["cc", "-shared", "-fPIC", source, "-o", library], check=True)
        # PYTHONMALLOC sends Python's small objects to malloc too.
        variables = {**os.environ, "LD_PRELOAD": library, "PYTHONMALLOC": "malloc"}
        return subprocess.check_output([sys.executable, *arguments], env=variables, text=True)


def count(work):
    read = ctypes.PyDLL(None).allocations
    read.restype = ctypes.c_long

    def around(work):
        before = read()
        work()
        return read() - before

    around(tuple)
    return around(work) - around(tuple)
