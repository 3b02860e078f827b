"""Every distinct stack of some profiles, once: a function tree, and the detail under it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from emberline.model.columns import Bools, Int32s, Records, Strings, offsets_of
from emberline.model.interner import Interner
from emberline.model.profile import FRAME, Profile, Stacks
from emberline.tree.details import StackReader, number_variants, split_stacks
from emberline.tree.freeze import number_stacks, order_depth_first
from emberline.tree.frozen import FrozenTree
from emberline.tree.merge import merge_nodes
from emberline.tree.names import merge_names, sorted_order, take
from emberline.tree.stack_cache import StackCache
from emberline.tree.stack_tree import StackTree

# Stacks are inserted this many at a time, so that their translation stays in the CPU's cache.
_STACKS_AT_ONCE = 8192


@dataclass(frozen=True, eq=False)
class Detail:
    """Lines, addresses and inlining: read only for export, line views and merging."""

    texts: Strings  # file and module names; text 0 is empty
    frames: Records  # of FRAME, by function and then variant; `function` indexes the tree's names
    stacks: Strings  # the detail of each stack: see details.py

    @property
    def nbytes(self) -> int:
        return self.texts.nbytes + self.frames.nbytes + self.stacks.nbytes


@dataclass(frozen=True, eq=False)
class StackTable:
    tree: FrozenTree
    detail: Detail

    def reader(self) -> StackReader:
        counts = np.bincount(self.detail.frames["function"], minlength=len(self.tree.names))
        return StackReader(self.tree, offsets_of(counts).astype(np.int32), self.detail.stacks)

    def expand(
        self, wanted: Int32s, reader: StackReader | None = None
    ) -> tuple[Strings, Records, Stacks]:
        """A Profile's strings, frames and stacks, for the wanted stacks (ids ascending)."""
        texts, names = self.detail.texts, self.tree.names
        strings = Strings(
            np.concatenate([texts.data, names.data]),
            np.concatenate([texts.offsets, names.offsets[1:] + len(texts.data)]),
        )
        stacks = (reader or self.reader()).expand(wanted)
        used = np.zeros(len(self.detail.frames), np.bool_)
        used[stacks.frames] = True
        frames = self.detail.frames[used]
        frames["function"] += len(texts)
        renumbered = np.cumsum(used, dtype=np.int32) - np.int32(1)
        return strings, frames, Stacks(renumbered.take(stacks.frames), stacks.offsets)


@dataclass(frozen=True, eq=False)
class StackKeys:
    """Stacks as a StackTableBuilder knows them, until freezing gives each its id."""

    leaves: Int32s
    details: Int32s


@dataclass(frozen=True, eq=False)
class Draft:
    """What a builder held at one moment. Any thread can freeze it while the builder goes on."""

    names: Strings
    calls: Records
    texts: Strings
    frames: Records
    details: Strings

    def freeze(self, keys: Sequence[StackKeys]) -> tuple[StackTable, Int32s]:
        """The table of these stacks, and their ids in it, end to end."""
        order = sorted_order(self.names)
        ranks = np.empty_like(order)
        ranks[order] = np.arange(len(order))
        nodes, new_ids = order_depth_first(self.calls, ranks)
        leaves = new_ids.take(_joined([key.leaves for key in keys]))
        stack_ids, details = number_stacks(nodes, leaves, _joined([key.details for key in keys]))
        frames = self.frames.copy()
        frames["function"] = ranks.take(frames["function"])
        detail = Detail(self.texts, _by_function(frames), take(self.details, details))
        return StackTable(FrozenTree(take(self.names, order), nodes), detail), stack_ids


class StackTableBuilder:
    """Takes the stacks of profile after profile. For one thread at a time."""

    def __init__(self, cache_bytes: int = 48 << 20) -> None:
        self._names = Interner()
        self._frames = _FrameSet()
        self._details = _with_empty_string()
        self._tree = StackTree(StackCache(cache_bytes))

    @property
    def nbytes(self) -> int:
        return self._names.nbytes + self._frames.nbytes + self._details.nbytes + self._tree.nbytes

    def add(self, strings: Strings, frames: Records, stacks: Stacks, wanted: Int32s) -> StackKeys:
        """Add the wanted ones among a Profile's stacks."""
        functions = self._names.intern_all(strings, frames["function"])
        variants = self._frames.add(strings, frames, functions, len(self._names))
        keys = StackKeys(np.empty_like(wanted), np.empty_like(wanted))
        for start in range(0, len(wanted), _STACKS_AT_ONCE):
            part = slice(start, start + _STACKS_AT_ONCE)
            by_function, keys.details[part] = split_stacks(
                stacks, wanted[part], functions, variants, self._details
            )
            keys.leaves[part] = self._tree.insert(by_function)
        return keys

    def add_samples(self, profile: Profile) -> StackKeys:
        """Add the stack of each sample."""
        wanted, shared = profile.stack, None
        if len(profile) > len(profile.stacks):  # samples share stacks: walk each one once
            used = np.bincount(wanted, minlength=len(profile.stacks)) > 0
            wanted, shared = np.flatnonzero(used).astype(np.int32), np.cumsum(used)[wanted] - 1
        keys = self.add(profile.strings, profile.frames, profile.stacks, wanted)
        return keys if shared is None else StackKeys(keys.leaves[shared], keys.details[shared])

    def draft(self) -> Draft:
        return Draft(
            self._names.strings(),
            self._tree.nodes(),
            self._frames.texts.strings(),
            self._frames.records(),
            self._details.strings(),
        )


def merge_tables(tables: Sequence[StackTable]) -> tuple[StackTable, list[Int32s]]:
    """The union of the tables, and each one's stacks as ids in it."""
    if len(tables) == 1:
        return tables[0], [np.arange(tables[0].tree.stack_count, dtype=np.int32)]
    names, functions = merge_names([table.tree.names for table in tables])
    nodes, leaves = merge_nodes([table.tree for table in tables], functions)
    frames, details = _FrameSet(), _with_empty_string()
    detail_ids = []
    for table, function_ids in zip(tables, functions, strict=True):
        own = table.detail.frames
        variants = frames.add(table.detail.texts, own, function_ids[own["function"]], len(names))
        if variants.any():
            detail_ids.append(table.reader().renumber(variants, details))
        else:
            detail_ids.append(np.zeros(table.tree.stack_count, np.int32))
    stack_ids, of_stacks = number_stacks(nodes, _joined(leaves), _joined(detail_ids))
    detail = Detail(
        frames.texts.strings(), _by_function(frames.records()), take(details.strings(), of_stacks)
    )
    ends = np.cumsum([table.tree.stack_count for table in tables], dtype=np.int64)
    return StackTable(FrozenTree(names, nodes), detail), np.split(stack_ids, ends)[:-1]


def prune_table(table: StackTable, used: Bools) -> tuple[StackTable, Int32s]:
    """A table of only the marked stacks, and their ids in it (those of the others are unset)."""
    builder, keys = StackTableBuilder(cache_bytes=0), []
    wanted = np.flatnonzero(used).astype(np.int32)
    reader = table.reader()
    for start in range(0, len(wanted), 8 * _STACKS_AT_ONCE):
        part = wanted[start : start + 8 * _STACKS_AT_ONCE]
        keys.append(builder.add(*table.expand(part, reader), np.arange(len(part), dtype=np.int32)))
    stack_ids = np.empty(len(used), np.int32)
    pruned, stack_ids[wanted] = builder.draft().freeze(keys)
    return pruned, stack_ids


class _FrameSet:
    """Distinct frames in the order first seen, each with its variant."""

    def __init__(self) -> None:
        self.texts = _with_empty_string()
        self._frames = Interner()
        self._variants = np.empty(0, np.int32)  # by frame
        self._counts = np.empty(0, np.int32)  # by function

    @property
    def nbytes(self) -> int:
        return self.texts.nbytes + self._frames.nbytes + self._variants.nbytes + self._counts.nbytes

    def records(self) -> Records:
        return self._frames.strings().data.view(FRAME)

    def add(
        self, strings: Strings, frames: Records, functions: Int32s, function_count: int
    ) -> Int32s:
        """The variant of each frame. Its file and module index `strings`."""
        own = frames.view(np.uint8).copy().view(FRAME)  # much faster than copying field by field
        own["function"] = functions
        own["file"] = self.texts.intern_all(strings, frames["file"])
        own["module"] = self.texts.intern_all(strings, frames["module"])
        known = len(self._frames)
        ids = self._frames.intern_all(Strings.of_records(own))
        if len(self._frames) > known:
            self._counts = _extended(self._counts, function_count)
            self._variants = _extended(self._variants, len(self._frames))
            new = self.records()["function"][known:]
            self._variants[known : len(self._frames)] = number_variants(new, self._counts)
        return self._variants.take(ids)


def _extended(array: Int32s, size: int) -> Int32s:
    return array if size <= len(array) else np.concatenate([array, np.zeros(size, np.int32)])


def _by_function(frames: Records) -> Records:
    return frames.take(np.argsort(frames["function"], kind="stable"))


def _with_empty_string() -> Interner:
    interner = Interner()
    interner.intern(b"")
    return interner


def _joined(arrays: list[Int32s]) -> Int32s:
    return np.concatenate(arrays) if arrays else np.empty(0, np.int32)
