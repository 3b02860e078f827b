"""A week of `fleet` in a compacted store: queries, the merge of trees, and disk."""

import gzip
from functools import partial
from unittest.mock import patch

import numpy as np

from benchmarks import stores, workloads
from benchmarks.flame import NODES, Levels, check_equal
from benchmarks.harness import race, report, report_ratio
from emberline.formats.pprof_writer import write_pprof
from emberline.model.profile import Profile
from emberline.model.query import Query
from emberline.model.selector import Selector
from emberline.model.times import DAY, HOUR
from emberline.query import stored
from emberline.query.export import export
from emberline.query.files import select_profiles
from emberline.query.flame import flame_graph
from emberline.query.timeline import find_series, timeline
from emberline.store.block import Block
from emberline.store.options import StoreOptions
from emberline.store.store import Store
from emberline.tree.stack_table import StackTable, StackTableBuilder, merge_tables

# Both ranges begin 17 minutes and end 43 minutes past an hour, in the middle of a day.
RAGGED = 5 * HOUR + 17 * stores.MINUTE
WEEK = Query(type=stores.CPU, start=stores.START + RAGGED, end=stores.START + 7 * DAY - RAGGED)
ONE_DAY = Query(
    type=stores.CPU, start=WEEK.start + 3 * DAY, end=WEEK.start + 4 * DAY + 26 * stores.MINUTE
)


def levels(store: Store, query: Query) -> Levels:
    with stored.select(store, query) as selection:
        return flame_graph(selection, NODES).pyroscope_levels()


def cold(store: Store, query: Query) -> None:
    store.budget.forget()
    levels(store, query)


def without_rollups(store: Store, query: Query) -> Levels:
    store.budget.forget(lambda key: "samples" in str(key))
    with patch.object(stored, "cover", lambda _, rows, __: (rows[:0], rows[:0], rows)):
        return levels(store, query)


def queries(store: Store, fleet: workloads.Fleet) -> None:
    last_hour = Query(type=stores.CPU, start=WEEK.end - HOUR, end=WEEK.end)
    minutes = range(
        (last_hour.start - stores.START) // stores.MINUTE,
        (last_hour.end - stores.START) // stores.MINUTE,
    )
    pushed = select_profiles(fleet.profile(minute, pod) for minute in minutes for pod in range(10))
    check_equal(levels(store, last_hour), flame_graph(pushed, NODES).pyroscope_levels())
    check_equal(without_rollups(store, WEEK), levels(store, WEEK))

    week, day = partial(levels, store, WEEK), partial(levels, store, ONE_DAY)
    day()
    week_seconds, day_seconds = race(week, day, rounds=9)
    times = week_seconds / day_seconds
    figures = f"{week_seconds * 1e3:9.2f} ms against {day_seconds * 1e3:9.2f} ms"
    report("a week against a day", f"{figures}: {times:.1f} times as long, at most 3", times <= 3)
    (plain,) = race(partial(without_rollups, store, WEEK), rounds=3)
    report_ratio("a week, against rollups off", week_seconds, plain, 8)
    pod = Query(
        type=stores.CPU, selector=Selector.parse('{pod="pod-3-4"}'), start=WEEK.start, end=WEEK.end
    )
    quarter = Query(type=stores.CPU, start=WEEK.end - 15 * stores.MINUTE, end=WEEK.end)
    for name, query in {
        "a week": WEEK,
        "a day": ONE_DAY,
        "one pod": pod,
        "15 minutes": quarter,
    }.items():
        slow, fast = race(partial(cold, store, query), partial(levels, store, query), rounds=3)
        report(name, f"{fast * 1e3:9.2f} ms; with nothing decoded {slow * 1e3:.2f} ms")

    with patch.object(Block, "samples", side_effect=AssertionError("samples were read")):
        (line,) = timeline(store, WEEK, HOUR)
        assert len(find_series(store, WEEK)) == 70
        seconds = race(
            partial(timeline, store, WEEK, HOUR, ["pod"]), partial(find_series, store, WEEK)
        )
    report(
        "timeline by pod; series",
        "{:9.2f} ms; {:.2f} ms, no samples read".format(*(one * 1e3 for one in seconds)),
    )
    assert line.values.sum() == week()[1][0][1]


def merging(store: Store) -> None:
    """The trees of twelve consecutive hours, with their details, into one."""
    hours: list[Profile] = []
    for hour in range(12):
        start = stores.START + hour * HOUR
        with stored.select(
            store, Query(type=stores.CPU, start=start, end=start + HOUR)
        ) as selection:
            hours.append(export(selection))

    def inserted(profiles: list[Profile]) -> StackTable:
        builder = StackTableBuilder()
        keys = [builder.add_samples(profile) for profile in profiles]
        return builder.draft().freeze(keys)[0]

    tables = [inserted([profile]) for profile in hours]
    assert np.array_equal(merge_tables(tables)[0].tree.nodes, inserted(hours).tree.nodes)
    seconds = race(partial(merge_tables, tables), partial(inserted, hours))
    report_ratio("merging 12 trees, against inserting again", *seconds, 5)


def disk(store: Store, fleet: workloads.Fleet) -> None:
    store.writer.tidy()  # as a server does each second: replaced blocks go
    with store.archive.view() as view:
        blocks = list(view.all_blocks())
    samples = sum(block.shape.samples for block in blocks)
    assert samples == 7 * 1440 * 10 * 500
    each = sum(path.stat().st_size for path in store.home.path.rglob("*.*")) / samples
    some = [export(select_profiles([fleet.profile(minute, 0)])) for minute in range(0, 10_080, 200)]
    pushed = sum(len(gzip.compress(write_pprof(profile), 6)) for profile in some) / 500 / len(some)
    figures = f"{each:9.2f} bytes a sample, at most 6; as gzipped pprof {pushed:.0f}"
    report(f"disk, in {len(blocks)} blocks", figures, each <= 6)


def main() -> None:
    fleet = workloads.Fleet()
    with Store.open(stores.fleet_store(), StoreOptions(background=False)) as store:
        queries(store, fleet)
        merging(store)
        disk(store, fleet)


if __name__ == "__main__":
    main()
