"""`emberline backup`: copy a running server's store."""

from pathlib import Path

import click

from emberline.cli.server_address import ServerAddress, server_options
from emberline.cli.terminal import Progress, print_lines
from emberline.query.words import size
from emberline.store.backup import unpack_backup
from emberline.store.check import check


@click.command()
@click.argument("folder", type=click.Path(path_type=Path))
@server_options
def backup(folder: Path, server: ServerAddress) -> None:
    """Copy a running server's store, with its catalog and tokens, into a new FOLDER.

    The copy has all that was acknowledged before it began, and is verified. To restore it, serve
    it. A stopped store can be copied like any folder.

    \b
      emberline backup /backups/emberline-monday
      emberline serve --data /backups/emberline-monday
    """
    with Progress(f"copying to {folder}") as progress:
        with server.client().open("POST", "/api/v1/admin/backup") as stream:
            unpack_backup(stream, folder)
        progress.doing = f"verifying {folder}"
        found = check(folder)
    verdict = "DAMAGED" if found.problems else "verified"
    summary = f"{folder}: blocks: {found.blocks:,} ({size(found.bytes)}); {verdict}"
    print_lines([*found.problems, summary])
    if found.problems:
        raise SystemExit(1)
