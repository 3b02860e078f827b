import gzip
import threading

import grpc
import pytest

from emberline.formats.otlp_json import as_protobuf
from emberline.model.limits import MIB, Limits
from emberline.model.times import SECOND
from tests.server.harness import (
    ANY_PORT,
    CPU,
    PROFILES_SERVICE,
    export_by_grpc,
    otlp_json,
    otlp_request,
    serving,
)

PATH = "/v1development/profiles"
PROTOBUF = {"content-type": "application/x-protobuf"}
Code = grpc.StatusCode


@pytest.fixture
def client(tmp_path):
    limits = Limits(max_request_bytes=MIB)
    with serving(tmp_path, limits, grpc_listen=ANY_PORT, upload_timeout=SECOND // 4) as client:
        yield client


def test_protobuf_json_and_grpc(client):
    resource = {"service.name": "shop", "k8s.pod.name": "web-1"}
    body = gzip.compress(otlp_request({"a": 1}, **resource))
    response = client.post(PATH, content=body, headers={**PROTOBUF, "content-encoding": "gzip"})
    assert (response.status_code, response.content) == (200, b"")
    assert client.post(PATH, json=otlp_json({"b": 2}, **resource)).json() == {}
    request = otlp_request({"c": 3}, **resource)
    for _ in range(2):  # the second is a retry
        assert export_by_grpc(client, request, compression=grpc.Compression.Gzip)[0] == Code.OK
    selector = '{service_name="shop", "k8s.pod.name"="web-1", __otel__="true"}'
    assert client.stacks(CPU + selector) == {"a": 1000, "b": 2000, "c": 3000}


def test_other_types_are_named_by_their_period_and_not_scaled(client):
    client.post(PATH, json=otlp_json({"a": 5}, ("off_cpu", "nanoseconds"), ("", "")))
    client.post(PATH, json=otlp_json({"a": 7}, ("alloc", "bytes"), ("space", "bytes")))
    assert client.stacks("off_cpu:off_cpu:nanoseconds::") == {"a": 5}
    assert client.stacks("space:alloc:bytes:space:bytes") == {"a": 7}


def test_a_samples_service_wins_over_its_resources(client):
    request = otlp_json({"a": 1, "b": 2}, **{"process.executable.name": "nginx"})
    strings = request["dictionary"]["stringTable"]
    strings.append("service.name")
    attribute = {"keyStrindex": len(strings) - 1, "value": {"stringValue": "shop"}}
    request["dictionary"]["attributeTable"] = [{}, attribute]
    [profile] = request["resourceProfiles"][0]["scopeProfiles"][0]["profiles"]
    profile["samples"][0]["attributeIndices"] = [1]
    client.post(PATH, content=as_protobuf(request), headers=PROTOBUF)
    assert client.stacks(CPU + '{service_name="shop"}') == {"a": 1000}
    assert client.stacks(CPU + '{service_name="unknown_service:nginx"}') == {"b": 2000}


def test_refusals(client):
    broken = otlp_request({"a": 1})[:-2]
    response = client.post(PATH, content=broken, headers=PROTOBUF)
    assert (response.status_code, response.content[:1]) == (400, b"\x12")
    assert b"cut short" in response.content
    assert client.post(PATH, content=broken, headers={"content-type": "text/x"}).status_code == 415

    code, message = export_by_grpc(client, broken)
    assert code == Code.INVALID_ARGUMENT
    assert "cut short" in message
    assert export_by_grpc(client, b"", method="Other")[0] == Code.UNIMPLEMENTED
    for compression in (grpc.Compression.NoCompression, grpc.Compression.Gzip):
        code, _ = export_by_grpc(client, bytes(2 * MIB), compression=compression)
        assert code == Code.RESOURCE_EXHAUSTED
    assert client.all_series() == []


def test_a_grpc_call_that_sends_nothing_is_ended(client):
    done = threading.Event()

    def silence():
        done.wait(30)
        yield b""

    options = [("grpc.enable_http_proxy", 0)]
    with grpc.insecure_channel(str(client.server.grpc_address), options) as channel:
        with pytest.raises(grpc.RpcError, match="too slow"):
            channel.stream_unary(f"/opentelemetry.proto.collector.{PROFILES_SERVICE}/Export")(
                silence(), timeout=20
            )
        done.set()
