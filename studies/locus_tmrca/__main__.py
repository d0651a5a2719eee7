"""Rerun King and Wakeley's simulations, draw their figures 4 to 8, and measure the mixture estimator."""

import argparse
from pathlib import Path

import pandas as pd

from studies.locus_tmrca import figures, measure
from studies.locus_tmrca.genealogies import History, simulate_trees
from tmrca_dask.core.identity import generator

HELD_OUT_SEED = 1_000_000
"""The estimators' settings were chosen on seeds below this."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path("build/locus-study"))
    parser.add_argument("--seed", type=int, default=HELD_OUT_SEED)
    parser.add_argument(
        "--runs", type=int, default=40, help="data sets in a cell at n = 2, and a quarter at n > 2"
    )
    options = parser.parse_args()
    folder, seed, runs = options.output, options.seed, options.runs
    folder.mkdir(parents=True, exist_ok=True)

    def report(name: str, title: str, table: pd.DataFrame) -> pd.DataFrame:
        table.to_csv(folder / f"{name}.tsv", sep="\t", index=False, float_format="%.5g")
        print(f"\n{title}\n{table.to_string(index=False, float_format='{:.3g}'.format)}", flush=True)
        return table

    grid = measure.paper_grid(seed, max(runs // 4, 1))
    cells = grid.groupby(["tips", "growth", "divergence", "theta", "loci"], as_index=False).mean()
    cells.to_csv(folder / "grid.tsv", sep="\t", index=False, float_format="%.5g")
    ratios = (cells.robbins / cells.tang).groupby(cells.tips)
    wins = ratios.agg(
        cells="size", robbins_wins=lambda ratio: (ratio < 1).sum(), median="median", worst="max"
    )
    report(
        "tang",
        "Robbins' error over Tang's, in the cells of Table 1 where it has estimates",
        wins.reset_index(),
    )
    figures.robbins_against_tang(cells).savefig(folder / "figure4.png", dpi=150)

    constant = measure.pair_accuracy({"constant": History()}, measure.THETAS, measure.LOCI, seed, runs)
    report("constant", "n = 2, constant size: excess error and coverage (%)", constant)
    figures.excess_over_true_prior(constant).savefig(folder / "figure5.png", dpi=150)

    growths = {str(rate): History(growth=rate) for rate in measure.GROWTHS}
    growing = measure.pair_accuracy(growths, (0.5,), measure.LOCI, seed, runs)
    report("growth", "n = 2, by growth rate: excess error and coverage (%)", growing)
    figures.against_wrong_prior(growing).savefig(folder / "figure6.png", dpi=150)

    trees = simulate_trees(measure.HISTORIES["admixture"], 2, measure.POOL, seed)
    times, counts = trees.pairs(8000, 1, generator(seed, "admixture"))
    figures.admixture_histograms(times, counts).savefig(folder / "figure7.png", dpi=150)
    figures.admixture_estimates(times, counts).savefig(folder / "figure8.png", dpi=150)

    others = {name: history for name, history in measure.HISTORIES.items() if name != "constant"}
    histories = measure.pair_accuracy(others, measure.THETAS, (1000, 4000), seed, runs)
    report("histories", "n = 2, other histories: excess error and coverage (%)", histories)
    report("samples", "n = 8 and 30, with 2,000 loci", measure.sample_accuracy(seed, max(runs // 4, 1)))
    print(f"\nFigures and tables are in {folder}")


if __name__ == "__main__":
    main()
