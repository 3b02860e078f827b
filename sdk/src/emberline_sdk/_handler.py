"""The root log handler, and keeping it there while the application configures logging."""

import functools
import logging
import logging.config
from collections.abc import Callable
from typing import Any

from emberline_sdk._core.log_encoder import LogEncoder
from emberline_sdk._core.log_queue import LogQueue
from emberline_sdk._diagnostics import logger
from emberline_sdk._settings import AttributeLimits


class LogHandler(logging.Handler):
    def __init__(self, queue: LogQueue, limits: AttributeLimits) -> None:
        super().__init__()
        self._queue = queue
        self._write = LogEncoder(queue, limits).write

    def handle(self, record: logging.LogRecord) -> bool:
        # Unlike the base class, this takes no lock (each thread has its own buffers), and does
        # the work itself to save a call.
        if self.filters:
            verdict = self.filter(record)
            if not verdict:
                return False
            if isinstance(verdict, logging.LogRecord):
                record = verdict
        try:
            if record.name == logger.name:
                self._show(record)
            else:
                self._write(record, self.format(record) if self.formatter else None)
        except Exception:
            self._queue.refuse()
            self.handleError(record)
        return True

    def emit(self, record: logging.LogRecord) -> None:
        self.handle(record)

    def _show(self, record: logging.LogRecord) -> None:
        """Print the SDK's own message where `logging` would have, had this handler not existed."""
        alone = not logger.handlers and logging.root.handlers == [self]
        if alone and logging.lastResort is not None:
            logging.lastResort.handle(record)


def install(handler: LogHandler) -> None:
    """Add the handler to the root logger, unseen by the functions that configure logging.

    Else `basicConfig` would find a handler and do nothing, and the other two would remove it.
    """

    def unseen_by(configure: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(configure)
        def configure_around_handler(*args: Any, **kwargs: Any) -> Any:
            installed = handler in logging.root.handlers
            logging.root.removeHandler(handler)
            try:
                return configure(*args, **kwargs)
            finally:
                logger.disabled = False  # `disable_existing_loggers` must not hide losses
                if installed:
                    logging.root.addHandler(handler)

        return configure_around_handler

    logging.root.addHandler(handler)
    for owner, name in [
        (logging, "basicConfig"),
        (logging.config, "fileConfig"),
        (logging.config.DictConfigurator, "configure"),
    ]:
        setattr(owner, name, unseen_by(getattr(owner, name)))
