"""`record`, with the real py-spy."""

import signal
import subprocess
import sys
import time

import pytest

from tests.server.harness import serving

RECORD = [sys.executable, "-m", "emberline", "record"]
PROGRAM = """
import sys, time
def spin():
    print("ready", flush=True)
    while time.process_time() < float(sys.argv[1]):
        pass
spin()
sys.exit(3)
"""


def python(seconds):
    return [sys.executable, "-S", "-c", PROGRAM, str(seconds)]


def record(*arguments):
    result = subprocess.run([*RECORD, *map(str, arguments)], capture_output=True, text=True)
    if "SYS_PTRACE" in result.stderr:
        pytest.skip("this user may not trace processes")
    return result


def hottest(emberline, *arguments):
    return next(iter(emberline.rows(*arguments)))


def test_a_command_keeps_its_output_and_its_status(emberline):
    result = record("--rate", 200, "--", *python(0.4))
    assert (result.returncode, result.stdout) == (3, "ready\n")
    assert hottest(emberline, "top", "profile.pprof") == "spin"
    samples, cpu = emberline.json("info", "profile.pprof")["types"]
    assert cpu == {"type": "cpu", "unit": "nanoseconds", "total": samples["total"] * 5_000_000}


def test_a_program_starts_only_once_it_is_sampled_and_sees_nothing_of_that(
    emberline, tmp_path, monkeypatch
):
    (tmp_path / "sitecustomize.py").write_text("print('its own')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    program = "import os, sys; print(os.environ['PYTHONPATH'], sys.path[1])" + PROGRAM
    result = record("--rate", 500, "--", sys.executable, "-c", program, 0.3)
    assert result.stdout.splitlines()[-3:] == ["its own", f"{tmp_path} {tmp_path}", "ready"]
    assert "spin" in emberline.rows("top", "profile.pprof")


def test_a_running_process_to_a_server(emberline, tmp_path):
    with serving(tmp_path / "data") as client, subprocess.Popen(python(60)) as process:
        flags = ("--duration", "1s", "--service", "shop", "--server", client.url)
        try:
            assert record("--pid", process.pid, *flags).returncode == 0
            assert process.poll() is None
        finally:
            process.kill()
        assert hottest(emberline, "query", "shop", "--server", client.url) == "spin"


def test_a_refused_profile_is_kept(emberline, tmp_path, monkeypatch):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    with serving(tmp_path / "data", multi_tenant=True) as client:
        result = record("--service", "shop", "--server", client.url, "--", *python(0.4))
    assert "no tenant" in result.stderr
    assert hottest(emberline, "top", result.stderr.split()[-1]) == "spin"


def test_termination_keeps_what_was_sampled(emberline):
    with subprocess.Popen([*RECORD, *python(60)], stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"ready\n"
        time.sleep(1)
        process.terminate()
    assert process.returncode == 128 + signal.SIGTERM
    assert hottest(emberline, "top", "profile.pprof") == "spin"


def test_what_is_not_python_is_an_error(emberline, tmp_path):
    result = record("--", "sleep", "0.2")
    assert result.returncode == 2
    assert "it must be CPython" in result.stderr
    assert not list(tmp_path.iterdir())


def test_mistakes_are_found_before_the_command_runs(emberline):
    assert "either a command" in emberline.error("record")
    assert "cannot be written" in emberline.error("record", "-o", "no/a.pprof", "--", "true")
    assert "./missing: No such file" in emberline.error("record", "--", "./missing")
