"""The page's source files, as installed."""

from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable


@cache
def ui_files() -> dict[str, Traversable]:
    """By path under ui/. Only these are ever served, so no path can lead elsewhere."""
    found = {}
    folders = [("", files("emberline.server").joinpath("ui"))]
    for prefix, folder in folders:
        for entry in folder.iterdir():
            if entry.is_dir():
                folders.append((f"{prefix}{entry.name}/", entry))
            else:
                found[prefix + entry.name] = entry
    return found


def content_policy(**sources: str) -> str:
    """A Content-Security-Policy that allows only these, and no markup made from strings."""
    allowed = [f"{kind}-src {source}" for kind, source in sources.items()]
    refused = ["base-uri 'none'", "form-action 'none'", "require-trusted-types-for 'script'"]
    return "; ".join(["default-src 'none'", *allowed, *refused])
