"""Measure the accuracy of allele ages and origins on simulations. Run it again to resume."""

import argparse
import shutil
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import chain
from pathlib import Path

import pandas as pd

from studies.allele_age import scenarios, tables
from studies.allele_age.measure import measure, measure_origins
from studies.allele_age.scenarios import Condition

HELD_OUT_SEED = 3_000_000
"""Every setting was chosen on seeds below this."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path("results/allele-age-study"))
    parser.add_argument("--seed", type=int, default=HELD_OUT_SEED)
    parser.add_argument(
        "--runs", type=int, default=48, help="for most conditions; the grid gets ten times as many"
    )
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    folder, runs, everything = options.output, options.runs, []
    folder.mkdir(parents=True, exist_ok=True)

    def report(name: str, table: pd.DataFrame) -> None:
        table.to_csv(folder / f"{name}.tsv", sep="\t", float_format="%.4g")
        print(f"\n{name}\n{table.to_string(float_format='{:.3f}'.format)}", flush=True)

    with ProcessPoolExecutor(options.workers) as pool:

        def gather(works: list[partial], count: int) -> pd.DataFrame:
            return pd.DataFrame(
                chain.from_iterable(rows for work in works for rows in pool.map(work, range(count)))
            )

        def run(conditions: Sequence[Condition], count: int, model: str = "calibrated") -> pd.DataFrame:
            everything.append(
                gather([partial(measure, folder, each, options.seed, model) for each in conditions], count)
            )
            return everything[-1]

        grid = run([scenarios.GRID], 10 * runs)
        report("grid", tables.grid(pd.concat([grid, run([scenarios.GRID], 2 * runs, "smith2018")])))
        report("grid-selection", tables.conditions(grid, "selection"))
        neutral = run(scenarios.NEUTRAL, runs)
        report("other-alleles", tables.conditions(pd.concat([neutral, run(scenarios.SLOW_STARTS, 2 * runs)])))
        report("mutation-ages", tables.conditions(pd.concat([grid, neutral]), "mutation"))
        report("imperfect", tables.shifts(run(scenarios.IMPERFECT, 5 * runs // 2), grid))
        for program, conditions in (("shapeit4", [scenarios.PHASED]), ("slim", scenarios.FORWARD)):
            if shutil.which(program):
                report(program, tables.conditions(run(conditions, 3 * runs // 4)))
            else:
                print(f"\nSome conditions are left out, as {program} is not on PATH.")
        works = [partial(measure_origins, folder, each, options.seed) for each in scenarios.ORIGINS]
        report("origins", tables.origins(gather(works, runs)))
        run([scenarios.RECURRENT], 2 * runs)
        report("off-grid", tables.conditions(run(scenarios.OFF_GRID, 3 * runs // 4)))
        report("misstated", tables.shifts(run(scenarios.MISSTATED, runs // 2), grid))
    rows = pd.concat(everything, ignore_index=True)
    rows.to_csv(folder / "alleles.tsv", sep="\t", index=False, float_format="%.5g")
    report("flags", tables.flags(rows[rows.model == "calibrated"]))


if __name__ == "__main__":
    main()
