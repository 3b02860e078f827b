"""The reader of OTLP's spans and logs."""

import gzip
import json
import math

import pytest
from google.protobuf.json_format import MessageToJson
from hypothesis import given, settings
from hypothesis import strategies as st

from emberline.formats.otlp_traces import read_export
from emberline.model.errors import InputError, LimitError
from emberline.model.limits import Limits
from emberline.model.traces import Role, resource_labels
from tests.traces import EVERY_VALUE, LOGS, SPANS, as_json, details_of, export, log, signal_of, span

ENCODINGS = {
    "protobuf": lambda request: request.SerializeToString(),
    "gzip": lambda request: gzip.compress(request.SerializeToString()),
    "json": as_json,
    "json of protobuf's own": lambda request: MessageToJson(request, True, True).encode(),
    "json in utf-16": lambda request: as_json(request).decode().encode("utf-16"),
}


def read(request, encoding="protobuf", limits=Limits()):  # noqa: B008
    data = ENCODINGS[encoding](request)
    return read_export(data, signal_of(request), limits, is_json="json" in encoding)[0]


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_field_of_a_span_is_kept(encoding):
    traces, ones = read(SPANS, encoding), 2**64 - 1
    numbers = [name for name in traces.rows.dtype.names if name not in "name resource scope"]
    assert traces.rows[numbers].tolist() == [
        (ones, ones, ones, 0, 1000, 500, Role.REQUEST, 2, 2, 1),
        (0, 1, 2, 3, 1100, 7, Role.SPAN, 0, 0, 0),
    ]
    name, resource, scope = (
        traces.texts[traces.rows[one][1]] for one in ("name", "resource", "scope")
    )
    assert (name, json.loads(scope)) == ("SELECT", {"name": "tests", "version": "1"})
    assert resource_labels(resource) == {"service.name": "shop", "service_name": "shop", "pod": "7"}
    first, second = details_of(traces)
    assert repr(first.pop("attributes")) == repr(EVERY_VALUE)
    assert first == {
        "dropped_attributes": 1,
        "status_message": "failed",
        "trace_state": "a=b",
        "events": [{"time": 1200, "name": "retry", "attributes": {"n": 2}}, {}],
        "dropped_events": 2,
        "links": [{"trace_id": f"{7:032x}", "span_id": f"{8:016x}"}],
        "dropped_links": 3,
    }
    assert second == {}


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_field_of_a_log_record_is_kept(encoding):
    traces = read(LOGS, encoding)
    assert traces.rows[["trace_id_low", "span_id", "time", "role"]].tolist() == [
        (1, 2, 1001, Role.LOG),
        (0, 0, 1002, Role.LOG),
    ]
    assert details_of(traces) == [
        {"severity_number": 13, "body": {"a": ["00ff"]}, "attributes": {"line": 4}},
        {"severity": "NOTE", "body": "hello", "event_name": "started", "observed_time": 1002},
    ]


@pytest.mark.parametrize(
    ("fields", "role"),
    [
        ({}, Role.REQUEST),
        ({"flags": 0x100, "kind": 3}, Role.REQUEST),
        ({"parent": 9, "flags": 0x300}, Role.REQUEST),
        ({"parent": 9, "flags": 0x100, "kind": 2}, Role.SPAN),
        ({"parent": 9, "kind": 2}, Role.REQUEST),
        ({"parent": 9, "kind": 5}, Role.REQUEST),
        ({"parent": 9, "kind": 3}, Role.SPAN),
        ({"parent_span_id": bytes(8)}, Role.REQUEST),
    ],
)
def test_a_request_is_a_span_with_no_parent_in_its_process(fields, role):
    assert read(export([span(1, 2, 3, **fields)])).rows["role"].tolist() == [role]


def test_odd_records_that_are_taken():
    assert read(export([span(1, 2, 10, -5)])).rows["duration"].tolist() == [0]
    assert read(export([log(1, 2, 3, trace_id=b"short")])).rows["trace_id_low"].tolist() == [0]
    body = [math.nan, math.inf, -math.inf, -0.0, 5e-324]
    for encoding in ("protobuf", "json"):
        (details,) = details_of(read(export([log(1, 2, 3, body)]), encoding))
        assert repr(details["body"]) == repr(["NaN", "Infinity", "-Infinity", -0.0, 5e-324])
    assert not len(read_export(b"", "logs")[0]) + len(read_export(b"{}", "logs", is_json=True)[0])


@settings(max_examples=300, deadline=None, derandomize=True)
@given(
    st.lists(
        st.sampled_from(b'"\\\n\0a\x7f\x80\x8f\x90\x9f\xa0\xbf\xc1\xc2\xe0\xed\xef\xf0\xf4\xf5')
    )
)
def test_any_bytes_as_text_keep_their_valid_characters(letters):
    text, mark = bytes(letters), "m" * len(letters)
    data = export([log(1, 2, 3, f"<{mark}>")]).SerializeToString()
    traces, _ = read_export(data.replace(f"<{mark}>".encode(), b"<%s>" % text), "logs")
    expected = text.decode(errors="surrogateescape").translate(
        dict.fromkeys(range(0xDC80, 0xDD00), "�")
    )
    assert details_of(traces)[0]["body"] == f"<{expected}>"


@pytest.mark.parametrize("encoding", ["protobuf", "json"])
@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"trace_id": bytes(16)}, "trace id must be 16 bytes, and not all 0"),
        ({"trace_id": b"12345678"}, "trace id must be 16 bytes"),
        ({"span_id": b""}, "span's id must be 8 bytes"),
        ({"parent_span_id": b"1"}, "parent must be 8 bytes, or empty"),
        ({"start_time_unix_nano": 0}, "has no start time"),
        ({"end_time_unix_nano": 2**63}, "not between 1970 and 2262"),
    ],
)
def test_a_bad_span_is_named(encoding, fields, cause):
    place = r"span 2, at byte \d+: " if encoding == "protobuf" else "span 2: "
    with pytest.raises(InputError, match=f"{place}.*{cause}"):
        read(export([span(1, 2, 3), span(1, 2, 3) | fields]), encoding)


def test_bad_json_is_named_by_its_path():
    place = r"^resourceSpans\[0\].scopeSpans\[0\].spans\[1\].startTimeUnixNano: expected a 64-bit"
    with pytest.raises(InputError, match=place):
        read_export(as_json(SPANS).replace(b'"1100"', b"1.5"), "traces", is_json=True)


def test_another_signal_is_not_passed_over():
    with pytest.raises(InputError, match="expected resourceSpans, found resourceLogs"):
        read_export(as_json(LOGS), "traces", is_json=True)


def test_limits():
    nested = []
    for _ in range(32):
        nested = [nested]
    assert details_of(read(export([log(1, 2, 3, nested[0])])))[0]["body"] == nested[0]
    with pytest.raises(InputError, match="nested more than 32 deep"):
        read(export([log(1, 2, 3, nested)]))
    assert len(read(export([log(1, 2, 3)] * 5), limits=Limits(max_samples=5))) == 5
    with pytest.raises(LimitError, match="too many spans or log records in a request: 6"):
        read(export([log(1, 2, 3)] * 6), limits=Limits(max_samples=5))
    with pytest.raises(LimitError, match="bytes once decoded"):
        read(export([log(1, 2, 3, "\0" * 500)]), limits=Limits(max_inflated_bytes=1000))
