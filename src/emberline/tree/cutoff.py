"""Tells a descent which nodes may yet be among the best. It rises as they are met. Compiled."""

import cython
import numpy as np
from cython.cimports.emberline.model.native import i32, i64, u64
from cython.cimports.emberline.tree.cursors import CLASSES, Groups, class_of

from emberline.model.columns import Bools, Int64s, Records, backing, grown

# Weight, depth and ties. It admits all heavier nodes, all as heavy but shallower, and the first
# `ties` by path of those with just that weight and depth.
Cut = tuple[int, int, int]


@cython.final
@cython.cclass
class Cutoff:
    """Counting nodes by class of weight costs next to nothing, and is nearly always enough.

    But one class can hold any number of nodes, if they tie. Then `tighten` sets an exact bar.
    """

    def __init__(self, limit: int, weight: int = 1, depth: int = 0x7FFFFFFF, ties: int = 0) -> None:
        self.limit = limit
        self.kept = np.empty(1024, np.uint64)
        self.in_class = np.zeros(CLASSES, np.int64)
        self.floor, self.from_floor = class_of(weight), 0
        self.weight, self.depth, self.ties = weight, depth, ties
        self.has_dropped_ties = False

    def tighten(self, candidates: Records) -> None:
        """Set the bar at the worst of the best among these, which are more than `limit`."""
        weights = candidates["weight"]
        weight = np.partition(weights, len(weights) - self.limit)[len(weights) - self.limit]
        last = self.limit - np.count_nonzero(weights > weight) - 1
        depth = np.partition(candidates["depth"][weights == weight], last)[last]
        if (weight, depth) != (self.weight, self.depth):
            self.weight, self.depth, self.has_dropped_ties = weight, depth, False

    def dropped_ties_at(self, cut: Cut) -> bool:
        """If so the cut is right, but the nodes that win its ties may not have been kept."""
        return self.has_dropped_ties and cut[:2] == (self.weight, self.depth)

    @cython.cfunc
    @cython.nogil
    @cython.exceptval(-1, check=False)
    def choose(self, groups: Groups, count: i32, depth: i32) -> i32:
        """List in `kept`, by name, the siblings that may yet be shown. Returns how many."""
        has_ties: cython.bint = depth == self.depth
        least: i64 = self.weight - 1 + (depth > self.depth or (has_ties and self.ties <= 0))
        number: i32
        for number in range(count):
            weight: i64 = groups[number].magnitude[0]
            if weight > least and class_of(weight) >= self.floor:
                self.in_class[class_of(weight)] += 1
                self.from_floor += 1
            if has_ties and weight == self.weight:
                self.has_dropped_ties |= weight <= least
                self.ties -= weight > least
        while self.from_floor - self.in_class[self.floor] >= self.limit:
            self.from_floor -= self.in_class[self.floor]
            self.floor += 1

        kept: i32 = 0
        for number in range(count):
            weight = groups[number].magnitude[0]
            if weight > least and class_of(weight) >= self.floor:
                if kept == self.kept.shape[0]:
                    with cython.gil:
                        if kept >= 2 * self.limit:
                            kept = self._keep_best(groups, kept)
                        else:
                            self.kept = grown(self.kept)
                self.kept[kept] = cython.cast(u64, groups[number].function) << 32 | number
                kept += 1
        if kept > min(self.limit, 256):
            with cython.gil:
                return self._keep_best(groups, kept)
        for number in range(1, kept):
            key: u64 = self.kept[number]
            at: i32 = number
            while at > 0 and self.kept[at - 1] > key:
                self.kept[at] = self.kept[at - 1]
                at -= 1
            self.kept[at] = key
        return kept

    @cython.cfunc
    @cython.exceptval(-1, check=False)
    def _keep_best(self, groups: Groups, kept: i32) -> i32:
        keys = backing(self.kept)[:kept]
        weights = backing(groups)["magnitude"][keys.astype(np.int32), 0]
        chosen = np.sort(keys[best(weights, keys, self.limit)])
        keys[: len(chosen)] = chosen
        return len(chosen)


def best(weights: Int64s, names: Records, count: int) -> Bools:
    """Marks the `count` heaviest; among equals, the first by name."""
    if count >= len(weights):
        return np.ones(len(weights), np.bool_)
    least = np.partition(weights, len(weights) - count)[len(weights) - count]
    heavier, tied = weights > least, weights == least
    last = count - np.count_nonzero(heavier) - 1
    return heavier | (tied & (names <= np.partition(names[tied], last)[last]))
