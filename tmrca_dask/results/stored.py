"""An analysis's finished results, as the report and the Python API read them."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from tmrca_dask.analyses.contract import Params
from tmrca_dask.analyses.registry import params_types
from tmrca_dask.analyses.section import Columns
from tmrca_dask.core import storage
from tmrca_dask.results.paths import OutputPaths
from tmrca_dask.results.provenance import Provenance, read_provenance
from tmrca_dask.results.tables import open_table

if TYPE_CHECKING:
    import zarr


class StoredResults:
    """The `Stored` of the report's contract."""

    def __init__(self, paths: OutputPaths, name: str, provenance: Provenance) -> None:
        self.paths = paths
        self.name = name
        self.provenance = provenance

    @property
    def job(self) -> Mapping[str, Any]:
        return self.provenance.job

    @cached_property
    def params(self) -> Params:
        return self._params(self.name)

    def row_count(self, table: str) -> int:
        with self.parquet(table) as file:
            return int(file.metadata.num_rows)

    def columns(
        self, table: str, names: Sequence[str] | None = None, rows: np.ndarray | None = None
    ) -> Columns:
        with self.parquet(table) as file:
            present = file.schema_arrow.names
            names = [name for name in names or present if name in present]
            if rows is None:  # One at a time, so that Arrow never holds the whole table too.
                return {name: _to_numpy(file.read([name], use_threads=False)[name]) for name in names}
            found = _take(file, names, rows)
        return {name: _to_numpy(found[name]) for name in names}

    def arrays(self, name: str) -> "zarr.Group":
        import zarr

        return zarr.open_group(self.zarr_url(name), mode="r")

    def readers(self) -> list["StoredResults"]:
        names = (name for name in self.job["analyses"] if self.name in self._params(name).upstream())
        found = (open_results(self.paths, name) for name in names)
        # One that an earlier run left behind was made from other tables than these.
        return [other for other in found if other and other.job == self.job]

    def zarr_url(self, name: str) -> str:
        return storage.join(self.paths.folder(self.name), f"{name}.zarr")

    def parquet(self, table: str) -> AbstractContextManager[pq.ParquetFile]:
        return open_table(self.paths.table(self.name, table))

    def _params(self, name: str) -> Params:
        entry = self.job["analyses"][name]
        return params_types()[entry["kind"]].model_validate(entry)


def open_results(paths: OutputPaths, name: str) -> StoredResults | None:
    """None unless the analysis has whole results."""
    provenance = read_provenance(paths.provenance(name))
    return StoredResults(paths, name, provenance) if provenance else None


def _take(file: pq.ParquetFile, names: Sequence[str], rows: np.ndarray) -> pa.Table:
    starts = np.cumsum([0, *(file.metadata.row_group(i).num_rows for i in range(file.num_row_groups))])
    cuts = np.searchsorted(rows, starts)
    pieces = [
        file.read_row_group(group, names, use_threads=False).take(
            rows[cuts[group] : cuts[group + 1]] - starts[group]
        )
        for group in np.flatnonzero(np.diff(cuts)).tolist()
    ]
    return pa.concat_tables(pieces or [file.schema_arrow.empty_table().select(names)])


def _to_numpy(column: pa.ChunkedArray) -> np.ndarray:
    """With one Python object for each distinct text, and none for a number."""
    values = column.combine_chunks()
    if not pa.types.is_primitive(values.type):
        coded = values.dictionary_encode(null_encoding="encode")
        return np.array([text or "" for text in coded.dictionary.to_pylist()], object)[
            coded.indices.to_numpy()
        ]
    if values.null_count or pa.types.is_floating(values.type):
        values = values.cast(pa.float64())
    return np.asarray(values)
