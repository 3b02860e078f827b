"""Emberline's implementation of the OpenTelemetry API: spans and logs at next to no cost."""

from emberline_sdk._telemetry import Telemetry, configure

__all__ = ["Telemetry", "configure"]
