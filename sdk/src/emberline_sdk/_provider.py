"""The TracerProvider that `configure` installs."""

from collections.abc import Callable
from typing import cast

from opentelemetry import trace

from emberline_sdk._core.span import Recorder
from emberline_sdk._core.tracer import Tracer
from emberline_sdk._core.values import clean_attributes
from emberline_sdk._core.writer import encode_pairs
from emberline_sdk._records import Scope


class TracerProvider(trace.TracerProvider):
    def __init__(
        self,
        recorder: Recorder,
        flush: Callable[[float], bool],
        shutdown: Callable[[], bool],
    ) -> None:
        self._recorder = recorder
        self._flush = flush
        self._shutdown = shutdown
        self._tracers: dict[Scope, Tracer] = {}

    def get_tracer(
        self,
        instrumenting_module_name: str,
        instrumenting_library_version: str | None = None,
        schema_url: str | None = None,
        attributes: object = None,
    ) -> trace.Tracer:
        cleaned = clean_attributes(attributes)
        scope = Scope(
            str(instrumenting_module_name or ""),
            str(instrumenting_library_version or ""),
            str(schema_url or ""),
            encode_pairs(3, {key: item for key, item in cleaned.items() if isinstance(key, str)}),
        )
        if scope not in self._tracers:
            self._tracers[scope] = Tracer(self._recorder, scope)
        return cast(trace.Tracer, self._tracers[scope])

    # Not in the API, but code written for the OpenTelemetry SDK calls these two on the global
    # provider, as the AWS Lambda instrumentation does.

    def force_flush(self, timeout_millis: float = 30_000) -> bool:
        return self._flush(timeout_millis / 1000)

    def shutdown(self) -> None:
        self._shutdown()
