"""The stores that `tmrca import` writes: all of the genomes, with their notes inside."""

import contextlib
import posixpath
import re
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from isal.isal_zlib import crc32

from tmrca_dask.core import storage
from tmrca_dask.core.errors import InputError
from tmrca_dask.core.identity import digest
from tmrca_dask.core.tasks import TaskMap
from tmrca_dask.genotypes.parse.records import Grid, Header, Source
from tmrca_dask.genotypes.parse.stream import concurrently
from tmrca_dask.genotypes.parse.zarr_store import list_versions, open_zarr
from tmrca_dask.genotypes.store import assemble
from tmrca_dask.genotypes.store.catalog import Catalog, Run, join_runs
from tmrca_dask.genotypes.store.convert import Feed, convert, plan_conversions, publish_all
from tmrca_dask.genotypes.store.handle import Store
from tmrca_dask.genotypes.store.index import Index, catalogue
from tmrca_dask.genotypes.store.rows import FOLDER, RowSummary
from tmrca_dask.genotypes.store.sidecar import VERSION, Damaged, sidecar_bytes
from tmrca_dask.genotypes.store.writer import Schema

_VOLUMES = f"volumes-v{VERSION}"


@dataclass(frozen=True)
class WholeStore:
    url: str
    size_bytes: int
    stamp: str

    def store(self, epoch: str) -> Store:
        return Store(self.url, self.url, self.url, epoch)

    def rough_records(self) -> int:
        return self.store(self.stamp).catalog().records

    def verify(self, store: Store, rows: Sequence[int], cache_url: str, write: bool) -> None:
        """Check the rows' files once for each state of the store: results are reused on its notes' word."""
        marker = storage.join(cache_url, "seen", self.stamp, digest(sorted(rows)))
        if storage.exists(marker):
            return

        def check(files: Mapping[str, int | None]) -> None:
            for path, checksum in files.items():
                store.checked(path, checksum or 0)

        try:
            check(store.catalog().checksums)
            concurrently(self.url, lambda row: check(store.summary(row).checksums), rows)
        except Damaged as damage:
            raise store.error(damage, None) from None
        if write:
            storage.publish(marker, b"")


def open_store(url: str) -> tuple[Source | WholeStore, Header]:
    """One of our stores, or any other VCF Zarr."""
    if not storage.exists(storage.join(url, FOLDER)):
        return open_zarr(url)
    if not storage.exists(storage.join(url, ".zgroup")):
        raise InputError(
            f"{storage.redact(url)} is not whole. Repeat `tmrca import` to finish it, or copy it again "
            "with its hidden files."
        )
    versions = list_versions(url, [""])
    store = WholeStore(url, sum(size for size, _ in versions.values()), digest(url, versions))
    catalog = store.store(store.stamp).catalog()
    return store, Header(catalog.samples, catalog.lengths, catalog.landmarks)


def no_records(url: str) -> InputError:
    return InputError(f"{storage.redact(url)} has a header but no records. Check the command that made it.")


def write_store(
    sources: Sequence[Source | WholeStore],
    lengths: Mapping[str, int | None],
    build: str | None,
    url: str,
    run: TaskMap,
) -> None:
    sidecars_url = storage.join(url, FOLDER)
    present = storage.list_files(url)
    if present and not any(name.startswith(f"{FOLDER}/volumes-") for name in present):
        raise InputError(
            f"{storage.redact(url)} exists, and tmrca did not write it. Remove it, or choose another name."
        )
    readable = [open_zarr(source.url)[0] if isinstance(source, WholeStore) else source for source in sources]
    indexes = [Index.open(source, storage.join(sidecars_url, _VOLUMES), write=True) for source in readable]
    catalogue(indexes, lambda index: range(len(index.volumes)), run)
    catalog, feeds, plan = _combine(indexes, lengths, build, sidecars_url)
    _claim(url, plan, present)
    schema = Schema.of(catalog, whole=True)
    rows = range(-(-catalog.records // catalog.grid.row_records))
    done = set(storage.list_files(url))
    tallies = concurrently(
        url, lambda row: _sound_tally(url, row) if f"{FOLDER}/{row}.tally" in done else None, rows
    )
    if lacking := [row for row in rows if tallies[row] is None]:
        # Until it is whole again, nothing may open it.
        for name in (".zgroup", ".zmetadata"):
            storage.remove(storage.join(url, name))
        run("Importing genomes", convert, plan_conversions(url, schema, feeds, lacking))
    store = Store(url, url, url, uuid.uuid4().hex)
    index = [entry for tally in concurrently(url, store.summary, rows) for entry in tally.region_index]
    frame = schema.frame_files(index)
    checksums = {
        path: crc32(data) for path, data in frame.items() if "/" in path and not path.endswith(".zattrs")
    }
    publish_all(url, {f"{FOLDER}/catalog": sidecar_bytes(catalog._replace(checksums=checksums))} | frame)


def _sound_tally(url: str, row: int) -> RowSummary | None:
    store = Store(url, url, url, "")
    with contextlib.suppress(Damaged):
        tally = RowSummary.load(store.sidecar_url(f"{row}.tally"))
        for path, checksum in tally.checksums.items():
            store.checked(path, checksum or 0)
        return tally
    return None


def _claim(url: str, plan: str, present: Sequence[str]) -> None:
    """Mark the folder as this import's. What is left of another, unfinished one goes."""
    marker = f"{FOLDER}/{plan}.plan"
    others = [name for name in present if name.endswith(".plan") and name != marker]
    if others and ".zgroup" in present:
        raise InputError(
            f"{storage.redact(url)} already holds other genomes. Remove it, or choose another name."
        )
    if others:
        stale = [
            name for name in present if not name.startswith(f"{FOLDER}/{_VOLUMES}/") and name not in others
        ]
        ours = re.compile(rf"({FOLDER}|call_\w+|variant_\w+)/[^/]+")
        concurrently(
            url,
            lambda name: storage.remove(storage.join(url, name)),
            [*filter(ours.fullmatch, stale), *others],
        )
    storage.publish(storage.join(url, marker), b"")


def _combine(
    indexes: Sequence[Index], lengths: Mapping[str, int | None], build: str | None, sidecars_url: str
) -> tuple[Catalog, list[Feed], str]:
    """The catalog of the whole store, where its records come from, and a digest of that."""
    epoch = uuid.uuid4().hex
    volumes = {
        assemble.store_of(index, number, epoch): (index, number)
        for index in indexes
        for number in range(len(index.volumes))
    }
    runs: list[Run] = []
    feeds: list[Feed] = []
    plan, records = [], 0
    for contig, outline in assemble.outline_contigs(list(volumes), indexes, lengths, build).items():
        pieces = []
        for store, run_number in outline.runs:
            index, number = volumes[store]
            piece = index.catalogs[number].runs[run_number]
            feed = Feed(
                index.source, index.volumes[number], index.catalogs[number], piece.record, piece.records
            )
            if (
                feeds
                and feeds[-1].catalog is feed.catalog
                and feeds[-1].first + feeds[-1].records == feed.first
            ):
                feeds[-1] = feeds[-1]._replace(records=feeds[-1].records + feed.records)
            else:
                feeds.append(feed)
            pieces.append(piece)
            plan.append((index.keys[number], run_number))
        runs.append(join_runs(pieces)._replace(contig=contig, record=records))
        records += runs[-1].records
    if not runs:
        raise no_records(indexes[0].source.url)
    catalogs = [store.catalog() for store in volumes]
    samples = tuple(dict.fromkeys(name for index in indexes for name in index.source.samples))
    catalog = Catalog(
        samples,
        dict(lengths),
        runs,
        Grid.ours(len(samples), records),
        np.empty((0, 3), np.int64),
        max(catalog.max_alleles for catalog in catalogs),
        tuple(sorted({name for catalog in catalogs for name in catalog.filters})),
        {name: place for catalog in catalogs for name, place in catalog.landmarks.items()},
        tuple(
            posixpath.relpath(store.sidecar_url(name), sidecars_url)
            for store in volumes
            for name in store.catalog().id_files
        ),
    )
    return catalog, feeds, digest(VERSION, plan, samples)
