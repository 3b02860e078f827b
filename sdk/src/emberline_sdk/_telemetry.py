"""`configure`: puts the parts together, and looks after them through forks and exit."""

import logging
import os
import threading
import uuid
from typing import TYPE_CHECKING, Any

from opentelemetry import trace

from emberline_sdk import _exit, _handler, _settings
from emberline_sdk._core.log_queue import LogQueue
from emberline_sdk._core.pool import SpanPool
from emberline_sdk._core.span import Recorder
from emberline_sdk._core.span_queue import SpanQueue
from emberline_sdk._diagnostics import logger
from emberline_sdk._export.choice import make_exporters
from emberline_sdk._export.worker import Worker
from emberline_sdk._profile import start_sampler
from emberline_sdk._provider import TracerProvider

if TYPE_CHECKING:
    from emberline_sdk._profile.sampler import Sampler

_POOL_CAPACITY = 16_384

_lock = threading.RLock()
_configured: "Telemetry | None" = None


class Telemetry:
    """What `configure` set up in this process."""

    def __init__(self) -> None:
        self._workers: dict[str, Worker] = {}
        self._resource: dict[str, str] = {}
        self._recorder: Recorder | None = None
        self._handler: _handler.LogHandler | None = None
        self._sampler: Sampler | None = None

    def flush(self, timeout: float | None = None) -> bool:
        """Send everything recorded so far, waiting up to `timeout` seconds.

        True if that is done, and nothing was lost since the last flush.
        """
        return self._finish(timeout, stop=False)

    def shutdown(self, timeout: float | None = None) -> bool:
        """Flush, and stop for good. What is not sent in time is lost. Also happens at exit."""
        if self._handler is not None:
            logging.root.removeHandler(self._handler)
        is_sent = self._finish(timeout, stop=True)
        if self._sampler is not None:
            self._sampler.shutdown()
        return is_sent

    @property
    def lost(self) -> dict[str, int]:
        """How many `"spans"` and `"logs"` this process has failed to deliver."""
        return {"spans": 0, "logs": 0} | {
            name: worker.lost for name, worker in self._workers.items()
        }

    def _finish(self, timeout: float | None, stop: bool) -> bool:
        # Every worker starts before any is waited for, so that they share the time.
        waits = [worker.begin_flush(timeout, stop) for worker in self._workers.values()]
        return all([wait() for wait in waits])  # noqa: C419 (none may be skipped)

    def _start(self, credential: Any) -> None:
        self._resource = _settings.resource()
        spans = None
        if exporters := make_exporters("TRACES", credential):
            limits = _settings.queue_limits("TRACES")
            spans = SpanQueue(limits, SpanPool(min(limits.max_count, _POOL_CAPACITY)))
            self._workers["spans"] = Worker("spans", spans, exporters, _settings.schedule("TRACES"))
        if exporters := make_exporters("LOGS", credential):
            logs = LogQueue(_settings.queue_limits("LOGS"))
            self._workers["logs"] = Worker("logs", logs, exporters, _settings.schedule("LOGS"))
            self._handler = _handler.LogHandler(logs, _settings.attribute_limits("LOGRECORD"))
        self._recorder = Recorder(spans, _settings.span_limits(), _settings.sampler())
        self._sampler = start_sampler(self._resource)
        if self._sampler is not None:
            self._recorder.tie_with(self._sampler.ties)

        self._start_workers()
        os.register_at_fork(after_in_child=self._after_fork)
        _exit.call_at_exit(self.shutdown, self._hurry)
        provider = TracerProvider(self._recorder, self.flush, self.shutdown)
        trace.set_tracer_provider(provider)
        if trace.get_tracer_provider() is not provider:
            logger.error("another tracer provider was installed first, and keeps all spans")
        if self._handler is not None:
            _handler.install(self._handler)

    def _start_workers(self) -> None:
        resource = {"service.instance.id": str(uuid.uuid4()), **self._resource}
        for worker in self._workers.values():
            worker.start(resource)

    def _hurry(self) -> None:
        for worker in self._workers.values():
            worker.hurry()

    def _after_fork(self) -> None:
        if self._recorder is not None:
            self._recorder.after_fork()
        self._start_workers()


def configure(*, geneva_credential: Any = None) -> Telemetry:
    """Install the global tracer provider and a root log handler, from the OTEL_* variables.

    `geneva_credential` signs in to Geneva in place of a certificate: any object with the
    `get_token` of `azure.identity`'s credentials. Later calls return the first call's result.
    """
    global _configured
    with _lock:
        if _configured is None:
            _configured = Telemetry()
            if not _settings.is_disabled():
                _configured._start(geneva_credential)
        return _configured
