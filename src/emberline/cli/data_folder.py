"""The option that every command on a server's files shares."""

from pathlib import Path

import click

data_option = click.option(
    "--data",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    default="emberline-data",
    show_default=True,
    envvar="EMBERLINE_DATA",
    show_envvar=True,
    help="The server's data folder.",
)

stopped_store_option = click.option(
    "--data",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Work on this stopped store, and not on a server.",
)
