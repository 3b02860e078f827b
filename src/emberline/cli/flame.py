"""`emberline flame`: draw a flame graph."""

import click

from emberline.api.output import write_file
from emberline.api.samples import Samples
from emberline.cli.inputs import Inputs, by_option, input_options
from emberline.cli.terminal import Progress
from emberline.model.errors import InputError
from emberline.query.flame import DEFAULT_MAX_NODES
from emberline.query.svg import write_svg
from emberline.server.page.standalone import write_html

max_nodes_option = click.option(
    "--max-nodes",
    type=click.IntRange(1, (1 << 31) - 1),
    metavar="N",
    default=DEFAULT_MAX_NODES,
    help=f"Draw the N heaviest frames, and fold the rest.  [default: {DEFAULT_MAX_NODES}]",
)


@click.command()
@click.argument("sources", metavar="FILE...|QUERY", nargs=-1, required=True)
@click.option(
    "--output", "-o", metavar="FILE", required=True, help='An .svg or .html file, or "-".'
)
@max_nodes_option
@by_option
@input_options
def flame(sources: tuple[str, ...], output: str, max_nodes: int, inputs: Inputs) -> None:
    """Draw a flame graph, as SVG or as a page that holds every stack and works offline.

    \b
      emberline flame cpu.pprof -o cpu.svg
      emberline flame cpu.pprof -o cpu.html
      emberline flame '{service_name="shop"}' --focus checkout -o checkout.svg
    """
    if output != "-":
        check_picture_name(output)
    title = sources[0] if len(sources) == 1 else f"{len(sources)} files"
    with Progress() as progress:
        draw(inputs.samples(sources, progress), output, title, max_nodes)


def draw(samples: Samples, output: str, title: str, max_nodes: int) -> None:
    if is_page(output):
        with samples.select() as selection:
            picture = write_html([selection], title)
    else:
        kind, graph = samples.graph(max_nodes)
        picture = write_svg(graph, kind, "" if title == "-" else title)
    write_file(output, picture.encode())


def is_page(path: str) -> bool:
    return path.lower().endswith(".html")


def check_picture_name(path: str) -> None:
    if not path.lower().endswith(".svg") and not is_page(path):
        raise InputError(f"{path}: the name of a flame graph must end in .svg or .html")
