"""A crash, a failed step and a full disk, at every step of write, flush, compaction and delete."""

import itertools
from collections import Counter
from contextlib import suppress

import pytest

from emberline.model.errors import UnavailableError
from emberline.store.check import check, rebuild_catalog
from tests.store.faulty_disk import Crash, FaultyDisk
from tests.stores import MIDNIGHT, open_store, push, query, send, stored, trace, upload
from tests.traces import export, span

REQUESTS = [
    [upload({"a;b": 1}, sample_id="1"), upload({"doomed": 1}, labels={"pod": "x"}, sample_id="1")],
    [upload({"a;b": 2}, sample_id="2"), upload({"a;c": 4}, service="cart", sample_id="2")],
]
EFFECTS = [Counter({"a;b": 1, "doomed": 1}), Counter({"a;b": 2, "a;c": 4})]


def run_until_fault(store):
    """The states that the store may be in, or None if nothing failed."""
    first, both = EFFECTS[0], EFFECTS[0] + EFFECTS[1]
    state = Counter()
    for step, after in [
        (lambda: store.submit("anonymous", REQUESTS[0]).result(), first),
        (store.flush, first),
        (lambda: store.submit("anonymous", REQUESTS[1]).result(), both),
        (store.compact, both),
        (lambda: store.delete(query('{pod="x"}')), both - Counter(["doomed"])),
    ]:
        try:
            step()
        except (Crash, OSError, UnavailableError):
            return [state, after]
        state = after
    return [state]


@pytest.mark.parametrize("fault", ["crash", "crash and power cut", "error", "full"])
def test_nothing_acknowledged_is_lost_or_doubled(tmp_path, fault):
    for step in itertools.count():
        path = tmp_path / str(step)
        disk = FaultyDisk(path)
        store = open_store(path, disk)
        disk.fail(fault.split()[0], after=step)
        allowed = run_until_fault(store)
        was_reached = disk.steps > disk.fail_at
        if not fault.startswith("crash"):
            # It goes on serving reads, and recovers by itself.
            assert stored(store) in allowed, step
            disk.mend()
            push(store, {"later": 8})
            allowed = [stored(store)]
            if step % 2:
                store.compact()
        store.close(flush=False)
        disk.mend()
        if fault != "crash":
            disk.cut_power()
        if step % 5 == 4:
            assert check(path).problems == [], step
        with open_store(path, disk) as store:
            found = stored(store)
            assert (found in allowed, store.log_damage) == (True, []), step
            # The clients that had no answer send again.
            for request in REQUESTS:
                store.submit("anonymous", request).result()
            assert (stored(store)["a;b"], stored(store)["a;c"]) == (3, 4), step
            store.writer.tidy()
            with store.archive.view() as view:
                assert len(view.sizes()) == len(list(store.home.blocks.iterdir())), step
            store.close(flush=False)
        if not was_reached:
            assert step > 100
            return


def test_an_export_is_whole_or_absent_and_counts_once_after_any_crash(tmp_path):
    request = export([span(1, 2, MIDNIGHT)])
    request.MergeFrom(export([span(1, 3, MIDNIGHT)], "cart"))
    for step in itertools.count(step=2):
        disk = FaultyDisk(path := tmp_path / str(step))
        store, allowed = open_store(path, disk), (0, 2)
        disk.fail("crash", after=step)
        with suppress(Crash, UnavailableError):
            send(store, request)
            allowed = (2,)
            store.flush()
        was_reached = disk.steps > disk.fail_at
        store.close(flush=False)
        disk.mend()
        disk.cut_power()
        with open_store(path, disk) as store:
            assert len(trace(store, 1)["spans"]) in allowed, step
            send(store, request)
            assert len(trace(store, 1)["spans"]) == 2, step
            store.close(flush=False)
        if not was_reached:
            assert step > 20
            return


def test_a_catalog_lost_in_a_crash_is_rebuilt_whatever_the_step(tmp_path):
    for step in itertools.count(step=3):
        path = tmp_path / str(step)
        disk = FaultyDisk(path)
        store = open_store(path, disk)
        disk.fail("crash", after=step)
        allowed = run_until_fault(store)
        store.close(flush=False)
        disk.mend()
        disk.cut_power()
        (path / "catalog.db").unlink()
        rebuild_catalog(path)
        with open_store(path) as store:
            assert stored(store) in allowed, step
            store.close(flush=False)
        if len(allowed) == 1:
            return


def test_a_nearly_full_disk_refuses_writes_serves_reads_and_recovers(tmp_path):
    disk = FaultyDisk(tmp_path)
    with open_store(tmp_path, disk) as store:
        push(store, {"a": 1})
        disk.free = 5 << 20
        with pytest.raises(UnavailableError, match=r"nearly full \(5 MiB free\)"):
            push(store, {"a": 2})
        assert stored(store) == {"a": 1}
        disk.free = 5 << 30
        push(store, {"a": 4})
        assert stored(store) == {"a": 5}
