import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.loci import REFERENCE_TABLES
from tmrca_dask.analyses.locus_tmrca.estimators import bayes_tmrca, common_exposure, robbins_table, tang_tmrca
from tmrca_dask.analyses.locus_tmrca.mixture import TooFewLoci, distinct_rows, mixture_tmrca
from tmrca_dask.analyses.locus_tmrca.model.comparison import GroupTimes
from tmrca_dask.analyses.locus_tmrca.tasks.counts import local_call_rate
from tmrca_dask.core.errors import InputError


@pytest.mark.parametrize("genome", REFERENCE_TABLES)
def test_robbins_gives_the_authors_tables(genome):
    loci, expected = REFERENCE_TABLES[genome]
    table = robbins_table(loci)
    assert table.estimate[:5] == pytest.approx(expected, abs=1e-7)
    assert np.isnan(table.estimate[5:]).all()


def test_a_fractional_count_needs_both_neighbours():
    table = robbins_table([4000, 2000, 1500, 0, 3])
    assert table.at([0, 0.25, 1]) == pytest.approx([0.5, 0.75, 1.5])
    assert np.isnan(table.at([1.5, 2, 3, 4, 4.5, 99])).all()
    assert table.variance[0] == pytest.approx(0.25 * (1 / 4000 + 1 / 2000))


def test_tables_are_averaged_over_those_with_a_value():
    assert robbins_table([[4000, 2000, 1500], [4000, 1000, 0]]).estimate[:2] == pytest.approx([0.375, 1.5])


@given(st.lists(st.integers(0, 5000), min_size=1, max_size=12), st.floats(0.01, 10))
def test_robbins_never_falls_and_keeps_to_the_cutoff(loci, cutoff):
    table = robbins_table(loci, cutoff)
    assert (np.isfinite(table.estimate) == (table.variance < cutoff)).all()
    assert (np.diff(table.estimate[np.isfinite(table.estimate)]) >= 0).all()


def test_equations_1_and_2():
    exposure, theta = 2 * 1e-8 * 1000, 4 * 10_000 * 1e-8 * 1000
    assert tang_tmrca([0, 3], exposure) == pytest.approx([0, 150_000])
    assert bayes_tmrca(3, exposure, 10_000) == pytest.approx(theta / (1 + theta) * 4 / exposure)


def test_common_exposure_keeps_most_sequence():
    assert common_exposure(np.array([1000] * 5 + [900] * 4 + [100])) == 900
    assert common_exposure(np.array([1000] * 99 + [900])) == 1000


@pytest.mark.parametrize("theta", [0.5, 5, 500])
def test_mixture_nears_the_true_posterior_with_unequal_exposures(theta):
    rng = np.random.default_rng(1)
    times, exposure = rng.exponential(20_000, 4000), theta / 20_000 * rng.uniform(0.05, 2, 4000)
    counts = rng.poisson(times * exposure)
    fit, best = mixture_tmrca(counts, exposure), bayes_tmrca(counts, exposure, 10_000)
    assert np.mean((fit.mean - best) ** 2) < 0.01 * np.mean((best - times) ** 2)
    assert np.mean((fit.low < times) & (times < fit.high)) == pytest.approx(0.95, abs=0.015)
    assert fit.probability.sum() == pytest.approx(1)


def test_mixture_finds_two_peaks():
    rng = np.random.default_rng(2)
    times = rng.exponential(size=8000) + 6 * rng.integers(2, size=8000)
    fit = mixture_tmrca(rng.poisson(times), 1)
    shares = np.diff(np.interp([0, 2.5, 4.5, 12], fit.edges[1:], fit.probability.cumsum(), left=0))
    assert shares == pytest.approx(np.histogram(times, [0, 2.5, 4.5, 12])[0] / 8000, abs=0.03)
    assert 0.92 < np.mean((fit.low < times) & (times < fit.high)) < 0.98


def test_a_wild_locus_is_dated_by_its_own_count_and_moves_no_other():
    rng = np.random.default_rng(3)
    counts = rng.poisson(rng.exponential(size=3000))
    fit = mixture_tmrca(np.append(counts, 400), 1)
    assert fit.low[-1] < 400 < fit.high[-1]
    assert fit.mean[:-1][counts < 6] == pytest.approx(mixture_tmrca(counts, 1).mean[counts < 6], rel=0.03)


@given(st.integers(0, 10_000), st.floats(-1, 3), st.floats(0, 4), st.floats(0, 3))
def test_every_locus_gets_an_ordered_interval(seed, log_theta, time_spread, exposure_spread):
    rng = np.random.default_rng(seed)
    exposure = 10 ** (log_theta - exposure_spread * rng.random(150))
    counts = rng.poisson(exposure * np.exp(time_spread * rng.random(150))) + (np.arange(150) < 10)
    fit = mixture_tmrca(counts, exposure)
    assert ((fit.low > 0) & (fit.low < fit.mean) & (fit.mean < fit.high)).all()


@pytest.mark.parametrize("counts", [[], [1] * 99, [0] * 500 + [1] * 9])
def test_too_few_loci(counts):
    with pytest.raises(TooFewLoci, match="too few loci"):
        mixture_tmrca(counts, 1)


@pytest.mark.parametrize(("count", "exposure"), [(-1, 1), (np.nan, 1), (0.5, 1), (1, 0), (1, np.inf)])
def test_bad_arrays_are_refused(count, exposure):
    with pytest.raises(InputError, match="must be"):
        mixture_tmrca([count] * 200, exposure)


@given(st.lists(st.tuples(st.integers(0, 3), st.sampled_from([0.5, 2.0]), st.booleans()), min_size=1))
def test_distinct_rows(rows):
    example, place = distinct_rows(*map(np.array, zip(*rows, strict=True)))
    assert example.size == len(set(rows))
    assert [rows[index] for index in example[place]] == rows


def test_call_rates_are_pooled_unless_a_locus_plainly_differs():
    rng = np.random.default_rng(4)
    sites = rng.poisson(5, (1000, 1))
    called = rng.binomial(sites, 0.8)
    sites[0], called[0] = 25, 0
    rate = local_call_rate(called, sites)
    assert rate[0] == pytest.approx(0)
    assert np.quantile(rate[1:], [0.05, 0.95]) == pytest.approx([0.8, 0.8], abs=0.05)


def test_comparison_intervals_hold_although_masks_differ_and_neighbours_are_alike():
    rng = np.random.default_rng(5)
    held = []
    for _ in range(300):
        times = np.repeat(rng.exponential(size=(2, 300)), 5, axis=1) * [[1.3], [1]]
        exposure = rng.uniform(0.2, 1, (2, 1500)) * (rng.random((2, 1500)) < 0.8)
        first, second = map(GroupTimes, rng.poisson(times * exposure) / (exposure + 1e-30), exposure)
        row = first.against(second)
        held.append(row["ratio_low"] < 1.3 < row["ratio_high"])
    assert np.mean(held) == pytest.approx(0.95, abs=0.035)
