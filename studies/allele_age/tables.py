"""The study's tables, from one row for each run."""

import numpy as np
import pandas as pd

from studies.allele_age.measure import flagged, score
from studies.allele_age.scenarios import GRID, NEUTRAL, RECURRENT

FLAGS = (
    "not_a_sweep",
    "multiple_origins",
    "diverged_panel",
    "rare_variants_missing",
    "clocks_disagree",
    "not_converged",
)
# Runs of recurrent mutation count as having several origins if the largest has at most this share.
MIXED_SHARE = 0.9
# The thresholds let so many of the grid's sweeps be flagged.
FALSE_ALARMS = {"NEUTRAL_AGE_SHARE": 0.0125, "SHORTEST_TRACTS": 0.005}


def grid(rows: pd.DataFrame) -> pd.DataFrame:
    parts = {"all": rows}
    for column in ("advantage", "frequency"):
        parts |= {f"{column} {value}": part for value, part in rows.groupby(column)}
    table = pd.DataFrame({name: _both_models(part) for name, part in parts.items()}).T
    return table.assign(rmse_ratio=table.rmse / table.published_rmse)


def cells(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.pivot_table("age", ["model", "advantage"], "frequency")


def beyond_paper(rows: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame({quantity: score(rows, quantity) for quantity in ("selection", "mutation")}).T


def conditions(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.groupby("condition", sort=False).apply(_both_models)


def shifts(rows: pd.DataFrame, clean: pd.DataFrame) -> pd.DataFrame:
    """With each model's mean change from its estimate on the same genomes as they truly are."""
    both = rows.merge(clean[["model", "run", "age"]], on=["model", "run"], suffixes=("", "_clean"))
    shift = both.assign(shift=both.age - both.age_clean).pivot_table("shift", "condition", "model")
    return conditions(rows).assign(shift=shift.calibrated, published_shift=shift.smith2018)


def flags(rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows[rows.model == "calibrated"]
    mixed = rows[rows.largest_origin_share <= MIXED_SHARE]
    rows = pd.concat([rows, mixed.assign(condition=f"largest origin at most {MIXED_SHARE:.0%}")])
    raised = rows.assign(skipped=rows.skipped != "", **{flag: flagged(rows, flag) for flag in FLAGS})
    groups = raised.groupby("condition", sort=False)
    return groups[[*FLAGS, "skipped"]].mean().assign(runs=groups.size())


def thresholds(rows: pd.DataFrame) -> pd.DataFrame:
    sweeps, neutral = (rows[rows.condition == condition.name] for condition in (GRID, NEUTRAL))
    mixed = rows[(rows.condition == RECURRENT.name) & (rows.largest_origin_share <= MIXED_SHARE)]
    age = np.quantile(sweeps.neutral_age_share, 1 - FALSE_ALARMS["NEUTRAL_AGE_SHARE"])
    tracts = np.quantile(sweeps.shortest_tracts, FALSE_ALARMS["SHORTEST_TRACTS"])
    caught = (neutral.neutral_age_share > age).mean(), (mixed.shortest_tracts < tracts).mean()
    return pd.DataFrame({"false_alarms": FALSE_ALARMS}).assign(threshold=(age, tracts), caught=caught)


def neutral_reach(rows: pd.DataFrame) -> float:
    """The truth over the estimate that one flagged neutral allele in forty passes."""
    caught = rows[(rows.condition == NEUTRAL.name) & flagged(rows, "not_a_sweep")]
    return 2 ** -caught.age.quantile(0.025)


def _both_models(rows: pd.DataFrame) -> pd.Series:
    published = score(rows[rows.model == "smith2018"])[["bias", "rmse", "coverage"]]
    return pd.concat([score(rows[rows.model == "calibrated"]), published.add_prefix("published_")])
