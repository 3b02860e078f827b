"""Each reader with its seeds, and what must hold for any input at all."""

import gzip
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import orjson

from emberline.formats.cpuprofile import read_cpuprofile
from emberline.formats.detect import read_profile
from emberline.formats.folded import read_folded
from emberline.formats.folded_writer import write_folded
from emberline.formats.jfr import read_jfr
from emberline.formats.jfr_upload import read_jfr_upload
from emberline.formats.otlp import read_otlp, read_otlp_profiles
from emberline.formats.otlp_traces import Signal, read_export
from emberline.formats.perf import read_perf
from emberline.formats.pprof import read_pprof
from emberline.formats.pprof_writer import write_pprof
from emberline.formats.speedscope import read_speedscope, read_speedscope_profiles
from emberline.formats.speedscope_writer import write_speedscope
from emberline.model.errors import InputError
from emberline.model.limits import MIB, Limits
from emberline.model.profile import Profile
from emberline.model.traces import KINDS, STATUSES, resource_labels
from tests import traces
from tests.formats import examples
from tests.formats.checks import FIXTURES, check_valid, samples_of

LIMITS = Limits(max_inflated_bytes=MIB, max_samples=2000, max_stack_depth=200, max_labels=16)


class Target(NamedTuple):
    read: Callable[[bytes], list[Profile]]
    seeds: list[bytes]

    def run(self, data: bytes) -> bool:
        """Whether the data was accepted. Any error but InputError is a finding."""
        try:
            profiles = self.read(data)
        except InputError as error:
            str(error).encode()
            return False
        for profile in profiles:
            again = read_pprof(write_pprof(check_valid(profile)))
            assert again.types == profile.types
            assert samples_of(again) == samples_of(profile)
        for profile in profiles[:1]:
            with suppress(InputError):  # there is no type, or a stack's sum overflows
                write_folded(profile)
                write_speedscope(profile)
        return True


def _unzipped(path: Path) -> bytes:
    return gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()


def _seeds(pattern: str, *more: bytes) -> list[bytes]:
    return [*map(_unzipped, sorted(FIXTURES.glob(pattern))), *more]


def _upload(data: bytes, labels: bytes) -> list[Profile]:
    return [profile for _, profile in read_jfr_upload(data, labels, LIMITS).profiles]


def _otlp(data: bytes, is_json: bool) -> list[Profile]:
    return [part.profile for part in read_otlp_profiles(data, LIMITS, is_json=is_json)]


def _export(data: bytes, signal: Signal, is_json: bool = False) -> list[Profile]:
    """Spans and logs are no profiles, so they are checked here."""
    found, protobuf = read_export(data, signal, LIMITS, is_json=is_json)
    assert read_export(protobuf, signal)[0].details.tolist() == found.details.tolist()
    assert all(isinstance(orjson.loads(text), dict) for text in found.details.tolist())
    texts = found.texts.tolist()
    for row in found.rows:
        assert resource_labels(texts[row["resource"]])["service_name"]
        assert isinstance(orjson.loads(texts[row["scope"]]), dict)
        assert 0 <= row["name"] < len(texts)
        assert row["kind"] < len(KINDS) and row["status"] < len(STATUSES)
        assert 0 <= row["time"] <= row["time"] + row["duration"]
    return []


_RECORDING = _unzipped(FIXTURES / "java-agent.jfr.gz")
_LABELS = _unzipped(FIXTURES / "java-agent.labels")

TARGETS = {
    "pprof": Target(lambda data: [read_pprof(data, LIMITS)], _seeds("*.pprof.gz", examples.PPROF)),
    "folded": Target(
        lambda data: [read_folded(data, LIMITS, counts=counts) for counts in (True, False)],
        _seeds("*.folded", b"# note\r\na;b 1.5\n -2\n", "a;é 3\n".encode("utf-16")),
    ),
    "jfr": Target(
        lambda data: [read_jfr(data, LIMITS), *_upload(data, _LABELS)],
        [_RECORDING, examples.jfr_chunk(examples.JFR_EVENTS) * 2],
    ),
    "jfr-labels": Target(lambda data: _upload(_RECORDING, data), [_LABELS]),
    "otlp": Target(
        lambda data: [read_otlp(data, LIMITS), *_otlp(data, is_json=False)],
        _seeds("*.otlp", examples.OTLP),
    ),
    "otlp-json": Target(lambda data: _otlp(data, is_json=True), [examples.OTLP_JSON]),
    "otlp-spans": Target(lambda data: _export(data, "traces"), [traces.SPANS.SerializeToString()]),
    "otlp-logs": Target(lambda data: _export(data, "logs"), [traces.LOGS.SerializeToString()]),
    "otlp-spans-json": Target(
        lambda data: _export(data, "traces", True), [traces.as_json(traces.SPANS)]
    ),
    "otlp-logs-json": Target(
        lambda data: _export(data, "logs", True), [traces.as_json(traces.LOGS)]
    ),
    "speedscope": Target(
        lambda data: [
            read_speedscope(data, LIMITS),
            *(part.profile for part in read_speedscope_profiles(data, LIMITS)),
        ],
        _seeds("*.speedscope.json", examples.SPEEDSCOPE),
    ),
    "cpuprofile": Target(lambda data: [read_cpuprofile(data, LIMITS)], [examples.CPUPROFILE]),
    "perf": Target(
        lambda data: [read_perf(data, LIMITS)], [seed[:700] for seed in _seeds("perf*")]
    ),
    "detect": Target(
        lambda data: [read_profile(data, LIMITS, "input")[1]],
        [gzip.compress(b"a;b 1\n", mtime=0) * 2, examples.PPROF, examples.OTLP, examples.OTLP_JSON],
    ),
}
