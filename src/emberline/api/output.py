"""Writes profiles and pictures to files."""

import sys
from collections.abc import Callable
from os import PathLike, fspath
from pathlib import Path

from isal import igzip

from emberline.formats.folded_writer import write_folded
from emberline.formats.pprof_writer import write_pprof
from emberline.formats.speedscope_writer import write_speedscope
from emberline.model.errors import InputError
from emberline.model.profile import Profile

# The endings of each format's files, before any ".gz".
FORMATS = {
    "pprof": (".pprof", ".pb", ".prof", ".pgo"),
    "folded": (".folded", ".collapsed", ".txt"),
    "speedscope": (".json", ".speedscope"),
}
_WRITERS: dict[str, Callable[[Profile], bytes]] = {
    "pprof": write_pprof,
    "folded": write_folded,
    "speedscope": write_speedscope,
}


def format_of(path: str | PathLike[str], given: str | None = None) -> str:
    if given in FORMATS:
        return given
    if given is not None:
        raise InputError(f'the format must be one of {", ".join(FORMATS)}, not "{given}"')
    name = fspath(path)
    for format_name, endings in FORMATS.items():
        if name.lower().removesuffix(".gz").endswith(endings):
            return format_name
    raise InputError(f"{name}: give the format, or a name that ends in .pprof, .folded or .json")


def write_profile(profile: Profile, path: str | PathLike[str], format_name: str) -> None:
    """pprof has every type and is gzipped. The others have the default type, gzipped for .gz."""
    data = _WRITERS[format_name](profile)
    if format_name == "pprof" or fspath(path).endswith(".gz"):
        data = igzip.compress(data, mtime=0)
    write_file(path, data)


def write_file(path: str | PathLike[str], data: bytes) -> None:
    """`-` is standard output."""
    name = fspath(path)
    try:
        if name == "-":
            sys.stdout.buffer.write(data)
            sys.stdout.buffer.flush()
        else:
            Path(name).write_bytes(data)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}") from None
