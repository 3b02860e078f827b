"""`configure` in a process of its own: settings, forks and ways to exit."""

import signal
import socket
import sys
import threading
from pathlib import Path

import pytest

from tests.processes import free_port, run
from tests.recording import attributes_of

NEVER_BY_ITSELF = {"OTEL_BSP_SCHEDULE_DELAY": 60_000, "OTEL_BLRP_SCHEDULE_DELAY": 60_000}


def test_after_a_fork_every_record_arrives_once_and_ids_never_repeat(receiver):
    program = """
        def record(side):
            for number in range(100):
                tracer.start_span(f"{side} {number}").end()
                logging.getLogger("app").error(f"{side} {number}")

        record("sent")
        telemetry.flush()
        record("queued")
        with tracer.start_as_current_span("open"):
            child = os.fork()
            record("parent" if child else "child")
        if child:
            assert os.waitpid(child, 0)[1] == 0
        assert telemetry.flush()
    """
    run(program, receiver.variables | NEVER_BY_ITSELF)
    names = [f"{side} {n}" for side in ("sent", "queued", "parent", "child") for n in range(100)]
    spans = receiver.spans()
    assert sorted(span.name for span in spans) == sorted([*names, "open"])
    assert len({span.span_id for span in spans}) == len(spans)
    assert sorted(receiver.messages()) == sorted(names)
    resources = [attributes_of(item.resource) for item in receiver.resource_spans()]
    assert len({resource["service.instance.id"] for resource in resources}) == 2


def test_forks_in_the_middle_of_exports(receiver):
    program = """
        import threading

        def record():
            for number in range(5000):
                tracer.start_span("parent").end()
                logging.getLogger("app").error("parent")

        thread = threading.Thread(target=record)
        thread.start()
        for _ in range(10):
            if not (child := os.fork()):
                tracer.start_span("child").end()
                logging.getLogger("app").error("child")
                os._exit(not telemetry.flush())
            assert os.waitpid(child, 0)[1] == 0
        thread.join()
    """
    run(program, receiver.variables | dict.fromkeys(NEVER_BY_ITSELF, 1))
    expected = ["child"] * 10 + ["parent"] * 5000
    assert sorted(span.name for span in receiver.spans()) == sorted(receiver.messages()) == expected


def test_children_of_multiprocessing_deliver_theirs(receiver):
    program = """
        import multiprocessing

        def work(name):
            tracer.start_span(name).end()

        forking = multiprocessing.get_context("fork")
        process = forking.Process(target=work, args=("process",))
        process.start()
        process.join()
        with forking.Pool(2) as pool:
            pool.map(work, ["pool"] * 6)
    """
    run(program, receiver.variables | NEVER_BY_ITSELF)
    assert sorted(span.name for span in receiver.spans()) == ["pool"] * 6 + ["process"]


@pytest.mark.parametrize(
    ("ending", "status"),
    [
        ("", 0),
        ("raise ValueError", 1),
        ("os.kill(os.getpid(), 15); time.sleep(30)", -signal.SIGTERM),
    ],
)
def test_what_is_queued_is_sent_at_exit(receiver, ending, status):
    program = f"tracer.start_span('span').end(); logging.error('log'); {ending}"
    run(program, receiver.variables | NEVER_BY_ITSELF, status)
    assert (len(receiver.spans()), receiver.messages()) == (1, ["log"])


def test_sigterm_still_reaches_the_programs_own_handler_and_hastens_export(receiver):
    program = """
        import signal, emberline_sdk
        signal.signal(signal.SIGTERM, lambda *_: tracer.start_span("stopping").end())
        emberline_sdk.configure()
        signal.raise_signal(signal.SIGTERM)
        time.sleep(1)
        os._exit(0)
    """
    run(program, receiver.variables | NEVER_BY_ITSELF, configured=False)
    assert [span.name for span in receiver.spans()] == ["stopping"]


def test_a_context_that_is_not_kept_in_a_context_variable(receiver):
    program = """
        import threading
        from opentelemetry import context

        class PerThread(threading.local):
            def __init__(self):
                stack = [context.Context()]
                self.attach, self.detach = stack.append, lambda token: stack.pop()
                self.get_current = lambda: stack[-1]

        context._RUNTIME_CONTEXT = PerThread()
        import emberline_sdk
        emberline_sdk.configure()
        with tracer.start_as_current_span("outer") as span:
            assert trace.get_current_span() is span
            tracer.start_span("inner").end()
        assert trace.get_current_span() is trace.INVALID_SPAN
    """
    run(program, receiver.variables, configured=False)
    inner, outer = receiver.spans()
    assert inner.parent_span_id == outer.span_id


def test_records_are_sent_on_schedule_without_a_flush(receiver):
    program = "tracer.start_span('span').end(); logging.error('log'); time.sleep(1); os._exit(0)"
    run(program, receiver.variables | dict.fromkeys(NEVER_BY_ITSELF, 10))
    assert (len(receiver.spans()), receiver.messages()) == (1, ["log"])


@pytest.mark.parametrize("collector", ["refuses", "never answers"])
def test_with_the_collector_unreachable_the_process_ends_and_says_what_was_lost(collector):
    program = """
        for _ in range(10_000):
            tracer.start_span("span").end()
        logging.error("log")
    """
    with socket.create_server(("127.0.0.1", 0)) as silent:
        port = free_port() if collector == "refuses" else silent.getsockname()[1]
        # Were the exit to wait for this retrying to end, `run` would time out.
        variables = {"OTEL_BSP_EXPORT_TIMEOUT": 600_000, "OTEL_BLRP_EXPORT_TIMEOUT": 600_000}
        variables["OTEL_EXPORTER_OTLP_ENDPOINT"] = f"http://127.0.0.1:{port}"
        errors = run(program, variables | {"OTEL_EXPORTER_OTLP_TIMEOUT": 300}).stderr
    assert "spans (10000 in all)" in errors
    assert "lost 1 logs" in errors


def test_a_burst_of_50_000_fits_while_the_collector_stalls(receiver):
    released = threading.Event()

    def answer(request):
        if request.path == "/release":
            released.set()
        released.wait(50)
        return 200, b""

    receiver.answer = answer
    program = f"""
        for _ in range(50_000):
            tracer.start_span("span", attributes=dict.fromkeys("abcdefgh", "some text")).end()
        __import__("urllib.request").request.urlopen("{receiver.url}/release")
        assert telemetry.flush() and telemetry.lost == {{"spans": 0, "logs": 0}}
    """
    run(program, receiver.variables)
    assert len(receiver.spans()) == 50_000


def test_an_overflow_is_counted_and_logged_and_that_message_is_not_exported(receiver):
    program = """
        for span in [tracer.start_span("span") for _ in range(5000)]:
            span.end()
        assert not telemetry.flush() and telemetry.flush()
        print(telemetry.lost["spans"])
    """
    done = run(program, receiver.variables | {"OTEL_BSP_MAX_QUEUE_SIZE": 10})
    lost = int(done.stdout)
    assert 0 < lost == 5000 - len(receiver.spans())
    assert f"({lost} in all): the queue was full" in done.stderr
    assert receiver.messages() == []


def test_after_shutdown(receiver):
    program = """
        assert emberline_sdk.configure() is telemetry
        tracer.start_span("before").end()
        assert trace.get_tracer_provider().force_flush()
        assert telemetry.shutdown() and telemetry.shutdown() and not logging.root.handlers
        tracer.start_span("after").end()
        assert telemetry.lost == {"spans": 1, "logs": 0} and not telemetry.flush()
    """
    assert "spans recorded after shutdown are lost" in run(program, receiver.variables).stderr
    assert [span.name for span in receiver.spans()] == ["before"]


@pytest.mark.parametrize(
    ("variables", "has_ids"),
    [
        ({"OTEL_SDK_DISABLED": "true"}, False),
        ({"OTEL_TRACES_EXPORTER": "none", "OTEL_LOGS_EXPORTER": "none"}, True),
    ],
)
def test_switched_off(receiver, variables, has_ids):
    program = f"""
        with tracer.start_as_current_span("span") as span:
            assert span.get_span_context().is_valid == {has_ids} and not logging.root.handlers
        assert telemetry.flush()
    """
    assert run(program, receiver.variables | variables).stderr == ""
    assert receiver.requests == []


def test_the_stock_launcher_starts_a_program_on_this_sdk(receiver):
    launcher = [Path(sys.executable).with_name("opentelemetry-instrument")]
    program = """
        from flask import Flask
        app = Flask("app")
        app.get("/")(lambda: logging.error("log") or "")
        app.test_client().get("/")
    """
    variables = {"OTEL_PYTHON_DISABLED_INSTRUMENTATIONS": "fastapi"}
    run(program, receiver.variables | variables, configured=False, launcher=launcher)
    assert ([span.name for span in receiver.spans()], receiver.messages()) == (["GET /"], ["log"])
    resource = attributes_of(receiver.resource_spans()[0].resource)
    assert resource["telemetry.sdk.name"] == "emberline"


def test_only_the_api_is_needed(receiver):
    program = "print(*sys.modules)"
    modules = set(run(program, receiver.variables).stdout.split())
    assert not modules & {"google.protobuf", "lz4", "cryptography", "cython", "opentelemetry.sdk"}
