"""Windows from a track."""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from tmrca_dask.core.intervals import Intervals
from tmrca_dask.genotypes.parse.traits import Kind
from tmrca_dask.genotypes.store import kernels
from tmrca_dask.genotypes.store.gather import Fetch, SampleColumns, gather, gather_numbers, plan_fetches
from tmrca_dask.genotypes.store.kernels import HAS_ABSENT, HAS_MISSING, HAS_PHASE_SET, HAS_UNPHASED
from tmrca_dask.genotypes.store.rows import JoinedSnps, RecordTable
from tmrca_dask.genotypes.store.track import RowSlice, Track
from tmrca_dask.genotypes.window import ABSENT, MISSING, Window


class WindowPlan(NamedTuple):
    """What reading a range takes, whichever the samples."""

    position: np.ndarray
    bases: np.ndarray
    ancestral: np.ndarray
    fetches: Sequence[Fetch]
    unphased_fetches: Sequence[Fetch]
    out_rows: int
    """One for each site, then one for each further record of a site."""
    joins: tuple[np.ndarray, np.ndarray, np.ndarray]
    flags: int
    has_own_blocks: bool
    """Samples have reference blocks of their own, by FORMAT/LEN, and no call at the records within those."""


class _Chosen(NamedTuple):
    """Some entries of a row's table: its records, or the SNPs within them."""

    rows: RowSlice
    table: RecordTable | JoinedSnps
    entries: np.ndarray
    records: np.ndarray


def records_in(rows: RowSlice, start: int, end: int) -> np.ndarray:
    low, high = np.searchsorted(rows.table.position[rows.records], (start, end), "right") + rows.records.start
    return np.arange(low, high)


def _choose(track: Track, start: int, end: int, within: Intervals | None) -> Iterator[_Chosen]:
    for rows in track.rows(start, end):
        records, table, snps = records_in(rows, start, end), rows.table, rows.table.joined
        if within is not None:
            records = records[within.contains(table.position[records])]
        if track.lists_every_base:
            records = records[table.kind[records] < Kind.REFERENCE]
        if len(snps.record):
            records = records[table.kind[records] != Kind.JOINED]
        if len(records):
            yield _Chosen(rows, table, records, records)
        if len(snps.record):
            entries = np.arange(*np.searchsorted(snps.record, (rows.records.start, rows.records.stop)))
            wanted = Intervals(start, end) if within is None else within.clip(start, end)
            if len(entries := entries[wanted.contains(snps.position[entries])]):
                yield _Chosen(rows, snps, entries, snps.record[entries])


def _quickest(rising: np.ndarray) -> slice | np.ndarray:
    """A slice is many times faster than a list of rows."""
    return slice(rising[0], rising[-1] + 1) if rising[-1] - rising[0] < len(rising) else rising


def plan_window(track: Track, start: int, end: int, within: Intervals | None) -> WindowPlan:
    chosen = list(_choose(track, start, end, within))
    edges = list(accumulate((len(some.entries) for some in chosen), initial=0))
    position = np.empty(edges[-1], np.int64)
    kind, ancestral, flags = np.empty((3, edges[-1]), np.uint8)
    bases = np.zeros((edges[-1], max((some.table.bases.shape[1] for some in chosen), default=2)), np.uint8)
    slices = [slice(*ends) for ends in pairwise(edges)]
    for (rows, table, entries, records), here in zip(chosen, slices, strict=True):
        taken = _quickest(entries)
        position[here], ancestral[here] = table.position[taken], table.ancestral[taken]
        bases[here, : table.bases.shape[1]] = table.bases[taken]
        taken = taken if records is entries else records
        kind[here], flags[here] = rows.table.kind[taken], rows.table.flags[taken]
    is_sorted = all(some.records is some.entries for some in chosen)
    order = slice(None) if is_sorted else np.argsort(position, kind="stable")
    out_row = np.empty(edges[-1], np.int64)
    out_row[order], joins, site_position, site_bases, site_ancestral = kernels.plan_sites(
        position[order], kind[order], bases[order], ancestral[order]
    )
    used = out_row >= 0
    seen = int(np.bitwise_or.reduce(flags * used))
    fetches, unphased_fetches = [], []
    for (rows, _, _, records), here in zip(chosen, slices, strict=True):
        fetches += plan_fetches(rows, records[used[here]], out_row[here][used[here]])
        if seen & HAS_UNPHASED:
            loose = used[here] & (flags[here] & HAS_UNPHASED > 0)
            unphased_fetches += plan_fetches(rows, records[loose], out_row[here][loose])
    own_blocks = any("LEN" in some.rows.store.catalog().number_fields for some in chosen)
    site_bases = site_bases.view("S1")
    return WindowPlan(
        site_position,
        site_bases,
        site_ancestral,
        fetches,
        unphased_fetches,
        int(used.sum()),
        joins,
        seen,
        own_blocks,
    )


def read_window(
    plan: WindowPlan, selection: SampleColumns, all_phased: bool, called: Sequence[Intervals] | None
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
    if plan.has_own_blocks and called is not None:
        _fill_blocks(plan.position, calls[:sites], called)
    if any_loose:
        kernels.keep_heterozygous(calls, loose)
        loose[:, selection.unphased] = calls[:, 2 * selection.unphased + 1] != ABSENT
    else:
        loose = np.broadcast_to(False, (sites, len(selection.names)))
    phase_set = None
    if plan.flags & HAS_PHASE_SET and not all_phased:
        phase_set = gather_numbers(plan.fetches, plan.out_rows, selection, "PS")
        np.maximum.at(phase_set, plan.joins[1], phase_set[plan.joins[0]])
        phase_set = phase_set[:sites]
        phase_set[(calls[:sites, ::2] == calls[:sites, 1::2]) | loose[:sites]] = 0
    position, bases, ancestral = (array.copy() for array in (plan.position, plan.bases, plan.ancestral))
    return Window(position, bases, ancestral, calls[:sites], loose[:sites], called, phase_set)


def _fill_blocks(position: np.ndarray, calls: np.ndarray, called: Sequence[Intervals]) -> None:
    """A sample with no call at a site, but within a block of its own, has the reference allele."""
    for sample, bases in enumerate(called):
        pairs = calls[:, 2 * sample : 2 * sample + 2]
        pairs[(bases.contains(position) & (pairs < 0).all(axis=1))[:, None] & (pairs == MISSING)] = 0


def called_bases(
    track: Track, start: int, end: int, within: Intervals | None, selection: SampleColumns
) -> list[Intervals]:
    """For each sample, the bases that a record speaks for and that no missing call does.

    Where samples have blocks of their own, they are the bases that its calls speak for.
    """
    covered = track.covered(start, end) if within is None else track.covered(start, end) & within
    lacking: list[list[Intervals]] = [[] for _ in selection.names]
    in_blocks: list[list[Intervals]] = [[] for _ in selection.names]
    for rows in track.rows(start, end):
        table, here = rows.table, rows.records
        starts, ends = table.position[here] - 1, table.position[here] + table.span[here]
        wanted = (table.kind[here] != Kind.FILTERED) & (
            covered.bases_up_to(ends) > covered.bases_up_to(starts)
        )
        own_blocks = "LEN" in rows.store.catalog().number_fields
        if not (own_blocks or len(selection.places(rows.store, False)[1])):
            wanted &= table.flags[here] & HAS_MISSING > 0
        records = np.flatnonzero(wanted)
        starts, ends = starts[records], ends[records]
        fetches = plan_fetches(rows, records + here.start, np.arange(len(records)))
        calls = gather(fetches, len(records), selection)
        missing = np.ascontiguousarray(((calls[:, ::2] < 0) | (calls[:, 1::2] == MISSING)).T)
        if own_blocks:
            for sample, lengths in enumerate(gather_numbers(fetches, len(records), selection, "LEN").T):
                own_ends, found = np.where(lengths > 0, starts + lengths, ends), ~missing[sample]
                in_blocks[sample].append(Intervals(starts[found], own_ends[found]))
                lacking[sample].append(Intervals(starts, ends))
        else:
            for sample in np.flatnonzero(missing.any(axis=1)).tolist():
                lacking[sample].append(Intervals(starts[missing[sample]], ends[missing[sample]]))
    return [
        covered - (_union(gaps) - _union(blocks)) if gaps else covered
        for gaps, blocks in zip(lacking, in_blocks, strict=True)
    ]


def _union(pieces: Sequence[Intervals]) -> Intervals:
    if not pieces:
        return Intervals()
    return Intervals(
        *(np.concatenate(ends) for ends in zip(*((own.starts, own.ends) for own in pieces), strict=True))
    )
