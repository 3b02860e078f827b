"""Rollups, compaction, retention, deletion and memory."""

import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pyarrow.parquet as pq
import pytest

from emberline.model.cancel import Cancel
from emberline.model.errors import CancelledError, InputError, LimitError, UnavailableError
from emberline.model.limits import MIB
from emberline.model.times import DAY, HOUR
from emberline.query.flame import flame_graph
from emberline.query.stored import select
from emberline.query.timeline import find_series, timeline
from emberline.store.block import Block
from emberline.store.budget import Budget
from tests.naive import samples_of
from tests.stores import MIDNIGHT, open_store, push, query, stored, upload


@pytest.fixture
def day(tmp_path):
    """One block: three pods, each with a profile every 15 minutes for 4 hours."""
    with open_store(tmp_path) as store:
        uploads = [
            upload({"a": 1, "b": 2}, MIDNIGHT + quarter * HOUR // 4, labels={"pod": pod})
            for quarter in range(16)
            for pod in "123"
        ]
        store.submit("anonymous", uploads).result()
        store.compact()
        yield store


def block_count(store):
    with store.archive.view() as view:
        return len(view.sizes())


def noise(seed, count=3000):
    """Stacks that do not compress."""
    return {
        f"main;{name:x}": 1 for name in np.random.default_rng(seed).integers(1 << 62, size=count)
    }


@pytest.mark.parametrize(
    ("selector", "start", "profiles", "rows_read"),
    [
        ("", 0, 48, 1),
        ('{pod!="2"}', 0, 32, 2),
        ("", MIDNIGHT + HOUR, 36, 3),
        ("", MIDNIGHT + 3 * HOUR // 4, 39, 3 + 3),
        ('{pod="1"}', MIDNIGHT + 3 * HOUR, 4, 4),
    ],
)
def test_rollups_stand_in_for_the_profiles_that_they_cover(
    day, selector, start, profiles, rows_read
):
    with select(day, query(selector, start=start)) as selection:
        assert len(selection.parts[0].rows) == rows_read
    assert stored(day, selector, start=start) == {"a": profiles, "b": 2 * profiles}


def test_a_rollup_that_would_overflow_is_split(tmp_path):
    with open_store(tmp_path) as store:
        for second in range(4):
            push(store, {"a": 2**62 - 1}, MIDNIGHT + second)
        store.compact()
        with select(store, query(start=MIDNIGHT + 2)) as selection:
            assert (len(selection.parts[0].rows), selection.total) == (1, 2**63 - 2)
        assert stored(store, end=MIDNIGHT + 2) == {"a": 2**63 - 2}


def test_timelines_and_series_read_no_samples(day, monkeypatch):
    monkeypatch.delattr(Block, "samples")
    monkeypatch.delattr(Block, "tree")
    ragged = query(start=MIDNIGHT + 1, end=MIDNIGHT + HOUR)
    assert [line.values.tolist() for line in timeline(day, ragged, DAY, ["pod"])] == [[9]] * 3
    assert len(find_series(day, ragged)) == 3


def test_a_block_is_plain_parquet(day):
    (block,) = day.home.blocks.iterdir()
    assert pq.read_table(block / "functions.parquet")["name"].to_pylist() == ["a", "b"]
    assert pq.read_table(block / "tree.parquet").to_pydict() == {
        "function": [-1, 0, 1],
        "subtree_size": [3, 1, 1],
        "stacks": [0, 1, 1],
    }
    assert sum(pq.read_table(block / "profiles.parquet")["total"].to_pylist()) == 48 * 3


def test_a_query_keeps_its_view_and_its_files_through_compaction_and_deletion(day):
    push(day, {"late": 5}, MIDNIGHT + 1)
    with select(day, query()) as selection:
        day.compact()
        day.delete(query())
        assert samples_of(flame_graph(selection)) == {("a",): 48, ("b",): 96, ("late",): 5}
    day.writer.tidy()
    assert (stored(day), list(day.home.blocks.iterdir())) == ({}, [])


def test_answers_hold_while_pushes_flushes_and_compactions_run(tmp_path):
    with open_store(tmp_path, background=True) as store:
        acknowledged = 0

        def write():
            nonlocal acknowledged
            for number in range(60):
                push(store, {"a;b": 1, f"a;c{number % 7}": 1}, MIDNIGHT + number % 3 * DAY)
                acknowledged += 1
                if number % 4 == 0:
                    store.compact() if number == 12 else store.flush()

        pool = ThreadPoolExecutor(1)
        writer = pool.submit(write)
        pool.shutdown(wait=False)
        while not writer.done():
            at_least = acknowledged
            found = Counter(stored(store))
            assert at_least <= found["a;b"] <= acknowledged + 1
            assert found.total() == 2 * found["a;b"]
            time.sleep(0.005)
        writer.result()
        assert stored(store)["a;b"] == 60
        deadline = time.monotonic() + 60
        while block_count(store) > 10 and time.monotonic() < deadline:
            time.sleep(0.05)
        assert block_count(store) <= 10  # at most three a day, and the compacted one


def test_retention_hides_refuses_and_removes_old_profiles(tmp_path):
    now = time.time_ns()
    with open_store(tmp_path) as store:
        push(store, {"old": 1}, now - 3 * DAY)
        push(store, {"new": 1}, now)
    with open_store(tmp_path, retention=DAY) as store:
        assert stored(store) == {"new": 1}
        with pytest.raises(InputError, match="older than the retention"):
            push(store, {"old": 1}, now - 2 * DAY)
        store.compact()
        assert len(list(store.home.blocks.iterdir())) == 1


def test_max_disk_removes_the_oldest_blocks(tmp_path):
    with open_store(tmp_path, max_disk=MIB) as store:
        for number in range(8):
            push(store, noise(number, 20_000), MIDNIGHT + number * DAY)
            store.compact()
        days = timeline(store, query(start=MIDNIGHT), DAY)[0].steps.tolist()
    assert 1 <= len(days) < 8 and days == list(range(8 - len(days), 8))
    assert sum(path.stat().st_size for path in tmp_path.rglob("*.*")) <= MIB


def test_a_quiet_service_cannot_pin_the_log(tmp_path):
    with open_store(tmp_path, max_disk=8 * MIB) as store:
        push(store, {"quiet": 1}, service="quiet")
        for number in range(30):
            push(store, noise(number))
            store.writer.flush_due()
            assert store.writer.log.nbytes <= store.options.log_bytes
        assert stored(store, '{service_name="quiet"}') == {"quiet": 1}


def test_deletion_leaves_no_trace_on_disk(day):
    push(day, {"a;secret_function": 1}, labels={"user": "secret_label"})
    day.compact()
    push(day, {"secret_function": 1}, labels={"user": "secret_label"})
    assert day.delete(query('{user!=""}')).profiles == 2
    assert stored(day) == {"a": 48, "b": 96}
    for path in day.home.path.rglob("*.*"):
        is_table = path.suffix == ".parquet"
        assert "secret" not in str(
            pq.read_table(path).to_pydict() if is_table else path.read_bytes()
        )


def test_the_head_stays_within_its_share_of_memory(tmp_path):
    with open_store(tmp_path, memory=64 * MIB, background=True, write_timeout=60) as store:
        for number in range(40):
            push(store, noise(number), service=f"service{number % 9}")
            assert store.writer.head_bytes < store.options.head_bytes + 2 * MIB
        assert block_count(store) > 0
        assert timeline(store, query(), 1 << 62)[0].values.tolist() == [40 * 3000]


def test_work_waits_for_memory_and_the_cache_gives_way():
    budget = Budget(60)
    first = budget.cached_value("key", lambda: np.zeros(40, np.uint8))
    assert budget.cached_value("key", None) is first
    with budget.reserve_task(50, Cancel()):
        assert budget.cached == 0
        with pytest.raises(CancelledError):
            budget.reserve_task(1, Cancel(0))
        with pytest.raises(UnavailableError, match="--memory"):
            budget.reserve(11, timeout=0)
        held = budget.reserve(10)
        threading.Timer(0.01, held.release).start()
        budget.reserve(10, timeout=60).release()
    assert budget.reserved == 0
    with pytest.raises(LimitError, match="--memory"):
        budget.reserve(61)


def test_a_query_stops_when_it_is_cancelled(day):
    cancel = Cancel()
    with select(day, query(), cancel) as selection:
        cancel.cancel()
        with pytest.raises(CancelledError, match="the client left"):
            flame_graph(selection)
    with pytest.raises(CancelledError, match="deadline"):
        timeline(day, query(), HOUR, cancel=Cancel(0))
    assert day.budget.reserved == 0


def test_small_tasks_pass_a_waiting_one_but_cannot_starve_it():
    budget = Budget(120)
    first = budget.reserve_task(50, Cancel())
    with ThreadPoolExecutor(1) as pool:
        large = pool.submit(budget.reserve_task, 80, Cancel(60))
        while not budget._waiting:
            time.sleep(0.001)
        with budget.reserve_task(20, Cancel(0)):
            with pytest.raises(CancelledError):
                budget.reserve_task(1, Cancel(0))
            first.release()
            large.result().release()


def test_an_empty_profile_does_not_undo_a_rollup(day):
    push(day, {}, MIDNIGHT + 1, labels={"pod": "1"})
    day.compact()
    with select(day, query()) as selection:
        assert (len(selection.parts[0].rows), selection.total) == (1, 48 * 3)


def test_a_deletion_that_a_merge_overtakes_starts_again(day, monkeypatch):
    commit = day.archive.commit

    def merge_first(change):
        monkeypatch.undo()
        day.compact()
        commit(change)

    push(day, {"late": 1}, labels={"pod": "2"})
    day.flush()
    monkeypatch.setattr(day.archive, "commit", merge_first)
    assert day.delete(query('{pod="1"}')).profiles == 16
    assert stored(day) == {"a": 32, "b": 64, "late": 1}
    assert len(day.home.block_ids()) == 1
