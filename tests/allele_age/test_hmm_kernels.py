import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from tests.support.star_model import draw_from_model, plain_flank
from tmrca_dask.analyses.allele_age.model.hmm.background import fill_missing
from tmrca_dask.analyses.allele_age.model.hmm.diagnostics import diagnose
from tmrca_dask.analyses.allele_age.model.hmm.sides import Region, published_flank, select_side
from tmrca_dask.analyses.allele_age.model.hmm.tracts import Tree, log_likelihood, tabulate

MUTATION_RATE, SIZE = 2e-5, 10_000


def region_of(calls, offset):
    offset = np.asarray(offset)
    return Region(np.ascontiguousarray(calls, np.int8), offset, offset * 1e-8, offset.astype(float))


def kernel_log_likelihood(flank, ancestor, t):
    """Relative to the background alone."""
    depth = np.arange(len(ancestor) + 1, dtype=np.int32)
    line = Tree(np.maximum(depth - 1, 0), depth, np.r_[0, ancestor].astype(np.int8))
    return log_likelihood(tabulate(flank, line, float(t)).keys, len(ancestor))


def consensus(side):
    return (np.sum(side.carriers == 1, axis=1) > np.sum(side.carriers == 0, axis=1)).astype(int)


# The last two outgrow a float: along a tract, and in the product over carriers.
@pytest.mark.parametrize(
    ("carriers", "panel", "sites"), [(7, 5, 40), (33, 2, 90), (5, 9, 1500), (2500, 4, 12)]
)
@pytest.mark.parametrize("missing", [0, 0.2])
def test_background_and_likelihood_match_the_formulas(carriers, panel, sites, missing):
    rng = np.random.default_rng(1)
    region = draw_from_model(100, carriers, panel, sites, 300, MUTATION_RATE, 1e-8, SIZE, rng)
    region.calls[:, :carriers][rng.random((2 * sites, carriers)) < missing] = -1
    region.calls[::3, carriers:] = 0
    side = select_side(region, 1, np.arange(carriers), carriers + np.arange(panel))
    flank, plain = published_flank(side, MUTATION_RATE, SIZE), plain_flank(side, MUTATION_RATE, SIZE)
    np.testing.assert_allclose(np.log(flank.gain.T), np.diff(plain.log_beta), atol=1e-4)
    for t in (20, 3000):
        expected = plain.log_likelihood(t, consensus(side)) - plain.log_beta[:, 0].sum()
        assert kernel_log_likelihood(flank, consensus(side), t) == pytest.approx(
            expected, abs=1e-4 * carriers
        )


def test_likelihood_follows_startmrca(real_data):
    saved = np.load(real_data / "lct_fin_likelihood.npz")
    offset = saved["position"] - 136_608_646
    rows = offset != 0
    calls = np.ascontiguousarray(np.vstack([saved["carriers"], saved["panel"]]).T[rows])
    region = Region(calls, offset[rows], 5e-9 * offset[rows], 1.0 * offset[rows])
    curve = np.zeros(len(saved["generations"]))
    for index in range(2):
        side = select_side(region, index, np.arange(100), np.arange(100, 120))
        # startmrca keeps the sites that do not vary in its panels, so the comparison must too.
        every = region.outwards(index)
        side = type(side)(
            every,
            None,
            calls[every, :100],
            calls[every, 100:],
            abs(region.morgans[every]),
            abs(region.callable_bp[every]),
        )
        flank, ancestor = published_flank(side, 1.6e-8, SIZE), saved["ancestral"][rows][every]
        curve += [kernel_log_likelihood(flank, ancestor, t) for t in saved["generations"]]
    difference = curve - saved["log_likelihood"]
    difference -= difference[saved["generations"] == 250]
    assert np.abs(difference[saved["generations"] <= 400]).max() < 0.35


@given(arrays(np.int8, (12, 7), elements=st.sampled_from([-2, -1, 0, 0, 0, 1, 1, 2, 3])))
def test_only_sites_with_two_alleles_among_the_replicates_own_haplotypes_count(calls):
    carriers, panel = np.array([0, 3]), np.array([1, 5])
    region = region_of(calls, np.r_[-6:0, 1:7] * 100)
    alleles = [sorted({code for code in row[[0, 3, 1, 5]] if code >= 0}) for row in calls]
    for index, rows in enumerate([range(5, -1, -1), range(6, 12)]):
        side = select_side(region, index, carriers, panel)
        assert side.rows.tolist() == [row for row in rows if len(alleles[row]) == 2]
        assert side.codes.tolist() == [alleles[row] for row in side.rows]
        own = calls[side.rows][:, carriers]
        np.testing.assert_array_equal(side.carriers, np.where(own < 0, -1, own == side.codes[:, 1:]))


def test_missing_calls_shrink_the_bases_that_could_show_a_mutation():
    calls = np.tile([0, 0, 0, 0, 0, 1], (3, 1))
    calls[1:, 0] = -1
    side = select_side(region_of(calls, [100, 200, 400]), 1, np.arange(4), np.array([4, 5]))
    assert side.callable_bp.tolist() == [100, 175, 325]


def test_missing_panel_calls_are_filled_from_the_nearest_haplotype():
    rng = np.random.default_rng(2)
    whole = np.ascontiguousarray(rng.integers(2, size=(250, 3), dtype=np.int8).repeat([6, 8, 12], axis=1))
    panel = np.where(rng.random(whole.shape) < 0.1, np.int8(-1), whole)
    panel[7] = whole[7] = -1
    np.testing.assert_array_equal(fill_missing(panel), whole)


@pytest.mark.parametrize(("memory", "apart"), [(0, 0), (0.6, 0), (0.3, 0.4), (-0.3, 0)])
def test_diagnostics_match_arviz(memory, apart):
    library = pytest.importorskip("arviz_stats.base").array_stats
    draws = np.random.default_rng(3).normal(size=(4, 200))
    for step in range(1, 200):
        draws[:, step] += memory * draws[:, step - 1]
    draws = np.exp(draws + apart * np.arange(4)[:, None])
    ess, rhat = diagnose(draws)
    assert ess == pytest.approx(library.ess(draws, method="bulk"), rel=0.02)
    assert rhat == pytest.approx(library.rhat(draws, method="rank"), abs=1e-3)
