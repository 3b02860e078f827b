"""What a worker asks of an exporter."""

from collections.abc import Callable, Mapping
from typing import Protocol

from emberline_sdk._records import Batch

# Makes one attempt within a timeout in seconds, and raises ExportError unless all was accepted.
Send = Callable[[float], None]


class SettingError(Exception):
    """An exporter cannot be made from its settings."""


class ExportError(Exception):
    def __init__(
        self,
        reason: str,
        *,
        retry: bool = False,
        retry_after: float | None = None,
        rejected: int | None = None,
    ) -> None:
        super().__init__(reason)
        self.retry = retry
        self.retry_after = retry_after  # seconds, if the receiver named them
        self.rejected = rejected  # records, if the receiver kept the others


class Exporter(Protocol):
    max_retries: int

    def start(self, resource: Mapping[str, str]) -> None:
        """Called before the first batch of a process, so again in the child of a fork."""

    def prepare(self, batch: Batch) -> Send:
        """Encode the batch, once for all attempts. The result is void after the next call."""
