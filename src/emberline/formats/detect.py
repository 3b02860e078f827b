"""Tells a profile's format from its content, and reads it."""

import importlib
import re
import sys
from collections.abc import Callable
from os import PathLike, fspath
from pathlib import Path

from emberline.formats.gzip import inflate
from emberline.formats.text import LineError, wide_encoding
from emberline.model.errors import InputError
from emberline.model.limits import FILE_LIMITS, Limits
from emberline.model.profile import Profile

# No text has these, and every protobuf profile does, as the tag or length of some small field.
_CONTROL = re.compile(rb"[\x00-\x08\x0e-\x19]")
_SNIFFED_BYTES = 1 << 16


def read_file(path: str | PathLike[str], limits: Limits = FILE_LIMITS) -> tuple[str, Profile]:
    """As `read_profile`, for the file at `path`; `-` is standard input."""
    name = fspath(path)
    if name == "-":
        return read_profile(sys.stdin.buffer.read(), limits, "standard input")
    try:
        data = Path(name).read_bytes()
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}") from None
    return read_profile(data, limits, name)


def read_profile(data: bytes, limits: Limits = FILE_LIMITS, name: str = "") -> tuple[str, Profile]:
    """The name of the data's format, and its profile. The data may be gzipped.

    Raises InputError, with a message that starts with `name` and says where and why.
    """
    try:
        data = inflate(data, limits)
        format_name = _detect(data)
        return format_name, _reader(format_name)(data, limits)
    except InputError as error:
        if not name:
            raise
        if isinstance(error, LineError):
            raise InputError(f"{name}:{error.line}: {error.cause}") from None
        raise type(error)(f"{name}: {error}") from None


def _reader(format_name: str) -> Callable[[bytes, Limits], Profile]:
    """Only the reader that is needed is imported: a command's start-up time counts."""
    module = importlib.import_module(f"emberline.formats.{format_name}")
    return getattr(module, f"read_{format_name}")


def _detect(data: bytes) -> str:
    if not data:
        raise InputError("it is empty")
    if not wide_encoding(data) and _CONTROL.search(data, 0, _SNIFFED_BYTES):
        return "pprof"
    return "folded"
