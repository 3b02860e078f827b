"""`emberline delete`: remove profiles for good."""

import time

import click

from emberline.cli.data_folder import stopped_store_options
from emberline.cli.server_address import ServerAddress, server_options
from emberline.cli.terminal import Progress, print_lines
from emberline.cluster.location import Location
from emberline.model.query import DEFAULT_TENANT, Query
from emberline.model.times import parse_time
from emberline.server.parameters import parse_query
from emberline.store.options import StoreOptions


@click.command()
@click.argument("selector")
@click.option("--from", "start", metavar="TIME", default="0", help="[default: the beginning]")
@click.option("--until", "end", metavar="TIME", default=str(2**63 - 1), help="[default: no end]")
@click.option("--dry-run", is_flag=True, help="Only say what would be deleted.")
@stopped_store_options
@server_options
def delete(
    selector: str,
    start: str,
    end: str,
    dry_run: bool,
    data: str | None,
    catalog: str | None,
    server: ServerAddress,
) -> None:
    """Remove the profiles that SELECTOR matches, for good, and free their disk.

    A whole type id may stand before the braces; without one, all types go, and so do the spans and
    logs whose resource SELECTOR matches.

    \b
      emberline delete '{service_name="old-shop"}' --dry-run
      emberline delete '{pod=~"canary-.*"}' --from 2026-03-01 --until now-7d
    """
    if not selector.strip():
        raise click.UsageError("SELECTOR is empty; to delete everything, write '{}'")
    with Progress("deleting"):
        if data is None:
            asked = {
                "query": selector,
                "from": start,
                "until": end,
                "dry_run": str(dry_run).lower(),
            }
            deleted = server.client().post("/api/v1/admin/delete", parameters=asked)
        else:
            kind, matchers = parse_query(selector)
            first, last = (parse_time(text, time.time_ns()) for text in (start, end))
            tenant = server.tenant or DEFAULT_TENANT
            query = Query(tenant=tenant, type=kind, selector=matchers, start=first, end=last)
            options = StoreOptions(background=False)
            with Location(data, catalog).open(options, create=False) as store:
                deleted = store.delete(query, dry_run).summary()
    names = ["series", "profiles", "samples", *filter(deleted.get, ("spans", "logs"))]
    counts = "; ".join(f"{name}: {deleted[name]:,}" for name in names)
    services = [f"  {name}" for name in deleted["services"]]
    print_lines([f"{'would delete' if dry_run else 'deleted'} {counts}", *services])
