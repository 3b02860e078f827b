"""Real MinIO, PostgreSQL and Dask processes on loopback, which a test can kill and freeze."""

import itertools
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import httpx
import psycopg

from emberline.cluster.location import Location

BIN = Path(os.environ["SERVICES"]) / "bin"  # which `make services` fills
KEY, SECRET, BUCKET = "emberline", "emberline-secret", "profiles"


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def eventually(check, seconds=60):
    """The first answer of `check` that is true."""
    deadline = time.monotonic() + seconds
    while not (answer := check()):
        assert time.monotonic() < deadline, f"not within {seconds} s"
        time.sleep(0.1)
    return answer


class Process:
    def __init__(self, command, log, is_ready=lambda: True, stop=signal.SIGKILL, **popen):
        self._command, self._popen = list(map(str, command)), popen
        self._log, self._is_ready, self._stop = log, is_ready, stop
        self.start()

    def start(self):
        with self._log.open("ab") as log:
            self.process = subprocess.Popen(self._command, stdout=log, stderr=log, **self._popen)

    def wait_until_ready(self):
        def is_ready():
            assert self.process.poll() is None, self._log.read_text()
            with suppress(OSError, httpx.HTTPError, psycopg.Error):
                return self._is_ready()

        eventually(is_ready)
        return self

    def close(self):
        self.process.send_signal(signal.SIGCONT)
        self.process.send_signal(self._stop)
        self.process.wait()

    @contextmanager
    def down(self):
        """It crashes, and is started again at the end."""
        self.close()
        try:
            yield
        finally:
            self.start()
            self.wait_until_ready()

    @contextmanager
    def frozen(self):
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)


class Services:
    """While it is open, the environment points S3 clients at its MinIO, and at nothing else."""

    def __init__(self):
        self.folder = Path(tempfile.mkdtemp(prefix="emberline-cluster-"))
        self._numbers = itertools.count()
        with ExitStack() as self._opened:
            self._opened.callback(shutil.rmtree, self.folder)
            self._opened.callback(_set_environment, dict(os.environ))
            self.s3, self.postgres = self._start_s3(), self._start_postgres()
            self.s3.wait_until_ready(), self.postgres.wait_until_ready()
            self._opened = self._opened.pop_all()

    def close(self):
        self._opened.close()

    def new_catalog(self):
        name = f"catalog{next(self._numbers)}"
        with psycopg.connect(f"{self._postgres_url}/postgres", autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{self._postgres_url}/{name}"

    def new_location(self, catalog=None, **more):
        data = f"s3://{BUCKET}/store{next(self._numbers)}"
        return Location(data, str(catalog or self.new_catalog()), **more)

    def _start_s3(self):
        address = f"127.0.0.1:{free_port()}"
        (self.folder / "s3" / BUCKET).mkdir(parents=True)
        others = {
            name: value
            for name, value in os.environ.items()
            if not (name.startswith("AWS_") or name.lower().endswith("_proxy"))
        }
        # With no credentials, a client would ask the cloud's metadata address for some.
        ours = {"AWS_ACCESS_KEY_ID": KEY, "AWS_SECRET_ACCESS_KEY": SECRET}
        _set_environment(others | ours | {"AWS_ENDPOINT_URL": f"http://{address}"})
        settings = {"ROOT_USER": KEY, "ROOT_PASSWORD": SECRET, "UPDATE": "off", "BROWSER": "off"}
        settings |= {"CALLHOME_ENABLE": "off"}
        command = [BIN / "minio", "server", self.folder / "s3", "--address", address, "--quiet"]
        return self._start(
            [*command, "--certs-dir", self.folder / "certs"],
            self.folder / "s3.log",
            lambda: httpx.get(f"http://{address}/minio/health/cluster").status_code == 200,
            env=others | {f"MINIO_{name}": value for name, value in settings.items()},
        )

    def _start_postgres(self):
        data, port = self.folder / "postgres", free_port()
        self._postgres_url = f"postgresql://emberline@127.0.0.1:{port}"
        data.mkdir()
        owner = {"cwd": data}
        if os.getuid() == 0:  # it refuses to run as root
            self.folder.chmod(0o755)
            shutil.chown(data, "nobody")
            owner["user"] = "nobody"
        initdb = [BIN / "initdb", "-D", data, "-U", "emberline", "-A", "trust", "-E", "UTF8", "-N"]
        subprocess.run(initdb, check=True, capture_output=True, **owner)
        return self._start(
            [BIN / "postgres", "-D", data, "-h", "127.0.0.1", "-p", port, "-k", ""],
            self.folder / "postgres.log",
            lambda: psycopg.connect(f"{self._postgres_url}/postgres").close() is None,
            stop=signal.SIGQUIT,  # no checkpoint, so the next start recovers as from a crash
            **owner,
        )

    def _start(self, *arguments, **more):
        process = Process(*arguments, **more)
        self._opened.callback(process.close)
        return process


class Dask:
    def __init__(self, folder, workers):
        self._port, self._folder = free_port(), folder
        self.address = f"tcp://127.0.0.1:{self._port}"
        self.scheduler = self._start("scheduler", "--port", self._port)
        self.workers = []
        for _ in range(workers):
            self.add_worker()

    def add_worker(self):
        flags = ["--no-nanny", "--nthreads", 2, "--memory-limit", 0]
        flags += ["--local-directory", self._folder]
        self.workers.append(self._start("worker", self.address, *flags))

    def close(self):
        for process in (*self.workers, self.scheduler):
            process.close()

    def _start(self, role, *flags):
        command = [sys.executable, "-m", "dask", role, *flags, "--host", "127.0.0.1"]
        command += ["--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        return Process(command, self._folder / f"{role}.log")


def flags_of(location):
    return ["--data", location.data, "--catalog", location.catalog]


def _set_environment(variables):
    os.environ.clear()
    os.environ.update(variables)
