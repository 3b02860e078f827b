"""A flame graph as an SVG picture. It has no script, so it shows wherever an image does."""

import zlib
from html import escape
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from emberline.model.profile import SampleType
from emberline.query.words import amount, percent, printable
from emberline.tree.flame import REMAINDER, ROOT, FlameGraph

_WIDTH, _MARGIN, _HEADING, _ROW = 1200, 10, 30, 18
_CHARACTER = 7.25  # the width of one, at the font's size
_NARROWEST = 0.05
_GREY = "#d9d9d9"


def write_svg(graph: FlameGraph, kind: SampleType, title: str = "") -> str:
    """The root is at the top. A frame's tooltip has its whole name and its values.

    A graph of two sides is as wide as both together; red has grown in share, and blue shrunk.
    """
    left, width = _places(graph)
    shown = np.flatnonzero(width >= _NARROWEST)
    depths = np.searchsorted(graph.level_starts, shown, side="right") - 1
    height = _HEADING + _ROW * (int(depths.max()) + 1) + _MARGIN
    names, wholes = graph.names.tolist(), graph.total[:, 0].tolist()
    flags = {ROOT: "total", REMAINDER: "(smaller frames)"}
    heading = f"{kind.name}: {' → '.join(amount(whole, kind) for whole in wholes)}"
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{height}" '
        f'viewBox="0 0 {_WIDTH} {height}" style="max-width:100%;height:auto" '
        'font-family="ui-monospace,Menlo,Consolas,monospace" font-size="12" fill="#1a1a1a">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        f'<text x="{_MARGIN}" y="20" font-size="14">'
        f"{_text(f'{title} · {heading}' if title else heading)}</text>",
    ]
    for node, depth in zip(shown.tolist(), depths.tolist(), strict=True):
        index, totals = int(graph.name[node]), graph.total[:, node].tolist()
        name = printable(flags.get(index) or names[index])
        values = " → ".join(
            f"{amount(total, kind)} ({percent(total, whole)})"
            for total, whole in zip(totals, wholes, strict=True)
        )
        fill = _GREY if index in flags else _colour(name, totals, wholes)
        x, y = _MARGIN + left[node], _HEADING + _ROW * depth
        label = _shortened(name, int((width[node] - 6) / _CHARACTER))
        lines.append(
            f"<g><title>{_text(name)}: {values}</title>"
            f'<rect x="{x:.2f}" y="{y}" width="{max(width[node] - 0.5, width[node] / 2):.2f}" '
            f'height="{_ROW - 1}" fill="{fill}"/>'
            + (label and f'<text x="{x + 3:.2f}" y="{y + 13}">{_text(label)}</text>')
            + "</g>"
        )
    return "\n".join([*lines, "</svg>\n"])


def _places(graph: FlameGraph) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
    """Each node's left edge and width, in pixels. Children never outgrow their parent."""
    is_signed = (graph.own < 0).any() or (graph.weight > graph.total.max(axis=0)).any()
    width = graph.weight.astype(float) if is_signed else graph.total.sum(axis=0, dtype=float)
    width *= (_WIDTH - 2 * _MARGIN) / (width[0] or 1)
    width[0] = _WIDTH - 2 * _MARGIN
    left = np.zeros(len(graph))
    for start, end in pairwise(graph.level_starts[1:].tolist()):
        parent, level = graph.parent[start:end], width[start:end]
        _, first, family = np.unique(parent, return_index=True, return_inverse=True)
        together = np.bincount(family, level)[family]
        level *= width[parent] / np.maximum(together, width[parent]).clip(1e-300)
        before = np.cumsum(level) - level
        left[start:end] = left[parent] + before - before[first][family]
    return left, width


def _colour(name: str, totals: list[int], wholes: list[int]) -> str:
    if len(totals) == 1:
        shade = zlib.crc32(name.encode())
        return f"#{235 + shade % 21:02x}{125 + (shade >> 8) % 90:02x}{60 + (shade >> 16) % 50:02x}"
    base, new = (abs(total / (whole or 1)) for total, whole in zip(totals, wholes, strict=True))
    pale = 232 - round(120 * abs(new - base) / (max(base, new) or 1))
    return f"#e8{pale:02x}{pale:02x}" if new > base else f"#{pale:02x}{(pale + 232) // 2:02x}e8"


def _shortened(name: str, room: int) -> str:
    if room < 3:
        return ""
    return name if len(name) <= room else name[: room - 1] + "…"


def _text(text: str) -> str:
    return escape(printable(text), quote=False)
