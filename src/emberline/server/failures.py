"""How an error is told to a client: an HTTP status, and Connect's code and message."""

from collections.abc import Iterator
from contextlib import contextmanager

from emberline.model.errors import (
    CancelledError,
    DamagedError,
    EmberlineError,
    InputError,
    LimitError,
    UnavailableError,
)

_LONGEST_MESSAGE = 1000
_STATUSES = {InputError: 400, CancelledError: 504, UnavailableError: 503, OSError: 503}
# Every other status under 500 is invalid_argument, which no client retries.
_CODES = {
    401: "unauthenticated",
    403: "permission_denied",
    404: "not_found",
    405: "unimplemented",
    408: "deadline_exceeded",
    499: "canceled",
    500: "internal",
    501: "unimplemented",
    503: "unavailable",
    504: "deadline_exceeded",
}


class HttpError(EmberlineError):
    """A refusal with a status of its own."""

    def __init__(self, status: int, message: str, headers: dict[str, str] | None = None) -> None:
        # A message may quote the request, at any length.
        if len(message) > _LONGEST_MESSAGE:
            half = _LONGEST_MESSAGE // 2
            message = f"{message[:half]} ... {message[-half:]}"
        super().__init__(message.encode(errors="replace").decode())
        self.status = status
        self.headers = headers or {}

    @property
    def code(self) -> str:
        return _CODES.get(self.status, "invalid_argument")


def as_http_error(error: Exception) -> HttpError:
    if isinstance(error, HttpError):
        return error
    for kind, status in _STATUSES.items():
        if isinstance(error, kind):
            return HttpError(status, str(error), {"retry-after": "1"} if status == 503 else None)
    if isinstance(error, DamagedError):
        return HttpError(500, str(error))
    return HttpError(500, "internal error; the server's log has the details")


@contextmanager
def too_large() -> Iterator[None]:
    """Within this, a limit is one on the size of the request."""
    try:
        yield
    except LimitError as error:
        raise HttpError(413, str(error)) from None
