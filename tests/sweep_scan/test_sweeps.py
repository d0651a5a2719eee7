"""Standardising, the search for sweeps and the choice of site, against known truth."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom, false_discovery_control

from tmrca_dask.analyses.sweep_scan.in_memory import checked, find_sweeps, scan_haplotypes, score_contig
from tmrca_dask.analyses.sweep_scan.model import fitted
from tmrca_dask.analyses.sweep_scan.model.detection import q_values
from tmrca_dask.analyses.sweep_scan.model.sites import SiteDesign
from tmrca_dask.analyses.sweep_scan.model.standardise import POOLED_SITES, Scale, standardised
from tmrca_dask.analyses.sweep_scan.model.window_scores import summits
from tmrca_dask.analyses.sweep_scan.params import SweepScanParams
from tmrca_dask.analyses.sweep_scan.population_scan import scoring_of
from tmrca_dask.core.errors import InputError
from tmrca_dask.simulate import Epoch, Population, Scenario, Sweep, simulate

PARAMS = SweepScanParams()
SCORING = scoring_of(PARAMS, SiteDesign(100_000, unphased=False), masked=False)


@cache
def contig(length_bp, seed, advantage=None, frequency=0.6, haplotypes=120, size=10_000):
    population = Population("POP", haplotypes, advantage and Sweep(advantage, frequency))
    return simulate(Scenario((population,), length_bp, history=(Epoch(0, size),)), seed)


def genome(contigs):
    arrays = {
        str(index): checked(each.haplotypes, each.position, None, True) for index, each in enumerate(contigs)
    }
    return find_sweeps(
        {name: (each, score_contig(each, SCORING)) for name, each in arrays.items()}, SCORING, PARAMS, False
    )


def scan(simulated, **settings):
    return scan_haplotypes(simulated.haplotypes, simulated.position, polarised=True, **settings)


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


def test_q_values_are_benjamini_and_hochbergs():
    p = np.random.default_rng(1).random(50) ** 4
    np.testing.assert_allclose(q_values(len(p) * p), false_discovery_control(p))


def test_a_neutral_genome_has_no_candidates_and_a_sweep_is_one():
    neutral = [contig(5_000_000, seed) for seed in range(5)]
    found = genome(neutral)
    assert not found.window_scores.borrows
    assert not found.candidates
    assert np.nanmean(np.concatenate(list(found.window_scores.scores.values()))) == pytest.approx(1, abs=0.1)

    (row,) = genome([*neutral, swept := contig(3_000_000, 1, 0.02)]).candidates
    assert (row["contig"], row["rank"], row["small_genome"], row["finished"]) == ("5", 1, False, False)
    assert row["site_low"] <= swept.truths[0].position <= row["site_high"]


@pytest.mark.statistical
def test_small_neutral_samples_have_few_candidates(monkeypatch):
    genomes = [[contig(8_000_000, seed, haplotypes=16 + 4 * (seed % 7))] for seed in range(12)]

    def with_candidates():
        return sum(bool(genome(each).candidates) for each in genomes)

    # Each has one with a chance of at most the false discovery rate.
    most = binom.isf(0.02, len(genomes), PARAMS.q_value)
    assert with_candidates() <= most
    tail = fitted.neutral_tail
    monkeypatch.setattr(fitted, "neutral_tail", lambda log_odds: tail(log_odds) / 1_000)
    assert with_candidates() > most


@pytest.mark.parametrize(("length_bp", "kind"), [(1_500_000, "is_small"), (3_500_000, "is_crowded")])
def test_sweeps_on_every_contig_do_not_hide_each_other(length_bp, kind):
    found = genome([contig(length_bp, index % 4, 0.04) for index in range(12)])
    assert getattr(found.window_scores, kind)
    assert sorted(int(row["contig"]) for row in found.candidates) == list(range(12))


@pytest.mark.statistical
def test_sites_are_named_as_often_as_their_probabilities_say():
    hits = []
    for seed in range(24):
        simulated = contig(2_000_000, seed, 0.02, haplotypes=200)
        sites = scan(simulated).candidate_sites
        true = sites.position == simulated.truths[0].position
        hits.append((true[:1].any(), (true & sites.in_set).any(), sites.probability[:1].sum()))
    top, held, claimed = np.sum(hits, axis=0)
    assert held >= binom.ppf(0.01, len(hits), 0.9)
    assert (
        binom.ppf(0.005, len(hits), claimed / len(hits))
        <= top
        <= binom.isf(0.005, len(hits), claimed / len(hits))
    )
    # The site with the most extreme scores is the selected one in about a quarter of such sweeps.
    assert top > binom.isf(0.02, len(hits), 0.25)


def test_windows_and_gaps_follow_the_density_of_an_array():
    simulated = contig(40_000_000, 1, 0.1, 0.7, 200, 1_000)
    common = np.flatnonzero(np.abs(simulated.haplotypes.mean(axis=1) - 0.5) < 0.45)
    rows = np.sort(np.random.default_rng(1).choice(common, 800, replace=False))
    found = scan_haplotypes(simulated.haplotypes[rows], simulated.position[rows])
    assert set(found.windows.end - found.windows.start) == {1_000_000}
    assert found.sites.ihs_raw.notna().mean() > 0.7
    (best,) = found.candidates.itertuples()
    assert best.site_low <= simulated.truths[0].position <= best.site_high
    assert best.unlisted_probability > 0.5


def test_each_key_changes_what_it_says():
    simulated = contig(3_000_000, 1, 0.02)
    usual = scan(simulated)
    (best,) = usual.candidates.itertuples()
    assert scan(simulated, q_value=best.q_value / 2).candidates.empty
    assert scan(simulated, q_value=0.05, min_score=best.score * 1.01).candidates.empty
    assert scan(simulated, min_score=best.score * 0.99).candidates.position.tolist() == [best.position]
    assert scan(contig(5_000_000, 0), min_score=0.5).candidates.q_value.min() > 0.05
    narrow = scan(simulated, window_bp=20_000)
    assert set(narrow.windows.end - narrow.windows.start) == {20_000}
    assert narrow.candidates.q_value.tolist() == [best.q_value]
    assert scan(simulated, min_frequency=0.2).sites.frequency.between(0.199, 0.801).all()
    assert scan(simulated, max_gap_bp=2_000).sites.ihs_raw.count() < usual.sites.ihs_raw.count() / 2
    scaled = scan(simulated, gap_scale_bp=100).sites
    assert (scaled.ihs_raw - usual.sites.ihs_raw).abs().median() > 0.01
    pd.testing.assert_series_equal(scaled.nsl_raw, usual.sites.nsl_raw)


def test_a_hole_in_the_data_is_no_finished_sweep():
    simulated = contig(5_000_000, 0)
    for hole_bp in (100_000, 250_000, 1_500_000):
        rows = np.abs(simulated.position - 2_500_000) > hole_bp / 2
        assert scan_haplotypes(simulated.haplotypes[rows], simulated.position[rows]).candidates.empty


def test_without_ancestral_alleles_the_coding_does_not_matter():
    simulated = contig(2_000_000, 0, 0.02)
    flipped = np.random.default_rng(1).random(len(simulated.position)) < 0.5
    one = scan_haplotypes(simulated.haplotypes, simulated.position)
    other = scan_haplotypes(simulated.haplotypes ^ flipped[:, None], simulated.position)
    columns = ["position", "frequency", "score", "log_odds"]
    np.testing.assert_allclose(one.candidates[columns], other.candidates[columns], rtol=1e-3)
    sign = np.where(flipped[np.searchsorted(simulated.position, one.sites.position)], -1, 1)
    np.testing.assert_allclose(one.sites.nsl * sign, other.sites.nsl, atol=1e-4)


@pytest.mark.parametrize(
    ("haplotypes", "positions", "message"),
    [
        ([[0, 1], [1, 0]], [5], "a position"),
        ([[0, 2], [1, 0]], [5, 6], "0 and 1"),
        ([[0, 1], [1, 0]], [6, 5], "rising"),
        ([[0, 0], [1, 1]], [5, 6], "Too few"),
        ([[0, 1, 0, 1], [1, 1, 0, 0]], [5, 6], "8 haplotypes"),
    ],
)
def test_bad_arrays_are_refused(haplotypes, positions, message):
    with pytest.raises(InputError, match=message):
        scan_haplotypes(haplotypes, positions)
