"""The options that say where a server's data is."""

from collections.abc import Callable
from typing import Any

import click

_Command = Callable[..., Any]

_CATALOG = click.option(
    "--catalog",
    metavar="URL|DIR",
    envvar="EMBERLINE_CATALOG",
    help="A bucket's catalog: postgresql://..., or a folder for SQLite (emberline-catalog).",
)


def data_options(command: _Command) -> _Command:
    """Gives the command `data` and `catalog`, of which it makes a Location."""
    return click.option(
        "--data",
        metavar="DIR|URL",
        default="emberline-data",
        show_default=True,
        envvar="EMBERLINE_DATA",
        show_envvar=True,
        help="The server's data folder, or s3://BUCKET/PREFIX.",
    )(_CATALOG(command))


def stopped_store_options(command: _Command) -> _Command:
    return click.option(
        "--data", metavar="DIR|URL", help="Work on this stopped store, and not on a server."
    )(_CATALOG(command))
