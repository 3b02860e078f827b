"""A request that asks too much is refused with its cause, and other clients go on."""

import contextlib
import gzip
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from starlette.responses import Response

from emberline.model.limits import MIB, Limits
from emberline.model.times import SECOND
from emberline.server import app
from emberline.server import serving as serving_module
from emberline.server.access import Scope
from emberline.server.call import Route, in_thread
from tests.server.harness import CPU, PROTO, PUSH, Client, pprof, refusal, series, serving

SMALL = Limits(
    max_request_bytes=MIB,
    max_inflated_bytes=16 * MIB,
    max_samples=100,
    max_stack_depth=10,
    max_labels=8,
    max_series=20,
)


@pytest.fixture
def client(tmp_path):
    with serving(tmp_path, SMALL, upload_timeout=SECOND // 2) as client:
        yield client
        client.push({"still": 1}, service_name="other")
        assert 'emberline_memory_bytes{use="work"} 0.0' in client.get("/metrics").text


@contextlib.contextmanager
def connected(client, sent=b""):
    with socket.create_connection(("127.0.0.1", client.base_url.port), timeout=20) as connection:
        connection.sendall(sent)
        yield connection


def head(length, more=""):
    lines = f"POST /ingest?name=shop HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n"
    return f"{lines}{more}\r\n".encode()


def all_received(connection):
    with contextlib.suppress(ConnectionResetError):
        return connection.makefile("rb").read()
    return b""


def test_each_limit_is_named(client):
    labels = {f"label{number}": "x" for number in range(9)}
    wide = pprof({f"f{number}": 1 for number in range(101)})
    for flag, response in [
        ("--max-request-bytes", client.ingest("shop", b"a 1\n" * MIB)),
        ("--max-request-bytes", client.ingest("shop", iter([b"a 1\n" * 1000] * 300))),
        ("--max-samples", client.ingest("shop", b"a 1\n" * 101)),
        ("--max-samples", client.try_push(series(wide))),
        ("--max-stack-depth", client.ingest("shop", b"a;" * 10 + b"a 1")),
        ("--max-labels", client.try_push(series(pprof({"a": 1}), **labels))),
    ]:
        assert response.status_code in (400, 413)
        assert flag in response.json()["message"]
    assert client.all_series() == []


def test_a_body_that_is_announced_too_large_is_refused_unread(client):
    with connected(client, head(1 << 40)) as connection:
        assert connection.recv(100).startswith(b"HTTP/1.1 413")


def test_compression_bombs(client):
    bomb = gzip.compress(bytes(MIB)) * 200
    # Each of these profiles is valid, and within the limit.
    padded = gzip.compress(pprof({"a" * (5 * MIB): 1}))
    empty_series = gzip.compress(b"\x0a\x00" * (4 * MIB))
    for response in (
        client.ingest("shop", bomb),
        client.ingest("shop", bomb, format="jfr"),
        client.ingest("shop", bomb, format="speedscope"),
        client.ingest("shop", files={"profile": ("p", bomb)}),
        client.post("/v1development/profiles", content=bomb, headers=OTLP),
        client.post(PUSH, content=bomb, headers=PROTO),
        client.post(PUSH, content=empty_series, headers=PROTO),
        client.try_push(series(bomb)),
        client.try_push(series(*[padded] * 4)),
    ):
        assert response.status_code == 413
        assert "--max-inflated-bytes" in response.text
    question = client.post("/querier.v1.QuerierService/Series", content=bomb, headers=PROTO)
    assert question.status_code == 413
    assert client.all_series() == []


OTLP = {"content-type": "application/x-protobuf"}


def test_a_large_request_within_the_limits_is_stored(client):
    name = "a" * (5 * MIB)
    assert client.try_push(series(*[gzip.compress(pprof({name: 1}))] * 3)).status_code == 200
    assert client.stacks() == {name: 3}


def test_many_small_profiles_count_for_what_they_take(tmp_path):
    with serving(tmp_path) as client:
        status, message = refusal(client.try_push(series(*[b""] * 10_001)))
        assert (status, "too many profiles" in message) == (413, True)
        # Each profile is logged with its labels.
        status, message = refusal(client.try_push(series(*[b""] * 300, long="a" * MIB)))
        assert (status, "--max-inflated-bytes" in message) == (413, True)


def test_a_flood_of_series_spares_those_already_known(client):
    client.push({"still": 1}, service_name="other")
    answers = [client.try_push(series(pprof({"a": 1}), pod=str(pod))) for pod in range(30)]
    assert [answer.status_code for answer in answers] == [200] * 19 + [400] * 11
    assert "--max-series" in answers[-1].text


def test_a_slow_upload_is_refused_while_others_go_on(client):
    with contextlib.ExitStack() as stack:
        slow = [stack.enter_context(connected(client, head(MIB) + b"a 1\n")) for _ in range(50)]
        client.push({"quick": 1})
        for connection in slow:
            answer = all_received(connection)
            assert answer.startswith(b"HTTP/1.1 408")
            assert b"--upload-timeout" in answer
    assert client.stacks() == {"quick": 1}


@pytest.mark.parametrize("start", [head(MIB), b"POST /ingest HTTP/1.1\r\nX-Slow: ", head(1 << 40)])
def test_a_trickle_does_not_keep_a_connection(client, start):
    with connected(client, start) as connection, pytest.raises(ConnectionError):
        for _ in range(400):
            connection.sendall(b"a")
            time.sleep(0.05)


def test_an_upload_cut_short_stores_nothing(client):
    with connected(client, head(100) + b"a 1\n") as connection:
        connection.shutdown(socket.SHUT_WR)
        all_received(connection)
    assert client.stacks() == {}


def test_a_body_is_kept_when_java_offers_http2(client):
    offer = "Connection: Upgrade, HTTP2-Settings\r\nUpgrade: h2c\r\nHTTP2-Settings: AA\r\n"
    request = head(3, offer) + b"a 1"
    with connected(client) as connection:
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for split in (0, 30, -4, -3, -1):
            connection.sendall(request[:split])
            time.sleep(0.02)
            connection.sendall(request[split:])
            assert connection.recv(1000).startswith(b"HTTP/1.1 200")
    assert client.stacks() == {"a": 50_000_000}


def test_headers_are_bounded_and_a_long_query_string_is_not_cut(client):
    long = b"GET /pyroscope/label-values?a=%s&label=x HTTP/1.1\r\nHost: localhost\r\n\r\n"
    with connected(client, long % (b"a" * 200_000)) as connection:
        assert connection.recv(100).startswith(b"HTTP/1.1 200")
    for start in (b"GET / HTTP/1.1\r\nA: " + b"a" * MIB, b"CONNECT a:1 HTTP/1.1\r\n\r\n", b"\x16"):
        with connected(client, start) as connection:
            assert all_received(connection).startswith(b"HTTP/1.1 400")


def test_a_trailer_is_not_a_header(tmp_path):
    request = b"POST /ingest?name=shop HTTP/1.1\r\nHost: localhost\r\nX-Scope-OrgID: red\r\n"
    request += b"Transfer-Encoding: chunked\r\n\r\n3\r\na 1\r\n0\r\nX-Scope-OrgID: blue\r\n\r\n"
    with serving(tmp_path, multi_tenant=True) as client, connected(client, request) as connection:
        assert connection.recv(100).startswith(b"HTTP/1.1 200")
        client.headers = {"x-scope-orgid": "red"}
        assert client.stacks() == {"a": 10_000_000}


def test_a_connection_outlives_a_refused_body(client):
    with connected(client, head(2 * MIB) + bytes(MIB)) as connection:
        assert connection.recv(100).startswith(b"HTTP/1.1 413")
        connection.sendall(bytes(MIB))
        time.sleep(0.7)  # past the upload timeout
        connection.sendall(head(3, "Connection: close\r\n") + b"a 1")
        assert b"HTTP/1.1 200" in all_received(connection)


def test_idle_connections_and_unread_answers_are_dropped(tmp_path, monkeypatch):
    monkeypatch.setattr(serving_module, "IDLE_SECONDS", 0.2)
    large = Route("GET", "/large", None, in_thread(lambda call: Response(bytes(64 * MIB))))
    monkeypatch.setattr(app, "ROUTES", [large])
    request = b"GET /large HTTP/1.1\r\nHost: localhost\r\n\r\n"
    with serving(tmp_path) as client, connected(client, request) as unread:
        assert unread.recv(12) == b"HTTP/1.1 200"
        for _ in range(5):
            with connected(client) as silent:
                assert silent.recv(1) == b""
        assert len(all_received(unread)) < 64 * MIB


def test_a_regex_cannot_backtrack(client):
    client.push({"a": 1}, pod="a" * 500 + "!")
    assert client.stacks(CPU + '{pod=~"(a+)+"}') == {}
    assert client.stacks(CPU + '{pod!~"(a|aa)*"}') == {"a": 1}


def test_many_clients_at_once_lose_nothing(client):
    def push_some(number):
        with Client(client.url) as own:
            for at in range(10):
                own.push({f"client{number}": 1}, at=1000 + at)
                assert own.ingest("shop", b"bad").status_code == 422

    with ThreadPoolExecutor(16) as threads:
        list(threads.map(push_some, range(16)))
    assert client.stacks() == {f"client{number}": 10 for number in range(16)}


@pytest.fixture
def endless(monkeypatch):
    """Adds a query that ends only when it is cancelled, and tells when it starts and ends."""
    started, ended = threading.Semaphore(0), threading.Semaphore(0)

    def query(call) -> Response:
        started.release()
        try:
            while True:
                call.cancel.check()
                time.sleep(0.01)
        finally:
            ended.release()

    route = Route("GET", "/endless", Scope.READ, in_thread(query))
    monkeypatch.setattr(app, "ROUTES", [*app.ROUTES, route])
    return started, ended


def test_queries_do_not_hold_up_writes_and_stop_when_their_clients_leave(tmp_path, endless):
    started, ended = endless
    request = b"GET /endless HTTP/1.1\r\nHost: localhost\r\n\r\n"
    with serving(tmp_path) as client:
        with contextlib.ExitStack() as stack:
            for _ in range(100):
                stack.enter_context(connected(client, request))
            assert started.acquire(timeout=20)
            client.push({"a": 1})
        assert ended.acquire(timeout=20)
        assert client.stacks() == {"a": 1}


def test_a_query_stops_at_its_deadline(tmp_path, endless):
    with serving(tmp_path, query_timeout=SECOND // 10) as client:
        response = client.get("/endless")
        assert (response.status_code, response.json()["code"]) == (504, "deadline_exceeded")
    with serving(tmp_path) as client:
        assert client.get("/endless", headers={"connect-timeout-ms": "50"}).status_code == 504


def test_a_server_out_of_memory_refuses_with_503_and_recovers(tmp_path):
    with serving(tmp_path, write_timeout=0.2) as client:
        budget = client.server.context.store.budget
        # With nothing free the body cannot be read; with a little, it cannot be decoded.
        for free in (0, 1000):
            with budget.reserve(budget.capacity - free):
                response = client.ingest("shop", b"lost 1")
            assert (response.status_code, response.headers["retry-after"]) == (503, "1")
            assert "--memory" in response.text
        client.push({"a": 1})
        assert client.stacks() == {"a": 1}
