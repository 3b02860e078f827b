"""The page's questions about a profile: of the store or of files, alone or against a baseline."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from isal import igzip
from starlette.responses import Response

from emberline.formats.folded_writer import write_folded
from emberline.formats.pprof_writer import write_pprof
from emberline.model.errors import InputError
from emberline.query.export import export
from emberline.query.flame import around, check_comparable, diff_graph, flame_graph, inverted
from emberline.query.selection import Selection
from emberline.query.stored import select
from emberline.query.svg import write_svg
from emberline.query.table import matched_total
from emberline.server.call import Call, json_response
from emberline.server.page import answers
from emberline.server.page.standalone import write_html
from emberline.server.parameters import Parameters
from emberline.tree.flame import FlameGraph


def graph(call: Call) -> Response:
    with _selected(call) as (given, sides):
        return json_response(answers.heading(sides) | answers.graph_columns(_graph(given, sides)))


def table(call: Call) -> Response:
    with _selected(call) as (_, sides):
        return json_response(answers.table_answer(sides))


def match(call: Call) -> Response:
    with _selected(call) as (given, sides):
        regex = "(?i)" + given.text("regex")
        matched = [answers.exact(matched_total(side, regex)) for side in sides]
        return json_response(answers.heading(sides) | {"matched": matched})


def lines(call: Call) -> Response:
    with _selected(call) as (given, sides):
        name = given.text("function", "")
        found = answers.lines_by_function(sides, name).get(name, [])
        return json_response(answers.heading(sides) | {"lines": found})


def download(call: Call) -> Response:
    """An SVG is of the graph as zoomed. Every other format has the whole selection."""
    with _selected(call) as (given, sides):
        wanted = given.choice("format", "pprof", "folded", "svg", "html")
        title = given.text("query", "")
        if wanted == "svg":
            zoomed = _graph(given, sides).under(given.all("path"))
            body = write_svg(zoomed, sides[-1].type, title).encode()
        elif wanted == "html":
            body = write_html(sides, title or "Profile", call.limits.max_flame_nodes).encode()
        elif len(sides) > 1:
            raise InputError(f"{wanted} holds one profile, and not a comparison")
        elif wanted == "folded":
            body = write_folded(export(sides[0]))
        else:
            body = igzip.compress(write_pprof(export(sides[0])), mtime=0)
    # Never shown under this origin, whatever it holds.
    headers = {"content-disposition": "attachment"}
    return Response(body, headers=headers, media_type="application/octet-stream")


@contextmanager
def _selected(call: Call) -> Iterator[tuple[Parameters, list[Selection]]]:
    """A side is `file` and `type`, or a query. The baseline's names start with `base_`."""
    given = Parameters(call)
    has_base = "base_file" in given or "base_query" in given
    with ExitStack() as held:
        sides = []
        for prefix in ("base_", "") if has_base else ("",):
            if ids := given.all(f"{prefix}file"):
                type_name = given.text(f"{prefix}type", "") or None
                selection = call.context.shelf.select(call.tenant, ids, type_name)
                sides.append(replace(selection, cancel=call.cancel))
            else:
                query = given.query(prefix)
                sides.append(held.enter_context(select(call.store, query, call.cancel)))
        check_comparable(sides[0], sides[-1])
        yield given, sides


def _graph(given: Parameters, sides: Sequence[Selection]) -> FlameGraph:
    shape = given.choice("shape", "down", "inverted", "callers", "callees")
    zoom = given.max_nodes(), given.all("path"), given.count("skip", 0)
    base, new = sides[0] if len(sides) > 1 else None, sides[-1]
    if shape in ("callers", "callees"):
        name = given.text("function", "")
        return around(new, name, *zoom, to_callers=shape == "callers", base=base)
    if base is not None:
        return diff_graph(base, new, *zoom, invert=shape == "inverted")
    return inverted(new, *zoom) if shape == "inverted" else flame_graph(new, *zoom)
