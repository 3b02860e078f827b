"""Real servers on free loopback ports, and a client for them."""

import contextlib
import gzip
import re
import subprocess
import sys
import threading

import grpc
import httpx

from emberline.formats.otlp_json import as_protobuf
from emberline.formats.pprof_writer import write_pprof
from emberline.model.limits import Limits
from emberline.model.times import SECOND
from emberline.server.options import Address, ServerOptions
from emberline.server.pyroscope.connect import encode
from emberline.server.serving import Server
from emberline.store.options import StoreOptions
from tests.profiles import CPU as CPU_SAMPLES
from tests.profiles import make_profile
from tests.traces import signal_of

CPU = "process_cpu:cpu:nanoseconds:cpu:nanoseconds"
PUSH = "/push.v1.PusherService/Push"
PROTO = {"content-type": "application/proto"}
PROFILES_SERVICE = "profiles.v1development.ProfilesService"
ANY_PORT = Address("127.0.0.1", 0)
T0 = 1_700_000_000  # Unix seconds
ALL_TIME = {"from": "1", "until": "now+1h"}


@contextlib.contextmanager
def serving(data, limits=None, write_timeout=5.0, **options):
    """A server in a thread of this process. Gives a Client."""
    server_options = ServerOptions(**{"listen": ANY_PORT, **options})
    store_options = StoreOptions(write_timeout=write_timeout, limits=limits or Limits())
    with Server(data, server_options, store_options) as server:
        ready = threading.Event()
        thread = threading.Thread(target=server.run, args=(ready.set,))
        thread.start()
        try:
            assert ready.wait(30)
            with Client(server.url) as client:
                client.server = server
                yield client
        finally:
            server.stop()
            thread.join()


@contextlib.contextmanager
def serve_command(data, *flags, **popen):
    """`emberline serve` in a process of its own. Gives a Client."""
    command = [sys.executable, "-m", "emberline", "serve", "--data", str(data)]
    command += ["--listen", str(ANY_PORT), *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **popen) as process:
        try:
            banner = ""
            while "  auth " not in banner:
                line = process.stdout.readline()
                assert line, "the server did not start"
                banner += line
            with Client(re.search(r"https?://\S+", banner).group()) as client:
                client.process, client.banner = process, banner
                yield client
        finally:
            process.kill()


def pprof(samples, at=T0, **fields):
    """CPU samples, as `make_profile` takes them, at a time in seconds."""
    fields = {"period_type": CPU_SAMPLES, "time": round(at * 1000) * SECOND // 1000, **fields}
    return write_pprof(make_profile(samples, **fields))


def series(*profiles, sample_id="", **labels):
    labels = {"__name__": "process_cpu", "service_name": "shop", **labels}
    return {
        "labels": [{"name": name, "value": value} for name, value in labels.items() if value],
        "samples": [{"raw_profile": profile, "ID": sample_id} for profile in profiles],
    }


def push_body(*all_series):
    return gzip.compress(encode("PushRequest", series=all_series), 1)


def otlp_json(counts, kind=("samples", "count"), period_type=("cpu", "nanoseconds"), **resource):
    """A request of one profile, at T0. `counts` is by function; each stack is that one frame."""
    strings = ["", *kind, *period_type, *counts]
    numbers = range(1, len(counts) + 1)
    profile = {
        "sampleType": {"typeStrindex": 1, "unitStrindex": 2},
        "periodType": {"typeStrindex": 3, "unitStrindex": 4},
        "period": "1000",
        "timeUnixNano": str(T0 * SECOND + 1),
        "samples": [
            {"stackIndex": number, "values": [count]}
            for number, count in zip(numbers, counts.values(), strict=True)
        ],
    }
    attributes = [{"key": key, "value": {"stringValue": text}} for key, text in resource.items()]
    return {
        "resourceProfiles": [
            {"resource": {"attributes": attributes}, "scopeProfiles": [{"profiles": [profile]}]}
        ],
        "dictionary": {
            "stringTable": strings,
            "functionTable": [{}, *({"nameStrindex": 4 + number} for number in numbers)],
            "locationTable": [{}, *({"lines": [{"functionIndex": number}]} for number in numbers)],
            "stackTable": [{}, *({"locationIndices": [number]} for number in numbers)],
        },
    }


def otlp_request(counts, **more):
    return as_protobuf(otlp_json(counts, **more))


def export_by_grpc(
    client, request, headers=None, cert=None, method="Export", service=PROFILES_SERVICE, **call
):
    """The status and its message."""
    target, options = str(client.server.grpc_address), [("grpc.enable_http_proxy", 0)]
    if cert:
        credentials = grpc.ssl_channel_credentials(cert.read_bytes())
        channel = grpc.secure_channel(target, credentials, options)
    else:
        channel = grpc.insecure_channel(target, options)
    with channel:
        export = channel.unary_unary(f"/opentelemetry.proto.collector.{service}/{method}")
        try:
            export(request, timeout=30, metadata=list((headers or {}).items()), **call)
        except grpc.RpcError as error:
            return error.code(), error.details()
    return grpc.StatusCode.OK, ""


def stacks_in(graph, side=0, sides=1):
    """{"a;b": self} of Pyroscope's names and levels. Parents are found by x, as Grafana does."""
    found, above = {}, []
    for depth, level in enumerate(graph["levels"]):
        numbers = [
            int(number) for number in (level["values"] if isinstance(level, dict) else level)
        ]
        row, x = [], 0
        for at in range(0, len(numbers), 3 * sides + 1):
            gap, total, own = numbers[at + 3 * side : at + 3 * side + 3]
            x += gap
            if total:
                path = ()
                if depth:
                    [path] = [path for left, right, path in above if left <= x < right]
                    path += (graph["names"][numbers[at + 3 * sides]],)
                row.append((x + own, x + total, path))
                found[";".join(path)] = own
            x += total
        above = row
    return {stack: own for stack, own in found.items() if own}


def refusal(response):
    """The status and message of an error."""
    return response.status_code, response.json()["message"]


class Client(httpx.Client):
    def __init__(self, url, verify=False, **options):
        super().__init__(base_url=url, timeout=30, trust_env=False, verify=verify, **options)
        self.url = url

    def try_push(self, *all_series):
        return self.post(PUSH, content=push_body(*all_series), headers=PROTO)

    def push(self, samples, at=T0, **labels):
        response = self.try_push(series(pprof(samples, at), **labels))
        assert response.status_code == 200, response.text

    def export(self, request):
        """Spans or logs, as `tests.traces.export` makes them."""
        body, headers = request.SerializeToString(), {"content-type": "application/x-protobuf"}
        response = self.post(f"/v1/{signal_of(request)}", content=body, headers=headers)
        assert response.status_code == 200, response.text

    def ingest(self, name, body=None, files=None, **parameters):
        parameters = {"name": name, "from": T0, "until": T0 + 10, **parameters}
        return self.post("/ingest", params=parameters, content=body, files=files)

    def json(self, path, **parameters):
        response = self.get(path, params={**ALL_TIME, **parameters})
        assert response.status_code == 200, response.text
        return response.json()

    def stacks(self, query=CPU, **parameters):
        return stacks_in(self.json("/pyroscope/render", query=query, **parameters)["flamebearer"])

    def try_rpc(self, method, **fields):
        return self.post(f"/querier.v1.QuerierService/{method}", json=fields)

    def rpc(self, method, **fields):
        response = self.try_rpc(method, **fields)
        assert response.status_code == 200, response.text
        return response.json()

    def all_series(self, selector="{}"):
        found = self.rpc("Series", matchers=[selector]).get("labelsSet", [])
        return [{pair["name"]: pair["value"] for pair in one["labels"]} for one in found]

    def types(self, selector="{}"):
        return {labels["__profile_type__"] for labels in self.all_series(selector)}
