"""Merges frozen trees node by node, in one ordered pass. Compiled."""

from collections.abc import Sequence

import cython
import numpy as np
from cython.cimports.emberline.model.native import ConstI32s, I32s, U64s, i32, u64
from cython.cimports.emberline.tree.structs import ConstNodes, MergeInput, Nodes

from emberline.model.columns import Int32s, Records
from emberline.tree.frozen import FrozenTree
from emberline.tree.records import NODE

_DONE = cython.declare(u64, 0xFFFFFFFFFFFFFFFF)


def merge_nodes(
    trees: Sequence[FrozenTree], functions: Sequence[Int32s]
) -> tuple[Records, list[Int32s]]:
    """The nodes of the union (`first_stack` not yet set), and each tree's nodes as ids in it.

    `functions[t]` maps the names of tree t into the merged names.
    """
    most = sum([len(tree) for tree in trees]) + 2
    result = np.zeros(most, NODE)  # pages that are never written take no memory
    merged_ids = [np.zeros(len(tree), np.int32) for tree in trees]
    ends = [np.empty(len(tree) + 1, np.int32) for tree in trees]
    storage: U64s = np.zeros(len(trees) * cython.sizeof(MergeInput) // 8 + 1, np.uint64)
    inputs = cython.cast(cython.pointer[MergeInput], cython.address(storage[0]))
    keys: U64s = np.empty(len(trees), np.uint64)
    number: i32
    for number in range(len(trees)):
        nodes: ConstNodes = trees[number].nodes
        mapping: ConstI32s = functions[number]
        ids: I32s = merged_ids[number]
        open_ends: I32s = ends[number]
        inputs[number].nodes = cython.address(nodes[0])
        if mapping.shape[0]:
            inputs[number].functions = cython.address(mapping[0])
        inputs[number].merged_ids = cython.address(ids[0])
        inputs[number].ends = cython.address(open_ends[0])
        keys[number] = _enter(inputs + number)
    out: Nodes = result
    path: I32s = np.empty(most, np.int32)
    with cython.nogil:
        count: i32 = _merge(inputs, keys, out, path)
    return result[: count + 1], merged_ids


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _merge(inputs: cython.pointer[MergeInput], keys: U64s, out: Nodes, path: I32s) -> i32:
    # The parent of every input's next node is on `path`, the way from the root to the last node
    # written. So the deepest comes first, then the first by name, and equal keys are one node.
    out[0].function = -1
    path[0] = 0
    open_nodes: i32 = 1
    count: i32 = 1
    number: i32
    step: i32
    while True:
        least: u64 = _DONE
        sharers: i32 = 0
        first: i32 = 0
        for number in range(keys.shape[0]):
            least = min(least, keys[number])
        for number in range(keys.shape[0]):
            sharers += keys[number] == least
        depth: i32 = 0 if least == _DONE else 0x7FFFFFFF - (least >> 32)
        while open_nodes > depth:
            open_nodes -= 1
            out[path[open_nodes]].subtree_size = count - path[open_nodes]
        if least == _DONE:
            return count
        while keys[first] != least:
            first += 1
        if sharers == 1:
            # A subtree that only one input has is copied whole.
            only: cython.pointer[MergeInput] = inputs + first
            size: i32 = only.nodes[only.next].subtree_size
            for step in range(size):
                out[count + step].function = only.functions[only.nodes[only.next + step].function]
                out[count + step].subtree_size = only.nodes[only.next + step].subtree_size
                only.merged_ids[only.next + step] = count + step
            count += size
            only.next += size
            keys[first] = _key(only)
            continue
        for number in range(first, keys.shape[0]):
            if keys[number] == least:
                inputs[number].merged_ids[inputs[number].next] = count
                keys[number] = _enter(inputs + number)
        out[count].function = least & 0x7FFFFFFF
        path[open_nodes] = count
        open_nodes += 1
        count += 1


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _enter(tree: cython.pointer[MergeInput]) -> u64:
    """Step into the subtree of the next node."""
    tree.ends[tree.depth] = tree.next + tree.nodes[tree.next].subtree_size
    tree.depth += 1
    tree.next += 1
    return _key(tree)


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _key(tree: cython.pointer[MergeInput]) -> u64:
    """Leave the subtrees that are over, and rank the next node: deeper first, then by name."""
    while tree.depth > 0 and tree.ends[tree.depth - 1] == tree.next:
        tree.depth -= 1
    if tree.depth == 0:
        return _DONE
    function: u64 = tree.functions[tree.nodes[tree.next].function]
    return cython.cast(u64, 0x7FFFFFFF - tree.depth) << 32 | function
