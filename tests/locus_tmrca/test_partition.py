from collections import Counter
from itertools import combinations
from math import exp, factorial

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chi2_contingency

from studies.locus_tmrca.genealogies import History, simulate_trees
from tmrca_dask.analyses.locus_tmrca.clades import Clades, tang_partition
from tmrca_dask.analyses.locus_tmrca.estimators import robbins_table
from tmrca_dask.analyses.locus_tmrca.model import trees
from tmrca_dask.analyses.locus_tmrca.model.population_kernels import mutate_trees
from tmrca_dask.analyses.locus_tmrca.model.population_kernels import simulate_trees as merge_times
from tmrca_dask.analyses.locus_tmrca.population import population_tmrca
from tmrca_dask.core.errors import InputError


def plain_distances(calls):
    one, other = calls[:, :, None], calls[:, None, :]
    return ((one != other) & (one >= 0) & (other >= 0)).sum(axis=0)


def plain_partition(calls, rng):
    """Tang's eight steps, one sequence at a time. Returns the distances across the root."""
    distances = plain_distances(calls).tolist()
    pairs = list(combinations(range(len(distances)), 2))

    def split(weights):
        seeds = pairs[rng.choice(len(pairs), p=weights / weights.sum())]
        clades = [[seed] for seed in seeds]
        for tip in rng.permutation([tip for tip in range(len(distances)) if tip not in seeds]):
            left, right = (sum(distances[tip][member] for member in clade) / len(clade) for clade in clades)
            clades[rng.integers(2) if left == right else int(right < left)].append(tip)
        return sorted(distances[a][b] for a in clades[0] for b in clades[1])

    apart = np.array([distances[a][b] for a, b in pairs])
    mean = np.mean(split(apart == apart.max()))
    scores = np.array([exp(-mean) * mean**k / factorial(k) for k in apart])
    return split(np.where(scores < 0.2 * scores.max(), 0, scores))


def across(clades):
    return [
        tuple(np.repeat(np.arange(row.size), row)) for row in np.split(clades.between, clades.offsets[1:-1])
    ]


@pytest.mark.parametrize(
    "sites",
    [
        ["100000"],
        ["110000", "100000", "000110", "110000"],
        ["112000", "0.1101", "000011", "0100.0", "333000"],
    ],
)
def test_partition_follows_the_same_law_as_the_plain_one(sites):
    calls = np.array([[-1 if code == "." else int(code) for code in site] for site in sites])
    rng = np.random.default_rng(1)
    plain = Counter(tuple(plain_partition(calls, rng)) for _ in range(1500))
    quick = Counter(across(tang_partition(calls, [0] * 6000, [len(calls)] * 6000)))
    assert plain.keys() <= quick.keys()
    assert chi2_contingency([[plain[key], quick[key]] for key in quick]).pvalue > 0.001


@given(st.integers(0, 9999), st.integers(0, 70), st.sampled_from([2, 3, 9, 70]), st.sampled_from([0.02, 0.5]))
def test_summaries_match_plain_ones(seed, sites, tips, share):
    rng = np.random.default_rng(seed)
    calls = rng.choice([-1, 1, 1, 2, 3], (sites, tips)) * (rng.random((sites, tips)) < share)
    present = np.append([True, True], rng.random(tips - 2) < 0.8)
    calls[:, ~present] = -2
    clades = tang_partition(calls, 0, sites, present=present)
    calls = calls[:, present]
    apart = np.sort(plain_distances(calls)[np.triu_indices(present.sum(), 1)])
    assert clades.haplotypes == present.sum()
    assert present.sum() - 1 <= clades.pairs[0] <= present.sum() ** 2 // 4
    assert clades.diversity[0] == pytest.approx(apart.mean())
    assert clades.reach[0] == pytest.approx(apart @ np.diff(np.linspace(0, 1, apart.size + 1) ** 20))
    codes = np.where(calls < 0, np.nan, calls > np.where(calls < 0, 9, calls).min(axis=1, keepdims=True))
    gametes = (set(np.nan_to_num(2 * one + other, nan=-1)) - {-1} for one, other in combinations(codes, 2))
    assert clades.recombined[0] == any(len(seen) == 4 for seen in gametes)


def test_segregating_sites_of_subsamples():
    calls = np.random.default_rng(2).choice([0, 0, 0, 0, 0, 1, 2, 3], (12, 10))
    expected = [
        np.mean([np.count_nonzero(np.ptp(calls[:, tips], axis=1)) for tips in combinations(range(10), size)])
        for size in (2, 4, 8)
    ]
    assert tang_partition(calls, 0, 12).segregating[0] == pytest.approx(expected)


def test_a_clear_root_is_found_among_5008_haplotypes():
    calls = np.zeros((30, 5008), np.int8)
    calls[:, :1000] = 1
    clades = tang_partition(calls, 0, 30)
    assert (clades.differences[0], clades.pairs[0]) == (30, 1000 * 4008)


def test_two_haplotypes_give_the_pairs_own_table():
    rng = np.random.default_rng(3)
    counts = rng.poisson(rng.exponential(size=3000))
    clades = tang_partition(np.tile([0, 1], (counts.sum(), 1)), counts.cumsum() - counts, counts.cumsum())
    np.testing.assert_array_equal(
        clades.robbins_table().estimate, robbins_table(np.bincount(counts)).estimate
    )


def test_tables_use_every_pair_and_cut_loci_to_a_common_length():
    blocks = [tang_partition([[1, 1, 0, 0]] * 9 + [[1, 0, 0, 0]], [0] * 2000, [10] * 2000)] * 2
    clades = Clades.join(blocks)
    pooled = np.bincount(np.concatenate(across(clades))) / 4
    assert clades.robbins_table().loci == pytest.approx(pooled)
    cut = clades.robbins_table(kept=np.repeat([0.5, 1.1], 2000)).loci
    assert cut.sum() == pytest.approx(2000)
    assert np.average(np.arange(cut.size), weights=cut) == pytest.approx(9.5 / 2, abs=0.08)


@pytest.mark.parametrize("split", [0.0, 2.0])
def test_simulated_trees_and_their_expected_lengths_match_msprime(split):
    rng, ranks, times = np.random.default_rng(4), np.empty((20_000, 7), np.int16), np.empty((20_000, 7))
    merge_times(split, rng, ranks, times)
    lengths = np.cumsum(np.diff(times, prepend=0) * np.arange(8, 1, -1), axis=1)
    mutations = rng.poisson(lengths[:, -1])
    calls = np.empty((mutations.sum(), 8), np.int8)
    mutate_trees(ranks, lengths, mutations, 1.0, rng, calls)
    peer = simulate_trees(History(divergence=split / 2), 8, 2000, 1)
    spectrum = np.bincount(peer.descendants.sum(axis=2).ravel(), peer.branch_lengths.ravel()) / 2000
    assert np.bincount(calls.sum(axis=1)) / 20_000 == pytest.approx(spectrum, rel=0.05, abs=0.08)
    for power in (0, 30, -1):
        length = np.diff(times ** trees.POWERS[power], prepend=0) @ np.arange(8, 1, -1)
        assert trees.mean_lengths(8)[split == trees.SPLITS, power] == pytest.approx(length.mean(), rel=0.02)


@pytest.mark.parametrize(
    ("history", "tips"),
    [(History(), 8), (History(), 30), (History(growth=2), 30), (History(divergence=1), 8)],
)
def test_mixture_matches_the_papers_procedure_and_its_intervals_hold(history, tips):
    times, clades = simulate_trees(history, tips, 2000, 1).samples(3000, 1, np.random.default_rng(5))
    fit, paper = population_tmrca(clades, 1), clades.robbins_table().at(clades.differences)
    covered = np.isfinite(paper)
    assert np.mean((fit.mean - times)[covered] ** 2) < 1.02 * np.mean((paper - times)[covered] ** 2)
    assert fit.mean.mean() == pytest.approx(times.mean(), rel=0.05)
    assert 0.9 < np.mean((fit.low < times) & (times < fit.high)) < 0.99


@pytest.mark.parametrize(("tips", "call_rate"), [(3, 1), (12, 0.8), (150, 1)])
def test_mixture_with_unequal_lengths_missing_calls_and_any_sample_size(tips, call_rate):
    rng, pool = np.random.default_rng(6), simulate_trees(History(), tips, 600, 1)
    chosen, theta = rng.integers(600, size=2000), 10 ** rng.uniform(-1, 1, 2000)
    mutations = rng.poisson(pool.branch_lengths[chosen] * theta[:, None] / 2)
    calls = np.repeat(np.concatenate(pool.descendants[chosen]), mutations.ravel(), axis=0)
    calls[rng.random(calls.shape) > call_rate] = -1
    ends = mutations.sum(axis=1).cumsum()
    clades = tang_partition(calls, np.append(0, ends[:-1]), ends)
    fit, times = population_tmrca(clades, theta * call_rate**2, call_rate=call_rate), pool.heights[chosen]
    for loci in (theta < 1, theta > 1):
        assert fit.mean[loci].mean() == pytest.approx(times[loci].mean(), rel=0.07)
        assert np.mean(((fit.low < times) & (times < fit.high))[loci]) > 0.9


@pytest.mark.parametrize(
    ("tips", "share", "sites"),
    [
        (3, 0.3, [1] * 10 + [0] * 5000),
        (400, 0, [1] * 120),
        (6, 0.5, [3] * 120),
        (10, 0.3, [1, 2] * 60 + [900]),
    ],
)
def test_loci_unlike_any_coalescent_still_get_ordered_intervals(tips, share, sites):
    rng = np.random.default_rng(7)
    calls = rng.random((sum(sites), tips)) < share
    calls[:, :2] = [True, False]
    clades = tang_partition(calls, np.cumsum(sites) - sites, np.cumsum(sites))
    fit = population_tmrca(clades, np.append(1e-8, np.full(len(sites) - 1, 1e-5)))
    assert ((fit.low > 0) & (fit.low < fit.mean) & (fit.mean < fit.high) & (fit.high < 1e9)).all()


@pytest.mark.parametrize(
    ("calls", "last"),
    [([[0, 4]], 1), ([[0.5, 1]], 1), ([[0]], 1), ([0, 1], 1), ([[0, 1]], 2), ([[0, 1]], -1)],
)
def test_bad_haplotypes_are_refused(calls, last):
    with pytest.raises(InputError, match="must"):
        tang_partition(calls, 0, last)
