"""Flame graphs, tables and sandwiches of `big`, against the full-pass baseline."""

import tempfile
from collections.abc import Callable
from functools import partial

import numpy as np
from emberline_baselines.full_pass import heaviest_nodes
from emberline_baselines.sibling_scan import SiblingScanTree

from benchmarks import stores, workloads
from benchmarks.harness import DATA, peak_megabytes, race, report, report_ratio, run_chosen, save
from emberline.model.columns import Int64s
from emberline.model.query import Query
from emberline.query.flame import flame_graph, sandwich
from emberline.query.stored import select
from emberline.query.table import function_table
from emberline.store.store import Store
from emberline.tree.layout import lay_out_tree
from emberline.tree.names import sorted_order, take

Levels = tuple[list[str], list[Int64s]]
NODES = 16_384


class FullPass:
    """Holds what the store holds decoded: the tree in insertion order, and sorted samples."""

    def __init__(self) -> None:
        saved = DATA / "big-insertion-order.npz"
        if not saved.exists():
            tree = SiblingScanTree()
            leaves = tree.insert(workloads.big())
            save(saved, tree=tree.nodes(), leaves=leaves)
        loaded = np.load(saved)
        self.tree, self.profiles = loaded["tree"], []
        columns = (loaded["leaves"], stores.big_values())
        for leaves, values in zip(
            *(np.split(one, stores.BIG_PROFILES) for one in columns), strict=True
        ):
            order = np.argsort(leaves)
            self.profiles.append((leaves[order], values[order]))
        names = workloads.function_names(workloads.BIG_FUNCTIONS)
        order = sorted_order(names)
        self.names, self.ranks = take(names, order), np.argsort(order)[1:].astype(np.int32)

    def levels(self, limit: int | None) -> Levels:
        nodes, own = heaviest_nodes(self.tree, self.profiles, limit or len(self.tree))
        functions = self.ranks[nodes["frame"]]
        sums = nodes["total"][None], own[None]
        graph = lay_out_tree(nodes["parent"], functions, *sums, self.names, limit, [1])
        return graph.pyroscope_levels()


def our_levels(store: Store, limit: int | None) -> Levels:
    with select(store, Query(type=stores.CPU)) as selection:
        return flame_graph(selection, limit).pyroscope_levels()


def check_equal(ours: Levels, theirs: Levels) -> None:
    assert ours[0] == theirs[0], "the names differ"
    assert all(map(np.array_equal, ours[1], theirs[1])) and len(ours[1]) == len(theirs[1])


def compare(
    work: str, store: Store, baseline: FullPass, limit: int | None, target: float | None = None
) -> None:
    ours, theirs = partial(our_levels, store, limit), partial(baseline.levels, limit)
    check_equal(ours(), theirs())
    report_ratio(work, *race(ours, theirs, rounds=7 if limit else 1), target)


def one_block() -> None:
    baseline = FullPass()
    with Store.open(stores.big_store(blocks=1), stores.ROOMY) as store:
        compare("big, 16,384 nodes", store, baseline, NODES, 20)
        extra = peak_megabytes(partial(our_levels, store, NODES))
        report("    extra memory", f"{extra:9.1f} MB, target under 64", extra < 64)
        store.budget.forget()
        (cold,) = race(partial(our_levels, store, NODES), rounds=1)
        report("    with nothing decoded", f"{cold * 1e3:9.2f} ms")
        for limit in (8192, 32_768, 65_536):
            compare(f"big, {limit:,} nodes", store, baseline, limit)

        def ask(question: Callable[..., object], *arguments: object) -> object:
            with select(store, Query(type=stores.CPU)) as selection:
                return question(selection, *arguments)

        with select(store, Query(type=stores.CPU)) as selection:
            table = function_table(selection)
            heaviest = int(table.total.argmax())
            name = table.names[heaviest]
            around = sandwich(selection, name, NODES)
        assert table.own.sum() == stores.big_values().sum()
        assert around.callers.total[0, 0] == around.callees.total[0, 0] == table.total[heaviest]
        full = partial(baseline.levels, NODES)
        report_ratio("big, function table", *race(partial(ask, function_table), full), 1)
        report_ratio("big, sandwich", *race(partial(ask, sandwich, name, NODES), full), 1)


def no_limit() -> None:
    baseline = FullPass()
    with Store.open(stores.big_store(blocks=1), stores.ROOMY) as store:
        compare("big, no limit (10M nodes)", store, baseline, None)


def spread() -> None:
    baseline = FullPass()
    with Store.open(stores.big_store(blocks=12), stores.ROOMY) as store:
        compare("big over 12 blocks", store, baseline, NODES, 5)


def lines() -> None:
    baseline = FullPass()
    with Store.open(stores.big_store(blocks=1, lines=4), stores.ROOMY) as store:
        compare("big, each frame on any of 4 lines", store, baseline, NODES, 5)


def equal_children() -> None:
    for parents, children in (1, 1_000_000), (1000, 1000):
        profile = workloads.equal_children(parents, children)
        with tempfile.TemporaryDirectory() as folder, Store.open(folder, stores.ROOMY) as store:
            stores.push_all(store, [stores.upload(profile, stores.START, "wide")])
            store.flush()
            ours = partial(our_levels, store, NODES)
            names, levels = ours()
            shown = [names[name] for name in levels[2][3::4] if names[name] != "other"]
            assert shown == (sorted(profile.strings.tolist())[1:] * parents)[: NODES - parents]
            assert levels[2][1::4].sum() == parents * children
            figures = f"{race(ours)[0] * 1e3:9.2f} ms, {peak_megabytes(ours):.0f} MB"
            report(f"equal children: {children:,} under each of {parents:,}", figures)


def main() -> None:
    run_chosen(one_block, no_limit, spread, lines, equal_children)


if __name__ == "__main__":
    main()
