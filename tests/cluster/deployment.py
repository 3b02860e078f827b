"""Two `emberline serve` processes and two Dask workers, as docs/cluster.md starts them."""

import subprocess
import sys

import httpx

from tests.cluster.services import Dask, Process, eventually, flags_of, free_port
from tests.server.harness import Client


def emberline(*arguments):
    command = [sys.executable, "-m", "emberline", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


class Served(Process):
    """A server that keeps its port when it is started again."""

    def __init__(self, log, *flags):
        address = f"127.0.0.1:{free_port()}"
        self.client = Client(f"http://{address}")
        command = [sys.executable, "-m", "emberline", "serve", "--listen", address, *flags]
        super().__init__(command, log, lambda: self.client.get("/ready").status_code == 200)

    def metric(self, name):
        lines = self.client.get("/metrics").text.splitlines()
        return next(float(line.split()[1]) for line in lines if line.startswith(f"{name} "))


class Deployment:
    def __init__(self, location, folder, servers=2, workers=2, wide="1B"):
        self.location, self.dask = location, Dask(folder, workers)
        flags = [*flags_of(location), "--dask", self.dask.address, "--dask-above", wide]
        self.servers = [Served(folder / f"server{number}.log", *flags) for number in range(servers)]
        self.clients = [server.client for server in self.servers]

    def wait_for_workers(self, count):
        for server in self.servers:
            server.wait_until_ready()
        eventually(
            lambda: all(one.metric("emberline_dask_workers") == count for one in self.servers)
        )

    def close(self):
        for server in self.servers:
            server.close()
            server.client.close()
        self.dask.close()


def answer_or_none(ask):
    """None for a clear refusal."""
    try:
        response = ask()
    except httpx.TransportError:
        return None
    if response.status_code == 200:
        return response.json()
    assert response.status_code in (503, 504), response.text
    assert response.json()["message"]
    return None
