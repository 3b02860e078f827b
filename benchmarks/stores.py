"""Fills the stores that the benchmarks query, through head, flush and compaction."""

import shutil
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from benchmarks import workloads
from benchmarks.harness import DATA
from emberline.model.labels import ProfileType, make_labels
from emberline.model.profile import Profile, Stacks
from emberline.model.query import DEFAULT_TENANT
from emberline.model.times import DAY, SECOND
from emberline.store.options import StoreOptions
from emberline.store.store import Store
from emberline.store.upload import Upload

CPU = ProfileType.parse("process_cpu:cpu:nanoseconds:cpu:nanoseconds")
START = 20_006 * DAY
MINUTE = 60 * SECOND
# Enough to merge `big` into one block, and to keep twelve blocks of it decoded.
ROOMY = StoreOptions(memory=12 << 30, background=False)
BIG_PROFILES = 12


def upload(profile: Profile, time: int, service: str, **labels: str) -> Upload:
    """Its log record has no pprof: filling is not what is timed, and `fleet` would log 30 GB."""
    pairs = make_labels({"service_name": service, **labels}.items())
    return Upload(labels=pairs, types=(CPU,), profile=profile, time=time, pprof=b"")


def push_all(store: Store, uploads: Iterable[Upload], at_once: int = 20) -> None:
    """Keeps one request in flight while it makes the next."""
    batch, pending = [], None
    for one in uploads:
        batch.append(one)
        if len(batch) == at_once:
            if pending is not None:
                pending.result()
            batch, pending = [], store.submit(DEFAULT_TENANT, batch)
    if pending is not None:
        pending.result()
    store.submit(DEFAULT_TENANT, batch).result()


def big_values() -> np.ndarray:
    return workloads.pareto(np.random.default_rng(5), 3_000_000)


def big_store(*, blocks: int, lines: int = 1) -> Path:
    """`big` as twelve profiles, in one block or in twelve; each frame on any of so many lines."""
    path = DATA / f"big-{blocks}-blocks-{lines}-lines"
    if path.exists():
        return path
    making = path.with_suffix(".making")
    shutil.rmtree(making, ignore_errors=True)
    if (blocks, lines) == (1, 1):
        shutil.copytree(big_store(blocks=BIG_PROFILES), making)
    with Store.open(making, ROOMY) as store:
        if (blocks, lines) != (1, 1):
            names, rng = workloads.function_names(workloads.BIG_FUNCTIONS), np.random.default_rng(6)
            parts = workloads.in_parts(workloads.big(), big_values(), BIG_PROFILES)
            for number, (stacks, values) in enumerate(parts):
                line = rng.integers(lines, size=len(stacks.frames), dtype=np.int32)
                stacks = Stacks(stacks.frames * lines + line, stacks.offsets)
                profile = workloads.profile_of(stacks, values, names, lines)
                push_all(store, [upload(profile, START + number * MINUTE, "big")])
                store.flush()
        if blocks == 1:
            store.compact()
        with store.archive.view() as view:
            assert len(view.sizes()) == blocks
    return making.rename(path)


def fleet_store(days: int = 7) -> Path:
    """`fleet`, pushed in order under the default memory limit, and compacted day by day."""
    path, fleet = DATA / "fleet", None
    for day in range(days):
        if (DATA / f"fleet.day-{day}").exists():
            continue
        fleet = fleet or workloads.Fleet()
        with Store.open(path) as store:
            assert not (DATA / f"fleet.begun-{day}").exists(), f"remove {path}*: it is half made"
            (DATA / f"fleet.begun-{day}").touch()
            uploads = (
                upload(
                    fleet.profile(minute, pod),
                    START + minute * MINUTE,
                    "fleet",
                    pod=f"pod-{day}-{pod}",
                )
                for minute in range(day * 1440, (day + 1) * 1440)
                for pod in range(fleet.PODS)
            )
            push_all(store, uploads)
            store.compact()
        (DATA / f"fleet.day-{day}").touch()
    return path
