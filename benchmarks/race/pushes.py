"""The requests of each workload. Every profile is distinct, by its time and its id."""

import struct
import uuid
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlencode

import numpy as np
from isal import igzip

from benchmarks import jfr, push, stores, workloads
from benchmarks.race.contestants import Request
from emberline.formats.detect import read_file
from emberline.formats.gzip import inflate
from emberline.formats.pprof_writer import write_pprof
from emberline.model.profile import Profile
from emberline.model.times import SECOND
from emberline.server.pyroscope.connect import encode
from tests.server.harness import PUSH, series

START = stores.START // SECOND
WIDE_STACKS = 10_000


def pushed(pprof: bytes, second: int, service: str, pod: object = 0) -> Request:
    # Of a field that is given twice, the last counts.
    body = igzip.compress(pprof + encode("Pprof", time_nanos=second * SECOND), 1)
    one = series(body, sample_id=str(uuid.uuid4()), service_name=service, pod=f"pod-{pod}")
    return Request(PUSH, encode("PushRequest", series=[one]))


def as_pprof(profile: Profile) -> bytes:
    return write_pprof(replace(profile, period_type=workloads.CPU, period=10_000_000))


def big(service: str) -> Iterator[Request]:
    names = workloads.function_names(workloads.BIG_FUNCTIONS)
    parts = workloads.in_parts(workloads.big(), stores.big_values(), stores.BIG_PROFILES)
    for minute, (stacks, values) in enumerate(parts):
        yield pushed(
            as_pprof(workloads.profile_of(stacks, values, names)), START + 60 * minute, service
        )


def fleet(service: str, minutes: int) -> Iterator[Request]:
    made = workloads.Fleet()
    for minute in range(minutes):
        for pod in range(made.PODS):
            pprof = as_pprof(made.profile(minute, pod))
            yield pushed(pprof, START + 60 * minute, service, f"{minute // 1440}-{pod}")


def real_pprof(service: str) -> Iterator[Request]:
    """`pyroscope-io` profiling the standard library at work."""
    profiles = push.record_profiles()
    for number in range(6000):
        yield pushed(profiles[number % len(profiles)], START + number, service, number % 10)


def public_pprof(corpus: Path, service: str) -> Iterator[Request]:
    """Every pprof file of a folder of profiles, in turn."""
    paths = [path for path in sorted(corpus.glob("*/*")) if read_file(path)[0] == "pprof"]
    profiles = [inflate(path.read_bytes()) for path in paths]
    for number in range(3000):
        yield pushed(profiles[number % len(profiles)], START + number, service, number % 10)


def real_jfr(service: str) -> Iterator[Request]:
    """async-profiler's recording of javac."""
    jfr.FOLDER.mkdir(parents=True, exist_ok=True)
    recording = bytearray(jfr.recording().read_bytes())
    for number in range(300):
        struct.pack_into(">q", recording, 32, (START + number) * SECOND + 1)  # the chunk's start
        name = f"{service}{{pod=pod-{number % 10}}}"
        asked = {"name": name, "from": START + number, "until": START + number + 10}
        path = "/ingest?" + urlencode(asked | {"format": "jfr", "spyName": "javaspy"})
        boundary = uuid.uuid4().hex
        head = f'--{boundary}\r\nContent-Disposition: form-data; name="jfr"; filename="jfr"\r\n\r\n'
        body = head.encode() + igzip.compress(recording, 1) + f"\r\n--{boundary}--\r\n".encode()
        yield Request(path, body, f"multipart/form-data; boundary={boundary}")


def whole_host(service: str) -> Iterator[Request]:
    """Even draws from `wide`, as a profiler of every process on a host would send."""
    stacks, rng = workloads.wide(), np.random.default_rng(7)
    names = workloads.function_names(int(stacks.frames.max()) + 1)
    for number in range(600):
        some = workloads.pick(stacks, rng.choice(len(stacks), WIDE_STACKS, replace=False))
        values = 10_000_000 * rng.zipf(2.5, WIDE_STACKS)
        pprof = as_pprof(workloads.profile_of(some, values, names))
        yield pushed(pprof, START + number, service, number % 10)
