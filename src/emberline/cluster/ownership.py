"""Which catalog a bucket belongs to, and how a new one is built from the bucket alone.

Two catalogs on one bucket would take each other's blocks for orphans. So a catalog claims the next
*epoch*, by making an object that only one can make. Servers look for that object before they
acknowledge or remove anything, and the numbers of an epoch's commits lie above all earlier ones.
"""

import time
from contextlib import suppress

import orjson

from emberline.cluster import ledger
from emberline.cluster.bucket import Bucket, owner_key
from emberline.cluster.bucket_log import listed_logs
from emberline.model.errors import DamagedError, InputError
from emberline.store.blocks import Blocks
from emberline.store.budget import Budget
from emberline.store.catalog import Catalog
from emberline.store.check import restore
from emberline.store.folder import REBUILD_ADVICE
from emberline.store.home import MARKER, InUseError, new_marker, salt_in
from emberline.store.manifests import Described, Manifests

# A server without a shared catalog rewrites this, so that a second one can tell that it is there.
ALIVE = "alive"
ALIVE_EVERY_SECONDS = 3
_EPOCH_BITS = 40
_REBUILT = ("blocks", "garbage", "series", "block_series", "log_segments", "servers", "bucket")


def attach(bucket: Bucket, catalog: Catalog, *, create: bool, rebuild: bool = False) -> None:
    """Make sure that the bucket is this catalog's, and set its salt and epoch."""
    database = catalog.database
    ledger.install(database)
    with database.exclusively():
        with database.reading() as sql:
            known = sql.execute("SELECT salt, epoch FROM bucket").fetchone()
        bucket.salt = _salt(bucket, create=create and known is None)
        if known and known[0] != f"{bucket.salt:x}":
            raise InputError(f"{database.name} is the catalog of another store than {bucket.name}")
        epochs = (int(name.removesuffix(".json")) for name in bucket.sizes("owners"))
        bucket.epoch = max(epochs, default=0)
        if rebuild or not known or known[1] != bucket.epoch:
            if bucket.epoch and not rebuild:
                _check_free(bucket, database.name)
            _describe(bucket)  # a rebuild that cannot succeed must leave the old catalog its bucket
            _claim(bucket, database.name, database.is_shared)
            _rebuild(bucket, catalog)


def _salt(bucket: Bucket, *, create: bool) -> int:
    with suppress(FileNotFoundError):
        return salt_in(bucket.get(MARKER), bucket.name)
    if bucket.sizes("owners"):
        raise DamagedError(f"{bucket.name}/{MARKER} is missing, but the store is not a new one")
    if not create:
        raise InputError(f"{bucket.name} is not the Emberline store meant: it has no {MARKER}")
    if any(bucket.sizes(folder) for folder in ("blocks", "log", "manifests")):
        raise InputError(f"{bucket.name} is in use for something else; give a prefix of its own")
    with suppress(FileExistsError):
        bucket.put(MARKER, new_marker(), if_absent=True)
    return salt_in(bucket.get(MARKER), bucket.name)


def _check_free(bucket: Bucket, catalog: str) -> None:
    owner = orjson.loads(bucket.get(owner_key(bucket.epoch)))
    if owner["shared"] and owner["catalog"] == catalog:
        raise DamagedError(f"{catalog} has lost track of {bucket.name}{REBUILD_ADVICE}")
    if owner["shared"]:
        raise InputError(
            f"{bucket.name} has its catalog in {owner['catalog']}: give that as --catalog. If it "
            "is lost, `emberline check --rebuild-catalog` makes a new one"
        )
    with suppress(FileNotFoundError):  # its last server stopped cleanly
        before = bucket.get(ALIVE)
        for _ in range(2 * ALIVE_EVERY_SECONDS + 1):
            time.sleep(1)
            if bucket.get(ALIVE) != before:
                raise InUseError(
                    f"{bucket.name} is in use by another Emberline process; "
                    "servers share a bucket only through a PostgreSQL --catalog"
                )


def _claim(bucket: Bucket, catalog: str, is_shared: bool) -> None:
    key = owner_key(bucket.epoch + 1)
    claim = orjson.dumps({"catalog": catalog, "shared": is_shared, "time": time.time_ns()})
    with suppress(FileExistsError):
        bucket.put(key, claim, if_absent=True)
    if bucket.get(key) != claim:
        raise InUseError(f"another Emberline process has just taken {bucket.name}")
    try:
        bucket.put(key, claim, if_absent=True)
    except FileExistsError:
        bucket.epoch += 1
    else:
        raise InputError(f"{bucket.name}: its server ignores conditional writes (If-None-Match)")


def _describe(bucket: Bucket) -> Described:
    described = Manifests(bucket).describe()
    if not described.commits and bucket.block_ids():
        raise DamagedError(f"{bucket.name} has no manifests: the catalog cannot be rebuilt")
    return described


def _rebuild(bucket: Bucket, catalog: Catalog) -> None:
    # The log first: whatever is dropped from it meanwhile is in a manifest by then.
    logs = listed_logs(bucket)
    described = _describe(bucket)
    with catalog.database.writing() as sql:
        sql.execute(
            "UPDATE state SET commits = ?, forgotten = ?", [bucket.epoch << _EPOCH_BITS] * 2
        )
        for table in _REBUILT:
            sql.execute(f"DELETE FROM {table}")
        sql.execute("DELETE FROM logs WHERE name != ''")
        sql.execute("INSERT INTO bucket VALUES (?, ?)", (f"{bucket.salt:x}", bucket.epoch))
        restore(sql, Blocks(bucket, Budget(0)), described)
        for log, segments in logs.items():
            sql.execute("INSERT INTO logs VALUES (?, '', ?)", (log, described.logs.get(log, 0)))
            for segment in segments:
                ledger.add_segment(sql, log, segment)
