"""Two stores in this process, on one bucket and one PostgreSQL, stepped by hand."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from unittest.mock import Mock

import pytest

from emberline.cluster import bucket, ledger
from emberline.cluster import store as cluster_store
from emberline.cluster.check import check, drop_blocks, rebuild_catalog
from emberline.model.errors import DamagedError, InputError, UnavailableError
from emberline.query.flame import flame_graph
from emberline.query.stored import select
from emberline.query.timeline import find_series
from emberline.store import archive
from emberline.store.backup import backup_stream, unpack_backup
from emberline.store.catalog import Change, ConflictError
from emberline.store.database import InDoubtError
from emberline.store.options import HOUR, StoreOptions
from tests.cluster.services import eventually
from tests.naive import samples_of
from tests.stores import MIDNIGHT, open_store, push, query, stored, upload

BY_HAND = StoreOptions(background=False)
SHOP = ("anonymous", "shop")


@pytest.fixture
def one(location):
    with location.open(BY_HAND) as store:
        yield store


@pytest.fixture
def other(location, one):
    with location.open(BY_HAND) as store:
        yield store


def flushed(store, *arguments, **fields):
    push(store, *arguments, **fields)
    store.writer.flush_all()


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
    assert one.home.sizes("log") == {}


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
        assert one.delete(query('{pod="x"}')).profiles == 1
        push(other, {"kept": 1})
        (tmp_path / "tar").write_bytes(b"".join(backup_stream(one, {})))
    with (tmp_path / "tar").open("rb") as stream:
        unpack_backup(stream, tmp_path / "copy")
    with open_store(tmp_path / "copy") as copy:
        assert stored(copy) == {"kept": 1}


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


def test_a_damaged_block_is_named_and_can_be_given_up(one, location):
    flushed(one, {"a": 1})
    (key,) = one.home.sizes("blocks")
    one.home.put(f"blocks/{key}", one.home.get(f"blocks/{key}")[:-1] + b"x")
    with pytest.raises(DamagedError, match=key.partition("/")[0]):
        stored(one)
    drop_blocks(location, check(location).damaged_blocks)
    assert (stored(one), check(location).problems) == ({}, [])


def test_a_lost_catalog_is_rebuilt_and_its_servers_are_shut_out(services, location, one):
    flushed(one, {"kept": 1})
    flushed(one, {"deleted": 1}, labels={"pod": "x"})
    with one.archive.pinned():  # so that the deleted block's files are still there
        one.delete(query('{pod="x"}'))
        push(one, {"logged": 1})
        moved = replace(location, catalog=services.new_catalog())
        with pytest.raises(InputError, match=f"has its catalog in .*{location.catalog[-8:]}"):
            moved.open(BY_HAND)
        rebuild_catalog(moved)
    with moved.open(BY_HAND) as store:
        with pytest.raises(UnavailableError, match="another catalog"):
            push(one, {"refused": 1})
        one.close()
        assert stored(store) == {"kept": 1, "logged": 1}
    assert check(moved).problems == []


def test_a_catalog_is_refused_for_another_bucket(services, location, one):
    elsewhere = services.new_location()
    with pytest.raises(InputError, match="is not the Emberline store meant"):
        replace(location, data=elsewhere.data).open(BY_HAND)
    elsewhere.open(BY_HAND).close()
    with pytest.raises(InputError, match="catalog of another store"):
        replace(location, data=elsewhere.data).open(BY_HAND)


def test_a_store_with_sqlite_moves_to_postgresql(services, tmp_path):
    alone = services.new_location(tmp_path)
    with alone.open(BY_HAND) as store:
        push(store, {"a": 1})
    with replace(alone, catalog=services.new_catalog()).open(BY_HAND) as store:
        assert stored(store) == {"a": 1}
    with pytest.raises(InputError, match="has its catalog in postgresql"):
        alone.open(BY_HAND)


def test_a_void_attempt_stays_void_when_the_disk_is_lost(services, tmp_path, monkeypatch):
    alone = services.new_location(tmp_path / "disk")
    store = alone.open(BY_HAND)
    with monkeypatch.context() as patch:
        patch.setattr(ledger.Ledger, "register", Mock(side_effect=OSError("disk full")))
        with pytest.raises(UnavailableError):
            push(store, {"a": 1})
    push(store, {"a": 1})
    store.close(flush=False)
    assert len(store.home.sizes("log")) == 2
    shutil.rmtree(tmp_path / "disk")
    with alone.open(BY_HAND) as store:
        assert (stored(store), store.home.sizes("log")) == ({"a": 1}, {})
