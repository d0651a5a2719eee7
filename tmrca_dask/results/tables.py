"""Result tables: Parquet, written and read as streams, with a TSV twin."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tmrca_dask.analyses.contract import Table, TableReader
from tmrca_dask.core import storage
from tmrca_dask.core.bounds import widened
from tmrca_dask.results.paths import OutputPaths, check_format

FORMAT_VERSION = 1
TSV_LIMIT_ROWS = 1_000_000
_GROUP_ROWS = 250_000
_LOOSE_ROWS = 5_000


class ParquetTable:
    """The `TableWriter` of the analysis contract."""

    def __init__(
        self, path: Path, table: Table, generation_years: float | None, years_log_sd: float = 0.0
    ) -> None:
        self._years_log_sd = years_log_sd
        self._generation_years = float(generation_years or 0)
        self._declared = {column.name for column in table.columns}
        self._schema = pa.schema(
            [
                pa.field(column.name, column.type, metadata={"meaning": column.meaning})
                for column in table.columns
                if generation_years or not column.name.endswith("_years")
            ],
            metadata={"format_version": str(FORMAT_VERSION)},
        )
        self._writer = pq.ParquetWriter(path, self._schema, compression="zstd")
        self._rows: list[Mapping[str, Any]] = []
        self._batches: list[pa.Table] = []
        self._waiting_rows = 0

    def add_row(self, row: Mapping[str, Any]) -> None:
        self._rows.append(dict(row))
        if len(self._rows) == _LOOSE_ROWS:
            self._gather_rows()

    def add_columns(self, columns: Mapping[str, Any]) -> None:
        self._gather_rows()
        if unknown := columns.keys() - self._declared:
            raise KeyError(f"Columns that the table does not declare: {sorted(unknown)}")
        length = next((len(values) for values in columns.values() if _is_column(values)), 1)
        arrays: dict[str, pa.Array] = {}
        for field in sorted(self._schema, key=lambda field: field.name.endswith("_years")):
            if field.name.endswith("_years"):
                arrays[field.name] = self._in_years(field.name.removesuffix("_years"), arrays).cast(
                    field.type
                )
            else:
                arrays[field.name] = _to_arrow(columns.get(field.name), field.type, length)
        self._batches.append(pa.Table.from_pydict(arrays, self._schema))
        self._waiting_rows += length
        if self._waiting_rows >= _GROUP_ROWS:
            self._write_group()

    def close(self) -> None:
        with self._writer:
            self._gather_rows()
            self._write_group()

    def _in_years(self, stem: str, arrays: Mapping[str, pa.Array]) -> pa.Array:
        """An interval's ends also allow for doubt about the generation time."""
        generations = arrays[f"{stem}_generations"]
        quantity, _, end = stem.rpartition("_")
        estimate = arrays.get(f"{quantity}_generations")
        if self._years_log_sd and end in ("low", "high") and estimate is not None:
            wider = widened(np.asarray(estimate), np.asarray(generations), self._years_log_sd)
            generations = pa.array(wider, from_pandas=True)
        return pc.multiply(generations, self._generation_years)

    def _gather_rows(self) -> None:
        rows, self._rows = self._rows, []
        if rows:
            self.add_columns({name: [row.get(name) for row in rows] for name in set().union(*rows)})

    def _write_group(self) -> None:
        if self._batches:
            self._writer.write_table(pa.concat_tables(self._batches))
        self._batches, self._waiting_rows = [], 0


def _is_column(values: Any) -> bool:
    return isinstance(values, list | tuple | np.ndarray | pa.Array)


def _to_arrow(values: Any, kind: pa.DataType, length: int) -> pa.Array:
    if not _is_column(values):
        return pa.repeat(_to_arrow([values], kind, 1)[0], length)
    if isinstance(values, pa.Array):
        return values.cast(kind)
    if kind == pa.string():
        return pa.array(values, kind)
    numbers = values if isinstance(values, np.ndarray) else np.array(values, float)
    return pa.array(numbers, from_pandas=True).cast(kind)


@contextmanager
def open_table(url: str) -> Iterator[pq.ParquetFile]:
    system, path = storage.filesystem(url)
    with system.open(path) as raw, pq.ParquetFile(raw) as file:
        check_format(url, int(file.schema_arrow.metadata[b"format_version"]), FORMAT_VERSION)
        yield file


def table_reader(paths: OutputPaths, analysis: str) -> TableReader:
    def read(name: str) -> Iterator[pa.RecordBatch]:
        with open_table(paths.table(analysis, name)) as file:
            yield from _batches(file, 2**16)

    return read


def write_tsv_twin(parquet_path: Path) -> bool:
    """False for a table that is too long for a spreadsheet."""
    with pq.ParquetFile(parquet_path) as table:
        if table.metadata.num_rows > TSV_LIMIT_ROWS:
            return False
        with parquet_path.with_suffix(".tsv").open("wb") as file:
            file.write("\t".join(table.schema_arrow.names).encode() + b"\n")
            for batch in _batches(table, _LOOSE_ROWS):
                rows = pc.binary_join_element_wise(*map(_cells, batch.columns), "\t", null_handling="replace")
                lines = pc.binary_join_element_wise(rows, "", "\n")
                file.write(lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()])
    return True


def _batches(file: pq.ParquetFile, rows: int) -> Iterator[pa.RecordBatch]:
    if file.num_row_groups:  # Arrow 18 fails on a file with none.
        yield from file.iter_batches(rows, use_threads=False)


def _cells(column: pa.Array) -> pa.Array:
    text = column.cast(pa.string())
    if pa.types.is_primitive(column.type):
        return text
    if pc.any(pc.match_substring_regex(text, r"^\s*[=+\-@]|[\"\x00-\x1f]")).as_py():
        text = pc.replace_substring_regex(text, r"[\x00-\x1f]", " ")
        # An apostrophe keeps a spreadsheet from running the cell as a formula.
        text = pc.replace_substring_regex(text, r"^(\s*[=+\-@])", r"'\1")
        text = pc.replace_substring_regex(pc.replace_substring(text, '"', '""'), r'^(.*".*)$', r'"\1"')
    return text
