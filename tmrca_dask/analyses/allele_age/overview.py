"""The little of `ages` that the report needs for every row. The table may have millions."""

from collections import Counter
from typing import Any

import numpy as np

from tmrca_dask.analyses.allele_age.flags import FLAGS, UNSOUND
from tmrca_dask.analyses.allele_age.summary import count_flags
from tmrca_dask.analyses.section import Flags, Stored, has_table, one_row, time_unit
from tmrca_dask.inputs.samples import ALL

# Results without `sweep_probability` come from a model that could date only sweeps.
_SWEEPS_ONLY = (
    "The carriers' haplotypes do not look like a recent sweep, so the model does not apply: "
    "do not quote this age, which may be several times too young."
)


def _has_sweep_probability(stored: Stored) -> bool:
    with stored.parquet("ages") as file:
        return "sweep_probability" in file.schema_arrow.names


def flags_of(stored: Stored) -> Flags:
    if _has_sweep_probability(stored):
        return Flags(FLAGS, UNSOUND)
    return Flags(FLAGS | {"not_a_sweep": _SWEEPS_ONLY}, (*UNSOUND, "not_a_sweep"))


def full_name(variant: str, population: str) -> str:
    return variant if population == ALL else f"{variant} in {population}"


class Overview:
    def __init__(self, stored: Stored) -> None:
        self.stored, self.unit, self.flags = stored, time_unit(stored.job), flags_of(stored)
        ages = stored.columns("ages", ("status", "flags", "population", "tmrca_generations"))
        self.statuses = Counter(ages["status"])
        self.done = np.flatnonzero(ages["status"] == "done")
        self.populations = len(set(ages["population"]))
        self.generations = ages["tmrca_generations"]
        self.sound = (ages["status"] == "done") & self.flags.sound(ages["flags"])
        self.raised = count_flags(ages["flags"])
        with stored.parquet("ages") as file:
            # A set of millions of names would take ten times the memory of their hashes.
            batches = file.iter_batches(columns=["variant"], use_threads=False)
            hashes = (hash(name) for batch in batches for name in batch[0].to_pylist())
            self.variants = np.unique(np.fromiter(hashes, np.int64)).size
        self.has_origins = has_table(stored, "origins")

    @property
    def has_network(self) -> bool:
        return not self.stored.params.published and _has_sweep_probability(self.stored)

    def row(self, row: int) -> dict[str, Any]:
        return one_row(self.stored, "ages", row)

    def known(self, column: str) -> np.ndarray:
        """The column's values that are not empty. None if it is not stored."""
        values = self.stored.columns("ages", [column]).get(column, np.zeros(0))
        return values[np.isfinite(values)]
