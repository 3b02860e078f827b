"""`emberline migrate`: copy a local store into a bucket."""

from contextlib import closing
from pathlib import Path

import click

from emberline.cli.data_folder import data_options
from emberline.cli.terminal import Progress, print_lines
from emberline.cluster import migration
from emberline.cluster.location import Location
from emberline.query.words import size
from emberline.server.access import ACCESS_FILE, copy_access, open_access
from emberline.store.options import StoreOptions
from emberline.store.store import Store


@click.command()
@click.argument("folder", type=click.Path(path_type=Path))
@data_options
def migrate(folder: Path, data: str, catalog: str | None) -> None:
    """Copy the stopped store in FOLDER, with its tokens and settings, into a bucket.

    The bucket may be new, or served by a running cluster. Tokens go first, and then all data in one
    commit, and only once. FOLDER keeps its data.

    \b
      emberline migrate emberline-data --data s3://profiles --catalog postgresql://db/emberline
    """
    location, options = Location(data, catalog), StoreOptions(background=False)
    if not location.is_bucket:
        raise click.UsageError("--data must name the bucket, as s3://BUCKET/PREFIX")
    with (
        Progress(f"copying {folder} to {data}"),
        Store.open(folder, options, create=False) as source,
        location.open(options) as target,
    ):
        migration.check_new(source, target)  # or a token that was revoked since would come back
        if (folder / ACCESS_FILE).exists():
            with (
                closing(open_access(folder)) as old,
                closing(open_access(location.access())) as new,
            ):
                copy_access(old, new)
        copies = migration.migrate(source, target)
    print_lines([f"{data}: blocks: {len(copies):,} ({size(sum(one.nbytes for one in copies))})"])
