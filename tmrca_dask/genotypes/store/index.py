"""Cataloguing the volumes of sources, once for each content.

Under the cache, `KEY.vcz` is the store of the volume whose content has that key. `seen/STAMP/` remembers the
volumes and keys of a file that has not been written to or moved since, which spares reading it again.
"""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from tmrca_dask.core import storage
from tmrca_dask.core.errors import TmrcaError
from tmrca_dask.core.tasks import TaskMap
from tmrca_dask.genotypes.parse.records import Address, Source, Volume
from tmrca_dask.genotypes.parse.stream import concurrently
from tmrca_dask.genotypes.store.catalog import Catalog, check_order, scan
from tmrca_dask.genotypes.store.sidecar import FOLDER, Damaged, load_sidecar, sidecar_bytes


class ImportNeeded(TmrcaError):
    """Some genotypes are not imported yet."""

    def __init__(self, size_bytes: int, seconds: float) -> None:
        super().__init__(size_bytes, seconds)
        self.size_bytes = size_bytes
        self.seconds = seconds


class RecordSpan(NamedTuple):
    contig: str
    first: int
    last: int


@dataclass
class Index:
    """What is known of one source."""

    source: Source
    cache_url: str
    volumes: Sequence[Volume]
    keys: dict[int, str]
    catalogs: dict[int, Catalog] = field(default_factory=dict)

    @staticmethod
    def open(source: Source, cache_url: str, write: bool) -> "Index":
        seen = _seen_url(cache_url, source)
        names = storage.list_files(seen)
        keys = {int(name.partition(".")[0]): name.partition(".")[2] for name in names if name[0].isdigit()}
        with contextlib.suppress(Damaged):
            if "volumes" in names:
                stored = load_sidecar(storage.join(seen, "volumes"))
                volumes = [
                    Volume(Address(*start), stop and Address(*stop), *rest) for start, stop, *rest in stored
                ]
                return Index(source, cache_url, volumes, keys)
        volumes = source.volumes()
        check_order(
            source.url, [RecordSpan(volume.contig, volume.position, volume.position) for volume in volumes]
        )
        if write and len(volumes) > 1:
            source.check_unchanged()
            storage.publish(storage.join(seen, "volumes"), sidecar_bytes(volumes))
        return Index(source, cache_url, volumes, keys)

    def store_url(self, number: int) -> str:
        return _store_url(self.cache_url, self.keys[number])

    def load(self, number: int) -> bool:
        with contextlib.suppress(Damaged):
            if number in self.keys:
                self.catalogs[number] = Catalog.load(storage.join(self.store_url(number), FOLDER, "catalog"))
        return number in self.catalogs

    def size_bytes(self, number: int) -> int:
        volume = self.volumes[number]
        return self.source.size_bytes * (volume.reach - volume.start.offset) // max(self.volumes[-1].reach, 1)

    def stretches(self) -> list[RecordSpan]:
        """In the file's order. Of a volume that was not scanned, only the first record is known."""
        found = []
        for number, volume in enumerate(self.volumes):
            if number in self.catalogs:
                found += [RecordSpan(run.contig, run.first, run.last) for run in self.catalogs[number].runs]
            else:
                found.append(RecordSpan(volume.contig, volume.position, volume.position))
        return found


def _seen_url(cache_url: str, source: Source) -> str:
    return storage.join(cache_url, "seen", source.stamp)


def _store_url(cache_url: str, key: str) -> str:
    return storage.join(cache_url, f"{key}.vcz")


def catalogue(
    indexes: Sequence[Index], choose: Callable[[Index], Sequence[int]], run: TaskMap | None
) -> None:
    """Give each index the catalogs of the chosen volumes. Refuses unsorted files."""
    wanted = [(index, number) for index in indexes for number in choose(index)]
    if not wanted:
        return
    loaded = concurrently(indexes[0].cache_url, lambda pair: pair[0].load(pair[1]), wanted)
    lacking = [pair for pair, found in zip(wanted, loaded, strict=True) if not found]
    if run is None:
        for done, (index, number) in enumerate(lacking):
            # A file that was only moved or copied has its catalogs already.
            if storage.exists(index.cache_url):
                index.keys[number] = index.source.content_key(index.volumes[number])
            if not index.load(number):
                left = [(index.size_bytes(number), index.source) for index, number in lacking[done:]]
                seconds = sum(size / source.bytes_per_second for size, source in left)
                raise ImportNeeded(sum(size for size, _ in left), seconds)
    elif lacking:
        tasks = [(index.source, index.volumes[number], number, index.cache_url) for index, number in lacking]
        for (index, number), key in zip(lacking, run("Indexing genomes", _scan_volume, tasks), strict=True):
            index.keys[number] = key
        if not all(concurrently(indexes[0].cache_url, lambda pair: pair[0].load(pair[1]), lacking)):
            raise TmrcaError(
                f"What the workers wrote to {storage.redact(indexes[0].cache_url)} is not there. "
                "Choose an output that they share with the driver."
            )
    for index in indexes:
        check_order(index.source.url, index.stretches())


def _scan_volume(task: tuple[Source, Volume, int, str]) -> str:
    source, volume, number, cache_url = task
    key = source.content_key(volume)
    load_or_scan(source, volume, _store_url(cache_url, key))
    source.check_unchanged()
    storage.publish(storage.join(_seen_url(cache_url, source), f"{number}.{key}"), b"")
    return key


def load_or_scan(source: Source, volume: Volume, store_url: str, *, afresh: bool = False) -> Catalog:
    """A volume's catalog, which is written with its IDs if the store lacks it."""
    url = storage.join(store_url, FOLDER, "catalog")
    with contextlib.suppress(Damaged):
        if not afresh:
            return Catalog.load(url)
    catalog, id_pages = scan(source, volume)
    source.check_unchanged()
    if id_pages:
        storage.publish(storage.join(store_url, FOLDER, "ids"), sidecar_bytes(id_pages))
    storage.publish(url, sidecar_bytes(catalog))
    return catalog
