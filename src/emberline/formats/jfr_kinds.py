"""The JFR events that are samples."""

from typing import NamedTuple


class Kind(NamedTuple):
    event: str
    amount: str = ""  # the field that is summed, beside the number of events
    unit: str = ""  # nanoseconds are recorded as ticks


EXECUTION = Kind("jdk.ExecutionSample")
CPU_TIME = Kind("jdk.CPUTimeSample", "samplingPeriod", "nanoseconds")
WALL_CLOCK = Kind("profiler.WallClockSample", "samples", "count")
NATIVE_METHOD = Kind("jdk.NativeMethodSample")
IN_NEW_TLAB = Kind("jdk.ObjectAllocationInNewTLAB", "tlabSize", "bytes")
OUTSIDE_TLAB = Kind("jdk.ObjectAllocationOutsideTLAB", "allocationSize", "bytes")
ALLOCATION = Kind("jdk.ObjectAllocationSample", "weight", "bytes")
LIVE_OBJECT = Kind("profiler.LiveObject", "allocationSize", "bytes")
MALLOC = Kind("profiler.Malloc", "size", "bytes")
MONITOR_ENTER = Kind("jdk.JavaMonitorEnter", "duration", "nanoseconds")
THREAD_PARK = Kind("jdk.ThreadPark", "duration", "nanoseconds")
NATIVE_LOCK = Kind("profiler.NativeLock", "duration", "nanoseconds")

# The first that a recording has gives its default type.
KINDS = (
    EXECUTION,
    CPU_TIME,
    WALL_CLOCK,
    IN_NEW_TLAB,
    ALLOCATION,
    OUTSIDE_TLAB,
    LIVE_OBJECT,
    MALLOC,
    MONITOR_ENTER,
    THREAD_PARK,
    NATIVE_LOCK,
    NATIVE_METHOD,
)
