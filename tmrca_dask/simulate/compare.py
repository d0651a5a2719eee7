"""Results set beside a simulation's true times."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd
import pyarrow as pa

from tmrca_dask.core.errors import InputError


def compare_ages(ages: Iterable[pa.RecordBatch], folder: Path) -> pd.DataFrame:
    """The rows of `ages` that have a truth, with its columns as `*_true`, and `held` for the interval."""
    return _beside(ages, folder / "truth.tsv", ["contig", "position", "population"])


def compare_loci(
    loci: Iterable[pa.RecordBatch], folder: Path
) -> list[tuple[str, int, float, float, float, float]]:
    """For each individual: loci, the true and estimated mean times, their correlation, and the coverage."""
    table = _beside(loci, folder / "truth_loci.tsv", ["contig", "start", "end", "group"])
    rows = []
    for group, part in table.dropna(subset="tmrca_generations").groupby("group"):
        true, estimate = part.tmrca_generations_true, part.tmrca_generations
        rows.append(
            (str(group), len(part), true.mean(), estimate.mean(), true.corr(estimate), part.held.mean())
        )
    return rows


def _beside(batches: Iterable[pa.RecordBatch], truth: Path, keys: list[str]) -> pd.DataFrame:
    if not truth.is_file():
        raise InputError(f"{truth}: no such file. Only genomes from `tmrca simulate` have true times.")
    results = pd.concat([batch.to_pandas() for batch in batches])
    true = pd.read_csv(truth, sep="\t", dtype={"contig": str})
    table = results.merge(true, on=keys, suffixes=("", "_true"))
    inside = table.tmrca_generations_true.between(table.tmrca_low_generations, table.tmrca_high_generations)
    return table.assign(held=inside)
