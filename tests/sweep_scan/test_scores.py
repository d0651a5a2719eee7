"""The kernels and the joining of blocks, against scikit-allel and against plain loops."""

from functools import partial
from itertools import combinations, pairwise

import allel
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tmrca_dask.analyses.sweep_scan.model import sorting
from tmrca_dask.analyses.sweep_scan.model.blocks import Comparison, Scoring, compare_block, edges, score_block
from tmrca_dask.analyses.sweep_scan.model.scores import GapRules, GarudH
from tmrca_dask.analyses.sweep_scan.model.sites import UNPHASED, SiteDesign, Sites, forget_phase
from tmrca_dask.genotypes.window import ABSENT, MISSING

RULES = GapRules(max_gap_bp=900, gap_scale_bp=300)
SCORING = Scoring(SiteDesign(100_000, unphased=False), 10**9, 0.05, RULES)
WHOLE = np.array([0, 10**9])


def mosaics(random, sites, count, founders=4):
    """Each haplotype copies stretches of earlier ones, so some pairs match from end to end."""
    calls = (random.random((sites, count)) < random.random((sites, 1))).astype(np.int8)
    for column in range(min(founders, count - 1), count):
        pieces = np.cumsum(random.random(sites) < random.choice([0, 0.02, 0.2]))
        calls[:, column] = calls[np.arange(sites), random.integers(column, size=sites + 1)[pieces]]
    return varying(calls)


def varying(calls):
    return calls[(calls == 0).any(axis=1) & (calls == 1).any(axis=1)]


def sites_of(calls, position=None, morgans=None):
    position = 10 * np.arange(1, len(calls) + 1) if position is None else position
    places = np.column_stack([position, position if morgans is None else morgans, position]).astype(float)
    return Sites(position, calls, np.zeros((len(calls), 2), "S1"), np.ones(len(calls), bool), places)


def in_blocks(sites, cuts=(), scoring=SCORING):
    """Each block is read in two pieces."""
    blocks = [
        [partial(sites.select, slice(*ends)) for ends in pairwise((first, (first + last) // 2, last))]
        for first, last in pairwise([0, *sorted(cuts), len(sites.position)])
    ]
    ends = [edges(block, scoring) for block in blocks]
    results = [
        score_block(block, WHOLE, scoring, ends[:at][::-1], ends[at + 1 :]) for at, block in enumerate(blocks)
    ]
    return [np.concatenate([result[name] for result in results], axis=-1) for name in ("position", "raw")]


def plain_nsl(symbols, counted=None):
    """Pairs match while their symbols are equal, and are compared where both are `counted` as 0, or as 1."""
    counted = symbols if counted is None else counted
    same = symbols[:, :, None] == symbols[:, None, :]
    lengths, expected = np.zeros(same.shape), np.full(len(symbols), np.nan)
    for step in (1, -1):
        run = 0
        for row in range(len(symbols))[::step]:
            run = (run + 1) * same[row]
            lengths[row] += run
    for row, alleles in enumerate(counted):
        pairs = [np.triu(np.outer(alleles == allele, alleles == allele), 1) for allele in (0, 1)]
        if all(each.any() for each in pairs):
            expected[row] = np.log(lengths[row][pairs[1]].mean() / lengths[row][pairs[0]].mean())
    return expected


@given(seed=st.integers(0, 2**32), count=st.sampled_from([4, 7, 20, 65, 130]), blocks=st.integers(1, 12))
def test_blocks_give_the_whole_chromosomes_scores(seed, count, blocks):
    random = np.random.default_rng(seed)
    calls = mosaics(random, 300, count)
    position = np.cumsum(random.geometric(1 / 170, len(calls)))
    morgans = np.cumsum(random.exponential(size=len(calls)) * (random.random(len(calls)) < 0.7))
    found, raw = in_blocks(sites_of(calls, position, morgans), random.integers(len(calls), size=blocks - 1))

    with np.errstate(all="ignore"):
        ihs = allel.ihs(calls, position, morgans, gap_scale=300, max_gap=900, use_threads=False)
        expected = np.array([ihs, allel.nsl(calls, use_threads=False)])
    counts = allel.HaplotypeArray(calls).count_alleles()
    common = counts.min(axis=1) / counts.sum(axis=1) >= 0.05
    np.testing.assert_array_equal(found, position[common])
    np.testing.assert_allclose(raw, np.where(np.isfinite(expected), expected, np.nan)[:, common], atol=1e-5)


def test_a_blocks_edges_are_linear_in_haplotypes():
    sites = sites_of(mosaics(np.random.default_rng(1), 5_000, 30))
    for arrays in edges([lambda: sites], SCORING).values():
        assert sum(array.size for array in arrays) <= 8 * 30 + 12


@pytest.mark.parametrize("cuts", [[], [100, 149, 150, 151, 300], [200]])
def test_a_haplotype_ends_where_its_calls_become_haploid(cuts):
    calls = mosaics(np.random.default_rng(2), 400, 24)
    calls[150:, 1:12:2] = ABSENT
    calls = varying(calls)
    expected = plain_nsl(np.where(calls == ABSENT, 2 + np.arange(24), calls))
    found, raw = in_blocks(sites_of(calls), cuts)
    np.testing.assert_allclose(raw[1], expected[found // 10 - 1], atol=1e-5)


def test_without_phase_the_two_homozygotes_are_compared():
    calls = mosaics(np.random.default_rng(3), 300, 40)
    copies = calls[:, ::2] + calls[:, 1::2]
    forget_phase(calls)
    scoring = Scoring(SiteDesign(100_000, unphased=True), 10**9, 0.05, RULES)
    found, raw = in_blocks(sites_of(calls), [120], scoring)
    assert np.isfinite(raw[1]).mean() > 0.4
    np.testing.assert_allclose(raw[1], plain_nsl(np.array([0, 2, 1])[copies])[found // 10 - 1], atol=1e-5)


def test_a_missing_call_copies_its_longest_match_and_is_not_counted():
    random = np.random.default_rng(4)
    calls = np.tile(mosaics(random, 300, 12), 2)
    calls[:, 12:] = calls[:, :12]
    calls = np.vstack([np.tile(np.eye(12, dtype=np.int8), 2), calls, np.tile(np.eye(12, dtype=np.int8), 2)])
    gapped = calls.copy()
    gapped[12:-12, :12][random.random((len(calls) - 24, 12)) < 0.1] = MISSING
    found, raw = in_blocks(sites_of(gapped))
    np.testing.assert_allclose(raw[1], plain_nsl(calls, gapped)[found // 10 - 1], atol=1e-5)


def test_cross_population_statistics():
    calls = mosaics(np.random.default_rng(5), 400, 60, founders=45)
    sites, own, window_edges = sites_of(calls), calls[:, :30], np.array([0, 2_000, 10**9])
    population = sites.of(slice(30)).select(np.ptp(own, axis=1) > 0)
    block = score_block([lambda: population], window_edges, SCORING)
    found = compare_block(Comparison(sites, (0, 30, 46, 60)), block, SCORING)
    options = {"gap_scale": 300, "max_gap": 900, "use_threads": False}
    expected = [allel.xpehh(own, calls[:, 30:], sites.position, **options), allel.xpnsl(own, calls[:, 30:])]
    assert np.isfinite(found["cross_raw"]).mean() > 0.5
    np.testing.assert_allclose(
        found["cross_raw"], np.array(expected)[:, block["position"] // 10 - 1], atol=1e-5
    )
    counts = [allel.HaplotypeArray(each).count_alleles(1) for each in np.hsplit(calls[:200], [30, 46])]
    assert found["pbs"][0] == pytest.approx(allel.pbs(*counts, 200, normed=False)[0])
    between, total = allel.hudson_fst(counts[0], counts[1] + counts[2])
    assert found["fst"][0] == pytest.approx(between.sum() / total.sum())


def test_reaches_are_the_longest_matches_of_each_size_of_group():
    calls = mosaics(np.random.default_rng(6), 300, 20, founders=8)
    stops, groups, behind = np.array([0, 7, 60, 150]), np.array([2, 5, 20]), np.arange(len(calls) + 1.0)
    limits = np.maximum(stops - 40, 0)
    found = sorting.reaches(calls, behind, stops, limits, stops + 0.0, limits + 0.0, groups)
    for stop, limit, row in zip(stops, limits, found, strict=True):
        lengths = range(stop - limit + 1)
        largest = [
            np.unique(calls[stop - each : stop].T, axis=0, return_counts=True)[1].max()
            for each in lengths[1:]
        ]
        pairs = [
            max(
                each
                for each in lengths
                if (calls[stop - each : stop, j] == calls[stop - each : stop, k]).all()
            )
            for j, k in combinations(range(20), 2)
        ]
        expected = [*(sum(most >= size for most in largest) for size in groups), np.sqrt(pairs).mean() ** 2]
        np.testing.assert_allclose(row, [expected, expected], rtol=1e-5)


def test_completing_keeps_genotypes_and_finds_the_phase_of_shared_haplotypes():
    random = np.random.default_rng(7)
    truth = np.ascontiguousarray(mosaics(random, 400, 4)[:, random.integers(4, size=60)])
    calls = truth.copy()
    forget_phase(calls)
    calls[(random.random((len(calls), 30)) < 0.03).repeat(2, axis=1)] = MISSING
    found = sorting.completed(calls, np.ones(len(calls), bool))
    kept = (found[:, ::2] + found[:, 1::2]) == (truth[:, ::2] + truth[:, 1::2])
    assert kept[calls[:, ::2] != MISSING].all()
    assert kept[calls[:, ::2] == MISSING].mean() > 0.95
    flips = [np.diff((found ^ truth)[calls[:, each] == UNPHASED, each]) != 0 for each in range(0, 60, 2)]
    # Phase drawn at random would switch at half of them.
    assert np.concatenate(flips).mean() < 0.03


@pytest.mark.parametrize("missing_rate", [0, 0.02])
def test_garud_h(missing_rate):
    random = np.random.default_rng(3)
    calls = mosaics(random, 300, 40)
    calls[random.random(calls.shape) < missing_rate] = MISSING
    garud, position = GarudH(np.array([0, 4, 4, 30, len(calls)]), 42), np.arange(1, len(calls) + 1)
    for rows in (slice(20), slice(20, None)):
        garud.add(np.insert(calls, [3, 9], ABSENT, axis=1)[rows], position[rows])
    expected = [allel.garud_h(calls[:4]), [np.nan] * 4, allel.garud_h(calls[4:30]), allel.garud_h(calls[30:])]
    np.testing.assert_allclose(garud.values.T, expected)
