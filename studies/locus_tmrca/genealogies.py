"""Trees from msprime, and loci drawn from them. Time is in units of 2N generations."""

from dataclasses import dataclass
from functools import cache

import msprime
import numpy as np

from tmrca_dask.analyses.locus_tmrca.clades import Clades, tang_partition


@dataclass(frozen=True)
class History:
    """Rates and times are per 4N generations, as MSMS takes them."""

    growth: float = 0
    divergence: float = 0
    """The sample is a recent mix of two populations that parted this long ago."""
    minor_share: float = 0.5
    """The smaller part of that mix."""
    bottleneck: bool = False
    """A tenth of the size from 0.05 to 0.1, which two lineages survive 37% of the time."""

    def demography(self) -> msprime.Demography:
        demography = msprime.Demography()
        for name in ("sampled", "first", "second", "ancestral") if self.divergence else ("sampled",):
            demography.add_population(name=name, initial_size=1, growth_rate=self.growth / 2)
        if self.divergence:
            demography.add_admixture(
                1e-9,
                derived="sampled",
                ancestral=["first", "second"],
                proportions=[1 - self.minor_share, self.minor_share],
            )
            demography.add_population_split(
                2 * self.divergence, derived=["first", "second"], ancestral="ancestral"
            )
        if self.bottleneck:
            demography.add_population_parameters_change(0.1, initial_size=0.1)
            demography.add_population_parameters_change(0.2, initial_size=1)
        return demography


@dataclass(frozen=True)
class Trees:
    """A pool of trees. Loci are drawn from it with replacement, so its heights are their exact prior."""

    heights: np.ndarray
    branch_lengths: np.ndarray
    descendants: np.ndarray
    """int8[trees, branches, tips]"""

    def pairs(self, loci: int, theta: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """The true times and counts of differences, for trees of two tips."""
        times = rng.choice(self.heights, loci)
        return times, rng.poisson(theta * times)

    def samples(self, loci: int, theta: float, rng: np.random.Generator) -> tuple[np.ndarray, Clades]:
        """The true times, and Tang's partition of the mutated haplotypes."""
        chosen = rng.integers(self.heights.size, size=loci)
        mutations = rng.poisson(self.branch_lengths[chosen] * theta / 2)
        haplotypes = np.repeat(np.concatenate(self.descendants[chosen]), mutations.ravel(), axis=0)
        sites = mutations.sum(axis=1)
        return self.heights[chosen], tang_partition(
            haplotypes, np.cumsum(sites) - sites, np.cumsum(sites), seed=rng
        )

    def true_bayes(self, counts: np.ndarray, theta: float) -> tuple[np.ndarray, np.ndarray]:
        """The posterior mean and variance of each locus's time, under the true prior."""
        logs = np.arange(counts.max() + 1)[:, None] * np.log(self.heights) - theta * self.heights
        weights = np.exp(logs - logs.max(axis=1, keepdims=True))
        mean, square = (weights @ self.heights**power / weights.sum(axis=1) for power in (1, 2))
        return mean[counts], (square - mean**2)[counts]


@cache
def simulate_trees(history: History, tips: int, count: int, seed: int) -> Trees:
    return draw_trees(history.demography(), tips, count, seed)


def draw_trees(demography: msprime.Demography, tips: int, count: int, seed: int) -> Trees:
    replicates = msprime.sim_ancestry(
        {"sampled": tips},
        ploidy=1,
        demography=demography,
        num_replicates=count,
        random_seed=seed,
        record_provenance=False,
    )
    times, parents = np.empty((count, 2 * tips - 1)), np.empty((count, 2 * tips - 2), int)
    for index, sequence in enumerate(replicates):
        times[index], parents[index, sequence.edges_child] = sequence.nodes_time, sequence.edges_parent
    descendants = np.tile(np.eye(2 * tips - 1, tips, dtype=np.int8), (count, 1, 1))
    # Nodes are numbered from young to old, so each is complete before it is added to its parent.
    for node in range(2 * tips - 2):
        descendants[np.arange(count), parents[:, node]] += descendants[:, node]
    return Trees(
        times[:, -1], np.take_along_axis(times, parents, axis=1) - times[:, :-1], descendants[:, :-1]
    )
