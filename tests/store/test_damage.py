import json

import pytest

from emberline.model.errors import DamagedError, InputError
from emberline.store.check import check, drop_blocks, rebuild_catalog
from tests.stores import open_store, push, query, stored


def flip_a_bit(path, at):
    data = bytearray(path.read_bytes())
    data[at] ^= 1
    path.write_bytes(data)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def segment(tmp_path):
    """The log of a store that crashed after three pushes."""
    store = open_store(tmp_path)
    for name in "abc":
        push(store, {name: 1})
    store.close(flush=False)
    (segment,) = (tmp_path / "log").iterdir()
    return segment


@pytest.mark.parametrize("tail", [b"", b"\0" * 100, b"EML1" * 50])
def test_a_torn_end_of_the_log_is_dropped(tmp_path, segment, tail):
    segment.write_bytes(segment.read_bytes()[:-9] + tail)
    store = open_store(tmp_path)
    push(store, {"d": 1})
    store.close(flush=False)
    assert check(tmp_path).problems == []
    with open_store(tmp_path) as store:
        assert (stored(store), store.log_damage) == ({"a": 1, "b": 1, "d": 1}, [])


@pytest.mark.parametrize("offset", [0, 5, 13, 25, 60])
def test_damage_in_the_middle_of_the_log_is_reported_and_the_rest_recovered(
    tmp_path, segment, offset
):
    flip_a_bit(segment, segment.stat().st_size // 3 + offset)
    (problem,) = check(tmp_path).problems
    assert segment.name in problem and "record 2 is lost" in problem
    with open_store(tmp_path) as store:
        assert (stored(store), store.log_damage) == ({"a": 1, "c": 1}, [problem])


def test_a_missing_segment_is_reported(tmp_path, segment):
    store = open_store(tmp_path)
    push(store, {"d": 1})
    store.close(flush=False)
    segment.unlink()
    assert "record 1 to 3 is lost" in check(tmp_path).problems[0]


def test_a_damaged_block_is_named_and_never_answers_short(tmp_path):
    with open_store(tmp_path) as store:
        push(store, {"a": 1})
        push(store, {"b": 1}, service="cart")
    block = min((tmp_path / "blocks").iterdir())
    for file in block.iterdir():
        flip_a_bit(file, 30)
        (problem,) = check(tmp_path).problems
        assert block.name in problem and f"{file.name} fails its checksum" in problem
        flip_a_bit(file, 30)
    (block / "samples-0000.parquet").unlink()
    with open_store(tmp_path) as store:
        with pytest.raises(DamagedError, match=block.name):
            stored(store)
        assert stored(store, '{service_name="cart"}') == {"b": 1}
    drop_blocks(tmp_path, check(tmp_path))
    assert check(tmp_path).problems == []
    with open_store(tmp_path) as store:
        assert stored(store) == {"b": 1}


def test_compaction_goes_round_a_damaged_block(tmp_path):
    with open_store(tmp_path) as store:
        for _ in range(5):
            push(store, {"a": 1})
            store.flush()
        flip_a_bit(min(store.home.blocks.iterdir()) / "tree.parquet", 30)
        while store.maintenance.compact(("anonymous", "shop")):
            store.writer.tidy()
    found = check(tmp_path)
    assert (found.blocks, len(found.damaged_blocks)) == (2, 1)


@pytest.mark.parametrize("harm", ["removed", "overwritten", "emptied"])
def test_a_rebuilt_catalog_revives_nothing_and_counts_no_orphan(tmp_path, harm):
    store = open_store(tmp_path)
    push(store, {"kept": 1})
    push(store, {"deleted": 1}, labels={"pod": "x"})
    store.flush()
    before = contents(tmp_path / "blocks")
    store.delete(query('{pod="x"}'))
    push(store, {"logged": 1})
    store.close(flush=False)
    for path, data in before.items():
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(data)
    if harm == "removed":
        (tmp_path / "catalog.db").unlink()
    else:
        (tmp_path / "catalog.db").write_bytes(b"rubbish" * 999 * (harm == "overwritten"))
    with pytest.raises(DamagedError, match="--rebuild-catalog"):
        open_store(tmp_path)
    assert len(check(tmp_path).problems) == 1
    rebuild_catalog(tmp_path)
    assert check(tmp_path).problems == []
    with open_store(tmp_path) as store:
        assert stored(store) == {"kept": 1, "logged": 1}


def test_a_rebuild_keeps_and_names_the_blocks_of_a_lost_manifest(tmp_path):
    with open_store(tmp_path) as store:
        for name in "ab":
            push(store, {name: 1})
            store.flush()
    max((tmp_path / "manifests").iterdir()).unlink()
    rebuild_catalog(tmp_path)
    with open_store(tmp_path) as store:
        store.compact()
    found = check(tmp_path)
    assert (tmp_path / "blocks" / found.set_aside[0]).exists()
    assert ["is set aside" in problem for problem in found.problems] == [True]
    drop_blocks(tmp_path, found)
    assert (check(tmp_path).problems, len(list((tmp_path / "blocks").iterdir()))) == ([], 1)


def test_a_damaged_manifest_is_found_and_compact_mends_it(tmp_path):
    with open_store(tmp_path) as store:
        push(store, {"a": 1})
    flip_a_bit(next((tmp_path / "manifests").iterdir()), 40)
    assert "fails its checksum" in check(tmp_path).problems[0]
    with pytest.raises(DamagedError):
        rebuild_catalog(tmp_path)
    with open_store(tmp_path) as store:
        store.compact()
    assert check(tmp_path).problems == []


def test_a_newer_format_is_refused_untouched(tmp_path, segment):
    marker = tmp_path / "store.json"
    marker.write_text(json.dumps({"format": 2}))
    before = contents(tmp_path)
    for attempt in (open_store, check, rebuild_catalog):
        with pytest.raises(InputError, match="format version 2"):
            attempt(tmp_path)
    assert contents(tmp_path) == before
