"""Verifies a store in a bucket, whose servers may be running, and rebuilds its catalog."""

from contextlib import closing

from emberline.cluster.bucket import Bucket
from emberline.cluster.location import Location
from emberline.cluster.ownership import attach
from emberline.store.catalog import Catalog
from emberline.store.check import Findings
from emberline.store.options import StoreOptions

_OPTIONS = StoreOptions(background=False)


def check(location: Location) -> Findings:
    """Like a server that starts, it first flushes the logs of those that are gone."""
    findings = Findings()
    with closing(location.open(_OPTIONS, create=False)) as store, store.archive.pinned():
        blocks, catalog = store.archive.blocks, store.archive.catalog
        findings.problems += store.log_damage
        state = findings.read_catalog(catalog, findings.read_manifests(blocks))
        findings.read_blocks(blocks, state.blocks.values())
    return findings


def rebuild_catalog(location: Location) -> None:
    """Give the bucket to this catalog, and fill that from the manifests and the logs."""
    with location.database(afresh=True) as database:
        attach(Bucket(location.data), Catalog(database), create=False, rebuild=True)


def drop_blocks(location: Location, findings: Findings) -> None:
    with location.open(_OPTIONS, create=False) as store:
        store.archive.commit(findings.giving_up())
        store.writer.tidy()
