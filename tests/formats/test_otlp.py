import json

import pytest

from emberline.formats.otlp import read_otlp, read_otlp_profiles
from emberline.model.errors import InputError
from emberline.model.profile import SampleType
from tests.formats.checks import check_valid, samples_of
from tests.formats.examples import OTLP, OTLP_JSON, SPAN, TRACE, otlp

SAMPLE = {
    "frames": [
        ("outer", "", "kiln", 5, 0, 0x20, 0),
        ("inner", "", "kiln", 12, 0, 0x20, 1),
        ("0xabc", "", "", 0, 0, 0xABC, 0),
    ],
    "values": [7],
    "tags": {"glaze": "ash"},
    "numbers": [("size", 64, "By")],
    "span": SPAN,
    "trace": TRACE,
}
EARLIER_JSON = OTLP_JSON.replace(b'"samples": [{', b'"sample": [{').replace(b'"lines"', b'"line"')


def timestamps(count):
    return 5, bytes(8 * count)


@pytest.mark.parametrize(
    ("data", "is_json"), [(OTLP, False), (OTLP_JSON, True), (EARLIER_JSON, True)], ids=range(3)
)
def test_a_request(data, is_json):
    ((attributes, profile),) = read_otlp_profiles(data, is_json=is_json)
    assert attributes == (("cores", "2"), ("service.name", "kiln"))
    assert check_valid(profile).types == (SampleType("samples", "count"),)
    assert (profile.time, profile.duration, profile.period) == (1000, 10, 7)
    assert samples_of(profile) == [SAMPLE]


def test_in_a_file_a_resources_attributes_are_tags():
    (sample,) = samples_of(check_valid(read_otlp(OTLP)))
    assert sample == SAMPLE | {"tags": {"glaze": "ash", "cores": "2", "service.name": "kiln"}}


def test_every_kind_of_attribute_becomes_text():
    request = json.loads(OTLP_JSON)
    profile = request["resourceProfiles"][0]["scope_profiles"][0]["profiles"][0]
    profile["samples"][0]["attributeIndices"] = [3, 4, 5]
    assert samples_of(read_otlp(request))[0]["tags"]["glaze"] == "0.5,true,0102"


@pytest.mark.parametrize(
    ("data", "value", "tags", "span"),
    [
        pytest.param(otlp([(2, [3, 4]), (3, [1]), (4, 1)]), 7, 1, SPAN, id="1.8"),
        pytest.param(otlp([(2, [1])]), 1, 0, 0, id="1.8, a value that could be an attribute"),
        pytest.param(otlp([(2, [2]), (4, 1)], attributes=0), 2, 0, SPAN, id="1.8 with a link"),
        pytest.param(otlp([(2, [9]), timestamps(1)]), 9, 0, 0, id="1.8 with a timestamp"),
        pytest.param(otlp([(3, [1]), timestamps(3)]), 3, 1, 0, id="1.8, timestamps alone"),
        pytest.param(otlp([(2, [1]), timestamps(3)]), 3, 1, 0, id="1.10, timestamps alone"),
        pytest.param(otlp([(2, [1, 2]), timestamps(2)], links=0), 2, 1, 0, id="1.10, as many"),
        pytest.param(otlp([(3, 1), timestamps(3)], attributes=0), 3, 0, SPAN, id="1.10, a link"),
        pytest.param(otlp([(2, 1), (4, 5)]), 5, 1, 0, id="1.10, not packed"),
    ],
)
def test_the_numbering_is_told_from_the_samples(data, value, tags, span):
    ((_, profile),) = read_otlp_profiles(data)
    (sample,) = samples_of(profile)
    assert (sample["values"], len(sample["tags"]), sample["span"]) == ([value], tags, span)


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (otlp([(2, [2]), timestamps(1)]), "valid as OTLP 1.8 and as 1.10"),
        (otlp([(2, [9]), (4, [1])]), "as OTLP 1.10, index 9 is outside the attribute table"),
        (otlp([(2, [9]), timestamps(3)]), "as OTLP 1.10, index 9 is outside the attribute table"),
        (otlp([(1, 2), (4, [1])]), "index 2 is outside the stack table"),
        (otlp([(4, [2**62, 2**62])]), "more than 64 bits"),
        (otlp([], profile=[(3, [1, 2])]), "1.7 or earlier"),
        (OTLP + OTLP, "several dictionaries"),
        (OTLP[: 2 + OTLP[1]], "no dictionary"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_or_doubtful_input_is_refused(data, cause):
    with pytest.raises(InputError, match=cause):
        read_otlp_profiles(data)


def test_bad_json_is_named_by_its_path():
    with pytest.raises(InputError, match=r"profiles\[0\].samples\[0\].values\[1\]: expected a 64"):
        read_otlp_profiles(OTLP_JSON.replace(b'["3", 4]', b'["3", 4.5]'), is_json=True)


def test_an_empty_request_has_no_profiles():
    assert read_otlp_profiles(b"") == read_otlp_profiles(b"{}", is_json=True) == []
