import numpy as np
import pytest

from emberline.model.columns import offsets_of
from emberline.tree.weigh import StackSums


@pytest.mark.parametrize("lengths", [[30_000, 50_000], [40, 30_000, 0], [20_000] * 12])
def test_long_and_short_rows_add_up_even_if_not_quite_in_order(lengths):
    rng, count = np.random.default_rng(0), 50_001
    sums, expected = StackSums(count), np.zeros(count, np.int64)
    for _ in range(2):
        rows = [np.sort(rng.integers(count - 50, size=length)) for length in lengths]
        stacks = (np.concatenate(rows) + rng.integers(51, size=sum(lengths))).astype(np.int32)
        values, factors = (
            rng.integers(1, 1 << 30, size=len(stacks)),
            rng.integers(1, 4, len(lengths)),
        )
        sums.add_rows(stacks, values, offsets_of(lengths)[:-1], np.array(lengths), factors)
        np.add.at(expected, stacks, values * factors.repeat(lengths))
    assert np.array_equal(sums.into_prefix_sums(), offsets_of(expected))
