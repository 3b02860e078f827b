"""`emberline compact`: flush and merge all that a stopped store holds."""

import click

from emberline.cli.data_folder import data_options
from emberline.cli.terminal import Progress, print_lines
from emberline.cluster.location import Location
from emberline.model.sizes import parse_size
from emberline.query.words import size
from emberline.store.options import StoreOptions
from emberline.store.status import status


@click.command()
@data_options
@click.option(
    "--memory",
    metavar="SIZE",
    default="1GiB",
    show_default=True,
    envvar="EMBERLINE_MEMORY",
    help="Give what the server has: it bounds the size of a block.",
)
def compact(data: str, catalog: str | None, memory: str) -> None:
    """Flush and merge all that a stopped store holds. A running server does this by itself.

    \b
      emberline compact --data /var/lib/emberline
    """
    options = StoreOptions(memory=parse_size(memory), background=False)
    with (
        Progress(f"compacting {data}"),
        Location(data, catalog).open(options, create=False) as store,
    ):
        before = status(store)
        store.compact()
        after = status(store)
    print_lines(
        f"{when}: {size(one.disk_bytes)}; blocks: {sum(each.blocks for each in one.services):,}"
        for when, one in (("before", before), ("after", after))
    )
