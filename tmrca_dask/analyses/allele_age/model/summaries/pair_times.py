"""The shape of the carriers' genealogy, from the times at which pairs of haplotypes meet at the site."""

from functools import cache

import numpy as np

from tmrca_dask.analyses.allele_age.model.spacing import at_most
from tmrca_dask.analyses.allele_age.model.summaries.focus import Focus
from tmrca_dask.analyses.allele_age.model.summaries.haplotype_tracts import Walk
from tmrca_dask.coalescent.bits import ALL, as_bits, beyond
from tmrca_dask.coalescent.site import HISTORY, pair_log_likelihoods
from tmrca_dask.core.jit import kernel

CARRIERS, HOMOZYGOTES, NEIGHBOURS, STRANGERS, PROBES = 24, 40, 5, 5, 6
TOP_NODES = 5
LOG_TIMES = np.log(HISTORY.times).astype(np.float32)
PRIOR = HISTORY.prior.astype(np.float32)
LEVELS = np.array([0.0, 0.1, 0.3, 0.5, 0.7, 0.9, 0.999])


def shared_sites(focus: Focus) -> np.ndarray:
    """Bits for the sites that are not singletons, which may be wrong calls and cannot be phased."""
    shared = np.zeros(len(focus.packed.minor), bool)
    shared[focus.rows] = focus.copies > 1
    return as_bits(shared)


def homozygote_summaries(focus: Focus, shared: np.ndarray) -> list[np.ndarray]:
    """A homozygous carrier is an exact pair, with no phase. A heterozygote pairs a carrier with another."""
    twice, once = focus.people[2][:HOMOZYGOTES], focus.people[1][: 2 * PROBES]
    rows = (2 * np.concatenate([twice, once])[:, None] + np.arange(2)).ravel()
    pairs = np.arange(len(rows)).reshape(-1, 2)
    packed = focus.packed
    likelihood = _likelihoods(focus, packed.minor_along[rows], packed.called_along[rows] & shared, pairs)
    times = _relative_log_time(focus, likelihood.sum(axis=0))
    return [_quantiles(times[: len(twice)]), _quantiles(times[len(twice) :])[1::2]]


def pair_summaries(focus: Focus, shared: np.ndarray, walks: list[Walk]) -> list[np.ndarray]:
    minor, called = mended_rows(focus, walks)
    called &= shared
    carriers, others = np.flatnonzero(focus.alleles == 1), np.flatnonzero(focus.alleles == 0)
    # Evenly by the length of their tracts, which spreads the choice over the tree and needs no seed.
    carriers = carriers[np.lexsort([walk.left_at[carriers] for walk in walks])]
    chosen = at_most(carriers, CARRIERS)
    probes = at_most(chosen, PROBES)
    word = focus.near[1].start >> 6
    close = slice(max(word - 1, 0), word + 2)
    apart = (minor[others, None, close] ^ minor[probes, close]) & called[others, None, close]
    by_likeness = others[np.argsort(np.bitwise_count(apart).sum(axis=2).min(axis=1), kind="stable")]
    outsiders = np.concatenate(
        [np.resize(by_likeness[:NEIGHBOURS], NEIGHBOURS), np.resize(others, STRANGERS)]
    )

    first, second = _triangle(len(chosen))
    across = np.stack([np.repeat(outsiders, len(probes)), np.tile(probes, len(outsiders))], axis=1)
    pairs = np.concatenate([np.stack([chosen[first], chosen[second]], axis=1), across])
    sides = _likelihoods(focus, minor, called, pairs)
    likelihood = sides[0] + sides[1]
    times = _relative_log_time(focus, likelihood)
    within, between = times[: len(first)], times[len(first) :].reshape(len(outsiders), -1)

    matrix = np.zeros((len(chosen), len(chosen)))
    matrix[first, second] = matrix[second, first] = within
    node, heights, smaller = (
        np.empty(matrix.shape, np.int64),
        np.empty(len(chosen) - 1),
        np.empty(len(chosen) - 1),
    )
    _average_linkage(matrix, np.arange(len(chosen)), np.ones(len(chosen)), node, heights, smaller)
    top = np.maximum(len(heights) - 1 - np.arange(TOP_NODES), 0)
    at_root = np.flatnonzero(node[first, second] == top[0])
    root = sides[:, at_root].mean(axis=1)
    # The pairs across the root share one time, but also most of their evidence: count it once, and thrice.
    pooled = np.stack([root[0], root[1], root[0] + root[1], 3 * (root[0] + root[1])])
    return [
        _quantiles(within),
        _quantiles(_relative_log_time(focus, likelihood[: len(first)], prior=1))[1::2],
        heights[top],
        np.array([within.mean(), within.std(), np.log(np.exp(within).mean()), heights.mean(), heights.std()]),
        smaller[top[:3]] / len(chosen),
        _relative_log_time(focus, pooled),
        _relative_log_time(focus, pooled, prior=1),
        np.sort(between[:NEIGHBOURS].mean(axis=1))[::2],
        np.array([between.min(), between[NEIGHBOURS:].mean(), between.mean(axis=1).max()]),
    ]


def mended_rows(focus: Focus, walks: list[Walk]) -> tuple[np.ndarray, np.ndarray]:
    """Each haplotype's alleles and calls, with the switches of phase undone."""
    both = focus.packed.minor_along.copy(), focus.packed.called_along.copy()
    for walk, flank in zip(walks, focus.near, strict=True):
        for rows in both:
            _swap_tails(rows, walk.switches, flank.step)
    return both


def _likelihoods(focus: Focus, minor: np.ndarray, called: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    places = focus.packed.morgans, focus.packed.mutability
    return pair_log_likelihoods(minor, called, pairs, places, focus.near, focus.effective_size)


def mean_log_time(log_likelihood: np.ndarray, prior: np.ndarray | int = PRIOR) -> np.ndarray:
    """The posterior mean, in units of 2N, along the last axis. A prior of 1 is even in log time."""
    posterior = np.exp(np.maximum(log_likelihood - log_likelihood.max(axis=-1, keepdims=True), -50)) * prior
    return posterior @ LOG_TIMES / posterior.sum(axis=-1)


def _relative_log_time(
    focus: Focus, log_likelihood: np.ndarray, prior: np.ndarray | int = PRIOR
) -> np.ndarray:
    return mean_log_time(log_likelihood, prior) + np.log(2 * focus.effective_size / focus.pilot_generations)


def _quantiles(values: np.ndarray) -> np.ndarray:
    return np.sort(values)[(LEVELS * len(values)).astype(int)] if len(values) else np.zeros(len(LEVELS))


@cache
def _triangle(size: int) -> tuple[np.ndarray, ...]:
    return np.triu_indices(size, 1)


@kernel(allocates=False)
def _swap_tails(rows: np.ndarray, switches: np.ndarray, step: int) -> None:
    for switch in range(len(switches)):
        first, site = 2 * switches[switch, 0], switches[switch, 1]
        wanted = beyond(site, step)
        for word in range(site >> 6, rows.shape[1] if step > 0 else -1, step):
            differing = (rows[first, word] ^ rows[first + 1, word]) & wanted
            rows[first, word] ^= differing
            rows[first + 1, word] ^= differing
            wanted = ALL


@kernel(allocates=False)
def _average_linkage(
    matrix: np.ndarray,
    cluster: np.ndarray,
    size: np.ndarray,
    node: np.ndarray,
    heights: np.ndarray,
    smaller: np.ndarray,
) -> None:
    """UPGMA: each join's height and smaller side, and the join at which each pair meets."""
    count = len(matrix)
    for join in range(count - 1):
        a, b, heights[join] = 0, 0, np.inf
        for i in range(count):
            for j in range(i if size[i] else 0):
                if size[j] and matrix[i, j] < heights[join]:
                    a, b, heights[join] = i, j, matrix[i, j]
        smaller[join] = min(size[a], size[b])
        for i in range(count):
            matrix[a, i] = matrix[i, a] = (size[a] * matrix[a, i] + size[b] * matrix[b, i]) / (
                size[a] + size[b]
            )
            for j in range(count if cluster[i] == b else 0):
                if cluster[j] == a:
                    node[i, j] = node[j, i] = join
        size[a], size[b] = size[a] + size[b], 0
        for i in range(count):
            cluster[i] = a if cluster[i] == b else cluster[i]
