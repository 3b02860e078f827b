"""Prints the allocations that encoding 2,000 log records of two shapes takes."""

from emberline_sdk._export.geneva_blob import Source
from emberline_sdk._export.geneva_encoder import GenevaEncoder
from tests import allocations
from tests.recording import Logging, Tracing, batches

logs = Logging()
EXTRAS = {"user": "Zoë", "order": 10**12, "load": 0.5, "cached": True, "text": "x" * 200}


def handle():
    records = [
        logs.logger.makeRecord(
            "app",
            20,
            "app.py",
            1000,
            "%s paid %d",
            (f"é{n}", n),
            None,
            "pay",
            EXTRAS if n % 2 else {},
        )
        for n in range(2000)
    ]
    for record in records:
        vars(record)  # CPython makes an object's __dict__ when it is first asked for.
    handled = map(logs.handler.handle, records)
    return allocations.count(lambda: all(handled))


with Tracing().tracer.start_as_current_span("span"):
    print("cold", handle())
    batches(logs.queue)
    print("handler", handle())

batch = batches(logs.queue)[0]
for name, reuse in [("geneva", True), ("geneva_fresh", False)]:
    encoder = GenevaEncoder(Source(*"abcdef"), "Log", reuse)
    encoder.encode(batch)
    print(name, allocations.count(lambda: encoder.encode(batch)))  # noqa: B023
