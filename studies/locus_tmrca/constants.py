"""Refit the constants of the two priors on random populations, and set them beside those that are shipped."""

import argparse
from itertools import product

import msprime
import numpy as np
import pandas as pd
from scipy.special import softmax
from scipy.stats import poisson

from studies.locus_tmrca.genealogies import draw_trees
from studies.locus_tmrca.genomes import MUTATION_RATE, root_times
from studies.locus_tmrca.train import log_uniform, random_population
from tmrca_dask.analyses.locus_tmrca.in_memory import contig_stretch, pair_sequences
from tmrca_dask.analyses.locus_tmrca.mixture import pair_baselines
from tmrca_dask.analyses.locus_tmrca.model.linked import Lattices, Rates, decode_pairs, fit_linked
from tmrca_dask.analyses.locus_tmrca.model.prior import ALLOWANCES, fit_each_model, time_grid
from tmrca_dask.coalescent.fitting import SMOOTHNESS, Smoothness
from tmrca_dask.core.identity import generator
from tmrca_dask.core.intervals import Intervals

_PAIR_DIFFERENCES = 5_000


def mixture_probabilities(populations: int, seed: int) -> pd.DataFrame:
    """The probabilities of the mixture's baselines and allowances, by EM on the models' evidence.

    They are fitted to half of the populations. `excess` is the squared error, in percent beyond that of Bayes
    with the true prior, in the other half.
    """
    cases = []
    for number in range(populations):
        rng = generator(seed, "mixture", number)
        demography, _, pair_time = random_population(rng)
        trees = draw_trees(demography, 2, 2_000, int(rng.integers(1, 2**31)))
        exposure = log_uniform(rng, 0.25, 2) / pair_time
        _, counts = trees.pairs(int(log_uniform(rng, 250, 4_000)), exposure, rng)
        values, loci = np.unique(counts, return_counts=True)
        grid = time_grid(counts.mean() / exposure, counts, np.full(counts.size, exposure))
        likelihood = poisson.pmf(values[:, None], exposure * grid.times)
        baselines = pair_baselines(grid, counts.mean() / exposure)
        fits = fit_each_model(likelihood, loci, baselines)
        cases.append((*fits, likelihood, grid.times, loci, *trees.true_bayes(values, exposure)))

    shipped = np.array([each.probability for each in baselines]), np.array(list(ALLOWANCES.values()))
    evidence, refitted = np.array([case[1] for case in cases[::2]]), shipped
    for _ in range(200):
        shares = (
            softmax(evidence + np.log(np.outer(*refitted)).ravel(), axis=1)
            .sum(axis=0)
            .reshape(len(baselines), -1)
        )
        refitted = tuple(
            (shares.sum(axis=axis) + 1) / (shares.sum() + len(each))
            for axis, each in zip((1, 0), shipped, strict=True)
        )

    rows = []
    for name, probabilities in (("shipped", shipped), ("refitted", refitted)):
        excess = []
        for priors, own, likelihood, times, loci, best, variance in cases[1::2]:
            prior = softmax(own + np.log(np.outer(*probabilities)).ravel()) @ priors
            excess.append(
                loci @ (likelihood @ (prior * times) / (likelihood @ prior) - best) ** 2 / (loci @ variance)
            )
        baseline, allowance = (each.round(2).tolist() for each in probabilities)
        rows.append(
            {
                "constants": name,
                "baselines": baseline,
                "allowances": allowance,
                "excess": 100 * np.mean(excess),
            }
        )
    return pd.DataFrame(rows)


def smoothness(populations: int, seed: int) -> pd.DataFrame:
    """The linked model's smoothness: the loci's squared error in log time, over the shipped one's."""
    grid = [SMOOTHNESS, *(Smoothness(*each) for each in product((0.02, 0.2), (1.0, 8.0)))]
    errors = np.empty((populations, len(grid)))
    for number in range(populations):
        rng = generator(seed, "smoothness", number)
        demography, _, pair_time = random_population(rng)
        locus_bp = int(0.25 / (MUTATION_RATE * pair_time))
        starts = np.arange(2 * _PAIR_DIFFERENCES) * locus_bp
        length, seeds = int(starts[-1] + locus_bp), rng.integers(1, 2**31, 2)
        trees = msprime.sim_ancestry(
            {"sampled": 2},
            ploidy=1,
            demography=demography,
            sequence_length=length,
            recombination_rate=1e-8,
            random_seed=seeds[0],
        )
        trees = msprime.sim_mutations(trees, MUTATION_RATE, model="binary", random_seed=seeds[1])
        pairs = [pair_sequences(trees.genotype_matrix(), trees.sites_position.astype(np.int64) + 1, rng)]
        lattices = Lattices([contig_stretch(Intervals(0, length), starts, starts + locus_bp)])
        truth = root_times(trees, starts, starts + locus_bp)
        for column, each in enumerate(grid):
            ((*_, (decoded,)),) = decode_pairs(
                fit_linked(lattices, pairs, Rates(MUTATION_RATE), each), lattices, pairs
            )
            errors[number, column] = np.mean(np.log(decoded.mean / truth) ** 2)
    return pd.DataFrame(grid).assign(error=(errors / errors[:, :1]).mean(axis=0))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--populations", type=int, default=120, help="for the mixture, and a sixth for the linked model"
    )
    parser.add_argument("--seed", type=int, default=11)
    options = parser.parse_args()
    for part, populations in (
        (mixture_probabilities, options.populations),
        (smoothness, options.populations // 6),
    ):
        print(f"\n{part.__doc__}\n{part(populations, options.seed).to_string(index=False)}", flush=True)


if __name__ == "__main__":
    main()
