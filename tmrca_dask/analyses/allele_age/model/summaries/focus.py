"""One allele among packed haplotypes: who has it, a rough age, and the alleles of each group at each site."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tmrca_dask.coalescent.bits import ALL, ONE, Packed, as_bits, as_set, beyond, highest, lowest, ones
from tmrca_dask.coalescent.site import Flank
from tmrca_dask.core.jit import kernel

# Distance is in Morgans plus this share of the mutability, so that it grows in cold spots too.
MUTABILITY_SHARE = 0.2
PILOT_PEOPLE = 20
# The summaries reach this far over the rough age, or so many sites if that is further.
REACH, BACKGROUND_SITES = 8.0, 2_000
# Columns of the counts, for the people with 0, 1 or 2 copies of the allele.
PEOPLE, MINOR, HETEROZYGOUS = 0, 3, 6
CARRIERS, CARRIERS_MINOR, OTHERS, OTHERS_MINOR = range(9, 13)


@dataclass(frozen=True)
class Focus:
    packed: Packed
    flanks: tuple[Flank, Flank]
    """Left, then right."""
    alleles: np.ndarray
    """int8[2 * people]: 1 for a carrier, 0 for a non-carrier, and -1 for a haplotype that is left out."""
    frequency: float
    """In the population, of which these people may be a chosen part."""

    @cached_property
    def dosage(self) -> np.ndarray:
        """Each person's copies of the allele, or -1."""
        first, second = self.alleles[::2], self.alleles[1::2]
        return np.where((first | second) < 0, -1, first + second)

    @cached_property
    def people(self) -> list[np.ndarray]:
        """Those with 0, 1 and 2 copies."""
        return [np.flatnonzero(self.dosage == copies) for copies in range(3)]

    @cached_property
    def by_dosage(self) -> np.ndarray:
        """The same three groups, as bits."""
        return as_bits(self.dosage == np.arange(3)[:, None])

    @cached_property
    def carriers(self) -> np.ndarray:
        return as_set(self.alleles == 1)

    @cached_property
    def non_carriers(self) -> np.ndarray:
        return as_set(self.alleles == 0)

    @cached_property
    def pilot_lengths(self) -> np.ndarray:
        people = np.flatnonzero(self.dosage > 0)[:PILOT_PEOPLE]
        return shared_log_lengths(self.packed, people[None], self.flanks, np.array([-1]))[0]

    @cached_property
    def pilot_generations(self) -> float:
        """A rough age that needs no phase. Every time and distance among the summaries is relative to it."""
        return float(2 * np.exp(-self.pilot_lengths.mean()))

    @cached_property
    def near(self) -> tuple[Flank, Flank]:
        """The flanks, as far as the summaries reach."""
        left, right = (self._shortened(flank) for flank in self.flanks)
        return left, right

    @property
    def rows(self) -> slice:
        return slice(self.near[0].stop + 1, self.near[1].stop)

    @cached_property
    def counts(self) -> np.ndarray:
        """float32[columns, sites], filled in for `rows`. The allele's own site has zeros."""
        counts = np.empty((13, len(self.packed.minor)), np.float32)
        counts[:, self.near[0].start + 1 : self.near[1].start] = 0
        for flank in self.near:
            _count(self.packed, flank, self.by_dosage, self.carriers, self.non_carriers, counts)
        return counts

    @cached_property
    def copies(self) -> np.ndarray:
        """Of the rarer allele among these people, for each of `rows`."""
        counts = self.counts[:, self.rows]
        minor = counts[MINOR] + counts[MINOR + 1] + counts[MINOR + 2]
        return np.minimum(minor, 2 * (counts[PEOPLE] + counts[PEOPLE + 1] + counts[PEOPLE + 2]) - minor)

    @cached_property
    def differences(self) -> np.ndarray:
        """The heterozygosity of each of `rows` in people who have at most one copy, which no sweep lowers."""
        counts = self.counts[:, self.rows]
        if not len(self.people[0]) + len(self.people[1]):
            return counts[HETEROZYGOUS + 2] / np.maximum(counts[PEOPLE + 2], 1)
        people = counts[PEOPLE] + counts[PEOPLE + 1]
        return (counts[HETEROZYGOUS] + counts[HETEROZYGOUS + 1]) / np.maximum(people, 1)

    @cached_property
    def differences_up_to(self) -> np.ndarray:
        """Their running sum, by site: a distance that follows the density of SNPs."""
        total = np.empty(len(self.packed.minor))
        np.cumsum(self.differences, out=total[self.rows])
        return total

    @property
    def mutability(self) -> float:
        return self.near[0].end_mutability + self.near[1].end_mutability + 1e-12

    @cached_property
    def effective_size(self) -> float:
        return float(self.differences.sum() + 1) / (4 * self.mutability)

    def _shortened(self, flank: Flank) -> Flank:
        site = _reach(self.packed, flank, REACH / self.pilot_generations)
        if site == flank.stop:
            return flank
        return flank._replace(
            stop=site,
            end_morgans=float(abs(self.packed.morgans[site] - flank.site_morgans)),
            end_mutability=float(abs(self.packed.mutability[site] - flank.site_mutability)),
        )


def shared_log_lengths(
    packed: Packed, people: np.ndarray, flanks: tuple[Flank, Flank], rows: np.ndarray
) -> np.ndarray:
    """[rows, pairs]: for each two people, the span between their second opposite homozygotes on either side.

    They can share no haplotype across such a site. The second is taken as the first may be a wrong call.
    `people` is [rows, people], and a pair with a person of -1 gets NaN. A row of -1 is the allele's own site.
    """
    count = people.shape[1]
    lengths = np.full((len(rows), count * (count - 1) // 2), 1e-9)
    for flank in flanks:
        _add_shared_lengths(packed, people, flank, rows, lengths)
    return np.log(lengths)


@kernel(inline=True)
def distance(packed: Packed, flank: Flank, site: int) -> float:
    mutability = abs(packed.mutability[site] - flank.site_mutability)
    return abs(packed.morgans[site] - flank.site_morgans) + MUTABILITY_SHARE * mutability


@kernel(inline=True)
def end_distance(flank: Flank) -> float:
    return flank.end_morgans + MUTABILITY_SHARE * flank.end_mutability


@kernel(allocates=False)
def _reach(packed: Packed, flank: Flank, furthest: float) -> int:
    site = flank.start + flank.step * min(BACKGROUND_SITES, abs(flank.stop - flank.start))
    while site != flank.stop and distance(packed, flank, site) < furthest:
        site += flank.step
    return site


@kernel(allocates=False)
def _add_shared_lengths(
    packed: Packed, people: np.ndarray, flank: Flank, rows: np.ndarray, lengths: np.ndarray
) -> None:
    minor, called, step, stop = packed.minor_along, packed.called_along, flank.step, flank.stop
    for index in range(len(rows)):
        start, pair, centre = flank.start, 0, flank.site_morgans + MUTABILITY_SHARE * flank.site_mutability
        end = centre + step * end_distance(flank)
        if rows[index] >= 0:
            start, centre = rows[index] + step, _place(packed, rows[index])
        for i in range(people.shape[1]):
            for j in range(i):
                a, b, seen, far = 2 * people[index, i], 2 * people[index, j], 0, end
                word, wanted = start >> 6, beyond(start, step)
                while seen < 2 and (stop - start) * step > 0 and a >= 0:
                    opposite = wanted & (minor[a, word] ^ minor[b, word])
                    opposite &= ~(
                        (minor[a, word] ^ minor[a + 1, word]) | (minor[b, word] ^ minor[b + 1, word])
                    )
                    opposite &= called[a, word] & called[a + 1, word] & called[b, word] & called[b + 1, word]
                    while opposite and seen < 2:
                        bit = lowest(opposite) if step > 0 else highest(opposite)
                        opposite, seen = opposite ^ (ONE << np.uint64(bit)), seen + 1
                        if seen == 2 and (stop - 64 * word - bit) * step > 0:
                            far = _place(packed, 64 * word + bit)
                    if word == (stop - step) >> 6:
                        break
                    word, wanted = word + step, ALL
                lengths[index, pair] += abs(far - centre) if a >= 0 else np.nan
                pair += 1


@kernel(inline=True)
def _place(packed: Packed, site: int) -> float:
    return packed.morgans[site] + MUTABILITY_SHARE * packed.mutability[site]


@kernel(allocates=False)
def _count(
    packed: Packed,
    flank: Flank,
    by_dosage: np.ndarray,
    carriers: np.ndarray,
    others: np.ndarray,
    counts: np.ndarray,
) -> None:
    minor, called, half = packed.minor, packed.called, by_dosage.shape[1]
    for site in range(flank.start, flank.stop, flank.step):
        for copies in range(3):
            people = rare = heterozygous = 0
            for word in range(half):
                group = by_dosage[copies, word] & called[site, word] & called[site, word + half]
                first, second = minor[site, word] & group, minor[site, word + half] & group
                people, rare = people + ones(group), rare + ones(first) + ones(second)
                heterozygous += ones(first ^ second)
            counts[PEOPLE + copies, site], counts[MINOR + copies, site] = people, rare
            counts[HETEROZYGOUS + copies, site] = heterozygous
        counts[CARRIERS, site], counts[CARRIERS_MINOR, site] = count_set(packed, site, carriers)
        counts[OTHERS, site], counts[OTHERS_MINOR, site] = count_set(packed, site, others)


@kernel(inline=True)
def count_set(packed: Packed, site: int, haplotypes: np.ndarray) -> tuple[int, int]:
    """How many of them are called, and how many have the rarer allele."""
    called = minor = 0
    for word in range(len(haplotypes)):
        called += ones(packed.called[site, word] & haplotypes[word])
        minor += ones(packed.minor[site, word] & haplotypes[word])
    return called, minor


def log_rate(events: np.ndarray | float, expected: np.ndarray | float) -> np.ndarray:
    """The log of their ratio, drawn towards 0 where both are few."""
    return np.log((events + 0.5) / (expected + 0.5))
