"""Seeded workloads. docs/performance.md describes each."""

from collections.abc import Iterator

import numpy as np

from benchmarks.harness import DATA, save
from emberline.model.columns import Int64s, Strings, offsets_of, ranges
from emberline.model.profile import FRAME, Profile, SampleType, Stacks

CPU = SampleType("cpu", "nanoseconds")
BIG_FUNCTIONS = 50_000
FLEET_FUNCTIONS = 5_000


def grown_tree(rng: np.random.Generator, stacks: int, nodes: int, functions: int) -> Stacks:
    """Distinct stacks of mean depth 40, in random order, whose tree has just so many nodes.

    Each stack leaves the tree at a node picked evenly from its level, and adds a few nodes.
    """
    added = 1 + np.bincount(rng.integers(stacks, size=nodes - stacks), minlength=stacks)
    depth = np.maximum(np.rint(rng.normal(40, 10, stacks).clip(10, 70)).astype(np.int64), added)
    depth[:10], added[:10] = 10, 10  # a few reach all the way from the root
    added[10 + np.flatnonzero(added[10:] > 1)[: added.sum() - nodes]] -= 1
    leaf = np.zeros(stacks, np.int32)
    parent, frame = np.zeros(nodes + 1, np.int32), np.zeros(nodes + 1, np.int32)
    above = range(1)
    for level in range(1, depth.max() + 1):
        here = np.flatnonzero((depth - added < level) & (level <= depth))
        parents = np.where(
            leaf[here] > 0, leaf[here], rng.integers(above.start, above.stop, len(here))
        )
        order = np.argsort(parents, kind="stable")
        here, parents = here[order], parents[order]
        sibling = np.arange(len(here)) - np.searchsorted(parents, parents)
        first = rng.integers(functions, size=len(above))[parents - above.start]
        above = range(above.stop, above.stop + len(here))
        leaf[here] = above
        parent[above.start : above.stop] = parents
        frame[above.start : above.stop] = (first + sibling * 7919) % functions

    offsets = offsets_of(depth)
    frames = np.empty(offsets[-1], np.int32)
    for start in range(0, stacks, 4096):
        node, at = leaf[start : start + 4096], offsets[start + 1 : start + 4097] - 1
        while len(node):
            frames[at] = frame[node]
            node = parent[node]
            node, at = node[node > 0], at[node > 0] - 1
    return Stacks(frames, offsets)


def pick(stacks: Stacks, which: Int64s) -> Stacks:
    depths = stacks.offsets[which + 1] - stacks.offsets[which]
    return Stacks(stacks.frames.take(ranges(stacks.offsets[which], depths)), offsets_of(depths))


def zipf(rng: np.random.Generator, population: int, draws: int) -> Int64s:
    """Rank r (from 0) has a chance close to 1 / (r + 1), scaled."""
    return np.exp(rng.uniform(0, np.log(population + 1), draws)).astype(np.int64) - 1


def pareto(rng: np.random.Generator, count: int) -> Int64s:
    return (1000 * (1 + rng.pareto(1.1, count))).astype(np.int64)


def big() -> Stacks:
    saved = DATA / "big.npz"
    if not saved.exists():
        stacks = grown_tree(np.random.default_rng(1), 3_000_000, 10_000_000, BIG_FUNCTIONS)
        save(saved, frames=stacks.frames, offsets=stacks.offsets)
    return Stacks(**np.load(saved))


def fanned(fan_outs: list[int], stacks: int = 200_000) -> Stacks:
    """At each level, a frame picked evenly from so many."""
    rng = np.random.default_rng(2)
    frames = (
        rng.integers(fan_outs, size=(stacks, len(fan_outs))) + offsets_of(np.array(fan_outs))[:-1]
    )
    return Stacks(frames.astype(np.int32).ravel(), np.arange(stacks + 1) * len(fan_outs))


def wide() -> Stacks:
    return fanned([5000, 500] + [4] * 8)


def narrow() -> Stacks:
    return fanned([4] * 32)


def repeated() -> Stacks:
    rng = np.random.default_rng(3)
    return pick(grown_tree(rng, 90_000, 300_000, BIG_FUNCTIONS), zipf(rng, 90_000, 1_000_000))


def function_names(count: int) -> Strings:
    names = (f"example.com/shop/pkg{n % 211}.(*Type{n % 17}).method{n}" for n in range(count))
    return Strings.of(["", *names])


def profile_of(stacks: Stacks, values: Int64s, names: Strings, lines: int = 1) -> Profile:
    """Frame f calls function f // lines, on one of its lines."""
    frames = np.zeros((len(names) - 1) * lines, FRAME)
    frames["function"], frames["line"] = np.divmod(np.arange(len(frames)) + lines, lines)
    return Profile(
        types=(CPU,),
        strings=names,
        frames=frames,
        stacks=stacks,
        stack=np.arange(len(stacks), dtype=np.int32),
        values=values.reshape(1, -1),
    )


def equal_children(parents: int, children: int) -> Profile:
    """Every parent has the same children, each with the value 1."""
    frames = np.indices((parents, children), np.int32).reshape(2, -1).T.ravel()
    stacks = Stacks(frames, 2 * np.arange(parents * children + 1))
    names = function_names(max(parents, children))
    return profile_of(stacks, np.ones(len(stacks), np.int64), names)


def in_parts(stacks: Stacks, values: Int64s, parts: int) -> Iterator[tuple[Stacks, Int64s]]:
    size = -(-len(stacks) // parts)
    for start in range(0, len(stacks), size):
        offsets = stacks.offsets[start : start + size + 1]
        part = Stacks(stacks.frames[offsets[0] : offsets[-1]], offsets - offsets[0])
        yield part, values[start : start + size]


class Fleet:
    """One service: 10 pods renamed daily, and a tenth of its 200,000 stacks replaced daily."""

    PODS = 10

    def __init__(self, days: int = 7) -> None:
        rng = np.random.default_rng(4)
        count = 200_000 + 20_000 * (days - 1)
        self.stacks = grown_tree(rng, count, count * 10 // 3, FLEET_FUNCTIONS)
        self._names = function_names(FLEET_FUNCTIONS)
        self._by_rank = [np.arange(200_000)]
        for day in range(days - 1):
            changed = self._by_rank[-1].copy()
            changed[rng.choice(200_000, 20_000, replace=False)] = (
                np.arange(20_000) + 200_000 + 20_000 * day
            )
            self._by_rank.append(changed)

    def samples(self, minute: int, pod: int) -> tuple[Int64s, Int64s]:
        """Zipf draws until 500 stacks are distinct: those, and 10 ms for each draw."""
        draws = zipf(np.random.default_rng([minute, pod]), 200_000, 1200)
        enough = np.sort(np.unique(draws, return_index=True)[1])[499] + 1
        ranks, counts = np.unique(draws[:enough], return_counts=True)
        return self._by_rank[minute // 1440][ranks], counts * 10_000_000

    def profile(self, minute: int, pod: int) -> Profile:
        which, values = self.samples(minute, pod)
        return profile_of(pick(self.stacks, which), values, self._names)
