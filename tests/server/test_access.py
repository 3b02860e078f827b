"""Tokens, tenants, foreign sites and TLS."""

import base64
import contextlib
import shutil
import ssl
import subprocess

import grpc
import numpy as np
import pytest

from emberline.formats.pprof import read_pprof
from emberline.model.errors import InputError
from emberline.model.times import SECOND
from emberline.server.access import Scope, Tokens, open_access
from emberline.server.app import ROUTES
from emberline.server.failures import HttpError
from emberline.server.guard import Guard
from emberline.server.options import Address, ServerOptions
from tests.profiles import stacks_of
from tests.server.harness import (
    ALL_TIME,
    ANY_PORT,
    CPU,
    PROFILES_SERVICE,
    T0,
    Client,
    export_by_grpc,
    otlp_request,
    pprof,
    refusal,
    series,
    serving,
)
from tests.traces import export, log, span

EVERYWHERE = Address("0.0.0.0", 0)  # only ever given to a Guard: nothing listens on it
MARK = "only_of_red"


@pytest.fixture
def tokens(tmp_path):
    with contextlib.closing(open_access(tmp_path)) as database:
        yield Tokens(database)


def bearer(secret, tenant=None):
    return {"authorization": f"Bearer {secret}", **({"x-scope-orgid": tenant} if tenant else {})}


def ask_everything(client, route, headers):
    """A request with every parameter that any route needs, for all data there is."""
    times = {"from": 1, "until": "now"}
    parameters = {"name": "shop", "label": "pod", "function": "main", "query": CPU, **times}
    for side in ("left", "right"):
        parameters |= {f"{side}Query": CPU, f"{side}From": 1, f"{side}Until": "now"}
    stacks = {"profileTypeID": CPU, "start": T0 * 1000 - 1, "end": T0 * 1000 + 1000}
    fields = {**stacks, "left": stacks, "right": stacks, "step": 1, "groupBy": ["pod"]}
    fields |= {"name": "pod", "spanSelector": ["00000000000000ab"]}
    path = route.path.replace("{trace_id}", f"{1:032x}").replace("{", "").replace("}", "")
    body = fields if route.method != "GET" else None
    return client.request(route.method, path, params=parameters, json=body, headers=headers)


def test_no_route_or_port_crosses_a_scope_or_a_tenant(tmp_path, tokens):
    red = {scope: tokens.create(f"red-{scope}", [scope], "red") for scope in Scope}
    blue = tokens.create("blue", [Scope.ADMIN], "blue")
    anyone = tokens.create("any", [Scope.ADMIN])
    with serving(tmp_path, multi_tenant=True, grpc_listen=ANY_PORT) as client:
        # What red has is all marked: functions, labels, types, a setting, spans and logs.
        client.headers = bearer(red[Scope.WRITE])
        profile = pprof({f"main;{MARK}": 1}, span_id=np.array([0xAB], np.uint64))
        for name in ("process_cpu", MARK):
            pushed = series(profile, __name__=name, service_name=MARK, pod=MARK, **{MARK: "1"})
            assert client.try_push(pushed).status_code == 200
        client.try_push(series(b"\xff", service_name=MARK))
        setting = {"setting": {"name": MARK, "value": MARK}}
        assert client.post("/settings.v1.SettingsService/Set", json=setting).status_code == 200
        client.export(export([span(1, 0xAB, T0 * SECOND, name=MARK)], MARK))
        client.export(export([log(1, 0xAB, T0 * SECOND, MARK)], MARK))
        client.headers = {}

        showing = set()
        for route in ROUTES:

            def ask(headers, route=route):
                return ask_everything(client, route, headers)

            for stranger in ({}, bearer(blue), bearer(anyone, "blue"), bearer("emb_0", "red")):
                if not (route.whole_server and stranger == bearer(anyone, "blue")):
                    assert MARK not in ask(stranger).text, route
            if route.scope is None:
                continue
            assert ask({"x-scope-orgid": "red"}).status_code == 401, route
            assert ask(bearer("emb_0", "red")).status_code == 401, route
            assert ask(bearer(blue, "red")).status_code == 403, route
            for scope in set(Scope) - {route.scope, Scope.ADMIN}:
                assert ask(bearer(red[scope])).status_code == 403, route
            if route.whole_server:
                assert ask(bearer(red[Scope.ADMIN])).status_code == 403, route
            elif route.scope is Scope.READ and MARK in ask(bearer(red[Scope.READ])).text:
                showing.add(route.path.rpartition("/")[2])

        # The same requests do find red's data, given red's token.
        assert showing >= {
            *("render", "render-diff", "label-values", "table", "sandwich", "Get", "Diff"),
            *("ProfileTypes", "LabelNames", "LabelValues", "Series", "SelectSeries"),
            *("SelectMergeStacktraces", "SelectMergeSpanProfile", "SelectMergeProfile"),
            *("flame", "endpoints", "requests", "{trace_id}"),
        }
        client.headers = bearer(blue)
        assert client.rpc("GetProfileStats") == {}

        assert not stacks_of(
            read_pprof(client.get("/api/v1/pprof", params=ALL_TIME | {"query": CPU}).content)
        )

        for service, body in {
            PROFILES_SERVICE: otlp_request({"by_grpc": 1}),
            "trace.v1.TraceService": export([span(1, 2, T0 * SECOND)], MARK).SerializeToString(),
            "logs.v1.LogsService": export([log(1, 2, T0 * SECOND)], MARK).SerializeToString(),
        }.items():
            for headers, code in [
                ({"x-scope-orgid": "red"}, grpc.StatusCode.UNAUTHENTICATED),
                (bearer(red[Scope.READ]), grpc.StatusCode.PERMISSION_DENIED),
                (bearer(blue, "red"), grpc.StatusCode.PERMISSION_DENIED),
                (bearer(blue), grpc.StatusCode.OK),
            ]:
                assert export_by_grpc(client, body, headers, service=service)[0] == code
        assert set(client.stacks()) == {"by_grpc"}
        for tenant, name, line in (("blue", "GET /", "hello"), ("red", MARK, MARK)):
            client.headers = bearer(anyone, tenant)
            found = client.json(f"/api/v1/traces/{1:032x}")
            assert [one["name"] for one in found["spans"]] == [name]
            assert [one["body"] for one in found["logs"]] == [line]
        client.headers = bearer(anyone, "red")
        assert client.stacks() == {f"main;{MARK}": 1}


def test_only_harmless_routes_are_open_to_all():
    open_paths = {route.path for route in ROUTES if route.scope is None and route.method == "GET"}
    assert len(open_paths) == sum(route.scope is None for route in ROUTES)
    data_routes = {path for path in open_paths if path.startswith(("/api/", "/pyroscope/"))}
    assert data_routes == {"/api/v1/status/buildinfo", "/api/v1/openapi.json"}


def test_tokens_take_effect_while_the_server_runs(client, tokens):
    client.push({"a": 1})
    secret = tokens.create("only", [Scope.READ])
    response = client.try_rpc("GetProfileStats")
    assert (response.status_code, response.json()["code"]) == (401, "unauthenticated")
    for credentials in (f"user:{secret}", f"{secret}:"):
        client.headers = {"authorization": b"Basic " + base64.b64encode(credentials.encode())}
        assert client.stacks() == {"a": 1}
    tokens.revoke("only")
    assert refusal(client.try_rpc("GetProfileStats")) == (
        401,
        "the token is unknown or was revoked",
    )
    client.headers = {"authorization": "Basic é".encode()}
    assert client.try_rpc("GetProfileStats").status_code == 401
    client.headers = {}
    assert client.try_rpc("GetProfileStats").status_code == 401, "revoking must not open it"
    assert client.get("/ready").status_code == 200


def test_tenants_are_off_by_default(client):
    client.headers = {"x-scope-orgid": "red"}
    client.push({"a": 1})
    client.headers = {}
    assert client.stacks() == {"a": 1}


def test_tenants_by_header(tmp_path):
    with serving(tmp_path, multi_tenant=True) as client:
        for tenant in ("red", "blue"):
            client.headers = {"x-scope-orgid": tenant}
            client.push({tenant: 1})
            assert client.stacks() == {tenant: 1}
        for tenant, status in (("", 401), ("../red", 400), ("red|blue", 501)):
            client.headers = {"x-scope-orgid": tenant}
            assert client.try_rpc("GetProfileStats").status_code == status


@pytest.mark.parametrize("port", ["listen", "grpc_listen"])
def test_listening_beyond_loopback_needs_a_token_or_no_auth(tokens, port):
    with pytest.raises(InputError, match="--no-auth"):
        Guard(tokens, ServerOptions(**{port: EVERYWHERE}))
    assert not Guard(tokens, ServerOptions(**{port: EVERYWHERE}, no_auth=True)).needs_token()
    tokens.create("agents", [Scope.WRITE])
    assert Guard(tokens, ServerOptions(**{port: EVERYWHERE})).needs_token()


@pytest.mark.parametrize(
    ("host", "on_loopback", "exposed"),
    [
        ("localhost:4040", True, True),
        ("[::1]:4040", True, True),
        ("Profiles.Example.com", True, True),
        ("10.0.0.5:4040", False, True),
        ("emberline:4040", False, True),
        ("emberline.monitoring.svc.cluster.local", False, True),
        ("rebound.example:4040", False, False),
        ("127.0.0.1.rebound.example", False, False),
    ],
)
def test_which_hosts_are_our_own(tokens, host, on_loopback, exposed):
    for listen, is_own in ((ANY_PORT, on_loopback), (EVERYWHERE, exposed)):
        options = ServerOptions(listen=listen, no_auth=True, allow_host=("profiles.example.com",))
        with contextlib.nullcontext() if is_own else pytest.raises(HttpError, match="--allow-host"):
            Guard(tokens, options).check_site("GET", {"host": host})


def test_other_sites_are_kept_out(client, tokens):
    for route in ROUTES:
        assert ask_everything(client, route, {"host": "rebound.example"}).status_code == 403
    for headers, status in [
        ({"origin": "https://other.example"}, 403),
        ({"origin": "null"}, 403),
        ({"origin": "http://127.0.0.1:1"}, 403),
        ({"sec-fetch-site": "same-site"}, 403),
        ({"origin": client.url}, 200),
        ({"origin": "https://grafana.example", "sec-fetch-site": "same-origin"}, 200),
    ]:
        response = client.post("/ingest?name=shop", content=b"a 1", headers=headers)
        assert response.status_code == status
    assert client.stacks() == {"a": 20_000_000}
    client.headers = {"host": "any.example", **bearer(tokens.create("a", [Scope.READ]))}
    assert client.stacks() == {"a": 20_000_000}


@pytest.mark.skipif(not shutil.which("openssl"), reason="openssl makes the certificate")
def test_tls_on_both_ports(tmp_path):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    command = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=test"
    command += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run([*command.split(), "-out", cert, "-keyout", key], check=True)
    with serving(tmp_path / "data", tls_cert=cert, tls_key=key, grpc_listen=ANY_PORT) as server:
        assert server.url.startswith("https://")
        with Client(server.url, verify=ssl.create_default_context(cafile=cert)) as client:
            client.push({"a": 1})
            request = otlp_request({"b": 1})
            assert export_by_grpc(server, request, cert=cert)[0] == grpc.StatusCode.OK
            assert export_by_grpc(server, request)[0] == grpc.StatusCode.UNAVAILABLE
            assert set(client.stacks()) == {"a", "b"}
    for files, cause in (({"tls_key": None}, "go together"), ({"tls_key": cert}, "must be a PEM")):
        with pytest.raises(InputError, match=cause), serving(tmp_path, tls_cert=cert, **files):
            pass
