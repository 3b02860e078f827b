"""Pyroscope's own clients, each profiling a small program into a running server."""

import contextlib
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.server.harness import CPU

HERE = Path(__file__).parent
BUILT = HERE.parents[1] / "build/clients"


@contextlib.contextmanager
def running(*command, **variables):
    with subprocess.Popen(command, env={**os.environ, **variables}) as process:
        try:
            yield
        finally:
            process.kill()


def wait_for(server, function, kind, hottest=False, **labels):
    """Until the function shows under that type and those labels; with the most self, if asked."""
    matchers = ",".join(f'{name}="{value}"' for name, value in labels.items())
    deadline = time.monotonic() + 60
    while True:
        rows = server.json("/api/v1/table", query=f"{kind}{{{matchers}}}")["functions"]
        names = [row["name"] for row in rows[: 1 if hottest else None]]
        if any(function in name for name in names):
            break
        assert time.monotonic() < deadline, (names, server.all_series())
        time.sleep(0.5)
    assert any(function in stack for stack in server.stacks(f"{kind}{{{matchers}}}"))


def refusals(server):
    lines = server.get("/metrics").text.splitlines()
    answers = [line for line in lines if line.startswith("emberline_requests_total")]
    writes = [line for line in answers if "querier" not in line]
    # 499 is a client that was killed as it sent.
    return [line for line in writes if '"200"' not in line and '"499"' not in line]


@pytest.fixture(autouse=True)
def nothing_is_refused(server):
    earlier = refusals(server)  # other tests of this server ask for what is not implemented
    yield
    assert refusals(server) == earlier


def test_python_1(server):
    with running(sys.executable, HERE / "python/busy.py", server.url, server.write_token):
        labels = {"service_name": "busy.python", "region": "north", "pyroscope_spy": ""}
        wait_for(server, "hot_function", CPU, hottest=True, endpoint="checkout", **labels)
        for kind in ("alloc_space", "inuse_space"):
            wait_for(server, "allocate", f"memory:{kind}:bytes:space:bytes", **labels)


def test_python_0_8(server):
    program = (sys.executable, HERE / "python/busy.py", server.url, server.write_token)
    with running(*program, PYTHONPATH=str(BUILT / "python-0.8")):
        labels = {"service_name": "busy.python", "region": "north", "pyroscope_spy": "pyspy"}
        wait_for(server, "hot_function", CPU, hottest=True, endpoint="checkout", **labels)


def test_node(server):
    with running("node", BUILT / "node/busy.js", server.url, server.write_token):
        labels = {"service_name": "busy.node", "region": "north", "pyroscope_spy": "nodespy"}
        wall = "wall:wall:nanoseconds:wall:nanoseconds"
        wait_for(server, "hotFunction", wall, hottest=True, endpoint="checkout", **labels)
        wait_for(server, "allocate", "memory:inuse_space:bytes:inuse_space:bytes", **labels)


def test_go(server):
    with running(BUILT / "go/busy", server.url, server.write_token):
        labels = {"service_name": "busy.go", "region": "north", "pyroscope_spy": "gospy"}
        wait_for(server, "main.hotFunction", CPU, hottest=True, endpoint="checkout", **labels)
        for function, kind in [
            ("main.allocate", "memory:alloc_space:bytes:space:bytes"),
            ("main.allocate", "memory:inuse_objects:count:space:bytes"),
            ("main.contend", "mutex:delay:nanoseconds:contentions:count"),
            ("main.contend", "block:delay:nanoseconds:contentions:count"),
            ("main.contend", "goroutine:goroutine:count:goroutine:count"),
        ]:
            wait_for(server, function, kind, **labels)


def java(server, service, **variables):
    agent = BUILT / "java/agent.jar"
    return running(
        *("java", f"-javaagent:{agent}", "-cp", f"{agent}:{BUILT / 'java'}", "Busy"),
        PYROSCOPE_APPLICATION_NAME=service,
        PYROSCOPE_SERVER_ADDRESS=server.url,
        PYROSCOPE_BASIC_AUTH_USER="anyone",
        PYROSCOPE_BASIC_AUTH_PASSWORD=server.write_token,
        PYROSCOPE_LABELS="region=north",
        PYROSCOPE_UPLOAD_INTERVAL="2s",
        **variables,
    )


def test_java(server):
    with java(server, "busy.java", PYROSCOPE_FORMAT="jfr", PYROSCOPE_PROFILER_ALLOC="512k"):
        labels = {"service_name": "busy.java", "region": "north", "pyroscope_spy": "javaspy"}
        wait_for(server, "Busy.hotFunction", CPU, hottest=True, endpoint="checkout", **labels)
        allocated = "memory:alloc_in_new_tlab_bytes:bytes:space:bytes"
        wait_for(server, "Busy.allocate", allocated, **labels)


def test_java_by_otlp(server):
    with java(server, "busy.otlp", PYROSCOPE_FORMAT="otlp"):
        # In this format the agent sends neither its name nor its labels.
        kind = "itimer:itimer:nanoseconds:itimer:nanoseconds"
        wait_for(server, "Busy.hotFunction", kind, hottest=True, service_name="unknown_service")
