"""What a command reads: files, or a query for a server."""

import os
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import wraps
from typing import TYPE_CHECKING, Any

import click

from emberline.api.samples import FileSamples, Samples
from emberline.cli.server_address import Command, ServerAddress, server_options
from emberline.cli.terminal import Progress, note
from emberline.formats.detect import read_file
from emberline.model.columns import INT64_MAX
from emberline.model.errors import InputError
from emberline.model.profile import Profile
from emberline.model.query import Query, Requests
from emberline.model.times import parse_duration, parse_time
from emberline.query.views import View

if TYPE_CHECKING:
    from emberline.api.history import History

by_option = click.option(
    "--by",
    type=click.Choice(["function", "line", "file"]),
    default="function",
    show_default=True,
    help="What to tell frames apart by.",
)


def range_options(command: Command) -> Command:
    """Adds --from and --until, which the command gets as `start` and `end`."""
    start = click.option(
        "--from",
        "start",
        metavar="TIME",
        help="Where a query's range starts: now-15m, 2026-01-31T12:00Z.  [default: now-1h]",
    )
    end = click.option("--until", "end", metavar="TIME", help="Where it ends.  [default: now]")
    return start(end(command))


def request_options(command: Command) -> Command:
    """Adds the options that choose requests, which the command gets as `requests`."""

    @click.option("--endpoint", metavar="NAME", help="Only the requests whose span has this name.")
    @click.option("--min-duration", metavar="DURATION", help="Only requests from this long: 80ms.")
    @click.option("--max-duration", metavar="DURATION", help="Only requests shorter than this.")
    @wraps(command)
    def with_requests(
        endpoint: str | None, min_duration: str | None, max_duration: str | None, **rest: Any
    ) -> None:
        requests = Requests(
            endpoint=endpoint or None,
            min_duration=parse_duration(min_duration) if min_duration else 0,
            max_duration=parse_duration(max_duration) if max_duration else INT64_MAX,
        )
        command(requests=requests if endpoint or min_duration or max_duration else None, **rest)

    return with_requests


def input_options(command: Command) -> Command:
    """Adds the options that say which samples are meant, which the command gets as `inputs`."""

    @click.option("--type", "type_name", metavar="TYPE", help="One of those that `info` lists.")
    @click.option("--focus", metavar="REGEX", help="Keep only stacks with a matching function.")
    @click.option("--ignore", metavar="REGEX", help="Leave out stacks with a matching function.")
    @range_options
    @request_options
    @server_options
    @wraps(command)
    def with_inputs(**given: Any) -> None:
        by = given.pop("by", "function")
        view = View(focus=given.pop("focus"), ignore=given.pop("ignore"), by=by)
        names = ("server", "type_name", "start", "end", "requests")
        own = {name: given.pop(name) for name in names}
        command(inputs=Inputs(view=view, **own), **given)

    return with_inputs


def is_query(argument: str) -> bool:
    return "{" in argument and not os.path.lexists(argument)


@dataclass(frozen=True, kw_only=True)
class Inputs:
    server: ServerAddress
    type_name: str | None = None
    start: str | None = None
    end: str | None = None
    requests: Requests | None = None
    view: View = field(default_factory=View)
    now: int = field(default_factory=time.time_ns)

    def samples(self, arguments: Sequence[str], progress: Progress) -> Samples:
        """Of one query, or of files, which are read one at a time when a question is asked."""
        if any(map(is_query, arguments)):
            if len(arguments) > 1:
                raise InputError("give either files or one query, in quotes")
            return self.queried(arguments[0], progress)
        self.refuse_range()
        files = FileSamples(lambda: read_each(arguments, progress), self.type_name)
        return files.viewed(self.view)

    def queried(self, text: str, progress: Progress) -> Samples:
        history, query, type_name = self.question(text)
        progress.doing = "waiting for the server"
        samples = history.select(query, type_name).viewed(self.view)
        if behind := samples.behind():
            note(f"the rest: {behind}" if self.requests and self.requests.rest else behind)
        return samples

    def question(self, text: str) -> tuple["History", "Query", str | None]:
        """The server, what to ask it, and the name of the type if one is given."""
        from emberline.api.history import parse_query
        from emberline.api.remote import Remote

        type_name, selector = parse_query(text, self.type_name)
        start = parse_time(self.start or "now-1h", self.now)
        end = parse_time(self.end or "now", self.now)
        query = Query(selector=selector, start=start, end=end, requests=self.requests)
        return Remote(self.server.client()), query, type_name

    def refuse_range(self) -> None:
        if self.start or self.end:
            raise InputError("a time range is for a query; a file is always read whole")
        if self.requests:
            raise InputError("requests are chosen in a query; a file has none")


def read_each(paths: Sequence[str], progress: Progress) -> Iterator[tuple[str, Profile]]:
    for number, path in enumerate(paths, 1):
        progress.doing = f"reading {number} of {len(paths)}: {path}"
        yield path, read_file(path)[1]
    progress.doing = "working"
