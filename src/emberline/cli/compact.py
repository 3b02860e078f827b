"""`emberline compact`: flush and merge all that a stopped store holds."""

import click

from emberline.cli.data_folder import data_options
from emberline.cli.flags import store_flags
from emberline.cli.terminal import Progress, print_lines
from emberline.cluster.location import Location
from emberline.query.words import size
from emberline.store.options import StoreOptions
from emberline.store.status import status


@click.command()
@data_options
@store_flags
def compact(
    data: str, catalog: str | None, memory: int, retention: int | None, max_disk: int | None
) -> None:
    """Flush and merge all that a stopped store holds. A running server does this by itself.

    Give it the server's --memory, --retention and --max-disk: they bound a block's size and span.

    \b
      emberline compact --data /var/lib/emberline --retention 30d
    """
    options = StoreOptions(memory=memory, retention=retention, max_disk=max_disk, background=False)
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
