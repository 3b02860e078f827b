"""What queries should answer, in a few lines of plain Python. Samples are {stack: value}."""

from collections import Counter

from emberline.tree.flame import REMAINDER

REST = None  # the last part of a remainder's path


def naive_flame(sides, limit=None, path=(), skip=0):
    """{path: ((total, self) for each side)}, for the root, the best nodes and the remainders."""
    sides = [
        {stack[len(path) :]: value for stack, value in side.items() if stack[: len(path)] == path}
        for side in sides
    ]
    ranked = _ranked(sides)
    if skip:
        gone = [(), *[node for node in ranked if len(node) == 1][:skip]]
        sides = [{s: value for s, value in side.items() if s[:1] not in gone} for side in sides]
        ranked = _ranked(sides)
    shown = [(), *ranked[:limit]]
    totals = [_totals(side) for side in sides]
    graph = {
        node: tuple(
            (total[node], side.get(node, 0)) for total, side in zip(totals, sides, strict=True)
        )
        for node in shown
    }
    for node in shown:
        children = [child for child in shown[1:] if child[:-1] == node]
        rests = [
            total[node] - side.get(node, 0) - sum(total[child] for child in children)
            for total, side in zip(totals, sides, strict=True)
        ]
        if any(rests):
            graph[(*node, REST)] = tuple((rest, rest) for rest in rests)
    return graph


def _totals(samples):
    totals = Counter()
    for stack, value in samples.items():
        for depth in range(len(stack) + 1):
            totals[stack[:depth]] += value
    return totals


def _ranked(sides):
    weights = Counter()
    for side in sides:
        weights |= _totals({stack: abs(value) for stack, value in side.items()})
    return sorted(filter(None, weights), key=lambda node: (-weights[node], len(node), node))


def naive_table(samples):
    """{function: (self, total)}"""
    names = {name for stack in samples for name in stack}
    return {
        name: (
            sum(value for stack, value in samples.items() if stack[-1:] == (name,)),
            sum(value for stack, value in samples.items() if name in stack),
        )
        for name in names
    }


def nodes_of(graph):
    """A FlameGraph in the form of `naive_flame`. Checks its layout on the way."""
    names, paths = graph.names.tolist(), [()]
    edges = {}
    for node in range(1, len(graph)):
        parent, name = graph.parent[node], graph.name[node]
        paths.append((*paths[parent], REST if name == REMAINDER else names[name]))
        assert graph.level_starts[len(paths[-1])] <= node < graph.level_starts[len(paths[-1]) + 1]
        edge = edges.get(parent, graph.left[:, parent] + graph.own[:, parent])
        assert graph.left[:, node].tolist() == edge.tolist()
        edges[parent] = edge + graph.total[:, node]
    order = [(len(path), [(name is REST, name) for name in path]) for path in paths]
    assert order == sorted(order)
    values = (
        zip(*pair, strict=True)
        for pair in zip(graph.total.T.tolist(), graph.own.T.tolist(), strict=True)
    )
    return dict(zip(paths, map(tuple, values), strict=True))


def samples_of(graph):
    """The {stack: value} that a whole graph stands for."""
    return {path: own for path, ((_, own),) in nodes_of(graph).items() if own}
