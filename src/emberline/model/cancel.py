"""How a query learns that nobody waits for it any more."""

import time

from emberline.model.errors import CancelledError


class Cancel:
    """Long work calls `check` between its steps; any thread may call `cancel`."""

    def __init__(self, timeout: float | None = None) -> None:
        self._timeout = timeout
        self._deadline = None if timeout is None else time.monotonic() + timeout
        self._reason: str | None = None

    def __reduce__(self) -> tuple[object, tuple[float | None]]:
        """Sent to another process, it keeps the time that is left."""
        return Cancel, (self._deadline and round(self._deadline - time.monotonic(), 1),)

    def cancel(self, reason: str = "the client left") -> None:
        self._reason = reason

    @property
    def timed_out(self) -> bool:
        return self._deadline is not None and time.monotonic() >= self._deadline

    def check(self) -> None:
        if self._reason is not None:
            raise CancelledError(f"stopped: {self._reason}")
        if self.timed_out:
            raise CancelledError(f"stopped: the deadline of {self._timeout:g} s passed")
