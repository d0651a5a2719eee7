"""A sample of the haplotypes round an allele, packed, as the summaries take it."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tmrca_dask.analyses.allele_age.locus import NO_SITES, Locus, Reach, paired
from tmrca_dask.analyses.allele_age.model.hmm.sides import Region
from tmrca_dask.analyses.allele_age.model.summaries.focus import Focus
from tmrca_dask.analyses.allele_age.model.summaries.vector import (
    MOST_CARRIERS,
    MOST_NON_CARRIERS,
    choose_people,
    trusted_sites,
)
from tmrca_dask.coalescent.bits import Packed, pack
from tmrca_dask.coalescent.site import Flank
from tmrca_dask.core.errors import Skip

# A side is widened while more than this share of its tracts run off it, to hold this many mean tracts.
WIDEN_SHARE, MEAN_TRACTS = 0.2, 3.0


@dataclass(frozen=True)
class View:
    region: Region
    mutation_rate: float

    @classmethod
    def read(cls, locus: Locus, columns: np.ndarray, reach: Reach) -> "View":
        region, conditions = locus.read_columns(columns, reach), locus.conditions
        return cls(
            region.at(trusted_sites(region.calls, conditions.method.genotype_error)), conditions.mutation_rate
        )

    @cached_property
    def packed(self) -> Packed:
        return pack(self.region.calls, self.region.morgans, self.mutation_rate * self.region.callable_bp)

    def focus(self, alleles: np.ndarray, frequency: float, reach: Reach, row: int | None = None) -> Focus:
        """On the allele at the region's centre, which is not among its sites, or else on one of its rows."""
        offsets, packed = self.region.offset_bp, self.packed
        at = (0, 0.0, 0.0) if row is None else (offsets[row], packed.morgans[row], packed.mutability[row])
        first, left, right, end = np.searchsorted(
            offsets, at[0] + np.array([-reach[0], 0, 1, reach[1] + 1])
        ).tolist()
        if left - first + end - right < 1:
            raise Skip(NO_SITES)

        def flank(start: int, stop: int, step: int) -> Flank:
            places = (packed.morgans, packed.mutability)
            ends = (
                abs(values[stop - step] - centre) * (start != stop)
                for values, centre in zip(places, at[1:], strict=True)
            )
            return Flank(start, stop, step, float(at[1]), float(at[2]), *map(float, ends))

        return Focus(packed, (flank(left - 1, first - 1, -1), flank(right, end, 1)), alleles, frequency)

    def rescaled(self, factor: float) -> "View":
        """As if the mutation rate were so many times as high."""
        return replace(self, mutation_rate=factor * self.mutation_rate)


def sample_people(locus: Locus, carriers: int, non_carriers: int, rng: np.random.Generator) -> np.ndarray:
    """[people, 2] columns, shuffled: people with so many carriers in all, and people with no copy.

    Haplotypes that have no partner, as haploid calls have not, stand two to a person.
    """
    has_call, carrying = locus.alleles >= 0, np.repeat((locus.alleles.reshape(-1, 2) == 1).any(axis=1), 2)
    own = has_call & locus.in_population & (carrying | locus.in_reference)
    # Without phase, the other haplotype of a carrier in the reference cannot be told.
    lent = (locus.alleles == 0) & locus.in_reference & ~own & (locus.conditions.phased | ~carrying)
    people = rng.permutation(np.concatenate([paired(np.flatnonzero(each)) for each in (own, lent)]))
    chosen = choose_people(alleles_of(locus, people), carriers, non_carriers)
    return people[chosen[::2] >= 0]


def alleles_of(locus: Locus, people: np.ndarray) -> np.ndarray:
    return np.where(people < 0, 0, locus.alleles[people]).astype(np.int8).ravel()


def in_parts(alleles: np.ndarray) -> list[np.ndarray]:
    """The same people, in as few parts as the summaries can take. Each has -1 for those in the others."""
    count, parts = -(-np.count_nonzero(alleles == 1) // (MOST_CARRIERS + 1)), []
    carrying = np.repeat(alleles.reshape(-1, 2).any(axis=1), 2)
    for part in range(count):
        own = ~carrying | ((np.cumsum(carrying) - 1) // 2 % count == part)
        parts.append(choose_people(np.where(own, alleles, -1), MOST_CARRIERS, MOST_NON_CARRIERS))
    return parts


def widened(reach: Reach, limit: Reach, focus: Focus, running_off: tuple[float, float]) -> Reach:
    wider = list(reach)
    for side, share in enumerate(running_off):
        if reach[side] < limit[side] and share > WIDEN_SHARE and focus.near[side] is focus.flanks[side]:
            factor = np.clip(MEAN_TRACTS / -np.log(min(share, 0.99)), 1.5, 6)
            wider[side] = min(round(reach[side] * factor), limit[side])
    return wider[0], wider[1]
