import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gaspath.streaming.report.buckets import FEWEST, Buckets


@given(st.integers(0, 1000), st.integers(0, 3000), st.integers(1, 700), st.integers(1, 400))
def test_each_bucket_holds_the_mean_and_extremes_of_its_own_rows(seed, n, chunk, budget):
    rng = np.random.default_rng(seed)
    engine, values = rng.integers(5, size=n), rng.standard_cauchy((n, 2)).astype(np.float32)
    values[rng.random((n, 2)) < 0.3] = np.nan
    stamp = np.c_[np.arange(n), np.full(n, np.nan)]
    buckets = Buckets(2, 1, budget)
    for start in range(0, n + 1, chunk):
        rows = slice(start, start + chunk)
        buckets.add(engine[rows], stamp[rows], values[rows])
        buckets.merge(rng.choice([1.0, 8.0], 5))
    for e in range(5):
        merged, rows = buckets.of(e), np.flatnonzero(engine == e)
        assert merged.size.sum() == len(rows)
        for i, members in enumerate(np.split(rows, np.cumsum(merged.size))[:-1]):
            known = values[members, 0][~np.isnan(values[members, 0])]
            assert merged.stamp[0, i] == pytest.approx(members.mean())
            if len(known):
                assert (merged.low[0, i], merged.high[0, i]) == (known.min(), known.max())
                assert merged.mean[0, i] == pytest.approx(known.mean(), abs=1e-5 * float(np.abs(known).max()))
            else:
                assert np.isnan([merged.low[0, i], merged.mean[0, i], merged.high[0, i]]).all()


def test_a_long_history_stays_within_the_budget_and_favours_the_weighty():
    buckets, weight, largest = Buckets(1, 1, 2000), np.r_[8, np.ones(19)], 0
    for start in range(0, 400_000, 1000):
        rows = np.arange(start, start + 1000)
        buckets.add(rows % 20, np.c_[rows, rows].astype(float), np.zeros((1000, 1)))
        if buckets.full:
            buckets.merge(weight)
        largest = max(largest, len(buckets))
    buckets.merge(weight)
    assert len(buckets) <= 2000 + 20 and largest <= 2 * 2000
    assert len(buckets.of(0)) > 4 * len(buckets.of(1)) > 4 * FEWEST
    assert buckets.of(1).size[-10:].tolist() == [1] * 10
