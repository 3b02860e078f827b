"""Merges frozen trees node by node, in one ordered pass. Compiled."""

from collections.abc import Sequence

import cython
import numpy as np
from cython.cimports.emberline.model.native import ConstI32s, I32s, U64s, i32, prefetch, u64
from cython.cimports.emberline.tree.structs import ConstNodes, MergeInput, Node, NodePointer, Nodes

from emberline.model.columns import Int32s, Records, backing
from emberline.tree.frozen import FrozenTree
from emberline.tree.records import NODE


def merge_nodes(
    trees: Sequence[FrozenTree], functions: Sequence[Int32s]
) -> tuple[Records, list[Int32s]]:
    """The nodes of the union (`first_stack` not yet set), and the node of each tree's stacks in it.

    `functions[t]` maps the names of tree t into the merged names.
    """
    most = sum([len(tree) for tree in trees]) + 2
    result = np.zeros(most, NODE)  # pages that are never written take no memory
    all_leaves = [np.zeros(tree.stack_count + 1, np.int32) for tree in trees]
    all_depths = [_depths(tree.nodes) for tree in trees]
    storage: U64s = np.zeros(len(trees) * cython.sizeof(MergeInput) // 8 + 1, np.uint64)
    inputs = cython.cast(cython.pointer[MergeInput], cython.address(storage[0]))
    keys: U64s = np.empty(len(trees), np.uint64)
    number: i32
    for number in range(len(trees)):
        nodes: ConstNodes = trees[number].nodes
        mapping: ConstI32s = functions[number]
        depths: ConstI32s = all_depths[number]
        leaves: I32s = all_leaves[number]
        inputs[number].nodes = cython.address(nodes[0])
        if mapping.shape[0]:
            inputs[number].functions = cython.address(mapping[0])
        inputs[number].depths = cython.address(depths[0])
        inputs[number].leaves = cython.address(leaves[0])
        keys[number] = _advance(inputs + number, 1)
    out: Nodes = result
    path: I32s = np.empty(most, np.int32)
    sharers: I32s = np.empty(len(trees) + 1, np.int32)
    with cython.nogil:
        count: i32 = _merge(inputs, keys, sharers, out, path)
    # Every node has written its id at its first stack, and the last to do so is that stack's own.
    return result[: count + 1], [np.maximum.accumulate(one[: len(one) - 1]) for one in all_leaves]


def _depths(tree: Records) -> Int32s:
    """Of each node; 0 for the root, and for the one past the end."""
    nodes: ConstNodes = tree
    depths: I32s = np.zeros(len(tree), np.int32)  # ahead of `node`: minus the subtrees ending there
    depth: i32 = -1
    node: i32
    with cython.nogil:
        for node in range(nodes.shape[0] - 1):
            depth += 1 + depths[node]
            depths[node] = depth
            depths[node + nodes[node].subtree_size] -= 1
        depths[nodes.shape[0] - 1] = 0
    return backing(depths)


@cython.cfunc
@cython.nogil
@cython.exceptval(check=False)
def _merge(
    inputs: cython.pointer[MergeInput], keys: U64s, sharers: I32s, out: Nodes, path: I32s
) -> i32:
    # The parent of every input's next node is on `path`, the way from the root to the last node
    # written. So the deepest comes first, then the first by name, and equal keys are one node.
    out[0].function = -1
    path[0] = 0
    open_nodes: i32 = 1
    count: i32 = 1
    tree: cython.pointer[MergeInput]
    number: i32
    step: i32
    while True:
        greatest: u64 = 0
        for number in range(keys.shape[0]):
            greatest = max(greatest, keys[number])
        depth: i32 = greatest >> 32
        while open_nodes > depth:
            open_nodes -= 1
            out[path[open_nodes]].subtree_size = count - path[open_nodes]
        if depth == 0:
            return count
        sharing: i32 = 0
        for number in range(keys.shape[0]):
            sharers[sharing] = number
            sharing += keys[number] == greatest
        if sharing == 1:
            # A subtree that only one input has is copied whole.
            tree = inputs + sharers[0]
            nodes: NodePointer = tree.nodes + tree.next
            for step in range(nodes.subtree_size):
                out[count + step] = Node(
                    tree.functions[nodes[step].function], nodes[step].subtree_size, 0
                )
                tree.leaves[nodes[step].first_stack] = count + step
            count += nodes.subtree_size
            keys[sharers[0]] = _advance(tree, nodes.subtree_size)
            continue
        for number in range(sharing):
            tree = inputs + sharers[number]
            tree.leaves[tree.nodes[tree.next].first_stack] = count
            keys[sharers[number]] = _advance(tree, 1)
        out[count].function = ~greatest & 0x7FFFFFFF
        path[open_nodes] = count
        open_nodes += 1
        count += 1


@cython.cfunc
@cython.inline
@cython.nogil
@cython.exceptval(check=False)
def _advance(tree: cython.pointer[MergeInput], nodes: i32) -> u64:
    """Move on, and rank the next node: greater if deeper, then if first by name. 0 at the end."""
    tree.next += nodes
    prefetch(tree.nodes + tree.next + 32)
    prefetch(tree.depths + tree.next + 64)
    depth: u64 = tree.depths[tree.next]
    if depth == 0:
        return 0
    return depth << 32 | 0x7FFFFFFF - tree.functions[tree.nodes[tree.next].function]
