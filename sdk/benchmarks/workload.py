"""The work that is timed, and each library's set-up for it. Run, it is one contender's process.

It reads requests `form count` and answers each with the CPU seconds that all its threads spent,
until everything had been exported.
"""

import logging
import sys
import time
import warnings
from collections.abc import Callable

ATTRIBUTES = {
    "shop.method": "GET",
    "shop.route": "/users/{id}",
    "shop.host": "shop.example.com",
    "shop.agent": "Mozilla/5.0 (X11; Linux x86_64)",
    "shop.status": 200,
    "shop.user": 1234567,
    "shop.load": 0.75,
    "shop.cached": True,
}
Forms = dict[str, Callable[[int], float | None]]  # each may return seconds that do not count
Flush = Callable[[], object]


def opentelemetry_forms() -> Forms:
    from opentelemetry import trace

    tracer = trace.get_tracer("bench")
    with tracer.start_as_current_span("check", attributes=ATTRIBUTES) as span:
        assert trace.get_current_span() is span

    def start_and_end(count: int) -> None:
        for _ in range(count):
            tracer.start_span("request", attributes=ATTRIBUTES).end()

    def context_manager(count: int) -> None:
        for _ in range(count):
            with tracer.start_as_current_span("request", attributes=ATTRIBUTES):
                pass

    def one_by_one(count: int) -> None:
        items = list(ATTRIBUTES.items())
        for _ in range(count):
            with tracer.start_as_current_span("request") as span:
                for key, value in items:
                    span.set_attribute(key, value)

    def traces(count: int) -> None:
        for _ in range(count // 10):
            with tracer.start_as_current_span("request", attributes=ATTRIBUTES):
                for _ in range(9):
                    with tracer.start_as_current_span("step", attributes=ATTRIBUTES):
                        pass

    return {form.__name__: form for form in (start_and_end, context_manager, one_by_one, traces)}


def log_forms() -> Forms:
    logger, null = logging.getLogger("bench"), logging.getLogger("null")
    null.addHandler(logging.NullHandler())
    null.propagate = False
    logger.setLevel(logging.INFO)
    null.setLevel(logging.INFO)

    def log(count: int, extras: dict[str, object] | None) -> float:
        """Logs each record twice, to a NullHandler too, and returns twice the time of that.

        The difference is small beside its two terms, so they alternate in short slices: a change
        in the machine's speed then hits both.
        """
        baseline = 0.0
        for first in range(0, count, 250):
            for target in (logger, null):
                start = time.thread_time()
                for number in range(first, first + 250):
                    target.info("order %d was paid", number, extra=extras)
            baseline += time.thread_time() - start
        return 2 * baseline

    return {
        "no_extras": lambda count: log(count, None),
        "eight_extras": lambda count: log(count, ATTRIBUTES),
    }


def configure_emberline() -> Flush:
    import emberline_sdk

    return emberline_sdk.configure().flush


def configure_opentelemetry() -> Flush:
    from opentelemetry import trace
    from opentelemetry.exporter.otlp.proto.http._log_exporter import OTLPLogExporter
    from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk._logs import LoggerProvider, LoggingHandler
    from opentelemetry.sdk._logs.export import BatchLogRecordProcessor
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    spans, logs = TracerProvider(), LoggerProvider()
    spans.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    logs.add_log_record_processor(BatchLogRecordProcessor(OTLPLogExporter()))
    trace.set_tracer_provider(spans)
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        logging.root.addHandler(LoggingHandler(logger_provider=logs))
    return lambda: (spans.force_flush(), logs.force_flush())


def ddtrace_contender() -> tuple[Forms, Flush]:
    """Through ddtrace's own API, which is faster than its OpenTelemetry one."""
    from ddtrace.trace import tracer

    def start_and_end(count: int) -> None:
        for _ in range(count):
            span = tracer.start_span("request")
            span.set_tags(ATTRIBUTES)
            span.finish()

    def context_manager(count: int) -> None:
        for _ in range(count):
            with tracer.trace("request") as span:
                span.set_tags(ATTRIBUTES)

    def one_by_one(count: int) -> None:
        items = list(ATTRIBUTES.items())
        for _ in range(count):
            with tracer.trace("request") as span:
                for key, value in items:
                    span.set_tag(key, value)

    def traces(count: int) -> None:
        for _ in range(count // 10):
            with tracer.trace("request") as root:
                root.set_tags(ATTRIBUTES)
                for _ in range(9):
                    with tracer.trace("step") as span:
                        span.set_tags(ATTRIBUTES)

    forms = (start_and_end, context_manager, one_by_one, traces)
    return {form.__name__: form for form in forms}, tracer.flush


def contender(name: str) -> tuple[Forms, Flush]:
    if name == "ddtrace":
        return ddtrace_contender()
    flush = configure_emberline() if name == "emberline" else configure_opentelemetry()
    return opentelemetry_forms() | log_forms(), flush


def serve(name: str) -> None:
    forms, flush = contender(name)
    flush()
    print("ready", flush=True)
    for line in sys.stdin:
        form, count = line.split()
        start = time.process_time()
        uncounted = forms[form](int(count)) or 0
        flush()
        print(time.process_time() - start - uncounted, flush=True)


if __name__ == "__main__":
    serve(sys.argv[1])
