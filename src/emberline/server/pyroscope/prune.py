"""Applies a flame graph's node limit to a profile, keeping its files and lines."""

from dataclasses import replace

import numpy as np

from emberline.model.columns import Int64s, Strings, offsets_of, ranges
from emberline.model.interner import Interner
from emberline.model.profile import FRAME, Profile, Stacks
from emberline.tree.flame import REMAINDER, FlameGraph

_OTHER = np.frombuffer(b"other", np.uint8)


def pruned(profile: Profile, graph: FlameGraph) -> Profile:
    """Each stack as far as the graph shows it, and then one frame "other" for the rest."""
    if not (graph.name == REMAINDER).any():
        return profile
    stacks, strings = profile.stacks, profile.strings
    shown = _depths_shown(profile, graph)
    is_cut = shown < np.diff(stacks.offsets)
    offsets = offsets_of(shown + is_cut)
    calls = stacks.frames[ranges(stacks.offsets[:-1], shown + is_cut)]
    calls[offsets[1:][is_cut] - 1] = len(profile.frames)
    other = np.zeros(1, FRAME)
    other["function"] = len(strings)

    distinct = Interner()
    stack = distinct.intern_all(Strings.of_records(calls, offsets), profile.stack)
    merged = distinct.strings()
    values = np.zeros((1, len(merged)), np.int64)
    np.add.at(values[0], stack, profile.values[0])
    return replace(
        profile,
        strings=Strings(
            np.concatenate([strings.data[: strings.offsets[-1]], _OTHER]),
            np.append(strings.offsets, strings.offsets[-1] + len(_OTHER)),
        ),
        frames=np.concatenate([profile.frames, other]),
        stacks=Stacks(merged.data.view(np.int32), merged.offsets // calls.itemsize),
        stack=np.arange(len(merged), dtype=np.int32),
        values=values,
    )


def _depths_shown(profile: Profile, graph: FlameGraph) -> Int64s:
    """Walks all the stacks down the graph together, a level at a time."""
    names = Interner()
    name_of_node = names.intern_all(graph.names, graph.name.clip(0))
    name_of_frame = names.intern_all(profile.strings, profile.frames["function"].copy())
    nodes = np.flatnonzero(graph.name >= 0)
    edges = graph.parent[nodes].astype(np.int64) << 32 | name_of_node[nodes]
    order = np.argsort(edges)
    nodes, edges = nodes[order], edges[order]

    starts, depths = profile.stacks.offsets[:-1], np.diff(profile.stacks.offsets)
    shown = np.zeros(len(depths), np.int64)
    walking = np.flatnonzero(depths)
    at = np.zeros(len(walking), np.int64)
    while len(walking):
        wanted = at << 32 | name_of_frame[profile.stacks.frames[starts[walking] + shown[walking]]]
        place = np.searchsorted(edges, wanted).clip(max=len(edges) - 1)
        is_found = edges[place] == wanted
        shown[walking] += is_found
        goes_on = is_found & (shown[walking] < depths[walking])
        walking, at = walking[goes_on], nodes[place[goes_on]]
    return shown
