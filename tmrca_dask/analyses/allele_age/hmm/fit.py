"""Fits the star genealogy to one set of carriers and one panel."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tmrca_dask.analyses.allele_age.hmm import pricing
from tmrca_dask.analyses.allele_age.hmm.chains import Snapshots
from tmrca_dask.analyses.allele_age.hmm.diagnostics import ENOUGH_ESS
from tmrca_dask.analyses.allele_age.hmm.sampler import FIRST_GUESS_GENERATIONS, pilot, sample
from tmrca_dask.analyses.allele_age.hmm.sides import Region, Side, published_flank, select_side
from tmrca_dask.analyses.allele_age.hmm.tracts import Flank

DEFAULT_BOUNDS = (1.0, 100_000.0)


@dataclass(frozen=True)
class StarModel:
    mutation_rate: float
    effective_size: float
    bounds: tuple[float, float] = DEFAULT_BOUNDS
    """Of the uniform prior on t, in generations."""
    published: bool = False
    """The model of Smith et al., to which the options below do not apply."""
    mutation_clock: bool = True
    genotype_error: float = 1e-4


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


def fit_star(
    region: Region,
    carriers: np.ndarray,
    panel: np.ndarray,
    model: StarModel,
    rng: np.random.Generator,
    wanted_ess: float = ENOUGH_ESS,
) -> StarFit:
    """`carriers` and `panel` are columns of the region."""
    sides = [select_side(region, side, carriers, panel) for side in range(2)]
    if model.published:
        flanks = [published_flank(side, model.mutation_rate, model.effective_size) for side in sides]
        generations, _ = pilot(flanks, FIRST_GUESS_GENERATIONS, model.bounds, rng)
    else:
        sides, flanks, generations = _priced_flanks(sides, model, rng)
    posterior = sample(flanks, generations, model.bounds, wanted_ess, rng)
    fitted = list(map(_summarise, sides, flanks, posterior.snapshots))
    return StarFit(posterior.draws, posterior.ess, posterior.rhat, fitted)


def _priced_flanks(
    sides: list[Side], model: StarModel, rng: np.random.Generator
) -> tuple[list[Side], list[Flank], float]:
    rate = model.mutation_rate if model.mutation_clock else 0.0
    priced = [pricing.price_side(side, rate, model.effective_size) for side in sides]
    new_per_bp = 4 * model.effective_size * rate / sides[0].panel.shape[1]
    generations = FIRST_GUESS_GENERATIONS
    if model.mutation_clock:
        flanks = [pricing.with_front(side.flank(new_per_bp, model.genotype_error)) for side in priced]
        generations, tracts = pilot(flanks, generations, model.bounds, rng)
        new_per_bp = pricing.background_new_rate(priced, tracts, new_per_bp)
    flanks = [pricing.with_front(side.flank(new_per_bp, model.genotype_error)) for side in priced]
    generations, tracts = pilot(flanks, generations, model.bounds, rng, clades=True)
    flanks = [
        pricing.along_ancestor(flank, found.ancestor) for flank, found in zip(flanks, tracts, strict=True)
    ]
    generations, _ = pilot(flanks, generations, model.bounds, rng)
    return [side.side for side in priced], flanks, generations


def _summarise(side: Side, flank: Flank, snapshots: Snapshots) -> FittedSide:
    reach, count = flank.alleles.shape
    kept = snapshots.kept.reshape(-1, count)
    ancestors = snapshots.ancestor.reshape(len(kept), reach)
    covering = np.sum(ancestors >= 0, axis=0, dtype=np.float32)
    with np.errstate(invalid="ignore"):
        ancestor = np.sum(ancestors == 1, axis=0, dtype=np.float32) / covering
    # Only a carrier that differs from the ancestor in some draw, within its longest tract, can have mutated.
    unlike = np.where(ancestor == 1, 0, np.where(ancestor == 0, 1, 2)).astype(np.int8)[:, None]
    differs = (flank.alleles == unlike) | (unlike == 2)
    differs &= (np.arange(reach, dtype=np.int32)[:, None] < kept.max(axis=0)) & (flank.error == 0)[:, None]
    site, carrier = np.divmod(np.flatnonzero(differs), count)
    probability = np.mean(
        (kept[:, carrier] > site) & (ancestors[:, site] == 1 - flank.alleles[site, carrier]), axis=0
    )
    mutated = probability > 0
    return FittedSide(
        side=side,
        reach=reach,
        ancestor=ancestor,
        covered=covering / len(kept),
        kept=kept,
        tract_morgans=tract_ends(side.morgans[:reach])[kept].mean(axis=0),
        tract_bp=tract_ends(side.callable_bp[:reach])[kept].mean(axis=0),
        censored=np.mean(kept == reach, axis=0),
        mutation_site=site[mutated],
        mutation_carrier=carrier[mutated],
        mutation_probability=probability[mutated],
    )


def tract_ends(distance: np.ndarray) -> np.ndarray:
    """Where a tract that keeps 0, 1, ... of these sites ends: half way to the next, or at the last."""
    ends = np.concatenate([[0.0], distance])
    ends[:-1] = (ends[:-1] + ends[1:]) / 2
    return ends
