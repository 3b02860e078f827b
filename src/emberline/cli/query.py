"""`emberline query`: where a server's services spend their time."""

import click

from emberline.cli.inputs import Inputs, by_option, input_options
from emberline.cli.terminal import Progress, json_option
from emberline.cli.top import limit_option, print_top


@click.command()
@click.argument("text", metavar="[SERVICE|QUERY]", default="")
@limit_option
@by_option
@json_option
@input_options
def query(text: str, limit: int, as_json: bool, inputs: Inputs) -> None:
    """Show the functions that cost the most on a server.

    With no argument, it covers the CPU time of every service in the last hour.

    \b
      emberline query
      emberline query shop --from now-1d --type alloc_space
      emberline query '{service_name="shop", region=~"eu-.*"}' --json
    """
    with Progress() as progress:
        found = inputs.queried(text, progress).top(limit or None)
    print_top(found, inputs.view.by, as_json)
