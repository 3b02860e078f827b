import pytest

from emberline.store import chunks, rollups
from emberline.store.catalog import Catalog
from tests.store.faulty_disk import FaultyDisk


@pytest.fixture(autouse=True, scope="module")
def small_scale():
    """A few samples are enough to make rollups and several chunks; commits can fail too."""
    commit = Catalog.commit

    def faulty_commit(catalog, *arguments, **more):
        disk = FaultyDisk.of.get(catalog.database.path.parent)
        if disk is None:
            return commit(catalog, *arguments, **more)
        catalog.database._writer.execute(
            "PRAGMA synchronous = OFF"
        )  # the model has it durable anyway
        disk.step()
        number = commit(catalog, *arguments, **more)
        if disk.fault == "crash":
            disk.step()
        return number

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(rollups, "MIN_SAMPLES", 2)
        patch.setattr(chunks, "CHUNK_SAMPLES", 8)
        patch.setattr(Catalog, "commit", faulty_commit)
        yield
