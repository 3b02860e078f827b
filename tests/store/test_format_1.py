"""A store written in format version 1 opens, whole, for good. Never rewrite `formats/1`.

It has a compacted block with rollups, a flushed block, and a profile that is only in the log.
"""

import shutil
from pathlib import Path

import pytest

from emberline.model.times import HOUR
from emberline.query.export import export
from emberline.query.stored import select
from emberline.query.timeline import find_series, timeline
from emberline.store.check import check, rebuild_catalog
from tests.profiles import stacks_of
from tests.stores import IN_USE, MIDNIGHT, open_store, query, stored


@pytest.mark.parametrize("first", ["nothing", "compact", "rebuild the catalog"])
def test_its_answers_stay_the_same(tmp_path, first):
    path = shutil.copytree(Path(__file__).parent / "formats" / "1", tmp_path / "store")
    findings = check(path)
    assert (findings.blocks, findings.log_records, findings.problems) == (2, 1, [])
    if first == "rebuild the catalog":
        rebuild_catalog(path)
    with open_store(path) as store:
        if first == "compact":
            store.compact()
        assert stored(store) == {"main;work": 120, "main;idle": 40, "main;logged": 7}
        assert stored(store, '{pod="2"}', end=MIDNIGHT + HOUR) == {"main;work": 30, "main;idle": 10}
        assert stored(store, '{thread="t"}') == {"main;idle": 40}
        assert (
            stored(store, span_ids={5})
            == stored(store, trace_ids={1 << 64 | 2})
            == {"main;work": 80}
        )
        assert stored(store, tenant="other", type=IN_USE, average=True) == {"main;cache": 150}
        with select(store, query('{pod="1"}')) as selection:
            assert stacks_of(export(selection), lines=True) == {
                (("main", 1), ("work", 10)): 20,
                (("main", 1), ("work", 11)): 40,
                (("main", 2), ("idle", 0)): 20,
            }
        assert timeline(store, query(start=MIDNIGHT), HOUR)[0].values.tolist() == [87, 80]
        assert len(find_series(store, query())) == 5
        with store.snapshot(query()) as snapshot:
            numbers = next(snapshot.runs()).numbers()
        assert [(numbers.texts[key], value) for value, key, _ in numbers.sets.numbers] == [
            ("main", 64)
        ]
