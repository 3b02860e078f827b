"""Renumbers nodes and stacks into the order of a FrozenTree, in linear time. Compiled."""

import cython
import numpy as np
from cython.cimports.emberline.model.native import ConstI32s, I32s, i32, i64
from cython.cimports.emberline.tree.structs import ConstCalls, Nodes

from emberline.model.columns import Int32s, Records
from emberline.tree.records import NODE


def order_depth_first(made: Records, ranks: Int32s) -> tuple[Records, Int32s]:
    """From a StackTree's nodes to those of a FrozenTree, and the new id of each.

    `ranks[frame]` is a frame's place in the order of names. `first_stack` is not yet set.
    """
    calls: ConstCalls = made
    rank: ConstI32s = ranks
    count: i32 = calls.shape[0]
    subtree_size: I32s = np.ones(count, np.int32)
    starts: I32s = np.zeros(rank.shape[0] + 1, np.int32)
    by_name: I32s = np.empty(count, np.int32)
    placed: I32s = np.zeros(count, np.int32)
    new_id: I32s = np.zeros(count, np.int32)
    result = np.zeros(count + 1, NODE)
    nodes: Nodes = result
    node: i32
    position: i32
    with cython.nogil:
        for node in range(count - 1, 0, -1):
            subtree_size[calls[node].parent] += subtree_size[node]

        # Sort the nodes that have siblings by name, all together: a counting sort.
        for node in range(1, count):
            if subtree_size[calls[node].parent] != subtree_size[node] + 1:
                starts[rank[calls[node].frame] + 1] += 1
                new_id[node] = 1
        for position in range(rank.shape[0]):
            starts[position + 1] += starts[position]
        for node in range(1, count):
            if new_id[node]:
                by_name[starts[rank[calls[node].frame]]] = node
                starts[rank[calls[node].frame]] += 1

        # In that order, each takes the next free stretch of its parent's subtree.
        for position in range(starts[rank.shape[0]]):
            node = by_name[position]
            new_id[node] = placed[calls[node].parent]
            placed[calls[node].parent] += subtree_size[node]

        nodes[0].function = -1
        nodes[0].subtree_size = count
        for node in range(1, count):
            new_id[node] += new_id[calls[node].parent] + 1
            nodes[new_id[node]].function = rank[calls[node].frame]
            nodes[new_id[node]].subtree_size = subtree_size[node]
    return result, np.asarray(new_id)


def number_stacks(tree: Records, leaves: Int32s, details: Int32s) -> tuple[Int32s, Int32s]:
    """Number the distinct (leaf, detail) pairs by leaf, and set the tree's `first_stack`.

    Returns the stack of each pair given, and the detail of each stack.
    """
    nodes: Nodes = tree
    leaf: ConstI32s = leaves
    detail: ConstI32s = details
    count: i64 = leaf.shape[0]
    by_leaf: I32s = np.empty(count, np.int32)
    stack_of_pair: I32s = np.empty(count, np.int32)
    detail_of_stack: I32s = np.empty(count, np.int32)
    latest_stack: I32s = np.full(details.max(initial=0) + 1, -1, np.int32)
    stacks: i32 = 0
    pair: i64
    node: i64
    position: i32 = 0
    with cython.nogil:
        # A counting sort, with `first_stack` as the counters.
        for pair in range(count):
            nodes[leaf[pair]].first_stack += 1
        for node in range(nodes.shape[0]):
            pairs: i32 = nodes[node].first_stack
            nodes[node].first_stack = position
            position += pairs
        for pair in range(count):
            by_leaf[nodes[leaf[pair]].first_stack] = pair
            nodes[leaf[pair]].first_stack += 1

        position = 0
        for node in range(nodes.shape[0]):
            end: i32 = nodes[node].first_stack
            nodes[node].first_stack = stacks
            while position < end:
                pair = by_leaf[position]
                if latest_stack[detail[pair]] < nodes[node].first_stack:
                    latest_stack[detail[pair]] = stacks
                    detail_of_stack[stacks] = detail[pair]
                    stacks += 1
                stack_of_pair[pair] = latest_stack[detail[pair]]
                position += 1
    return np.asarray(stack_of_pair), np.asarray(detail_of_stack)[:stacks]
