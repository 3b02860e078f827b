"""Merges frozen trees node by node, in one ordered pass. Compiled.

Each node of each tree first gets a *key*: greater if it is deeper, and then if it is first by name.
The parent of every input's next node is on the way from the root to the last node written. So the
greatest key comes next, and equal keys are one node. The lowest bit tells if stacks end there.
"""

from collections.abc import Sequence

import cython
import numpy as np
from cython.cimports.emberline.model.native import ConstI32s, I32s, I64s, i32, i64, prefetch
from cython.cimports.emberline.tree.structs import ConstNodes, MergeInput, Node, Nodes

from emberline.model.columns import Int32s, Int64s, Records
from emberline.tree.frozen import FrozenTree
from emberline.tree.records import NODE

_LAST_NAME = cython.declare(i64, 0x7FFFFFFF)


def merge_nodes(
    trees: Sequence[FrozenTree], functions: Sequence[Int32s]
) -> tuple[Records, list[Int32s]]:
    """The nodes of the union (`first_stack` not yet set), and the node of each tree's stacks in it.

    `functions[t]` maps the names of tree t into the merged names.
    """
    ends = np.cumsum([len(tree) + 1 for tree in trees], dtype=np.int64)
    most = sum([len(tree) for tree in trees]) + 2
    result = np.zeros(most, NODE)  # pages that are never written take no memory
    all_keys = np.split(np.zeros(most + len(trees), np.int64), ends)
    storage: I64s = np.zeros(len(trees) * cython.sizeof(MergeInput) // 8 + 1, np.int64)
    inputs = cython.cast(cython.pointer[MergeInput], cython.address(storage[0]))
    found = []
    width: i32 = len(trees)
    number: i32
    for number in range(width):
        stacks = _set_keys(trees[number], functions[number], all_keys[number])
        found.append((np.zeros(len(stacks) + 1, np.int32), stacks))
        keys: I64s = all_keys[number]
        leaves: I32s = found[number][0]
        inputs[number].key = cython.address(keys[1])
        inputs[number].leaf = cython.address(leaves[0]) + (keys[0] & 1)
    out: Nodes = result
    with cython.nogil:
        count: i32 = _merge(inputs, width, out)
    by_depth: I32s = np.zeros(count + 1, np.int32)
    with cython.nogil:
        _depths_to_sizes(out, count, by_depth)
    return result[: count + 1], [_repeated(ids, stacks) for ids, stacks in found]


def _set_keys(tree: FrozenTree, functions: Int32s, zeros: Int64s) -> Int32s:
    """That of the node past the end is 0. Returns the number of stacks of each node with any."""
    nodes: ConstNodes = tree.nodes
    function: ConstI32s = functions
    keys: I64s = zeros  # ahead of `node`: how many subtrees end there
    stacks: I32s = np.empty(min(tree.stack_count, len(tree)) + 1, np.int32)
    depth: i64 = 0
    node: i64
    with cython.nogil:
        stacks[0] = nodes[1].first_stack
        keys[0] = stacks[0] != 0
        count: i64 = keys[0]
        for node in range(1, nodes.shape[0] - 1):
            depth += 1 - keys[node]
            keys[node + nodes[node].subtree_size] += 1
            own: i32 = nodes[node + 1].first_stack - nodes[node].first_stack
            keys[node] = depth << 32 | _LAST_NAME - function[nodes[node].function] << 1 | (own != 0)
            stacks[count] = own
            count += own != 0
        keys[nodes.shape[0] - 1] = 0
    return np.asarray(stacks)[:count]


def _repeated(ids: Int32s, stacks: Int32s) -> Int32s:
    ids = ids[: len(stacks)]
    return ids if stacks.max(initial=0) <= 1 else ids.repeat(stacks)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _merge(inputs: cython.pointer[MergeInput], width: i32, out: Nodes) -> i32:
    """Writes each node with its depth in place of its size."""
    out[0].function = -1
    count: i32 = 1
    number: i64
    greatest: i64 = _greatest(inputs, width)
    while greatest:
        least: i64 = greatest & ~1
        sharing: i64 = 0
        greatest = 0
        # Which inputs have the node cannot be predicted, so each takes a step of 0 or 1.
        for number in range(width):
            tree: MergeInput = inputs[number]
            has_it: i64 = tree.key[0] >= least
            tree.leaf[0] = count
            inputs[number] = MergeInput(tree.key + has_it, tree.leaf + (has_it & tree.key[0]))
            prefetch(tree.key + 32)
            greatest = max(greatest, tree.key[has_it])
            sharing += has_it
        out[count] = _node(least)
        count += 1
        if (sharing == 1) & (greatest >> 32 > least >> 32):
            count = _copy_descendants(inputs, least >> 32, out, count)
            greatest = _greatest(inputs, width)
    return count


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _copy_descendants(tree: cython.pointer[MergeInput], depth: i64, out: Nodes, count: i32) -> i32:
    """Of the node just written, which only one of the inputs has."""
    while tree.key[0] >> 32 <= depth:
        tree += 1
    while tree.key[0] >> 32 > depth:
        out[count] = _node(tree.key[0])
        tree.leaf[0] = count
        tree.leaf += tree.key[0] & 1
        tree.key += 1
        count += 1
    return count


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _depths_to_sizes(out: Nodes, count: i32, by_depth: I32s) -> cython.void:
    """Going backwards, `by_depth` sums the subtrees whose parent is yet to come."""
    node: i32
    for node in range(count - 1, -1, -1):
        depth: i32 = out[node].subtree_size
        out[node].subtree_size = 1 + by_depth[depth + 1]
        by_depth[depth + 1] = 0
        by_depth[depth] += out[node].subtree_size


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _greatest(inputs: cython.pointer[MergeInput], width: i32) -> i64:
    greatest: i64 = 0
    number: i32
    for number in range(width):
        greatest = max(greatest, inputs[number].key[0])
    return greatest


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _node(key: i64) -> Node:
    return Node(~key >> 1 & _LAST_NAME, key >> 32, 0)
