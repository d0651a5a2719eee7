"""Pieces of contigs laid end to end, and the steps into which the decoder cuts them."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tmrca_dask.coalescent.decoding import Spans, Steps, exposure_classes
from tmrca_dask.core.intervals import Intervals

TILE_BP = 1_000
"""Pieces start and end on multiples of this, and call rates are given for each such tile."""
FULL_CALL_RATE = 255


@dataclass(frozen=True)
class Stretch:
    """Sequence that is decoded in one go. Positions are 0-based, and count from its start."""

    piece_edges: np.ndarray
    """Nothing links one piece to the next."""
    callable_starts: np.ndarray
    callable_ends: np.ndarray
    core_starts: np.ndarray
    """With `core_ends`, what belongs to no other stretch. The rest is here as a flank."""
    core_ends: np.ndarray
    map_positions: np.ndarray
    map_distances: np.ndarray
    """The genetic distance of each from the start, in bases of the mean rate."""
    locus_starts: np.ndarray
    locus_ends: np.ndarray
    locus_rates: np.ndarray
    """Multiples of the mutation rate, which is 1 between loci."""

    @cached_property
    def callable(self) -> Intervals:
        return Intervals(self.callable_starts, self.callable_ends)


class PairSequence(NamedTuple):
    """What one pair of haplotypes shows in a stretch."""

    gaps: np.ndarray
    """From one difference to the next, the first being its own position."""
    hidden_starts: np.ndarray = np.empty(0, np.int64)
    """With `hidden_ends`, callable bases of the stretch that are not callable in this pair."""
    hidden_ends: np.ndarray = np.empty(0, np.int64)
    call_rate: np.ndarray | None = None
    """uint8: the share of each tile's remaining bases that were seen, out of `FULL_CALL_RATE`."""

    def callable(self, stretch: Stretch) -> Intervals:
        return stretch.callable - Intervals(self.hidden_starts, self.hidden_ends)

    def seen_up_to(self, stretch: Stretch, positions: np.ndarray) -> np.ndarray:
        """The bases before each position at which the pair was seen to be alike or to differ."""
        bases = self.callable(stretch)
        if self.call_rate is None:
            return bases.bases_up_to(positions)
        before = bases.bases_up_to(np.arange(self.call_rate.size + 1) * TILE_BP)
        seen = np.append(0, np.cumsum(np.diff(before) * (self.call_rate / FULL_CALL_RATE)))
        return np.interp(bases.bases_up_to(positions), before, seen)

    def at_loci(self, stretch: Stretch) -> tuple[np.ndarray, np.ndarray]:
        """Each locus's differences, and its seen bases times its rate."""
        ends = np.array([stretch.locus_starts, stretch.locus_ends])
        counts, bases = (
            np.cumsum(self.gaps, dtype=np.int64).searchsorted(ends),
            self.seen_up_to(stretch, ends),
        )
        return counts[1] - counts[0], (bases[1] - bases[0]) * stretch.locus_rates


class Lattice:
    """Steps that are each as long on the genetic map as `step_bp` bases of the mean rate."""

    def __init__(self, stretch: Stretch, step_bp: float) -> None:
        self.stretch, self.step_bp = stretch, step_bp
        ends = np.interp(stretch.piece_edges, stretch.map_positions, stretch.map_distances)
        counts = np.maximum(np.ceil(np.diff(ends) / step_bp - 1e-6), 1).astype(np.int64)
        piece = np.repeat(np.arange(counts.size), counts)
        rank = np.arange(piece.size) - (np.cumsum(counts) - counts)[piece]
        starts = np.interp(ends[piece] + rank * step_bp, stretch.map_distances, stretch.map_positions)
        self.edges = np.append(np.rint(starts).astype(np.int64), stretch.piece_edges[-1])
        self.fresh = rank == 0

    @cached_property
    def spans(self) -> Spans:
        return Spans.over(self.edges, self.stretch.locus_starts, self.stretch.locus_ends)

    def steps(self, pair: PairSequence) -> Steps:
        classes = self._shared_classes
        if pair.hidden_starts.size or pair.call_rate is not None:
            classes = exposure_classes(self._exposure(pair))
        return Steps.of(self.edges, pair.gaps, classes, self.fresh)

    def core_steps(self, pair: PairSequence) -> Steps:
        steps = self.steps(pair)
        return Steps(steps.codes[self._core], self._core_fresh)

    @cached_property
    def _core(self) -> np.ndarray:
        return Intervals(self.stretch.core_starts, self.stretch.core_ends).contains(self.edges[:-1] + 1)

    @cached_property
    def _core_fresh(self) -> np.ndarray:
        return (self.fresh | ~np.roll(self._core, 1))[self._core]

    @cached_property
    def _shared_classes(self) -> np.ndarray:
        return exposure_classes(self._exposure(PairSequence(np.empty(0))))

    def _exposure(self, pair: PairSequence) -> np.ndarray:
        """Each step's, over that of `step_bp` callable bases."""
        if (self.stretch.locus_rates == 1).all():
            return np.diff(pair.seen_up_to(self.stretch, self.edges)) / self.step_bp
        cuts, rates, first_cut = self._slices
        summed = np.append(0, np.cumsum(np.diff(pair.seen_up_to(self.stretch, cuts)) * rates))
        return np.diff(summed[first_cut]) / self.step_bp

    @cached_property
    def _slices(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The edges of all steps and loci; the mutation rate between them; each step's first edge."""
        starts, ends, rates = self.stretch.locus_starts, self.stretch.locus_ends, self.stretch.locus_rates
        cuts = np.unique(np.concatenate([self.edges, starts, ends]))
        opens, closes = np.searchsorted(cuts, starts), np.searchsorted(cuts, ends)
        loci, excess = (
            np.cumsum(np.bincount(opens, each, cuts.size) - np.bincount(closes, each, cuts.size))[:-1]
            for each in (None, rates - 1)
        )
        # Where loci overlap, their rates are averaged.
        return cuts, 1 + excess / np.maximum(loci, 1), np.searchsorted(cuts, self.edges)
