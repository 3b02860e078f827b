"""A selection's trees in groups that fit in memory, here or on the workers that have them."""

import secrets
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TypeVar

from emberline.query.selection import Part, Selection
from emberline.store.workers import NoWorkersError
from emberline.tree.frozen import WeightedTree

_Result = TypeVar("_Result")
_Trees = Sequence[WeightedTree]


@dataclass(frozen=True, eq=False)
class Group:
    selection: Selection  # with only the group's parts
    is_remote: bool = False
    # Under this name a worker keeps the weighed trees from one round to the next.
    ticket: str = field(default_factory=lambda: secrets.token_hex(8))

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in self.selection.parts)


def is_wide(selections: Sequence[Selection]) -> bool:
    """Whether they are worth the trips to workers."""
    workers = selections[0].workers
    work = sum(part.work_bytes for one in selections for part in one.parts if part.block)
    return workers is not None and workers.count() > 0 and work > workers.wide_bytes


def in_groups(selection: Selection, group_bytes: int, *, remote: bool = False) -> list[Group]:
    workers, by_worker = selection.workers, defaultdict(list)
    for part in selection.parts:
        worker = workers.place(part.block) if remote and workers and part.block else ""
        by_worker[worker].append(part)
    return [
        Group(replace(selection, parts=some, workers=None), bool(worker))
        for worker, parts in by_worker.items()
        for some in _neighbours(parts, group_bytes)
    ]


def run_round(
    selection: Selection,
    steps: Sequence[tuple[Group, Callable[[_Trees], _Result]]],
    factor: int,
    extra_bytes: int,
    *,
    is_last: bool = False,
) -> list[_Result]:
    """Each step on its group's weighed trees. The caller holds the memory for those done here.

    On a worker, a step holds `factor` times its trees' size, and `extra_bytes`.
    """
    tasks = [
        partial(_on_worker, group, step, factor * group.nbytes + extra_bytes, is_last)
        for group, step in steps
        if group.is_remote
    ]
    results = iter(_send(selection, [group for group, _ in steps if group.is_remote], tasks))
    return [next(results) if group.is_remote else _here(group, step) for group, step in steps]


def over_trees(
    selection: Selection, fold: Callable[[Iterable[WeightedTree]], _Result]
) -> list[_Result]:
    """`fold` of all trees, one after another; or, if they are many, of each worker's share."""
    with suppress(NoWorkersError):
        if is_wide([selection]):
            groups = in_groups(selection, 1 << 62, remote=True)
            remote = [group for group in groups if group.is_remote]
            tasks = [partial(_folded, group.selection, fold) for group in remote]
            here = [_folded(group.selection, fold) for group in groups if not group.is_remote]
            return here + _send(selection, remote, tasks)
    return [_folded(selection, fold)]


def _neighbours(parts: Sequence[Part], group_bytes: int) -> Iterator[Sequence[Part]]:
    start = size = 0
    for end, part in enumerate(parts):
        if end > start and size + part.nbytes > group_bytes:
            yield parts[start:end]
            start, size = end, 0
        size += part.nbytes
    yield parts[start:]


def _send(
    selection: Selection, groups: Sequence[Group], tasks: Sequence[Callable[[], _Result]]
) -> list[_Result]:
    if not groups:
        return []
    assert selection.workers is not None
    keys = (group.selection.parts[0].block for group in groups)
    return selection.workers.run(list(zip(keys, tasks, strict=True)), selection.cancel)


def _folded(selection: Selection, fold: Callable[[Iterable[WeightedTree]], _Result]) -> _Result:
    return fold(selection.weigh_each())


def _here(group: Group, step: Callable[[_Trees], _Result]) -> _Result:
    group.selection.cancel.check()
    return step([part.weigh() for part in group.selection.parts])


@dataclass(frozen=True)
class _Weighed:
    trees: _Trees
    nbytes: int


def _on_worker(
    group: Group, step: Callable[[_Trees], _Result], size: int, is_last: bool
) -> _Result:
    room = group.selection.room
    with room.hold(size):
        load = partial(_here, group, partial(_Weighed, nbytes=group.nbytes))
        return step(room.kept(group.ticket, load, is_last=is_last).trees)
