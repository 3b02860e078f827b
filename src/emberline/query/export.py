"""A selection as one profile, with its lines, addresses and inlining."""

from collections.abc import Sequence

import numpy as np

from emberline.model.columns import offsets_of
from emberline.model.errors import LimitError
from emberline.model.profile import Profile
from emberline.query.selection import Selection
from emberline.tree.stack_table import StackTable, StackTableBuilder, merge_tables, prune_table
from emberline.tree.walk import frame_count
from emberline.tree.weigh import StackSums


def export(selection: Selection, path: Sequence[str] = ()) -> Profile:
    """One sample for each distinct stack that starts with `path`. Sample labels are not kept."""
    table, _ = StackTableBuilder().draft().freeze([])
    values = np.empty(0, np.int64)
    for part in selection.parts:
        selection.cancel.check()
        so_far = table.tree.nbytes + table.detail.nbytes
        if 3 * so_far > selection.room.most:
            raise LimitError("this export needs more than --memory leaves for it; select less")
        with selection.room.hold(
            min(3 * (so_far + part.nbytes + part.detail_bytes), selection.room.most)
        ):
            weighted = part.weigh()
            own = np.diff(weighted.values)
            under = weighted.tree.stacks_under(path)
            own[: under.start] = own[under.stop :] = 0
            used = own != 0
            pruned, ids = prune_table(StackTable(weighted.tree, part.detail()), used)
            table, (old, new) = merge_tables([table, pruned])
            sums = StackSums(table.tree.stack_count)
            sums.add(old, values)
            sums.add(new[ids[used]], own[used])
            values = np.diff(sums.into_prefix_sums())
    # What rounding takes from a stack is carried to the next, so that the total stays right.
    values = np.diff(offsets_of(values) // selection.divisor)
    wanted = np.flatnonzero(values).astype(np.int32)
    with selection.room.hold(12 * frame_count(table.tree.nodes)):
        strings, frames, stacks = table.expand(wanted)
    return Profile(
        types=(selection.type,),
        strings=strings,
        frames=frames,
        stacks=stacks,
        stack=np.arange(len(wanted), dtype=np.int32),
        values=values[wanted].reshape(1, -1),
        time=selection.time,
        duration=selection.duration,
        period=selection.period,
        period_type=selection.period_type,
    )
