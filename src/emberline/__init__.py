"""Emberline: a continuous profiler with exact flame graphs.

`read` files, `open_store` or `connect` to a server, and ask each the same questions:

    emberline.read("cpu.pprof").select().top(10)
    emberline.connect().select("shop", start="now-1h").flame_graph()
"""

from typing import TYPE_CHECKING

from emberline.model.errors import EmberlineError

__all__ = [
    "Diff",
    "EmberlineError",
    "FlameGraph",
    "Selection",
    "Source",
    "connect",
    "open_store",
    "read",
]

if TYPE_CHECKING:
    from emberline.api.answers import Diff, FlameGraph, Selection
    from emberline.api.sources import Source, connect, open_store, read
else:
    # Every command imports this package, so the rest loads on first use.

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'emberline' has no attribute {name!r}")
        from emberline.api import answers, sources

        return getattr(sources, name, None) or getattr(answers, name)

    def __dir__() -> list[str]:
        return sorted({*__all__, *globals()})
