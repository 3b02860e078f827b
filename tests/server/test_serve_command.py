"""`emberline serve` as a process: its start, its stop, and its death."""

import itertools
import os
import signal
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest
from click.testing import CliRunner

from emberline.cli import main
from emberline.cli.serve import serve
from tests.server.harness import T0, Client, pprof, series, serve_command

ROOT = Path(__file__).parents[2]


def push_until_it_stops(url, numbers, acknowledged, enough):
    """Each request has two profiles, of two services, and a function of its own."""
    with Client(url) as client:
        for number in numbers:
            profile = pprof({f"main;f{number}": 1}, T0 + number)
            try:
                response = client.try_push(series(profile), series(profile, service_name="twin"))
            except httpx.TransportError:
                return
            assert response.status_code == 200, response.text
            acknowledged.add(f"main;f{number}")
            if number % 150 == 149:
                enough.set()


def test_every_acknowledged_profile_outlives_kill_9_and_sigterm(tmp_path):
    numbers, acknowledged = itertools.count(), set()
    for stop in (signal.SIGKILL, signal.SIGTERM, signal.SIGKILL, None):
        with serve_command(tmp_path) as client:
            stored = client.stacks(maxNodes=1_000_000)
            assert acknowledged <= set(stored)
            assert set(stored.values()) <= {2}, "a request is stored whole, and once"
            if stop is None:
                break
            enough = threading.Event()
            with ThreadPoolExecutor(8) as threads:
                arguments = (client.url, numbers, acknowledged, enough)
                pushers = [threads.submit(push_until_it_stops, *arguments) for _ in range(8)]
                enough.wait(30)
                client.process.send_signal(stop)
            for pusher in pushers:
                pusher.result()
            assert client.process.wait(30) == (0 if stop == signal.SIGTERM else -stop)
    assert len(acknowledged) > 400


def test_it_says_where_it_is_and_takes_variables(tmp_path):
    variables = {**os.environ, "EMBERLINE_RETENTION": "36h", "EMBERLINE_MAX_SAMPLES": "1"}
    with serve_command(tmp_path, env=variables, stderr=subprocess.PIPE) as client:
        assert f"data       {tmp_path}\n" in client.banner
        assert "retention  36h\n" in client.banner
        assert client.get("/ready").text == "ready\n"
        assert "--max-samples" in client.ingest("shop", b"a 1\nb 1", **{"from": "now"}).text
        assert "retention" in client.ingest("shop", b"a 1").text
        metrics = client.get("/metrics").text
        assert 'emberline_requests_total{route="/ingest",status="413"} 1.0' in metrics

        second = CliRunner().invoke(main, ["serve", "--data", tmp_path, "--listen", "127.0.0.1:0"])
        assert second.exit_code == 2
        assert "in use" in second.output

        client.process.send_signal(signal.SIGINT)
        log = client.process.communicate(timeout=30)[1]
        assert client.process.returncode == 0
        assert "refused route=/ingest status=413 tenant=anonymous service='shop'" in log
        assert "Traceback" not in log


def test_every_flag_is_a_variable():
    for option in serve.params:
        assert option.envvar == "EMBERLINE_" + option.name.upper()


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--listen", "4040"], "is not an address"),
        (["--memory", "lots"], "is not a size"),
        (["--retention", "30"], "is not a duration"),
        (["--retention", "0s"], "more than 0"),
    ],
)
def test_a_bad_flag_exits_with_2(tmp_path, flags, cause):
    result = CliRunner().invoke(main, ["serve", "--data", tmp_path, *flags])
    assert result.exit_code == 2
    assert cause in result.output


@pytest.mark.parametrize("flag", ["--listen", "--grpc-listen"])
def test_a_port_in_use_is_one_message(tmp_path, flag):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        address = f"127.0.0.1:{taken.getsockname()[1]}"
        flags = ["--data", tmp_path, "--listen", "127.0.0.1:0", flag, address]
        result = CliRunner().invoke(main, ["serve", *flags])
    assert result.exit_code == 2
    assert f"cannot listen on {address}" in result.output
