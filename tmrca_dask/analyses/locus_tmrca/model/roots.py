"""The root of a sample's tree, which is the oldest of its pairs' times.

The oldest of several uncertain times reads too old, and a few pairs may miss the root, which reads too young.
A small network weighs the two: regression on simulations, in the manner of approximate Bayesian computation.
`python -m studies.locus_tmrca.train` makes its weights.
"""

from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tmrca_dask.analyses.locus_tmrca.clades import Clades
from tmrca_dask.analyses.locus_tmrca.model.lattice import PairSequence
from tmrca_dask.analyses.locus_tmrca.model.linked import (
    Dated,
    Lattices,
    LinkedModel,
    decode_pairs,
    judged,
    pair_times,
)
from tmrca_dask.coalescent.decoding import Decoded
from tmrca_dask.core.identity import digest
from tmrca_dask.core.network import Network

ROOT_PAIRS = 32
"""How many pairs of a population are decoded."""
_CHECKED_PAIRS = 4
_LEAST_REACH = 0.02
_NETWORK_ERROR = 0.12
WEIGHTS = Path(__file__).with_name("roots.npz")


class Summaries(NamedTuple):
    guess: np.ndarray
    """Each locus's time, which the network then corrects."""
    values: np.ndarray
    """float32[loci, summaries]. None of them has a unit, so that one network serves any species."""


def summarise_pairs(
    pairs: Sequence[Decoded], model: LinkedModel, locus_bp: np.ndarray, haplotypes: int
) -> Summaries:
    means, variances = (np.array([getattr(pair, name) for pair in pairs]) for name in ("mean", "variance"))
    oldest = np.argsort(-means, axis=0, kind="stable")[: -(-len(pairs) // 8)]
    guess = np.take_along_axis(means, oldest, 0).mean(axis=0)
    history = model.history
    usual = history.prior @ history.times
    values = [
        guess / usual,
        means.max(axis=0) / guess,
        means.mean(axis=0) / guess,
        np.sqrt((means**2).mean(axis=0)) / guess,
        np.sqrt(np.take_along_axis(variances, oldest, 0).mean(axis=0)) / guess,
        np.sqrt(variances.mean(axis=0)) / guess,
        1 + 2 * model.recombination_rate * usual * locus_bp,
        np.clip(model.recombination_rate / model.mutation_rate, 0.05, 10),
        np.sqrt(history.prior @ history.times**2) / usual,
        1 - 1 / haplotypes,
    ]
    return Summaries(guess, np.log(np.column_stack(np.broadcast_arrays(*values)), dtype=np.float32))


def summarise_clades(clades: Clades, exposure: np.ndarray, mixture: np.ndarray) -> Summaries:
    """Without flanks: from the mixture estimator's [3, loci], and the distances between the haplotypes."""
    guess, low, high = mixture
    expected, haplotypes = guess * exposure, np.median(clades.haplotypes)
    # A subsample is drawn from a site's calls, so missing ones shorten it less than they do a pair.
    segregating = clades.segregating * clades.diversity.sum() / max(clades.segregating[:, 0].sum(), 1e-9)
    distances = np.array([clades.differences, clades.reach, clades.widths - 1, *segregating.T])
    balance = clades.pairs / (clades.haplotypes**2 // 4)
    own = [
        guess / guess.mean(),
        high / guess,
        *(distances + 0.3) / (expected + 0.3),
        np.exp(balance * (clades.differences > 0)),
        1 + clades.recombined,
        0.1 + exposure * guess.mean(),
    ]

    def dispersion(values: np.ndarray) -> float:
        level = exposure * values.sum() / exposure.sum()
        return float(np.abs(values - level).mean() / np.sqrt(level + level**2 / 2).mean())

    totals = np.append(distances.sum(axis=1), expected.sum()) / clades.diversity.sum()
    shared = [
        *np.maximum(np.delete(totals, 3), 0.1),
        *np.maximum([dispersion(clades.reach), dispersion(clades.diversity)], 0.1),
        np.exp(np.average(balance, weights=clades.differences)),
        0.05 + guess.std() / guess.mean(),
        np.mean(high / low) ** 0.5,
        0.02 + clades.recombined.mean(),
        1 - 1 / haplotypes,
        min(haplotypes, 200),
    ]
    return Summaries(guess, np.log(np.column_stack(np.broadcast_arrays(*own, *shared)), dtype=np.float32))


def refine_roots(clades: Clades, exposure: np.ndarray, mixture: np.ndarray) -> np.ndarray:
    """The mixture estimator's [3, loci], corrected for the shapes of tree that its simulations lack."""
    if np.median(clades.haplotypes) < 3:
        return mixture
    corrections = np.log(date_roots(summarise_clades(clades, exposure, mixture), "unlinked") / mixture)
    # Where the shapes were right, the corrections are small, and mostly the network's own error.
    size = np.mean(corrections[0] ** 2)
    return np.asarray(mixture * np.exp(corrections * size / (size + _NETWORK_ERROR**2)))


def date_roots(summaries: Summaries, kind: str) -> np.ndarray:
    """[3, loci]: the mean and the 95% interval, by the network of this name."""
    mean, low, high = _network(kind)(summaries.values).T
    return summaries.guess * np.exp(
        [mean, np.minimum(low, mean - _LEAST_REACH), np.maximum(high, mean + _LEAST_REACH)]
    )


@cache
def weights_digest() -> str:
    return digest(WEIGHTS.read_bytes())


@cache
def _network(kind: str) -> Network:
    with np.load(WEIGHTS) as arrays:
        return Network.from_arrays(arrays, f"{kind}_")


def date_population(
    model: LinkedModel,
    lattices: Lattices,
    sequences: Iterable[Sequence[PairSequence]],
    haplotypes: int,
    loci: int,
) -> Dated:
    """From `sequences[stretch][pair]`, for a sample of so many haplotypes that has so many of the loci."""
    times, checks = [], []
    for stretch, pairs, decoded in decode_pairs(model, lattices, sequences):
        if haplotypes > 2:
            lengths = stretch.locus_ends - stretch.locus_starts
            times.append(date_roots(summarise_pairs(decoded, model, lengths, haplotypes), "linked"))
        else:
            times.append(pair_times(model, decoded[0].mean, decoded[0].variance))
        for pair, each in zip(pairs[:_CHECKED_PAIRS], decoded, strict=False):
            known = np.isfinite(each.forecast)
            checks.append(np.array([each.forecast, *pair.at_loci(stretch)])[:, known])
    forecast, differences, bases = np.hstack(checks)
    return judged(np.hstack(times), model, loci, forecast, differences, 2 * model.mutation_rate * bases)
