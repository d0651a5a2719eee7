"""Tolerances are four Monte Carlo standard errors."""

import numpy as np
import pytest

from tests.support.star_model import draw_from_model, enumerate_flank, papers_chain, plain_flank
from tmrca_dask.analyses.allele_age.model.hmm import sampler
from tmrca_dask.analyses.allele_age.model.hmm.consensus import find_consensus, hold_consensus
from tmrca_dask.analyses.allele_age.model.hmm.diagnostics import diagnose
from tmrca_dask.analyses.allele_age.model.hmm.fit import StarModel, fit_flanks, fit_published
from tmrca_dask.analyses.allele_age.model.hmm.sides import Region, published_flank, select_side
from tmrca_dask.analyses.allele_age.model.hmm.tracts import Tree, tabulate
from tmrca_dask.core.errors import Skip

RATE, SIZE, BOUNDS = 1e-8, 10_000, (50.0, 2_000.0)
GRID = BOUNDS[0] + (np.arange(130) + 0.5) * 15


def tiny_sides(seed, mutation_rate, carriers=4, sites=4, missing=0):
    rng = np.random.default_rng(seed)
    region = draw_from_model(400, carriers, 3, sites, 200_000 // sites, mutation_rate, RATE, SIZE, rng)
    region.calls[:, :carriers][rng.random((2 * sites, carriers)) < missing] = -1
    return [select_side(region, side, np.arange(carriers), carriers + np.arange(3)) for side in range(2)]


def assert_matches_enumeration(sides, flanks, mutation_rate):
    held = [np.argwhere(flank.log_prior == 0) for flank in flanks]
    exact = [
        enumerate_flank(plain_flank(side, mutation_rate, SIZE), GRID, sites)
        for side, sites in zip(sides, held, strict=True)
    ]
    posterior = exact[0][0] * exact[1][0] / np.sum(exact[0][0] * exact[1][0])
    fit = fit_flanks(sides, flanks, 500.0, BOUNDS, np.random.default_rng(0), wanted_ess=8_000)
    assert fit.ess > 1_000
    mean = posterior @ GRID
    assert fit.draws.mean() == pytest.approx(mean, abs=4 * np.sqrt(posterior @ (GRID - mean) ** 2 / fit.ess))
    for share in (0.05, 0.5, 0.95):
        edge = np.searchsorted(posterior.cumsum(), share)
        error = 4 * np.sqrt(share * (1 - share) / fit.ess)
        assert np.mean(fit.draws < GRID[edge] + 7.5) == pytest.approx(posterior[: edge + 1].sum(), abs=error)
    for side, (_, tracts) in zip(fit.sides, exact, strict=True):
        drawn = np.mean(side.kept[..., None] == np.arange(side.reach + 1), axis=0)
        np.testing.assert_allclose(
            drawn, np.tensordot(posterior, tracts, 1), atol=4 * 0.5 / np.sqrt(len(side.kept))
        )


@pytest.fixture
def many_snapshots(monkeypatch):
    monkeypatch.setattr(sampler, "SNAPSHOTS_PER_CHAIN", 60)


@pytest.mark.parametrize(
    ("seed", "mutation_rate", "missing"), [(1, 3e-4, 0), (2, 1e-8, 0), (3, 5e-5, 0.25), (4, 1e-3, 0)]
)
def test_matches_the_enumerated_posterior(seed, mutation_rate, missing, many_snapshots):
    sides = tiny_sides(seed, mutation_rate, missing=missing)
    assert_matches_enumeration(
        sides, [published_flank(side, mutation_rate, SIZE) for side in sides], mutation_rate
    )


def test_matches_the_enumerated_posterior_given_the_held_sites(many_snapshots):
    sides = tiny_sides(5, 5e-5, carriers=9, sites=5)
    flanks = [published_flank(side, 5e-5, SIZE) for side in sides]
    _, paths = find_consensus(flanks, BOUNDS, np.random.default_rng(0))
    flanks = list(map(hold_consensus, flanks, paths))
    assert 0 < sum(np.count_nonzero(flank.log_prior == 0) for flank in flanks) < 10
    assert_matches_enumeration(sides, flanks, 5e-5)


@pytest.mark.parametrize("alleles", [[0], [0, 0, 1], [0, 1, 1, 0]])
def test_the_target_does_not_depend_on_what_the_search_finds(alleles, monkeypatch, many_snapshots):
    depth = np.arange(len(alleles), dtype=np.int32)
    stump = Tree(np.maximum(depth - 1, 0), depth, np.array(alleles, np.int8))
    monkeypatch.setattr(sampler, "search", lambda flank, generations: tabulate(flank, stump, generations))
    sides = tiny_sides(1, 3e-4)
    assert_matches_enumeration(sides, [published_flank(side, 3e-4, SIZE) for side in sides], 3e-4)


def test_matches_the_papers_sampler():
    sides, rng = tiny_sides(6, 1e-4, carriers=8, sites=8), np.random.default_rng(0)
    plain = [plain_flank(side, 1e-4, SIZE) for side in sides]
    starts = [side.carriers[:, 0].astype(int) for side in sides]
    theirs = papers_chain(plain, starts, 400.0, BOUNDS, 300, 6_000, rng)[None, 400:]
    flanks = [published_flank(side, 1e-4, SIZE) for side in sides]
    ours = fit_flanks(sides, flanks, 400.0, BOUNDS, rng, wanted_ess=8_000)
    their_ess = diagnose(theirs)[0]
    assert their_ess > 300
    error = 4 * theirs.std() * np.sqrt(1 / their_ess + 1 / ours.ess)
    assert ours.draws.mean() == pytest.approx(theirs.mean(), abs=error)
    assert ours.draws.std() == pytest.approx(theirs.std(), abs=error)


@pytest.mark.parametrize("free_ancestor", [False, True])
def test_intervals_hold_the_truth_on_data_from_the_model(free_ancestor):
    rng, model, runs = np.random.default_rng(7), StarModel(2e-5, SIZE, BOUNDS, free_ancestor), 300
    ranks = np.empty(runs)
    for run, t in enumerate(rng.uniform(*BOUNDS, runs)):
        region = draw_from_model(t, 20, 8, 40, 5_000, model.mutation_rate, RATE, SIZE, rng)
        ranks[run] = np.mean(fit_published(region, np.arange(20), np.arange(20, 28), model, rng).draws < t)
    assert np.mean(np.abs(ranks - 0.5) < 0.475) == pytest.approx(0.95, abs=3 * np.sqrt(0.05 * 0.95 / runs))
    assert ranks.mean() == pytest.approx(0.5, abs=4 / np.sqrt(12 * runs))


def test_a_posterior_that_presses_against_a_bound_stays_within_it():
    rng = np.random.default_rng(8)
    region = draw_from_model(1_000, 40, 8, 60, 5_000, 2e-5, RATE, SIZE, rng)
    fit = fit_published(region, np.arange(40), np.arange(40, 48), StarModel(2e-5, SIZE, (1.0, 200.0)), rng)
    assert 180 < fit.draws.min() < fit.draws.max() <= 200
    assert fit.ess >= 400


@pytest.mark.parametrize(("free_ancestor", "low", "high"), [(False, 237.5, 262.5), (True, 262, 276)])
def test_lactase_on_startmrcas_panels(real_data, free_ancestor, low, high):
    saved = np.load(real_data / "lct_fin_likelihood.npz")
    offset = saved["position"] - 136_608_646
    calls = np.ascontiguousarray(np.vstack([saved["carriers"], saved["panel"]]).T[offset != 0])
    offset = offset[offset != 0]
    region, model = (
        Region(calls, offset, 5e-9 * offset, 1.0 * offset),
        StarModel(1.6e-8, SIZE, free_ancestor=free_ancestor),
    )
    fit = fit_published(region, np.arange(100), np.arange(100, 120), model, np.random.default_rng(1))
    assert low < fit.draws.mean() < high
    assert fit.ess >= 400
    assert fit.rhat <= 1.05


def test_a_tract_beyond_the_range_of_the_tables_is_no_answer():
    offset = 10 * np.arange(1, 12_001)
    calls = np.ascontiguousarray(np.tile(np.array([1, 1, 1, 0, 0, 0, 0], np.int8), (len(offset), 1)))
    region, model = Region(calls, offset, RATE * offset, 1.0 * offset), StarModel(1e-8, SIZE)
    with pytest.raises(Skip, match="too unlike"):
        fit_published(region, np.arange(3), np.arange(3, 7), model, np.random.default_rng(1))


@pytest.mark.parametrize("free_ancestor", [False, True])
def test_tracts_that_have_just_mutated_still_count_towards_the_ancestor(free_ancestor):
    """Two clades mutate just before a third, of seven, whose tracts then seem to be the only ones running."""
    rng = np.random.default_rng(9)
    calls = np.zeros((200, 46), np.int8)
    calls[:, 40:] = 1
    calls[50:57, 40:] = 0
    calls[50:53, :15] = calls[53:56, 15:33] = calls[56, 33:40] = 1
    offset = 100 * np.arange(1, 201)
    region, model = (
        Region(calls, offset, RATE * offset, 1.0 * offset),
        StarModel(1e-8, SIZE, free_ancestor=free_ancestor),
    )
    fit = fit_published(region, np.arange(40), np.arange(40, 46), model, rng)
    assert not fit.sides[1].ancestor.any()
    assert fit.sides[1].mutations.sum() == pytest.approx(3 * 33 + 7)


def test_the_ancestor_is_in_doubt_where_tracts_tie():
    calls = np.zeros((1_500, 8), np.int8)
    calls[:, 2:] = 1
    calls[700] = [1, 0, 0, 0, 0, 0, 0, 0]
    offset = 100 * np.arange(1, len(calls) + 1)
    region, rng = Region(calls, offset, RATE * offset, 1.0 * offset), np.random.default_rng(1)
    ancestor = (
        fit_published(region, np.arange(2), np.arange(2, 8), StarModel(1e-8, SIZE), rng).sides[1].ancestor
    )
    assert np.flatnonzero(ancestor).tolist() == [700]
    assert ancestor[700] == pytest.approx(0.5, abs=0.29)
