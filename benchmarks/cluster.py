"""Wide queries on one and two Dask workers, against a single process; and the costs of a push."""

import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from itertools import count
from typing import NamedTuple

import numpy as np
import psutil

from benchmarks import push, stores
from benchmarks.harness import report, run_chosen
from emberline.cluster.migration import migrate
from emberline.model.query import Query
from emberline.query.flame import flame_graph
from emberline.query.stored import select
from emberline.query.table import function_table
from emberline.store.store import Store
from tests.cluster.deployment import Served
from tests.cluster.services import Dask, Services, eventually, flags_of

NODES = 16_384
PUSHES, FEW_SERVICES, MANY_SERVICES = 2400, 4, 104
Ask = Callable[[Store], list[np.ndarray]]


class Cost(NamedTuple):
    seconds: float
    cpu: float
    moved: float


def cpu_seconds() -> float:
    """Of this process and all that it started: scheduler, workers, MinIO and PostgreSQL."""
    children = (child.cpu_times() for child in psutil.Process().children(recursive=True))
    return time.process_time() + sum(sum(times[:4]) for times in children)


def flame(store: Store) -> list[np.ndarray]:
    with select(store, Query(type=stores.CPU)) as selection:
        graph = flame_graph(selection, NODES)
    return [graph.names.data, *graph.pyroscope_levels()[1]]


def table(store: Store) -> list[np.ndarray]:
    with select(store, Query(type=stores.CPU)) as selection:
        found = function_table(selection)
    return [found.names.data, found.own, found.total]


def empty_caches(store: Store) -> None:
    store.budget.forget()
    if workers := store.archive.workers:
        keys: dict[str, str] = {}
        for key in map(str, count()):
            keys[workers.place(key)] = key
            if len(keys) == workers.count():
                break
        with select(store, Query(type=stores.CPU)) as selection:
            workers.run([(key, store.budget.forget) for key in keys.values()], selection.cancel)


def cost_of(store: Store, ask: Ask, *, cold: bool) -> Cost:
    """The mean over a few seconds, since other processes' CPU time is known only to 10 ms."""
    workers, costs = store.archive.workers, []
    while sum(cost.seconds for cost in costs) < 3:
        rounds = 1 if cold else 5
        if cold:
            empty_caches(store)
        moved, cpu, start = (
            workers.bytes_moved if workers else 0,
            cpu_seconds(),
            time.perf_counter(),
        )
        for _ in range(rounds):
            ask(store)
        seconds, cpu = time.perf_counter() - start, cpu_seconds() - cpu
        costs.append(Cost(seconds, cpu, workers.bytes_moved - moved if workers else 0))
    return Cost(*np.mean(costs, axis=0) / rounds)


WORK: dict[str, tuple[Ask, bool]] = {
    "flame graph, warm": (flame, False),
    "flame graph, cold": (flame, True),
    "function table, warm": (table, False),
}


def queries() -> None:
    """`big` in twelve blocks."""
    with ExitStack() as opened:
        single = opened.enter_context(Store.open(stores.big_store(blocks=12), stores.ROOMY))
        answers = {name: ask(single) for name, (ask, _) in WORK.items()}
        alone = {name: cost_of(single, ask, cold=cold) for name, (ask, cold) in WORK.items()}
        for name, cost in alone.items():
            report(
                f"{name}: one process", f"{cost.seconds * 1e3:7.0f} ms, CPU {cost.cpu * 1e3:.0f} ms"
            )

        services = opened.enter_context(closing(Services()))
        dask = opened.enter_context(closing(Dask(services.folder, workers=0)))
        location = services.new_location(dask=dask.address, wide_bytes=1)
        shared = opened.enter_context(location.open(stores.ROOMY))
        migrate(single, shared)
        for workers in (1, 2):
            dask.add_worker()
            eventually(lambda: shared.archive.workers.count() == workers)  # noqa: B023
            for name, (ask, cold) in WORK.items():
                assert all(map(np.array_equal, ask(shared), answers[name])), "the answers differ"
                cost = cost_of(shared, ask, cold=cold)
                assert cost.moved, "no worker was asked"
                ratio = cost.cpu / alone[name].cpu
                figures = f"{cost.seconds * 1e3:7.0f} ms, CPU {cost.cpu * 1e3:.0f} ms"
                figures += f": {ratio:.2f} times, at most 1.5; {cost.moved / 1e6:.1f} MB moved"
                report(f"{name}: workers: {workers}", figures, ratio <= 1.5)


def pushes() -> None:
    """One server on MinIO and PostgreSQL, which flushes and compacts by itself meanwhile."""
    profiles, cpu = push.record_profiles(), []
    with closing(Services()) as services:
        for names in (FEW_SERVICES, MANY_SERVICES):
            bodies = list(push.make_bodies(profiles, PUSHES, names))
            with closing(
                Served(services.folder / "log", *flags_of(services.new_location()))
            ) as server:
                client = server.wait_until_ready().client
                everyone, own, start = cpu_seconds(), push.server_cpu(client), time.perf_counter()
                latencies = push.push_all(client.base_url.port, bodies)
                seconds, own = time.perf_counter() - start, push.server_cpu(client) - own
                others = cpu_seconds() - everyone - own
                assert server.metric("emberline_profiles_stored_total") == PUSHES
            cpu.append(own / seconds)
            figures = (
                f"{PUSHES / seconds:.0f} a second, median {np.median(latencies) * 1e3:.0f} ms;"
            )
            figures += f" cores: server {cpu[-1]:.2f}, MinIO and PostgreSQL {others / seconds:.2f}"
            report(f"pushes to {names} services", figures)
    each = (cpu[1] - cpu[0]) / (MANY_SERVICES - FEW_SERVICES)
    report("a service's flushes and merges, on a server", f"{each * 1e3:.1f} ms of CPU a second")


if __name__ == "__main__":
    run_chosen(queries, pushes)
