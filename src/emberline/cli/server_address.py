"""The options that every command for a server shares."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from emberline.api.client import Client

Command = Callable[..., None]


@dataclass(frozen=True)
class ServerAddress:
    url: str
    token: str | None = field(repr=False)
    tenant: str | None

    def client(self) -> "Client":
        from emberline.api.client import Client  # a command on files never pays for HTTP

        return Client(self.url, self.token, self.tenant)


def server_options(command: Command) -> Command:
    """Adds --server, --token and --tenant, which the command gets as `server: ServerAddress`."""

    @_option("server", "URL", "The server.", default="http://127.0.0.1:4040", show_default=True)
    @_option("token", "TOKEN", "For a server that asks for one.")
    @_option("tenant", "NAME", "For a server that keeps tenants apart.")
    @wraps(command)
    def with_server(server: str, token: str | None, tenant: str | None, **rest: Any) -> None:
        command(server=ServerAddress(server, token, tenant), **rest)

    return with_server


def _option(name: str, metavar: str, meaning: str, **more: Any) -> Callable[[Command], Command]:
    variable = f"EMBERLINE_{name.upper()}"
    return click.option(
        f"--{name}", metavar=metavar, envvar=variable, show_envvar=True, help=meaning, **more
    )
