"""The stores that `tmrca import` writes: all of the genomes, with their sidecars inside."""

import contextlib
import posixpath
import re
import uuid
from collections.abc import Callable, Mapping, Sequence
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
from tmrca_dask.genotypes.store.rows import RowSummary
from tmrca_dask.genotypes.store.sidecar import FOLDER, VERSION, Damaged, sidecar_bytes
from tmrca_dask.genotypes.store.version2 import open_version2
from tmrca_dask.genotypes.store.writer import Schema

_VOLUMES = f"volumes-v{VERSION}"


@dataclass(frozen=True)
class WholeStore:
    url: str
    size_bytes: int
    stamp: str

    def opened(self, epoch: str) -> Store:
        return Store(self.url, self.url, self.url, epoch)

    @property
    def samples(self) -> tuple[str, ...]:
        return self.opened(self.stamp).catalog().samples

    def as_source(self) -> Source:
        """To be imported into another store."""
        return open_zarr(self.url)[0]

    def rough_records(self) -> int:
        return self.opened(self.stamp).catalog().records

    def verify(self, store: Store, rows: Sequence[int], cache_url: str, write: bool) -> None:
        """Check the rows' files once for each state of the store: results are reused by its sidecars."""
        marker = storage.join(cache_url, "seen", self.stamp, digest(sorted(rows)))
        if storage.exists(marker):
            return

        def check(files: Mapping[str, int | None]) -> None:
            for path, checksum in files.items():
                store.checked(path, checksum)

        try:
            check(store.catalog().checksums)
            concurrently(self.url, lambda row: check(store.summary(row).checksums), rows)
        except Damaged as damage:
            raise damage.as_error(whole=True) from None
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
    if earlier := open_version2(url, store.stamp):
        return earlier
    catalog = store.opened(store.stamp).catalog()
    return store, Header(catalog.samples, catalog.lengths, catalog.landmarks)


def write_store(
    find_sources: Callable[[str], Sequence[Source]],
    lengths: Mapping[str, int | None],
    build: str | None,
    url: str,
    run: TaskMap,
) -> dict[str, str]:
    """`find_sources` is given the folder for their catalogs. Returns what the store holds, in words."""
    sidecars_url = storage.join(url, FOLDER)
    present = storage.list_files(url)
    if present and not any(name.startswith(f"{FOLDER}/volumes-") for name in present):
        raise InputError(
            f"{storage.redact(url)} exists, and tmrca did not write it. Remove it, or choose another name."
        )
    cache_url = storage.join(sidecars_url, _VOLUMES)
    indexes = [Index.open(source, cache_url, write=True) for source in find_sources(cache_url)]
    catalogue(indexes, lambda index: range(len(index.volumes)), run)
    catalog, feeds, plan = _combine(indexes, lengths, build, sidecars_url)
    _claim(url, digest(VERSION, *plan), digest(2, *plan), present)
    schema = Schema.of(catalog, whole=True)
    rows = range(-(-catalog.records // catalog.grid.row_records))
    done = set(storage.list_files(url))
    summaries = concurrently(
        url, lambda row: _sound_summary(url, row) if f"{FOLDER}/{row}.summary" in done else None, rows
    )
    if lacking := [row for row in rows if summaries[row] is None]:
        # Until it is whole again, nothing may open it.
        for name in (".zgroup", ".zmetadata"):
            storage.remove(storage.join(url, name))
        run("Importing genomes", convert, plan_conversions(url, schema, feeds, lacking))
    store = Store(url, url, url, uuid.uuid4().hex)
    index = [entry for summary in concurrently(url, store.summary, rows) for entry in summary.region_index]
    frame = schema.frame_files(index)
    checksums = {
        path: crc32(data) for path, data in frame.items() if "/" in path and not path.endswith(".zattrs")
    }
    publish_all(url, {f"{FOLDER}/catalog": sidecar_bytes(catalog._replace(checksums=checksums))} | frame)
    contents = {store: {row: list(store.summary(row).stretches) for row in rows}}
    return assemble.summarise(contents, catalog.samples, False, must_have_calls=False)


def _sound_summary(url: str, row: int) -> RowSummary | None:
    store = Store(url, url, url, "")
    with contextlib.suppress(Damaged):
        summary = RowSummary.load(store.sidecar_url(f"{row}.summary"))
        for path, checksum in summary.checksums.items():
            store.checked(path, checksum)
        return summary
    return None


def _claim(url: str, plan: str, plan_in_version2: str, present: Sequence[str]) -> None:
    """Mark the folder as this import's. Another one goes, if it is unfinished or of the same files."""
    marker = f"{FOLDER}/{plan}.plan"
    others = [name for name in present if name.endswith(".plan") and name != marker]
    if others and ".zgroup" in present and others != [f"{FOLDER}/{plan_in_version2}.plan"]:
        raise InputError(
            f"{storage.redact(url)} already holds other genomes. Remove it, or choose another name."
        )
    if others:
        storage.remove(storage.join(url, ".zgroup"))
        stale = [
            name for name in present if not name.startswith(f"{FOLDER}/{_VOLUMES}/") and name not in others
        ]
        ours = re.compile(rf"({FOLDER}|call_\w+|variant_\w+)/[^/]+|{FOLDER}/volumes-v2/.+")
        concurrently(
            url,
            lambda name: storage.remove(storage.join(url, name)),
            [*filter(ours.fullmatch, stale), *others],
        )
    storage.publish(storage.join(url, marker), b"")


def _combine(
    indexes: Sequence[Index], lengths: Mapping[str, int | None], build: str | None, sidecars_url: str
) -> tuple[Catalog, list[Feed], tuple[object, ...]]:
    """The catalog of the whole store, where its records come from, and what identifies those."""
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
        raise assemble.no_records(indexes[0].source.url)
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
        tuple(sorted({key for catalog in catalogs for key in catalog.number_fields})),
    )
    return catalog, feeds, (plan, samples)
