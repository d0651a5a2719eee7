"""Every SNP in some regions."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tmrca_dask.core.contigs import named_contigs
from tmrca_dask.core.intervals import Intervals
from tmrca_dask.genotypes.genomes import Genomes
from tmrca_dask.genotypes.sources import Needs
from tmrca_dask.genotypes.window import Window
from tmrca_dask.genotypes.window_kernels import allele_counts
from tmrca_dask.inputs.region_spellings import parse_region

_STRETCH_BP = 1_000_000
_CALLS_AT_ONCE = 20_000_000


def region_needs(regions: Sequence[str], flank_bp: int) -> Needs:
    parsed = map(parse_region, regions)
    return Needs([(contig, max(start - flank_bp, 0), end + flank_bp) for contig, start, end in parsed])


class Snps(NamedTuple):
    """Those of one stretch."""

    contig: str
    position: np.ndarray
    allele: np.ndarray
    """str[sites]: the derived one where INFO/AA names one of the two, else ALT."""
    ancestral: np.ndarray
    """str[sites], and empty where it is not known."""
    frequency: np.ndarray
    """Of `allele`."""


def region_snps(
    genomes: Genomes,
    regions: Sequence[str],
    samples: np.ndarray,
    min_frequency: float,
    callable_bases: Callable[[str, int, int], Intervals],
) -> Iterator[Snps]:
    """The callable SNPs with two alleles in these samples, the rarer at `min_frequency` or more, in order.

    No stretch crosses a multiple of a megabase.
    """
    wanted: dict[str, Intervals] = {}
    for name, start, end in map(parse_region, regions):
        (contig,) = named_contigs([name], genomes.contigs, "variants.region")
        wanted[contig] = wanted.get(contig, Intervals()) | Intervals(start, end).clip(*genomes.extent(contig))
    for contig in filter(wanted.__contains__, genomes.contigs):
        stretches = {
            at for start, end in wanted[contig] for at in range(start - start % _STRETCH_BP, end, _STRETCH_BP)
        }
        for start in sorted(stretches):
            pieces = [
                _frequent(genomes.read(contig, *span, samples, callable_bases(contig, *span)), min_frequency)
                for ends in wanted[contig].clip(start, start + _STRETCH_BP)
                for span in _spans(*ends, genomes.site_count(contig, *ends) * len(samples))
            ]
            found = Snps(contig, *map(np.concatenate, zip(*pieces, strict=True)))
            if len(found.position):
                yield found


def _spans(start: int, end: int, calls: int) -> Iterator[tuple[int, int]]:
    return pairwise(np.linspace(start, end, calls // _CALLS_AT_ONCE + 2).astype(int).tolist())


def _frequent(window: Window, min_frequency: float) -> tuple[np.ndarray, ...]:
    _, position, bases, ancestral, calls = window.biallelic(phased=False)
    counts = allele_counts(calls)
    rows = np.flatnonzero(counts.min(axis=1) >= min_frequency * counts.sum(axis=1) - 1e-9)
    code, bases = (ancestral[rows] != 1).astype(int), bases.astype(str)
    known = np.where(ancestral[rows] >= 0, bases[rows, 1 - code], "")
    return position[rows], bases[rows, code], known, counts[rows, code] / counts[rows].sum(axis=1)
