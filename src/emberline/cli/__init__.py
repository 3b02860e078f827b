"""The command line: one thin file a command."""

import os
from importlib import import_module
from typing import Any

import click

from emberline.model.errors import EmberlineError

# `emberline NAME` is the click command NAME in cli/NAME.py, imported only when it is needed.
COMMANDS = [
    "backup",
    "check",
    "compact",
    "convert",
    "delete",
    "diff",
    "endpoints",
    "flame",
    "info",
    "migrate",
    "push",
    "query",
    "record",
    "requests",
    "serve",
    "status",
    "token",
    "trace",
    "view",
    "top",
]


class _Failure(click.ClickException):
    exit_code = 2


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        # NumPy's BLAS starts a thread a core when it loads, and nothing here multiplies matrices.
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        return getattr(import_module(f"{__name__}.{cmd_name}"), cmd_name)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly
        except (EmberlineError, OSError) as error:
            from emberline.query.words import printable

            # A message may quote a profile or a server.
            raise _Failure("\n".join(map(printable, str(error).split("\n")))) from None


@click.group(
    "emberline",
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="emberline", prog_name="emberline")
def main() -> None:
    """A continuous profiler with exact flame graphs over millions of stacks."""
