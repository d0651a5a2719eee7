"""One contig's records across the stores that hold them: which rows a range needs, and what is covered."""

from bisect import bisect_left, bisect_right
from collections.abc import Container, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from tmrca_dask.core.contigs import contig_key
from tmrca_dask.core.intervals import Intervals
from tmrca_dask.genotypes.parse.stream import concurrently
from tmrca_dask.genotypes.parse.traits import Kind
from tmrca_dask.genotypes.store.catalog import BIN_BITS, Run, join_runs
from tmrca_dask.genotypes.store.handle import Store
from tmrca_dask.genotypes.store.rows import RecordTable
from tmrca_dask.genotypes.store.tiling import Tiling


class Outline(NamedTuple):
    """All that travels to a worker of one contig."""

    contig: str
    length: int | None
    first: int
    last: int
    runs: Sequence[tuple[Store, int]]
    """Each store in order of position, with the number of its run on this contig."""
    unread: Sequence[tuple[int, int]]
    """The first and last positions of the volumes that the job does not need."""
    tiling: Tiling = Tiling()
    """The contig's own or, if it has few records, that of its whole file."""
    lists_every_base: bool = False
    """It is read as a gVCF or an all-sites VCF, so a base that no record covers was not called."""
    lacking: Intervals = Intervals()
    """Where the job has not imported every record."""


class RowSlice(NamedTuple):
    """Some consecutive records within one row of a store."""

    store: Store
    row: int
    records: slice

    @property
    def table(self) -> RecordTable:
        return self.store.table(self.row)


class _Segment:
    def __init__(self, store: Store, run: Run) -> None:
        self.store, self.run, self.row_records = store, run, store.catalog().grid.row_records
        self.bins, self.reach = run.bins.tolist(), run.reach.tolist()
        self.records = np.cumsum(np.append(run.record, run.counts)).tolist()


class Track:
    def __init__(self, outline: Outline) -> None:
        self.outline, self.key = outline, contig_key(outline.contig)
        if stores := [store for store, _ in outline.runs]:
            concurrently(stores[0].url, Store.catalog, stores)
        self._segments = [_Segment(store, store.catalog().runs[number]) for store, number in outline.runs]
        self.run = join_runs([segment.run for segment in self._segments])
        self.lists_every_base = outline.lists_every_base
        self.nbytes = 200 * len(self.run.bins)

    def _bins(self, start: int, end: int) -> Iterator[tuple[_Segment, int, int]]:
        """The bins that hold a range's records, and the longer records that reach into it."""
        for segment in self._segments if end > start else ():
            if segment.run.first <= end and segment.reach[-1] > start:
                low = min(
                    bisect_left(segment.bins, start + 1 >> BIN_BITS), bisect_right(segment.reach, start)
                )
                if low < (high := bisect_right(segment.bins, end >> BIN_BITS)):
                    yield segment, low, high

    def record_count(self, start: int, end: int) -> int:
        count = 0.0
        for segment, low, high in self._bins(start, end):
            first = max(segment.bins[low] << BIN_BITS, segment.run.first)
            last = min(segment.bins[high - 1] + 1 << BIN_BITS, segment.run.last + 1)
            share = max(min(end + 1, last) - max(start + 1, first), 0) / (last - first)
            count += share * (segment.records[high] - segment.records[low])
        return round(count)

    def rows(self, start: int, end: int) -> Iterator[RowSlice]:
        """The records of every bin that the range touches."""
        for segment, low, high in self._bins(start, end):
            first, last, size = segment.records[low], segment.records[high], segment.row_records
            for row in range(first // size, (last - 1) // size + 1):
                yield RowSlice(
                    segment.store, row, slice(max(first - row * size, 0), min(last - row * size, size))
                )

    def content_hash(self, start: int, end: int) -> int:
        total = 0
        for segment, low, high in self._bins(start, end):
            size = segment.row_records
            for row in range(segment.records[low] // size, (segment.records[high] - 1) // size + 1):
                stretch = segment.store.summary(row).stretches[self.key]
                total += stretch.hashes[bisect_right(stretch.bins, segment.bins[high - 1])]
                total -= stretch.hashes[bisect_left(stretch.bins, segment.bins[low])]
        return total % 2**64

    def lacking(self, imported: Mapping[Store, Container[int]]) -> Intervals:
        """The bins with a record in a row that is not among these, and the volumes not scanned."""
        starts, ends = (
            [[first] for first, _ in self.outline.unread],
            [[last - 1] for _, last in self.outline.unread],
        )
        for segment in self._segments:
            if segment.store.is_whole:
                continue
            records, rows = np.array(segment.records), imported.get(segment.store, ())
            first_row, last_row = (
                records[:-1] // segment.row_records,
                (records[1:] - 1) // segment.row_records,
            )
            absent = np.cumsum([0, *(row not in rows for row in range(last_row[-1] + 1))])
            bins = segment.run.bins[absent[last_row + 1] > absent[first_row]]
            starts.append(np.maximum(bins << BIN_BITS, segment.run.first) - 1)
            ends.append(np.minimum((bins + 1 << BIN_BITS) - 1, segment.run.last))
        return Intervals(np.concatenate(starts), np.concatenate(ends)) if starts else Intervals()

    def covered(self, start: int, end: int) -> Intervals:
        """The bases that records which pass their filters speak for."""
        starts, ends = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
        for rows in self.rows(start, end):
            sites = rows.table
            passes = sites.kind[rows.records] != Kind.FILTERED
            position = sites.position[rows.records][passes]
            merged = Intervals(position - 1, position + sites.span[rows.records][passes])
            starts.append(merged.starts)
            ends.append(merged.ends)
        return Intervals(np.concatenate(starts), np.concatenate(ends)).clip(start, end)
