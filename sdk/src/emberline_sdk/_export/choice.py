"""The exporters that OTEL_TRACES_EXPORTER and OTEL_LOGS_EXPORTER name."""

from typing import Any

from emberline_sdk import _settings
from emberline_sdk._diagnostics import logger
from emberline_sdk._export.exporter import Exporter, SettingError


def make_exporters(signal: str, credential: Any) -> dict[str, Exporter]:
    exporters = {}
    for name in _settings.exporter_names(signal):
        try:
            exporters[name] = _make(name, signal, credential)
        except SettingError as error:
            logger.error("%s will not be exported to %s: %s", signal.lower(), name, error)
    return exporters


def _make(name: str, signal: str, credential: Any) -> Exporter:
    # Each is imported only if it is used.
    if name in ("otlp", "otlp_proto_http"):
        from emberline_sdk._export.otlp import OtlpExporter

        return OtlpExporter(signal)
    if name == "datadog" and signal == "TRACES":
        from emberline_sdk._export.datadog import DatadogExporter

        return DatadogExporter()
    if name == "geneva":
        try:
            from emberline_sdk._export.geneva import GenevaExporter
        except ModuleNotFoundError as error:
            raise SettingError(f"{error}: install emberline-sdk[geneva]") from error
        return GenevaExporter(signal, credential)
    known = "otlp, datadog, geneva" if signal == "TRACES" else "otlp, geneva"
    raise SettingError(f"OTEL_{signal}_EXPORTER must be {known} or none")
