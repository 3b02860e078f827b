import base64
import gzip

import pytest

from emberline.model.profile import SampleType
from emberline.server.pyroscope.connect import encode
from tests.server.harness import CPU, PROTO, PUSH, T0, pprof, push_body, refusal, series


def test_a_profile_comes_back_exactly(client):
    samples = {"a": 1, "a;b": 3, "a;c": 2**60, "d": 4}
    response = client.try_push(series(pprof(samples), pod="web-1", région="é,x"))
    assert (response.status_code, response.content) == (200, b"")
    assert response.headers["content-type"] == "application/proto"
    assert client.stacks(CPU + '{pod="web-1", "région"="é,x"}') == samples
    assert client.stacks(CPU + '{pod="web-2"}') == {}


def test_json_plain_and_gzipped_profiles(client):
    inner = gzip.compress(pprof({"json": 1}))
    body = series()
    body["samples"] = [{"rawProfile": base64.b64encode(inner).decode(), "unknown": 1}]
    response = client.post(PUSH, json={"series": [body]})
    assert (response.status_code, response.json()) == (200, {})
    client.post(
        PUSH, content=encode("PushRequest", series=[series(pprof({"b": 2}))]), headers=PROTO
    )
    assert client.stacks() == {"json": 1, "b": 2}


def test_each_sample_type_is_a_profile_type(client):
    types = (SampleType("alloc_space", "bytes"), SampleType("inuse_space", "bytes"))
    profile = pprof({"a": (7, 3)}, types=types, period_type=SampleType("space", "bytes"))
    client.try_push(series(profile, __name__="godeltaprof_memory", __delta__="false"))
    assert client.stacks("memory:alloc_space:bytes:space:bytes") == {"a": 7}
    assert client.stacks("memory:inuse_space:bytes:space:bytes") == {"a": 3}
    for labels in client.all_series():
        assert labels["__name_replaced__"] == "godeltaprof_memory"
        assert "__delta__" not in labels


def test_a_missing_name_and_service_are_filled_in(client):
    client.push({"a": 1}, __name__="", service_name="")
    assert client.stacks(CPU + '{service_name="unknown_service"}') == {"a": 1}


def test_a_profile_with_no_time_is_of_now(client):
    client.push({"a": 1}, at=0)
    assert client.stacks(**{"from": "now-1m"}) == {"a": 1}


def test_a_retry_counts_once(client):
    for sample_id, at in (("first", T0), ("first", T0), ("", T0 + 0.5), ("", T0 + 0.5)):
        assert client.try_push(series(pprof({"a": 1}, at), sample_id=sample_id)).is_success
    assert client.stacks() == {"a": 2}
    assert "emberline_profiles_repeated_total 2.0" in client.get("/metrics").text


def test_negative_samples_are_left_out_and_counted(client, caplog):
    client.push({"a": 5, "b": -2})
    assert client.stacks() == {"a": 5}
    assert "emberline_negative_samples_total 1.0" in client.get("/metrics").text
    assert "negative" in caplog.text


def test_empty_profiles_are_accepted(client):
    assert client.try_push(series(b"", pprof({}))).status_code == 200
    assert client.stacks() == {}


GOOD = series(pprof({"good": 1}))
TWICE = {**GOOD, "labels": GOOD["labels"] * 2}
BAD_BODIES = {
    "has no series": b"",
    "not a valid request: at byte": b"\x0a\x7f\x00",
    "not a valid request: Error parsing": b"\x0a\x05\x0a\x03\x0a\x01\xff",
    "gzip data is cut short": push_body(GOOD)[:-6],
    "series 1: at byte": push_body(GOOD, series(pprof({"a": 1})[:-3])),
    'series 1: the label "__name__" is given twice': push_body(GOOD, TWICE),
}


def test_a_bad_request_names_its_cause_and_stores_none_of_its_profiles(client):
    for cause, body in BAD_BODIES.items():
        status, message = refusal(client.post(PUSH, content=body, headers=PROTO))
        assert status == 400
        assert cause in message
    assert client.stacks() == {}
    assert client.try_push(GOOD).status_code == 200


@pytest.mark.parametrize("body", ["[]", '{"series": 1}', '{"series": [{"samples": [3]}]}', "{"])
def test_bad_json_is_refused(client, body):
    response = client.post(PUSH, content=body, headers={"content-type": "application/json"})
    assert response.json()["code"] == "invalid_argument"


def test_other_methods_types_and_encodings(client):
    assert client.get(PUSH).status_code == 405
    assert client.post(PUSH, headers={"content-type": "application/grpc"}).status_code == 415
    assert client.post(PUSH, headers={**PROTO, "content-encoding": "br"}).status_code == 415


def test_a_refusal_is_recorded_with_its_service(client):
    for _ in range(2):
        client.try_push(series(b"\xff", service_name="billing"))
    [noted] = client.server.context.refusals.recent()
    assert (noted.tenant, noted.route, noted.service) == ("anonymous", PUSH, "billing")
    assert (noted.status, noted.count) == (400, 2)
    assert noted.cause.startswith("series 0")
