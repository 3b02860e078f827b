"""Our JSON against that of the protobuf library."""

import json

from google.protobuf import json_format
from hypothesis import given
from hypothesis import strategies as st

from emberline.formats.pprof_writer import write_pprof
from emberline.server.pyroscope.messages import message_class
from emberline.server.pyroscope.transcode import Transcoder
from tests.profiles import make_profile

int64s = st.integers(-(2**63), 2**63 - 1)


def assert_same_json(name, data):
    kind = message_class(name)
    ours = json.loads(Transcoder(kind.DESCRIPTOR).to_json(data))
    assert ours == json_format.MessageToDict(kind.FromString(data))


@given(st.lists(st.text()), st.lists(st.lists(int64s)), int64s, st.binary())
def test_flame_graphs(names, levels, total, tree):
    graph = {"names": names, "levels": [{"values": level} for level in levels], "total": total}
    message = message_class("StacksResponse")(flamegraph=graph, tree=tree)
    assert_same_json("StacksResponse", message.SerializeToString())


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False)))
def test_doubles_lose_nothing(values):
    message = message_class("Line")(points=[{"value": value} for value in values])
    assert_same_json("Line", message.SerializeToString())


def test_unsigned_numbers_booleans_and_scattered_fields():
    first = message_class("Pprof")(mapping=[{"id": 2**64 - 1, "has_functions": True}], period=1)
    second = message_class("Pprof")(mapping=[{"id": 2}])
    assert_same_json("Pprof", first.SerializeToString() + second.SerializeToString())


def test_every_field_that_we_write_in_pprof_is_described():
    data = write_pprof(make_profile({(("a", 1), ("b", 2)): 3}, time=5, duration=6, period=7))
    assert_same_json("Pprof", data)
    message = message_class("Pprof").FromString(data)
    size = message.ByteSize()
    message.DiscardUnknownFields()
    assert message.ByteSize() == size


def test_an_empty_message():
    assert Transcoder(message_class("Empty").DESCRIPTOR).to_json(b"") == b"{}"
