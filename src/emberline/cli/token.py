"""`emberline token`: make, list and revoke the server's tokens."""

from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

import click

from emberline.cli.data_folder import data_options
from emberline.cli.terminal import print_lines, table_lines
from emberline.cluster.location import Location
from emberline.model.errors import InputError
from emberline.model.times import SECOND
from emberline.server.access import ACCESS_FILE, Scope, Tokens, open_access
from emberline.store.database import Database


@click.group()
def token() -> None:
    """Make, list and revoke the server's tokens.

    A server with a token asks every client for one. Changes reach a running server at once.
    """


@token.command()
@click.argument("name")
@click.option(
    "--scope",
    "scopes",
    type=click.Choice([scope.value for scope in Scope]),
    multiple=True,
    required=True,
    help="What it may do; repeat for more than one. Admin includes read and write.",
)
@click.option("--tenant", help="The only tenant that it reaches.")
@data_options
def create(
    name: str, scopes: tuple[str, ...], tenant: str | None, data: str, catalog: str | None
) -> None:
    """Make a token and print it. Only its hash is kept, so it is shown this once.

    \b
      emberline token create agents --scope write
      emberline token create grafana --scope read --tenant payments
    """
    with closing(open_access(Location(data, catalog).access())) as database:
        click.echo(Tokens(database).create(name, map(Scope, scopes), tenant))


@token.command("list")
@data_options
def list_tokens(data: str, catalog: str | None) -> None:
    """Show each token's name, scopes, tenant and age."""
    rows = [("NAME", "SCOPES", "TENANT", "CREATED")]
    with closing(open_access(_existing(Location(data, catalog)))) as database:
        for known in Tokens(database).all():
            created = datetime.fromtimestamp(known.created // SECOND, UTC)
            scopes = ",".join(known.scopes)
            rows.append((known.name, scopes, known.tenant or "any", f"{created:%Y-%m-%dT%H:%MZ}"))
    print_lines(table_lines(rows, 0))


@token.command()
@click.argument("name")
@data_options
def revoke(name: str, data: str, catalog: str | None) -> None:
    """Delete a token."""
    with closing(open_access(_existing(Location(data, catalog)))) as database:
        Tokens(database).revoke(name)


def _existing(location: Location) -> Path | Database:
    if not (location.is_shared or (location.folder / ACCESS_FILE).exists()):
        raise InputError(
            f"{location.folder}: there are no tokens here; is this the server's --data folder?"
        )
    return location.access()
