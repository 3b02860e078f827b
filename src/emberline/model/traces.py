"""Spans and log records, as columns."""

from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import numpy as np
import orjson
from numpy.typing import NDArray

from emberline.model.columns import Records, Strings
from emberline.model.interner import Interner
from emberline.model.labels import SERVICE


class Role(IntEnum):
    SPAN = 0
    REQUEST = 1  # a span with no parent in its own process
    LOG = 2


# OTLP's enumerations, by number.
KINDS = ("unspecified", "internal", "server", "client", "producer", "consumer")
STATUSES = ("unset", "ok", "error")
_LEVELS = ("TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL")
SEVERITIES = ("UNSPECIFIED", *(level + step for level in _LEVELS for step in ("", "2", "3", "4")))
ERROR = STATUSES.index("error")

# A span or a log record. The same layout as Row in formats/otlp_fields.pxd. An id of 0 is none.
ROW = np.dtype(
    [
        ("trace_id_high", np.uint64),
        ("trace_id_low", np.uint64),
        ("span_id", np.uint64),
        ("parent_id", np.uint64),
        ("time", np.int64),
        ("duration", np.int64),
        ("name", np.int32),
        ("resource", np.int32),
        ("scope", np.int32),
        ("role", np.uint8),
        ("kind", np.uint8),
        ("status", np.uint8),
        ("flags", np.uint8),  # W3C's trace flags
    ]
)
TEXT_FIELDS = ("name", "resource", "scope")


@dataclass(frozen=True, eq=False)
class Traces:
    """Spans and log records, in no order. Traces need not be whole."""

    rows: Records  # of ROW
    details: Strings  # by row: a JSON object of all that has no column, such as the attributes
    texts: Strings  # what rows point to: names, and resources and scopes as JSON objects

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def nbytes(self) -> int:
        return self.rows.nbytes + self.details.nbytes + self.texts.nbytes


class TracesBuilder:
    """Gathers rows, and only the texts that they use. Arrays only grow: a view is a snapshot."""

    def __init__(self, rows: int = 0, detail_bytes: int = 0) -> None:
        """The sizes are the room to start with."""
        self._rows, self._offsets = np.empty(rows, ROW), np.zeros(rows + 1, np.int64)
        self._details, self._texts = np.empty(detail_bytes, np.uint8), Interner()
        self._count = 0

    def add(self, part: Traces) -> None:
        start, end, size = self._count, self._count + len(part), int(self._offsets[self._count])
        self._rows = _with_room(self._rows, start, end)
        self._offsets = _with_room(self._offsets, start + 1, end + 1)
        self._details = _with_room(self._details, size, size + len(part.details.data))
        added = self._rows[start:end]
        added.view(np.uint8)[:] = part.rows.view(np.uint8)
        for name in TEXT_FIELDS:
            added[name] = self._texts.intern_all(part.texts, part.rows[name])
        self._offsets[start + 1 : end + 1] = size + part.details.offsets[1:]
        self._details[size : self._offsets[end]] = part.details.data
        self._count = end

    def view(self) -> Traces:
        offsets = self._offsets[: self._count + 1]
        details = Strings(self._details[: offsets[-1]], offsets)
        return Traces(self._rows[: self._count], details, self._texts.strings())


def _with_room(array: NDArray[Any], used: int, needed: int) -> NDArray[Any]:
    if needed <= len(array):
        return array
    larger = np.empty(max(needed, 2 * len(array)), array.dtype)
    larger[:used].view(np.uint8)[:] = array[:used].view(np.uint8)
    return larger


def resource_labels(resource: str) -> dict[str, str]:
    """What a selector can match of a resource: its attributes, and `service_name`."""
    labels = {
        name: value if isinstance(value, str) else orjson.dumps(value).decode()
        for name, value in orjson.loads(resource).get("attributes", {}).items()
        if value is not None
    }
    return labels | {SERVICE: labels.get("service.name") or "unknown_service"}
