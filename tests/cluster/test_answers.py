"""A cluster of real processes answers as a single process does."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from emberline.cluster.placement import member_for
from emberline.model.times import SECOND
from tests.cluster.deployment import Deployment, emberline
from tests.cluster.services import eventually, flags_of
from tests.server.harness import ALL_TIME, CPU, T0, pprof, series, serving
from tests.traces import MS, export, log, span

DAY = 86_400
SHOP = CPU + '{service_name="shop"}'
BASE = {"base_query": CPU + '{pod="0"}', **{f"base_{name}": at for name, at in ALL_TIME.items()}}
QUESTIONS = [
    *(("/pyroscope/render", {"query": CPU, "maxNodes": most}) for most in (1, 7, 100, 100_000)),
    ("/pyroscope/render", {"query": SHOP, "from": T0 + DAY, "until": T0 + 9 * DAY}),
    ("/pyroscope/render", {"query": CPU + '{pod=~"1|2"}', "format": "collapsed"}),
    ("/api/v1/table", {"query": CPU}),
    ("/api/v1/sandwich", {"query": CPU, "function": "f3", "max_nodes": 20}),
    ("/internal/graph", {"query": CPU, "path": "f1", "skip": 2, "max_nodes": 30}),
    ("/internal/graph", {"query": CPU, "max_nodes": 30, **BASE}),
    ("/pyroscope/label-values", {"label": "pod"}),
]


def pushes():
    rng = random.Random(9)
    for number in range(60):
        stacks = {
            ";".join(f"f{rng.randrange(6)}" for _ in range(rng.randint(1, 6))): rng.randint(1, 9)
            for _ in range(200)
        }
        labels = {"service_name": rng.choice(["shop", "cart"]), "pod": str(number % 3)}
        yield series(pprof(stacks, T0 + number % 12 * DAY + number), **labels)


def answers(client):
    fixed = {"from": T0 - DAY, "until": T0 + 30 * DAY}
    responses = [client.get(path, params=fixed | asked) for path, asked in QUESTIONS]
    assert [response.text for response in responses if response.status_code != 200] == []
    return [*(response.text for response in responses), client.all_series()]


@pytest.fixture(scope="module")
def cluster(services, tmp_path_factory):
    with closing(Deployment(services.new_location(), tmp_path_factory.mktemp("logs"))) as started:
        started.wait_for_workers(2)
        yield started


def test_pushes_at_either_server_give_the_answers_of_a_single_process(cluster, tmp_path):
    with serving(tmp_path) as single, ThreadPoolExecutor(20) as pool:
        sent = [
            pool.submit(client.try_push, push)
            for number, push in enumerate(pushes())
            for client in (single, cluster.clients[number % 2])
        ]
        assert {response.result().status_code for response in sent} == {200}
        promised = time.monotonic() + 30
        expected, everything = answers(single), single.stacks()
    for client in cluster.clients:
        eventually(lambda: client.stacks() == everything, promised - time.monotonic())  # noqa: B023
        assert answers(client) == expected
    first = cluster.servers[0]
    tasks = first.metric("emberline_dask_tasks_total")
    assert answers(first.client) == expected
    assert first.metric("emberline_dask_tasks_total") >= tasks + 2 * 8

    assert emberline("compact", *flags_of(cluster.location)).returncode == 0
    assert answers(cluster.clients[1]) == expected
    assert emberline("check", *flags_of(cluster.location)).stdout.endswith("all sound\n")


def test_a_stack_that_is_small_on_every_worker_and_large_in_sum_is_found(cluster):
    first, second = cluster.clients
    days = [  # a block each, so that neither worker has most of them
        series(pprof({f"local{day}": 30, "everywhere": 1}, T0 + day * 30 * DAY), service_name="sum")
        for day in range(32)
    ]
    assert first.try_push(*days).status_code == 200
    asked = CPU + '{service_name="sum"}'
    eventually(lambda: second.stacks(asked), 30)
    tasks = cluster.servers[1].metric("emberline_dask_tasks_total")
    assert second.stacks(asked, maxNodes=1) == {"everywhere": 32, "other": 32 * 30}
    assert cluster.servers[1].metric("emberline_dask_tasks_total") >= tasks + 6  # three rounds


def test_a_trace_is_whole_wherever_its_parts_were_sent(cluster):
    first, second = cluster.clients
    root = export([span(1, 2, T0 * SECOND, 90 * MS, "GET /slow")], "traced")
    samples = pprof({"slow": 80 * MS, "idle": 1}, span_id=np.array([2, 0], np.uint64))
    first.try_push(series(samples, service_name="traced")).raise_for_status()
    for client in cluster.clients:  # a retry may reach another server
        client.export(root)
    second.export(export([log(1, 2, T0 * SECOND + 1)], "traced"))
    second.export(export([span(1, 3, T0 * SECOND + 1, parent=2)], "traced"))

    def counts(client):
        found = client.json(f"/api/v1/traces/{1:032x}")
        return [one["value"] for one in found["spans"]], len(found["logs"])

    for client in cluster.clients:
        eventually(lambda: counts(client) == ([80 * MS, 0], 1), 30)  # noqa: B023
    assert emberline("compact", *flags_of(cluster.location)).returncode == 0
    assert counts(first) == ([80 * MS, 0], 1)
    table = second.json("/api/v1/table", query=CPU, endpoint="GET /slow")
    assert [one["name"] for one in table["functions"]] == ["slow"]


def test_compaction_is_done_by_workers(cluster):
    def blocks():
        found = cluster.clients[0].get("/api/v1/admin/status").json()["services"]
        return [service["blocks"] for service in found if service["name"] == "merged"]

    def tasks():
        return sum(server.metric("emberline_dask_tasks_total") for server in cluster.servers)

    before = tasks()
    for _ in range(2):  # each server flushes its own, twice
        known = sum(blocks())
        for client in cluster.clients:
            client.push({"a": 1}, service_name="merged")
        eventually(lambda: sum(blocks()) not in (known, known + 1))  # noqa: B023
    eventually(lambda: blocks() == [1])
    assert tasks() > before
    assert cluster.clients[0].stacks(CPU + '{service_name="merged"}') == {"a": 4}


def test_settings_and_tokens_are_shared(cluster):
    first, second = cluster.clients
    setting = {"name": "theme", "value": "dark"}
    first.post("/settings.v1.SettingsService/Set", json={"setting": setting}).raise_for_status()
    (shared,) = second.post("/settings.v1.SettingsService/Get", json={}).json()["settings"]
    assert shared["value"] == "dark"

    def statuses(token):
        headers = {"authorization": f"Bearer {token}"}
        return [client.get("/metrics", headers=headers).status_code for client in cluster.clients]

    flags = flags_of(cluster.location)
    token = emberline("token", "create", "reader", "--scope", "read", *flags).stdout.strip()
    assert (statuses(token), statuses("another")) == ([200, 200], [401, 401])
    assert emberline("token", "revoke", "reader", *flags).returncode == 0
    assert statuses(token) == [401, 401]


def test_a_key_stays_with_its_member_when_another_goes():
    keys, members = list(map(str, range(300))), ["a", "b", "c"]
    before = {key: member_for(key, members) for key in keys}
    assert all(member_for(key, "ab") == member for key, member in before.items() if member != "c")
    assert set(before.values()) == set(members)
