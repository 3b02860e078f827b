"""querier.v1's questions about stacks: flame graphs, diffs and merged profiles."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from emberline.formats.pprof_writer import write_pprof
from emberline.model.columns import INT64_MAX, Strings
from emberline.model.errors import InputError, LimitError
from emberline.model.query import Query
from emberline.query.export import export
from emberline.query.flame import diff_graph, flame_graph
from emberline.query.stored import select
from emberline.server.call import Call
from emberline.server.failures import HttpError
from emberline.server.parameters import node_limit
from emberline.server.pyroscope import dot
from emberline.server.pyroscope.connect import encode
from emberline.server.pyroscope.encode import field, level_fields, tree_bytes
from emberline.server.pyroscope.prune import pruned
from emberline.server.pyroscope.questions import call_site, query_of
from emberline.tree.flame import REMAINDER, FlameGraph

_TREE, _DOT, _PPROF = 2, 3, 4


def graph_of(call: Call, query: Query, max_nodes: int, path: Sequence[str] = ()) -> FlameGraph:
    with select(call.store, query, call.cancel) as selection:
        return flame_graph(selection, max_nodes, path).under(path)


def diff_of(
    call: Call, left: Query, right: Query, max_nodes: int, path: Sequence[str] = ()
) -> FlameGraph:
    if left.type != right.type:
        raise InputError("both sides of a diff must have the same profile type")
    with (
        select(call.store, left, call.cancel) as base,
        select(call.store, right, call.cancel) as new,
    ):
        return diff_graph(base, new, max_nodes, path).under(path)


def merge_stacktraces(call: Call, request: Any) -> bytes:
    if hasattr(request, "async") and getattr(request, "async").ByteSize():
        raise HttpError(501, "asynchronous queries are not implemented")
    if not 0 <= request.format <= _PPROF:
        raise HttpError(501, f"the format {request.format} is not implemented")
    if request.format == _PPROF:
        return field(5, field(1, merge_profile(call, request)))
    query, path = query_of(call, request), call_site(request)
    if request.format == _DOT:
        nodes = node_limit(request.max_nodes, call.limits, dot.DEFAULT_NODES)
        return field(3, dot.write_dot(graph_of(call, query, nodes, path), query).encode())
    graph = graph_of(call, query, node_limit(request.max_nodes, call.limits), path)
    if request.format == _TREE:
        names = Strings.of([*graph.names.tolist(), "other"])
        name = np.where(graph.name == REMAINDER, len(names) - 1, graph.name.clip(0))
        return field(2, tree_bytes(names, name.astype(np.int32), graph.parent, graph.own[0]))
    return _graph_field("FlameGraph", graph, total=int(graph.total[0, 0]))


def merge_span_profile(call: Call, request: Any) -> bytes:
    if not request.span_selector:
        raise InputError("span_selector needs at least one span id")
    if request.format in (_DOT, _PPROF):
        raise InputError("for this format, call SelectMergeStacktraces with span_selector")
    return merge_stacktraces(call, request)


def merge_profile(call: Call, request: Any) -> bytes:
    """Every stack, unless the request has a node limit."""
    query, path = query_of(call, request), call_site(request)
    max_nodes = request.max_nodes and node_limit(request.max_nodes, call.limits)
    with select(call.store, query, call.cancel) as selection:
        profile = export(selection, path)
        if max_nodes:
            profile = pruned(profile, flame_graph(selection, max_nodes, path).under(path))
    return write_pprof(profile)


def diff(call: Call, request: Any) -> bytes:
    left, right, path = request.left, request.right, call_site(request.left)
    if call_site(right) != path:
        raise InputError("both sides of a diff must have the same call site")
    max_nodes = max(node_limit(side.max_nodes, call.limits, 0) for side in (left, right))
    queries = query_of(call, left), query_of(call, right)
    graph = diff_of(call, *queries, node_limit(max_nodes, call.limits), path)
    before, after = graph.total[:, 0].tolist()
    if before + after > INT64_MAX:
        raise LimitError("the two sides add up to more than 64 bits hold; select less")
    return _graph_field(
        "DiffGraph", graph, total=before + after, leftTicks=before, rightTicks=after
    )


def _graph_field(message: str, graph: FlameGraph, **totals: int) -> bytes:
    names, levels = graph.pyroscope_levels()
    header = encode(message, names=names, max_self=int(graph.own.max()), **totals)
    return field(1, header + level_fields(levels))
