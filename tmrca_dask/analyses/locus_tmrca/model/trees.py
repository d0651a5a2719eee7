"""Simulated loci whose trees are shaped like a sample's, as its allele frequencies show them.

A shape has two numbers. The sample is drawn from two demes that parted `split` ago, which gives a deep, even
root. Every coalescent time is then raised to `power`: under 1 for the star-like trees that growth gives.
"""

from dataclasses import dataclass
from functools import cache
from math import comb
from typing import NamedTuple

import numpy as np

from tmrca_dask.analyses.locus_tmrca.clades import Clades, subsample_sizes, tang_partition
from tmrca_dask.analyses.locus_tmrca.model.population_kernels import mutate_trees, simulate_trees

MAX_TIPS = 100
_TREES = 10_000
_MIN_TREES = 2_000
_BUDGET = 900_000
"""A tree costs about its tips, plus 20 for each difference across its root."""
_SQUEEZE_EVERY = 12
_LOWEST_CEILING = 0.15
_CHUNK_CALLS = 1 << 22

POWERS = np.linspace(0.16, 1.6, 73)
_POWER_SD = 0.3
SPLITS = np.array([0, 0.25, 0.5, 0.75, 1, 1.5, 2, 2.5, 3, 4, 5, 6, 8, 11, 15, 20, 30, 50])
_SPLIT_PENALTY = 1.0
# No real history has exactly one of these shapes, so no number of loci pins the ratios down further.
_RATIO_ERROR = 0.0002


class Shape(NamedTuple):
    split: float
    power: float
    pair_time: float
    """The mean time at which two of its tips meet."""


@dataclass(frozen=True)
class SimulatedLoci:
    times: np.ndarray
    """The true TMRCAs, in generations."""
    exposure: np.ndarray
    clades: Clades
    typical: np.ndarray
    """False for the trees that were squeezed."""


def simulate_like(clades: Clades, exposure: np.ndarray, call_rate: float) -> SimulatedLoci:
    """Loci with the sample's tree shape, diversity, exposures and share of missing calls."""

    def dispersion(clades: Clades, exposure: np.ndarray) -> float:
        expected = exposure * clades.reach.sum() / exposure.sum()
        return float(np.log(np.abs(clades.reach - expected).mean() / expected.mean()))

    # A bottleneck mimics a split in allele frequencies, but makes loci differ where a split makes them alike.
    observed = dispersion(clades, exposure)
    return min(
        (_simulate(shape, clades, exposure, call_rate) for shape in likely_shapes(clades)),
        key=lambda loci: abs(
            dispersion(loci.clades.select(loci.typical), loci.exposure[loci.typical]) - observed
        ),
    )


def likely_shapes(clades: Clades) -> list[Shape]:
    """The shape with no split that best fits the allele frequencies, and any better one with a split."""
    haplotypes, totals = int(np.median(clades.haplotypes)), clades.segregating.sum(axis=0)
    if haplotypes < 4 or not totals[0]:
        return [Shape(0.0, 1.0, 1.0)]
    lengths = np.stack([mean_lengths(int(size)) for size in subsample_sizes(haplotypes)], axis=-1)
    ratios = totals[1:] / totals[0]
    residuals = (clades.segregating[:, 1:] - ratios * clades.segregating[:, :1]) / totals[0]
    covariance = residuals.T @ residuals + np.diag((_RATIO_ERROR * ratios) ** 2)
    gaps = lengths[..., 1:] / lengths[..., :1] - ratios
    misfit = (gaps @ np.linalg.inv(covariance) * gaps).sum(axis=-1) + ((POWERS - 1) / _POWER_SD) ** 2
    misfit[1:] += _SPLIT_PENALTY
    best = {(0, int(misfit[0].argmin())), divmod(int(misfit.argmin()), POWERS.size)}
    return [Shape(float(SPLITS[i]), float(POWERS[j]), lengths[i, j, 0] / 2) for i, j in sorted(best)]


def _simulate(shape: Shape, clades: Clades, exposure: np.ndarray, call_rate: float) -> SimulatedLoci:
    tips = min(int(np.median(clades.haplotypes)), MAX_TIPS)
    trees = int(np.clip(_BUDGET / (tips + 20 * clades.reach.mean()), _MIN_TREES, _TREES))
    # The same stream for every group, so that chance in it does not set groups apart.
    rng = np.random.default_rng(0)
    ranks, times = np.empty((trees, tips - 1), np.int16), np.empty((trees, tips - 1))
    simulate_trees(shape.split, rng, ranks, times)
    times **= shape.power
    # Some trees are squeezed from the top, as by a bottleneck, to show what far younger loci would look like.
    typical = np.arange(trees) % _SQUEEZE_EVERY > 0
    ceilings = np.quantile(times[:, -1], 0.005) * _LOWEST_CEILING ** rng.random((trees - typical.sum(), 1))
    times[~typical] = ceilings * np.tanh(times[~typical] / ceilings)
    lengths = np.cumsum(np.diff(times, axis=1, prepend=0) * np.arange(tips, 1, -1), axis=1)

    generations = clades.diversity.sum() / exposure.sum() / shape.pair_time
    sampled = np.sort(exposure)[((np.arange(trees) + 0.5) * exposure.size / trees).astype(int)]
    mutations = rng.poisson(lengths[:, -1] * generations * sampled / (2 * call_rate**2))
    blocks = []
    for chunk in np.array_split(np.arange(trees), min(tips * mutations.sum() // _CHUNK_CALLS + 1, trees)):
        ends = np.cumsum(mutations[chunk])
        calls = np.empty((ends[-1], tips), np.int8)
        mutate_trees(ranks[chunk], lengths[chunk], mutations[chunk], float(call_rate), rng, calls)
        blocks.append(tang_partition(calls, ends - mutations[chunk], ends, seed=rng))
    return SimulatedLoci(times[:, -1] * generations, sampled, Clades.join(blocks), typical)


@cache
def mean_lengths(tips: int) -> np.ndarray:
    """[splits, powers]: a tree's mean length, as the integral over time of its lineages if two or more."""
    counts = np.arange(tips + 1)
    rates = counts * (counts - 1) / 2
    # NumPy 2.5 gives complex arrays even where, as here, all are real.
    decay, vectors = map(np.real, np.linalg.eig(np.diag(-rates) + np.diag(rates[1:], -1)))
    inverse = np.linalg.inv(vectors)

    def transitions(times: np.ndarray) -> np.ndarray:
        """[times, i, j]: the chance that i lineages in one deme have become j."""
        return vectors * np.exp(times[:, None, None] * decay) @ inverse

    # The chance of each number of lineages in all, from those in each deme.
    add = counts[:, None, None] + counts[:, None] == counts
    shares = np.array([comb(tips, first) for first in counts]) / 2**tips

    def apart(times: np.ndarray) -> np.ndarray:
        each = transitions(times)
        return np.tensordot(each.transpose(0, 2, 1) * shares @ each[:, ::-1], add, 2)

    edges = np.append(0, np.geomspace(1e-4, 100, 400))
    times = (edges[1:] + edges[:-1]) / 2
    lineages = np.where(counts > 1, counts, 0)
    before = apart(times) @ lineages
    after = (apart(SPLITS) @ vectors * (inverse @ lineages))[:, None] * np.exp(
        np.maximum(times - SPLITS[:, None], 0)[..., None] * decay
    )
    present = np.where(times < SPLITS[:, None], before, after.sum(axis=-1))
    return present @ np.diff(edges[:, None] ** POWERS, axis=0)
