import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tmrca_dask.core.intervals import Intervals

ranges = st.lists(st.tuples(st.integers(0, 60), st.integers(0, 60)), max_size=8)


def build(pairs):
    return Intervals([start for start, _ in pairs], [end for _, end in pairs])


def positions_in(pairs):
    return {position for start, end in pairs for position in range(start + 1, end + 1)}


@given(ranges, ranges)
def test_operations_match_sets_of_positions(left, right):
    assert positions_in(build(left) & build(right)) == positions_in(left) & positions_in(right)
    assert positions_in(build(left) | build(right)) == positions_in(left) | positions_in(right)
    assert positions_in(build(left) - build(right)) == positions_in(left) - positions_in(right)


@given(ranges, st.integers(0, 60), st.integers(0, 60))
def test_queries_match_a_set_of_positions(pairs, start, end):
    intervals, expected = build(pairs), positions_in(pairs)
    everywhere = np.arange(-2, 64)
    assert intervals.total_bp == len(expected)
    assert set(everywhere[intervals.contains(everywhere)]) == expected
    assert intervals.bases_up_to(everywhere).tolist() == [sum(p <= at for p in expected) for at in everywhere]
    assert positions_in(intervals.clip(start, end)) == expected & positions_in([(start, end)])


@given(ranges)
def test_the_same_bases_have_the_same_fingerprint(pairs):
    base_by_base = build([(position - 1, position) for position in positions_in(pairs)])
    assert build(pairs).fingerprint == base_by_base.fingerprint
    assert build(pairs) != build([*pairs, (70, 71)])
