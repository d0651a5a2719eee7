"""The kernels and the thinned overlap, against scikit-allel on whole chromosomes."""

import allel
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tmrca_dask.analyses.sweep_scan.blocks import Sites, edges, score_block
from tmrca_dask.analyses.sweep_scan.model.scores import GapRules, garud_h
from tmrca_dask.genotypes.window import ABSENT, MISSING

RULES = GapRules(max_gap_bp=900, gap_scale_bp=300)


def mosaics(random, sites, count, missing_rate=0.0):
    """Each haplotype copies stretches of earlier ones, so some pairs match from end to end."""
    calls = (random.random((sites, count)) < random.random((sites, 1))).astype(np.int8)
    for column in range(min(4, count - 1), count):
        pieces = np.cumsum(random.random(sites) < random.choice([0, 0.02, 0.2]))
        calls[:, column] = calls[np.arange(sites), random.integers(column, size=sites + 1)[pieces]]
    calls[random.random(calls.shape) < missing_rate] = MISSING
    return calls[(calls == 0).any(axis=1) & (calls == 1).any(axis=1)]


def sites_of(calls, position, morgans):
    places = np.column_stack([position, morgans, position]).astype(float)
    return Sites(position, calls, np.zeros((len(calls), 2), "S1"), np.ones(len(calls), bool), places)


def in_blocks(sites, cuts):
    bounds = [0, *sorted(cuts), len(sites.position)]
    blocks = [sites.select(slice(*bounds[index : index + 2])) for index in range(len(bounds) - 1)]
    thinned = [edges(block, RULES) for block in blocks]
    results = [
        score_block(block, np.array([0, 10**9]), RULES, 0.05, thinned[:index][::-1], thinned[index + 1 :])
        for index, block in enumerate(blocks)
    ]
    return [np.concatenate([result[name] for result in results], axis=-1) for name in ("position", "raw")]


@given(
    seed=st.integers(0, 2**32),
    count=st.sampled_from([4, 7, 20, 64, 65, 130]),
    missing_rate=st.sampled_from([0, 0, 0.001, 0.2]),
    blocks=st.integers(1, 12),
)
def test_blocks_give_the_whole_chromosomes_scores(seed, count, missing_rate, blocks):
    random = np.random.default_rng(seed)
    calls = mosaics(random, 300, count, missing_rate)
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


def test_thinning_keeps_fewer_sites_than_twice_the_haplotypes():
    calls = mosaics(np.random.default_rng(1), 5_000, 30)
    position = np.arange(1, len(calls) + 1)
    for alleles, *_ in edges(sites_of(calls, position, position), RULES).values():
        assert 2 < len(alleles) <= 2 * 30


def test_a_haplotype_ends_where_its_calls_become_haploid():
    calls = mosaics(np.random.default_rng(2), 400, 24)
    calls[150:, 1:12:2] = ABSENT
    calls = calls[(calls == 0).any(axis=1) & (calls == 1).any(axis=1)]
    position = 10 * np.arange(1, len(calls) + 1)
    # Each absent haplotype gets an allele of its own, which matches nothing.
    private = np.where(calls == ABSENT, 2 + np.arange(24), calls).astype(np.int8)
    expected = np.full(len(calls), np.nan)
    same = private[:, :, None] == private[:, None, :]
    lengths = np.zeros(same.shape)
    for step in (1, -1):
        run = np.zeros((24, 24))
        for row in range(len(calls))[::step]:
            run = (run + 1) * same[row]
            lengths[row] += run
    for row, alleles in enumerate(calls):
        pairs = [np.triu(np.outer(alleles == allele, alleles == allele), 1) for allele in (0, 1)]
        if all(each.any() for each in pairs):
            expected[row] = np.log(lengths[row][pairs[1]].mean() / lengths[row][pairs[0]].mean())

    for cuts in ([], [100, 149, 150, 151, 300], [200]):
        found, raw = in_blocks(sites_of(calls, position, position), cuts)
        np.testing.assert_allclose(raw[1], expected[found // 10 - 1], atol=1e-5)


@pytest.mark.parametrize("missing_rate", [0, 0.02])
def test_garud_h(missing_rate):
    calls = mosaics(np.random.default_rng(3), 300, 40, missing_rate)
    found = garud_h(np.insert(calls, [3, 9], ABSENT, axis=1), np.array([0, 4, 4, 30, len(calls)]))
    expected = [allel.garud_h(calls[:4]), [np.nan] * 4, allel.garud_h(calls[4:30]), allel.garud_h(calls[30:])]
    np.testing.assert_allclose(found.T, expected)
