"""All of an allele's summaries, as the vector that the networks take."""

from typing import NamedTuple

import numpy as np

from tmrca_dask.analyses.allele_age.model.summaries.focus import Focus
from tmrca_dask.analyses.allele_age.model.summaries.genotype_tracts import (
    genotype_tract_summaries,
    walk_genotypes,
)
from tmrca_dask.analyses.allele_age.model.summaries.haplotype_tracts import Walk, tract_summaries, walk_tracts
from tmrca_dask.analyses.allele_age.model.summaries.pair_times import (
    homozygote_summaries,
    pair_summaries,
    shared_sites,
)
from tmrca_dask.analyses.allele_age.model.summaries.profiles import (
    genotype_profiles,
    haplotype_profiles,
    ring_sums,
)
from tmrca_dask.analyses.allele_age.model.summaries.surroundings import linkage_summaries, spectrum_summaries

MOST_CARRIERS, MOST_NON_CARRIERS = 200, 100
"""One vector rests on no more carriers than this, nor haplotypes of people who lack the allele."""

TOLERATED_WRONG_CALLS = 0.5
"""At a site, among all the haplotypes."""


class Stated(NamedTuple):
    """What the job says, or the file."""

    genotype_error: float = 1e-4
    effective_size: float | None = None
    is_ancestral: bool = False
    has_reference: bool = False
    other_origins: float = 0.0
    """Their frequency, where one origin is dated as if the rest lacked the allele."""


class AlleleSummaries(NamedTuple):
    genotypes: np.ndarray
    """Those that need no phase."""
    haplotypes: np.ndarray | None
    walks: list[Walk]
    running_off: tuple[float, float]
    """On each side, the share of the carriers whose tracts reach the end of the data."""


def choose_people(alleles: np.ndarray, carriers: int, non_carriers: int) -> np.ndarray:
    """`alleles`, with -1 for all but the first people who make up these numbers of haplotypes."""
    pairs = alleles.reshape(-1, 2)
    dosage = np.where(pairs.min(axis=1) < 0, -1, pairs.sum(axis=1))
    lacks, has = dosage == 0, dosage > 0
    kept = (lacks & (2 * lacks.cumsum() <= non_carriers + 1)) | (
        has & ((has * dosage).cumsum() <= carriers + 1)
    )
    return np.where(np.repeat(kept, 2), alleles, -1).astype(np.int8)


def trusted_sites(calls: np.ndarray, genotype_error: float) -> np.ndarray | slice:
    """The rows whose rarer allele has more copies than wrong calls would give it, if those are common."""
    wrong = genotype_error * calls.shape[1]
    if wrong < TOLERATED_WRONG_CALLS:
        return slice(None)
    copies = np.count_nonzero(calls == calls.max(axis=1, keepdims=True), axis=1)
    rarer = np.minimum(copies, np.count_nonzero(calls >= 0, axis=1) - copies)
    return np.flatnonzero(rarer > 1 + wrong + 2 * np.sqrt(wrong))


def summarise(focus: Focus, stated: Stated, phased: bool) -> AlleleSummaries:
    """Needs two people who carry the allele and, if `phased`, a haplotype that does not."""
    rings, shared = ring_sums(focus), shared_sites(focus)
    genotype_walks = [walk_genotypes(focus, flank) for flank in focus.near]
    genotypes = [
        _setting(focus, stated),
        *spectrum_summaries(focus),
        *linkage_summaries(focus),
        *genotype_tract_summaries(focus, genotype_walks),
        *genotype_profiles(focus, rings),
        *homozygote_summaries(focus, shared),
        np.sqrt([stated.other_origins]),
    ]
    if not phased:
        left, right = (walk.running_off for walk in genotype_walks)
        return AlleleSummaries(np.concatenate(genotypes), None, [], (left, right))
    walks = [walk_tracts(focus, flank, stated.genotype_error) for flank in focus.near]
    haplotypes = [
        *tract_summaries(focus, walks),
        *haplotype_profiles(focus, rings),
        *pair_summaries(focus, shared, walks),
    ]
    left, right = (walk.running_off for walk in walks)
    return AlleleSummaries(np.concatenate(genotypes), np.concatenate(haplotypes), walks, (left, right))


def _setting(focus: Focus, stated: Stated) -> np.ndarray:
    age, size, frequency = focus.pilot_generations, focus.effective_size, focus.frequency
    none, once, twice = (len(group) for group in focus.people)
    morgans = sorted(age * flank.end_morgans + 1e-3 for flank in focus.near)
    lengths = np.sort(focus.pilot_lengths) + np.log(age)
    logs = [
        size / age,
        frequency,
        1.005 - frequency,
        none + 1,
        once + 1,
        twice + 1,
        once + 2 * twice,
        *morgans,
        age * focus.mutability + 1e-3,
        stated.genotype_error,
        (stated.effective_size or size) / size,
    ]
    flags = [
        frequency,
        frequency == 1,
        bool(stated.effective_size),
        stated.is_ancestral,
        stated.has_reference,
    ]
    spread = lengths[(np.array([0, 0.15, 0.5, 0.85, 0.999]) * len(lengths)).astype(int)]
    return np.concatenate([np.log(logs), flags, spread, [np.log(np.exp(-lengths).mean())]])
