"""Geneva's Bond schemas, central blob and chunked LZ4: all that is made once a shape or a batch.

The layouts are those that geneva-uploader, in opentelemetry-rust-contrib, writes.
"""

import hashlib
import struct
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import lz4.block

MAGIC = b"SP\x01\x00"
END = b"\xde\xc0\xad\xde" * 2
_CHUNK = 65_536


class Source(NamedTuple):
    """Who sends the rows."""

    environment: str
    namespace: str
    version: str
    tenant: str
    role: str
    role_instance: str


class Schema(NamedTuple):
    encoded: bytes
    md5: bytes


class Upload(NamedTuple):
    body: bytes
    schemas: list[Schema]
    earliest: int  # nanoseconds since 1970
    latest: int


def bond_string(text: str) -> bytes:
    encoded = text.encode(errors="replace")
    return struct.pack("<I", len(encoded)) + encoded


def make_schema(name: str, fields: Sequence[tuple[str, int]]) -> Schema:
    """From each field's name and Bond type."""
    parts = [MAGIC, struct.pack("<I", 1), bond_string(name), bond_string(f"telemetry.{name}")]
    parts.append(struct.pack("<45xI", len(fields)))
    for field_id, (field, bond_type) in enumerate(fields, 1):
        parts += bond_string(field), struct.pack("<45xHB14x", field_id, bond_type)
    encoded = b"".join([*parts, struct.pack("<B14x", 10)])
    return Schema(encoded, hashlib.md5(encoded, usedforsecurity=False).digest())


def blob_head(source: Source, schemas: Iterable[Schema]) -> bytes:
    """What precedes the events. Their schema ids count from 1, in this order."""
    metadata = (
        f"namespace={source.namespace}/eventVersion={source.version}/tenant={source.tenant}"
        f"/role={source.role}/roleinstance={source.role_instance}"
    ).encode("utf-16-le", errors="replace")
    parts = [struct.pack("<III", 1, 2, len(metadata)), metadata]
    for schema_id, (encoded, md5) in enumerate(schemas, 1):
        parts += struct.pack("<HQ16sI", 0, schema_id, md5, len(encoded)), encoded, END
    return b"".join(parts)


def compress(head: bytes, events: memoryview) -> bytes:
    """The blob `head + events`, in pieces that are each a size and a raw LZ4 block."""
    # Only the first piece of the events is copied: as much as fills the head's last chunk.
    fill = -len(head) % _CHUNK
    parts: list[bytes] = []
    for data in (memoryview(head + events[:fill]), events[fill:]):
        for start in range(0, len(data), _CHUNK):
            block = lz4.block.compress(data[start : start + _CHUNK], store_size=False)
            parts += struct.pack("<I", len(block)), block
    return b"".join(parts)
