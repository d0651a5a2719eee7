"""Standardising, peaks and the choice of site, against known truth."""

from functools import cache

import numpy as np
import pytest

from tmrca_dask.analyses.sweep_scan.in_memory import (
    find_candidates,
    profile_of,
    scan_haplotypes,
    score_contig,
)
from tmrca_dask.analyses.sweep_scan.model.choose import Neighbourhood, ancestral_haplotype, choose_site
from tmrca_dask.analyses.sweep_scan.model.peaks import summits
from tmrca_dask.analyses.sweep_scan.model.standardise import POOLED_SITES, Scale, standardised
from tmrca_dask.analyses.sweep_scan.params import SweepScanParams
from tmrca_dask.core.errors import InputError
from tmrca_dask.simulate import Population, Scenario, Sweep, simulate

PARAMS = SweepScanParams()


@cache
def contig(length_bp, seed, advantage=None):
    sweep = advantage and Sweep(advantage, 0.6)
    return simulate(Scenario((Population("POP", 120, sweep),), length_bp), seed)


def scored(simulated):
    return score_contig(simulated.haplotypes, simulated.position, None, True, PARAMS)


@pytest.mark.parametrize("known_share", [0, 0.8, 1])
def test_each_frequency_is_standardised(known_share):
    random = np.random.default_rng(1)
    frequency = random.integers(1, 10, 40_000) / 10
    raw = random.normal(3 - 6 * frequency, 0.3 + np.abs(frequency - 0.5), (2, len(frequency)))
    raw[0, ::7] = np.nan
    polarised = random.random(len(frequency)) < known_share
    scale = Scale()
    for part in np.array_split(np.arange(len(frequency)), 5):
        scale.add(raw[:, part], frequency[part], polarised[part])
    scores = standardised(scale.moments(), raw, frequency, polarised)
    for value in np.unique(frequency):
        np.testing.assert_allclose(np.nanmean(scores[:, frequency == value], axis=1), 0, atol=0.05)
        np.testing.assert_allclose(np.nanstd(scores[:, frequency == value], axis=1), 1, atol=0.05)


def test_too_few_sites_have_no_scale():
    raw, frequency = np.random.default_rng(1).random((2, POOLED_SITES - 1)), np.full(POOLED_SITES - 1, 0.3)
    scale = Scale()
    scale.add(raw, frequency, frequency > 0)
    assert np.isnan(standardised(scale.moments(), raw, frequency, frequency > 0)).all()


def test_summits_leave_out_shoulders_and_keep_neighbouring_sweeps():
    values = np.ones(200)
    values[10:30] = np.linspace(20, 12, 20)
    values[24] = 17  # Joined to the peak at 10.
    values[34] = 5  # Apart from it, but far lower.
    values[[100, 110]] = 9, 8
    values[198:] = 6
    assert list(summits(values, 4)) == [(10, 20), (100, 9), (110, 8), (198, 6)]


def test_a_neutral_genome_has_no_candidates_and_a_sweep_is_one():
    genome = {f"n{seed}": scored(contig(5_000_000, seed)) for seed in range(5)}
    neutral = profile_of(genome, PARAMS)
    assert not neutral.borrows
    assert not neutral.peaks(PARAMS.min_score)
    assert np.nanmean(np.concatenate(list(neutral.scores.values()))) == pytest.approx(1, abs=0.1)

    genome["sweep"] = scored(swept := contig(3_000_000, 1, 0.02))
    profile = profile_of(genome, PARAMS)
    (row,) = find_candidates(genome, profile, profile.peaks(PARAMS.min_score), seed=1)
    assert (row["contig"], row["rank"], row["small_genome"]) == ("sweep", 1, False)
    assert row["site_low"] <= swept.truths[0].position <= row["site_high"]
    assert min(row["ihs"], row["nsl"]) > 2


@pytest.mark.parametrize(("length_bp", "kind"), [(1_500_000, "is_small"), (3_500_000, "is_crowded")])
def test_sweeps_on_every_contig_do_not_hide_each_other(length_bp, kind):
    genome = {str(index): scored(contig(length_bp, index % 4, 0.04)) for index in range(16)}
    profile = profile_of(genome, PARAMS)
    assert getattr(profile, kind)
    assert [peak.contig for peak in profile.peaks(PARAMS.min_score)] == list(genome)


def test_most_sweeps_are_placed_within_100_kb():
    distances = []
    for seed in range(10):
        simulated = contig(2_000_000, seed, 0.02)
        best = scan_haplotypes(simulated.haplotypes, simulated.position, polarised=True).candidates.iloc[0]
        distances.append(abs(best.position - simulated.truths[0].position))
    assert sum(distance <= 100_000 for distance in distances) >= 8
    assert distances.count(0) >= 2


def test_without_ancestral_alleles_the_coding_does_not_matter():
    simulated = contig(2_000_000, 0, 0.02)
    flipped = np.random.default_rng(1).random(len(simulated.position)) < 0.5
    one = scan_haplotypes(simulated.haplotypes, simulated.position)
    other = scan_haplotypes(simulated.haplotypes ^ flipped[:, None], simulated.position)
    columns = ["position", "frequency", "score"]
    np.testing.assert_allclose(one.candidates[columns], other.candidates[columns], rtol=1e-5)
    sign = np.where(flipped[np.searchsorted(simulated.position, one.sites.position)], -1, 1)
    np.testing.assert_allclose(one.sites.nsl * sign, other.sites.nsl, atol=1e-4)


def test_the_site_is_the_one_that_all_tracts_and_no_others_carry():
    random = np.random.default_rng(4)
    sites, middle = 2_001, 1_000
    calls = (random.random((sites, 200)) < 0.3).astype(np.int8)
    ancestor = (random.random(sites) < 0.3).astype(np.int8)
    calls[middle], ancestor[middle] = 0, 1
    for column, (left, right) in enumerate(random.exponential(300, (100, 2)).astype(int)):
        tract = slice(max(middle - left, 0), middle + right + 1)
        calls[tract, column] = ancestor[tract]
    calls[middle + 3, :40] ^= 1  # A mutation on the tracts.
    position = 500 * np.arange(sites)
    region = Neighbourhood(calls, position, 0.0 * position, position < 0, np.arange(700, 1_300), 50_000)
    guess = middle + 60, int(ancestor[middle + 60])
    choice = choose_site(region, *guess)
    assert (choice.row, choice.allele) == (middle, 1)
    assert choice.probabilities.sum() == pytest.approx(1)
    np.testing.assert_array_equal(ancestral_haplotype(calls, middle, 1)[700:1_300], ancestor[700:1_300])


@pytest.mark.parametrize(
    ("haplotypes", "positions", "message"),
    [
        ([[0, 1], [1, 0]], [5], "a position"),
        ([[0, 2], [1, 0]], [5, 6], "0 and 1"),
        ([[0, 1], [1, 0]], [6, 5], "rising"),
        ([[0, 0], [1, 1]], [5, 6], "Too few"),
        ([[0, 1, 0, 1], [1, 1, 0, 0]], [5, 6], "Too few"),
    ],
)
def test_bad_arrays_are_refused(haplotypes, positions, message):
    with pytest.raises(InputError, match=message):
        scan_haplotypes(haplotypes, positions)
