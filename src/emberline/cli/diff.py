"""`emberline diff`: what changed between two profiles, and a gate for CI."""

from dataclasses import replace
from typing import Any

import click

from emberline.api.output import write_file
from emberline.api.samples import both_graph
from emberline.cli.diff_report import Report
from emberline.cli.flame import check_picture_name, is_page, max_nodes_option
from emberline.cli.inputs import Inputs, by_option, input_options, is_query
from emberline.cli.terminal import Progress, json_option, print_json, print_lines
from emberline.cli.top import limit_option
from emberline.model.errors import InputError
from emberline.model.query import Requests
from emberline.query.compare import compare
from emberline.query.files import select_profiles
from emberline.query.svg import write_svg
from emberline.server.page.standalone import write_html


class _Percent(click.ParamType):  # type: ignore[type-arg]
    name = "percent"

    def convert(
        self, value: Any, param: click.Parameter | None, ctx: click.Context | None
    ) -> float:
        return click.FloatRange(0).convert(value.removesuffix("%"), param, ctx)


@click.command()
@click.argument("base")
@click.argument("new", required=False)
@click.option("--absolute", is_flag=True, help="Compare values, not shares of the whole.")
@click.option(
    "--fail-above",
    type=_Percent(),
    help="Exit with 1 if a function grew by more than this much of the whole, and beyond noise.",
)
@limit_option
@by_option
@json_option
@click.option("--markdown", is_flag=True, help="Print Markdown, for a pull request.")
@click.option(
    "--output", "-o", metavar="FILE", help="Also draw both sides in an .svg or .html file."
)
@max_nodes_option
@click.option("--base-from", metavar="TIME", help="If the base's range starts elsewhere.")
@click.option("--base-until", metavar="TIME", help="If it ends elsewhere.")
@input_options
def diff(
    base: str,
    new: str | None,
    absolute: bool,
    fail_above: float | None,
    limit: int,
    as_json: bool,
    markdown: bool,
    output: str | None,
    max_nodes: int,
    base_from: str | None,
    base_until: str | None,
    inputs: Inputs,
) -> None:
    """Show what changed from BASE to NEW, each a file or a query.

    A change is in percent of the whole: a function that goes from 10% of the profile to 16% has
    grown by 6. Shares do not depend on how long each side ran. If both did the same work on the
    same machine, --absolute also sees everything getting slower at once.

    One query alone, with a range of durations, compares those requests with the rest.

    \b
      emberline diff main.pprof branch.pprof -o diff.svg
      emberline diff main.pprof branch.pprof --fail-above 3 --markdown >> "$GITHUB_STEP_SUMMARY"
      emberline diff '{version="1.4"}' '{version="1.5"}' --from now-1d
      emberline diff '{}' '{}' --base-from now-25h --base-until now-24h
      emberline diff '{service_name="shop"}' --endpoint 'GET /cart' --min-duration 80ms
    """
    if as_json and markdown:
        raise InputError("give either --json or --markdown")
    if base == new == "-":
        raise InputError("only one side can be standard input")
    if output is not None:
        check_picture_name(output)
    of_base = replace(inputs, start=base_from or inputs.start, end=base_until or inputs.end)
    if new is None:
        requests, new = inputs.requests, base
        if requests is None or requests == Requests(endpoint=requests.endpoint):
            raise click.UsageError("give NEW, or else --min-duration or --max-duration")
        of_base = replace(of_base, requests=replace(requests, rest=True))
    if is_query(base) and not is_query(new):
        inputs = replace(inputs, start=None, end=None, requests=None)
    if is_query(new) and not is_query(base):
        of_base = replace(inputs, start=base_from, end=base_until, requests=None)
    with Progress() as progress:
        before = list(of_base.samples([base], progress).profiles())
        names_its_type = is_query(new) and not new.lstrip().startswith("{")
        if inputs.type_name is None and not names_its_type:
            inputs = replace(inputs, type_name=before[0].types[before[0].default_type].name)
        after = list(inputs.samples([new], progress).profiles())
        comparison = compare(before, after, absolute)
        report = Report(comparison, fail_above, limit or None, inputs.view.by)
        if output is not None and is_page(output):
            sides = [select_profiles(before), select_profiles(after)]
            write_file(output, write_html(sides, f"{base} → {new}").encode())
        elif output is not None:
            kind, graph = both_graph(before, after, max_nodes)
            write_file(output, write_svg(graph, kind, f"{base} → {new}").encode())
    if as_json:
        print_json(report.json())
    else:
        print_lines(report.markdown() if markdown else report.text())
    if report.regressions:
        raise SystemExit(1)
