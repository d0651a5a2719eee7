"""The second pass: rows of records into chunks and notes. A task may run twice, or be killed, at no cost."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from isal.isal_zlib import crc32

from tmrca_dask.core import storage
from tmrca_dask.genotypes.parse.records import Address, Batch, Records, Source, Volume
from tmrca_dask.genotypes.parse.stream import changed, concurrently
from tmrca_dask.genotypes.store.catalog import Catalog
from tmrca_dask.genotypes.store.rows import FOLDER, RowSummary, describe
from tmrca_dask.genotypes.store.sidecar import sidecar_bytes
from tmrca_dask.genotypes.store.writer import Schema
from tmrca_dask.genotypes.window import MISSING

_TASK_SECONDS = 0.25
_TASKS_WITHOUT_SEEKING = 4


class Feed(NamedTuple):
    """Consecutive records of a volume that go into a store."""

    source: Source
    volume: Volume
    catalog: Catalog
    first: int
    records: int


class _Piece(NamedTuple):
    source: Source
    address: Address
    skip: int
    records: int


@dataclass(frozen=True)
class Conversion:
    store_url: str
    schema: Schema
    rows: Sequence[int]
    pieces: Sequence[_Piece]
    """The records from the first of the rows to the last."""
    with_frame: bool


def conversion_seconds(records: int, samples: int) -> float:
    return records * (3e-6 + 7e-9 * samples)


def plan_conversions(
    store_url: str, schema: Schema, feeds: Sequence[Feed], rows: Sequence[int]
) -> list[Conversion]:
    """Tasks that write these rising rows of a store which holds the feeds' records, one after another."""
    size = schema.grid.row_records
    per_task = max(int(_TASK_SECONDS / conversion_seconds(size, len(schema.samples))), 1)
    # A gzip file is inflated from its start by every task that reads it.
    unseekable = [feed.records for feed in feeds if not feed.source.seekable]
    if unseekable:
        per_task = max(per_task, -(-min(max(unseekable) // size, len(rows)) // _TASKS_WITHOUT_SEEKING))
    groups: list[list[int]] = []
    for row in rows:
        if groups and len(groups[-1]) < per_task and (unseekable or groups[-1][-1] == row - 1):
            groups[-1].append(row)
        else:
            groups.append([row])
    starts = np.cumsum([0, *(feed.records for feed in feeds)])
    tasks: list[Conversion] = []
    for group in groups:
        first, last = group[0] * size, min((group[-1] + 1) * size, schema.records)
        pieces = []
        for index in range(
            int(np.searchsorted(starts, first, "right")) - 1, int(np.searchsorted(starts, last))
        ):
            feed, start = feeds[index], int(starts[index])
            record = feed.first + max(first - start, 0)
            checkpoints = feed.catalog.checkpoints
            known, offset, skip = checkpoints[
                np.searchsorted(checkpoints[:, 0], record, "right") - 1
            ].tolist()
            records = feed.first + min(last - start, feed.records) - record
            pieces.append(
                _Piece(feed.source, Address(feed.volume.start.offset + offset, skip), record - known, records)
            )
        with_frame = not (tasks or schema.whole or schema.grid.in_place)
        tasks.append(Conversion(store_url, schema, group, pieces, with_frame))
    return tasks


def convert(task: Conversion) -> None:
    schema, size = task.schema, task.schema.grid.row_records
    if task.with_frame:
        publish_all(task.store_url, schema.frame_files([]))
    calls = np.empty((size, 2 * len(schema.samples)), np.int8)
    phased = np.empty((size, len(schema.samples)), np.bool_)
    column_of = {name: column for column, name in enumerate(schema.samples)}
    parts: list[Records] = []
    sources: dict[str, Source] = {}
    checksums: dict[str, int | None] = {}
    done = task.rows[0] * size
    for source, batch, rows in _slices(task.pieces, size):
        row, filled = divmod(done, size)
        done += rows.stop - rows.start
        if row not in task.rows:
            continue
        target = slice(filled, done - row * size)
        if source.samples == schema.samples:
            batch.genotypes(rows, calls[target], phased[target])
        else:
            columns = [column_of[name] for name in source.samples]
            own_pairs = np.empty((target.stop - filled, len(columns)), np.int16)
            own_phased = np.empty(own_pairs.shape, np.bool_)
            batch.genotypes(rows, own_pairs.view(np.int8), own_phased)
            calls[target], phased[target] = MISSING, False
            calls.view(np.int16)[target, columns], phased[target, columns] = own_pairs, own_phased
        parts.append(batch.records[rows])
        sources[source.url] = source
        checksums |= batch.checksums if schema.grid.in_place else {}
        if target.stop == size or done == schema.records:
            records = Records.join(parts)
            _write_row(
                task,
                row,
                list(sources.values()),
                records,
                calls[: len(records)],
                phased[: len(records)],
                checksums,
            )
            parts, sources, checksums = [], {}, {}


def _slices(pieces: Sequence[_Piece], row_records: int) -> Iterator[tuple[Source, Batch, slice]]:
    """The pieces' records, cut so that no slice lies in two rows."""
    done = 0
    for source, address, skip, left in pieces:
        for batch in source.batches(address, None):
            start = min(skip, len(batch.records))
            skip -= start
            while count := min(len(batch.records) - start, left, row_records - done % row_records):
                yield source, batch, slice(start, start + count)
                start, left, done = start + count, left - count, done + count
            if not left:
                break
        else:
            raise changed(source.url)


def _write_row(
    task: Conversion,
    row: int,
    sources: Sequence[Source],
    records: Records,
    calls: np.ndarray,
    phased: np.ndarray,
    checksums: dict[str, int | None],
) -> None:
    for source in sources:
        source.check_unchanged()
    schema = task.schema
    sites, stretches, heterozygous = describe(
        " or ".join(source.url for source in sources), schema.samples, records, calls, phased
    )
    files = {} if schema.grid.in_place else dict(schema.row_files(row, records, calls, phased))
    files[f"{FOLDER}/{row}.sites"] = sidecar_bytes(sites)
    checksums = checksums | {path: crc32(data) for path, data in sorted(files.items())}
    files[f"{FOLDER}/{row}.tally"] = sidecar_bytes(
        RowSummary(checksums, stretches, heterozygous, schema.region_index(row, records))
    )
    publish_all(task.store_url, files)


def publish_all(folder_url: str, files: dict[str, bytes]) -> None:
    """The last file appears only when all others are there."""
    *others, last = ((storage.join(folder_url, path), data) for path, data in files.items())
    concurrently(folder_url, lambda file: storage.publish(*file), others)
    storage.publish(*last)
