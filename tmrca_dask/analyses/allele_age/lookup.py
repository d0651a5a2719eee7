"""One row's chains and tracts, from the stored arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tmrca_dask.analyses.section import Columns, Stored
from tmrca_dask.core.errors import InputError
from tmrca_dask.core.messages import listed


def dated_rows(stored: Stored, variant: str | None, population: str | None) -> np.ndarray:
    """The rows of `ages` that are done, and of this variant and population where those are given."""
    ages = stored.columns("ages", ("variant", "population", "status"))
    done = found = ages["status"] == "done"
    for column, wanted in (("variant", variant), ("population", population)):
        found = found & (wanted is None or ages[column] == wanted)
    if not found.any():
        dated = [f"{ages['variant'][row]} in {ages['population'][row]}" for row in np.flatnonzero(done)]
        raise InputError(f"{stored.name} has no such age. It dated {listed(dated) or 'nothing'}.")
    return np.flatnonzero(found)


class RowArrays:
    def __init__(self, stored: Stored) -> None:
        self._stored = stored
        self._opened: dict[str, Any] = {}

    def quantiles(self, rows: np.ndarray) -> np.ndarray:
        """[rows, quantiles], in generations."""
        return np.asarray(self._array("draws", "tmrca_generations").oindex[rows])

    def chains(self, row: int) -> list[np.ndarray]:
        """For each replicate, its [chains, draws] of the star genealogy's age in generations."""
        (padded,) = self._ragged("draws", "replicate_row", row, ["star_generations"]).values()
        return [draws[:, np.isfinite(draws[0])] for draws in padded]

    def tracts(self, row: int) -> tuple[Columns, Columns]:
        """The first replicate's tracts, and their mutations, whose `mutation_tract` counts within them."""
        first = int(self._array("draws", "replicate_row_start")[row])
        ends = ("left_position", "right_position", "left_censored", "right_censored")
        mutations = self._ragged(
            "tracts", "mutation", first, ("mutation_tract", "mutation_position", "mutation_probability")
        )
        mutations["mutation_tract"] -= self._array("tracts", "tract_start")[first]
        return self._ragged("tracts", "tract", first, ends), mutations

    def _ragged(self, store: str, dimension: str, row: int, names: Sequence[str]) -> Columns:
        start, count = (int(self._array(store, f"{dimension}_{part}")[row]) for part in ("start", "count"))
        return {name: self._array(store, name)[start : start + count] for name in names}

    def _array(self, store: str, name: str) -> Any:
        if store not in self._opened:
            self._opened[store] = self._stored.arrays(store)
        return self._opened[store][name]
