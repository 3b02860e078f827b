import numpy as np
import pytest
from emberline_baselines.sibling_scan import SiblingScanTree
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import workloads
from benchmarks.insert import fixture_files, real_stacks
from emberline.model.columns import offsets_of
from emberline.model.profile import Stacks
from emberline.tree.freeze import order_depth_first
from emberline.tree.stack_cache import StackCache
from emberline.tree.stack_tree import StackTree

TREES = {
    "plain": StackTree,
    "cached": lambda: StackTree(StackCache()),
    "no child index": lambda: StackTree(StackCache(), child_index=False),
    "every hash collides": lambda: StackTree(StackCache(1 << 13, hash_bits=0)),
    "tiny cache": lambda: StackTree(StackCache(64)),
}


def stacks_of(lists):
    frames = np.array([frame for stack in lists for frame in stack], np.int32)
    return Stacks(frames, offsets_of(np.array([len(stack) for stack in lists], np.int64)))


def frozen(tree, *batches):
    """The frozen nodes, and the leaf of every stack among them."""
    leaves = np.concatenate([tree.insert(batch) for batch in batches])
    ranks = np.arange(max(batch.frames.max(initial=0) for batch in batches) + 1, dtype=np.int32)
    nodes, new_ids = order_depth_first(tree.nodes(), ranks)
    return nodes.tolist(), new_ids[leaves].tolist()


batches = st.lists(
    st.lists(st.lists(st.integers(0, 2), max_size=6), max_size=40), min_size=1, max_size=4
)


@pytest.mark.parametrize("kind", TREES)
@given(batches)
def test_small_trees_equal_those_of_a_sibling_scan(kind, lists):
    thrice = [stacks_of(batch) for batch in lists] * 3
    assert frozen(TREES[kind](), *thrice) == frozen(SiblingScanTree(), *thrice)


@pytest.mark.parametrize("kind", TREES)
@pytest.mark.parametrize(
    "make",
    [
        pytest.param(lambda: workloads.fanned([2000, 50, 4], 5000), id="wide"),
        pytest.param(lambda: workloads.fanned([4] * 32, 2000), id="narrow"),
        pytest.param(lambda: real_stacks(fixture_files()), id="real"),
    ],
)
def test_larger_trees_equal_those_of_a_sibling_scan(kind, make):
    thrice = [make()] * 3
    assert frozen(TREES[kind](), *thrice) == frozen(SiblingScanTree(), *thrice)


@given(st.lists(st.lists(st.integers(0, 3), max_size=5), max_size=30))
def test_frozen_nodes_are_the_sorted_paths(lists):
    paths = sorted({(), *(tuple(stack[:end]) for stack in lists for end in range(len(stack) + 1))})
    nodes, leaves = frozen(StackTree(), stacks_of(lists))
    sizes = [sum(other[: len(path)] == path for other in paths) for path in paths]
    assert [node[:2] for node in nodes[:-1]] == [
        (path[-1] if path else -1, size) for path, size in zip(paths, sizes, strict=True)
    ]
    assert [paths[leaf] for leaf in leaves] == [tuple(stack) for stack in lists]


@pytest.mark.parametrize("kind", TREES)
def test_reset_clears_the_index_and_the_cache(kind):
    tree, wide = TREES[kind](), workloads.fanned([500, 3], 2000)
    frozen(tree, wide, wide)
    tree.reset()
    backwards = workloads.pick(wide, np.arange(2000)[::-1])
    assert len(tree) == 1
    assert frozen(tree, backwards) == frozen(SiblingScanTree(), backwards)


def test_colliding_stacks_are_told_apart():
    cache = StackCache(hash_bits=0)
    tree, stacks = StackTree(cache), stacks_of([[1, 2], [2, 1], [1], [1, 2, 0]])
    first = tree.insert(stacks).tolist()
    assert tree.insert(stacks).tolist() == tree.insert(stacks).tolist() == first
    assert len(set(first)) == 4 and cache.hits >= 4


def test_the_cache_is_bounded():
    cache = StackCache(1 << 16)
    tree, stacks = StackTree(cache), workloads.fanned([4] * 12, 20_000)
    for _ in range(3):
        tree.insert(stacks)
        assert cache.nbytes <= 1 << 16
    hot = workloads.pick(stacks, np.zeros(1000, np.int64))
    tree.insert(hot)
    assert cache.hits > 700
