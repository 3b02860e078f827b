import gzip

import pytest

from emberline.formats.jfr import read_jfr
from emberline.formats.jfr_upload import read_jfr_upload
from emberline.model.errors import InputError, LimitError
from emberline.model.labels import ProfileType
from emberline.model.limits import Limits
from tests.formats.checks import FIXTURES, check_valid, message, samples_of, self_values, varint
from tests.formats.examples import (
    EXECUTION,
    JFR_EVENTS,
    PARK,
    RUNNABLE,
    SETTING,
    SLEEPING,
    SPAN,
    TRACE,
    WALL_CLOCK,
    jfr_chunk,
)
from tests.profiles import stacks_of

ONE = [(EXECUTION, 1, RUNNABLE)]
CHUNK = jfr_chunk(JFR_EVENTS)
AGENT = (FIXTURES / "java-agent.jfr.gz").read_bytes()
CPU = "process_cpu:cpu:nanoseconds:cpu:nanoseconds"
WALL = "wall:wall:nanoseconds:wall:nanoseconds"


def totals(upload):
    return {
        str(ProfileType(name, kind.name, kind.unit, *profile.period_type[:2])): int(values.sum())
        for name, profile in upload.profiles
        for kind, values in zip(check_valid(profile).types, profile.values, strict=True)
    }


def test_each_chunk_has_its_own_constants_and_clock():
    first = jfr_chunk([(PARK, 3000, 1)], ticks_per_second=2 * 10**9)
    second = jfr_chunk(
        [(PARK, 10**15, 1), (PARK, 3, 99)], "", "cool", 2, ticks_per_second=3 * 10**6
    )
    profile = check_valid(read_jfr(first + second))
    assert stacks_of(profile, "jdk.ThreadPark:duration", lines=True) == {
        (("Kiln.fire", 42),): 1500,
        (("cool", 42), ("cool", 42)): 10**18 // 3,
        (): 1000,
    }


def test_a_threads_state_is_a_tag():
    profile = read_jfr(jfr_chunk([*ONE, *ONE, (EXECUTION, 1, SLEEPING)]))
    found = {sample["tags"]["state"]: sample["values"] for sample in samples_of(profile)}
    assert found == {"STATE_RUNNABLE": [2], "STATE_SLEEPING": [1]}


def test_inlined_frames_are_marked():
    (sample,) = samples_of(read_jfr(jfr_chunk(ONE, depth=3)))
    assert [inlined for *_, inlined in sample["frames"]] == [0, 1, 1]


@pytest.mark.parametrize(
    ("encoded", "name"),
    [
        (b"\2\7", "pooled"),
        (b"\4\4" + b"".join(map(varint, (0xE9, 0x7A91, 0xD83D, 0xDD25))), "é窑🔥"),
        (b"\5\2\xe9t", "ét"),
        (b"\3\2\xffa", "\ufffda"),
        (b"\0", "[unknown]"),
    ],
)
def test_each_encoding_of_a_string(encoded, name):
    assert stacks_of(check_valid(read_jfr(jfr_chunk(ONE, "", encoded)))) == {(name,): 1}


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (CHUNK + CHUNK[:-1], f"at byte {len(CHUNK):,}: the chunk is cut short"),
        (CHUNK + b"FLR\0", "header is cut short"),
        (CHUNK + b"more", "expected a JFR chunk"),
        (b"FLR\0\0\0\0\x09" + CHUNK[8:], "version 0.9 is not supported"),
        (jfr_chunk(ONE, ticks_per_second=0), "header is damaged"),
        (jfr_chunk([(EXECUTION, 1)]), "a number is cut short"),
        (jfr_chunk([(PARK, 2**55, 1)], ticks_per_second=1), "more than 64 bits"),
        (
            jfr_chunk(ONE, types={"jdk.ExecutionSample": (11, {"x": "jdk.ExecutionSample"})}),
            "itself",
        ),
        (jfr_chunk(ONE, types={"jdk.types.Symbol": (4, {"string": "long"})}), "unexpected type"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_refused(data, cause):
    with pytest.raises(InputError, match=cause):
        read_jfr(data)


def test_the_agents_upload_has_its_labels_and_ids():
    labels = (FIXTURES / "java-agent.labels").read_bytes()
    upload = read_jfr_upload(AGENT, gzip.compress(labels), sample_rate=50)
    assert upload.event == "itimer"
    assert totals(upload) == {
        CPU: 56 * 20_000_000,
        "memory:alloc_in_new_tlab_objects:count:space:bytes": 19,
        "memory:alloc_in_new_tlab_bytes:bytes:space:bytes": 19_398_944,
        "mutex:contentions:count:mutex:count": 19,
        "mutex:delay:nanoseconds:mutex:count": 223_392_925,
    }
    by_thread = {
        sample["frames"][0][0]: (sample["tags"], sample["span"], sample["trace"])
        for sample in samples_of(upload.profiles[0][1])
    }
    assert by_thread == {
        "KilnUpload.main": ({"glaze": "céladon", "span_name": "GET /fire"}, SPAN, TRACE),
        "java/lang/Thread.run": ({}, 0, [0, 0]),
    }


def test_ids_among_a_contexts_labels_become_columns():
    strings = [
        (2, message((1, id), (2, text))) for id, text in ((8, "profile_id"), (9, "0" * 15 + "7"))
    ]
    context = message((1, 0), (2, message((1, message((1, 8), (2, 9))))))
    ((_, profile),) = read_jfr_upload(jfr_chunk(ONE), message((1, context), *strings)).profiles
    assert (profile.span_id.tolist(), profile.tag_set) == ([7], None)


@pytest.mark.parametrize(("event", "cpu", "wall"), [("wall", 1 + 3, 2 + 8), ("cpu", 1, 8)])
def test_what_is_cpu_time_and_what_is_wall_time(event, cpu, wall):
    events = [*ONE, (EXECUTION, 1, SLEEPING), (SETTING, "event", event)]
    events += [(WALL_CLOCK, 1, RUNNABLE, 3), (WALL_CLOCK, 1, SLEEPING, 5)]
    assert totals(read_jfr_upload(jfr_chunk(events))) == {CPU: cpu * 10**7, WALL: wall * 10**7}


def test_every_other_kind_has_pyroscopes_name():
    data = (FIXTURES / "jdk.jfr.gz").read_bytes() + (
        FIXTURES / "async-profiler.jfr.gz"
    ).read_bytes()
    expected = {
        CPU: (59 + 58) * 10**7,
        "memory:alloc_sample_bytes:bytes:space:bytes": 33_178_640,
        "memory:live:count:objects:count": 8,
        "memory:malloc_objects:count::": 67,
        "memory:malloc_bytes:bytes::": 2_966_029,
        "block:contentions:count:block:count": 20,
        "block:delay:nanoseconds:block:count": 314_682_694,
    }
    assert expected.items() <= totals(read_jfr_upload(data)).items()


@pytest.mark.parametrize(
    ("owner", "stable"),
    [
        ("a/B$$Lambda$669.0x0000000800fd7318", "a/B$$Lambda_"),
        ("B$$Lambda+0x00007ffa600c4da0/1234", "B$$Lambda_"),
        (
            "jdk/internal/reflect/GeneratedMethodAccessor31",
            "jdk/internal/reflect/GeneratedMethodAccessor_",
        ),
        ("B$$EnhancerBySpringCGLIB$$9f1c", "B$$EnhancerBySpringCGLIB$$_"),
        ("libzstd-jni-1.5.1-16931311898282279136.so", "libzstd-jni-_.so"),
        ("a/Lambda12", "a/Lambda12"),
    ],
)
def test_an_upload_loses_the_part_of_a_name_that_varies_by_run(owner, stable):
    ((_, profile),) = read_jfr_upload(jfr_chunk(ONE, owner, "add")).profiles
    assert list(self_values(profile)) == [stable + ".add"]


def test_bad_labels_are_named_as_the_cause():
    with pytest.raises(InputError, match="the labels part: at byte 0"):
        read_jfr_upload(CHUNK, b"\x0a\x7f")


def test_a_stack_counts_against_the_limit_once_for_each_sample():
    data = jfr_chunk([*ONE, (EXECUTION, 1, SLEEPING)], depth=1000)
    read_jfr_upload(data, b"", Limits(max_inflated_bytes=8000))
    with pytest.raises(LimitError, match="bytes of stacks"):
        read_jfr_upload(data, b"", Limits(max_inflated_bytes=7999))
