"""Diversity among the carriers, among the rest and between them, in rings at doubling distances."""

import numpy as np

from tmrca_dask.analyses.allele_age.model.summaries.focus import (
    CARRIERS,
    CARRIERS_MINOR,
    HETEROZYGOUS,
    MINOR,
    MUTABILITY_SHARE,
    OTHERS,
    OTHERS_MINOR,
    PEOPLE,
    Focus,
    log_rate,
)
from tmrca_dask.coalescent.bits import Packed
from tmrca_dask.coalescent.site import Flank
from tmrca_dask.core.jit import kernel

RINGS = 10
# The first ring ends at this distance over the rough age. The last has no end.
FIRST_RING = 1 / 64
MORGANS, MUTABILITY, HETEROZYGOSITY, GENOTYPE_DIVERSITY, CONTRAST, LINKED, PRIVATE = 0, 1, 2, 5, 6, 7, 8
WITHIN, WITHOUT, BETWEEN, NESTED, CROSSED, FIXED, COLUMNS = range(9, 16)


def ring_sums(focus: Focus) -> np.ndarray:
    sums = np.zeros((RINGS, COLUMNS))
    for flank in focus.near:
        _add_rings(focus.packed, flank, focus.counts, FIRST_RING / focus.pilot_generations, sums)
    return sums


def genotype_profiles(focus: Focus, sums: np.ndarray) -> list[np.ndarray]:
    age, expected = focus.pilot_generations, 4 * focus.effective_size * sums[:, MUTABILITY]
    local = sums[:, HETEROZYGOSITY + (1 if len(focus.people[1]) else 0 if len(focus.people[0]) else 2)]
    return [
        np.log(age * sums[::2, :2] + 1e-3).ravel(),
        log_rate(local, expected),
        log_rate(sums[:, HETEROZYGOSITY], local)[1::2],
        log_rate(sums[:, HETEROZYGOSITY + 2], local),
        (sums[:, [GENOTYPE_DIVERSITY, CONTRAST]] / (local[:, None] + 1)).clip(-1, 3).ravel(),
        np.log1p(sums[:, [LINKED, PRIVATE]].cumsum(axis=0)[1:-1]).ravel(),
    ]


def haplotype_profiles(focus: Focus, sums: np.ndarray) -> list[np.ndarray]:
    total = sums.cumsum(axis=0)[:-1]
    clock = 2 * focus.pilot_generations * total[:, MUTABILITY]
    return [
        log_rate(sums[:, WITHIN], sums[:, BETWEEN]),
        log_rate(sums[1::2, WITHOUT], sums[1::2, BETWEEN]),
        log_rate(10 * total[:, NESTED], 10 * clock),
        log_rate(10 * total[:, CROSSED], 10 * total[:, BETWEEN]),
        np.log1p(total[1::2, FIXED]),
    ]


@kernel(allocates=False)
def _add_rings(packed: Packed, flank: Flank, counts: np.ndarray, edge: float, sums: np.ndarray) -> None:
    ring, morgans, mutability = 0, 0.0, 0.0
    for site in range(flank.start, flank.stop + flank.step, flank.step):
        to_morgans, to_mutability = flank.end_morgans, flank.end_mutability
        if site != flank.stop:
            to_morgans = abs(packed.morgans[site] - flank.site_morgans)
            to_mutability = abs(packed.mutability[site] - flank.site_mutability)
        far = to_morgans + MUTABILITY_SHARE * to_mutability
        while True:
            near = morgans + MUTABILITY_SHARE * mutability
            share = (edge - near) / (far - near) if far > edge and ring < RINGS - 1 else 1.0
            gap_morgans, gap_mutability = share * (to_morgans - morgans), share * (to_mutability - mutability)
            sums[ring, MORGANS] += gap_morgans
            sums[ring, MUTABILITY] += gap_mutability
            morgans, mutability = morgans + gap_morgans, mutability + gap_mutability
            if far <= edge or ring == RINGS - 1:
                break
            ring, edge = ring + 1, 2 * edge
        if site != flank.stop:
            _add_genotypes(counts, site, sums, ring)
            _add_haplotypes(counts, site, sums, ring)


@kernel(inline=True)
def _add_genotypes(counts: np.ndarray, site: int, sums: np.ndarray, ring: int) -> None:
    """Regresses the site's dosage on the allele's, for the frequency among carriers and among the rest."""
    n0, n1, n2 = counts[PEOPLE, site], counts[PEOPLE + 1, site], counts[PEOPLE + 2, site]
    m0, m1, m2 = counts[MINOR, site], counts[MINOR + 1, site], counts[MINOR + 2, site]
    people, minor, heterozygous = n0 + n1 + n2, m0 + m1 + m2, 0.0
    if minor == 0:
        return
    for copies in range(3):
        heterozygous += counts[HETEROZYGOUS + copies, site]
        share = counts[HETEROZYGOUS + copies, site] / max(counts[PEOPLE + copies, site], 1)
        sums[ring, HETEROZYGOSITY + copies] += share
    mean = (n1 + 2 * n2) / people
    spread, variance = n1 + 4 * n2 - people * mean * mean, 2 * minor - heterozygous - minor * minor / people
    if spread < 0.1 or variance < 0.1:
        return
    covariance = m1 + 2 * m2 - mean * minor
    contrast = covariance / spread
    frequency = minor / (2 * people) + contrast * (1 - mean / 2)
    sums[ring, GENOTYPE_DIVERSITY] += 2 * frequency * (1 - frequency)
    sums[ring, CONTRAST] += contrast * contrast - variance / people / spread
    sums[ring, LINKED] += (covariance * contrast / variance) ** 4
    sums[ring, PRIVATE] += min(frequency, 1 - frequency) * (m0 == 0 and minor > 1 and frequency < 1)


@kernel(inline=True)
def _add_haplotypes(counts: np.ndarray, site: int, sums: np.ndarray, ring: int) -> None:
    if counts[CARRIERS_MINOR, site] + counts[OTHERS_MINOR, site] < 2:
        return
    p = counts[CARRIERS_MINOR, site] / max(counts[CARRIERS, site], 1)
    q = counts[OTHERS_MINOR, site] / max(counts[OTHERS, site], 1)
    sums[ring, WITHIN] += 2 * p * (1 - p)
    sums[ring, WITHOUT] += 2 * q * (1 - q)
    sums[ring, BETWEEN] += p * (1 - q) + q * (1 - p)
    sums[ring, CROSSED if 0 < q < 1 else NESTED] += 2 * p * (1 - p)
    sums[ring, FIXED] += abs(p - q) == 1
