"""Follows the ancestral haplotype outwards through genotypes, with no use of phase.

Someone who has it twice shows a crossover at their first other allele. Someone who has it once shows one only
where they are homozygous for another allele.
"""

from typing import NamedTuple

import numpy as np

from tmrca_dask.analyses.allele_age.model.summaries.focus import (
    MINOR,
    Focus,
    distance,
    end_distance,
    log_rate,
)
from tmrca_dask.coalescent.bits import ONE, Packed, lowest, ones
from tmrca_dask.coalescent.site import Flank
from tmrca_dask.core.jit import kernel

# A mismatch is a crossover if it recurs within so many expected differences, for one copy and for two.
LOOKS = (24.0, 10.0)
SURVIVING = (0.85, 0.6, 0.35, 0.0)
FOLLOWED_SHARE = 0.1
# A tally has a row for those with one copy, and one for those with two.
MORGANS, MUTABILITY, DIFFERENCES, BREAKS, SHARED_BREAKS, LONE, SINGLETONS, RARE, SHARED_RARE = range(9)


class GenotypeWalk(NamedTuple):
    tally: np.ndarray
    reached: np.ndarray
    running_off: float
    """The share of the people who may keep the ancestor to the end of the flank."""


def walk_genotypes(focus: Focus, flank: Flank) -> GenotypeWalk:
    tally, reached = np.zeros((2, 9)), np.zeros(len(SURVIVING))
    sets = np.zeros((6, focus.by_dosage.shape[1]), np.uint64)
    sets[:2] = focus.by_dosage[1:]
    running_off = _walk(focus.packed, flank, focus.counts, focus.differences_up_to, sets, tally, reached)
    return GenotypeWalk(tally, reached, running_off)


def genotype_tract_summaries(focus: Focus, walks: list[GenotypeWalk]) -> list[np.ndarray]:
    age, tally = focus.pilot_generations, walks[0].tally + walks[1].tally
    sides = np.stack([walk.tally.sum(axis=0) for walk in walks])
    return [
        log_rate(tally[:, BREAKS], age * tally[:, MORGANS]),
        log_rate(sides[:, BREAKS], age * sides[:, MORGANS]),
        log_rate(sides[:, BREAKS].sum(keepdims=True), age * sides[:, MORGANS].sum()),
        np.log1p(age * tally[:, :2].ravel()),
        log_rate(tally[:, SINGLETONS:], age * tally[:, [MUTABILITY]]).ravel(),
        np.sqrt(tally[:, SHARED_BREAKS] / (tally[:, BREAKS] + 1)),
        np.sqrt(tally[:, LONE] / (tally[:, BREAKS] + 1)),
        np.log((tally[:, LONE] + 0.5) / (tally[:, DIFFERENCES] + 100)),
        np.log(age * np.sort([walk.reached for walk in walks], axis=0).ravel() + 1e-3),
        np.sort([walk.running_off for walk in walks]),
    ]


@kernel(allocates=False)
def _mismatches(packed: Packed, site: int, sets: np.ndarray, row: int) -> int:
    """Who cannot have their copies of the likelier ancestral allele, into two rows. Returns how many."""
    half, against_major, against_minor, excess = sets.shape[1], 0, 0, 0
    for word in range(half):
        first, second = packed.minor[site, word], packed.minor[site, word + half]
        called = packed.called[site, word] & packed.called[site, word + half]
        once, twice = sets[0, word] & called, sets[1, word] & called
        against_major += ones((once | twice) & first & second) + ones(twice & (first | second))
        against_minor += ones((once | twice) & ~(first | second)) + ones(twice & ~(first & second))
    for word in range(half):
        first, second = packed.minor[site, word], packed.minor[site, word + half]
        if against_minor < against_major:
            first, second = ~first, ~second
        called = packed.called[site, word] & packed.called[site, word + half]
        sets[row, word] = sets[0, word] & called & first & second
        sets[row + 1, word] = sets[1, word] & called & (first | second)
        excess += ones(sets[row, word] | sets[row + 1, word])
    return excess


@kernel(allocates=False)
def _walk(
    packed: Packed,
    flank: Flank,
    counts: np.ndarray,
    differences: np.ndarray,
    sets: np.ndarray,
    tally: np.ndarray,
    reached: np.ndarray,
) -> float:
    half, once, twice = sets.shape[1], 0, 0
    for word in range(half):
        once, twice = once + ones(sets[0, word]), twice + ones(sets[1, word])
    everyone, row, site = once + twice, 0, flank.start
    morgans = mutability = 0.0
    while site != flank.stop and once + twice >= max(2.0, FOLLOWED_SHARE * everyone):
        gap_morgans = abs(packed.morgans[site] - flank.site_morgans) - morgans
        gap_mutability = abs(packed.mutability[site] - flank.site_mutability) - mutability
        morgans, mutability = morgans + gap_morgans, mutability + gap_mutability
        gap = abs(differences[site] - differences[site - flank.step]) if site != flank.start else 0.0
        copies = counts[MINOR, site] + counts[MINOR + 1, site] + counts[MINOR + 2, site]
        holders = 0
        for word in range(half):
            either = packed.minor[site, word] | packed.minor[site, word + half]
            holders += ones((sets[0, word] | sets[1, word]) & either)
        # An allele that nobody else has may be a new mutation on the ancestor.
        is_private = counts[MINOR, site] == 0 and copies < 1.2 * holders and 2 * holders <= once + twice
        for group in range(2):
            haplotypes = 2 * twice if group else once
            tally[group, MORGANS] += haplotypes * gap_morgans
            tally[group, MUTABILITY] += haplotypes * gap_mutability
            tally[group, DIFFERENCES] += haplotypes * gap
            for word in range(half * is_private):
                column = SINGLETONS if copies == 1 else RARE if copies < 4 else SHARED_RARE
                either = packed.minor[site, word] | packed.minor[site, word + half]
                tally[group, column] += ones(sets[group, word] & either)
        if copies > 1 and not is_private and _mismatches(packed, site, sets, 2):
            broken = 0
            for group in range(2):
                for word in range(half):
                    while sets[2 + group, word]:
                        bit = ONE << np.uint64(lowest(sets[2 + group, word]))
                        sets[2 + group, word] ^= bit
                        if not _recurs(packed, flank, site, counts, differences, sets, group, word, bit):
                            tally[group, LONE] += 1
                            continue
                        tally[group, BREAKS] += 1
                        tally[group, SHARED_BREAKS] += broken > 0
                        sets[group, word], broken = sets[group, word] ^ bit, broken + 1
                        if group:
                            sets[0, word] |= bit
                        once, twice = once + 2 * group - 1, twice - group
            while once + twice < SURVIVING[row] * everyone:
                reached[row], row = distance(packed, flank, site), row + 1
        site += flank.step
    runs_off = once + twice >= max(2.0, FOLLOWED_SHARE * everyone)
    reached[row:] = end_distance(flank) if runs_off else distance(packed, flank, site - flank.step)
    return runs_off * (once + twice) / everyone


@kernel(inline=True)
def _recurs(
    packed: Packed,
    flank: Flank,
    site: int,
    counts: np.ndarray,
    differences: np.ndarray,
    sets: np.ndarray,
    group: int,
    word: int,
    bit: np.uint64,
) -> bool:
    for ahead in range(site + flank.step, flank.stop, flank.step):
        if abs(differences[ahead] - differences[site]) > LOOKS[group]:
            return False
        is_shared = counts[MINOR, ahead] + counts[MINOR + 1, ahead] + counts[MINOR + 2, ahead] > 2
        if is_shared and _mismatches(packed, ahead, sets, 4) and sets[4 + group, word] & bit:
            return True
    return True
