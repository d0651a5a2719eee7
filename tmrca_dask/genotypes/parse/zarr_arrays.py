"""Reading a Zarr store while noting which chunk files are missing, since Zarr fills those in silently."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

import numpy as np
import zarr
from isal.isal_zlib import crc32
from zarr.storage import FsspecStore, LocalStore, WrapperStore

from tmrca_dask.core import storage
from tmrca_dask.core.errors import InputError

Check = Callable[[str, int | None], None]
"""Given a file's path and its checksum, or None if it is missing, raises if that is not as it was written."""


class _Watched(WrapperStore):
    def __init__(self, store: Any, check: Check | None = None) -> None:
        super().__init__(store)
        self.checksums: dict[str, int | None] = {}
        self.blosc_arrays: set[str] = set()
        self.check = check

    async def get(self, key: str, prototype: Any, byte_range: Any = None) -> Any:
        found = await super().get(key, prototype, byte_range)
        data = None if found is None else found.as_numpy_array()
        self.checksums[key] = None if data is None else crc32(data)
        if self.check:
            self.check(key, self.checksums[key])
        # Blosc would read past the end of a cut-off chunk.
        is_blosc = key.partition("/")[0] in self.blosc_arrays
        if data is not None and is_blosc and int.from_bytes(data[12:16], "little") != max(len(data), 1):
            raise ValueError(f"{key} is cut off or overwritten")
        return found


class Arrays:
    def __init__(self, url: str, check: Check | None = None) -> None:
        self.url = url
        self._arrays: dict[str, Any] = {}
        inner = (
            LocalStore(url, read_only=True)
            if storage.is_local(url)
            else FsspecStore.from_url(url, {"use_listings_cache": False}, read_only=True)
        )
        self._store = _Watched(inner, check)
        self.checksums = self._store.checksums
        """Of each file asked for, or None if it is missing."""
        try:
            self.group = zarr.open_group(self._store, mode="r", use_consolidated=False)
        except (FileNotFoundError, ValueError) as error:
            raise InputError(
                f"{storage.redact(url)} is a folder, but not a whole VCF Zarr store. "
                "For the VCFs in a folder, write a glob such as FOLDER/*.vcf.gz."
            ) from error

    def __contains__(self, name: str) -> bool:
        if name not in self._arrays:
            try:
                self._arrays[name] = self.group.get(name)
            except (ValueError, KeyError, TypeError) as error:
                raise self.damaged(f"the metadata of {name} is corrupt") from error
            if self._arrays[name] is not None and self._codecs(name)[-1:] == ["blosc"]:
                self._store.blosc_arrays.add(name)
        return self._arrays[name] is not None

    def __getitem__(self, name: str) -> Any:
        if name not in self:
            raise InputError(
                f"{storage.redact(self.url)} lacks the array {name}, which VCF Zarr with genotypes has."
            )
        return self._arrays[name]

    def _codecs(self, name: str) -> list[str]:
        metadata = self._arrays[name].metadata
        if metadata.zarr_format == 3:
            return [codec.to_dict()["name"] for codec in metadata.codecs]
        codecs = [*(metadata.filters or ()), metadata.compressor]
        return [
            "bytes" if metadata.order == "C" else "transpose",
            *(codec.codec_id for codec in codecs if codec),
        ]

    def is_plain_blosc(self, name: str) -> bool:
        return name in self and self[name].dtype.itemsize == 1 and self._codecs(name) == ["bytes", "blosc"]

    def key_template(self, name: str) -> str:
        """A chunk's file name, with braces for its first two numbers."""
        key: str = self[name].metadata.encode_chunk_key((1, 1, 0)[: self[name].ndim])
        return key.replace("1", "{}")

    def chunk_files(self, name: str, rows: slice) -> Iterator[tuple[str, tuple[slice, ...]]]:
        """The path of each file that holds some of these rows, and the part of them that it holds."""
        array = self[name]
        steps = array.shards or array.chunks
        first, last = rows.indices(array.shape[0])[:2]
        counts = (range(-(-size // step)) for size, step in zip(array.shape[1:], steps[1:], strict=True))
        for numbers in product(range(first // steps[0], -(-last // steps[0])), *counts):
            rest = (
                slice(at * step, (at + 1) * step) for at, step in zip(numbers[1:], steps[1:], strict=True)
            )
            own = slice(max(numbers[0] * steps[0] - first, 0), (numbers[0] + 1) * steps[0] - first)
            yield f"{name}/{array.metadata.encode_chunk_key(numbers)}", (own, *rest)

    def read_sparse(self, name: str, rows: slice) -> tuple[np.ndarray, dict[str, tuple[slice, ...]]]:
        """Some rows, and the parts of them whose files are missing."""
        array = self[name]
        try:
            values = array[rows]
        except (ValueError, RuntimeError, TypeError, EOFError, IndexError) as error:
            raise self.damaged(f"a chunk of {name} is corrupt ({error})") from error
        return values, {
            path: part for path, part in self.chunk_files(name, rows) if self.checksums[path] is None
        }

    def read(self, name: str, rows: slice = slice(None)) -> np.ndarray:
        values, unwritten = self.read_sparse(name, rows)
        if unwritten:
            raise self.damaged(f"the chunk {next(iter(unwritten))} is missing")
        return values

    def damaged(self, how: str) -> InputError:
        return InputError(
            f"{storage.redact(self.url)}: {how}. Copy the store again, or name its VCF instead."
        )
