"""The errors of each estimator. A locus's exposure is theta, so times come out in units of 2N generations."""

from itertools import product

import numpy as np
import pandas as pd

from studies.locus_tmrca.genealogies import History, simulate_trees
from tmrca_dask.analyses.locus_tmrca.estimators import bayes_tmrca, robbins_table
from tmrca_dask.analyses.locus_tmrca.mixture import mixture_tmrca
from tmrca_dask.analyses.locus_tmrca.model.roots import refine_roots
from tmrca_dask.analyses.locus_tmrca.population import population_tmrca
from tmrca_dask.core.identity import generator

LOCI = (250, 500, 1000, 2000, 4000)
THETAS = (0.25, 0.5, 0.75, 1, 2)
GROWTHS = (0, 0.5, 1, 2)
DIVERGENCES = (0, 1, 3)
HISTORIES = {
    "constant": History(),
    "growth": History(growth=2),
    "bottleneck": History(bottleneck=True),
    "admixture": History(divergence=3),
}
POOL = 8_000


def paper_grid(seed: int, runs: int) -> pd.DataFrame:
    """Table 1: mean squared errors in expected differences, on the loci that have Robbins' estimate."""
    rows = []
    for tips, growth, divergence in product((2, 8), GROWTHS, DIVERGENCES):
        trees = simulate_trees(History(growth, divergence), tips, POOL, seed)
        for theta, loci in product(THETAS, LOCI):
            cell = {"tips": tips, "growth": growth, "divergence": divergence, "theta": theta, "loci": loci}
            rng = generator(seed, "grid", cell)
            for _ in range(runs):
                if tips == 2:
                    times, differences = trees.pairs(loci, theta, rng)
                    table = robbins_table(np.bincount(differences))
                else:
                    times, clades = trees.samples(loci, theta, rng)
                    differences, table = clades.differences, clades.robbins_table(seed=rng)
                robbins = table.at(differences)
                if (covered := np.isfinite(robbins)).any():
                    estimates = {
                        "tang": differences,
                        "robbins": robbins,
                        "bayes": theta * bayes_tmrca(differences, theta, 0.5),
                    }
                    errors = {
                        name: np.mean((value - theta * times)[covered] ** 2)
                        for name, value in estimates.items()
                    }
                    rows.append({**cell, **errors, "covered": covered.sum()})
    return pd.DataFrame(rows)


def pair_accuracy(
    histories: dict[str, History], thetas: tuple[float, ...], sizes: tuple[int, ...], seed: int, runs: int
) -> pd.DataFrame:
    """Excess squared error over Bayes with the true prior, and coverage, as percentages.

    An estimate's excess is its mean squared distance from that Bayes estimate. This is the difference of
    their two errors with the noise that they share taken out.
    """
    rows = []
    for (name, history), theta, loci in product(histories.items(), thetas, sizes):
        trees, rng = simulate_trees(history, 2, POOL, seed), generator(seed, "pairs", name, theta, loci)
        totals = np.zeros(8)
        for _ in range(runs):
            times, counts = trees.pairs(loci, theta, rng)
            best, variance = trees.true_bayes(counts, theta)
            fit, robbins = mixture_tmrca(counts, theta), robbins_table(np.bincount(counts)).at(counts) / theta
            covered, excess = np.isfinite(robbins), (fit.mean - best) ** 2
            totals += [
                *(
                    values.sum()
                    for values in (covered, (fit.low <= times) & (times <= fit.high), excess, variance)
                ),
                *(
                    values[covered].sum()
                    for values in (
                        excess,
                        (robbins - best) ** 2,
                        (bayes_tmrca(counts, theta, 0.5) - best) ** 2,
                        variance,
                    )
                ),
            ]
        rows.append(
            {
                "history": name,
                "theta": theta,
                "loci": loci,
                "robbins_covers": 100 * totals[0] / (runs * loci),
                "robbins": 100 * totals[5] / totals[7],
                "constant_size_bayes": 100 * totals[6] / totals[7],
                "mixture": 100 * totals[4] / totals[7],
                "mixture_all_loci": 100 * totals[2] / totals[3],
                "coverage": 100 * totals[1] / (runs * loci),
            }
        )
    return pd.DataFrame(rows)


def sample_accuracy(seed: int, runs: int, loci: int = 2000) -> pd.DataFrame:
    """For n > 2, under each `model`. `over_paper` is on the loci that the paper's procedure covers."""
    rows = []
    histories = {**HISTORIES, "unequal admixture": History(divergence=3, minor_share=0.1)}
    for tips, (name, history), theta in product((8, 30), histories.items(), (0.25, 0.5, 1, 2)):
        trees, rng = simulate_trees(history, tips, POOL, seed), generator(seed, "samples", tips, name, theta)
        found = []
        for _ in range(runs):
            times, clades = trees.samples(loci, theta, rng)
            fit = population_tmrca(clades, theta)
            mixture = np.array([fit.mean, fit.low, fit.high])
            paper = clades.robbins_table(seed=rng).at(clades.differences) / theta
            found.append([times, paper, *mixture, *refine_roots(clades, np.full(loci, theta), mixture)])
        times, paper, *models = np.hstack(found)
        covered = np.isfinite(paper)
        for model, (mean, low, high) in (("king2016", models[:3]), ("linked", models[3:])):
            errors = (mean - times) ** 2
            rows.append(
                {
                    "tips": tips,
                    "history": name,
                    "theta": theta,
                    "model": model,
                    "paper_covers": 100 * covered.mean(),
                    "over_paper": errors[covered].sum() / ((paper - times)[covered] ** 2).sum()
                    if covered.any()
                    else np.nan,
                    "over_king2016": errors.sum() / ((models[0] - times) ** 2).sum(),
                    "mean_over_true": mean.mean() / times.mean(),
                    "coverage": 100 * np.mean((low <= times) & (times <= high)),
                    "width_log2": np.log2(high / low).mean(),
                }
            )
    return pd.DataFrame(rows)
