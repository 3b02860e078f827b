"""What reusing memory gains: the span pool, and the Geneva encoder's buffers."""

import logging
import sys
import time
from collections.abc import Callable
from statistics import median

from benchmarks.report import verdict
from benchmarks.workload import ATTRIBUTES
from emberline_sdk._core.log_encoder import LogEncoder
from emberline_sdk._core.log_queue import LogQueue
from emberline_sdk._core.pool import SpanPool
from emberline_sdk._export.geneva_blob import Source
from emberline_sdk._export.geneva_encoder import GenevaEncoder
from emberline_sdk._records import Batch
from emberline_sdk._settings import AttributeLimits, QueueLimits
from emberline_sdk_benchmarks.storage_cycle import cycle
from tests import allocations

RECORDS = 2000
SOURCE = Source("Test", "ns", "Ver2v0", "tenant", "role", "instance")


def _nanoseconds(*works: Callable[[], object], each: int) -> list[float]:
    """The median CPU time of each work, divided by `each`. All must give the same result."""
    times = [[] for _ in works]
    for _ in range(21):
        results = []
        for work, turns in zip(works, times, strict=True):
            start = time.process_time_ns()
            results.append(work())
            turns.append((time.process_time_ns() - start) / each)
        assert all(result == results[0] for result in results)
    return [median(turns) for turns in times]


def pool() -> None:
    print("\nAcquire, fill and release span storage, ns")
    for size in (512, 4096):
        batches, pooled, unpooled = 32_768 // size, SpanPool(16_384), SpanPool(0)
        with_pool, without = _nanoseconds(
            lambda: cycle(pooled, ATTRIBUTES, batches, size),  # noqa: B023
            lambda: cycle(unpooled, ATTRIBUTES, batches, size),  # noqa: B023
            each=batches * size,
        )
        saved = 1 - with_pool / without
        print(
            f"  batches of {size:<5} pool {with_pool:4.0f}   no pool {without:4.0f}"
            f"   {saved:.0%} less   {verdict(saved >= 0.2, '20% less')}"
        )


def log_batch(extras: dict[str, object]) -> Batch:
    queue = LogQueue(QueueLimits())
    encoder, logger = LogEncoder(queue, AttributeLimits()), logging.getLogger("bench")
    for number in range(RECORDS):
        record = logger.makeRecord(
            "bench", 20, "/app/shop.py", 12, "order %d was paid", (number,), None, "pay", extras
        )
        encoder.write(record, None)
    queue.seal()
    return queue.take()


def geneva_works(extras: dict[str, object]) -> list[Callable[[], object]]:
    batch = log_batch(extras)
    encoders = [GenevaEncoder(SOURCE, "Log", reuse) for reuse in (True, False)]
    return [lambda encoder=encoder: encoder.encode(batch) for encoder in encoders]


def geneva() -> None:
    print(f"\nGeneva encoding and compression in batches of {RECORDS}, for each log record")
    counts = allocations.run("-m", __name__).split() if allocations.CAN_COUNT else ["?"] * 4
    for extras in ({}, ATTRIBUTES):
        reused, fresh = _nanoseconds(*geneva_works(extras), each=RECORDS)
        print(
            f"  {len(extras)} extras   reused {reused:4.0f} ns, {counts.pop(0)} allocations"
            f"   fresh {fresh:4.0f} ns, {counts.pop(0)} allocations"
        )


if __name__ == "__main__":
    for warm in [*geneva_works({}), *geneva_works(ATTRIBUTES)]:
        warm()
        sys.stdout.write(f"{allocations.count(warm) / RECORDS:.2f} ")
