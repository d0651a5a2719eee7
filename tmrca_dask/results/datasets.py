"""Result arrays: the one writer of Zarr stores beside the tables, in the form that xarray opens."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from numcodecs import Blosc

from tmrca_dask.analyses.contract import Dataset

_CHUNK_VALUES = 2**19
_WAITING_PIECES = 2_000


class ZarrDataset:
    """The `DatasetWriter` of the analysis contract."""

    def __init__(self, path: Path, dataset: Dataset) -> None:
        self._path, self._dataset = path, dataset
        self._root = zarr.open_group(
            path, mode="w", zarr_format=2, attributes={"format_version": dataset.version}
        )
        self._appenders = {name: _Appender(self, dataset, name) for name in dataset.variables}
        self._created: set[str] = set()

    def append(self, values: Mapping[str, Any]) -> None:
        for name, entries in values.items():
            self._appenders[name].add(entries)

    def length(self, name: str) -> int:
        return self._appenders[name].length

    def create(self, name: str, shape: Sequence[int], chunks: Sequence[int], dtype: Any = None) -> Any:
        self._created.add(name)
        variable = self._dataset.variables[name]
        attributes: dict[str, Any] = {
            "_ARRAY_DIMENSIONS": [*variable.dimensions],
            "meaning": variable.meaning,
        }
        if variable.coordinates:
            attributes["coordinates"] = " ".join(variable.coordinates)
        return self._root.create_array(
            name,
            shape=tuple(shape),
            chunks=tuple(max(min(chunk, size), 1) for chunk, size in zip(chunks, shape, strict=True)),
            dtype=variable.dtype if dtype is None else dtype,
            fill_value=None,
            compressors=Blosc("zstd", 1, Blosc.SHUFFLE),
            attributes=attributes,
            config={"write_empty_chunks": True},
        )

    def close(self) -> None:
        for name, appender in self._appenders.items():
            if appender.length or name not in self._created:
                appender.flush()
        zarr.consolidate_metadata(self._path, zarr_format=2)


class _Appender:
    """One array that grows along its first dimension, and is written in whole chunks."""

    def __init__(self, writer: ZarrDataset, dataset: Dataset, name: str) -> None:
        self._writer, self._dataset, self._name = writer, dataset, name
        self._variable = dataset.variables[name]
        self._pieces: list[Any] = []
        self._joined: list[np.ndarray] = []
        self._stored: Any = None
        self._chunk = self._written = self.length = 0

    def add(self, values: Any) -> None:
        self._chunk = self._chunk or max(_CHUNK_VALUES // max(int(np.prod(np.shape(values)[1:])), 1), 1)
        self._pieces.append(values)
        self.length += len(values)
        if len(self._pieces) == _WAITING_PIECES:
            self._joined.append(np.concatenate(self._pieces))
            self._pieces = []
        if self.length - self._written >= self._chunk:
            self.flush((self.length - self._written) // self._chunk * self._chunk)

    def flush(self, count: int | None = None) -> None:
        pieces = [*self._joined, *self._pieces] or [
            np.empty((0, *(self._dataset.sizes.get(name, 0) for name in self._variable.dimensions[1:])))
        ]
        values = np.concatenate(pieces).astype(self._variable.dtype, copy=False)
        count = len(values) if count is None else count
        self._joined, self._pieces = [values[count:].copy()], []
        self._written += count
        if self._stored is None:
            rest = values.shape[1:]
            self._stored = self._writer.create(self._name, (count, *rest), (self._chunk, *rest), values.dtype)
            self._stored[:] = values[:count]
        else:
            self._stored.append(values[:count])
