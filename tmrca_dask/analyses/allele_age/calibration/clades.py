"""Reads the carriers' tree from their haplotypes, in one pass outwards from the site.

The star model pays for a shared event once for each carrier that shows it, so one deep mutation can outvote
the rest of the data. Here each split among carriers is judged once. After a crossover the parts go on to
differ as any two haplotypes do, and after a mutation they do not.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tmrca_dask.analyses.allele_age.calibration.tally import (
    BREAKS,
    MORGANS,
    MUTABILITY,
    MUTATIONS,
    TALLY_SHAPE,
    count_event,
    count_exposure,
    fewest_followed,
    tally_generations,
)
from tmrca_dask.analyses.allele_age.model.hmm.sides import Side
from tmrca_dask.core.jit import kernel
from tmrca_dask.genotypes.window_kernels import count_alleles

# Distances ahead are in the differences expected between two panel haplotypes. A split is a crossover if it
# recurs within a distance that grows with the chance that a crossover would bring in that allele.
LEAST_LOOK, LOOK_PER_NOVELTY, LOOK_PER_FREQUENCY, FURTHEST_LOOK = 0.5, 8.0, 200.0, 32.0
# Carriers that leave at one site share a crossover only if they agree for this far.
SHARED_LOOK = 4.0
# A shared mutation reaches up to this share of the panel by recombination.
LEAKED_FREQUENCY = 0.15
# A gene conversion can change neighbouring sites, so they do not confirm each other.
CONVERSION_BP = 300.0

AGREED, MUTATED, IGNORED = range(3)


@dataclass(frozen=True)
class Clades:
    """One side, as far as enough carriers keep the ancestral haplotype."""

    ancestor: np.ndarray
    """int8[reach]"""
    mutated: np.ndarray
    """bool[reach]: mismatches here are a mutation."""
    ignored: np.ndarray
    """bool[reach]: mismatches here are neither a mutation nor a crossover, but errors or gene conversion."""
    kept: np.ndarray
    """For each carrier, the sites before the first sign of its crossover, or `reach`."""
    tally: np.ndarray
    mutation_rate: float
    look_exposure: float
    """Events per generation close enough beyond a mutation to make it look like a crossover."""
    novelty: tuple[float, float, float]
    """Alleles that the panel lacks in a carrier, and in one of its own; and its pairwise differences."""


class _Sites(NamedTuple):
    calls: np.ndarray
    """int8[sites, carriers]"""
    frequency: np.ndarray
    """Of allele 1 in the panel."""
    differences: np.ndarray
    """This and the rest are cumulative, with a first value of 0."""
    morgans: np.ndarray
    callable_bp: np.ndarray


def read_clades(side: Side, mutation_rate: float) -> Clades:
    """With a mutation rate of 0, mutations are ignored."""
    frequency, novel, private = _panel_frequencies(side.carriers, side.panel)
    differences = np.cumsum(2 * frequency * (1 - frequency))
    sites = _Sites(
        side.carriers, frequency, *(np.append(0.0, v) for v in (differences, side.morgans, side.callable_bp))
    )
    look = LEAST_LOOK + LOOK_PER_NOVELTY * min(novel / max(sites.differences[-1], 1), 1)
    tally = np.zeros(TALLY_SHAPE)
    fewest = fewest_followed(side.carriers.shape[1])
    ancestor, verdict, kept = _walk(sites, float(mutation_rate), look, fewest, tally)
    novelty = novel, private, sites.differences[-1]
    look_exposure = look * (sites.morgans[-1] + mutation_rate * sites.callable_bp[-1]) / max(novelty[2], 1)
    return Clades(
        ancestor, verdict == MUTATED, verdict == IGNORED, kept, tally, mutation_rate, look_exposure, novelty
    )


def star_generations(clades: Sequence[Clades]) -> float:
    """The star genealogy's age, if each tract ended at the first sign of its crossover."""
    return float(tally_generations(np.sum([side.tally for side in clades], axis=0)))


def restored_tally(clades: Sequence[Clades], generations: float) -> np.ndarray:
    """Both sides' tally, with the events that are lost where two fall close together.

    The walk takes a mutation with another event just beyond it for one crossover. That is rare, unless the
    allele is old and the panel diverged.
    """
    total = np.zeros(TALLY_SHAPE)
    for side in clades:
        tally = side.tally.copy()
        main = tally[0]
        pairs = main[MUTATIONS] * np.expm1(min(generations * side.look_exposure, 0.5))
        second_mutations = min(
            pairs * main[MUTABILITY] / (main[MORGANS] + main[MUTABILITY] + 1e-12), main[BREAKS]
        )
        main[MUTATIONS] += pairs + second_mutations
        main[BREAKS] -= second_mutations
        total += tally
    return total


@kernel
def _panel_frequencies(carriers: np.ndarray, panel: np.ndarray) -> tuple[np.ndarray, float, float]:
    """Also the alleles that the rest of the panel lacks, in an average carrier and panel haplotype."""
    frequency = np.empty(len(panel))
    novel = private = 0
    for site in range(len(panel)):
        zeros, ones = count_alleles(panel, site)
        frequency[site] = ones / max(int(zeros + ones), 1)
        private += min(zeros, ones) == 1
        if zeros == 0 or ones == 0:
            novel += int(count_alleles(carriers, site)[0 if ones else 1])
    return frequency, novel / carriers.shape[1], private / panel.shape[1]


@kernel(inline=True)
def _count_members(
    calls: np.ndarray, site: int, members: np.ndarray, first: int, end: int
) -> tuple[int, int]:
    zeros = ones = 0
    for i in range(np.uint64(first), np.uint64(end)):
        call = calls[np.uint64(site), members[i]]
        zeros += call == 0
        ones += call == 1
    return zeros, ones


@kernel
def _walk(
    sites: _Sites, mutation_rate: float, look: float, fewest: int, tally: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Follow the main group, then each group that left it together. A group is a stretch of `members`."""
    calls, frequency, _, morgans, callable_bp = sites
    length, carriers = calls.shape
    ancestor, verdict = np.zeros(length, np.int8), np.zeros(length, np.int8)
    kept, members = np.empty(carriers, np.int64), np.arange(carriers).astype(np.uint32)
    waiting = np.empty((carriers, 3), np.int64)
    waiting[0, 0], waiting[0, 1], waiting[0, 2] = 0, carriers, 0
    queued, row, reach = 1, 0, 0
    no_call = int(np.int64(-1))  # A literal would compile its callee a second time.
    while queued:
        queued -= 1
        first, end, site = waiting[queued, 0], waiting[queued, 1], waiting[queued, 2]
        while site < length and end - first >= fewest:
            mutability = mutation_rate * (callable_bp[site + 1] - callable_bp[site])
            count_exposure(tally, row, end - first, morgans[site + 1] - morgans[site], mutability)
            zeros, ones = _count_members(calls, site, members, first, end)
            major = 1 if ones > zeros or (ones == zeros and frequency[site] >= 0.5) else 0
            found = AGREED
            if zeros and ones:
                in_panel = frequency[site] if major == 0 else 1 - frequency[site]
                # The majority comes first, then those with no call, then the minority.
                uncalled = _gather(calls[site], major, members, first, end)
                minority = _gather(calls[site], no_call, members, uncalled, end)
                if _recurs(sites, site, members, first, uncalled, minority, end, look, in_panel):
                    size = end - first
                    while end > minority:
                        clade = _split_off(sites, site, members, first, uncalled, minority, end)
                        count_event(tally, row, end - clade, size, False)
                        if row == 0:
                            for i in range(clade, end):
                                kept[members[i]] = site
                        if end - clade >= fewest:
                            waiting[queued, 0], waiting[queued, 1], waiting[queued, 2] = clade, end, site + 1
                            queued += 1
                        end = clade
                        minority = _gather(calls[site], no_call, members, uncalled, end)
                elif mutation_rate and (
                    in_panel in (0, 1) or (end - minority > 1 and in_panel <= LEAKED_FREQUENCY)
                ):
                    count_event(tally, row, end - minority, zeros + ones, True)
                    found = MUTATED
                else:
                    found = IGNORED
            if row == 0:
                ancestor[site], verdict[site] = major, found
            site += 1
        if row == 0:
            row, reach = 1, site
            for i in range(first, end):
                kept[members[i]] = reach
    return ancestor[:reach], verdict[:reach], kept


@kernel
def _gather(calls: np.ndarray, call: int, members: np.ndarray, first: int, end: int) -> int:
    """Move the members with this call to the front of the stretch, and return where they end."""
    for i in range(first, end):
        if calls[members[i]] == call:
            members[first], members[i] = members[i], members[first]
            first += 1
    return first


@kernel
def _recurs(
    sites: _Sites,
    site: int,
    members: np.ndarray,
    first: int,
    uncalled: int,
    minority: int,
    end: int,
    look: float,
    in_panel: float,
) -> bool:
    """Whether most of the minority soon differ from the majority again."""
    calls, frequency, differences, _, callable_bp = sites
    furthest = min(look + LOOK_PER_FREQUENCY * in_panel, FURTHEST_LOOK)
    differed = np.zeros(end - minority, np.bool_)
    count = 0
    for ahead in range(site + 1, len(calls)):
        distance = differences[ahead] - differences[site + 1]
        if distance >= furthest:
            return False
        is_novel = frequency[ahead] == 0 or frequency[ahead] == 1
        if (is_novel and distance >= look) or callable_bp[ahead + 1] - callable_bp[site + 1] < CONVERSION_BP:
            continue
        other = 1 - _major(calls, ahead, members, first, uncalled)
        for i in range(end - minority):
            if calls[ahead, members[minority + i]] == other and not differed[i]:
                differed[i] = True
                count += 1
        if 2 * count > end - minority:
            return True
    return in_panel > LEAKED_FREQUENCY


@kernel
def _major(calls: np.ndarray, site: int, members: np.ndarray, first: int, end: int) -> int:
    """The commoner allele among these members, or 3, which matches nothing, in a tie."""
    zeros, ones = _count_members(calls, site, members, first, end)
    return 1 if ones > zeros else 0 if zeros > ones else 3


@kernel
def _split_off(
    sites: _Sites, site: int, members: np.ndarray, first: int, uncalled: int, minority: int, end: int
) -> int:
    """Move those who share the last member's crossover to the end, and return where they start.

    A member with no call at the site goes with them once it has shown an allele that the majority lacks.
    """
    calls, frequency, differences, _, _ = sites
    leader = members[end - 1]
    start = end - 1
    for i in range(end - 2, uncalled - 1, -1):
        shares = i >= minority
        for ahead in range(site + 1, len(calls)):
            if differences[ahead] - differences[site + 1] >= SHARED_LOOK:
                break
            own, led = calls[ahead, members[i]], calls[ahead, leader]
            if min(own, led) >= 0 and 0 < frequency[ahead] < 1:
                if own != led:
                    shares = False
                    break
                shares = shares or own == 1 - _major(calls, ahead, members, first, min(uncalled, first + 9))
        if shares:
            start -= 1
            members[i], members[start] = members[start], members[i]
    return start
