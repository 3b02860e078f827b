"""What the commands about spans share."""

from typing import Any

import click

from emberline.api.history import choose_type
from emberline.api.remote import Remote, range_parameters
from emberline.cli.inputs import Inputs
from emberline.cli.terminal import Progress
from emberline.model.errors import InputError
from emberline.model.profile import SampleType
from emberline.query.words import amount

_TIME = SampleType("duration", "nanoseconds")

type_option = click.option(
    "--type", "type_name", metavar="TYPE", help="Whose samples to count.  [default: CPU time]"
)


def ask_about_requests(route: str, service: str, limit: int, inputs: Inputs) -> dict[str, Any]:
    if "{" in service:
        raise InputError("expected a service's name; requests are not chosen by a selector")
    history, query, type_name = inputs.question(service)
    assert isinstance(history, Remote)
    parameters = {"service": service, "limit": limit, **range_parameters(query)}
    with Progress("waiting for the server"):
        if type_name:
            parameters["type"] = str(choose_type(history.types(query), type_name))
        return history.client.get(route, parameters)


def duration(nanoseconds: int) -> str:
    return amount(nanoseconds, _TIME)


def sampled(figures: dict[str, Any], answer: dict[str, Any]) -> tuple[str, str]:
    """The cells for how many samples there are, and for their value."""
    count = "-" if figures["samples"] is None else f"{figures['samples']:,}"
    return count, amount(figures["value"], SampleType(answer["type"], answer["unit"]))
