"""The upload's body, byte by byte. These need no server."""

import hashlib
import io
import math
import struct

import lz4.block
import pytest

from emberline_sdk._export import geneva_encoder
from emberline_sdk._export.geneva_blob import Source, make_schema
from emberline_sdk._export.geneva_encoder import GenevaEncoder
from tests.recording import batches

SOURCE = Source("Test", "ns", "Ver2v0", "tenant", "role", "instance")
END = bytes.fromhex("dec0addedec0adde")


def string(text):
    return struct.pack("<I", len(text.encode())) + text.encode()


class Stream(io.BytesIO):
    def take(self, layout):
        return struct.unpack(f"<{layout}", self.read(struct.calcsize(f"<{layout}")))

    def sized(self):
        return self.read(*self.take("I"))

    def has_more(self):
        return self.tell() < len(self.getbuffer())


def chunks_of(body):
    stream, chunks = Stream(body), []
    while stream.has_more():
        chunks.append(lz4.block.decompress(stream.sized(), uncompressed_size=65536))
    return chunks


def rows_of(body):
    blob, schemas, rows = Stream(b"".join(chunks_of(body))), {}, []
    blob.take("II"), blob.sized()
    while blob.has_more():
        kind, schema_id = blob.take("HQ")
        if kind == 0:
            md5, schema = blob.read(16), Stream(blob.sized())
            assert (schema_id, md5) == (len(schemas) + 1, hashlib.md5(schema.getvalue()).digest())
            schema.read(8), schema.sized(), schema.sized()
            count = schema.take("45xI")[0]
            schemas[schema_id] = [(schema.sized(), *schema.take("47xB14x")) for _ in range(count)]
        else:
            blob.read(blob.take("xH")[0])
            row, layouts = Stream(blob.sized()[4:]), {2: "?", 5: "I", 8: "d", 16: "i", 17: "q"}
            values = {
                name.decode(): row.sized().decode() if kind == 9 else row.take(layouts[kind])[0]
                for name, kind in schemas[schema_id]
            }
            assert len(values) == len(schemas[schema_id]) and not row.has_more()
            rows.append(values)
        assert blob.read(8) == END
    return rows


def test_the_schema_matches_the_reference_encoders():
    schema = make_schema("OtlpLogRecord", [("body", 9), ("n", 17)])
    assert (len(schema.encoded), schema.md5.hex()) == (253, "24d41b78022c00a549fd234d4007438a")


def test_a_blob_with_one_log_record(logs):
    record = logs.logger.makeRecord("app", 30, "a.py", 7, "héllo", (), None, "f", {"ok": True})
    record.created = 1_700_000_000.5
    logs.handler.handle(record)
    upload = GenevaEncoder(SOURCE, "Log").encode(*batches(logs.queue))

    time = string("2023-11-14T22:13:20.500+00:00")
    fields = [
        ("env_name", 9, string("Test")),
        ("env_ver", 9, string("Ver2v0")),
        ("timestamp", 9, time),
        ("env_time", 9, time),
        ("Tenant", 9, string("tenant")),
        ("Role", 9, string("role")),
        ("RoleInstance", 9, string("instance")),
        ("name", 9, string("app")),
        ("SeverityNumber", 16, struct.pack("<i", 13)),
        ("SeverityText", 9, string("WARN")),
        ("body", 9, string("héllo")),
        ("ok", 2, b"\1"),
        ("code.file.path", 9, string("a.py")),
        ("code.function.name", 9, string("f")),
        ("code.line.number", 17, struct.pack("<q", 7)),
    ]
    schema, md5 = make_schema("OtlpLogRecord", [field[:2] for field in fields])
    row = b"SP\1\0" + b"".join(field[2] for field in fields)
    metadata = "namespace=ns/eventVersion=Ver2v0/tenant=tenant/role=role/roleinstance=instance"
    assert chunks_of(upload.body) == [
        struct.pack("<III", 1, 2, 2 * len(metadata))
        + metadata.encode("utf-16-le")
        + (struct.pack("<HQ16sI", 0, 1, md5, len(schema)) + schema + END)
        + (struct.pack("<HQBH6sI", 2, 1, 13, 6, b"L\0o\0g\0", len(row)) + row + END)
    ]
    assert upload.earliest == upload.latest == 1_700_000_000_500_000_000


@pytest.mark.parametrize(
    ("nanoseconds", "text"),
    [
        (0, "1970-01-01T00:00:00"),
        (10**6, "1970-01-01T00:00:00.001"),
        (10**18 + 1000, "2001-09-09T01:46:40.000001"),
        (10**18 + 1, "2001-09-09T01:46:40.000000001"),
    ],
)
def test_times(tracing, nanoseconds, text):
    tracing.tracer.start_span("span", start_time=10**9).end(nanoseconds)
    [row] = rows_of(GenevaEncoder(SOURCE, "Span").encode(*batches(tracing.queue)).body)
    assert (row["startTime"], row["endTime"]) == ("1970-01-01T00:00:01+00:00", f"{text}+00:00")


def test_values_that_a_row_has_no_type_for_become_text_and_names_never_clash(tracing):
    odd = {"nan": math.nan, "list": [1, "é"], "bytes": b"\xff", "name": 1, "attr_name": 2}
    tracing.end_spans(1, attributes=odd | {"none": None})
    [row] = rows_of(GenevaEncoder(SOURCE, "Span").encode(*batches(tracing.queue)).body)
    expected = {"nan": "NaN", "list": '[1,"é"]', "bytes": "/w==", "attr_name": 1}
    assert dict(list(row.items())[-5:]) == expected | {"attr_attr_name": 2}
    assert row["name"] == "span"


def test_a_schema_is_made_once_a_shape_and_numbered_in_each_blob(tracing, monkeypatch):
    made = []
    monkeypatch.setattr(geneva_encoder, "make_schema", lambda *a: made.append(a) or make_schema(*a))
    encoder = GenevaEncoder(SOURCE, "Span")
    for values in (["a", 1, "b", 2.5, 2], [3.5, "c"]):
        for value in values:
            tracing.end_spans(1, attributes={"value": value})
        upload = encoder.encode(*batches(tracing.queue))
        assert [row["value"] for row in rows_of(upload.body)] == values
        assert len(upload.schemas) == len(set(map(type, values)))
    assert len(made) == 3


def test_more_shapes_than_are_remembered_in_full_chunks(tracing):
    for number in range(1500):
        tracing.end_spans(1, attributes={f"key {number % 700}": number})
    body = GenevaEncoder(SOURCE, "Span").encode(*batches(tracing.queue)).body
    assert [row.popitem() for row in rows_of(body)] == [(f"key {n % 700}", n) for n in range(1500)]
    assert {len(chunk) for chunk in chunks_of(body)[:-1]} == {65536}


def test_buffers_are_kept_but_not_after_an_outsized_record(logs):
    encoder, capacities = GenevaEncoder(SOURCE, "Log"), []
    for size in (10, 10**7):
        logs.logger.info("x" * size)
        assert rows_of(encoder.encode(*batches(logs.queue)).body)[0]["body"] == "x" * size
        capacities.append(encoder.capacity)
    assert all(0 < capacity < 10_000 for capacity in capacities)
