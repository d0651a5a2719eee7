"""An analysis's results are built out of sight, and then published file by file."""

import contextlib
import shutil
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path

from tmrca_dask.analyses.contract import Dataset, DatasetWriter, Table
from tmrca_dask.core import storage
from tmrca_dask.results.paths import OutputPaths
from tmrca_dask.results.tables import TSV_LIMIT_ROWS, ParquetTable, write_tsv_twin

# No live driver leaves its draft untouched for this long.
_ABANDONED_SECONDS = 24 * 3600
_ZARR_ROOTS = ("zarr.json", ".zgroup", ".zmetadata")


class Draft:
    """The `Output` of the analysis contract."""

    def __init__(self, folder: Path, generation_years: float | None, years_log_sd: float = 0.0) -> None:
        self._folder = folder
        self._generation_years, self._years_log_sd = generation_years, years_log_sd
        self.notes: list[str] = []

    @contextlib.contextmanager
    def table(self, table: Table) -> Iterator[ParquetTable]:
        path = self._folder / f"{table.name}.parquet"
        with contextlib.closing(
            ParquetTable(path, table, self._generation_years, self._years_log_sd)
        ) as writer:
            yield writer
        if not write_tsv_twin(path):
            self.note(f"{path.name} has over {TSV_LIMIT_ROWS:,} rows, so it has no TSV twin.")

    @contextlib.contextmanager
    def dataset(self, dataset: Dataset) -> Iterator[DatasetWriter]:
        from tmrca_dask.results.datasets import ZarrDataset

        writer = ZarrDataset(self._folder / f"{dataset.name}.zarr", dataset)
        yield writer
        writer.close()

    def note(self, text: str) -> None:
        self.notes.append(text)

    @property
    def entries(self) -> list[str]:
        return sorted(path.name for path in self._folder.iterdir())

    def publish(self, url: str, replaces: Iterable[str]) -> None:
        """Move the draft to `url`, and remove what is left there of the entries that it `replaces`.

        No folder is renamed or cleared, so two drivers with the same results cannot harm each other.
        """
        ours = {*replaces, *self.entries}
        new = storage.list_files(str(self._folder))
        old = {name for name in storage.list_files(url) if name.partition("/")[0] in ours}
        # Missing Zarr chunks would read as fill values, so a store's root goes first and comes back last.
        for name in sorted(old.difference(new).union(filter(_is_zarr_root, old)), key=_is_zarr_root)[::-1]:
            storage.remove(storage.join(url, name))
        for name in sorted(new, key=_is_zarr_root):
            storage.publish_file(storage.join(url, name), self._folder / name)


def _is_zarr_root(name: str) -> bool:
    return name.partition("/")[2] in _ZARR_ROOTS


@contextlib.contextmanager
def open_draft(
    paths: OutputPaths, generation_years: float | None, years_log_sd: float = 0.0
) -> Iterator[Draft]:
    # On the output's own file system where there is one, so that publishing is a rename.
    parent = Path(paths.scratch) if storage.is_local(paths.output) else None
    for abandoned in parent.glob("tmrca-draft-*") if parent else ():
        with contextlib.suppress(OSError):
            if time.time() - abandoned.stat().st_mtime > _ABANDONED_SECONDS:
                shutil.rmtree(abandoned)
    with tempfile.TemporaryDirectory(prefix="tmrca-draft-", dir=parent) as folder:
        yield Draft(Path(folder), generation_years, years_log_sd)
