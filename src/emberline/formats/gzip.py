"""gzip, with a bound on what it inflates to: https://www.rfc-editor.org/rfc/rfc1952"""

import re

from isal import igzip_lib

from emberline.model.errors import InputError
from emberline.model.limits import FILE_LIMITS, MIB, Limits

_MAGIC = b"\x1f\x8b"
_PADDING = re.compile(rb"\0*")
_FIRST_PIECE = MIB // 4
_LATER_PIECE = 4096
_FIRST_OUTPUT = 120 << 10  # under the size from which malloc maps memory anew


def is_gzip(data: bytes) -> bool:
    return data.startswith(_MAGIC)


def inflate(data: bytes, limits: Limits = FILE_LIMITS) -> bytes:
    """Every member of gzip data, joined. Data that is not gzip is returned as it is."""
    if not is_gzip(data):
        return data
    view = memoryview(data)
    pieces: list[bytes] = []
    at = inflated = 0
    while at < len(data):
        if not data.startswith(_MAGIC, at):
            raise InputError(f"at byte {at:,}: what follows the gzip data is not gzip")
        member = igzip_lib.IgzipDecompressor(flag=igzip_lib.DECOMP_GZIP)
        # Input goes in by doubling pieces: what a member leaves of its last one is copied.
        step = _LATER_PIECE if at else _FIRST_PIECE
        while not member.eof:
            piece = view[at : at + step if member.needs_input else at]
            if member.needs_input and not piece:
                raise InputError(f"at byte {at:,}: the gzip data is cut short")
            # The decompressor allocates all that it is allowed, so that grows with the output.
            allowed = min(max(inflated, _FIRST_OUTPUT), limits.max_inflated_bytes - inflated + 1)
            try:
                pieces.append(member.decompress(piece, allowed))
            except igzip_lib.IsalError as error:  # type: ignore[misc]
                raise InputError(f"the gzip data is damaged: {error}") from None
            inflated += len(pieces[-1])
            limits.check("max_inflated_bytes", inflated, "bytes once inflated")
            at += len(piece)
            step += len(piece)
        at -= len(member.unused_data)
        if padding := _PADDING.match(data, at):
            at = padding.end()
    return b"".join(pieces)
