"""Dates simulated alleles through the public function, and scores the results."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from studies.allele_age.genomes import genomes, without_phase
from studies.allele_age.scenarios import Condition
from tmrca_dask.analyses.allele_age.in_memory import AlleleAgeEstimate, date_haplotypes
from tmrca_dask.core.errors import InputError
from tmrca_dask.simulate import REFERENCE, Scenario, Simulated, Truth, degrade

QUANTITIES = {
    "age": ("tmrca_generations", "tmrca_low_generations", "tmrca_high_generations"),
    "mutation": ("mutation_age_generations", "mutation_age_low_generations", "mutation_age_high_generations"),
    "selection": ("selection_coefficient", "selection_coefficient_low", "selection_coefficient_high"),
}
# An origin counts if it has so many carriers.
COUNTED_CARRIERS = 8
Row = dict[str, Any]


def measure(folder: Path, condition: Condition, seed: int, model: str, run: int) -> list[Row]:
    """A row for each allele of one run. Errors are log2(estimate / truth)."""
    scenario, simulated = genomes(folder, condition, run, seed)
    simulated, rows = degrade(simulated, condition.flaws, seed + run), []
    for truth in simulated.truths:
        sweep = scenario.populations[0].sweep
        row = {
            "condition": condition.name,
            "model": model,
            "run": run,
            "advantage": truth.selection_coefficient,
            "frequency": sweep.frequency if sweep else truth.frequency,
            "largest_origin_share": truth.largest_origin_share,
        }
        try:
            found = date(condition, scenario, simulated, truth, model, run)
        except InputError as error:
            rows.append(row | {"flags": "", "skipped": str(error)})
            continue
        for name, columns in QUANTITIES.items():
            row |= _errors(name, [getattr(found, column) for column in columns], getattr(truth, columns[0]))
        origins = None if found.origin is None else found.origin.max()
        rows.append(row | {"flags": ",".join(found.flags), "skipped": "", "origins": origins})
    return rows


def date(
    condition: Condition, scenario: Scenario, simulated: Simulated, truth: Truth, model: str, run: int
) -> AlleleAgeEstimate:
    """The model is told the rates and the map, and nothing else."""
    is_reference, has_phase = simulated.population == REFERENCE, condition.phase != "none"
    calls = simulated.haplotypes if has_phase else without_phase(simulated.haplotypes)
    errors = condition.doubt ** (np.random.default_rng(run).standard_normal(2) / 1.96)
    return date_haplotypes(
        calls[:, ~is_reference],
        simulated.position,
        truth.position,
        mutation_rate=scenario.mutation_rate * condition.stated_mutation * errors[0],
        morgans=simulated.morgans * condition.stated_recombination * errors[1],
        reference=calls[:, is_reference] if is_reference.any() else None,
        phased=has_phase,
        uncertainty={"mutation_rate": condition.doubt, "recombination": condition.doubt},
        model=model,
        seed=run,
        **condition.options,
    )


def measure_origins(folder: Path, condition: Condition, seed: int, run: int) -> list[Row]:
    """A row for the run, and one for each origin that was found, unless it is mostly one too small to
    count."""
    scenario, simulated = genomes(folder, condition, run, seed)
    found = date(condition, scenario, simulated, simulated.truths[0], "calibrated", run)
    members = [list(each) for truth in simulated.truths for each in truth.origin_columns]
    heights = [each for truth in simulated.truths for each in truth.origin_tmrca_generations]
    counted = [index for index, each in enumerate(members) if len(each) >= COUNTED_CARRIERS]
    true = np.full(len(found.origin), -1)
    for index, each in enumerate(members):
        true[each] = index
    ages = found.origin_ages or [{column: getattr(found, column) for column in QUANTITIES["age"]}]
    rows, right = [], 0
    for number, age in enumerate(ages, 1):
        main = np.bincount(true[found.origin == number]).argmax()
        if main in counted:
            right += np.count_nonzero(true[found.origin == number] == main)
            errors = _errors("age", [age.get(column) for column in QUANTITIES["age"]], heights[main])
            rows.append(errors | {"origin_carriers": len(members[main])})
    whole = {
        "count_right": float(len(rows) == len(counted)),
        "carriers": np.isin(true, counted).sum(),
        "placed": np.count_nonzero(found.origin[np.isin(true, counted)]),
        "placed_right": right,
    }
    return [row | {"condition": condition.name} for row in (whole, *rows)] if 1 <= len(counted) <= 5 else []


def _errors(name: str, values: list[float | None], truth: float) -> Row:
    names = (name, f"{name}_low", f"{name}_high")
    return dict(zip(names, np.log2(np.divide(values, truth)), strict=True)) if truth and values[0] else {}


def score(rows: pd.DataFrame, quantity: str = "age") -> pd.Series:
    rows = rows.dropna(subset=quantity)
    error, low, high = rows[quantity], rows[f"{quantity}_low"], rows[f"{quantity}_high"]
    return pd.Series(
        {
            "alleles": len(rows),
            "bias": error.mean(),
            "rmse": np.sqrt((error**2).mean()),
            "coverage": ((low <= 0) & (high >= 0)).mean(),
            "width": (high - low).mean(),
        }
    )


def flagged(rows: pd.DataFrame, flag: str) -> pd.Series:
    return rows["flags"].fillna("").str.contains(flag)
