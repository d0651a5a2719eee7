"""Regions as people write them, and every SNP in them."""

import re
from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import Annotated, NamedTuple

import numpy as np
from pydantic import AfterValidator

from tmrca_dask.core.contigs import named_contigs
from tmrca_dask.core.errors import InputError
from tmrca_dask.core.intervals import MAX_POSITION, Intervals
from tmrca_dask.core.messages import quoted
from tmrca_dask.genotypes.genomes import Genomes
from tmrca_dask.genotypes.sources import Needs
from tmrca_dask.genotypes.window import Window
from tmrca_dask.genotypes.window_kernels import allele_counts

_PLACE = r"(\d[\d,_]*(?:\.\d+)?(?:e\+?\d\d?)?) ?([km])?(?:bp?)?"
_REGION = re.compile(rf"([^\s:]+)(?:[: ]+{_PLACE} ?(?:[-\u2013: ]|\.\.) ?{_PLACE})?", re.IGNORECASE)
_UNITS = {"": 1, "k": 1_000, "m": 1_000_000}
_STRETCH_BP = 1_000_000
_CALLS_AT_ONCE = 20_000_000


class Region(NamedTuple):
    contig: str
    start: int
    """0-based and half-open, though written 1-based with both ends."""
    end: int


def parse_region(text: str) -> Region:
    if not (found := _REGION.fullmatch(text.strip())):
        raise InputError(f"{quoted(text)} is not a region. Write a contig, or as in 21:40000000-41000000.")
    contig, first, first_unit, last, last_unit = found.groups("")
    if not first:
        return Region(contig, 0, MAX_POSITION)
    ends = [float(re.sub("[,_]", "", number)) for number in (first, last)]
    # 40-41Mb gives its unit once.
    first_unit = first_unit or (last_unit if ends[0] <= ends[1] else "")
    start, end = round(ends[0] * _UNITS[first_unit.lower()]), round(ends[1] * _UNITS[last_unit.lower()])
    if not start <= end <= MAX_POSITION or (not last_unit and ends[1] % 1):
        raise InputError(f"The region {quoted(text)} must run from one whole position to a later one.")
    return Region(contig, max(start - 1, 0), end)


def _checked(text: str) -> str:
    try:
        parse_region(text)
    except InputError as error:
        raise ValueError(str(error)) from None
    return text


RegionText = Annotated[str, AfterValidator(_checked)]
"""A field type, so that a region which is misspelled in a job is reported with its line."""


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
