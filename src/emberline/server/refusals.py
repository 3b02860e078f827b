"""The requests that were refused lately, for the log and for `emberline status`."""

import logging
import threading
import time
from dataclasses import dataclass

from emberline.model.errors import EmberlineError
from emberline.model.times import MINUTE, SECOND
from emberline.server.failures import HttpError, as_http_error

_log = logging.getLogger("emberline")

_MOST_KEPT = 200
_LONGEST_SERVICE = 200
_LINES_A_SECOND = 10
_CLIENT_LEFT = 499  # no refusal: the page leaves a query whenever its user moves on


@dataclass
class Sender:
    """Who a request is from, as far as that is known yet."""

    tenant: str | None = None
    service: str | None = None


@dataclass(frozen=True)
class Refusal:
    """Refusals alike in tenant, route, service and status. Time and cause are the last one's."""

    time: int  # Unix nanoseconds
    tenant: str | None  # None if the request was not let in
    route: str
    service: str | None
    status: int
    cause: str
    count: int


class Refusals:
    """Bounded in memory and in lines of log, however many come. Safe in any thread."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._recent: dict[object, Refusal] = {}  # oldest first
        self._second = self._lines = 0

    def recent(self) -> list[Refusal]:
        """Of every tenant, newest first."""
        with self._lock:
            return list(reversed(self._recent.values()))

    def add(self, sender: Sender, route: str, error: Exception) -> HttpError:
        """Note an error, and give what the client is to be told of it."""
        if not isinstance(error, EmberlineError | OSError):
            _log.error("failed route=%s", route, exc_info=error)
        told = as_http_error(error)
        if told.status != _CLIENT_LEFT:
            self._note(sender, route, told)
        return told

    def _note(self, sender: Sender, route: str, error: HttpError) -> None:
        now = time.time_ns()
        tenant, service = sender.tenant, sender.service and sender.service[:_LONGEST_SERVICE]
        key = (tenant, route, service, error.status)
        with self._lock:
            last = self._recent.pop(key, None)
            count = last.count + 1 if last else 1
            refusal = Refusal(now, tenant, route, service, error.status, str(error), count)
            self._recent[key] = refusal
            if len(self._recent) > _MOST_KEPT:
                del self._recent[next(iter(self._recent))]
            if last and last.cause == refusal.cause and last.time // MINUTE == now // MINUTE:
                return
            self._lines = self._lines + 1 if self._second == now // SECOND else 1
            self._second = now // SECOND
            if self._lines > _LINES_A_SECOND:
                return
        # %r keeps what a client wrote on one line, and away from the terminal.
        _log.warning(
            "refused route=%s status=%d tenant=%s service=%r count=%d cause=%r",
            *(route, error.status, tenant or "-", service or "", count, refusal.cause),
        )
