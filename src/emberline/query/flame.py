"""Flame graphs: plain, differential, inverted, and around one function."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from emberline.model.errors import InputError, LimitError
from emberline.query.groups import is_wide
from emberline.query.selection import Selection
from emberline.query.split import BYTES_A_NODE, Rounds
from emberline.store.workers import NoWorkersError
from emberline.tree.flame import FlameGraph
from emberline.tree.resolve import Side, Start, View, from_function, from_leaves, from_root, resolve

DEFAULT_MAX_NODES = 8192


def flame_graph(
    selection: Selection,
    max_nodes: int | None = DEFAULT_MAX_NODES,
    path: Sequence[str] = (),
    skip: int = 0,
) -> FlameGraph:
    """The heaviest nodes, exactly; None is no limit. The root and remainders are not counted.

    With a `path` of function names, the root is the node at its end; `FlameGraph.under` puts the
    path back. `skip` opens the root's remainder: give the number of children shown beside it.
    """
    return _graph([selection], max_nodes, path, skip, from_root)


def diff_graph(
    base: Selection,
    new: Selection,
    max_nodes: int | None = DEFAULT_MAX_NODES,
    path: Sequence[str] = (),
    skip: int = 0,
    *,
    invert: bool = False,
) -> FlameGraph:
    """Both selections in one graph, each node ranked by its larger side."""
    return _graph([base, new], max_nodes, path, skip, from_leaves if invert else from_root)


def inverted(
    selection: Selection,
    max_nodes: int | None = DEFAULT_MAX_NODES,
    path: Sequence[str] = (),
    skip: int = 0,
) -> FlameGraph:
    """The graph of every stack reversed: running functions first, then their callers."""
    return _graph([selection], max_nodes, path, skip, from_leaves)


@dataclass(frozen=True)
class Sandwich:
    """Two graphs whose root is one function. In a recursive stack its outermost call counts."""

    callers: FlameGraph
    callees: FlameGraph


def sandwich(
    selection: Selection, name: str, max_nodes: int | None = DEFAULT_MAX_NODES
) -> Sandwich:
    return Sandwich(
        callers=around(selection, name, max_nodes, to_callers=True),
        callees=around(selection, name, max_nodes, to_callers=False),
    )


def around(
    selection: Selection,
    name: str,
    max_nodes: int | None = DEFAULT_MAX_NODES,
    path: Sequence[str] = (),
    skip: int = 0,
    *,
    to_callers: bool,
    base: Selection | None = None,
) -> FlameGraph:
    """One half of a sandwich, which can be zoomed like any graph; with `base`, of a diff."""
    sides = [selection] if base is None else [base, selection]
    return _graph(sides, max_nodes, path, skip, from_function(name, to_callers=to_callers))


def check_comparable(base: Selection, new: Selection) -> None:
    if base.type[1:] != new.type[1:]:
        raise InputError(
            f"cannot compare values in {base.type.unit} with values in {new.type.unit}"
        )


def _graph(
    selections: Sequence[Selection],
    max_nodes: int | None,
    path: Sequence[str],
    skip: int,
    start: Start,
) -> FlameGraph:
    check_comparable(selections[0], selections[-1])
    if skip < 0 or (max_nodes is not None and max_nodes < 1):
        raise InputError("the node limit must be at least 1, and skip at least 0")
    view, room = View(max_nodes, path, start, skip), selections[0].room
    sizes = [part.nbytes for selection in selections for part in selection.parts]
    # Other walks than from the root also need parents, and cursors for up to every stack.
    factor = 1 if start is from_root else 3
    nodes = min(max_nodes or room.most, sum(sizes) // 12)
    size = factor * sum(sizes) + max(sizes, default=0) + BYTES_A_NODE * nodes
    if is_wide(selections):
        with suppress(NoWorkersError, LimitError):
            rounds = Rounds(selections, factor, remote=True)
            with room.hold(rounds.nbytes):
                return rounds.resolve(view)
    if size > room.most and len(sizes) > 1:
        with room.hold(room.most):
            return Rounds(selections, factor, remote=False).resolve(view)
    with room.hold(size):
        sides = [Side([part.weigh() for part in one.parts], one.divisor) for one in selections]
        selections[0].cancel.check()
        return resolve(sides, view)
