"""A tree that no longer changes, and values laid over it."""

from collections.abc import Sequence
from dataclasses import dataclass

from emberline.model.columns import Int64s, Records, Strings
from emberline.tree.names import find
from emberline.tree.walk import find_child


@dataclass(frozen=True, eq=False)
class FrozenTree:
    """Keyed by function, in depth-first order, children ordered by name. Node 0 is the root.

    The subtree of n is the ids n <= id < n + subtree_size[n]. Stacks are numbered in the same
    order: those that end at n are first_stack[n] <= stack < first_stack[n + 1], more than one
    if they differ in lines or addresses. So the stacks of a subtree are a range too.
    """

    names: Strings  # distinct, in byte order; a node's `function` indexes them, the root's is -1
    nodes: Records  # of NODE, with one more at the end that closes the last range of stacks

    def __len__(self) -> int:
        return len(self.nodes) - 1

    @property
    def stack_count(self) -> int:
        return int(self.nodes["first_stack"][-1])

    @property
    def nbytes(self) -> int:
        return self.names.nbytes + self.nodes.nbytes

    def stacks_under(self, path: Sequence[str]) -> range:
        """The stacks that start with these functions."""
        node = 0
        for name in path:
            node = find_child(self.nodes, node, find(self.names, name))
            if node < 0:
                return range(0)
        end = node + self.nodes["subtree_size"][node]
        return range(self.nodes["first_stack"][node], self.nodes["first_stack"][end])


@dataclass(frozen=True, eq=False)
class WeightedTree:
    """A tree with prefix sums over its stacks: any subtree's total is one subtraction."""

    tree: FrozenTree
    values: Int64s  # values[s] is the sum over the stacks before s
    # The same over absolute values, by which nodes are ranked. It is `values` if none is negative.
    magnitudes: Int64s

    @property
    def total(self) -> int:
        return int(self.values[-1])
