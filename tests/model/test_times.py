import pytest

from emberline.model.errors import InputError
from emberline.model.times import DAY, HOUR, SECOND, format_duration, parse_duration, parse_time

NOW = 1_800_000_000 * SECOND
JANUARY_31 = 1_769_817_600 * SECOND


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("now", NOW),
        ("now-1h30m", NOW - 5400 * SECOND),
        ("-2mon", NOW - 60 * DAY),
        ("now+1d", NOW + DAY),
        ("now 1d", NOW + DAY),
        ("0", 0),
        ("1769817600", JANUARY_31),
        ("1769817600.25", JANUARY_31 + SECOND // 4),
        ("1769817600123", JANUARY_31 + 123_000_000),
        ("1769817600123456", JANUARY_31 + 123_456_000),
        ("1769817600123456789", JANUARY_31 + 123_456_789),
        ("999999999000", 999_999_999 * SECOND),
        ("20260131", JANUARY_31),
        ("20269999", 20_269_999 * SECOND),
        ("2026-01-31", JANUARY_31),
        ("2026-01-31T03:00:00+02:00", JANUARY_31 + HOUR),
    ],
)
def test_times(text, expected):
    assert parse_time(text, NOW) == expected


@pytest.mark.parametrize("text", ["", "yesterday", "now-1", "now-1x", "1e9", "-5", "9" * 20])
def test_unknown_text_is_never_taken_for_now(text):
    with pytest.raises(InputError, match="is not a time"):
        parse_time(text, NOW)


@pytest.mark.parametrize("text", ["30d", "36h", "90s", "0.5s"])
def test_a_duration_is_shown_as_it_was_given(text):
    assert format_duration(parse_duration(text)) == text


def test_a_duration_needs_a_unit():
    with pytest.raises(InputError, match="is not a duration"):
        parse_duration("30")
