"""The page as one file that works offline.

It holds every stack, so that zooming, searching and the sandwich are as exact as with a server.
Names are inside base64, where no text can be taken for markup.
"""

import base64
import hashlib
import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace
from html import escape

import numpy as np
import orjson
from isal import igzip

from emberline.model.errors import LimitError
from emberline.query.flame import diff_graph, flame_graph
from emberline.query.selection import Selection
from emberline.server.page.answers import exact, lines_by_function, table_answer
from emberline.server.page.sources import content_policy, ui_files

_STYLES = ("styles/base.css", "styles/controls.css", "styles/profile.css")
# The only forms of import and export that the page's modules use.
_IMPORT = re.compile(r'^import (\{[^}]*\}) from "([^"]+)";$', re.MULTILINE)
_EXPORT = re.compile(r"^export ((?:async function|function|const|class) (\w+))", re.MULTILINE)


def write_html(sides: Sequence[Selection], title: str, max_nodes: int | None = None) -> str:
    """Of one selection, or of a baseline and another. Raises if there are too many nodes."""
    script = _bundle("offline/main.js")
    style = "".join(ui_files()[name].read_text("utf-8") for name in _STYLES)
    policy = content_policy(script=_digest(script), style=_digest(style), img="data:")
    icon = base64.b64encode(ui_files()["icon.svg"].read_bytes()).decode()
    data = (
        f'<script type="application/gzip" id="{name}">{_packed(content)}</script>'
        for name, content in _contents(sides, max_nodes).items()
    )
    return "\n".join(
        [
            '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">',
            f'<meta http-equiv="Content-Security-Policy" content="{policy}">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f"<title>{escape(title.encode(errors='replace').decode())}</title>",
            f'<link rel="icon" href="data:image/svg+xml;base64,{icon}">',
            f"<style>{style}</style>",
            "<body>\n<noscript>This page needs JavaScript.</noscript>",
            *data,
            f'<script type="module">{script}</script>\n',
        ]
    )


def _contents(sides: Sequence[Selection], max_nodes: int | None) -> dict[str, bytes]:
    """What ui/offline/source.js reads. Averages stay sums, so that no node is rounded."""
    sums = [replace(side, divisor=1) for side in sides]
    limit = max_nodes and max_nodes + 1
    graph = diff_graph(sums[0], sums[1], limit) if len(sums) > 1 else flame_graph(sums[0], limit)
    if max_nodes and len(graph) > max_nodes + 1:
        raise LimitError(
            f"an offline page holds every stack, and these make more than {max_nodes:,} nodes "
            "(--max-flame-nodes); select less, or export pprof for `emberline view`"
        )
    summary = {
        "names": graph.names.tolist(),
        "divisors": [exact(side.divisor) for side in sides],
        "table": table_answer(sides),
        "lines": list(lines_by_function(sides, None).items()),
    }
    return {
        "summary": orjson.dumps(summary, option=orjson.OPT_SERIALIZE_NUMPY),
        "children": np.bincount(graph.parent[1:], minlength=len(graph)).astype("<i4").tobytes(),
        "name": graph.name.astype("<i4").tobytes(),
        "own": graph.own.astype("<i8").tobytes(),
    }


def _bundle(entry: str) -> str:
    """A module and all that it imports as one script, each module in a scope of its own."""
    scopes: dict[str, str] = {}

    def add(path: str) -> None:
        def link(found: re.Match[str]) -> str:
            target = posixpath.normpath(posixpath.join(posixpath.dirname(path), found[2]))
            if target not in scopes:
                add(target)
            return f'const {found[1]} = modules["{target}"];'

        source = _IMPORT.sub(link, ui_files()[path].read_text("utf-8"))
        exports = ", ".join(name for _, name in _EXPORT.findall(source))
        body = _EXPORT.sub(r"\1", source)
        scopes[path] = f'modules["{path}"] = (() => {{\n{body}return {{ {exports} }};\n}})();\n'

    add(entry)
    return "const modules = {};\n" + "".join(scopes.values())


def _packed(content: bytes) -> str:
    return base64.b64encode(igzip.compress(content, mtime=0)).decode()


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
