"""Chooses the rows of a long table that a page holds, reading it as a stream."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

_BATCH_ROWS = 250_000


class Ranked(NamedTuple):
    rows: np.ndarray
    """Rising."""
    ranks: np.ndarray
    """Of each row, from 0. To hold fewer rows is to hold those below some rank."""

    def depth(self, most_rows: int) -> int:
        """The most ranks that can be held whole, and at least one."""
        return max(int(np.searchsorted(np.cumsum(np.bincount(self.ranks)), most_rows, "right")), 1)


def extremes(file: pq.ParquetFile, column: str, within: str, most_rows: int) -> Ranked:
    """In each group, a row's rank counts from the nearer end. Rows with no value count from the first."""
    kept: dict[str, tuple[np.ndarray, np.ndarray]] = {}
    total = file.metadata.num_rows

    def depth() -> int:
        return int(total if total <= most_rows else max(most_rows // (2 * len(kept)), 1))

    for group, rows, batch, own in _groups(file, within, column):
        values = batch[column].to_numpy(zero_copy_only=False)[own].astype(float)
        before = kept.setdefault(group, (rows[:0], values[:0]))
        rows, values = np.append(before[0], rows), np.append(before[1], values)
        near = _near_ends(values, depth())
        kept[group] = rows[near], values[near]
    rows = np.concatenate([rows for rows, _ in kept.values()])
    ranks = np.concatenate([_ranks(values) for _, values in kept.values()])
    order = np.argsort(rows)
    order = order[ranks[order] < depth()]
    return Ranked(rows[order], ranks[order])


def whole_groups(file: pq.ParquetFile, within: str, most_rows: int) -> tuple[Ranked, int, int]:
    """The first groups that fit, ranked in turn. Also the count of all groups, and the step between the
    rows that are taken, which is over 1 only if the first group alone is too long."""
    sizes: dict[str, int] = {}
    for group, rows, _, _ in _groups(file, within):
        sizes[group] = sizes.get(group, 0) + rows.size
    totals = np.cumsum(list(sizes.values()))
    held = list(sizes)[: max(int(np.searchsorted(totals, most_rows, "right")), 1)]
    step = -(-totals[0] // most_rows)
    pieces: dict[str, list[np.ndarray]] = {group: [] for group in held}
    left = totals[len(held) - 1]
    for group, rows, _, _ in _groups(file, within):
        if group in pieces:
            pieces[group].append(rows[::step].copy())
            if not (left := left - rows.size):
                break
    found = [np.concatenate(own) for own in pieces.values()]
    rows, ranks = np.concatenate(found), np.repeat(np.arange(len(found)), [own.size for own in found])
    order = np.argsort(rows, kind="stable")
    return Ranked(rows[order], ranks[order]), len(sizes), int(step)


def matching(file: pq.ParquetFile, wanted: Mapping[str, object]) -> np.ndarray:
    """The rows whose columns have these values, compared as text."""
    found, start = [np.zeros(0, int)], 0
    for batch in file.iter_batches(_BATCH_ROWS, columns=list(wanted), use_threads=False):
        agree = np.ones(len(batch), bool)
        for name, value in wanted.items():
            same = pc.equal(batch[name].cast(pa.string()).fill_null(""), str(value))
            agree &= same.to_numpy(zero_copy_only=False)
        found.append(start + np.flatnonzero(agree))
        start += len(batch)
    return np.concatenate(found)


def _groups(
    file: pq.ParquetFile, within: str, *others: str
) -> Iterator[tuple[str, np.ndarray, pa.RecordBatch, np.ndarray]]:
    """Each group of each batch: its name, its rows in the table, the batch, and its rows in that."""
    start = 0
    for batch in file.iter_batches(
        _BATCH_ROWS, columns=[*filter(None, [within]), *others], use_threads=False
    ):
        names, codes = [""], np.zeros(len(batch), int)
        if within:
            coded = batch[within].dictionary_encode(null_encoding="encode")
            names, codes = coded.dictionary.to_pylist(), coded.indices.to_numpy()
        split = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
        for name, own in zip(names, split, strict=True):
            yield name, start + own, batch, own
        start += len(batch)


def _near_ends(values: np.ndarray, count: int) -> np.ndarray:
    known = np.flatnonzero(~np.isnan(values))
    if known.size > 2 * count:
        order = np.argpartition(values[known], (count - 1, -count))
        known = known[np.append(order[:count], order[-count:])]
    return np.append(known, np.flatnonzero(np.isnan(values))[:count])


def _ranks(values: np.ndarray) -> np.ndarray:
    known = np.count_nonzero(~np.isnan(values))
    places = np.argsort(np.argsort(values, kind="stable"))
    return np.where(places < known, np.minimum(places, known - 1 - places), places - known)
