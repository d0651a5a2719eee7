"""The study's tables, from one row for each allele."""

import pandas as pd

from studies.allele_age.measure import flagged, score
from tmrca_dask.analyses.allele_age.flags import FLAGS

# Runs of recurrent mutation count as having several origins if the largest has at most this share.
MIXED_SHARE = 0.9


def grid(rows: pd.DataFrame) -> pd.DataFrame:
    parts = {"all": rows}
    for column in ("advantage", "frequency"):
        parts |= {f"{column} {value}": part for value, part in rows.groupby(column)}
    return pd.concat({name: part.groupby("model").apply(score) for name, part in parts.items()})


def conditions(rows: pd.DataFrame, quantity: str = "age") -> pd.DataFrame:
    groups = rows.assign(sweep=~flagged(rows, "not_a_sweep")).groupby("condition", sort=False)
    return groups.apply(score, quantity).assign(pass_for_sweeps=groups.sweep.mean())


def shifts(rows: pd.DataFrame, clean: pd.DataFrame) -> pd.DataFrame:
    """With the mean change from the estimate on the same genomes as they truly are."""
    both = rows.merge(clean[["model", "run", "age"]], on=["model", "run"], suffixes=("", "_clean"))
    return conditions(rows).assign(shift=(both.age - both.age_clean).groupby(both.condition).mean())


def flags(rows: pd.DataFrame) -> pd.DataFrame:
    mixed = rows[rows.largest_origin_share <= MIXED_SHARE]
    rows = pd.concat([rows, mixed.assign(condition=f"largest origin at most {MIXED_SHARE:.0%}")])
    raised = {flag: flagged(rows, flag) for flag in FLAGS} | {
        "split": rows.origins > 1,
        "skipped": rows.skipped != "",
    }
    groups = rows.assign(**raised).groupby("condition", sort=False)
    return groups[list(raised)].mean().assign(alleles=groups.size())


def origins(rows: pd.DataFrame) -> pd.DataFrame:
    groups = rows.groupby("condition", sort=False)
    return groups.apply(score).assign(
        runs=groups.count_right.count(),
        count_right=groups.count_right.mean(),
        placed=groups.placed.sum() / groups.carriers.sum(),
        placed_right=groups.placed_right.sum() / groups.placed.sum(),
    )
