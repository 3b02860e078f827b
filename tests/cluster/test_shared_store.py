"""Two stores in this process, on one bucket and one PostgreSQL, stepped by hand."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace
from unittest.mock import Mock

import pytest

from emberline.cluster import bucket
from emberline.cluster import store as cluster_store
from emberline.cluster.migration import check_new
from emberline.model.cancel import Cancel
from emberline.model.errors import InputError, UnavailableError
from emberline.model.times import HOUR
from emberline.query.flame import flame_graph
from emberline.query.requests import endpoints
from emberline.query.stored import select
from emberline.query.timeline import find_series
from emberline.store import archive
from emberline.store.backup import backup_stream, unpack_backup
from emberline.store.catalog import Change, ConflictError
from emberline.store.database import InDoubtError
from emberline.store.options import StoreOptions
from tests.cluster.conftest import BY_HAND, flushed
from tests.cluster.services import Dask, eventually
from tests.naive import samples_of
from tests.stores import MIDNIGHT, open_store, push, query, send, stored, trace, upload
from tests.traces import export, log, span

SHOP = ("anonymous", "shop")


def lose_next_answer(store, monkeypatch, statement, *, commits):
    """The next transaction that has this statement ends with the connection, one way or other."""
    database = store.archive.catalog.database
    writing = database.writing

    @contextmanager
    def doubtful():
        with writing() as sql:
            seen, execute = [], sql.execute
            sql.execute = lambda text, *more: seen.append(text) or execute(text, *more)
            yield sql
            if is_hit := any(statement in text for text in seen):
                monkeypatch.undo()
                if not commits:
                    raise InDoubtError("the connection was lost")
        if is_hit:
            raise InDoubtError("the connection was lost")

    monkeypatch.setattr(database, "writing", doubtful)


def test_a_retry_at_another_server_counts_once(one, other):
    assert push(one, {"a": 1}, sample_id="1").stored == 1
    assert push(other, {"a": 1}, sample_id="1").repeated == 1
    for number in range(2, 8):  # and at both at once
        sent = [
            store.submit("anonymous", [upload({"a": 1}, sample_id=str(number))])
            for store in (one, other)
        ]
        assert sorted(receipt.result().stored for receipt in sent) == [0, 1]
    one.writer.flush_all(), other.writer.flush_all()
    assert stored(one) == stored(other) == {"a": 7}
    eventually(lambda: not one.home.sizes("log"))


@pytest.mark.parametrize("commits", [True, False])
def test_a_push_whose_commit_is_in_doubt_counts_once_when_retried(one, monkeypatch, commits):
    push(one, {"before": 1})
    lose_next_answer(one, monkeypatch, "INSERT INTO log_segments", commits=commits)
    with pytest.raises(UnavailableError, match="connection was lost"):
        push(one, {"doubted": 1}, sample_id="1")
    eventually(lambda: not one.writer.is_halted)
    assert push(one, {"doubted": 1}, sample_id="1").repeated == commits
    assert stored(one) == {"before": 1, "doubted": 1}


@pytest.mark.parametrize("commits", [True, False])
def test_a_flush_whose_commit_is_in_doubt_counts_once(one, monkeypatch, commits):
    push(one, {"a": 1})
    lose_next_answer(one, monkeypatch, "INSERT INTO blocks", commits=commits)
    with pytest.raises(InDoubtError):
        one.flush()
    assert stored(one) == {"a": 1}
    eventually(lambda: not one.writer.is_halted)
    one.compact()
    assert stored(one) == {"a": 1}
    eventually(lambda: one.writer.tidy() or len(one.home.block_ids()) == 1)


def test_a_server_whose_log_was_taken_neither_adds_to_it_nor_counts_it_twice(one, other):
    push(one, {"a": 1})
    old = one.writer
    assert other._ledger.take_over(old.log.lease)
    with pytest.raises(UnavailableError, match="another has taken its log"):
        push(one, {"refused": 1})
    with pytest.raises(UnavailableError):
        old.flush_all()
    assert stored(one) == stored(other) == {"a": 1}


def test_a_query_fails_rather_than_leave_out_an_overdue_push(one, other, monkeypatch):
    push(one, {"a": 1})
    assert stored(other) == {}
    monkeypatch.setattr(cluster_store, "VISIBLE_SECONDS", 0)
    monkeypatch.setattr(cluster_store, "_QUERY_WAIT_SECONDS", 0.2)
    with pytest.raises(UnavailableError, match="would not be whole: another server"):
        stored(other)
    one.writer.flush_all()
    assert stored(other) == {"a": 1}


def test_two_compactors_never_both_commit(one, other, monkeypatch):
    for number in range(4):
        flushed(one, {"a": 1}, MIDNIGHT + number)
    commit = one.archive.commit

    def too_late(change):
        monkeypatch.undo()
        assert other.maintenance.compact(SHOP)
        with pytest.raises(ConflictError):
            commit(change)
        raise ConflictError

    monkeypatch.setattr(one.archive, "commit", too_late)
    one.maintenance.compact(SHOP)
    assert stored(one) == stored(other) == {"a": 4}
    eventually(lambda: one.writer.tidy() or (stored(other) and len(one.home.block_ids()) == 1))


def test_files_stay_while_a_query_on_another_server_needs_them(one, other):
    flushed(one, {"a": 1})
    with select(other, query()) as selection:
        other.budget.forget()
        one.delete(query())
        other._beat(), one.writer.tidy()
        assert stored(one) == stored(other) == {}
        assert samples_of(flame_graph(selection)) == {("a",): 1}
    eventually(lambda: one.writer.tidy() or not one.home.block_ids())


def test_deletion_and_backup_reach_the_heads_of_other_servers(one, location, tmp_path):
    with location.open(StoreOptions()) as other:
        other.writer.log.flush_seconds = 1
        push(other, {"doomed": 1}, labels={"pod": "x"})
        assert one.delete(query('{pod="x"}'), dry_run=True).profiles == 1
        push(other, {"doomed": 1}, labels={"pod": "x"})
        assert one.delete(query('{pod="x"}')).profiles == 2
        push(other, {"kept": 1})
        (tmp_path / "tar").write_bytes(b"".join(backup_stream(one, {})))
    with (tmp_path / "tar").open("rb") as stream:
        unpack_backup(stream, tmp_path / "copy")
    with open_store(tmp_path / "copy") as copy:
        assert stored(copy) == {"kept": 1}
        with pytest.raises(InputError, match="is a backup of"):
            check_new(copy, one)


def test_an_orphan_is_swept_and_can_never_be_committed_after(one, monkeypatch):
    flushed(one, {"a": 1})
    with one.snapshot(query()) as snapshot:
        orphan = one.archive.blocks.copy(next(snapshot.runs()))
    one.archive.sweep()
    assert len(one.home.block_ids()) == 2  # it may be under way
    monkeypatch.setattr(archive, "_ORPHANED_AFTER", -HOUR)
    one.archive.sweep(), one.writer.tidy()
    assert (stored(one), len(one.home.block_ids())) == ({"a": 1}, 1)
    with pytest.raises(ConflictError, match="too long ago"):
        one.archive.commit(Change(added=[(orphan, [])]))


@pytest.mark.parametrize(
    "name", ["a\0b\1\2c", "'; --%s?", "".join(map(chr, range(0x4E00, 0x5E00)))], ids=range(3)
)
def test_any_name_survives_postgresql(one, name):
    flushed(one, {"a": 1}, service=name, labels={"pod": name})
    with one.archive.view() as view:
        assert view.services() == [("anonymous", name)]
    assert [dict(found.labels)["pod"] for found in find_series(one, query())] == [name]


def test_objects_follow_time_and_not_requests(one):
    with ThreadPoolExecutor(100) as pool:
        list(pool.map(lambda _: push(one, {"a": 1}), range(200)))
    assert len(one.home.sizes("log")) <= 20
    assert stored(one) == {"a": 200}


def test_a_large_block_is_plain_parquet(one, monkeypatch):
    monkeypatch.setattr(bucket, "PACKED_BELOW", 2000)
    flushed(one, {"a": 1})
    (block,) = one.home.block_ids()
    assert one.home.get(f"blocks/{block}/tree.parquet").startswith(b"PAR1")
    assert stored(one) == {"a": 1}


def test_a_server_that_cannot_reach_the_bucket_gives_up_its_log(location, one, monkeypatch):
    with location.open(StoreOptions()) as cut_off:
        push(cut_off, {"a": 1})
        for method in ("put", "get", "sizes", "delete"):
            monkeypatch.setattr(cut_off.home, method, Mock(side_effect=OSError("no route")))
        assert eventually(lambda: stored(one), 30) == {"a": 1}


def test_spans_and_logs_are_shared_recovered_and_merged_like_profiles(location, tmp_path):
    with closing(Dask(tmp_path, 1)) as dask, open_store(tmp_path / "single") as single:
        location = replace(location, dask=dask.address)
        with location.open(BY_HAND) as one, location.open(BY_HAND) as other:
            eventually(one.archive.workers.count)
            for number in range(1, 7):
                for store in (single, (other, one)[number % 2]):
                    send(store, export([span(7, number, MIDNIGHT + number)]))
                    send(store, export([log(7, number, MIDNIGHT + number)]))
                one.writer.flush_all()
            send(one, export([span(7, 2, MIDNIGHT + 2)]))  # a retry
            other.close(flush=False)
            one.compact()
            assert one.archive.workers.tasks > 0
            assert trace(one, 7) == trace(single, 7)
            assert endpoints(one, query(), 9, Cancel()) == endpoints(single, query(), 9, Cancel())
