"""Fits the star genealogy to one set of carriers and one panel."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tmrca_dask.analyses.allele_age.model.hmm.chains import Snapshots
from tmrca_dask.analyses.allele_age.model.hmm.consensus import find_consensus, hold_consensus
from tmrca_dask.analyses.allele_age.model.hmm.diagnostics import ENOUGH_ESS
from tmrca_dask.analyses.allele_age.model.hmm.sampler import sample
from tmrca_dask.analyses.allele_age.model.hmm.sides import Region, Side, published_flank, select_side
from tmrca_dask.analyses.allele_age.model.hmm.tracts import StarFlank
from tmrca_dask.core.jit import kernel

DEFAULT_BOUNDS = (1.0, 100_000.0)


@dataclass(frozen=True)
class StarModel:
    mutation_rate: float
    """In the calibrated model, 0 drops the mutation clock."""
    effective_size: float
    bounds: tuple[float, float] = DEFAULT_BOUNDS
    """Of the uniform prior on t, in generations."""
    free_ancestor: bool = False
    """For the published model: see `consensus`."""
    genotype_error: float = 1e-4
    """For the calibrated model."""


@dataclass(frozen=True)
class FittedSide:
    """The posterior on one side. Tracts that keep all of the first `reach` sites are censored there."""

    side: Side
    reach: int
    ancestor: np.ndarray
    """float[reach]: the probability of allele 1, given that some tract covers the site; else NaN."""
    covered: np.ndarray
    """float[reach]: the probability that some tract covers the site."""
    kept: np.ndarray
    """int32[draws, carriers]: draws of the number of sites on each tract."""
    tract_morgans: np.ndarray
    """Each carrier's posterior mean, to half way between its last site and the next."""
    tract_bp: np.ndarray
    """Likewise, in callable bases."""
    censored: np.ndarray
    """Each carrier's probability of being censored."""
    mutation_site: np.ndarray
    """With the next two: every mismatch that may be a mutation on a tract."""
    mutation_carrier: np.ndarray
    mutation_probability: np.ndarray

    @property
    def mutations(self) -> np.ndarray:
        """Each carrier's expected mutations."""
        return np.bincount(self.mutation_carrier, self.mutation_probability, len(self.censored))


@dataclass(frozen=True)
class StarFit:
    draws: np.ndarray
    """t[chain, draw], in generations."""
    ess: float
    rhat: float
    sides: Sequence[FittedSide]
    """Left, then right."""


def fit_published(
    region: Region,
    carriers: np.ndarray,
    panel: np.ndarray,
    model: StarModel,
    rng: np.random.Generator,
    wanted_ess: float = ENOUGH_ESS,
) -> StarFit:
    """The model of Smith et al. `carriers` and `panel` are columns of the region."""
    sides = [select_side(region, side, carriers, panel) for side in range(2)]
    flanks = [published_flank(side, model.mutation_rate, model.effective_size) for side in sides]
    generations, consensus = find_consensus(flanks, model.bounds, rng)
    if not model.free_ancestor:
        flanks = list(map(hold_consensus, flanks, consensus))
    return fit_flanks(sides, flanks, generations, model.bounds, rng, wanted_ess)


def fit_flanks(
    sides: Sequence[Side],
    flanks: Sequence[StarFlank],
    generations: float,
    bounds: tuple[float, float],
    rng: np.random.Generator,
    wanted_ess: float,
) -> StarFit:
    """`generations` is a rough t, within the bounds. Each flank models the first sites of its side."""
    posterior = sample(flanks, generations, bounds, wanted_ess, rng)
    fitted = list(map(_summarise, sides, flanks, posterior.snapshots))
    return StarFit(posterior.draws, posterior.ess, posterior.rhat, fitted)


def _summarise(side: Side, flank: StarFlank, snapshots: Snapshots) -> FittedSide:
    reach, count = flank.alleles.shape
    kept = snapshots.kept.reshape(-1, count)
    ancestors = snapshots.ancestor.reshape(len(kept), reach)
    covering = np.add.reduce(ancestors >= 0, axis=0, dtype=np.uint8)
    ones = np.add.reduce(ancestors == 1, axis=0, dtype=np.uint8)
    site, carrier, probability = _mutations(flank, ancestors, kept, ones, covering)
    with np.errstate(invalid="ignore"):
        ancestor = ones / covering
    return FittedSide(
        side=side,
        reach=reach,
        ancestor=ancestor,
        covered=covering / len(kept),
        kept=kept,
        tract_morgans=tract_ends(side.morgans[:reach])[kept].mean(axis=0),
        tract_bp=tract_ends(side.callable_bp[:reach])[kept].mean(axis=0),
        censored=np.mean(kept == reach, axis=0),
        mutation_site=site,
        mutation_carrier=carrier,
        mutation_probability=probability,
    )


@kernel
def _mutations(
    flank: StarFlank, ancestors: np.ndarray, kept: np.ndarray, ones: np.ndarray, covering: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The site, carrier and probability of each mismatch that is a mutation on a tract in some draw."""
    alleles, (draws, count) = flank.alleles, kept.shape
    longest = np.zeros(count, np.int32)
    for draw in range(draws):
        for i in range(count):
            longest[i] = max(longest[i], kept[draw, i])
    site, carrier = np.empty(alleles.size, np.int32), np.empty(alleles.size, np.int32)
    probability, found = np.empty(alleles.size, np.float32), 0
    for j in range(len(alleles)):
        for mutant in range(2 if flank.error[j] == 0 else 0):
            if (covering[j] - ones[j] if mutant else ones[j]) == 0:
                continue
            holders = np.int32(0)
            for i in range(count):
                holders = np.int32(
                    holders + ((alleles[j, i] == np.int8(mutant)) & (longest[i] > np.int32(j)))
                )
            for i in range(count if holders else 0):
                if (alleles[j, i] == mutant) & (longest[i] > j):
                    times = 0
                    for draw in range(draws):
                        times += (kept[draw, i] > j) & (ancestors[draw, j] != mutant)
                    site[found], carrier[found], probability[found] = j, i, times / draws
                    found += times > 0
    return site[:found].copy(), carrier[:found].copy(), probability[:found].copy()


def tract_ends(distance: np.ndarray) -> np.ndarray:
    """Where a tract that keeps 0, 1, ... of these sites ends: half way to the next, or at the last."""
    ends = np.concatenate([[0.0], distance])
    ends[:-1] = (ends[:-1] + ends[1:]) / 2
    return ends
