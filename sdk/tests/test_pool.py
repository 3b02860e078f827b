import gc
import sys
import threading
import tracemalloc

import pytest
from opentelemetry.trace import Link, SpanContext, StatusCode

from emberline_sdk._core.pool import SpanPool
from emberline_sdk._core.span import storage_uses
from emberline_sdk._settings import AttributeLimits, QueueLimits, SpanLimits
from tests.recording import Tracing, attributes_of, batches

CHUNK = 32
LINK = Link(SpanContext(1, 2, is_remote=True), {"secret": "link"})


def in_thread(work):
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()


@pytest.fixture
def traced_memory():
    """The bytes allocated, natively too, and not yet freed."""
    tracemalloc.start()
    yield lambda: (gc.collect(), tracemalloc.get_traced_memory()[0])[1]
    tracemalloc.stop()


def test_a_recycled_span_has_none_of_the_old_data():
    one = AttributeLimits(max_count=1)
    tracing = Tracing(limits=SpanLimits(one, one, one, max_events=1, max_links=1))
    old = tracing.tracer.start_span("secret", attributes={"a": 1, "secret": 2}, links=[LINK] * 2)
    assert storage_uses(old) == 0
    old.add_event("secret")
    old.add_event("secret", {"secret": 3})
    old.set_status(StatusCode.ERROR, "secret")
    old.end()
    tracing.export()

    recycled, new = tracing.tracer.start_span("x", start_time=1), tracing.tracer.start_span("x")
    assert (storage_uses(recycled), storage_uses(new)) == (1, 0)
    assert recycled.attributes == {}
    recycled.end(2)
    [span] = tracing.export()
    assert {field.name for field, _ in span.ListFields()} == {
        *("trace_id", "span_id", "name", "kind", "status", "flags"),
        *("start_time_unix_nano", "end_time_unix_nano"),
    }
    assert b"secret" not in span.SerializeToString()


def test_storage_is_recycled_with_its_capacity(tracing):
    attributes = {"text": "x" * 1000}
    tracing.end_spans(1, attributes=attributes)
    tracing.export()
    assert tracing.pool.nbytes > 1000


def test_a_kept_handle_can_neither_see_nor_change_the_next_span(tracing):
    old = tracing.tracer.start_span("old", attributes={"whose": "old"})
    context = old.get_span_context()
    old.end()
    tracing.export()
    new = tracing.tracer.start_span("new", attributes={"whose": "new"})
    assert storage_uses(new) == 1

    old.set_attribute("whose", "stale")
    old.set_attributes({"stale": 1})
    old.add_event("stale")
    old.add_link(LINK.context)
    old.record_exception(ValueError("stale"))
    old.update_name("stale")
    old.set_status(StatusCode.ERROR, "stale")
    old.end()
    assert (old.name, old.attributes, old.is_recording()) == ("old", {}, False)
    assert old.get_span_context() == context != new.get_span_context()
    new.end()
    [span] = tracing.export()
    assert attributes_of(span) == {"whose": "new"}
    assert b"stale" not in span.SerializeToString()
    assert not span.links


@pytest.mark.parametrize(
    "change",
    [
        lambda span, value: span.set_attribute("stale", value),
        lambda span, value: span.set_attributes({"stale": value}),
        lambda span, value: span.add_event("stale", {"stale": value}),
        lambda span, value: span.add_link(LINK.context, {"stale": value}),
    ],
)
def test_a_span_that_ends_while_a_value_is_converted_writes_to_no_other(tracing, change):
    old, new = tracing.tracer.start_span("old"), []

    class EndsTheSpan:
        def __str__(self):
            old.end()
            tracing.export()
            new.append(tracing.tracer.start_span("new"))
            return "stale"

    change(old, EndsTheSpan())
    assert storage_uses(new[0]) == 1
    new[0].end()
    assert b"stale" not in tracing.export()[0].SerializeToString()


def test_a_large_batch_leaves_nothing_large_behind(traced_memory):
    pool = SpanPool(2 * CHUNK, drop_every=0)
    tracing = Tracing(pool, queue=QueueLimits(batch_count=10**6, batch_bytes=10**9))
    before = traced_memory()
    tracing.end_spans(20_000)
    assert [batch.size for batch in batches(tracing.queue)] == [20_000]
    held = tracing.tracer.start_span("takes a chunk of that batch")
    assert (storage_uses(held), pool.size) == (1, CHUNK)
    tracing.queue.trim()
    assert traced_memory() - before < 2 * CHUNK * 1000


def test_a_huge_span_does_not_keep_its_storage(tracing, traced_memory):
    before = traced_memory()
    tracing.end_spans(1, attributes={"huge": "x" * 10**7})
    tracing.end_spans(1)
    batches(tracing.queue)
    assert tracing.pool.size == 1
    assert traced_memory() - before < 50_000


@pytest.mark.parametrize("capacity", [1, 3, CHUNK - 1])
def test_a_pool_smaller_than_a_chunk_recycles(capacity):
    tracing = Tracing(SpanPool(capacity, drop_every=0))
    tracing.end_spans(2 * CHUNK)
    tracing.export()
    spans = [tracing.tracer.start_span("span") for _ in range(capacity + 1)]
    assert [storage_uses(span) for span in spans] == [1] * capacity + [0]


def test_capacity_holds_exactly_when_many_threads_return_at_once():
    tracing = Tracing(SpanPool(100, drop_every=0))
    together, sizes = threading.Barrier(16), []

    def return_spans():
        spans = [tracing.tracer.start_span("span") for _ in range(500)]
        together.wait()
        while spans:
            spans.pop()  # A span that is dropped gives its storage back.
            sizes.append(tracing.pool.size)

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    try:
        threads = [threading.Thread(target=return_spans) for _ in range(16)]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()
    finally:
        sys.setswitchinterval(interval)
    assert (len(sizes), max(sizes), tracing.pool.size) == (8000, 100, 100)


@pytest.mark.parametrize(("every", "kept"), [({}, 90), ({"drop_every": 4}, 75)])
@pytest.mark.parametrize("batch", [1, 7, 100])
def test_dropping_follows_a_counter_across_batches(monkeypatch, every, kept, batch):
    monkeypatch.delattr("os.urandom")
    tracing = Tracing(SpanPool(1000, **every), queue=QueueLimits(batch_count=batch))
    tracing.end_spans(100)
    assert len(tracing.export()) == 100
    assert tracing.pool.size == kept


def test_an_idle_pool_is_trimmed_to_what_is_in_use(tracing):
    tracing.end_spans(1000)
    tracing.export()
    tracing.queue.trim()
    assert tracing.pool.size == 1000
    tracing.end_spans(CHUNK)
    tracing.export()
    tracing.queue.trim()
    assert tracing.pool.size == CHUNK
    tracing.queue.trim()
    assert (tracing.pool.size, tracing.pool.nbytes) == (0, 0)


def test_a_threads_chunk_goes_back_when_it_ends(tracing):
    tracing.end_spans(100)
    tracing.export()
    sizes = []
    in_thread(lambda: (tracing.end_spans(1), sizes.append(tracing.pool.size)))
    assert (sizes, tracing.pool.size) == ([100 - CHUNK], 99)


def test_the_same_code_runs_with_no_pool():
    tracing = Tracing(SpanPool(0))
    for number in range(3):
        span = tracing.tracer.start_span("span", attributes={"number": number})
        assert storage_uses(span) == 0
        span.end()
        assert attributes_of(tracing.export()[0]) == {"number": number}


def test_a_batch_goes_back_whole_when_its_export_fails(tracing, export, receiver):
    receiver.answer = lambda request: (400, b"")
    flush = export(tracing.queue, receiver.variables)
    tracing.end_spans(200)
    assert (flush(), tracing.pool.size) == (200, 200)


def test_spans_leak_nothing(traced_memory):
    tracing = Tracing(SpanPool(0))

    def work():
        for number in range(500):
            with tracing.tracer.start_as_current_span(f"outer {number}", links=[LINK]) as span:
                span.set_attributes({f"key {number}": [f"é{number}", {"a": 1e9 + number}]})
                span.add_event(f"event {number}", {"n": 2**70 + number})
                span.set_status(StatusCode.ERROR, f"failed {number}")
                assert span.attributes and span.get_span_context()
                tracing.tracer.start_span("never ended")
        batches(tracing.queue)

    work()
    before = traced_memory()
    work()
    assert traced_memory() - before < 5000
