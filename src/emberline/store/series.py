"""Series as stored text, and the count of those that are active."""

import threading
import time
from collections.abc import Iterable

import orjson

from emberline.model.labels import Labels, ProfileType, Series
from emberline.model.limits import Limits


def encode_labels(labels: Labels) -> str:
    return orjson.dumps(dict(labels)).decode()


class SeriesDecoder:
    """Series from their stored text. Equal label sets become one object."""

    def __init__(self) -> None:
        self._labels: dict[str, Labels] = {}
        self._types: dict[str, ProfileType] = {}

    def __call__(self, type_id: str, labels: str, tags: str) -> Series:
        if type_id not in self._types:
            self._types[type_id] = ProfileType.parse(type_id)
        for text in (labels, tags):
            if text not in self._labels:
                self._labels[text] = tuple(orjson.loads(text).items())
        return Series(self._types[type_id], self._labels[labels], self._labels[tags])


class ActiveSeries:
    """Holds each tenant to `max_series` among the series pushed to within the last hour."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._lock = threading.Lock()
        self._minutes: dict[str, dict[int, int]] = {}  # by tenant and the series' hash
        self._swept = 0

    def admit(self, tenant: str, series: Iterable[Series | str]) -> None:
        """Count all of the series, or raise and count none. A service's spans and logs are one."""
        hashes = set(map(hash, series))
        minute = int(time.monotonic() // 60)
        with self._lock:
            if minute >= self._swept + 5:
                self._swept = minute
                self._minutes = {
                    name: recent
                    for name, seen in self._minutes.items()
                    if (recent := {key: last for key, last in seen.items() if last > minute - 60})
                }
            seen = self._minutes.setdefault(tenant, {})
            active = len(seen) + sum(key not in seen for key in hashes)
            self._limits.check("max_series", active, "series active within an hour")
            seen.update(dict.fromkeys(hashes, minute))
