import os
import sys
import uuid
from pathlib import Path

import pytest

from emberline_sdk import _diagnostics, _settings
from emberline_sdk._export.choice import make_exporters
from emberline_sdk._export.worker import Worker
from tests.processes import free_port, serving
from tests.receivers import Agent, Geneva, Scripted
from tests.recording import Logging, Tracing


@pytest.fixture(autouse=True)
def _fresh_settings(monkeypatch):
    _diagnostics._said.clear()
    for name in list(os.environ):
        if name.startswith(("OTEL_", "DD_", "GENEVA_")) and name != "GENEVA_TEST_SERVER":
            monkeypatch.delenv(name)


@pytest.fixture
def tracing():
    return Tracing()


@pytest.fixture
def logs():
    return Logging()


@pytest.fixture
def receiver():
    with Scripted() as server:
        yield server


@pytest.fixture
def export(monkeypatch):
    """Starts a worker on a queue of spans. Gives a function that flushes, and counts the lost."""
    workers = []

    def start(queue, variables, credential=None):
        for name, value in variables.items():
            monkeypatch.setenv(name, str(value))
        exporters = make_exporters("TRACES", credential)
        assert exporters
        worker = Worker("spans", queue, exporters, _settings.schedule("TRACES"))
        worker.start({"service.name": "shop", "service.instance.id": "one"})
        workers.append(worker)

        def flush():
            worker.begin_flush(30, stop=False)()
            return worker.lost

        return flush

    yield start
    for worker in workers:
        worker.begin_flush(1, stop=True)()


@pytest.fixture(scope="session")
def _agent_process(tmp_path_factory):
    port, http_port, grpc_port = free_port(), free_port(), free_port()
    folder = tmp_path_factory.mktemp("agent")
    command = [
        Path(sys.prefix, "agent/bin/ddapm-test-agent"),
        *("--host=127.0.0.1", f"--port={port}", f"--trace-uds-socket={folder}/apm"),
        *(f"--otlp-http-port={http_port}", f"--otlp-grpc-port={grpc_port}"),
        "--disable-llmobs-data-forwarding",
    ]
    checks = "trace_count_header,meta_tracer_version_header,meta_events_is_valid_json"
    with serving(command, http_port, {"HOME": folder, "ENABLED_CHECKS": checks}, cwd=folder):
        yield Agent(f"http://127.0.0.1:{port}", f"http://127.0.0.1:{http_port}", f"{folder}/apm")


@pytest.fixture
def agent(_agent_process):
    _agent_process.clear()
    return _agent_process


@pytest.fixture(scope="session")
def _geneva_url(tmp_path_factory):
    program = os.environ.get("GENEVA_TEST_SERVER")
    if not program:
        pytest.skip("GENEVA_TEST_SERVER does not name a geneva-test-server program")
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    variables = {
        "GENEVA_TEST_SERVER_ADDR": f"127.0.0.1:{port}",
        "GENEVA_TEST_SERVER_MONITORING_ENDPOINT": url,
        "GENEVA_TEST_SERVER_DB": tmp_path_factory.mktemp("geneva") / "records.sqlite3",
    }
    with serving([program], port, variables):
        yield url


@pytest.fixture
def geneva(_geneva_url):
    return Geneva(_geneva_url, uuid.uuid4().hex)
