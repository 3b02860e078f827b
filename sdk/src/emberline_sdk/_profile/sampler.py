"""Starts and stops the sampler: from the settings, around each fork, and at exit."""

import os
import sys
import threading
from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

from emberline_sdk import _settings
from emberline_sdk._core.context import replace_runtime
from emberline_sdk._core.ties import Ties
from emberline_sdk._diagnostics import logger
from emberline_sdk._export.exporter import SettingError
from emberline_sdk._profile.loops import watch_loop
from emberline_sdk._profile.threads import fence_of_threads, naming_new_threads


class Sampler:
    def __init__(self, resource: Mapping[str, str]) -> None:
        import pyroscope

        self._pyroscope = pyroscope
        self._options = _options(resource)
        self._lock = threading.RLock()  # held across a fork; a signal handler may take it again
        self._is_running = False
        self._is_wanted = True
        self._starts = 0
        self._start()
        if not self._is_running:
            raise SettingError("pyroscope-io did not start; has the program started it already?")
        self.ties: Ties = replace_runtime(lambda runtime: Ties(runtime, pyroscope, watch_loop))
        self._set_fence()
        os.register_at_fork(
            before=self._before_fork,
            after_in_parent=self._after_fork_in_parent,
            after_in_child=self._after_fork_in_child,
        )

    def shutdown(self) -> None:
        """Sends the last profile."""
        with self._lock:
            self._is_wanted = False
            self._stop()

    def _start(self) -> None:
        # A thread of the last start may still be ending. A name has at most 15 bytes.
        self._starts += 1
        self._thread_name = b"sampler-%d" % (self._starts % 10**7)
        with naming_new_threads(self._thread_name):
            self._is_running = bool(self._pyroscope.configure(**self._options))

    def _stop(self) -> None:
        if self._is_running:
            self._is_running = False
            self._pyroscope.shutdown()

    def _before_fork(self) -> None:
        """The sampler does not survive a fork, and its threads may hold locks."""
        self._lock.acquire()
        self._stop()

    def _after_fork_in_parent(self) -> None:
        try:
            self._restart()
        finally:
            self._lock.release()

    def _after_fork_in_child(self) -> None:
        self._lock = threading.RLock()
        self._restart()

    def _restart(self) -> None:
        if not self._is_wanted:
            return
        self._start()
        if not self._is_running:
            logger.error("profiles will not be sent: pyroscope-io did not start after a fork")
        else:
            self._set_fence()  # the old one's threads are gone, so until now it let nothing pass

    def _set_fence(self) -> None:
        self.ties.fence = fence_of_threads(self._thread_name)
        if self.ties.fence is None and sys.platform == "linux":
            logger.warning("samples are not tied to spans: /proc does not show the sampler at rest")


def _options(resource: Mapping[str, str]) -> dict[str, Any]:
    labels = {
        name: value.encode(errors="replace").decode()
        for name, value in resource.items()
        if not name.startswith("telemetry.sdk.")
    }
    address, headers = _settings.text("PYROSCOPE_SERVER_ADDRESS"), {}
    # The OTLP headers may hold a secret, which goes to no other server.
    if not address and (address := _settings.text("OTEL_EXPORTER_OTLP_ENDPOINT")):
        headers = _settings.pairs("OTEL_EXPORTER_OTLP_HEADERS")
    address = address or "http://localhost:4040"
    try:
        parts = urlsplit(address)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid:
        raise SettingError("the server's address must be like http://host:4040")
    return {
        "application_name": labels.pop("service.name"),
        "tags": labels,
        "server_address": address.rstrip("/"),
        "http_headers": headers,
        "basic_auth_username": _settings.text("PYROSCOPE_BASIC_AUTH_USER"),
        "basic_auth_password": _settings.text("PYROSCOPE_BASIC_AUTH_PASSWORD"),
        "tenant_id": _settings.text("PYROSCOPE_TENANT_ID"),
        "sample_rate": _whole("PYROSCOPE_SAMPLE_RATE", default=100, most=1000),
        "upload_interval": _whole("PYROSCOPE_UPLOAD_INTERVAL", default=10, most=3600),
    }


def _whole(name: str, default: int, most: int) -> int:
    return int(_settings.number(name, default=default, least=1, most=most))
