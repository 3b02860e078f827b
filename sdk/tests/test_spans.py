import asyncio
import enum
import inspect
import math
import random
import threading

import pytest
from opentelemetry import baggage, context, propagate, trace
from opentelemetry.sdk.trace.sampling import TraceIdRatioBased
from opentelemetry.trace import NonRecordingSpan, SpanContext, SpanKind, TraceFlags

from emberline_sdk._settings import AttributeLimits, QueueLimits, Sampler, SpanLimits
from tests.recording import Tracing, attributes_of, batches


def remote(trace_id=1, sampled=True):
    parent = SpanContext(trace_id, 2, is_remote=True, trace_flags=TraceFlags(sampled))
    return trace.set_span_in_context(NonRecordingSpan(parent))


class Unprintable(Exception):
    def __str__(self):
        raise RuntimeError


def test_a_span_is_what_instrumentation_expects(tracing):
    assert isinstance(tracing.tracer, trace.Tracer)
    attributes = {"a": 1, "list": ["x"]}
    with tracing.tracer.start_as_current_span("a", None, SpanKind.SERVER, attributes) as span:
        assert isinstance(span, trace.Span)
        assert trace.get_current_span() is span
        assert (span.name, span.kind) == ("a", SpanKind.SERVER)
        assert span.attributes == {"a": 1, "list": ("x",)}
    assert trace.get_current_span() is trace.INVALID_SPAN
    [exported] = tracing.export()
    assert int.from_bytes(exported.trace_id) == span.context.trace_id
    assert int.from_bytes(exported.span_id) == span.context.span_id


def test_w3c_headers_pass_through(tracing):
    trace_id = "0af7651916cd43dd8448eb211c80319c"
    received = {"traceparent": f"00-{trace_id}-b7ad6b7169203331-01", "tracestate": "a=1,b=2"}
    token = context.attach(propagate.extract(received | {"baggage": "user=ann"}))
    sent = {}
    with tracing.tracer.start_as_current_span("a"), tracing.tracer.start_as_current_span("b"):
        assert baggage.get_baggage("user") == "ann"
        propagate.inject(sent)
    context.detach(token)
    inner, outer = tracing.export()
    assert (outer.parent_span_id.hex(), inner.parent_span_id) == ("b7ad6b7169203331", outer.span_id)
    assert sent == {
        "traceparent": f"00-{trace_id}-{inner.span_id.hex()}-01",
        "tracestate": "a=1,b=2",
        "baggage": "user=ann",
    }


@pytest.mark.parametrize(
    ("sampler", "root", "under_sampled", "under_unsampled"),
    [
        (Sampler(1.0, follow_parent=True), True, True, False),
        (Sampler(0.0, follow_parent=True), False, True, False),
        (Sampler(1.0, follow_parent=False), True, True, True),
        (Sampler(0.0, follow_parent=False), False, False, False),
    ],
)
def test_samplers(sampler, root, under_sampled, under_unsampled):
    tracing = Tracing(sampler=sampler)
    for parent, sampled in [
        (None, root),
        (remote(), under_sampled),
        (remote(1, 0), under_unsampled),
    ]:
        with tracing.tracer.start_as_current_span("span", parent) as span:
            assert span.context.is_valid
            assert span.is_recording() == span.context.trace_flags.sampled == sampled
        assert len(tracing.export()) == sampled


def test_the_ratio_sampler_decides_as_the_opentelemetry_sdk_does():
    tracer, theirs = Tracing(sampler=Sampler(0.3, False)).tracer, TraceIdRatioBased(0.3)
    for trace_id in [
        theirs.bound - 1,
        theirs.bound,
        *map(random.Random(1).getrandbits, [128] * 99),
    ]:
        expected = theirs.should_sample(None, trace_id, "").decision.is_sampled()
        assert tracer.start_span("span", remote(trace_id)).is_recording() == expected


def test_interleaved_tasks_keep_their_own_parents(tracing):
    @tracing.tracer.start_as_current_span("child")
    async def child(number):
        await asyncio.sleep(0)
        trace.get_current_span().set_attribute("number", number)

    async def request(number):
        with tracing.tracer.start_as_current_span("request", attributes={"number": number}):
            await asyncio.sleep(0)
            await asyncio.create_task(child(number))

    async def main():
        await asyncio.gather(*map(request, range(20)))

    assert inspect.iscoroutinefunction(child)
    asyncio.run(main())
    spans = {span.span_id: span for span in tracing.export()}
    children = [span for span in spans.values() if span.name == "child"]
    assert len(children) == 20
    assert all(attributes_of(spans[s.parent_span_id]) == attributes_of(s) for s in children)


def test_a_decorated_function_gets_a_span_for_each_call(tracing):
    @tracing.tracer.start_as_current_span("count")
    def count(number):
        return number and 1 + count(number - 1)

    assert (count(2), count.__name__) == (2, "count")
    inner, middle, outer = tracing.export()
    assert (inner.parent_span_id, middle.parent_span_id) == (middle.span_id, outer.span_id)


def test_threads_lose_and_mix_nothing_while_spans_are_exported(tracing, export, receiver):
    flush = export(tracing.queue, receiver.variables | {"OTEL_BSP_SCHEDULE_DELAY": 1})

    def work(thread):
        for number in range(2000):
            with tracing.tracer.start_as_current_span(f"{thread} {number}") as span:
                span.set_attribute("name", f"{thread} {number}")

    threads = [threading.Thread(target=work, args=(thread,)) for thread in range(8)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert flush() == 0
    spans = receiver.spans()
    assert len(spans) == len({s.name for s in spans}) == len({s.span_id for s in spans}) == 16_000
    assert all(attributes_of(span) == {"name": span.name} for span in spans)


class Colour(enum.StrEnum):
    RED = "red"


ENDLESS = []
ENDLESS += [ENDLESS, ENDLESS]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("a\ud800b", "a\ufffdb"),
        ("aé€😀\0" * 5000, "aé€😀\0" * 5000),
        (-(2**63), -(2**63)),
        (2**63, "9223372036854775808"),
        (-math.inf, -math.inf),
        (Colour.RED, "red"),
        (enum.IntEnum("Size", "SMALL")(1), 1),
        (bytearray(b"ab"), b"ab"),
        ({1: [None, object()], "": 2}, {"1": [None, None]}),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_odd_values_are_kept(tracing, value, expected):
    tracing.end_spans(1, attributes={"before": 1, "odd": value, "after": 2})
    assert attributes_of(tracing.export()[0]) == {"before": 1, "odd": expected, "after": 2}


@pytest.mark.parametrize("bad", [{"": 1}, {None: 1}, {"a": Unprintable()}, {"a": ENDLESS}], ids=len)
def test_an_unusable_attribute_is_dropped_and_counted(tracing, bad):
    with tracing.tracer.start_span("span", attributes={"before": 1, **bad, "after": 2}) as span:
        span.record_exception(ValueError(), {"before": 1, **bad})
    [span] = tracing.export()
    assert (len(span.events[0].attributes), span.events[0].dropped_attributes_count) == (5, 1)
    assert (attributes_of(span), span.dropped_attributes_count) == ({"before": 1, "after": 2}, 1)


def test_attributes_behave_as_a_bounded_dict_at_every_size():
    tracing = Tracing(limits=SpanLimits(span=AttributeLimits(max_count=20)))
    chance, expected, dropped = random.Random(1), {}, 0
    span = tracing.tracer.start_span("span")
    for size in [*range(300), *range(16_300, 16_400)]:
        key = "k" * chance.choice([1, 100, 111, 112, 113, 130]) + chance.choice("abcdeé")
        value = chance.choice(["v" * size, "é" * size, -size, size / 3])
        span.set_attribute(key, value)
        expected.pop(key, None)
        expected[key] = value
        if len(expected) > 20:
            del expected[next(iter(expected))]
            dropped += 1
        assert list(span.attributes.items()) == list(expected.items())
    span.end()
    [exported] = tracing.export()
    assert (attributes_of(exported), exported.dropped_attributes_count) == (expected, dropped)


def test_misuse_never_raises_and_is_reported_once(tracing, caplog):
    for _ in range(2):
        span = tracing.tracer.start_span(7, "no context", "no kind", 5, [None], "no time")
        span.set_attribute([], 1)
        span.set_attributes(None)
        span.add_event(Unprintable(), 5, -1)
        span.add_link("no context")
        span.set_status("no status", 5)
        span.record_exception("no exception")
        span.record_exception(Unprintable(), 5)
        span.update_name("\ud800")
        span.end(math.nan)
    assert [(span.name, len(span.events)) for span in tracing.export()] == [("\ufffd", 3)] * 2
    assert 0 < len(caplog.records) == len({record.msg for record in caplog.records})


def test_an_exception_that_cannot_be_printed_passes_through(tracing):
    with pytest.raises(Unprintable), tracing.tracer.start_as_current_span("span"):
        raise Unprintable
    [span] = tracing.export()
    assert span.status.code == 2
    assert attributes_of(span.events[0])["exception.type"].endswith("Unprintable")


def test_the_queue_is_bounded_in_spans_and_in_bytes():
    tracing = Tracing(queue=QueueLimits(max_count=10, max_bytes=5000))
    tracing.end_spans(13)
    assert (len(tracing.export()), tracing.queue.take_refused()) == (10, 3)
    tracing.end_spans(5, attributes={"text": "x" * 2000})
    assert (len(tracing.export()), tracing.queue.take_refused()) == (2, 3)


def test_a_batch_is_bounded_in_spans_and_in_bytes():
    tracing = Tracing(queue=QueueLimits(batch_count=4, batch_bytes=5000))
    tracing.end_spans(5)
    tracing.end_spans(3, attributes={"text": "x" * 2000})
    tracing.end_spans(1, attributes={"text": "x" * 9000})
    assert [batch.size for batch in batches(tracing.queue)] == [4, 3, 1, 1]
