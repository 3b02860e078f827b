"""What an operator sets, and the sizes that follow from it."""

from dataclasses import dataclass, field

from emberline.model.errors import InputError
from emberline.model.limits import MIB, Limits

# Of the whole store: marker, log, catalog, manifests and blocks. See docs/storage-format.md.
FORMAT_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class StoreOptions:
    memory: int = 1024 * MIB
    retention: int | None = None  # nanoseconds
    max_disk: int | None = None  # bytes; the oldest blocks go first
    limits: Limits = field(default_factory=Limits)
    background: bool = True  # flush, compact and expire on threads of the store's own
    write_timeout: float = 5.0  # seconds that a push may wait for room before it is refused

    def __post_init__(self) -> None:
        if self.memory < 64 * MIB:
            raise InputError("--memory must be at least 64 MiB")
        if self.retention is not None and self.retention <= 0:
            raise InputError("--retention must be more than 0")
        if self.max_disk is not None and self.max_disk < MIB:
            raise InputError("--max-disk must be at least 1 MiB")

    # Memory is split in three: the head; a pool for requests, queries, compaction and the cache;
    # and a rest for what is not counted, such as the allocator's slack and Python's objects.

    @property
    def head_bytes(self) -> int:
        """Pushes wait while the head is larger. Flushing starts at half of it."""
        return self.memory // 5

    @property
    def pool_bytes(self) -> int:
        return self.memory * 13 // 20

    @property
    def task_bytes(self) -> int:
        """The most that one query or one compaction plans to use."""
        return self.memory * 2 // 5

    @property
    def tail_bytes(self) -> int:
        """A query freezes the tail, so it stays small enough for that to be quick."""
        return min(24 * MIB, self.head_bytes // 8)

    @property
    def log_bytes(self) -> int:
        """Past this, the heads that pin the oldest segment are flushed."""
        return min(256 * MIB, (self.max_disk or 1 << 60) // 8)
