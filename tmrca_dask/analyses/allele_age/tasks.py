"""What a worker does for one unit: read the haplotypes, and date a replicate of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from tmrca_dask.analyses.allele_age.estimate import LATER_ESS, Locus, Rates, Reach, date_replicate
from tmrca_dask.analyses.allele_age.model.hmm.phase import NO_PARTNER
from tmrca_dask.analyses.allele_age.model.hmm.sides import Region
from tmrca_dask.analyses.allele_age.params import Method
from tmrca_dask.analyses.allele_age.pooling import pool
from tmrca_dask.analyses.allele_age.tables import REPLICATES
from tmrca_dask.analyses.contract import Result
from tmrca_dask.core.errors import Skip
from tmrca_dask.core.intervals import Intervals
from tmrca_dask.genotypes.genomes import ABSENT, MISSING, Genomes, Window
from tmrca_dask.genotypes.window_kernels import segregating
from tmrca_dask.inputs.maps import MapWindow
from tmrca_dask.inputs.variants import Site

_COLUMNS = {column.name for column in REPLICATES.columns}


@dataclass(frozen=True)
class Cohort:
    """The samples that are read to date alleles in one population."""

    samples: np.ndarray
    """Sorted sample indices. The next two say which of them are in the population and in the reference."""
    in_population: np.ndarray
    in_reference: np.ndarray
    fingerprint: str


@dataclass(frozen=True)
class Place:
    """A site, and the side files' parts for the widest window round it."""

    site: Site
    start: int
    end: int
    map: MapWindow
    callable: Intervals


@dataclass(frozen=True)
class Setup:
    genomes: Genomes
    method: Method
    rates: Rates
    average_recombination: bool
    site_uncertain: bool


@dataclass(frozen=True)
class Group:
    """The replicates of one variant in one population."""

    identity: str
    setup: Setup = field(compare=False)
    place: Place = field(compare=False)
    cohort: Cohort = field(compare=False)
    own_masks: Sequence[Intervals] | None = field(compare=False)
    """Where each of the cohort's samples has a mask of its own."""


class Task(NamedTuple):
    group: Group
    replicate: int


def compute(task: Task, rng: np.random.Generator) -> Result:
    locus, reader = _open(task.group)
    result = date_replicate(locus, task.replicate, rng)
    tracts = result["tracts"]
    sample, slot = np.divmod(tracts.pop("column"), 2)
    tracts |= {
        "sample": task.group.cohort.samples[sample].astype(np.int32),
        "haplotype": slot.astype(np.int8),
    }
    if ancestor := result.get("ancestor"):
        ancestor["base"] = reader.bases(ancestor["offset"], ancestor.pop("code"))
    return result | {"row": _replicate_row(result)}


def _replicate_row(result: Result) -> dict[str, Any]:
    """Its numbers in the `replicates` table. Made here, as there are many workers and one driver."""
    return {name: value for name, value in pool([result], LATER_ESS).items() if name in _COLUMNS} | {
        "draws": result["star"].size,
        "carriers": len(result["tracts"]["sample"]),
        "panel": result["panel"],
        "sites": result["sites"],
        "phase_switches": result.get("switches"),
    }


@lru_cache(maxsize=1)
def _open(group: Group) -> tuple[Locus, "_Reader"]:
    setup, place, cohort = group.setup, group.place, group.cohort
    contig, position, allele, _ = place.site
    if place.callable.total_bp == 0:
        raise Skip("the mask leaves no base of the window")
    alleles = setup.genomes.carriers(contig, position, allele, cohort.samples)
    partner = np.arange(len(alleles)) ^ 1
    reader = _Reader(group, alleles)
    locus = Locus(
        reader.read,
        (position - place.start - 1, place.end - position),
        alleles,
        np.repeat(cohort.in_population, 2),
        np.repeat(cohort.in_reference, 2),
        np.where(alleles[partner] == ABSENT, NO_PARTNER, partner),
        setup.method,
        setup.rates,
        setup.site_uncertain,
    )
    return locus, reader


class _Reader:
    def __init__(self, group: Group, alleles: np.ndarray) -> None:
        self._group = group
        self._carriers = np.flatnonzero((alleles == 1) & np.repeat(group.cohort.in_population, 2))
        self._offset_bp, self._bases = np.empty(0, np.int64), np.empty((0, 4), "S1")

    def bases(self, offset_bp: np.ndarray, codes: np.ndarray) -> np.ndarray:
        """The ASCII letters of these alleles, in the region that was last read."""
        return self._bases[np.searchsorted(self._offset_bp, offset_bp), codes].view(np.uint8)

    def read(self, reach: Reach) -> Region:
        group, place = self._group, self._group.place
        centre = place.site.position
        start, end = max(centre - 1 - reach[0], 0), centre + reach[1]
        window = group.setup.genomes.read(place.site.contig, start, end, group.cohort.samples)
        rows = segregating(window.phased_calls)
        rows = rows[place.callable.contains(window.position[rows]) & (window.position[rows] != centre)]
        position, calls = window.position[rows], window.phased_calls[rows]
        self._offset_bp, self._bases = position - centre, window.bases[rows]
        own = self._own_bases(window)
        if own is None:
            callable_bp = _from_centre(place.callable, position, centre)
        else:
            callable_bp = self._apply_own_bases(
                own, calls, position, counts_missing=window.called is not None
            )
        morgans = self._morgans(position, start, end)
        return Region(calls, self._offset_bp, morgans, callable_bp, allows_for_missing=own is not None)

    def _morgans(self, position: np.ndarray, start: int, end: int) -> np.ndarray:
        place = self._group.place
        start, end = max(start, place.start), min(end, place.end)
        first, centre, last = place.map.morgans([start, place.site.position, end])
        if last <= first:
            raise Skip("the genetic map is flat across the window: widen it, or give a `recombination.rate`")
        if self._group.setup.average_recombination:
            return (position - place.site.position) * ((last - first) / (end - start))
        return place.map.morgans(position) - centre

    def _own_bases(self, window: Window) -> Sequence[Intervals] | None:
        masks = self._group.own_masks
        if masks is None or window.called is None:
            return masks or window.called
        return [mask & called for mask, called in zip(masks, window.called, strict=True)]

    def _apply_own_bases(
        self, own: Sequence[Intervals], calls: np.ndarray, position: np.ndarray, counts_missing: bool
    ) -> np.ndarray:
        """Hide the calls outside each sample's own bases, and return the carriers' mean callable distance."""
        place = self._group.place
        inside = np.stack([bases.contains(position) for bases in own], axis=1).repeat(2, axis=1)
        calls[~inside] = MISSING
        distance = np.zeros(len(position))
        for sample, copies in zip(*np.unique(self._carriers // 2, return_counts=True), strict=True):
            distance += copies * _from_centre(own[sample] & place.callable, position, place.site.position)
        distance /= len(self._carriers)
        if counts_missing:
            return distance
        called = np.count_nonzero(calls[:, self._carriers] >= 0)
        return distance * called / max(int(inside[:, self._carriers].sum()), 1)


def _from_centre(bases: Intervals, position: np.ndarray, centre: int) -> np.ndarray:
    return (bases.bases_up_to(position) - bases.bases_up_to(centre)).astype(float)
