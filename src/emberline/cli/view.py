"""`emberline view`: the page, for files."""

import os
import signal
import sys
import tempfile
import threading
import webbrowser
from pathlib import Path

import click

from emberline.formats.detect import read_file
from emberline.model.errors import InputError
from emberline.model.limits import FILE_LIMITS
from emberline.server.options import Address, ServerOptions

# Only a ceiling: a user's own files may take what the machine has.
_MEMORY = 1 << 40


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1)
@click.option(
    "--port", type=click.IntRange(0, 65535), default=0, metavar="N", help="By default, a free one."
)
@click.option("--no-browser", is_flag=True, help="Only print the page's address.")
def view(files: tuple[str, ...], port: int, no_browser: bool) -> None:
    """Explore profile files in a browser.

    Several files are added up; the page can also show each, or compare two. More can be dropped
    on it. It is served on loopback until Ctrl-C.

    \b
      emberline view cpu.pprof
      emberline view before.jfr after.jfr
    """
    from emberline.server.page.routes import FILE_ROUTES
    from emberline.server.page.shelf import OpenedFile
    from emberline.server.serving import Server
    from emberline.store.options import StoreOptions

    opened = [OpenedFile(str(at), path, *read_file(path)) for at, path in enumerate(files, 1)]
    for file in opened:
        if not file.profile.types:
            raise InputError(f"{file.name}: the profile has no sample types")
    options = ServerOptions(listen=Address("127.0.0.1", port))
    store_options = StoreOptions(memory=_MEMORY, limits=FILE_LIMITS, background=False)
    with (
        tempfile.TemporaryDirectory(prefix="emberline-view-") as unused,
        Server(Path(unused), options, store_options, FILE_ROUTES) as server,
    ):
        server.context.shelf.given = opened

        def announce() -> None:
            click.echo(f"The page is at {server.url}/ (Ctrl-C stops it)")
            if not no_browser and _has_display():
                threading.Thread(target=webbrowser.open, args=(server.url,), daemon=True).start()

        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: server.stop())
        server.run(announce)


def _has_display() -> bool:
    """Without one, `webbrowser` would give the terminal to a text browser."""
    named = any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
    return named or sys.platform in ("darwin", "win32")
