"""`emberline check`: verify a stopped store."""

from importlib import import_module
from typing import Any

import click

from emberline.api.history import iso_time
from emberline.cli.data_folder import data_options
from emberline.cli.terminal import Progress, print_lines
from emberline.cluster.location import Location, needing_extra
from emberline.query.words import size
from emberline.store import check as folder_checks


@click.command()
@data_options
@click.option(
    "--rebuild-catalog", is_flag=True, help="First make a new catalog from the manifests."
)
@click.option(
    "--drop-damaged",
    is_flag=True,
    help="Remove damaged and set-aside blocks. Their profiles are lost.",
)
def check(data: str, catalog: str | None, rebuild_catalog: bool, drop_damaged: bool) -> None:
    """Verify every checksum of a stopped store. Exits with 1 if anything is damaged.

    \b
      emberline check --data /var/lib/emberline
      emberline check --rebuild-catalog
    """
    location = Location(data, catalog)
    checks: Any = folder_checks
    place = location if location.is_bucket else location.folder
    if location.is_bucket:
        with needing_extra():
            checks = import_module("emberline.cluster.check")
    with Progress(f"checking {data}"):
        if rebuild_catalog:
            checks.rebuild_catalog(place)
        found = checks.check(place)
    if drop_damaged and (found.damaged_blocks or found.set_aside):
        checks.drop_blocks(place, found)
        print_lines(
            f"dropped block {one.id}: {one.service}, {iso_time(one.start)} to {iso_time(one.end)}"
            for one in found.damaged_blocks
        )
        print_lines(f"dropped block {block}, which was set aside" for block in found.set_aside)
        found = checks.check(place)
    verdict = f"{len(found.problems)} damaged" if found.problems else "all sound"
    counted = f"blocks: {found.blocks:,} ({size(found.bytes)}); log records: {found.log_records:,}"
    advice = ["Restore the damaged blocks from a backup, or give them up with --drop-damaged."]
    print_lines(
        [
            *found.problems,
            f"{counted}; {verdict}",
            *advice[: len(found.damaged_blocks + found.set_aside)],
        ]
    )
    if found.problems:
        raise SystemExit(1)
