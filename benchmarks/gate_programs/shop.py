"""Fixed work in the standard library. `python shop.py PERCENT` makes `parse` so much slower."""

import ast
import difflib
import html.parser
import pprint
import sys
import textwrap
import tomllib
from fractions import Fraction

ORDERS = [{"id": n, "items": [f"item {n * m}" for m in range(6)]} for n in range(30)]
TEXT = pprint.pformat(ORDERS)
TOML = "".join(f'[order{n}]\nprice = {n}.5\nitems = ["a", "b"]\n' for n in range(6))


def parse(times: int) -> None:
    for _ in range(times):
        tomllib.loads(TOML)


def render() -> None:
    textwrap.fill(pprint.pformat(ORDERS), 40)
    ast.unparse(ast.parse(TEXT))


def reconcile() -> None:
    difflib.SequenceMatcher(None, TEXT[:900], TEXT[300:1200]).ratio()
    sum(Fraction(n, n + 1) for n in range(500))


def scrape() -> None:
    html.parser.HTMLParser().feed('<p class="a">text <b>bold</b></p>' * 100)


if __name__ == "__main__":
    for _ in range(200):
        parse(10 + int(sys.argv[1]) // 10)
        render()
        reconcile()
        scrape()
