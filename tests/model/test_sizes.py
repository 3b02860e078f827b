import pytest

from emberline.model.errors import InputError
from emberline.model.sizes import format_size, parse_size


@pytest.mark.parametrize(
    ("text", "size", "shown"),
    [
        ("4097", 4097, "4097B"),
        ("64MiB", 64 << 20, "64MiB"),
        ("1.5gi", 3 << 29, "1536MiB"),
        ("20 GB", 20 * 10**9, "20GB"),
    ],
)
def test_sizes(text, size, shown):
    assert parse_size(text) == size
    assert format_size(size) == shown


@pytest.mark.parametrize("text", ["", "-1", "MiB", "1XB", "1e9"])
def test_other_text_is_refused(text):
    with pytest.raises(InputError, match="is not a size"):
        parse_size(text)
