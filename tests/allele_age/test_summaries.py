from itertools import combinations

import numpy as np
import pytest
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import squareform

from tmrca_dask.analyses.allele_age.dating.sample import View, in_parts
from tmrca_dask.analyses.allele_age.model import posterior
from tmrca_dask.analyses.allele_age.model.hmm.sides import Region
from tmrca_dask.analyses.allele_age.model.summaries import focus as columns
from tmrca_dask.analyses.allele_age.model.summaries import (
    genotype_tracts,
    haplotype_tracts,
    pair_times,
    profiles,
)
from tmrca_dask.analyses.allele_age.model.summaries.vector import Stated, choose_people, summarise
from tmrca_dask.simulate import Flaws, Population, Scenario, Sweep, degrade, simulate

FAR = (10**7, 10**7)


def focus_on(calls, offset_bp, alleles, rate=1e-8):
    region = Region(calls.astype(np.int8), offset_bp, rate * offset_bp, offset_bp.astype(float))
    return View(region, rate).focus(alleles.astype(np.int8), alleles.mean(), FAR)


@pytest.fixture(scope="module")
def arrays():
    sweep = simulate(Scenario((Population("POP", 150, Sweep(0.02, 0.4)),), length_bp=400_000), seed=2)
    sweep, site = degrade(sweep, Flaws(missing_rate=0.05), 1), sweep.truths[0].position
    rows = sweep.position != site
    return sweep.haplotypes[rows], sweep.position[rows] - site, sweep.haplotypes[sweep.row(site)]


def minor_of(focus, calls):
    return np.where(calls < 0, np.nan, calls != focus.packed.major_code[:, None])


def test_the_counts_are_those_of_plain_sums(arrays):
    focus, (calls, _, alleles) = focus_on(*arrays), arrays
    minor = minor_of(focus, calls)
    dosage = minor.reshape(len(calls), -1, 2).sum(axis=2)
    for copies in range(3):
        own = dosage[:, alleles.reshape(-1, 2).sum(axis=1) == copies]
        expected = np.isfinite(own).sum(axis=1), np.nansum(own, axis=1), np.sum(own == 1, axis=1)
        np.testing.assert_array_equal(focus.counts[copies:9:3], expected)
    for column, allele in ((columns.CARRIERS_MINOR, 1), (columns.OTHERS_MINOR, 0)):
        np.testing.assert_array_equal(focus.counts[column], np.nansum(minor[:, alleles == allele], axis=1))


def test_shared_lengths_end_at_the_second_opposite_homozygote(arrays):
    focus, (calls, offset_bp, _), people = focus_on(*arrays), arrays, np.arange(12)
    dosage, expected = minor_of(focus, calls).reshape(len(calls), -1, 2).sum(axis=2), []
    for first, second in combinations(people, 2):
        opposite = offset_bp[np.abs(dosage[:, first] - dosage[:, second]) == 2]
        left, right = (
            [offset_bp[0]] * 2 + [*opposite[opposite < 0]],
            [*opposite[opposite > 0]] + [offset_bp[-1]] * 2,
        )
        expected.append((right[1] - left[-2]) * 1e-8 * (1 + columns.MUTABILITY_SHARE))
    found = np.exp(columns.shared_log_lengths(focus.packed, people[None], focus.flanks, np.array([-1]))[0])
    np.testing.assert_allclose(np.sort(found), np.sort(expected), rtol=1e-3)


def test_the_rings_share_out_the_window_and_its_diversity(arrays):
    focus, (calls, offset_bp, alleles) = focus_on(*arrays), arrays
    sums, minor = profiles.ring_sums(focus), minor_of(focus, calls)
    edges = profiles.FIRST_RING * 2.0 ** np.arange(profiles.RINGS - 1) / focus.pilot_generations
    ring = np.searchsorted(edges, np.abs(offset_bp) * 1e-8 * (1 + columns.MUTABILITY_SHARE))
    p = np.nanmean(minor[:, alleles == 1], axis=1) * (np.nansum(minor, axis=1) > 1)
    np.testing.assert_allclose(
        sums[:, profiles.WITHIN], np.bincount(ring, 2 * p * (1 - p), profiles.RINGS), atol=1e-4
    )
    assert sums[:, profiles.MORGANS].sum() == pytest.approx(np.ptp(offset_bp) * 1e-8)


def test_the_tree_is_scipys_average_linkage():
    times = np.random.default_rng(1).random(45)
    node, heights, smaller = np.empty((10, 10), np.int64), np.empty(9), np.empty(9)
    pair_times._average_linkage(squareform(times), np.arange(10), np.ones(10), node, heights, smaller)
    np.testing.assert_allclose(heights, linkage(times, "average")[:, 2])
    assert times[squareform(node, checks=False) == 8].mean() == pytest.approx(heights[-1])


def planted_tracts():
    """Twenty carriers, each in a person of their own, who copy one ancestor to the right of the site."""
    rng = np.random.default_rng(3)
    calls, alleles = (rng.random((400, 120)) < 0.4).astype(np.int8), np.zeros(120, np.int8)
    alleles[:40:2] = 1
    calls[:, alleles == 1] = 0
    return calls, np.arange(1, 401) * 100, alleles


def test_the_walk_tells_crossovers_mutations_wrong_calls_and_switches_apart():
    calls, offset_bp, alleles = planted_tracts()
    calls[100:, [0, 2]] = calls[100:, [119]]
    calls[50], calls[50, 4] = 0, 1
    calls[150, 6] = 1
    calls[200:, [8, 9]] = calls[200:, [9, 8]]
    focus = focus_on(calls, offset_bp, alleles)
    walk = haplotype_tracts.walk_tracts(focus, focus.near[1], 1e-4)
    tally, first_sign = walk.tally.sum(axis=0), 100 + np.argmax(calls[100:, 0])
    assert (
        tally[
            [
                haplotype_tracts.BREAK_EVENTS,
                haplotype_tracts.MUTATION_EVENTS,
                haplotype_tracts.LONE,
                haplotype_tracts.SWITCHES,
            ]
        ].tolist()
        == [1] * 4
    )
    assert walk.left_at[alleles == 1].tolist() == [first_sign] * 2 + [400] * 18
    assert (walk.verdict[50], walk.verdict[150]) == (haplotype_tracts.MUTATED, haplotype_tracts.IGNORED)
    assert walk.switches.tolist() == [[4, 200 + np.argmax(calls[200:, 8])]]
    assert tally[haplotype_tracts.MORGANS] == pytest.approx(1e-6 * (18 * 400 + 2 * (first_sign + 1)))
    minor, _ = pair_times.mended_rows(focus, [haplotype_tracts.walk_tracts(focus, focus.near[0], 1e-4), walk])
    np.testing.assert_array_equal(minor[8], minor[10])


def test_without_phase_a_crossover_shows_at_a_homozygote():
    calls, offset_bp, alleles = planted_tracts()
    calls[100:, 0] = calls[100:, 119]
    calls[250, 2:4] = 1
    focus = focus_on(calls, offset_bp, alleles)
    (once, _), first_sign = (
        genotype_tracts.walk_genotypes(focus, focus.near[1]).tally,
        np.argmax(calls[:, 0] & calls[:, 1]),
    )
    assert (once[genotype_tracts.BREAKS], once[genotype_tracts.LONE]) == (1, 1)
    assert once[genotype_tracts.MORGANS] == pytest.approx(1e-6 * (19 * 400 + first_sign + 1))


def test_summaries_have_no_units(arrays):
    usual, faster = (summarise(focus_on(*arrays, rate), Stated(), phased=True) for rate in (1e-8, 4e-8))
    np.testing.assert_allclose(np.concatenate(faster[:2]), np.concatenate(usual[:2]), atol=0.01)


def test_the_summaries_of_genotypes_use_no_phase(arrays):
    calls, offset_bp, alleles = arrays
    shuffled = (
        np.random.default_rng(1).permuted(calls.reshape(len(calls), -1, 2), axis=2).reshape(calls.shape)
    )
    phased, unphased = (
        summarise(focus_on(each, offset_bp, alleles), Stated(), phased=False) for each in (calls, shuffled)
    )
    np.testing.assert_array_equal(phased.genotypes, unphased.genotypes)


@pytest.mark.parametrize("seed", range(40))
def test_any_calls_give_finite_summaries_and_an_ordered_posterior(seed):
    rng = np.random.default_rng(seed)
    sites, people = rng.choice([1, 2, 5, 64, 300]), rng.choice([3, 4, 33, 70])
    calls = (rng.random((sites, 2 * people)) < rng.random((sites, 1)) ** 3).astype(np.int8)
    calls[rng.random(calls.shape) < rng.choice([0, 0.5, 0.95])] = -1
    alleles = np.r_[1, 1, 1, 0, 0, rng.random(2 * people - 5) < rng.random()]
    offset_bp = np.sort(rng.choice(np.arange(1, 10**5, 2), sites, replace=False)) - 2 * rng.integers(50_000)
    focus = focus_on(calls, offset_bp, alleles)
    for phased in (True, False):
        draws = posterior.infer(focus, summarise(focus, Stated(), phased)).draws()
        assert np.isfinite(draws).all()
        assert (np.diff(draws) >= 0).all()


def test_many_carriers_are_shared_out_among_parts():
    alleles = (np.random.default_rng(1).random(2_000) < 0.4).astype(np.int8)
    parts = np.array(in_parts(choose_people(alleles, 500, 100)))
    assert len(parts) == 3
    assert np.sum(parts == 1, axis=0).max() == 1
    assert np.sum(parts == 1) in (500, 501)


def test_widening_and_mixing_are_exact_for_log_normal_posteriors():
    def normal(mean, sd):
        return posterior.LearnedPosterior(np.tile(mean + sd * posterior._SCORES, (3, 1)), np.zeros(5), 0.0)

    np.testing.assert_allclose(normal(5, 0.3).widened(0.4).log_quantiles, normal(5, 0.5).log_quantiles)
    assert np.log(normal(5, 0.5).draws()[0, 390]) == pytest.approx(5 + 1.96 * 0.5, abs=1e-3)
    mixed = posterior.mixed([normal(5, 0.5), normal(6, 0.5)], [0.5, 0.5]).log_quantiles[0]
    draws = np.random.default_rng(1).normal([5, 6], 0.5, (200_000, 2))
    np.testing.assert_allclose(mixed[1:-1], np.quantile(draws, posterior.LEVELS[1:-1]), atol=0.03)
