"""`emberline convert`: write profiles in another format."""

import sys

import click

from emberline.api.output import FORMATS, format_of, write_profile
from emberline.cli.inputs import Inputs, input_options
from emberline.cli.terminal import Progress
from emberline.model.errors import InputError


@click.command()
@click.argument("sources", metavar="FILE...|QUERY", nargs=-1, required=True)
@click.option("--output", "-o", metavar="FILE", default="-", help="[default: standard output]")
@click.option(
    "--format",
    "format_name",
    type=click.Choice(list(FORMATS)),
    help="[default: by the file's name]",
)
@input_options
def convert(sources: tuple[str, ...], output: str, format_name: str | None, inputs: Inputs) -> None:
    """Write profiles as pprof, folded stacks or speedscope.

    One file written as pprof keeps all its types and labels. In every other case the result has
    one type, summed by stack.

    \b
      emberline convert recording.jfr -o recording.pprof
      emberline convert cpu-*.pprof --format folded | grep parse
      emberline convert '{service_name="shop"}' --from now-1d -o shop.speedscope.json
    """
    if output == "-" and format_name is None:
        raise InputError("give a file with --output, or a --format for standard output")
    format_name = format_of(output, format_name)
    if output == "-" and format_name == "pprof" and sys.stdout.isatty():
        raise InputError("pprof is binary: give a file with --output, or use a pipe")
    with Progress() as progress:
        profile = inputs.samples(sources, progress).merged()
    write_profile(profile, output, format_name)
