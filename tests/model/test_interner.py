import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from emberline.model.columns import Strings, exact_sum
from emberline.model.interner import Interner


@given(st.lists(st.text("abé", max_size=40), max_size=300))
def test_ids_follow_first_sight(texts):
    interner = Interner()
    distinct = list(dict.fromkeys(texts))
    assert interner.intern_all(Strings.of(texts)).tolist() == [distinct.index(t) for t in texts]
    assert interner.strings().tolist() == distinct


def test_a_view_outlives_growth():
    interner = Interner()
    interner.intern(b"first")
    view = interner.strings()
    interner.intern_all(Strings.of(map(str, range(100_000))))
    assert view.tolist() == ["first"]
    assert interner.intern(b"99999") == 100_000


def test_only_wanted_strings_are_added_and_clear_forgets_them():
    interner = Interner()
    ids = interner.intern_all(Strings.of("abc"), np.array([2, 2, 0], np.int32))
    assert (ids.tolist(), interner.strings().tolist()) == ([0, 0, 1], ["c", "a"])
    interner.clear()
    assert interner.intern(b"a") == 0


@given(st.lists(st.integers(-(2**63), 2**63 - 1)))
def test_exact_sum_does_not_overflow(values):
    assert exact_sum(np.array(values, np.int64)) == sum(values)
