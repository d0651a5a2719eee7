"""The linked model's data: where each pair of a cohort differs in one region, and what it could not see."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from itertools import pairwise

import numpy as np

from tmrca_dask.analyses.contract import Result
from tmrca_dask.analyses.locus_tmrca.flanks import Piece
from tmrca_dask.analyses.locus_tmrca.model.lattice import FULL_CALL_RATE, TILE_BP, PairSequence, Stretch
from tmrca_dask.analyses.locus_tmrca.tasks.counts import call_rates, compact
from tmrca_dask.analyses.locus_tmrca.tasks.windows import Selection
from tmrca_dask.analyses.locus_tmrca.tiling import ContigLoci
from tmrca_dask.core.intervals import Intervals

_READ_BP = 2_000_000


@dataclass(frozen=True)
class DifferenceTask:
    selection: Selection
    pieces: Sequence[Piece]
    own_masks: Sequence[Sequence[Intervals] | None]
    """For each piece, each sample's."""


def keep_stretch(stretch: Stretch, rng: np.random.Generator) -> Result:
    """Masks and maps are large. Stored once, they need not travel with every cohort's fit."""
    return {field.name: getattr(stretch, field.name) for field in fields(stretch)}


def find_differences(task: DifferenceTask, rng: np.random.Generator) -> Result:
    """`pairs` has the fields of a `PairSequence` for each."""
    size, tiles = task.selection.size, sum(piece.end - piece.start for piece in task.pieces) // TILE_BP
    positions, owners = [np.empty(0, np.int64)], [np.empty(0, np.uint16)]
    hidden: list[list[np.ndarray]] = [[np.empty((2, 0), np.int64)] for _ in range(size)]
    call_rate = np.full((size, tiles), FULL_CALL_RATE, np.uint8)
    for contig, start, end, shift, bases, masks in _reads(task):
        window = task.selection.read(contig, start, end, bases, masks)
        # Each pair's two calls as one number. The sign bits mark calls that are missing.
        both = window.calls.view(np.uint16)
        site, owner = np.divmod(np.flatnonzero(((both >> 8) != (both & 0xFF)) & (both & 0x8080 == 0)), size)
        positions.append(window.position[site] + (shift - 1))
        owners.append(owner.astype(np.uint16))
        if window.own_bases is not None or window.callable.total_bp < bases.total_bp:
            for found, own in zip(hidden, window.own_bases or [window.callable] * size, strict=True):
                unseen = bases - own
                found.append(np.array([unseen.starts, unseen.ends]) + shift)
        if window.calls.min(initial=0) < 0:
            starts = np.arange(start, end, TILE_BP)
            rates = call_rates(
                task.selection, ContigLoci(contig, starts, starts + TILE_BP, np.ones(starts.size)), window
            )
            first = (start + shift) // TILE_BP
            call_rate[:, first : first + starts.size] = np.rint(rates.T * FULL_CALL_RATE)

    owner = np.concatenate(owners)
    ordered = np.concatenate(positions)[np.argsort(owner, kind="stable")]
    each = np.split(ordered, np.cumsum(np.bincount(owner, minlength=size))[:-1])
    return {
        "pairs": [
            PairSequence(
                compact(np.diff(own, prepend=0)),
                starts,
                ends,
                rates if rates.min() < FULL_CALL_RATE else None,
            )._asdict()
            for own, (starts, ends), rates in zip(each, map(np.hstack, hidden), call_rate, strict=True)
        ]
    }


def load_sequences(result: Result) -> list[PairSequence]:
    return [PairSequence(**pair) for pair in result["pairs"]]


def _reads(task: DifferenceTask) -> Iterator[tuple[str, int, int, int, Intervals, list[Intervals] | None]]:
    """Ranges small enough to hold, each with what turns its positions into the stretch's."""
    offset = 0
    for index, piece in enumerate(task.pieces):
        inner = range((piece.start // _READ_BP + 1) * _READ_BP, piece.end, _READ_BP)
        for start, end in pairwise([piece.start, *inner, piece.end]):
            masks = [mask.clip(start, end) for mask in task.own_masks[index] or ()]
            yield (
                piece.contig,
                start,
                end,
                offset - piece.start,
                piece.callable.clip(start, end),
                masks or None,
            )
        offset += piece.end - piece.start
