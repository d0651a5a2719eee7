"""Refuses genomes that list only their common variants: the rest are differences that no locus can show."""

from collections.abc import Sequence

import numpy as np

from tmrca_dask.analyses.locus_tmrca.tiling import Loci
from tmrca_dask.core.errors import InputError
from tmrca_dask.genotypes.genomes import Genomes
from tmrca_dask.genotypes.window_kernels import allele_counts, two_allele_sites

LEAST_DIVERSITY = 1e-4
"""Differences for each base between two haplotypes. Human genomes have seven times as many, or more."""
_LEAST_SINGLETONS = 0.1
"""As a share of the mean distance between haplotypes, which they equal at constant size."""
_TOLERATED_LOSS = 0.03
_LEAST_LINKAGE = 0.05
"""Mean r squared of neighbouring SNPs, beyond chance."""
_FEWEST_SAMPLES, _MOST_SAMPLES = 10, 300
_BLOCKS, _RECORDS = 3, 1_500
_FEWEST_DIFFERENCES = 20


def screen(genomes: Genomes, blocks: Sequence[Loci], *, accepted: bool) -> str | None:
    """A note for the results, if rare variants are missing but the analysis may go on."""
    if len(genomes.samples) < _FEWEST_SAMPLES:
        return None
    calls, bases = _some_calls(genomes, blocks[:: len(blocks) // _BLOCKS + 1])
    counts = allele_counts(calls)
    frequency = counts[:, 1] / counts.sum(axis=1)
    diversity = 2 * frequency @ (1 - frequency)
    # An inbred sample has two copies of an allele that is its alone.
    doubles = np.flatnonzero(counts.min(axis=1) == 2)
    is_minor = calls[doubles] == counts[doubles].argmin(axis=1)[:, None]
    singletons = np.sum(counts.min(axis=1) == 1) + np.sum(is_minor[:, ::2] & is_minor[:, 1::2])
    if diversity < _FEWEST_DIFFERENCES or singletons >= _LEAST_SINGLETONS * diversity:
        return None

    # A steady population has a share 2f of its differences at minor allele frequencies under f.
    lost_share = max(2 * (np.quantile(np.minimum(frequency, 1 - frequency), 0.02) - 1 / calls.shape[1]), 0)
    is_array = diversity < LEAST_DIVERSITY * bases
    cause, effect = (
        ("a genotyping array", "many times too young")
        if is_array
        else ("a frequency filter", f"at least {lost_share:.0%} too young, and recent loci by more")
    )
    text = f"The genomes have next to no singletons, as from {cause}, which makes times {effect}."
    # Unlinked SNPs come from no genealogy, so their frequencies prove nothing.
    if not accepted and (is_array or lost_share > _TOLERATED_LOSS) and _is_linked(calls, frequency):
        raise InputError(f"{text} Use the unfiltered calls, or set `accept_filtered: true` to go on.")
    return text


def _some_calls(genomes: Genomes, blocks: Sequence[Loci]) -> tuple[np.ndarray, int]:
    """Biallelic calls, and the bases that they span. Of all samples: a few have singletons in any file."""
    samples = np.arange(0, len(genomes.samples), len(genomes.samples) // _MOST_SAMPLES + 1)
    pieces, bases = [], 0
    for block in blocks:
        start, end = block.span
        end = start + (end - start) * _RECORDS // max(genomes.site_count(block.contig, start, end), _RECORDS)
        pieces.append(two_allele_sites(genomes.read(block.contig, start, end, samples).calls)[2])
        bases += end - start
    return np.concatenate(pieces), bases


def _is_linked(calls: np.ndarray, frequency: np.ndarray) -> bool:
    """By genotypes, which need no phase."""
    centred = (calls - frequency[:, None]) * (calls >= 0)
    scores = centred[:, ::2] + centred[:, 1::2]
    scores /= np.maximum(np.linalg.norm(scores, axis=1, keepdims=True), 1e-9)
    squares = np.sum(scores[1:] * scores[:-1], axis=1) ** 2
    return bool(squares.mean() > 1 / (scores.shape[1] - 1) + _LEAST_LINKAGE)
