"""The files that were opened on the page: in memory only, and only the most recent."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass

from emberline.model.errors import LimitError
from emberline.model.profile import Profile
from emberline.model.sizes import format_size
from emberline.query.files import select_profiles
from emberline.query.selection import Selection
from emberline.server.failures import HttpError

_SELECTIONS_KEPT = 2  # both sides of a comparison
_SMALLEST_SIZE = 64 << 10  # for all that is not in arrays, and a bound on the number of files


@dataclass(frozen=True, eq=False)
class OpenedFile:
    id: str  # within a tenant, one id is always the same content
    name: str
    format: str
    profile: Profile

    @property
    def nbytes(self) -> int:
        profile = self.profile
        parts = [*vars(profile).values(), *vars(profile.stacks).values()]
        parts += vars(profile.number_sets).values()
        return _SMALLEST_SIZE + sum(getattr(part, "nbytes", 0) for part in parts)


class Shelf:
    """Safe in any thread."""

    def __init__(self, most_bytes: int) -> None:
        self.given: list[OpenedFile] = []  # named on the command line: listed to all, and kept
        self._most_bytes = most_bytes
        self._lock = threading.Lock()
        self._files: dict[tuple[str, str], OpenedFile] = {}  # the least recently used first
        self._building = threading.Lock()
        self._selections: dict[object, Selection] = {}

    def add(self, tenant: str, file: OpenedFile) -> None:
        if file.nbytes > self._most_bytes:
            raise LimitError(
                f"{file.name} is too large to open here: opened files may take "
                f"{format_size(self._most_bytes)}, a quarter of --memory; use `emberline view`"
            )
        with self._lock:
            self._files.pop((tenant, file.id), None)
            size = file.nbytes + sum(other.nbytes for other in self._files.values())
            while size > self._most_bytes:
                size -= self._files.pop(next(iter(self._files))).nbytes
            self._files[tenant, file.id] = file

    def get(self, tenant: str, file_id: str) -> OpenedFile:
        for given in self.given:
            if given.id == file_id:
                return given
        with self._lock:
            file = self._files.pop((tenant, file_id), None)
            if file is None:
                raise HttpError(404, "this file is no longer open: drop it on the page again")
            self._files[tenant, file_id] = file
        return file

    def select(self, tenant: str, ids: Sequence[str], type_name: str | None) -> Selection:
        """The files' sum. A page asks several things at once, and one tree serves them all."""
        profiles = [self.get(tenant, one).profile for one in ids]
        key = (tenant, tuple(ids), type_name)
        with self._building:
            selection = self._selections.pop(key, None) or select_profiles(profiles, type_name)
            self._selections[key] = selection
            if len(self._selections) > _SELECTIONS_KEPT:
                del self._selections[next(iter(self._selections))]
        return selection
