"""One request's form in the log: the size of a JSON header, the header, then each body."""

import struct
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import orjson

from emberline.formats.otlp_traces import read_export
from emberline.formats.pprof import read_pprof
from emberline.model.labels import ProfileType
from emberline.store.exports import Export, ExportPart, split_export
from emberline.store.upload import Entry, make_entry

Entries = list[Entry | ExportPart]


def body_bytes(entries: Sequence[Entry | ExportPart]) -> int:
    """About the size of their record."""
    return sum(
        len(entry.pprof) if isinstance(entry, Entry) else entry.traces.details.nbytes
        for entry in entries
    )


def encode_record(tenant: str, received: int, entries: Sequence[Entry | ExportPart]) -> list[bytes]:
    header: dict[str, Any] = {"tenant": tenant, "received": received}
    bodies, exports = [], defaultdict(list)
    for entry in entries:
        if isinstance(entry, ExportPart):
            exports[entry.export].append((entry.service, entry.day))
            continue
        described = {
            "labels": entry.labels,
            "types": [tuple(profile_type) for profile_type in entry.types],
            "time": entry.time,
            "id": entry.id.hex(),
            "retry_key": entry.retry_key and entry.retry_key.hex(),
            "size": len(entry.pprof),
        }
        header.setdefault("profiles", []).append(described)
        bodies.append(entry.pprof)
    for export, parts in exports.items():
        described = {"signal": export.signal, "now": export.now, "parts": parts}
        header.setdefault("exports", []).append(described | {"size": len(export.protobuf)})
        bodies.append(export.protobuf)
    text = orjson.dumps(header)
    return [struct.pack("<I", len(text)), text, *bodies]


def decode_record(payload: memoryview) -> tuple[str, int, Entries]:
    at = 4 + struct.unpack_from("<I", payload)[0]
    header = orjson.loads(payload[4:at])
    entries: Entries = []
    for described in header.get("profiles", []) + header.get("exports", []):
        body = bytes(payload[at : at + described["size"]])
        at += len(body)
        is_export = "signal" in described
        entries += (
            _parts(header["tenant"], described, body) if is_export else [_entry(described, body)]
        )
    return header["tenant"], header["received"], entries


def _entry(described: dict[str, Any], pprof: bytes) -> Entry:
    return make_entry(
        tuple(map(tuple, described["labels"])),
        tuple(ProfileType(*parts) for parts in described["types"]),
        described["time"],
        bytes.fromhex(described["id"]),
        described["retry_key"] and bytes.fromhex(described["retry_key"]),
        pprof,
        read_pprof(pprof),
    )


def _parts(tenant: str, described: dict[str, Any], protobuf: bytes) -> list[ExportPart]:
    """Only those that the record lists: the others were known as retries."""
    traces, _ = read_export(protobuf, described["signal"])
    parts = split_export(tenant, Export(described["signal"], traces, protobuf, described["now"]))
    listed = {(service, day) for service, day in described["parts"]}
    return [part for part in parts if (part.service, part.day) in listed]
