"""All the sequence from which the linked model learns and decodes, cut into regions for the workers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tmrca_dask.analyses.locus_tmrca.model.lattice import TILE_BP, Stretch
from tmrca_dask.analyses.locus_tmrca.tiling import STRETCH_BP, ContigLoci
from tmrca_dask.analyses.study import Settings
from tmrca_dask.core.contigs import contig_key
from tmrca_dask.core.intervals import Intervals
from tmrca_dask.inputs.maps import MapWindow

_MARGIN_BP = 500_000
"""Regions of one contig overlap by twice this, so that a locus at the edge of one still has its flank."""
_UNLINKED_GAP_BP = 200_000
"""A longer run of bases that are not callable is not stepped through: its two sides count as unlinked."""
_MOST_PIECES = 500
_EVEN_SHARE = 0.1
"""Of all recombination, taken to fall evenly whatever the map says. No map has every cold stretch right."""


class Piece(NamedTuple):
    """Part of a contig."""

    contig: str
    start: int
    end: int
    callable: Intervals
    core: Intervals
    loci: ContigLoci


@dataclass(frozen=True)
class FlankedRegion:
    pieces: Sequence[Piece]
    stretch: Stretch
    """The pieces, end to end."""

    @cached_property
    def place(self) -> str:
        first, last = self.pieces[0], self.pieces[-1]
        return f"{contig_key(first.contig)}:{first.start}-{contig_key(last.contig)}:{last.end}"

    @property
    def length_bp(self) -> int:
        return int(self.stretch.piece_edges[-1])


class Flanks(NamedTuple):
    """Of one set of chromosomes. Its regions hold its loci in their order."""

    regions: Sequence[FlankedRegion]
    recombination_rate: float | None
    """The mean of what the job gives."""

    @property
    def length_bp(self) -> int:
        return sum(region.length_bp for region in self.regions)

    @property
    def callable_bp(self) -> int:
        return sum(
            (piece.callable & piece.core).total_bp for region in self.regions for piece in region.pieces
        )


def lay_out(
    settings: Settings, callable_bases: Mapping[str, Intervals], loci: Mapping[str, ContigLoci]
) -> Flanks:
    """Both are by contig."""
    batches: list[list[Piece]] = []
    room = 0
    for contig, bases in callable_bases.items():
        for pieces in _pieces(bases, loci.get(contig, ContigLoci.none(contig))):
            length = sum(piece.end - piece.start for piece in pieces)
            if length > room or len(batches[-1]) >= _MOST_PIECES:
                batches.append([])
                room = STRETCH_BP
            batches[-1] += pieces
            room -= length

    given = settings.recombination
    maps = [
        [given.window(*piece[:3]) if given and given.covers(piece.contig) else None for piece in pieces]
        for pieces in batches
    ]
    known = [window for windows in maps for window in windows if window]
    morgans = sum(float(window.distances[-1]) for window in known)
    rate = morgans / sum(int(np.ptp(window.positions)) for window in known) if morgans else None
    if rate is None or settings.average_recombination:
        maps = [[None] * len(pieces) for pieces in batches]
    regions = [
        FlankedRegion(each, _stretch(each, own, rate or 1.0)) for each, own in zip(batches, maps, strict=True)
    ]
    return Flanks(regions, rate)


def _pieces(bases: Intervals, loci: ContigLoci) -> Iterator[list[Piece]]:
    """For each step of the lattice on which the loci's blocks are cut too."""
    if not len(bases):
        return
    wanted = bases | loci.bases
    joined = Intervals(wanted.starts // TILE_BP * TILE_BP, _tile_end(wanted.ends) + _UNLINKED_GAP_BP)
    linked = Intervals(joined.starts, joined.ends - _UNLINKED_GAP_BP)
    cores = {
        step for start, end in linked for step in range(start // STRETCH_BP, (end - 1) // STRETCH_BP + 1)
    }
    for step in sorted(cores):
        low, high = step * STRETCH_BP, (step + 1) * STRETCH_BP
        own = loci[slice(*np.searchsorted(loci.starts, [low, high]))]
        yield [
            Piece(
                loci.contig,
                start,
                end,
                bases.clip(start, end),
                Intervals(max(start, low), min(end, high)),
                own[slice(*np.searchsorted(own.starts, [start, end]))],
            )
            for start, end in linked.clip(
                low - _MARGIN_BP, _tile_end(own.ends.max(initial=high)) + _MARGIN_BP
            )
            if start < high and end > low
        ]


def _tile_end(position: np.ndarray) -> np.ndarray:
    return -(-position // TILE_BP) * TILE_BP


def _stretch(pieces: Sequence[Piece], maps: Sequence[MapWindow | None], mean_rate: float) -> Stretch:
    edges = np.cumsum([0, *(piece.end - piece.start for piece in pieces)])
    shifts = edges[:-1] - [piece.start for piece in pieces]

    def joined(positions: Sequence[np.ndarray]) -> np.ndarray:
        return np.concatenate([each + shift for each, shift in zip(positions, shifts, strict=True)])

    knots = [
        each.positions if each else np.array(piece[1:3]) for piece, each in zip(pieces, maps, strict=True)
    ]
    lengths = [
        _EVEN_SHARE * np.diff(at) + (1 - _EVEN_SHARE) * np.diff(each.distances) / mean_rate
        if each
        else np.diff(at)
        for at, each in zip(knots, maps, strict=True)
    ]
    return Stretch(
        edges,
        joined([piece.callable.starts for piece in pieces]),
        joined([piece.callable.ends for piece in pieces]),
        joined([piece.core.starts for piece in pieces]),
        joined([piece.core.ends for piece in pieces]),
        np.append(0, joined([at[1:] for at in knots])),
        np.append(0.0, np.cumsum(np.concatenate(lengths))),
        joined([piece.loci.starts for piece in pieces]),
        joined([piece.loci.ends for piece in pieces]),
        np.concatenate([piece.loci.rates for piece in pieces]),
    )
