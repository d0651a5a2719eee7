"""Refuses genomes that list only their common variants: the rest are differences that no locus can show."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tmrca_dask.analyses.locus_tmrca.layout import Loci
from tmrca_dask.core.errors import InputError
from tmrca_dask.genomes.store import Genomes

LEAST_DIVERSITY = 1e-4
"""Differences for each base between two haplotypes. Human genomes have seven times as many, or more."""
_LEAST_SINGLETONS = 0.1
"""As a share of the mean distance between haplotypes, which they equal at constant size."""
_TOLERATED_LOSS = 0.03
_LEAST_LINKAGE = 0.05
"""Mean r squared of neighbouring SNPs, beyond chance."""
_FEWEST_SAMPLES, _MOST_SAMPLES = 10, 300
_BLOCKS, _RECORDS = 3, 3_000
_FEWEST_DIFFERENCES = 20


class _Spectrum(NamedTuple):
    bases: int
    diversity: float
    """The mean distance between two haplotypes, over all of those bases."""
    singletons: int
    """Minor alleles in one sample alone, which may have two copies if it is inbred."""
    lost_share: float
    """Of the differences. A steady population has a share 2f of them at minor allele frequencies under f."""
    linkage: float


def screen(genomes: Genomes, blocks: Sequence[Loci], *, accepted: bool) -> str | None:
    """A note for the results, if rare variants are missing but the analysis may go on."""
    if len(genomes.samples) < _FEWEST_SAMPLES:
        return None
    found = _spectrum(genomes, blocks[:: len(blocks) // _BLOCKS + 1])
    if found is None or found.singletons >= _LEAST_SINGLETONS * found.diversity:
        return None
    is_array = found.diversity < LEAST_DIVERSITY * found.bases
    cause, effect = (
        ("a genotyping array", "many times too young")
        if is_array
        else ("a frequency filter", f"about {found.lost_share:.0%} too young, and recent loci by more")
    )
    text = f"The genomes have next to no singletons, as from {cause}, which makes times {effect}."
    # Unlinked SNPs come from no genealogy, so their frequencies prove nothing.
    if not accepted and found.linkage > _LEAST_LINKAGE and (is_array or found.lost_share > _TOLERATED_LOSS):
        raise InputError(f"{text} Use the unfiltered calls, or set `accept_filtered: true` to go on.")
    return text


def _spectrum(genomes: Genomes, blocks: Sequence[Loci]) -> _Spectrum | None:
    """Among all the genomes' samples: a few of them may have singletons that are common in the rest."""
    samples = np.arange(0, len(genomes.samples), len(genomes.samples) // _MOST_SAMPLES + 1)
    pieces, bases = [], 0
    for block in blocks:
        start, end = block.span
        end = start + (end - start) * _RECORDS // max(genomes.site_count(block.contig, start, end), _RECORDS)
        pieces.append(genomes.read(block.contig, start, end, samples).calls)
        bases += end - start
    calls = np.concatenate(pieces)
    other, called = (
        flags[:, ::2].view(np.int8) + flags[:, 1::2].view(np.int8) for flags in (calls > 0, calls >= 0)
    )
    frequency = other.sum(axis=1) / np.maximum(called.sum(axis=1), 1)
    diversity = float(2 * frequency @ (1 - frequency))
    if diversity < _FEWEST_DIFFERENCES:
        return None
    varies = (frequency > 0) & (frequency < 1)
    other, called, frequency = other[varies], called[varies], frequency[varies]
    holders = np.minimum(np.count_nonzero(other, axis=1), np.count_nonzero(called - other, axis=1))
    lowest = np.quantile(np.minimum(frequency, 1 - frequency), 0.02)
    scores = other - frequency[:, None].astype(np.float32) * called
    scores /= np.maximum(np.linalg.norm(scores, axis=1, keepdims=True), 1e-9)
    return _Spectrum(
        bases,
        diversity,
        int(np.count_nonzero(holders == 1)),
        max(2 * lowest - 1 / samples.size, 0),
        np.mean(np.einsum("ij,ij->i", scores[1:], scores[:-1]) ** 2) - 1 / (samples.size - 1),
    )
