"""Reading a Zarr store while noting which chunk files are missing, since Zarr fills those in silently."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
from isal.isal_zlib import crc32

from tmrca_dask.core import storage
from tmrca_dask.core.errors import InputError


class _Files(dict[str, Any]):
    """What Zarr's in-memory store takes for its contents."""

    def __init__(self, url: str) -> None:
        self.url = url
        self.checksums: dict[str, int | None] = {}
        self.blosc_arrays: set[str] = set()

    def __missing__(self, path: str) -> Any:
        from zarr.core.buffer import default_buffer_prototype

        try:
            data = storage.read_bytes(storage.join(self.url, path))
        except (FileNotFoundError, NotADirectoryError):
            self.checksums[path] = None
            raise KeyError(path) from None
        # Blosc would read past the end of a cut-off chunk.
        if path.partition("/")[0] in self.blosc_arrays and int.from_bytes(data[12:16], "little") != max(
            len(data), 1
        ):
            raise ValueError(f"{path} is cut off or overwritten")
        self.checksums[path] = crc32(data)
        self[path] = default_buffer_prototype().buffer.from_bytes(data)
        return self[path]


class Arrays:
    def __init__(self, url: str) -> None:
        import zarr

        self.url = url
        self._files = _Files(url)
        self._arrays: dict[str, Any] = {}
        try:
            store = zarr.storage.MemoryStore(self._files, read_only=True)
            self._group = zarr.open_group(store, mode="r", use_consolidated=False)
        except (FileNotFoundError, ValueError) as error:
            raise InputError(
                f"{storage.redact(url)} is a folder, but not a whole VCF Zarr store. "
                "For the VCFs in a folder, write a glob such as FOLDER/*.vcf.gz."
            ) from error

    @property
    def checksums(self) -> dict[str, int | None]:
        """Of each file asked for, or None if it is missing."""
        return self._files.checksums

    @property
    def attributes(self) -> str:
        """As text. Among them are the lines of the VCF's header."""
        return str(self._group.attrs.asdict())

    def __contains__(self, name: str) -> bool:
        if name not in self._arrays:
            try:
                self._arrays[name] = self._group.get(name)
            except (ValueError, KeyError, TypeError) as error:
                raise self.damaged(f"the metadata of {name} is corrupt") from error
            if self._arrays[name] is not None and self._codecs(name)[-1:] == ["blosc"]:
                self._files.blosc_arrays.add(name)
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
        finally:
            self._files.clear()
        return values, {
            path: part for path, part in self.chunk_files(name, rows) if self.checksums[path] is None
        }

    def read(self, name: str, rows: slice = slice(None)) -> np.ndarray:
        values, unwritten = self.read_sparse(name, rows)
        if unwritten:
            raise self.damaged(f"the chunk {next(iter(unwritten))} is missing")
        return values

    def damaged(self, how: str, doubt: str = "") -> InputError:
        return InputError(
            f"{storage.redact(self.url)}: {how}. {doubt}Copy the store again, or name its VCF instead."
        )
