"""Tells a profile's format from its content, and reads it."""

import importlib
import re
import sys
from collections.abc import Callable
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from emberline.formats.gzip import inflate
from emberline.formats.text import LineError, clean_text, wide_encoding
from emberline.model.errors import InputError, LimitError
from emberline.model.limits import FILE_LIMITS, Limits
from emberline.model.profile import Profile

# No text has these, and every protobuf profile does, as the tag or length of some small field.
_CONTROL = re.compile(rb"[\x01-\x08\x0e-\x19]|\A.{0,3}\0")
_SNIFFED_BYTES = 1 << 16
_FIELD = re.compile(rb"([\x0a\x12])([\x80-\xff]{0,8}[\x00-\x7f])")
# A folded stack may start with a bracket too: PHP's {main}, or [unknown].
_JSON = re.compile(rb'\s*+(?:\{\s*+(?:"|\}\s*+\Z|\Z)|\[\s*+\{\s*+")')
_FIRST_LINES = re.compile(rb"^([ \t]*+(?:[^#\n]|#<).*)\n?(.*)", re.MULTILINE)
_JSON_KEYS = {
    "resourceProfiles": "otlp",
    "resource_profiles": "otlp",
    "nodes": "cpuprofile",
    "profiles": "speedscope",
}
_OTHER_FILES = {
    b"PERFILE2": "perf's binary data; give Emberline what `perf script` prints for it",
    b"PK\x03\x04": "a zip archive; unpack it first",
    b"\x28\xb5\x2f\xfd": "compressed with zstd; unpack it first",
    b"\xfd7zXZ\0": "compressed with xz; unpack it first",
    b"\x04\x22\x4d\x18": "compressed with LZ4; unpack it first",
    b"\x1f\x8b": "gzipped twice; unpack it once first",
}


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
    verdict = ""
    try:
        format_name, content = _detect(inflate(data, limits), limits)
        # Binary data of no known kind ends up with the pprof reader, whose message must fit that.
        verdict = "not a valid pprof profile: " if format_name == "pprof" else ""
        return format_name, _reader(format_name)(content, limits)
    except LineError as error:
        raise InputError(f"{name}:{error.line}: {error.cause}" if name else str(error)) from None
    except LimitError as error:
        raise LimitError(f"{name}: {error}" if name else str(error)) from None
    except InputError as error:
        raise InputError(f"{name}: {verdict}{error}" if name else f"{verdict}{error}") from None


def _reader(format_name: str) -> Callable[[Any, Limits], Profile]:
    """Only the reader that is needed is imported: a command's start-up time counts."""
    module = importlib.import_module(f"emberline.formats.{format_name}")
    return getattr(module, f"read_{format_name}")


def _detect(data: bytes, limits: Limits) -> tuple[str, Any]:
    """The format, and the data as its reader is to have it: what was parsed is not parsed again."""
    if data.startswith(b"FLR\0"):
        return "jfr", data
    for magic, advice in _OTHER_FILES.items():
        if data.startswith(magic):
            raise InputError(f"this is {advice}")
    if not wide_encoding(data) and _CONTROL.search(data, 0, _SNIFFED_BYTES):
        return "otlp" if _is_otlp(data) else "pprof", data
    text = clean_text(data)
    if _JSON.match(text):
        from emberline.formats.json_input import json_object

        document = json_object(text, limits)
        for key, format_name in _JSON_KEYS.items():
            if key in document:
                return format_name, document
        raise InputError("this JSON is not a speedscope, .cpuprofile or OTLP profile")
    lines = _FIRST_LINES.search(text)
    if lines is None:
        raise InputError("there is no profile in it: it is empty, or has only comments")
    if _JSON.match(lines[1]) or _JSON.match(lines[2]):
        raise LineError(1, "this comes before what looks like JSON, which allows no comments")
    if b":" in lines[1]:
        from emberline.formats.perf import is_perf

        if is_perf(lines[1].decode(), lines[2].decode()):
            return "perf", text
    return "folded", text


def _is_otlp(data: bytes) -> bool:
    """Both begin with fields 1 and 2. In field 1, pprof has numbers, and OTLP has messages.

    Field 2 is OTLP's one dictionary, or the first of pprof's samples.
    """
    field = _FIELD.match(data)
    if field and field[1] == b"\x12":
        size = sum((byte & 0x7F) << 7 * index for index, byte in enumerate(field[2]))
        field = _FIELD.match(data, min(field.end() + size, len(data)))
    if not field or field[1] != b"\x0a" or field[2] == b"\0":
        return False
    return data[field.end() : field.end() + 1] in (b"\x0a", b"\x12", b"\x1a")
