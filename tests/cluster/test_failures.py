"""Each part fails in turn while clients push and ask. Nothing is lost, doubled or cut short.

Every push has a function of its own, in two services. One that fails is sent to the other server.
"""

import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress

import httpx
import pytest

from tests.cluster.deployment import Deployment, answer_or_none, emberline
from tests.cluster.services import eventually, flags_of
from tests.server.harness import ALL_TIME, CPU, T0, pprof, series, stacks_in

DEADLINE = 10  # seconds, of a query
VISIBLE = 30


class Load:
    def __init__(self, clients):
        self._clients, self._numbers = clients, itertools.count()
        self.acknowledged = {}  # when each was
        self.answers = 0
        self._stop, self._pool = threading.Event(), ThreadPoolExecutor(8)
        self._running = [self._pool.submit(self._push, turn) for turn in range(4)]
        self._running += [self._pool.submit(self._ask, client) for client in clients]

    def close(self):
        self._stop.set()
        self._pool.shutdown()
        for job in self._running:
            job.result()

    def goes_on(self):
        """Waits for more pushes and answers."""
        pushes, answers = len(self.acknowledged) + 8, self.answers + 4
        eventually(
            lambda: (
                any(job.done() and job.result() for job in self._running)
                or (len(self.acknowledged) >= pushes and self.answers >= answers)
            )
        )

    def counts(self, client):
        asked = {"query": CPU, "maxNodes": 100_000, **ALL_TIME}
        headers = {"connect-timeout-ms": str(DEADLINE * 1000)}
        found = answer_or_none(
            lambda: client.get("/pyroscope/render", params=asked, headers=headers)
        )
        return found and {int(name): n for name, n in stacks_in(found["flamebearer"]).items()}

    def _push(self, turn):
        while not self._stop.is_set():
            number = next(self._numbers)
            profile = pprof({str(number): 1}, T0 + number % 3 * 86_400)
            both = [series(profile, sample_id=str(number), service_name=name) for name in "ab"]
            give_up = time.monotonic() + 120
            while number not in self.acknowledged:
                assert time.monotonic() < give_up
                with suppress(httpx.TransportError):
                    response = self._clients[(turn := turn + 1) % 2].try_push(*both)
                    assert response.status_code in (200, 503), response.text
                    if response.status_code == 200:
                        self.acknowledged[number] = time.monotonic()
                time.sleep(0.05)

    def _ask(self, client):
        while not self._stop.wait(0.3):
            began = time.monotonic()
            due = {number for number, at in dict(self.acknowledged).items() if at < began - VISIBLE}
            if (found := self.counts(client)) is not None:
                assert set(found.values()) <= {2}, "doubled, or there in part"
                assert due <= found.keys(), "not whole"
                self.answers += 1


@pytest.fixture
def cluster(location, tmp_path):
    with closing(Deployment(location, tmp_path)) as started:
        started.wait_for_workers(2)
        yield started


def test_nothing_is_lost_or_doubled_whatever_fails(services, cluster, tmp_path):
    dask, (first, second) = cluster.dask, cluster.servers

    def uses_workers():
        tasks = first.metric("emberline_dask_tasks_total")
        eventually(lambda: first.metric("emberline_dask_tasks_total") > tasks)
        load.goes_on()

    with closing(Load(cluster.clients)) as load:
        uses_workers()
        with dask.workers[0].frozen():
            cluster.wait_for_workers(1)
            uses_workers()
        cluster.wait_for_workers(2)
        dask.workers[1].close()
        cluster.wait_for_workers(1)
        uses_workers()

        with dask.scheduler.down():
            load.goes_on()
        dask.workers[0].close()  # it ends with its scheduler
        dask.add_worker(), dask.add_worker()
        cluster.wait_for_workers(2)

        with second.down():
            load.goes_on()
        load.goes_on()
        with second.frozen():  # past its lease, so that it wakes to find its log taken
            time.sleep(10)
        load.goes_on()
        assert (tmp_path / "server0.log").read_text().count("recovering the log") >= 1

        for service in (services.postgres, services.s3):
            with service.down():
                time.sleep(8)
                assert first.client.try_push(series(pprof({}))).status_code == 503
            load.goes_on()
        with services.postgres.frozen(), services.s3.frozen():
            time.sleep(3)
        uses_workers()

    expected = dict.fromkeys(load.acknowledged, 2)
    for client in cluster.clients:
        eventually(lambda: load.counts(client) == expected, VISIBLE)  # noqa: B023
    assert emberline("check", *flags_of(cluster.location)).stdout.endswith("all sound\n")
