"""One store of the several that may make up a job's genomes, read through a bounded cache."""

import contextlib
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, NamedTuple, TypeVar

from isal.isal_zlib import crc32

from tmrca_dask.core import storage
from tmrca_dask.core.errors import InputError
from tmrca_dask.genotypes.parse.zarr_store import CALLS, PHASED
from tmrca_dask.genotypes.store.catalog import Catalog
from tmrca_dask.genotypes.store.chunks import Chunk
from tmrca_dask.genotypes.store.rows import FOLDER, RecordTable, RowSummary
from tmrca_dask.genotypes.store.sidecar import Damaged, fetch, load_sidecar
from tmrca_dask.genotypes.store.writer import constant_chunk

Value = TypeVar("Value")

CACHE_BYTES = 160 << 20


class _Cache:
    """The least recently used values go first."""

    def __init__(self) -> None:
        self._entries: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._bytes = 0
        self._lock = threading.Lock()

    def get(self, key: Hashable, make: Callable[[], Value]) -> Value:
        with self._lock:
            if key in self._entries:
                self._entries.move_to_end(key)
                return self._entries[key][0]
        return self.put(key, make())

    def put(self, key: Hashable, value: Value) -> Value:
        size = _size_bytes(value)
        with self._lock:
            self._bytes += size - self._entries.pop(key, (None, 0))[1]
            self._entries[key] = value, size
            while self._bytes > CACHE_BYTES and len(self._entries) > 1:
                self._bytes -= self._entries.popitem(last=False)[1][1]
        return value


def _size_bytes(value: Any) -> int:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, tuple | list):
        # A long sequence holds values of one kind.
        if len(value) > 8 and not hasattr(value, "_fields"):
            return len(value) * _size_bytes(value[0])
        return sum(map(_size_bytes, value))
    return 64 + (len(value) if isinstance(value, bytes | str) else getattr(value, "nbytes", 0))


cache = _Cache()


class Store(NamedTuple):
    url: str
    """The store that has the notes."""
    chunks_url: str
    """The store that has the genotypes."""
    source_url: str
    epoch: str
    """New at each opening, so that nothing read before a change is trusted after it."""

    @property
    def is_whole(self) -> bool:
        """Written by `tmrca import`, and not in a cache."""
        return self.url == self.source_url

    def sidecar_url(self, name: str) -> str:
        return storage.join(self.url, FOLDER, name)

    def catalog(self) -> Catalog:
        return self._load("catalog", Catalog.load)

    def summary(self, row: int) -> RowSummary:
        return self._load(f"{row}.tally", RowSummary.load, row)

    def has_row(self, row: int) -> bool:
        with contextlib.suppress(Damaged):
            name = f"{row}.tally"
            cache.get((self.epoch, self.url, name), lambda: RowSummary.load(self.sidecar_url(name)))
            return True
        return False

    def table(self, row: int) -> RecordTable:
        return self._load(f"{row}.sites", lambda url: RecordTable(*load_sidecar(url)), row)

    def id_pages(self, name: str) -> Any:
        return self._load(name, load_sidecar)

    def _load(self, name: str, load: Callable[[str], Value], row: int | None = None) -> Value:
        try:
            return cache.get((self.epoch, self.url, name), lambda: load(self.sidecar_url(name)))
        except Damaged as damage:
            raise self.error(damage, row) from None

    def copy(self, phase: bool, numbers: tuple[int, int], *arguments: Any) -> None:
        """`Chunk.copy` on the chunk of calls, or of negated phase, with these numbers along each axis."""
        key = (self.epoch, self.url, phase, numbers)
        chunk = cache.get(key, lambda: Chunk(self._chunk_bytes(phase, *numbers), phase))
        before = chunk.nbytes
        chunk.copy(*arguments)
        if chunk.nbytes != before:
            cache.put(key, chunk)

    def _chunk_bytes(self, phase: bool, chunk: int, column: int) -> bytes:
        grid = self.catalog().grid
        row = chunk * grid.chunk_records // grid.row_records
        template = f"{PHASED}/{grid.phase_key}" if phase else f"{CALLS}/{grid.key}"
        path = template.format(grid.first_chunk + chunk, column)
        checksum = self.summary(row).checksums[path]
        if checksum is None:
            size = grid.chunk_records * grid.chunk_samples * (1 if phase else 2)
            return constant_chunk(size, grid.phase_fill if phase else grid.fill)
        try:
            return self.checked(path, checksum)
        except Damaged as damage:
            raise self.error(damage, row) from None

    def checked(self, path: str, checksum: int) -> bytes:
        url = storage.join(self.chunks_url, path)
        data = fetch(url)
        if crc32(data) != checksum:
            raise Damaged(f"{storage.redact(url)} is corrupt, or has changed since it was imported")
        return data

    def error(self, damage: Damaged, row: int | None) -> InputError:
        if self.is_whole:
            return InputError(
                f"{damage}. Copy the store again, or repeat `tmrca import`. If you edited it on purpose, "
                f"delete its `{FOLDER}` folder."
            )
        # Without its marker, the next run makes it again.
        with contextlib.suppress(OSError):
            storage.remove(self.sidecar_url("catalog" if row is None else f"{row}.tally"))
        return InputError(
            f"{damage}. Run the job again to read it afresh from {storage.redact(self.source_url)}."
        )
