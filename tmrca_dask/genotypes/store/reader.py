"""Windows from a track."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from tmrca_dask.core.identity import digest
from tmrca_dask.core.intervals import Intervals
from tmrca_dask.genotypes.parse.records import Kind
from tmrca_dask.genotypes.store import kernels
from tmrca_dask.genotypes.store.chunks import Columns
from tmrca_dask.genotypes.store.handle import Store, cache
from tmrca_dask.genotypes.store.kernels import HAS_ABSENT, HAS_MISSING, HAS_UNPHASED
from tmrca_dask.genotypes.store.track import RowSlice, Track
from tmrca_dask.genotypes.window import ABSENT, MISSING, Window


class _Fetch(NamedTuple):
    """Records of one chunk, and the rows that they go to."""

    store: Store
    chunk: int
    rows: np.ndarray
    out_rows: np.ndarray


class Plan(NamedTuple):
    """What reading a range takes, whichever the samples."""

    position: np.ndarray
    bases: np.ndarray
    ancestral: np.ndarray
    fetches: Sequence[_Fetch]
    unphased_fetches: Sequence[_Fetch]
    out_rows: int
    """One for each site, then one for each further record of a site."""
    joins: tuple[np.ndarray, np.ndarray, np.ndarray]
    flags: int


class Selection:
    """Some samples by name, and where each store keeps them."""

    def __init__(self, names: Sequence[str], unphased_names: Sequence[str]) -> None:
        self.names = names
        self.unphased = np.flatnonzero(np.isin(names, unphased_names) if unphased_names else ())
        self.nbytes = 400 * len(names) + 50_000
        self._places: dict[tuple[str, int, int], tuple[list[tuple[int, Columns]], np.ndarray]] = {}

    def places(self, store: Store, phase: bool) -> tuple[list[tuple[int, Columns]], np.ndarray]:
        """The columns to take from each chunk that has any, and the slots of samples that the store lacks."""
        catalog = store.catalog()
        order, column_of = cache.get((store.epoch, store.url, "columns"), lambda: _columns(catalog.samples))
        slots = 1 if phase else 2
        width = slots * catalog.grid.chunk_samples
        key = order, slots, width
        if key not in self._places:
            columns = np.array([column_of.get(name, -1) for name in self.names], np.int64)
            columns = (slots * columns[:, None] + np.arange(slots)).ravel()
            chunks = columns // width
            found = []
            for chunk in sorted(set(chunks.tolist()) - {-1}):
                out = np.flatnonzero(chunks == chunk)
                found.append((chunk, Columns(width, columns[out] % width, out)))
            self._places[key] = found, np.flatnonzero(chunks < 0)
        return self._places[key]


@lru_cache(maxsize=4)
def _columns(samples: tuple[str, ...]) -> tuple[str, dict[str, int]]:
    """What stands for this order of samples, which most stores of a job share, and each one's column."""
    return digest(samples), {name: column for column, name in enumerate(samples)}


def plan_fetches(rows: RowSlice, records: np.ndarray, out_rows: np.ndarray) -> list[_Fetch]:
    """`records` are numbered within the row."""
    grid = rows.store.catalog().grid
    chunks = grid.row_records // grid.chunk_records
    edges = np.searchsorted(records, np.arange(chunks + 1) * grid.chunk_records).tolist()
    return [
        _Fetch(
            rows.store,
            rows.row * chunks + chunk,
            records[low:high] - chunk * grid.chunk_records,
            out_rows[low:high],
        )
        for chunk, (low, high) in enumerate(pairwise(edges))
        if high > low
    ]


def gather(fetches: Sequence[_Fetch], out_rows: int, selection: Selection, phase: bool = False) -> np.ndarray:
    """Calls as stored or, with `phase`, 1 for each call that lacks it."""
    out = np.zeros((out_rows, len(selection.names) * (1 if phase else 2)), np.int8)
    for store, chunk, rows, targets in fetches:
        places, lacking = selection.places(store, phase)
        for column, columns in places:
            store.copy(phase, (chunk, column), rows, targets, columns, out)
        if len(lacking) and not phase:
            out[np.ix_(targets, lacking)] = MISSING
    return out


def records_in(rows: RowSlice, start: int, end: int) -> np.ndarray:
    low, high = np.searchsorted(rows.table.position[rows.records], (start, end), "right") + rows.records.start
    return np.arange(low, high)


def plan_window(track: Track, start: int, end: int, within: Intervals | None) -> Plan:
    chosen: list[tuple[RowSlice, np.ndarray]] = []
    for rows in track.rows(start, end):
        records, sites = records_in(rows, start, end), rows.table
        if within is not None:
            records = records[within.contains(sites.position[records])]
        if track.lists_every_base:
            records = records[sites.kind[records] < Kind.REFERENCE]
        if len(records):
            chosen.append((rows, records))
    count = sum(len(records) for _, records in chosen)
    position = np.empty(count, np.int64)
    kind, ancestral, flags = np.empty((3, count), np.uint8)
    bases = np.zeros((count, max((rows.table.bases.shape[1] for rows, _ in chosen), default=2)), np.uint8)
    slices = [
        slice(*ends) for ends in pairwise(accumulate((len(records) for _, records in chosen), initial=0))
    ]
    for (rows, records), here in zip(chosen, slices, strict=True):
        sites = rows.table
        # A slice is many times faster than a list of rows.
        taken = slice(records[0], records[-1] + 1) if records[-1] - records[0] < len(records) else records
        position[here], kind[here] = sites.position[taken], sites.kind[taken]
        ancestral[here], flags[here] = sites.ancestral[taken], sites.flags[taken]
        bases[here, : sites.bases.shape[1]] = sites.bases[taken]
    out_row, joins, site_position, site_bases, site_ancestral = kernels.plan_sites(
        position, kind, bases, ancestral
    )
    used = out_row >= 0
    seen = int(np.bitwise_or.reduce(flags * used))
    fetches, unphased_fetches = [], []
    for (rows, records), here in zip(chosen, slices, strict=True):
        fetches += plan_fetches(rows, records[used[here]], out_row[here][used[here]])
        if seen & HAS_UNPHASED:
            loose = used[here] & (flags[here] & HAS_UNPHASED > 0)
            unphased_fetches += plan_fetches(rows, records[loose], out_row[here][loose])
    site_bases = site_bases.view("S1")
    return Plan(
        site_position, site_bases, site_ancestral, fetches, unphased_fetches, int(used.sum()), joins, seen
    )


def read_window(
    plan: Plan, selection: Selection, all_phased: bool, called: Sequence[Intervals] | None
) -> Window:
    calls = gather(plan.fetches, plan.out_rows, selection)
    unphased_fetches = () if all_phased else plan.unphased_fetches
    any_loose = bool(unphased_fetches or len(selection.unphased))
    loose = gather(unphased_fetches, plan.out_rows * any_loose, selection, phase=True).view(np.bool_)
    sites = len(plan.position)
    if len(plan.joins[0]):
        kernels.keep_heterozygous(calls, loose)
        kernels.join_records(calls, loose, *plan.joins)
    if plan.flags & HAS_ABSENT and plan.flags & HAS_MISSING:
        kernels.settle_ploidy(calls[:sites])
    if any_loose:
        kernels.keep_heterozygous(calls, loose)
        loose[:, selection.unphased] = calls[:, 2 * selection.unphased + 1] != ABSENT
    else:
        loose = np.broadcast_to(False, (sites, len(selection.names)))
    return Window(
        plan.position.copy(), plan.bases.copy(), plan.ancestral.copy(), calls[:sites], loose[:sites], called
    )


def called_bases(
    track: Track, start: int, end: int, within: Intervals | None, selection: Selection
) -> list[Intervals]:
    """For each sample, the bases that a record speaks for and that no missing call does."""
    covered = track.covered(start, end) if within is None else track.covered(start, end) & within
    lacking: list[list[Intervals]] = [[] for _ in selection.names]
    for rows in track.rows(start, end):
        sites, here = rows.table, rows.records
        starts, ends = sites.position[here] - 1, sites.position[here] + sites.span[here]
        wanted = (sites.kind[here] != Kind.FILTERED) & (
            covered.bases_up_to(ends) > covered.bases_up_to(starts)
        )
        if not len(selection.places(rows.store, False)[1]):
            wanted &= sites.flags[here] & HAS_MISSING > 0
        records = np.flatnonzero(wanted)
        calls = gather(
            plan_fetches(rows, records + here.start, np.arange(len(records))), len(records), selection
        )
        missing = np.ascontiguousarray(((calls[:, ::2] < 0) | (calls[:, 1::2] == MISSING)).T)
        for sample in np.flatnonzero(missing.any(axis=1)):
            gone = records[missing[sample]]
            lacking[sample].append(Intervals(starts[gone], ends[gone]))
    return [
        covered
        - Intervals(np.concatenate([gap.starts for gap in gaps]), np.concatenate([gap.ends for gap in gaps]))
        if gaps
        else covered
        for gaps in lacking
    ]
