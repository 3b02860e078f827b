"""Running programs and servers, all on loopback."""

import json
import os
import socket
import subprocess
import sys
import tempfile
import textwrap
import time
from contextlib import contextmanager
from pathlib import Path
from urllib.request import Request, urlopen

PROGRAMS = Path(__file__).with_name("programs")


def environment(variables):
    ours = ("OTEL_", "DD_", "GENEVA_", "PYROSCOPE_")
    variables = {"OTEL_PROFILES_EXPORTER": "none"} | variables
    return {name: value for name, value in os.environ.items() if not name.startswith(ours)} | {
        name: str(value) for name, value in variables.items()
    }


def run(program, variables, status=0, configured=True, launcher=()):
    """Run a program's text, which has a `tracer`, and `telemetry` if it is to be configured."""
    head = (
        "import logging, os, sys, time\nfrom opentelemetry import trace\n"
        + ("import emberline_sdk\ntelemetry = emberline_sdk.configure()\n" if configured else "")
        + "tracer = trace.get_tracer('program')\n"
    )
    command = [*launcher, sys.executable, "-c", head + textwrap.dedent(program)]
    done = subprocess.run(
        command, env=environment(variables), capture_output=True, text=True, timeout=60
    )
    assert done.returncode == status, done.stderr
    return done


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def get(url, headers=None, body=None):
    with urlopen(Request(url, body, headers or {}), timeout=30) as reply:
        return reply.read()


def get_json(url, headers=None, body=None):
    return json.loads(get(url, headers, body))


def eventually(condition):
    deadline = time.monotonic() + 30
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


@contextmanager
def serving(command, port, variables, **options):
    """Until the block ends; the server then gets SIGTERM, and is waited for."""

    def listens():
        if process.poll() is not None:
            output.seek(0)
            raise AssertionError(output.read().decode())
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            command, env=environment(variables), stdout=output, stderr=output, **options
        )
        try:
            eventually(listens)
            yield process
        finally:
            process.terminate()
            try:
                process.wait(30)
            finally:
                process.kill()
