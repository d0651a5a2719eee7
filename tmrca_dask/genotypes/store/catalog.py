"""The first pass over a volume: what it holds and where, with no genotype parsed."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from itertools import groupby, pairwise
from typing import Any, NamedTuple

import numpy as np

from tmrca_dask.core import storage
from tmrca_dask.core.contigs import contig_key
from tmrca_dask.core.errors import InputError
from tmrca_dask.genotypes.builds import LANDMARKS
from tmrca_dask.genotypes.parse.records import HAS_LEN, HAS_PS, Grid, Records, Source, Volume
from tmrca_dask.genotypes.store.sidecar import compress_lines, decompress_text, load_sidecar
from tmrca_dask.genotypes.store.tiling import Tiling

BIN_BITS = 14
SHORTEST_GAP_BP = 10_000
_PAGE_RECORDS = 1 << 16
_NEIGHBOUR_BINS = 32


class Run(NamedTuple):
    """Consecutive records on one contig, counted in bins of 2**BIN_BITS bases."""

    contig: str
    record: int
    """The number of its first record in the volume."""
    first: int
    last: int
    bins: np.ndarray
    """The bins that have records."""
    counts: np.ndarray
    reach: np.ndarray
    """For each bin, the last base that any record up to there speaks for."""
    gaps: np.ndarray
    """[gaps, 2]: the positions on both sides of each stretch of SHORTEST_GAP_BP or more with no record."""
    tiling: Tiling

    @property
    def records(self) -> int:
        return self.tiling.records

    def spacing_bp(self, position: np.ndarray) -> np.ndarray:
        """The mean distance between records in the nearest bins that have any."""
        middle = np.searchsorted(self.bins, position >> BIN_BITS)
        low, high = (
            np.maximum(middle - _NEIGHBOUR_BINS, 0),
            np.minimum(middle + _NEIGHBOUR_BINS, len(self.bins)),
        )
        before = np.append(0, np.cumsum(self.counts))
        bases = np.minimum(high - low << BIN_BITS, self.last - self.first + 1)
        return np.asarray(bases / (before[high] - before[low]))


class Catalog(NamedTuple):
    samples: tuple[str, ...]
    lengths: dict[str, int | None]
    runs: Sequence[Run]
    grid: Grid
    checkpoints: np.ndarray
    """[checkpoints, 3]: a record's number, and its address from the volume's first offset."""
    max_alleles: int
    filters: tuple[str, ...]
    landmarks: dict[str, tuple[str, int]]
    id_files: tuple[str, ...]
    number_fields: tuple[str, ...]
    """The FORMAT fields that are stored beside GT."""
    checksums: Mapping[str, int] = {}
    """Of a whole store's metadata and small arrays."""

    @property
    def records(self) -> int:
        return self.runs[-1].record + self.runs[-1].records if self.runs else 0

    @staticmethod
    def load(url: str) -> "Catalog":
        catalog = Catalog(*load_sidecar(url))
        runs = [Run(*run)._replace(tiling=Tiling(*run[-1])) for run in catalog.runs]
        return catalog._replace(samples=_shared(catalog.samples), runs=runs, grid=Grid(*catalog.grid))


@lru_cache(maxsize=4)
def _shared(samples: tuple[str, ...]) -> tuple[str, ...]:
    """One copy for the thousand volumes of a genome."""
    return samples


def scan(source: Source, volume: Volume) -> tuple[Catalog, list[Any]]:
    """A volume's catalog, and its pages of IDs. Refuses unsorted records."""
    runs: list[Run] = []
    checkpoints: list[tuple[int, int, int]] = []
    filters: set[str] = set()
    id_pages, landmarks = [], {}
    done, max_alleles, fields = 0, 2, 0
    for records in _pages(source, volume, checkpoints):
        _check_references(source.url, records)
        fields |= int(np.bitwise_or.reduce(records.fields))
        stretches = list(records.by_contig())
        runs += [_run(source.url, contig, done + rows.start, records, rows) for contig, rows in stretches]
        max_alleles = max(max_alleles, *(len(trait.alleles) for trait in records.traits))
        filters.update(*(trait.filters for trait in records.traits))
        if records.id.count(".") < len(records):
            page = (
                compress_lines(records.id),
                records.position,
                [(name, rows.stop) for name, rows in stretches],
            )
            id_pages.append(page)
            for name in LANDMARKS.keys() & records.id:
                landmarks[name] = _place(page, records.id.index(name))
        done += len(records)
    check_order(source.url, runs)
    runs = [join_runs(list(same)) for _, same in groupby(runs, lambda run: contig_key(run.contig))]
    places = np.array(checkpoints, np.int64).reshape(-1, 3)
    grid, id_files = source.grid(volume, done), ("ids",) if id_pages else ()
    # One sample's block is as long as its record.
    kept = {"PS": fields & HAS_PS, "LEN": fields & HAS_LEN and len(source.samples) > 1}
    number_fields = tuple(filter(kept.get, kept))
    catalog = Catalog(
        source.samples,
        {},
        runs,
        grid,
        places,
        max_alleles,
        tuple(sorted(filters)),
        landmarks,
        id_files,
        number_fields,
    )
    return catalog, id_pages


def _check_references(url: str, records: Records) -> None:
    if any(trait.alleles[0] in ("", ".") for trait in records.traits):
        row = int(np.argmax(records.column(lambda trait: trait.alleles[0] in ("", "."), bool)))
        raise InputError(
            f"{storage.redact(url)} has a record at {records.name(row)} whose REF is empty. tskit writes "
            "that for SLiM's mutations, which have no bases: give them some with "
            "`pyslim.convert_alleles(pyslim.generate_nucleotides(ts))`, and write the VCF again."
        )


def _pages(source: Source, volume: Volume, checkpoints: list[tuple[int, int, int]]) -> Iterator[Records]:
    waiting: list[Records] = []
    seen = passed = 0
    for batch in source.batches(volume.start, volume.stop):
        checkpoints.append((seen, batch.address.offset - volume.start.offset, batch.address.skip))
        waiting.append(batch.records)
        seen += len(batch.records)
        if seen - passed >= _PAGE_RECORDS:
            yield Records.join(waiting)
            waiting, passed = [], seen
    if seen > passed:
        yield Records.join(waiting)


def _run(url: str, contig: str, record: int, records: Records, rows: slice) -> Run:
    position, end = records.position[rows], records.end[rows]
    steps = np.diff(position)
    if (steps < 0).any():
        at = int(np.argmax(steps < 0))
        raise unsorted(url, f"{contig}:{position[at + 1]}", f"{contig}:{position[at]}")
    wide = np.flatnonzero(steps >= SHORTEST_GAP_BP)
    return Run(
        contig,
        record,
        int(position[0]),
        int(position[-1]),
        *_per_bin(position >> BIN_BITS, np.ones_like(position), end),
        np.stack([position[wide], position[wide + 1]], axis=1),
        Tiling.of(records, rows),
    )


def bin_starts(bins: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.diff(bins, prepend=-1))


def _per_bin(
    bins: np.ndarray, counts: np.ndarray, end: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    starts = bin_starts(bins)
    return (
        bins[starts],
        np.add.reduceat(counts, starts),
        np.maximum.accumulate(np.maximum.reduceat(end, starts)),
    )


def join_runs(runs: Sequence[Run]) -> Run:
    """One run from those that follow each other on a contig."""
    if not runs:
        none = np.empty(0, np.int64)
        return Run("", 0, 0, 0, none, none, none, none.reshape(0, 2), Tiling())
    if len(runs) == 1:
        return runs[0]
    gaps = [runs[0].gaps]
    for before, run in pairwise(runs):
        gaps += [np.array([[before.last, run.first]])] * (run.first - before.last >= SHORTEST_GAP_BP)
        gaps.append(run.gaps)
    return Run(
        runs[0].contig,
        runs[0].record,
        runs[0].first,
        runs[-1].last,
        *_per_bin(
            *map(np.concatenate, zip(*((run.bins, run.counts, run.reach) for run in runs), strict=True))
        ),
        np.concatenate(gaps),
        Tiling.total(run.tiling for run in runs),
    )


def check_order(url: str, stretches: Sequence[Any]) -> None:
    """Refuse stretches, each with a `contig`, `first` and `last`, that go back or return to a contig."""
    finished = set()
    for before, after in pairwise(stretches):
        key_before, key = contig_key(before.contig), contig_key(after.contig)
        if key in finished or (key == key_before and after.first < before.last):
            raise unsorted(url, f"{after.contig}:{after.first}", f"{before.contig}:{before.last}")
        if key != key_before:
            finished.add(key_before)


def unsorted(url: str, record: str, before: str) -> InputError:
    return InputError(
        f"{storage.redact(url)} is not sorted: {record} comes after {before}. "
        "Sort the VCF with `bcftools sort`."
    )


def search_ids(pages: Sequence[Any], wanted: frozenset[str]) -> Iterator[tuple[str, str, int]]:
    """Each wanted ID in these pages, with its contig and position."""
    for page in pages:
        text = decompress_text(page[0])
        if len(wanted) <= 32 and not any(name in text for name in wanted):
            continue
        for row, names in enumerate(text.split("\n")):
            if names in wanted or ";" in names:
                yield from ((name, *_place(page, row)) for name in names.split(";") if name in wanted)


def _place(page: Any, row: int) -> tuple[str, int]:
    _, position, stretches = page
    return next(contig for contig, stop in stretches if row < stop), int(position[row])
