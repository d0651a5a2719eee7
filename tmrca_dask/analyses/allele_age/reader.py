"""Reads the genotypes round a site from the genomes, with their places on the map and in callable bases."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from tmrca_dask.analyses.allele_age.locus import Reach
from tmrca_dask.analyses.allele_age.model.hmm.sides import Region
from tmrca_dask.core.errors import Skip
from tmrca_dask.core.intervals import Intervals
from tmrca_dask.genotypes.genomes import Genomes, Window
from tmrca_dask.genotypes.window_kernels import segregating
from tmrca_dask.inputs.maps import MapWindow


@dataclass(frozen=True)
class Place:
    """The side files' parts for the widest window round a position."""

    contig: str
    position: int
    start: int
    end: int
    map: MapWindow
    callable: Intervals
    first_flank_bp: int


class Reader:
    """Threads may share one: a region is never changed once it is read."""

    def __init__(
        self,
        genomes: Genomes,
        place: Place,
        samples: np.ndarray,
        own_masks: Sequence[Intervals] | None,
        copies: np.ndarray,
        *,
        phased: bool,
        average_recombination: bool,
        keeps_centre: bool = False,
    ) -> None:
        """`copies` is the weight of each sample's own bases in the callable distance."""
        self._genomes, self._place, self._samples, self._own_masks = genomes, place, samples, own_masks
        self._copies, self._phased, self._keeps_centre = copies, phased, keeps_centre
        self._average_recombination = average_recombination
        self._last = lru_cache(maxsize=1)(self._read)

    def __call__(self, people: np.ndarray, reach: Reach) -> Region:
        return self._last(people.astype(np.int64).tobytes(), reach)

    def _read(self, people_bytes: bytes, reach: Reach) -> Region:
        place, people = self._place, np.frombuffer(people_bytes, np.int64)
        centre = place.position
        start, end = max(centre - 1 - reach[0], place.start), min(centre + reach[1], place.end)
        masks = self._own_masks and [self._own_masks[person] for person in people]
        window = self._genomes.read(place.contig, start, end, self._samples[people], place.callable, masks)
        calls = window.phased_calls if self._phased else window.calls
        rows = segregating(calls)
        rows = rows if self._keeps_centre else rows[window.position[rows] != centre]
        position = window.position[rows]
        return Region(
            calls[rows],
            position - centre,
            self._morgans(position, start, end),
            self._callable_bp(window, rows, self._copies[people]),
            window.own_bases is not None,
            window.bases[rows],
        )

    def _morgans(self, position: np.ndarray, start: int, end: int) -> np.ndarray:
        place = self._place
        first, centre, last = place.map.morgans([start, place.position, end])
        if last <= first:
            raise Skip("the genetic map is flat across the window: widen it, or give a `recombination.rate`")
        if self._average_recombination:
            return (position - place.position) * ((last - first) / (end - start))
        return place.map.morgans(position) - centre

    def _callable_bp(self, window: Window, rows: np.ndarray, copies: np.ndarray) -> np.ndarray:
        """Where samples have bases of their own, the carriers' mean."""

        def from_centre(bases: Intervals) -> np.ndarray:
            return (
                bases.bases_up_to(window.position[rows]) - bases.bases_up_to(self._place.position)
            ).astype(float)

        if window.own_bases is None:
            return from_centre(window.callable)
        copies = copies if copies.any() else np.ones_like(copies)
        people = np.flatnonzero(copies).tolist()
        distance = (
            sum(copies[person] * from_centre(window.own_bases[person]) for person in people) / copies.sum()
        )
        if window.called is not None or not self._phased:
            return distance
        has_call = window.phased_calls[rows].reshape(len(rows), -1, 2).max(axis=2) >= 0
        return distance * (has_call @ copies).sum() / max((window.in_own_bases[rows] @ copies).sum(), 1)
