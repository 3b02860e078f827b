"""`emberline push`: send profile files to a server."""

import time
from collections.abc import Sequence
from dataclasses import replace

import click

from emberline.api.history import iso_time
from emberline.api.remote import Remote
from emberline.cli.server_address import ServerAddress, server_options
from emberline.cli.terminal import Progress, note, print_lines
from emberline.formats.detect import read_file
from emberline.model.errors import EmberlineError, InputError
from emberline.model.labels import SERVICE, make_labels
from emberline.model.times import calendar_time, parse_time
from emberline.query.words import printable

label_option = click.option(
    "--label", "labels", metavar="NAME=VALUE", multiple=True, help="A label; repeat for more."
)


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option("--service", metavar="NAME", required=True, help="The service that they are of.")
@label_option
@click.option(
    "--time",
    "when",
    metavar="TIME",
    help="When they were taken.  [default: each file's own time, or else now]",
)
@server_options
def push(
    files: tuple[str, ...],
    service: str,
    labels: tuple[str, ...],
    when: str | None,
    server: ServerAddress,
) -> None:
    """Send profile files to a server.

    Each file is stored whole or not at all, with all the types that `info` lists. The first that
    fails ends the command.

    \b
      emberline push cpu.pprof --service shop
      emberline push *.jfr --service billing --label version=1.4.2 --time now
    """
    remote, series = Remote(server.client()), series_labels(service, labels)
    given = None if when is None else parse_time(when, time.time_ns())
    if given is not None and not 0 < given < (1 << 63) - 1:
        raise InputError(f"--time: {when} is not between 1970 and 2262")
    for path in files:
        with Progress(f"pushing {path}"):
            kind, profile = read_file(path)
            # Files of these hold any mix of events, from which the server would guess a name.
            name = {"__name__": kind} if kind in ("jfr", "perf") else {}
            taken = given or calendar_time(profile.time) or time.time_ns()
            try:
                remote.push(replace(profile, time=taken), name | series)
            except EmberlineError as error:
                raise type(error)(f"{path}: {error}") from None
        print_lines([f"{path}: stored for {service} at {iso_time(taken)}"])
        if negative := int((profile.values < 0).any(axis=0).sum()):
            note(f"{path}: the server leaves out samples with a negative value: {negative:,} here")


def series_labels(service: str, texts: Sequence[str]) -> dict[str, str]:
    if not service:
        raise InputError("--service needs a name")
    pairs = [(SERVICE, service)]
    for text in texts:
        name, equals, value = text.partition("=")
        if not equals:
            raise InputError(f'--label: expected NAME=VALUE, found "{text}"')
        pairs.append((name, value))
    return {printable(name): printable(value) for name, value in make_labels(pairs)}
