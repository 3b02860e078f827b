"""Options that are also EMBERLINE_* variables, and those that size a store."""

from collections.abc import Callable
from typing import Any

import click

from emberline.model.errors import InputError
from emberline.model.sizes import parse_size
from emberline.model.times import parse_duration

Command = Callable[..., None]
Decorator = Callable[[Command], Command]


class Parsed(click.ParamType):  # type: ignore[type-arg]
    def __init__(self, name: str, parse: Callable[[str], object]) -> None:
        self.name = name
        self._parse = parse

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            parsed = self._parse(value)
        except InputError as error:
            self.fail(str(error), param, ctx)
        return parsed or self.fail("it must be more than 0", param, ctx)


DURATION = Parsed("duration", parse_duration)
SIZE = Parsed("size", parse_size)
COUNT = click.IntRange(1, (1 << 31) - 1)


def flag(name: str, kind: Any, default: object, meaning: str, **more: Any) -> Decorator:
    if default is not None:
        more.update(default=default, show_default=True)
    variable = "EMBERLINE_" + name.upper().replace("-", "_")
    metavar = "N" if kind is COUNT else None
    return click.option(
        f"--{name}", type=kind, metavar=metavar, envvar=variable, help=meaning, **more
    )


def store_flags(command: Command) -> Command:
    """Gives the command `memory`, `retention` and `max_disk`."""
    memory = flag("memory", SIZE, "1GiB", "For recent data, caches and requests, together.")
    retention = flag("retention", DURATION, None, "Delete data older than this, such as 30d.")
    disk = flag("max-disk", SIZE, None, "Delete the oldest data to stay under this, such as 50GiB.")
    return memory(retention(disk(command)))
