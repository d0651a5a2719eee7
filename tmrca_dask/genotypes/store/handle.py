"""One store of the several that may make up a job's genomes. Every file read is checked."""

import contextlib
from collections.abc import Callable, Container
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
from isal.isal_zlib import crc32

from tmrca_dask.core import storage
from tmrca_dask.core.errors import InputError
from tmrca_dask.core.packing import blosc
from tmrca_dask.genotypes.parse.zarr_store import CALLS, PHASED
from tmrca_dask.genotypes.store.catalog import Catalog
from tmrca_dask.genotypes.store.chunks import Chunk, constant_chunk
from tmrca_dask.genotypes.store.memo import memo
from tmrca_dask.genotypes.store.rows import RecordTable, RowSummary
from tmrca_dask.genotypes.store.sidecar import FOLDER, Damaged, fetch, load_sidecar

Value = TypeVar("Value")


@dataclass(frozen=True)
class Store:
    url: str
    """The store that has the sidecars."""
    chunks_url: str
    """The store that has the genotypes."""
    source_url: str
    epoch: str
    """New at each opening, so that nothing read before a change is trusted after it."""
    restore: Callable[[int | None], None] | None = field(default=None, compare=False)
    """In a cache, imports a row again, or else the catalog."""

    @property
    def is_whole(self) -> bool:
        """Written by `tmrca import`, and not in a cache."""
        return self.url == self.source_url

    def sidecar_url(self, name: str) -> str:
        return storage.join(self.url, FOLDER, name)

    def catalog(self) -> Catalog:
        return self._sidecar("catalog", Catalog.load)

    def summary(self, row: int) -> RowSummary:
        return self._sidecar(f"{row}.summary", RowSummary.load, row)

    def table(self, row: int) -> RecordTable:
        return self._sidecar(f"{row}.records", RecordTable.load, row)

    def id_pages(self, name: str) -> Any:
        return self._sidecar(name, load_sidecar)

    def has_row(self, row: int, files: Container[str]) -> bool:
        """Whether a listing of the store shows all of a row. A purge of old files may take any."""
        name, in_place = f"{row}.summary", self.chunks_url != self.url
        with contextlib.suppress(Damaged):
            summary = memo.get((self.epoch, self.url, name), lambda: RowSummary.load(self.sidecar_url(name)))
            if all(path in files for path in summary.checksums if not in_place or FOLDER in path):
                return True
            memo.drop((self.epoch, self.url, name))
        return False

    def copy(self, phase: bool, numbers: tuple[int, int], *arguments: Any) -> None:
        """`Chunk.copy` on the chunk of calls, or of negated phase, with these numbers along each axis."""
        key = (self.epoch, self.url, phase, numbers)
        chunk = memo.get(key, lambda: Chunk(self._genotype_bytes(phase, *numbers), phase))
        before = chunk.nbytes
        chunk.copy(*arguments)
        if chunk.nbytes != before:
            memo.put(key, chunk)

    def numbers(self, key: str, chunk: int, column: int) -> np.ndarray:
        """A whole chunk of one of the catalog's `number_fields`."""

        def load() -> np.ndarray:
            data = self._chunk_bytes(f"call_{key}/{chunk}.{column}", chunk)
            return np.frombuffer(blosc().decompress(data), "<i4").reshape(
                self.catalog().grid.chunk_records, -1
            )

        return memo.get((self.epoch, self.url, key, chunk, column), load)

    def checked(self, path: str, checksum: int | None) -> bytes:
        url = storage.join(self.chunks_url, path)
        data = fetch(url)
        if crc32(data) != checksum:
            raise Damaged(f"{storage.redact(url)} is corrupt, or has changed since it was imported")
        return data

    def _sidecar(self, name: str, load: Callable[[str], Value], row: int | None = None) -> Value:
        return memo.get(
            (self.epoch, self.url, name), lambda: self._read(lambda: load(self.sidecar_url(name)), row)
        )

    def _genotype_bytes(self, phase: bool, chunk: int, column: int) -> bytes:
        grid = self.catalog().grid
        row = chunk * grid.chunk_records // grid.row_records
        template = f"{PHASED}/{grid.phase_key}" if phase else f"{CALLS}/{grid.key}"
        path = template.format(grid.first_chunk + chunk, column)
        if self.summary(row).checksums[path] is None:
            size = grid.chunk_records * grid.chunk_samples * (1 if phase else 2)
            return constant_chunk(size, grid.phase_fill if phase else grid.fill)
        return self._chunk_bytes(path, row)

    def _chunk_bytes(self, path: str, row: int) -> bytes:
        def load() -> bytes:
            return self.checked(path, self.summary(row).checksums[path])

        if self.chunks_url == self.url:
            return self._read(load, row)
        try:
            return load()
        except Damaged as damage:
            raise InputError(
                f"{damage}. Copy the store again, or run the job again if it was edited."
            ) from None

    def _read(self, load: Callable[[], Value], row: int | None) -> Value:
        if self.restore:
            with contextlib.suppress(Damaged):
                return load()
            self.restore(row)
            # Another version of Blosc may write other bytes.
            memo.drop((self.epoch, self.url, f"{row}.summary"))
        try:
            return load()
        except Damaged as damage:
            raise damage.as_error(self.is_whole) from None
