"""Rows' chains and tracts, from the stored arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tmrca_dask.analyses.section import Columns, Stored
from tmrca_dask.core.errors import InputError
from tmrca_dask.core.messages import listed


def dated_rows(stored: Stored, variant: str | None, population: str | None) -> np.ndarray:
    """The rows of `ages` that are done, and of this variant and population where those are given."""
    done = np.flatnonzero(stored.columns("ages", ["status"])["status"] == "done")
    ages = stored.columns("ages", ("variant", "population"), done)
    found = np.ones(done.size, bool)
    for column, wanted in (("variant", variant), ("population", population)):
        found &= wanted is None or ages[column] == wanted
    if not found.any():
        dated = [f"{name} in {group}" for name, group in zip(*ages.values(), strict=True)]
        raise InputError(f"{stored.name} has no such age. It dated {listed(dated) or 'nothing'}.")
    return done[found]


def of_variants(stored: Stored, table: str, names: Sequence[str], variants: Sequence[str]) -> Columns:
    """These variants' rows of a table that may not fit in memory."""
    wanted = pa.array(set(variants), pa.string())
    with stored.parquet(table) as file:
        batches = file.iter_batches(columns=["variant"], use_threads=False)
        found = [np.asarray(pc.is_in(batch[0], wanted)) for batch in batches]
    return stored.columns(table, ["variant", *names], np.flatnonzero(np.concatenate(found)))


class RowArrays:
    """Reads many rows at once, since each read unpacks a whole chunk."""

    def __init__(self, stored: Stored) -> None:
        self._stored = stored
        self._opened: dict[str, Any] = {}

    def quantiles(self, rows: np.ndarray) -> np.ndarray:
        """[rows, quantiles], in generations."""
        return self._take("draws", "tmrca_generations", rows)

    def chains(self, row: int) -> list[np.ndarray]:
        """For each replicate, its [chains, draws] of the star genealogy's age in generations."""
        return self.chains_of(np.array([row]))[0]

    def chains_of(self, rows: np.ndarray, most_replicates: int | None = None) -> list[list[np.ndarray]]:
        found = self._ragged("draws", "replicate_row", rows, ["star_generations"], most_replicates)
        return [[draws[:, np.isfinite(draws[0])] for draws in own["star_generations"]] for own in found]

    def tracts(self, rows: np.ndarray) -> dict[int, tuple[Columns, Columns]]:
        """By row, the first replicate's tracts, and their mutations, whose `mutation_tract` counts within
        them. A row with no replicate is left out."""
        rows = rows[self._take("draws", "replicate_row_count", rows) > 0]
        firsts = self._take("draws", "replicate_row_start", rows)
        ends = ("left_position", "right_position", "left_censored", "right_censored")
        mutations = self._ragged(
            "tracts", "mutation", firsts, ("mutation_tract", "mutation_position", "mutation_probability")
        )
        for own, start in zip(mutations, self._take("tracts", "tract_start", firsts), strict=True):
            own["mutation_tract"] -= start
        tracts = self._ragged("tracts", "tract", firsts, ends)
        return dict(zip(rows.tolist(), zip(tracts, mutations, strict=True), strict=True))

    def genealogies(self, entries: np.ndarray) -> list[Columns]:
        """Each one's leaves, its joins in SciPy's linkage order, and its sites."""
        names = ("leaf_member", "join_left", "join_right", "join_generations", "haplotype")
        trees = self._ragged("genealogies", "leaf", entries, names)
        sites = self._take("genealogies", "site_position", entries)
        return [tree | {"site_position": own} for tree, own in zip(trees, sites, strict=True)]

    def _ragged(
        self, store: str, dimension: str, rows: np.ndarray, names: Sequence[str], most: int | None = None
    ) -> list[Columns]:
        starts, counts = (self._take(store, f"{dimension}_{part}", rows) for part in ("start", "count"))
        counts = np.minimum(counts, most) if most else counts
        ends = np.cumsum(counts)
        entries = np.arange(counts.sum()) + np.repeat(starts - ends + counts, counts)
        pieces = {name: np.split(self._take(store, name, entries), ends[:-1]) for name in names}
        return [{name: pieces[name][index] for name in names} for index in range(rows.size)]

    def _take(self, store: str, name: str, rows: np.ndarray) -> np.ndarray:
        if store not in self._opened:
            self._opened[store] = self._stored.arrays(store)
        return np.asarray(self._opened[store][name].oindex[rows])
