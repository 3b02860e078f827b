import gc
import logging
import threading
import tracemalloc

import pytest

from emberline_sdk._settings import QueueLimits
from tests import allocations
from tests.processes import run
from tests.recording import Logging, attributes_of, batches, value_of


def bodies(logs):
    return [value_of(log.body) for log in logs.export()]


def test_a_record_carries_the_current_span(logs, tracing):
    with tracing.tracer.start_as_current_span("span"):
        logs.logger.info("inside")
    logs.logger.info("outside")
    [span], (inside, outside) = tracing.export(), logs.export()
    assert (inside.trace_id, inside.span_id, inside.flags & 1) == (span.trace_id, span.span_id, 1)
    assert (outside.trace_id, outside.span_id, outside.flags) == (b"", b"", 0)


@pytest.mark.parametrize(
    ("template", "arguments"),
    [
        ("100%", ()),
        ("%s and %d%s", ("é😀", -(2**63), 0)),
        ("%s %d", (True, True)),
        ("%d", (2**64,)),
        ("%d%%", (5,)),
        ("%%s %s", ("a",)),
        ("é %s", ("a",)),
        ("%5d %r %.1f", (1, "a", 0.25)),
        ("%s", ("x" * 200,)),
    ],
)
def test_messages_read_as_python_formats_them(logs, template, arguments):
    logs.logger.info(template, *arguments)
    assert bodies(logs) == [template % arguments if arguments else template]


@pytest.mark.parametrize("call", [("%d", "a"), ("%s %s", 1), ("%s", 1, 2), ("%s%", 1), ("a", 1)])
def test_a_message_that_cannot_be_formatted_is_counted_as_lost(logs, capsys, call):
    logs.logger.info(*call)
    logs.logger.info("next")
    assert (bodies(logs), logs.queue.take_refused()) == (["next"], 1)
    assert "--- Logging error ---" in capsys.readouterr().err


def test_an_argument_or_an_extra_that_itself_logs(logs):
    class Talkative:
        def __str__(self):
            logs.logger.info("inner %s", "record", extra={"whose": "inner"})
            return "text"

    logs.logger.info("outer %s", Talkative(), extra={"whose": "outer", "value": Talkative()})
    *inner, outer = logs.export()
    assert [value_of(log.body) for log in inner] == ["inner record"] * 2
    assert all(list(attributes_of(log).items())[:-3] == [("whose", "inner")] for log in inner)
    assert value_of(outer.body) == "outer text"
    assert list(attributes_of(outer).items())[:-3] == [("whose", "outer"), ("value", "text")]


def test_an_extra_gives_way_to_the_place_in_the_code(logs):
    logs.logger.info("hello", extra={"code.file.path": "elsewhere"})
    assert attributes_of(logs.export()[0])["code.file.path"] == __file__


def test_the_handlers_level_filters_and_formatter_apply(logs):
    logs.handler.setLevel(logging.WARNING)
    logs.handler.addFilter(lambda record: "secret" not in record.msg)
    logs.handler.setFormatter(logging.Formatter("%(levelname)s: %(message)s"))
    logs.logger.info("quiet")
    logs.logger.error("secret")
    logs.logger.error("%d%%", 5)
    assert bodies(logs) == ["ERROR: 5%"]


def test_each_threads_records_arrive_once_and_in_order_while_they_are_taken():
    logs, taken = Logging(queue=QueueLimits(batch_count=100)), []

    def work(thread):
        for number in range(2000):
            logs.logger.info("%d %d", thread, number)

    threads = [threading.Thread(target=work, args=(thread,)) for thread in range(6)]
    for thread in threads:
        thread.start()
    while any(thread.is_alive() for thread in threads):
        taken += bodies(logs)
        logs.queue.trim()
    taken += bodies(logs)
    for thread in range(6):
        own = [body for body in taken if body.startswith(f"{thread} ")]
        assert own == [f"{thread} {number}" for number in range(2000)]


def test_buffers_are_kept_but_not_after_an_outsized_record_nor_when_idle(logs):
    logs.logger.info("small")
    logs.export()
    assert logs.queue.capacity > 0
    logs.queue.trim()
    logs.queue.trim()
    assert logs.queue.capacity == 0

    tracemalloc.start()
    logs.logger.info("x" * 10**7, extra={"huge": "y" * 10**7})
    batches(logs.queue)
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 50_000


def test_buffers_are_freed_with_their_thread_and_its_records_still_arrive(logs):
    tracemalloc.start()
    for _ in range(50):
        thread = threading.Thread(
            target=logs.logger.info, args=("x" * 5000,), kwargs={"extra": {"text": "y" * 5000}}
        )
        thread.start()
        thread.join()
    assert len(logs.export()) == 50
    assert logs.queue.capacity == 0
    logs.queue.trim()
    gc.collect()
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 50_000


def test_the_queue_is_bounded():
    logs = Logging(queue=QueueLimits(max_count=3))
    for number in range(5):
        logs.logger.info("%d", number)
    assert (bodies(logs), logs.queue.take_refused()) == (["0", "1", "2"], 2)


@pytest.mark.skipif(not allocations.CAN_COUNT, reason="counting allocations needs glibc")
def test_warm_encoders_allocate_nothing_per_record():
    counts = dict(
        line.split() for line in allocations.run("-m", "tests.programs.warm").splitlines()
    )
    assert int(counts["cold"]) > 0, "the counter must see the encoder's native allocations"
    assert int(counts["handler"]) == 0
    assert int(counts["geneva_fresh"]) > 2000
    assert int(counts["geneva"]) < 200  # for the batch of 2,000: its head, and each LZ4 block


@pytest.mark.parametrize(
    "configuration",
    [
        "logging.basicConfig(level='INFO')",
        "logging.basicConfig(level='INFO', force=True)",
        "import io, logging.config; logging.config.fileConfig(io.StringIO('[loggers]\\nkeys=root\\n"
        "[handlers]\\nkeys=h\\n[formatters]\\nkeys=\\n[logger_root]\\nlevel=INFO\\nhandlers=h\\n"
        "[handler_h]\\nclass=StreamHandler'))",
        "from logging.config import dictConfig; dictConfig({'version': 1, 'handlers': {'h': "
        "{'class': 'logging.StreamHandler'}}, 'root': {'level': 'INFO', 'handlers': ['h']}})",
    ],
)
def test_the_application_can_configure_logging_afterwards(receiver, configuration):
    done = run(f"{configuration}; logging.getLogger('app').info('hello')", receiver.variables)
    assert "hello" in done.stderr
    assert receiver.messages() == ["hello"]
