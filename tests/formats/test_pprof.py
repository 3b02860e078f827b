import gzip
from concurrent.futures import ThreadPoolExecutor

import pytest

from emberline.formats.pprof import read_pprof
from emberline.formats.pprof_writer import write_pprof
from emberline.model.errors import InputError, LimitError
from emberline.model.limits import Limits
from emberline.model.profile import SampleType
from tests.formats.checks import check_valid, message, samples_of
from tests.formats.examples import PPROF, PPROF_STRINGS, SPAN, SPAN_ID, TRACE, pprof, pprof_line
from tests.formats.examples import pprof_sample as sample
from tests.profiles import make_profile, stacks_of


def test_frames_values_and_labels():
    profile = check_valid(read_pprof(PPROF))
    assert profile.types == (SampleType("cpu", "nanoseconds"),)
    first, second = samples_of(profile)
    assert first == {
        "frames": [
            ("outer", "kiln.go", "kiln", 5, 4, 0x20, 0),
            ("inner", "", "kiln", 12, 0, 0x20, 1),
            ("0x4e354b", "", "", 0, 0, 0x4E354B, 0),
        ],
        "values": [5],
        "tags": {"glaze": "ash"},
        "numbers": [],
        "span": SPAN,
        "trace": TRACE,
    }
    assert (second["values"], second["numbers"], second["span"]) == ([-2], [("kiln", 64, "")], SPAN)


@pytest.mark.parametrize(
    ("labels", "tags"),
    [
        ([("glaze", "salt"), ("glaze", "ash"), ("glaze", "salt")], {"glaze": "salt,ash"}),
        ([("span_id", "ash"), ("trace_id", SPAN_ID)], {"span_id": "ash", "trace_id": SPAN_ID}),
        ([("span_id", SPAN_ID), ("profile_id", SPAN_ID)], {}),
        ([("", "ash"), ("glaze", "")], {"_": "ash"}),
    ],
)
def test_odd_labels_do_not_cost_the_profile(labels, tags):
    assert samples_of(check_valid(read_pprof(pprof(sample([2], 1, *labels)))))[0]["tags"] == tags


def test_numbers_need_not_be_packed_and_unknown_fields_are_skipped():
    data = pprof((2, message((1, 3), (1, 2), (2, 7), (9, "new"))), (99, "new"), sample([], 1))
    assert stacks_of(read_pprof(data)) == {("outer", "0x4e354b"): 7, (): 1}


def test_ids_may_be_any_numbers():
    ids = [(index * 0x9E3779B97F4A7C15) % 2**64 for index in range(1, 500)]
    locations = [(4, message((1, id), (3, id))) for id in ids]
    stacks = stacks_of(read_pprof(pprof(*locations, sample(ids, 1))))
    assert stacks == {tuple(hex(id) for id in reversed(ids)): 1}


@pytest.mark.parametrize(("outer", "inner"), [(b"\xff", b"ok"), (b"\xc3", b"\xa9ok")])
def test_text_that_is_not_utf8_is_replaced(outer, inner):
    strings = [*PPROF_STRINGS[:3], outer, inner, *PPROF_STRINGS[5:]]
    profile = check_valid(read_pprof(pprof(sample([1], 1), strings=strings)))
    assert stacks_of(profile) == {("\ufffd", inner.decode(errors="replace")): 1}


def test_a_function_with_an_empty_name_is_named_by_its_address():
    strings = [*PPROF_STRINGS[:3], "", *PPROF_STRINGS[4:]]
    assert stacks_of(read_pprof(pprof(sample([1], 1), strings=strings))) == {("0x20", "inner"): 1}


def test_types_with_one_name_are_told_apart_and_the_last_is_the_default():
    profile = read_pprof(pprof((1, message((1, 1), (2, 8))), (1, message((1, 1), (2, 8)))))
    assert [kind.name for kind in profile.types] == ["cpu", "cpu_ash", "cpu_ash_3"]
    assert profile.default_type == 2


def test_no_data_is_an_empty_profile():
    profile = check_valid(read_pprof(b""))
    assert (profile.types, len(profile)) == ((), 0)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (PPROF[:-3], r"at byte \d+: a field is cut short"),
        (PPROF + b"\x48" + b"\xff" * 10, "more than 64 bits"),
        (pprof(sample([4], 1)), "a location that is not in the profile"),
        (pprof(sample([0], 1)), "a location that is not in the profile"),
        (pprof((2, message((1, [1]), (2, [1, 2])))), "one value for each sample type"),
        (pprof((2, message((1, [1])))), "one value for each sample type"),
        (pprof((4, message((1, 9), (4, pprof_line(81, 1))))), "a function that is not in"),
        (pprof((4, message((1, 2)))), "two locations have the same id"),
        (pprof((5, message((1, 80)))), "two functions have the same id"),
        (pprof((5, message((1, 1), (2, 99)))), "outside the string table"),
        (pprof((5, message((1, 1), (2, -1)))), "outside the string table"),
        (pprof((14, 99)), "outside the string table"),
        (pprof((2, 7)), "wrong wire type"),
        (pprof((2, message((2, [1]), (3, 1)))), "wrong wire type"),
        (pprof(strings=["x", *PPROF_STRINGS]), "first string is not empty"),
        (pprof(strings=[]), "no string table"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_refused_and_harms_no_later_profile(data, cause):
    expected = samples_of(read_pprof(PPROF))
    with pytest.raises(InputError, match=cause):
        read_pprof(data)
    assert samples_of(read_pprof(PPROF)) == expected


@pytest.mark.parametrize(
    ("data", "limit", "needed"),
    [
        (pprof(*[sample([2], 1)] * 3), "max_samples", 3),
        (pprof(sample([2], 1), sample([1, 1, 2], 1)), "max_stack_depth", 5),
        (pprof(sample([2], 1, *[("glaze", "ash")] * 40)), "max_labels", 40),
        (pprof(*[sample([1] * 100, 1)] * 10), "max_inflated_bytes", 4 * 2000),
        (
            gzip.compress(pprof((99, bytes(9000)))),
            "max_inflated_bytes",
            len(pprof((99, bytes(9000)))),
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_limit_is_exact(data, limit, needed):
    read_pprof(data, Limits(**{limit: needed}))
    with pytest.raises(LimitError, match=limit.replace("_", "-")):
        read_pprof(data, Limits(**{limit: needed - 1}))


def test_profiles_share_no_memory_with_later_reads_on_any_thread():
    profiles = [make_profile({f"f{n};g{m}": m + 1 for m in range(n * 40)}) for n in range(1, 40)]
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(read_pprof, map(write_pprof, profiles)))
    assert list(map(stacks_of, results)) == list(map(stacks_of, profiles))
