"""What the terminal shows of the table `groups`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from tmrca_dask.analyses.contract import Summary
from tmrca_dask.analyses.section import rounded, span

_MOST_ROWS = 30

Row = Mapping[str, Any]


def summarise(rows: Sequence[Row]) -> Summary:
    unit = "years" if "mean_years" in rows[0] else "generations"
    rows = sorted(rows, key=lambda row: row["status"] != "failed")
    if rows[0].get("sample"):
        header = ["Between", "Chromosomes", "Pairs", f"Mean TMRCA ({unit})", "Range of pairs", "Note"]
        pools: dict[tuple[str, str], list[Row]] = {}
        for row in rows:
            name = f"{row['population']}/{row['other_population'] or row['population']}"
            pools.setdefault((name, row["chromosomes"]), []).append(row)
        cells = [[*key, *_of_pairs(pairs, unit)] for key, pairs in pools.items()]
    else:
        header = ["Group", "Chromosomes", "Loci", f"Mean TMRCA ({unit})", "95% interval", "Median", "Note"]
        cells = [_of_group(row, unit) for row in rows]
    more = [f"{len(cells) - _MOST_ROWS:,} more rows are in groups.parquet."] * (len(cells) > _MOST_ROWS)
    return Summary(header, cells[:_MOST_ROWS], more)


def _of_group(row: Row, unit: str) -> list[str]:
    times = ["", "", ""]
    if row["status"] == "done":
        mean, low, high, median = (
            rounded(row[f"{name}_{unit}"]) for name in ("mean", "mean_low", "mean_high", "median")
        )
        times = [mean, f"{low} to {high}", median]
    return [row["group"], row["chromosomes"], f"{row['loci'] or 0:,}", *times, row["reason"] or ""]


def _of_pairs(rows: Sequence[Row], unit: str) -> list[str]:
    means = np.array([row[f"mean_{unit}"] for row in rows if row["status"] == "done"])
    reason = next((row["reason"] for row in rows if row["reason"]), "")
    return [f"{means.size:,}", rounded(means.mean()) if means.size else "", span(means), reason]
