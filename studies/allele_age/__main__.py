"""Measure the accuracy of allele ages on simulations, or refit the thresholds of the flags."""

import argparse
import shutil
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import chain
from pathlib import Path

import pandas as pd

from studies.allele_age import figures, scenarios, tables
from studies.allele_age.measure import measure
from studies.allele_age.scenarios import Condition

HELD_OUT_SEED = 3_000_000
"""Every setting was chosen on seeds below this."""
BOTH = ("calibrated", "smith2018")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", nargs="?", choices=("accuracy", "refit"), default="accuracy")
    parser.add_argument("--output", type=Path, default=Path("results/allele-age-study"))
    parser.add_argument("--seed", type=int, help=f"default: {HELD_OUT_SEED} for accuracy, and 0 for refit")
    parser.add_argument(
        "--runs", type=int, default=120, help="for each condition; the grid gets ten times as many"
    )
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    options.output.mkdir(parents=True, exist_ok=True)
    task, seed = (refit, 0) if options.task == "refit" else (accuracy, HELD_OUT_SEED)
    seed = seed if options.seed is None else options.seed
    with ProcessPoolExecutor(options.workers) as pool:

        def run(conditions: Sequence[Condition], runs: int, models: Sequence[str] = BOTH) -> pd.DataFrame:
            found = pool.map(partial(measure, conditions, seed, models), range(runs), chunksize=6)
            return pd.DataFrame(chain.from_iterable(found))

        task(options.output, options.runs, run)


def accuracy(folder: Path, runs: int, run: Callable[..., pd.DataFrame]) -> None:
    grid = run([scenarios.GRID], 10 * runs)
    report(folder, "grid", "The standard grid", tables.grid(grid))
    report(folder, "cells", "Its cells: bias", tables.cells(grid))
    report(folder, "beyond_paper", "Selection coefficient and mutation age", tables.beyond_paper(grid))

    off_grid = pd.concat(run([condition], runs) for condition in scenarios.OFF_GRID)
    report(folder, "off_grid", "Off the grid", tables.conditions(off_grid))
    beyond = pd.concat(run([condition], 2 * runs) for condition in scenarios.BEYOND)
    report(folder, "beyond_model", "Beyond the model", tables.conditions(beyond))
    if shutil.which("slim"):
        beyond = pd.concat([beyond, forward := pd.concat(run([each], runs) for each in scenarios.FORWARD)])
        report(folder, "slim", "From SLiM", tables.conditions(forward))
    else:
        print("\nThe forward simulations are left out, as SLiM 5 is not on PATH.")
    imperfect = run(scenarios.IMPERFECT, 2 * runs)
    report(folder, "imperfect", "Imperfect data, on the grid's genomes", tables.shifts(imperfect, grid))
    misstated = run(scenarios.MISSTATED, runs // 2)
    report(folder, "misstated", "Misstated rates, on the grid's genomes", tables.shifts(misstated, grid))

    rows = pd.concat([grid, off_grid, beyond, imperfect, misstated], ignore_index=True)
    report(folder, "flags", "The share of runs flagged", tables.flags(rows))
    rows.to_csv(folder / "runs.tsv", sep="\t", index=False, float_format="%.5g")
    figures.accuracy_by_panel(rows).savefig(folder / "figure2.png", dpi=110)
    figures.misstated_rates(rows).savefig(folder / "misstated.png", dpi=110)
    print(f"\nFigures and tables are in {folder}")


def refit(folder: Path, runs: int, run: Callable[..., pd.DataFrame]) -> None:
    conditions = {scenarios.GRID: 10 * runs, scenarios.NEUTRAL: 4 * runs, scenarios.RECURRENT: 2 * runs}
    rows = pd.concat(run([condition], count, BOTH[:1]) for condition, count in conditions.items())
    report(folder, "thresholds", "Thresholds for calibration/checks.py", tables.thresholds(rows))
    print(f"\nNEUTRAL_REACH, before rounding up: {tables.neutral_reach(rows):.1f}")


def report(folder: Path, name: str, title: str, table: pd.DataFrame) -> None:
    table.to_csv(folder / f"{name}.tsv", sep="\t", float_format="%.4g")
    print(f"\n{title}\n{table.to_string(float_format='{:.3f}'.format)}", flush=True)


if __name__ == "__main__":
    main()
