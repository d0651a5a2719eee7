"""Chosen records and samples out of a store's chunks. Only the chunks that hold those samples are read."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tmrca_dask.core.identity import digest
from tmrca_dask.genotypes.store.chunks import Columns
from tmrca_dask.genotypes.store.handle import Store
from tmrca_dask.genotypes.store.memo import memo
from tmrca_dask.genotypes.store.rows import polyploid
from tmrca_dask.genotypes.store.track import RowSlice
from tmrca_dask.genotypes.window import MISSING


class Fetch(NamedTuple):
    """Records of one chunk, and the rows that they go to."""

    store: Store
    chunk: int
    rows: np.ndarray
    out_rows: np.ndarray


class SampleColumns:
    """Some samples by name, and where each store keeps them."""

    def __init__(self, names: Sequence[str], unphased_names: Sequence[str]) -> None:
        self.names = names
        self.unphased = np.flatnonzero(np.isin(names, unphased_names) if unphased_names else ())
        self.nbytes = 400 * len(names) + 50_000
        self._places: dict[tuple[str, int, int], tuple[list[tuple[int, Columns]], np.ndarray]] = {}

    def places(self, store: Store, phase: bool) -> tuple[list[tuple[int, Columns]], np.ndarray]:
        """The columns to take from each chunk that has any, and the slots of samples that the store lacks."""
        catalog = store.catalog()
        order, column_of = memo.get((store.epoch, store.url, "columns"), lambda: _columns(catalog.samples))
        slots = 1 if phase else 2
        width = slots * catalog.grid.chunk_samples
        key = order, slots, width
        if key not in self._places:
            columns = np.array([column_of.get(name, -1) for name in self.names], np.int64)
            columns = (slots * columns[:, None] + np.arange(slots)).ravel()
            chunks = columns // width
            found = []
            for chunk in sorted(set(chunks.tolist()) - {-1}):
                out = np.flatnonzero(chunks == chunk)
                found.append((chunk, Columns(width, columns[out] % width, out)))
            self._places[key] = found, np.flatnonzero(chunks < 0)
        return self._places[key]

    def check_ploidy(self, store: Store, chunk: int) -> None:
        grid = store.catalog().grid
        found = store.summary(chunk * grid.chunk_records // grid.row_records).polyploids
        if name := next((name for name in self.names if name in found), None) if found else None:
            raise polyploid(store.source_url, name, found[name])


@lru_cache(maxsize=4)
def _columns(samples: tuple[str, ...]) -> tuple[str, dict[str, int]]:
    """What stands for this order of samples, which most stores of a job share, and each one's column."""
    return digest(samples), {name: column for column, name in enumerate(samples)}


def plan_fetches(rows: RowSlice, records: np.ndarray, out_rows: np.ndarray) -> list[Fetch]:
    """`records` are numbered within the row."""
    grid = rows.store.catalog().grid
    chunks = grid.row_records // grid.chunk_records
    edges = np.searchsorted(records, np.arange(chunks + 1) * grid.chunk_records).tolist()
    return [
        Fetch(
            rows.store,
            rows.row * chunks + chunk,
            records[low:high] - chunk * grid.chunk_records,
            out_rows[low:high],
        )
        for chunk, (low, high) in enumerate(pairwise(edges))
        if high > low
    ]


def gather(
    fetches: Sequence[Fetch], out_rows: int, selection: SampleColumns, phase: bool = False
) -> np.ndarray:
    """Calls as stored or, with `phase`, 1 for each call that lacks it."""
    out = np.zeros((out_rows, len(selection.names) * (1 if phase else 2)), np.int8)
    for store, chunk, rows, targets in fetches:
        places, lacking = selection.places(store, phase)
        selection.check_ploidy(store, chunk)
        for column, columns in places:
            store.copy(phase, (chunk, column), rows, targets, columns, out)
        if len(lacking) and not phase:
            out[np.ix_(targets, lacking)] = MISSING
    return out


def gather_numbers(fetches: Sequence[Fetch], out_rows: int, selection: SampleColumns, key: str) -> np.ndarray:
    """FORMAT/PS or FORMAT/LEN, and 0 where a call has none."""
    out = np.zeros((out_rows, len(selection.names)), np.int32)
    for store, chunk, rows, targets in fetches:
        for column, columns in (
            selection.places(store, True)[0] if key in store.catalog().number_fields else ()
        ):
            own, wanted = columns.pairs
            out[np.ix_(targets, wanted)] = store.numbers(key, chunk, column)[np.ix_(rows, own)]
    return np.maximum(out, 0, out=out)
