import gzip
import random
import tracemalloc

import pytest

from emberline.formats.gzip import inflate
from emberline.model.errors import InputError, LimitError
from emberline.model.limits import MIB, Limits

MEMBER = gzip.compress(b"emberline" * 100)


@pytest.mark.parametrize("size", [0, 1, 4060, 4075, 5000, 262_120, 900_000])
def test_every_member_is_read(size):
    part = random.Random(size).randbytes(size)
    assert (
        inflate((gzip.compress(part, 1) + MEMBER) * 2 + bytes(7)) == (part + b"emberline" * 100) * 2
    )


def test_other_data_is_returned_as_it_is():
    assert inflate(b"a;b 1") == b"a;b 1"


def test_data_that_is_cut_anywhere_is_refused():
    for size in (*range(2, len(MEMBER)), *range(len(MEMBER) + 1, 2 * len(MEMBER))):
        with pytest.raises(InputError, match="gzip"):
            inflate((MEMBER * 2)[:size])


@pytest.mark.parametrize("data", [MEMBER[:-8] + bytes(8), MEMBER + b"more"], ids=["sum", "tail"])
def test_damage_is_refused(data):
    with pytest.raises(InputError, match="gzip"):
        inflate(data)


def test_a_bomb_is_refused_before_it_is_inflated():
    bomb = gzip.compress(bytes(64 * MIB), 1)
    tracemalloc.start()
    try:
        with pytest.raises(LimitError, match="--max-inflated-bytes"):
            inflate(bomb, Limits(max_inflated_bytes=MIB))
        assert tracemalloc.get_traced_memory()[1] < 4 * MIB
    finally:
        tracemalloc.stop()
