"""Waits until the sampler has no sample in its hands.

The sampler reads a thread's stack first and looks its tags up a moment later, from threads of its
own. A tag that is set in between lands on a stack from before it. If those threads are all asleep,
the next stack will be read after now, and a tag may be set. Linux tells both whether a thread
sleeps, which is slow to ask, and whether it has run since, which is quick.

All of this holds the GIL: to give it up could cost a request the whole of a switch interval.
"""

import os

import cython
from cython.cimports.emberline_sdk._core.native import i64
from cython.cimports.libc.string import strrchr
from cython.cimports.posix.fcntl import O_RDONLY
from cython.cimports.posix.fcntl import open as open_file
from cython.cimports.posix.time import CLOCK_MONOTONIC, clock_gettime, nanosleep, timespec
from cython.cimports.posix.unistd import close, read

# Waiting takes at most one part in so many of the time, and at most so long at once.
_WAITING_SHARE = cython.declare(i64, 50)
_LONGEST_WAIT_NS = cython.declare(i64, 10_000_000)
_NAP_NS = cython.declare(i64, 20_000)
# A thread that sleeps through so many wakings of the others has no hand in taking samples.
_WAKINGS_TO_LEARN = cython.declare(i64, 32)


@cython.cfunc
@cython.exceptval(check=False)
def _read_clock(clock: cython.int) -> i64:
    """In nanoseconds; -1 if there is no such clock."""
    time = cython.declare(timespec)
    if clock_gettime(clock, cython.address(time)) != 0:
        return -1
    return time.tv_sec * 1_000_000_000 + time.tv_nsec


@cython.cfunc
@cython.exceptval(check=False)
def _sleeps(stat_path: cython.p_char) -> cython.bint:
    """The file starts with `id (name) state`, and a name has at most 15 bytes."""
    line = cython.declare(cython.char[48])
    file: cython.int = open_file(stat_path, O_RDONLY)
    if file < 0:
        return False
    size: cython.Py_ssize_t = read(file, line, 40)
    close(file)
    if size != 40:
        return False
    line[size] = 0
    name_end: cython.p_char = strrchr(line, ord(")"))
    return name_end != cython.NULL and name_end[2] == ord("S")


@cython.final
@cython.cclass
class Fence:
    def __init__(self, thread_ids: list[int]) -> None:
        # What pthread_getcpuclockid would give.
        self.clocks = [~thread << 3 | 6 for thread in thread_ids]
        self.stat_paths = [os.fsencode(f"/proc/self/task/{thread}/stat") for thread in thread_ids]
        self.rested_at = -1
        self.allowance = _LONGEST_WAIT_NS
        self.counted_until = _read_clock(CLOCK_MONOTONIC)

    def cpu_time(self) -> i64:
        total: i64 = 0
        for clock in self.clocks:
            used: i64 = _read_clock(clock)
            if used < 0:
                return -1
            total += used
        return total

    def is_clear(self) -> cython.bint:
        used: i64 = self.cpu_time()
        if used < 0:
            return False
        if used == self.rested_at:
            return True
        for path in self.stat_paths:
            if not _sleeps(path):
                return False
        if self.cpu_time() != used:  # one may have woken another that was already looked at
            return False
        self.rested_at = used
        self.wakings += 1
        if self.wakings == 1:
            self.first_times = [_read_clock(clock) for clock in self.clocks]
        elif self.wakings == 1 + _WAKINGS_TO_LEARN:
            self.forget_sleepers()
        return True

    def forget_sleepers(self) -> None:
        """Those that only upload, which halves the cost of each check."""
        threads = zip(self.clocks, self.stat_paths, self.first_times, strict=True)
        kept = [(clock, path) for clock, path, time in threads if _read_clock(clock) != time]
        self.clocks = [clock for clock, _ in kept]
        self.stat_paths = [path for _, path in kept]
        self.rested_at, self.wakings = -1, 0

    def wait(self) -> cython.bint:
        """False if the sampler stays busy for longer than may be spent on waiting."""
        if self.is_clear():
            return True
        nap = cython.declare(timespec)
        nap.tv_sec, nap.tv_nsec = 0, _NAP_NS
        start: i64 = _read_clock(CLOCK_MONOTONIC)
        earned: i64 = (start - self.counted_until) // _WAITING_SHARE
        allowance: i64 = min(self.allowance + earned, _LONGEST_WAIT_NS)
        now: i64 = start
        is_clear: cython.bint = False
        while not is_clear and now - start < allowance:
            nanosleep(cython.address(nap), cython.NULL)
            is_clear = self.is_clear()
            now = _read_clock(CLOCK_MONOTONIC)
        self.allowance, self.counted_until = allowance - (now - start), now
        return is_clear
