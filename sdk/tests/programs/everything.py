"""Uses the whole API, on the SDK that its argument names."""

import logging
import sys
from contextlib import suppress

from opentelemetry import propagate, trace
from opentelemetry.trace import Link, SpanContext, SpanKind, Status, StatusCode

from benchmarks import workload

flush = getattr(workload, f"configure_{sys.argv[1]}")()
logging.getLogger("shop").setLevel(1)
logging.getLogger("opentelemetry").setLevel(logging.CRITICAL)  # It warns at each limit.
log = logging.getLogger("shop.orders")
tracer = trace.get_tracer("shop", "1.2", None, "https://example.com/schema", {"team": "a"})
VALUES = {
    "text": "héllo 😀 wörld",
    "long": "x" * 300,
    "empty": "",
    "zero": 0,
    "negative": -(2**63),
    "double": 0.1,
    "nan": float("nan"),
    "no": False,
    "bytes": b"\0\xff",
    "none": None,
    "list": ["a long string", 1, None, [2.5]],
    "no items": [],
    "map": {"a": {"b": (True,)}},
    "printable": ValueError("odd"),  # The other SDK exempts such text from the length limit.
}
OTHER = SpanContext(2**127 + 5, 2**63 + 6, is_remote=True)


class Declined(Exception):
    pass


def fail():
    raise Declined("no funds", 2)


def caught():
    try:
        fail()
    except Declined as error:
        return error


headers = {"traceparent": f"00-{'ab' * 16}-{'cd' * 8}-01", "tracestate": "a=1,b=2"}
with tracer.start_as_current_span(
    "server", propagate.extract(headers), SpanKind.SERVER, VALUES
) as s:
    s.set_attribute("text", "replaced")
    s.set_attributes({"added": 1, "zero": 1})
    s.update_name("renamed")
    for number in range(4):
        s.add_event(f"event {number}", VALUES, timestamp=1000 + number)
        s.add_link(OTHER, {"number": number, **VALUES})
    for kind in SpanKind:
        tracer.start_span(kind.name, kind=kind, links=[Link(s.get_span_context())]).end()
    trace.get_tracer("other").start_span("timed", start_time=1000).end(2000)
    for level in (5, 10, 11, 19, 20, 25, 30, 40, 50, 53, 70):
        log.log(level, "level %d of %s", level, "all")
    log.info("extras", extra=VALUES)
    log.info({"structured": [1, 2]})
    log.info(Declined("an object"))
    log.info("%(a)s", {"a": 1})
    log.error("failed", exc_info=caught())
logging.getLogger("other").warning("outside any span")

for name, statuses in {
    "ok is final": [Status(StatusCode.OK), Status(StatusCode.ERROR, "late")],
    "unset changes nothing": [Status(StatusCode.ERROR, "first"), StatusCode.UNSET],
    "ok replaces an error": [Status(StatusCode.ERROR, "first"), StatusCode.OK],
}.items():
    with tracer.start_span(name) as span:
        for status in statuses:
            span.set_status(status)
with tracer.start_span("recorded") as span:
    span.record_exception(caught(), {"extra": 1}, timestamp=1000)
    span.add_link(trace.INVALID_SPAN_CONTEXT)
with suppress(Declined), tracer.start_span("raised in a span"):
    fail()
with suppress(Declined), tracer.start_as_current_span("raised in a current span"):
    fail()
with (
    suppress(Declined),
    tracer.start_as_current_span("quiet", None, SpanKind.CLIENT, None, None, None, False, False),
):
    fail()
with suppress(GeneratorExit), tracer.start_as_current_span("not a failure"):
    raise GeneratorExit
with tracer.start_as_current_span("left open", end_on_exit=False) as span:
    pass
span.set_attribute("later", True)
span.end()
flush()
