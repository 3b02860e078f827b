"""Memory grows linearly. `python -m benchmarks.readers` shows the same of time."""

import tracemalloc

import pytest

from emberline.formats.detect import read_profile
from tests.formats.large_inputs import DEPTH, MAKERS


def peak_memory(format_name, stacks):
    data = MAKERS[format_name](stacks)
    read_profile(data)  # imports the reader, and sizes its scratch space
    tracemalloc.start()
    try:
        found, profile = read_profile(data)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (found, profile.values[0].sum()) == (format_name, stacks)
    assert len(profile.stacks.frames) == DEPTH * stacks
    return peak


@pytest.mark.parametrize("format_name", MAKERS)
def test_ten_times_the_input_takes_about_ten_times_the_memory(format_name):
    assert peak_memory(format_name, 10_000) < 15 * peak_memory(format_name, 1000)
