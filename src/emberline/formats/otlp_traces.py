"""OTLP's spans and logs, as protobuf or JSON: https://opentelemetry.io/docs/specs/otlp/"""

import re
from typing import Literal

from emberline.formats.gzip import inflate
from emberline.formats.json_input import json_object
from emberline.formats.otlp_json import as_protobuf
from emberline.formats.otlp_records import decode_records
from emberline.model.errors import InputError
from emberline.model.limits import FILE_LIMITS, Limits
from emberline.model.traces import Traces

Signal = Literal["traces", "logs"]

_GROUPS = {"traces": "resourceSpans", "logs": "resourceLogs", "metrics": "resourceMetrics"}


def read_export(
    data: bytes, signal: Signal, limits: Limits = FILE_LIMITS, *, is_json: bool = False
) -> tuple[Traces, bytes]:
    """A request's rows, and the request as protobuf. A log record with no time has the time 0."""
    data = _from_json(data, signal, limits) if is_json else inflate(data, limits)
    try:
        return decode_records(data, signal == "logs", limits), data
    except InputError as error:
        if is_json:  # the byte is one of the protobuf, which the sender never saw
            error.args = (re.sub(r", at byte [\d,]+", "", str(error)),)
        raise


def _from_json(text: bytes, signal: Signal, limits: Limits) -> bytes:
    request = json_object(text, limits)
    # Passed over as an unknown field, another signal's data would be lost without a word.
    for other, name in _GROUPS.items():
        if other != signal and request.get(name):
            raise InputError(f"expected {_GROUPS[signal]}, found {name}: these are {other}")
    return as_protobuf(request, signal)
