"""Dates simulated alleles through the public function, and scores the results."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from studies.allele_age.scenarios import Condition
from tmrca_dask.analyses.allele_age.in_memory import date_haplotypes
from tmrca_dask.core.errors import InputError
from tmrca_dask.simulate import REFERENCE, Scenario, Simulated, degrade

QUANTITIES = {
    "age": ("tmrca_generations", "tmrca_low_generations", "tmrca_high_generations"),
    "mutation": ("mutation_age_generations", "mutation_age_low_generations", "mutation_age_high_generations"),
    "selection": ("selection_coefficient", "selection_coefficient_low", "selection_coefficient_high"),
}


def measure(
    conditions: Sequence[Condition], seed: int, models: Sequence[str], run: int
) -> list[dict[str, Any]]:
    """One run's row for each condition and model. The conditions must be twins: they share their genomes."""
    scenario, simulated = conditions[0].draw(run, seed)
    flawed = ((condition, degrade(simulated, condition.flaws, seed + run)) for condition in conditions)
    return [
        date(condition, scenario, genomes, model, run) for condition, genomes in flawed for model in models
    ]


def date(
    condition: Condition, scenario: Scenario, simulated: Simulated, model: str, run: int
) -> dict[str, Any]:
    """Errors are log2(estimate / truth). The model is told the rates and the map, and nothing else."""
    truth, sweep = simulated.truths[0], scenario.populations[0].sweep
    row = {
        "condition": condition.name,
        "model": model,
        "run": run,
        "advantage": truth.selection_coefficient,
        "frequency": sweep.frequency if sweep else truth.frequency,
        "true_generations": truth.tmrca_generations,
        "largest_origin_share": truth.largest_origin_share,
    }
    is_reference = simulated.population == REFERENCE
    try:
        found = date_haplotypes(
            simulated.haplotypes[:, ~is_reference],
            simulated.position,
            truth.position,
            mutation_rate=scenario.mutation_rate * condition.stated_mutation,
            morgans=simulated.morgans * condition.stated_recombination,
            reference=simulated.haplotypes[:, is_reference] if is_reference.any() else None,
            model=model,
            seed=run,
            **condition.options,
        )
    except InputError as error:
        return row | {"flags": "", "skipped": str(error)}
    for name, columns in QUANTITIES.items():
        if (true := getattr(truth, columns[0])) and getattr(found, columns[0]):
            for suffix, column in zip(("", "_low", "_high"), columns, strict=True):
                row[name + suffix] = np.log2(getattr(found, column) / true)
    return row | {"flags": ",".join(found.flags), "skipped": "", **found.replicates[0].get("statistics", {})}


def score(rows: pd.DataFrame, quantity: str = "age") -> pd.Series:
    rows = rows.dropna(subset=quantity)
    error, low, high = rows[quantity], rows[f"{quantity}_low"], rows[f"{quantity}_high"]
    return pd.Series(
        {
            "runs": len(rows),
            "bias": error.mean(),
            "rmse": np.sqrt((error**2).mean()),
            "coverage": ((low <= 0) & (high >= 0)).mean(),
            "width": (high - low).mean(),
        }
    )


def flagged(rows: pd.DataFrame, flag: str) -> pd.Series:
    return rows["flags"].fillna("").str.contains(flag)
