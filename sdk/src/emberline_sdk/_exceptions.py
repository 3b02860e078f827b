"""Exceptions as attributes, in the forms that the OpenTelemetry SDK gives them."""

import traceback
from contextlib import suppress
from typing import Any


def describe_for_span(exception: Any, escaped: object) -> dict[str, object]:
    kind = type(exception)
    module = "" if kind.__module__ in (None, "", "builtins") else f"{kind.__module__}."
    described: dict[str, object] = {"exception.type": module + kind.__qualname__}
    # The exception's own methods may raise; the rest is still worth having.
    with suppress(Exception):
        described["exception.message"] = str(exception)
    with suppress(Exception):
        described["exception.stacktrace"] = "".join(traceback.format_exception(exception))
    described["exception.escaped"] = str(escaped)
    return described


def describe_for_log(exc_info: Any) -> dict[str, object]:
    described: dict[str, object] = {}
    with suppress(Exception):
        kind, exception, frames = exc_info
        if kind is not None:
            described["exception.type"] = kind.__name__
        with suppress(Exception):
            described["exception.message"] = str(exception.args[0])
        if frames is not None:
            described["exception.stacktrace"] = "".join(traceback.format_exception(*exc_info))
    return described
