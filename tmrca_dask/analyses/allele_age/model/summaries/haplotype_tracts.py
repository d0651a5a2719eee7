"""Follows the carriers outwards along their ancestral haplotype, and counts what takes them off it.

This is the star model of Smith et al. with each split among carriers judged once. After a crossover the parts
go on to differ as any two haplotypes do, and after a mutation or a wrong call they do not. A carrier whose
other haplotype takes up the ancestor has had a switch of phase.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tmrca_dask.analyses.allele_age.model.summaries.focus import (
    CARRIERS_MINOR,
    OTHERS,
    OTHERS_MINOR,
    Focus,
    count_set,
    distance,
    end_distance,
    log_rate,
)
from tmrca_dask.coalescent.bits import ALL, ONE, Packed, lowest, ones
from tmrca_dask.coalescent.site import Flank
from tmrca_dask.core.jit import kernel

# Distances ahead are in the differences expected between two haplotypes. A split is a crossover if it recurs
# within a distance that grows with the non-carriers' frequency of the allele that it brought in.
LEAST_LOOK, LOOK_PER_FREQUENCY, FURTHEST_LOOK = 1.0, 200.0, 20.0
# Carriers that leave at one site share a crossover only if they agree for this far.
SHARED_LOOK = 4.0
# The other haplotype must keep the ancestor for this far, for a break to pass for a switch.
SWITCH_LOOK = 12.0
# A shared mutation reaches up to this share of the non-carriers by recombination.
LEAKED_FREQUENCY = 0.15
# The walk ends when fewer than this share of the carriers are left.
FOLLOWED_SHARE = 0.06

AGREED, MUTATED, IGNORED = range(3)
# Columns of a tally. An event is classed by the share of the remaining carriers that show it.
CLASSES = 6
MORGANS, MUTABILITY, PARTNERS, PARTNER_SINGLETONS, SWITCHES, LONE, FIXED, BREAK_EVENTS, MUTATION_EVENTS = (
    range(9)
)
BREAKS, MUTATIONS, COLUMNS = 9, 9 + CLASSES, 9 + 2 * CLASSES
# A tally has a row for each span in which the share of carriers left is above one of these.
SURVIVING = (0.9, 0.7, 0.45, 0.2, 0.0)


class Walk(NamedTuple):
    """One side."""

    tally: np.ndarray
    """[len(SURVIVING), COLUMNS]"""
    reached: np.ndarray
    """The distance at which each of its rows ends."""
    ancestor: np.ndarray
    """By site: 1 where the ancestor has the rarer allele."""
    verdict: np.ndarray
    """By site: AGREED, MUTATED or IGNORED."""
    left_at: np.ndarray
    """By haplotype: the site of the first sign of its crossover, or the one at which the walk ended."""
    switches: np.ndarray
    """[switches, 2]: a person, and the first site from which their haplotypes are swapped."""
    stop: int
    running_off: float
    """The share of the carriers that keep the ancestor to the end of the flank."""


def walk_tracts(focus: Focus, flank: Flank, genotype_error: float) -> Walk:
    packed, sites = focus.packed, len(focus.packed.minor)
    tally, reached = np.zeros((len(SURVIVING), COLUMNS)), np.zeros(len(SURVIVING))
    ancestor, verdict = np.empty(sites, np.int8), np.empty(sites, np.int8)
    left_at, switches = np.full(len(focus.alleles), -2), np.empty((4 * len(focus.alleles), 2), np.int64)
    sets = np.zeros((5, len(focus.carriers)), np.uint64)
    sets[0] = focus.carriers
    found = tally, reached, ancestor, verdict, left_at, switches
    stop, switched, running_off = _walk(
        packed, flank, focus.counts, focus.differences_up_to, genotype_error, sets, *found
    )
    left_at[left_at == -2] = stop
    return Walk(tally, reached, ancestor, verdict, left_at, switches[:switched], stop, running_off)


def star_generations(walks: Sequence[Walk]) -> float:
    """The star genealogy's age, if each tract ended at the first sign of its crossover."""
    tally = np.sum([walk.tally for walk in walks], axis=(0, 1))
    return float((np.sum(tally[BREAKS:]) + 1) / (tally[MORGANS] + tally[MUTABILITY] + 1e-12))


def tract_summaries(focus: Focus, walks: list[Walk]) -> list[np.ndarray]:
    age = focus.pilot_generations
    sides = np.stack([walk.tally for walk in walks])
    rows = sides.sum(axis=0)
    # The whole, its nearer and further parts, and each side.
    parts = np.stack([rows.sum(axis=0), rows[:2].sum(axis=0), rows[2:].sum(axis=0), *sides.sum(axis=1)])
    whole = parts[0]
    breaks, mutations = parts[:, BREAKS:MUTATIONS].sum(axis=1), parts[:, MUTATIONS:].sum(axis=1)
    morgans, mutability = age * parts[:, MORGANS], age * parts[:, MUTABILITY]
    events = breaks[0] + mutations[0] + 1
    star = events / (morgans[0] + mutability[0] + 1)
    by_class = whole[BREAKS:MUTATIONS] + whole[MUTATIONS:]
    return [
        log_rate(breaks, morgans),
        log_rate(mutations, mutability),
        log_rate(breaks + mutations, morgans + mutability),
        log_rate(morgans[:3], mutability[:3]),
        np.log1p(whole[[BREAK_EVENTS, MUTATION_EVENTS]]),
        np.sqrt(whole[BREAKS:MUTATIONS] / (breaks[0] + 1)),
        np.sqrt(whole[MUTATIONS:] / (mutations[0] + 1)),
        by_class / events,
        np.sqrt(rows[:2, BREAKS + 2 : MUTATIONS].sum(axis=0) / (breaks[1] + 1)),
        log_rate(whole[[MUTATIONS, FIXED]], star * mutability[0]),
        log_rate(whole[[PARTNER_SINGLETONS]], star * age * whole[PARTNERS]),
        np.sqrt(whole[[SWITCHES, LONE]] / events),
        np.log(age * np.sort([walk.reached for walk in walks], axis=0).ravel() + 1e-3),
        np.sort([walk.running_off for walk in walks]),
    ]


@kernel(inline=True)
def _ancestral_bits(packed: Packed, site: int, on: np.ndarray, leaving: np.ndarray) -> np.uint64:
    """All ones if most of those who are staying have the rarer allele, and otherwise none."""
    excess = 0
    for word in range(len(on)):
        staying = on[word] & ~leaving[word]
        excess += 2 * ones(packed.minor[site, word] & staying) - ones(packed.called[site, word] & staying)
    return ALL if excess > 0 else np.uint64(0)


@kernel(inline=True)
def _is_rare(counts: np.ndarray, site: int) -> bool:
    """Whether the site says nothing of crossovers, as no non-carrier could have brought its allele."""
    return counts[OTHERS_MINOR, site] == 0 or counts[OTHERS_MINOR, site] + counts[CARRIERS_MINOR, site] < 2


@kernel(allocates=False)
def _walk(
    packed: Packed,
    flank: Flank,
    counts: np.ndarray,
    differences: np.ndarray,
    genotype_error: float,
    sets: np.ndarray,
    tally: np.ndarray,
    reached: np.ndarray,
    ancestor: np.ndarray,
    verdict: np.ndarray,
    left_at: np.ndarray,
    switches: np.ndarray,
) -> tuple[int, int, float]:
    on, split, spare, clade, swapped = sets[0], sets[1], sets[2], sets[3], sets[4]
    words, half, carriers = len(on), len(on) // 2, 0
    for word in range(words):
        carriers += ones(on[word])
    remaining, row, switched, site = carriers, 0, 0, flank.start
    morgans = mutability = 0.0
    while site != flank.stop and remaining >= max(2.0, FOLLOWED_SHARE * carriers):
        called, minor = count_set(packed, site, on)
        partners = lone_partners = 0
        for word in range(words):
            partner = on[(word + half) % words] & ~on[word]
            partners += ones(partner & packed.called[site, word])
            lone_partners += ones(partner & packed.minor[site, word])
        gap_morgans = abs(packed.morgans[site] - flank.site_morgans) - morgans
        gap_mutability = abs(packed.mutability[site] - flank.site_mutability) - mutability
        morgans, mutability = morgans + gap_morgans, mutability + gap_mutability
        tally[row, MORGANS] += remaining * gap_morgans
        tally[row, MUTABILITY] += called * gap_mutability
        tally[row, PARTNERS] += partners * gap_mutability
        if counts[OTHERS_MINOR, site] + counts[CARRIERS_MINOR, site] == 1:
            tally[row, PARTNER_SINGLETONS] += lone_partners
        frequency = counts[OTHERS_MINOR, site] / max(counts[OTHERS, site], 1.0)
        has_minor = 2 * minor > called or (2 * minor == called and frequency > 0.5)
        ancestor[site], verdict[site] = has_minor, AGREED
        minority, frequency = (called - minor, 1 - frequency) if has_minor else (minor, frequency)
        if frequency == 1 and minority == 0:
            tally[row, FIXED] += called
        if minority:
            for word in range(words):
                differing = ~packed.minor[site, word] if has_minor else packed.minor[site, word]
                split[word] = differing & packed.called[site, word] & on[word]
            look = min(LEAST_LOOK + LOOK_PER_FREQUENCY * frequency, FURTHEST_LOOK)
            recurs = _recurs(packed, flank, site, counts, differences, look, genotype_error, on, split, spare)
            if recurs > 0 or (recurs < 0 and frequency > LEAKED_FREQUENCY):
                size = remaining
                while minority:
                    leaving = _take_clade(packed, flank, site, counts, differences, split, clade)
                    minority -= leaving
                    for word in range(words):
                        while clade[word]:
                            bit = ONE << np.uint64(lowest(clade[word]))
                            person, other = 64 * (word % half) + lowest(bit), (word + half) % words
                            clade[word], on[word] = clade[word] ^ bit, on[word] ^ bit
                            if (
                                not on[other] & bit
                                and switched < len(switches)
                                and _keeps(packed, flank, site, counts, differences, on, split, other, bit)
                            ):
                                on[other], swapped[word % half] = on[other] | bit, swapped[word % half] ^ bit
                                switches[switched, 0], switches[switched, 1] = person, site
                                switched, leaving = switched + 1, leaving - 1
                                tally[row, SWITCHES] += 1
                            else:
                                left_at[2 * person + ((word >= half) ^ (swapped[word % half] & bit != 0))] = (
                                    site
                                )
                    if leaving:
                        remaining -= leaving
                        tally[row, BREAKS + _size_class(leaving, size)] += leaving
                        tally[row, BREAK_EVENTS] += 1
            elif frequency == 0 or (minority > 1 and frequency <= LEAKED_FREQUENCY):
                tally[row, MUTATIONS + _size_class(minority, called)] += minority
                tally[row, MUTATION_EVENTS] += 1
                verdict[site] = MUTATED
            else:
                tally[row, LONE] += minority
                verdict[site] = IGNORED
            while remaining < SURVIVING[row] * carriers:
                reached[row], row = distance(packed, flank, site), row + 1
        site += flank.step
    runs_off = remaining >= max(2.0, FOLLOWED_SHARE * carriers)
    if runs_off:
        tally[row, MORGANS] += remaining * (flank.end_morgans - morgans)
        tally[row, MUTABILITY] += remaining * (flank.end_mutability - mutability)
    reached[row:] = end_distance(flank) if runs_off else distance(packed, flank, site - flank.step)
    return site, switched, runs_off * remaining / carriers


@kernel(inline=True)
def _size_class(changed: int, size: int) -> int:
    share = changed / size
    return 0 if changed == 1 else 1 + (share > 0.04) + (share > 0.1) + (share > 0.2) + (share > 0.33)


@kernel(allocates=False)
def _recurs(
    packed: Packed,
    flank: Flank,
    site: int,
    counts: np.ndarray,
    differences: np.ndarray,
    look: float,
    genotype_error: float,
    on: np.ndarray,
    split: np.ndarray,
    differed: np.ndarray,
) -> int:
    """1 if most of the split soon differ from the rest again, 0 if not, and -1 if the data ends first."""
    minority = recurrences = looked = 0
    for word in range(len(on)):
        minority, differed[word] = minority + ones(split[word]), 0
    for ahead in range(site + flank.step, flank.stop, flank.step):
        gone = abs(differences[ahead] - differences[site])
        if gone > look:
            return 0
        if gone > LEAST_LOOK and _is_rare(counts, ahead):
            continue
        ancestral, again = _ancestral_bits(packed, ahead, on, split), 0
        for word in range(len(on)):
            differed[word] |= (
                (packed.minor[ahead, word] ^ ancestral) & packed.called[ahead, word] & split[word]
            )
            again += ones(differed[word])
        looked += 1
        if 2 * again > minority:
            # Where calls are often wrong, some recurrences are wrong calls too.
            recurrences, differed[:] = recurrences + 1, 0
            if recurrences > 6 * genotype_error * looked:
                return 1
    return -1


@kernel(allocates=False)
def _take_clade(
    packed: Packed,
    flank: Flank,
    site: int,
    counts: np.ndarray,
    differences: np.ndarray,
    split: np.ndarray,
    clade: np.ndarray,
) -> int:
    """Moves those who share the first one's crossover from `split` to `clade`, and counts them."""
    first = size = 0
    while not split[first]:
        first += 1
    leader = ONE << np.uint64(lowest(split[first]))
    for word in range(len(split)):
        clade[word], size = split[word], size + ones(split[word])
    for ahead in range(site + flank.step, flank.stop, flank.step):
        if size == 1 or abs(differences[ahead] - differences[site]) > SHARED_LOOK:
            break
        if packed.called[ahead, first] & leader and not _is_rare(counts, ahead):
            led, size = ALL if packed.minor[ahead, first] & leader else np.uint64(0), 0
            for word in range(len(split)):
                clade[word] &= ~((packed.minor[ahead, word] ^ led) & packed.called[ahead, word])
                size += ones(clade[word])
    for word in range(len(split)):
        split[word] &= ~clade[word]
    return size


@kernel(allocates=False)
def _keeps(
    packed: Packed,
    flank: Flank,
    site: int,
    counts: np.ndarray,
    differences: np.ndarray,
    on: np.ndarray,
    leaving: np.ndarray,
    word: int,
    bit: np.uint64,
) -> bool:
    """Whether this haplotype has the ancestor's alleles, from the site on."""
    for ahead in range(site, flank.stop, flank.step):
        if abs(differences[ahead] - differences[site]) > SWITCH_LOOK:
            return True
        if ahead == site or not _is_rare(counts, ahead):
            ancestral = _ancestral_bits(packed, ahead, on, leaving)
            if (packed.minor[ahead, word] ^ ancestral) & packed.called[ahead, word] & bit:
                return False
    return False
