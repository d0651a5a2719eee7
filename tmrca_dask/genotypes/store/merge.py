"""Files of one genome each, as the records that calling them together would have given.

Each file's silence keeps its own meaning. In a list of variants it is the reference allele, unless it lasts
far longer than any genome stays like the reference. In a gVCF or an all-sites VCF it is a missing call.

A *place* here is a position on all contigs laid end to end: the contig's number << 40 | POS.
"""

import uuid
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

import numpy as np

from tmrca_dask.core import storage
from tmrca_dask.core.contigs import contig_key
from tmrca_dask.core.identity import digest
from tmrca_dask.core.intervals import Intervals
from tmrca_dask.core.tasks import TaskMap
from tmrca_dask.genotypes.parse.calls import Calls
from tmrca_dask.genotypes.parse.records import Address, Grid, RecordBatch, Records, Source, Volume
from tmrca_dask.genotypes.store import assemble
from tmrca_dask.genotypes.store.catalog import BIN_BITS, Catalog, Run
from tmrca_dask.genotypes.store.convert import Feed, read_records
from tmrca_dask.genotypes.store.index import Index, catalogue, load_or_scan
from tmrca_dask.genotypes.store.joint import CONTIG_BITS, Genome, Joint
from tmrca_dask.genotypes.store.memo import memo

VOLUME_RECORDS = 1 << 19
_UNSEEN_GAP_VARIANTS = 500
_UNSEEN_CONTIG_VARIANTS = 50
"""A genome with no record where the others average this many variants was not called there."""
_NEARBY_RECORDS = 1 << 13


class _Piece(NamedTuple):
    """A volume of one genome's file."""

    source: Source
    volume: Volume
    store_url: str
    first: int
    last: int
    """The lowest and highest place that it speaks for."""


class _Member(NamedTuple):
    pieces: Sequence[_Piece]
    lists_every_base: bool
    unseen: Intervals


@dataclass(frozen=True)
class MergedGenomes:
    """A `Source`. An address counts the records of all files before it."""

    url: str
    size_bytes: int
    stamp: str
    samples: tuple[str, ...]
    members: Sequence[_Member] = field(repr=False)
    contigs: tuple[str, ...]
    offsets: np.ndarray
    places: np.ndarray
    """Where each volume starts, and the last one ends."""
    seekable: bool = False
    bytes_per_second: float = 2e6

    def volumes(self) -> list[Volume]:
        starts = [Address(offset, 0) for offset in self.offsets.tolist()]
        return [
            Volume(start, stop, stop.offset, self.contigs[place >> CONTIG_BITS], place % (1 << CONTIG_BITS))
            for start, stop, place in zip(starts, starts[1:], self.places.tolist(), strict=False)
        ]

    def rough_records(self) -> int:
        return int(self.offsets[-1])

    def grid(self, volume: Volume, records: int) -> Grid:
        return Grid.ours(len(self.samples), records)

    def content_key(self, volume: Volume) -> str:
        return digest(self.stamp, volume.start, volume.stop)

    def known_sorted(self) -> bool:
        return True

    def check_unchanged(self) -> None:
        """Each file is checked as it is read."""

    def batches(self, start: Address, stop: Address | None) -> Iterator[RecordBatch]:
        """One for each volume."""
        numbers = {contig_key(name): number for number, name in enumerate(self.contigs)}
        first, last = np.searchsorted(self.offsets, (start.offset, stop.offset if stop else self.offsets[-1]))
        for volume in range(first, last):
            low, high = self.places[volume : volume + 2].tolist()
            joint = Joint(self.contigs, low, high, map(partial(self._read, numbers, low, high), self.members))
            if len(joint.records):
                yield RecordBatch(Address(int(self.offsets[volume]), 0), joint.records, joint.fill)

    def _read(self, numbers: Mapping[str, int], low: int, high: int, member: _Member) -> Genome:
        read: list[tuple[Records, Calls]] = []
        for source, volume, store_url, lowest, highest in member.pieces:
            if lowest < high and highest >= low:
                catalog = memo.get(
                    (source.stamp, store_url), partial(load_or_scan, source, volume, store_url)
                )
                for first, last in _record_spans(catalog, numbers, low, high):
                    read += read_records(Feed(source, volume, catalog, first, last - first))
                source.check_unchanged()
        return Genome(read, numbers, member.lists_every_base, member.unseen)


def _record_spans(catalog: Catalog, numbers: Mapping[str, int], low: int, high: int) -> Intervals:
    """The numbers of the records that may speak for some places, with short gaps between them closed."""
    starts, ends = [], []
    for run in catalog.runs:
        origin = numbers[contig_key(run.contig)] << CONTIG_BITS
        if origin + run.first < high and origin + run.reach[-1] >= low:
            before = run.record + np.append(0, np.cumsum(run.counts))
            starts.append(before[np.searchsorted(run.reach, low - origin)])
            ends.append(before[np.searchsorted(run.bins, high - 1 - origin >> BIN_BITS, "right")])
    closed = Intervals(starts, np.add(ends, _NEARBY_RECORDS))
    return Intervals(closed.starts, closed.ends - _NEARBY_RECORDS)


def are_single_genomes(samples: Sequence[Sequence[str]]) -> bool:
    """Given each file's samples."""
    return all(len(names) == 1 for names in samples) and len({names[0] for names in samples}) > 1


def merge_genomes(
    sources: Sequence[Source], build: str | None, cache_url: str, run: TaskMap | None
) -> MergedGenomes:
    """Catalogues every file. A genome may be spread over several, as by chromosome."""
    indexes = [Index.open(source, cache_url, write=run is not None) for source in sources]
    catalogue(indexes, lambda index: range(len(index.volumes)), run)
    by_sample: dict[str, list[Index]] = defaultdict(list)
    for index in sorted(indexes, key=lambda index: index.source.samples):
        if not any(catalog.records for catalog in index.catalogs.values()):
            raise assemble.no_records(index.source.url)
        by_sample[index.source.samples[0]].append(index)
    runs = [
        [run for index in own for catalog in index.catalogs.values() for run in catalog.runs]
        for own in by_sample.values()
    ]
    names = {contig_key(run.contig): run.contig for own in reversed(runs) for run in own}
    origins = {
        key: number << CONTIG_BITS for number, key in enumerate(sorted(names, key=storage.natural_order))
    }
    bins, records, variants = _per_bin([run for own in runs for run in own], origins)
    members, epoch = [], uuid.uuid4().hex
    for own, own_runs in zip(by_sample.values(), runs, strict=True):
        stores = [assemble.store_of(index, number, epoch) for index in own for number in index.catalogs]
        outlines = assemble.outline_contigs(stores, own, {}, build).values()
        every_base = max(outlines, key=lambda outline: outline.tiling.records).lists_every_base
        unseen = _unseen(own_runs, origins, bins, variants / (len(runs) - 1))
        members.append(_Member(list(_pieces(own, origins)), every_base, unseen))
    before = np.append(0, np.cumsum(records))
    cuts = np.flatnonzero(np.diff(before[:-1] // VOLUME_RECORDS, prepend=-1))
    return MergedGenomes(
        f"{sources[0].url} and the other single genomes",
        sum(source.size_bytes for source in sources),
        merged_stamp(
            {name: [key for index in own for key in index.keys.values()] for name, own in by_sample.items()}
        ),
        tuple(by_sample),
        members,
        tuple(names[key] for key in origins),
        np.append(before[cuts], before[-1]),
        np.append(bins[cuts], len(origins) << CONTIG_BITS),
    )


def merged_stamp(keys: Mapping[str, Sequence[str]]) -> str:
    """From the keys of each genome's volumes."""
    return digest({name: sorted(own) for name, own in keys.items()})


def _pieces(indexes: Sequence[Index], origins: Mapping[str, int]) -> Iterator[_Piece]:
    for index in indexes:
        for number, catalog in index.catalogs.items():
            ends = [
                origins[contig_key(run.contig)] + int(at)
                for run in catalog.runs
                for at in (run.first, run.reach[-1])
            ]
            if ends:
                yield _Piece(
                    index.source, index.volumes[number], index.store_url(number), min(ends), max(ends)
                )


def _per_bin(runs: Sequence[Run], origins: Mapping[str, int]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each bin's start or its contig's first record, its records in all files, and roughly its variants."""
    by_contig = defaultdict(list)
    for run in runs:
        by_contig[contig_key(run.contig)].append(run)
    columns = []
    for key, origin in origins.items():
        own = by_contig[key]
        bins, which = np.unique(np.concatenate([run.bins for run in own]), return_inverse=True)
        counts = np.concatenate([run.counts for run in own])
        shares = np.repeat(
            [1 - run.tiling.reference_records / run.records for run in own], [len(run.bins) for run in own]
        )
        places = origin + np.maximum(bins << BIN_BITS, min(run.first for run in own))
        columns.append(
            (places, np.bincount(which, counts).astype(np.int64), np.bincount(which, counts * shares))
        )
    places, records, variants = map(np.concatenate, zip(*columns, strict=True))
    return places, records, variants


def _unseen(
    runs: Sequence[Run], origins: Mapping[str, int], bins: np.ndarray, variants: np.ndarray
) -> Intervals:
    """The places of a genome's gaps that are too long for it to match the reference throughout."""
    spans, gaps = [], []
    for run in runs:
        origin = origins[contig_key(run.contig)]
        spans.append((origin + run.first - 1, origin + run.last))
        gaps.append(origin + run.gaps - (0, 1))
    silent = (Intervals(0, len(origins) << CONTIG_BITS) - Intervals(*np.array(spans).T)) | Intervals(
        *np.concatenate(gaps).T
    )
    # Cut at the contigs' ends, which `Intervals` would join.
    edges = np.fromiter(origins.values(), np.int64)
    silent &= Intervals(edges, edges + (1 << CONTIG_BITS) - 1)
    before = np.append(0, np.cumsum(variants))
    first = np.searchsorted(bins, silent.starts, "right")
    last = np.maximum(np.searchsorted(bins, silent.ends - (1 << BIN_BITS), "right"), first)
    whole_contig = silent.ends - silent.starts == (1 << CONTIG_BITS) - 1
    long = before[last] - before[first] >= np.where(
        whole_contig, _UNSEEN_CONTIG_VARIANTS, _UNSEEN_GAP_VARIANTS
    )
    return Intervals(silent.starts[long], silent.ends[long])
