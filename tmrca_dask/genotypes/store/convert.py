"""The second pass: rows of records into chunks and sidecars. A task may safely run twice, or be killed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from isal.isal_zlib import crc32

from tmrca_dask.core import storage
from tmrca_dask.genotypes.parse.calls import NUMBER_FIELDS, Calls
from tmrca_dask.genotypes.parse.records import Address, RecordBatch, Records, Source, Volume
from tmrca_dask.genotypes.parse.stream import changed, concurrently
from tmrca_dask.genotypes.store.catalog import Catalog
from tmrca_dask.genotypes.store.rows import describe
from tmrca_dask.genotypes.store.sidecar import FOLDER, sidecar_bytes
from tmrca_dask.genotypes.store.writer import RowWriter, Schema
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
    with_metadata: bool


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
            records = feed.first + min(last - start, feed.records) - record
            pieces.append(_piece(feed._replace(first=record, records=records)))
        with_metadata = not (tasks or schema.whole or schema.grid.in_place)
        tasks.append(Conversion(store_url, schema, group, pieces, with_metadata))
    return tasks


def plan_rows(
    store_url: str, source: Source, volume: Volume, catalog: Catalog, rows: Sequence[int]
) -> list[Conversion]:
    """Tasks that write these rising rows of one volume's store in a cache."""
    feed = Feed(source, volume, catalog, 0, catalog.records)
    return plan_conversions(store_url, Schema.of(catalog, whole=False), [feed], rows)


def _piece(feed: Feed) -> _Piece:
    checkpoints = feed.catalog.checkpoints
    known, offset, skip = checkpoints[np.searchsorted(checkpoints[:, 0], feed.first, "right") - 1].tolist()
    return _Piece(
        feed.source, Address(feed.volume.start.offset + offset, skip), feed.first - known, feed.records
    )


def read_records(feed: Feed) -> Iterator[tuple[Records, Calls]]:
    """Into memory, with calls that are not yet settled."""
    for source, batch, rows in _slices([_piece(feed)], feed.records):
        calls = Calls.empty(rows.stop - rows.start, len(source.samples), NUMBER_FIELDS)
        batch.genotypes(rows, calls)
        yield batch.records[rows], calls


def convert(task: Conversion) -> None:
    schema, size = task.schema, task.schema.grid.row_records
    writer = None if schema.grid.in_place else RowWriter(schema)
    if writer and task.with_metadata:
        publish_all(task.store_url, writer.metadata)
    calls = Calls.empty(size, len(schema.samples), schema.number_fields)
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
            batch.genotypes(rows, calls[target])
        else:
            own = Calls.empty(target.stop - filled, len(source.samples), schema.number_fields)
            batch.genotypes(rows, own)
            _spread(own, calls[target], [column_of[name] for name in source.samples])
        parts.append(batch.records[rows])
        sources[source.url] = source
        checksums |= batch.checksums if schema.grid.in_place else {}
        if target.stop == size or done == schema.records:
            records = Records.join(parts)
            _write_row(task, writer, row, list(sources.values()), records, calls[: len(records)], checksums)
            parts, sources, checksums = [], {}, {}


def _spread(own: Calls, calls: Calls, columns: list[int]) -> None:
    """Put one file's samples among those of all files. The others are missing."""
    calls.alleles[:] = MISSING
    calls.alleles.view(np.int16)[:, columns] = own.alleles.view(np.int16)
    for values, target in zip(own.arrays[1:], calls.arrays[1:], strict=True):
        if target.size:
            target[:] = 0
            target[:, columns] = values


def _slices(pieces: Sequence[_Piece], row_records: int) -> Iterator[tuple[Source, RecordBatch, slice]]:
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
    writer: RowWriter | None,
    row: int,
    sources: Sequence[Source],
    records: Records,
    calls: Calls,
    checksums: dict[str, int | None],
) -> None:
    for source in sources:
        source.check_unchanged()
    schema = task.schema
    table, summary = describe(" or ".join(source.url for source in sources), schema.samples, records, calls)
    files = writer.files(row, records, calls) if writer else {}
    files[f"{FOLDER}/{row}.records"] = sidecar_bytes(table)
    checksums = checksums | {path: crc32(data) for path, data in files.items()}
    summary = summary._replace(checksums=checksums, region_index=schema.region_index(row, records))
    files[f"{FOLDER}/{row}.summary"] = sidecar_bytes(summary)
    publish_all(task.store_url, files)


def publish_all(folder_url: str, files: dict[str, bytes]) -> None:
    """The last file appears only when all others are there."""
    *others, last = ((storage.join(folder_url, path), data) for path, data in files.items())
    concurrently(folder_url, lambda file: storage.publish(*file), others)
    storage.publish(*last)
