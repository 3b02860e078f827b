"""`emberline flame`: draw a flame graph."""

import click

from emberline.api.output import write_file
from emberline.cli.inputs import Inputs, by_option, input_options
from emberline.cli.terminal import Progress
from emberline.model.errors import InputError
from emberline.query.flame import DEFAULT_MAX_NODES
from emberline.query.svg import write_svg

max_nodes_option = click.option(
    "--max-nodes",
    type=click.IntRange(1, (1 << 31) - 1),
    metavar="N",
    default=DEFAULT_MAX_NODES,
    help=f"Draw the N heaviest frames, and fold the rest.  [default: {DEFAULT_MAX_NODES}]",
)


@click.command()
@click.argument("sources", metavar="FILE...|QUERY", nargs=-1, required=True)
@click.option("--output", "-o", metavar="FILE", required=True, help='An .svg file, or "-".')
@max_nodes_option
@by_option
@input_options
def flame(sources: tuple[str, ...], output: str, max_nodes: int, inputs: Inputs) -> None:
    """Draw a flame graph.

    \b
      emberline flame cpu.pprof -o cpu.svg
      emberline flame '{service_name="shop"}' --focus checkout -o checkout.svg
    """
    if output != "-":
        check_picture_name(output)
    with Progress() as progress:
        kind, graph = inputs.samples(sources, progress).graph(max_nodes)
    title = sources[0] if len(sources) == 1 else f"{len(sources)} files"
    write_file(output, write_svg(graph, kind, "" if title == "-" else title).encode())


def check_picture_name(path: str) -> None:
    if not path.lower().endswith(".svg"):
        raise InputError(f"{path}: the name of a flame graph must end in .svg")
