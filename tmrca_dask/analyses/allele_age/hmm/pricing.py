"""The calibrated model's flanks: what a mismatch costs on a tract and off it, and where the ancestor ends."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tmrca_dask.analyses.allele_age.hmm.sampler import Tracts
from tmrca_dask.analyses.allele_age.hmm.sides import Side, published_flank
from tmrca_dask.analyses.allele_age.hmm.tracts import Flank

# The ancestor is followed while about this share of the carriers agree on it, and at least this many.
FRONT_SHARE = 0.05
FRONT_TRACTS = 2.0
# The prior probability that the ancestor differs, at a site, from the best one found.
ANCESTOR_DOUBT = 1e-3
# The expected rate of new alleles in the background weighs as much as this many seen.
PRIOR_NEW_ALLELES = 5


@dataclass(frozen=True)
class PricedSide:
    side: Side
    published: Flank

    @cached_property
    def new_sites(self) -> np.ndarray:
        """Where some carriers, but not most, have an allele that the panel lacks."""
        return np.flatnonzero(new_allele(self.side) >= 0)

    @cached_property
    def holds_new(self) -> np.ndarray:
        """bool[new sites, carriers]"""
        return self.side.carriers[self.new_sites] == new_allele(self.side)[self.new_sites, None]

    def flank(self, new_per_bp: float, genotype_error: float) -> Flank:
        """A new allele is a mutation, on a tract or off it. Any other mismatch on a tract is an error."""
        gain = self.published.gain.copy()
        gain[self.new_sites] = np.where(self.holds_new, np.float32(1 / max(new_per_bp, 1e-12)), np.float32(1))
        # The background pays for its unmutated bases as a tract does.
        gap_bp = np.diff(self.side.callable_bp, prepend=0)
        gain *= np.exp(np.minimum(new_per_bp * gap_bp, 10), dtype=np.float32)[:, None]
        error = np.full(len(gain), genotype_error)
        error[self.new_sites] = 0
        return self.published._replace(gain=gain, error=error)


def price_side(side: Side, mutation_rate: float, effective_size: float) -> PricedSide:
    """With a mutation rate of 0 there is no clock, and sites with new alleles say nothing."""
    if mutation_rate == 0:
        side = side.take(new_allele(side) < 0)
    return PricedSide(side, published_flank(side, mutation_rate, effective_size))


def new_allele(side: Side) -> np.ndarray:
    """At each site, the allele that the panel lacks unless most carriers have it, or -1."""
    highest, lowest = side.panel.max(axis=1), side.panel.view(np.uint8).min(axis=1)
    absent = np.where(highest == lowest, 1 - highest, -1).astype(np.int8)
    candidates = np.flatnonzero(absent >= 0)
    calls = side.carriers[candidates]
    holders = np.count_nonzero(calls == absent[candidates, None], axis=1)
    absent[candidates[2 * holders > np.count_nonzero(calls >= 0, axis=1)]] = -1
    return absent


def background_new_rate(sides: Sequence[PricedSide], tracts: Sequence[Tracts], expected: float) -> float:
    """New alleles per base beyond the tracts. A diverged panel, growth and errors all raise it."""
    count, bases = float(PRIOR_NEW_ALLELES), PRIOR_NEW_ALLELES / expected
    for priced, (_, kept, _) in zip(sides, tracts, strict=True):
        distance = np.concatenate([[0.0], priced.side.callable_bp])
        count += np.count_nonzero(priced.holds_new & (priced.new_sites[:, None] >= kept))
        bases += np.sum(distance[-1] - distance[kept])
    return max(count / bases, expected)


def with_front(flank: Flank) -> Flank:
    """For finding the ancestor: each site of it costs what a few ordinary haplotypes would cost there."""
    count = flank.gain.shape[1]
    tracts = min(max(FRONT_TRACTS, FRONT_SHARE * count), 0.7 * count)
    cost = tracts / count * (np.log(flank.gain) @ np.ones(count, np.float32))
    return flank._replace(log_prior=np.repeat(-cost.astype(float), 2).reshape(-1, 2))


def along_ancestor(flank: Flank, ancestor: np.ndarray) -> Flank:
    """The flank as far as this ancestor goes, with a prior close to it. Tracts that get there are censored."""
    sites = len(ancestor)
    log_prior = np.log(np.where(ancestor[:, None] == np.arange(2), 1 - ANCESTOR_DOUBT, ANCESTOR_DOUBT))
    return Flank(
        flank.alleles[:sites],
        flank.gain[:sites],
        flank.morgans[: sites + 1],
        flank.mutability[: sites + 1],
        flank.error[:sites],
        log_prior,
        flank.mutation_rate,
    )
