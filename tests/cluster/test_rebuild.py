"""A bucket whose blocks are damaged, or whose catalog is lost, old or another's."""

import shutil
from dataclasses import replace
from unittest.mock import Mock

import pytest

from emberline.cluster import ledger
from emberline.cluster.check import check, drop_blocks, rebuild_catalog
from emberline.model.errors import DamagedError, InputError, UnavailableError
from tests.cluster.conftest import BY_HAND, flushed
from tests.cluster.services import eventually
from tests.stores import push, query, stored


def test_a_damaged_block_is_named_and_can_be_given_up(one, location):
    flushed(one, {"a": 1})
    (key,) = one.home.sizes("blocks")
    one.home.put(f"blocks/{key}", one.home.get(f"blocks/{key}")[:-1] + b"x")
    with pytest.raises(DamagedError, match=key.partition("/")[0]):
        stored(one)
    drop_blocks(location, check(location))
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


def test_a_catalog_that_goes_back_in_time_stops_the_server_and_loses_nothing(location, one):
    database = one.archive.catalog.database
    tables = ["state", "blocks", "garbage", "series", "block_series", "logs", "log_segments"]
    flushed(one, {"a": 1})
    with database.writing() as sql:
        for table in tables:
            sql.execute(f"CREATE TABLE old_{table} AS SELECT * FROM {table}")
    flushed(one, {"b": 1})
    push(one, {"c": 1})
    with database.writing() as sql:
        for table in tables:
            sql.execute(f"DELETE FROM {table}")
            sql.execute(f"INSERT INTO {table} SELECT * FROM old_{table}")
    for attempt in (lambda: stored(one), lambda: push(one, {"refused": 1}), one.flush):
        with pytest.raises(DamagedError, match="older than the blocks"):
            attempt()
    one.close()
    rebuild_catalog(location)
    with location.open(BY_HAND) as store:
        assert stored(store) == {"a": 1, "b": 1, "c": 1}


@pytest.mark.parametrize("harm", ["damaged", "lost"])
def test_a_rebuild_that_cannot_succeed_changes_nothing(location, one, harm):
    flushed(one, {"a": 1})
    one.close()
    for name in one.home.sizes("manifests"):
        key = f"manifests/{name}"
        one.home.put(key, b"x") if harm == "damaged" else one.home.delete([key])
    with pytest.raises(DamagedError, match="manifest"):
        rebuild_catalog(location)
    with location.open(BY_HAND) as store:
        store.compact()
        assert stored(store) == {"a": 1}
    assert check(location).problems == []


def test_a_failed_rebuild_keeps_a_catalog_in_sqlite(services, tmp_path):
    alone = services.new_location(tmp_path)
    with alone.open(BY_HAND) as store:
        push(store, {"a": 1})
    for name in store.home.sizes("manifests"):
        store.home.put(f"manifests/{name}", b"x")
    with pytest.raises(DamagedError, match="manifest"):
        rebuild_catalog(alone)
    with alone.open(BY_HAND) as store:
        store.compact()
    rebuild_catalog(alone)
    with alone.open(BY_HAND) as store:
        assert stored(store) == {"a": 1}


def test_a_refused_push_is_not_brought_back_by_a_rebuild(location, one, other, monkeypatch):
    monkeypatch.setattr(one._ledger, "register", Mock(side_effect=OSError("refused")))
    with pytest.raises(UnavailableError):
        push(one, {"a": 1}, sample_id="1")
    flushed(other, {"a": 1}, sample_id="1")
    eventually(lambda: not one.home.sizes("log"))
    one.home.put("log/ended/00000000000000000001-1-0.log", b"a write that landed late")
    other._sweep()
    assert not one.home.sizes("log")
    rebuild_catalog(location)
    with location.open(BY_HAND) as store:
        assert stored(store) == {"a": 1}
