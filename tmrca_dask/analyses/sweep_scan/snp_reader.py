"""One population's SNPs in one segment of a contig, as a worker reads them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import pairwise

import numpy as np

from tmrca_dask.analyses.sweep_scan.model.blocks import Comparison, Pieces
from tmrca_dask.analyses.sweep_scan.model.candidates import Alleles
from tmrca_dask.analyses.sweep_scan.model.fine_mapping import FIXED_FREQUENCY
from tmrca_dask.analyses.sweep_scan.model.sites import Ruler, Sites, concatenated, forget_phase
from tmrca_dask.core.intervals import Intervals
from tmrca_dask.genotypes.genomes import ABSENT, Genomes, Window

PIECE_CALLS = 40_000_000
"""So many are read at a time, which bounds a worker's memory whatever the number of samples."""


@dataclass(frozen=True, eq=False)
class Segment:
    """What all populations share of it."""

    genomes: Genomes
    contig: str
    start: int
    end: int
    ruler: Ruler
    callable: Intervals
    records: int
    """Roughly how many the genomes have here."""


@dataclass(frozen=True, eq=False)
class SnpReader:
    """A segment of some samples: a population's, and then those of any references."""

    segment: Segment
    groups: Sequence[np.ndarray]
    own_masks: list[Intervals] | None
    """Each sample's callable bases, where they differ."""
    phase_holds: bool
    """False where it does only within short phase sets."""

    def pieces(self) -> Pieces:
        readers = [partial(self._sites, *ends) for ends in self._ranges()]
        return readers if len(readers) > 1 else [cache(readers[0])]

    def read(self) -> Sites:
        return concatenated([read() for read in self.pieces()])

    def joint(self) -> Comparison:
        return Comparison(self.read(), np.cumsum([0, *(2 * len(group) for group in self.groups)]).tolist())

    def fixed_alleles(self) -> Alleles:
        """Those that nearly all of the population has, and that may be new: derived, or else ALT, or else
        rare in the reference."""
        parts, count = [], 2 * len(self.groups[0])
        for ends in self._ranges():
            window = self._window(*ends)
            rows = np.arange(len(window.position))
            own, other = (
                np.column_stack([(calls == code).sum(axis=1) for code in range(4)])
                for calls in np.hsplit(window.calls, [count])
            )
            code = own.argmax(axis=1)
            with np.errstate(invalid="ignore"):
                frequency, abroad = (each[rows, code] / each.sum(axis=1) for each in (own, other))
            known = window.ancestral >= 0
            new = np.where(known, code != window.ancestral, (code > 0) | (abroad < 0.5))
            found = window.position, window.bases[rows, code], np.where(known, 1.0, np.nan), frequency, abroad
            parts.append([each[new & (frequency >= FIXED_FREQUENCY)] for each in found])
        return Alleles(*map(np.concatenate, zip(*parts, strict=True)))

    def _ranges(self) -> Iterator[tuple[int, int]]:
        segment = self.segment
        count = math.ceil(2 * sum(map(len, self.groups)) * segment.records / PIECE_CALLS) or 1
        return pairwise(np.linspace(segment.start, segment.end, count + 1).astype(int).tolist())

    def _window(self, start: int, end: int) -> Window:
        segment = self.segment
        masked = segment.callable.total_bp < segment.end - segment.start
        within = segment.callable.clip(start, end) if masked else None
        return segment.genomes.read(
            segment.contig, start, end, np.concatenate(self.groups), within, self.own_masks
        )

    def _sites(self, start: int, end: int) -> Sites:
        window = self._window(start, end)
        rows, position, bases, ancestral, alleles = window.biallelic(phased=False)
        flipped = np.flatnonzero(ancestral == 1)
        alleles[flipped] ^= alleles[flipped] >= 0
        bases[flipped] = bases[flipped, ::-1]
        if alleles.min(initial=0) < 0:
            np.copyto(alleles, ABSENT, where=window.calls[rows] == ABSENT)
        if not self.phase_holds:
            forget_phase(alleles)
        elif window.lacks_phase:
            forget_phase(alleles, window.unphased[rows])
        return Sites(position, alleles, bases, ancestral >= 0, self.segment.ruler.places_at(position))
