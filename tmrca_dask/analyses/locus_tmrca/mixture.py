"""The mixture estimator (equation 8): each locus's posterior under a prior that is fitted to all of them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from tmrca_dask.analyses.locus_tmrca.estimators import checked
from tmrca_dask.analyses.locus_tmrca.model.prior import Baseline, TimeGrid, fit_prior, quantile, time_grid
from tmrca_dask.core.errors import InputError

MIN_LOCI = 100
MIN_VARIABLE_LOCI = 10
_EXPOSURE_BIN = 0.04
_CHUNK_VALUES = 1 << 16

Likelihood = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From each cell's count and exposure to its likelihood over the grid, up to a factor for each cell."""


class TooFewLoci(InputError):
    """The loci say too little about the distribution of times for it to serve as a prior."""


@dataclass(frozen=True)
class MixtureFit:
    """Times are in generations."""

    mean: np.ndarray
    """Each locus's posterior mean."""
    low: np.ndarray
    """With `high`, its central 95% interval."""
    high: np.ndarray
    edges: np.ndarray
    """The bins of the fitted distribution."""
    probability: np.ndarray
    """The share of loci in each bin."""


def mixture_tmrca(differences: ArrayLike, exposure: ArrayLike) -> MixtureFit:
    """Date loci from one pair of sequences each, such as a genome's two copies.

    `differences` are whole counts, one for each locus. `exposure` is 2 x mutation rate x callable length, for
    each locus or for all. Raises `TooFewLoci` under 100 loci, or under 10 with a difference.
    """
    counts = checked(differences, "differences")
    if counts.ndim != 1 or (counts % 1).any():
        raise InputError("differences must be one whole number for each locus")
    exposure = np.broadcast_to(checked(exposure, "exposure", positive=True), counts.shape)
    require_enough(counts)
    mean_time = counts.sum() / exposure.sum()
    grid = time_grid(mean_time, counts, exposure)
    log_times = np.log(grid.times)

    def poisson(counts: np.ndarray, exposure: np.ndarray) -> np.ndarray:
        logs = counts[:, None] * log_times - exposure[:, None] * grid.times
        # The floor keeps exp off its slow path for numbers too small to matter.
        return np.exp(np.maximum(logs - logs.max(axis=1, keepdims=True), -100))

    baselines = pair_baselines(grid, mean_time)
    return fit_mixture(counts.astype(int), exposure, poisson, grid, baselines)


def pair_baselines(grid: TimeGrid, mean_time: float) -> list[Baseline]:
    times, widths = grid.times / mean_time, np.diff(grid.edges) / mean_time
    logs = np.log(times + grid.offset / mean_time)
    # On this scale the curve levels out among the oldest loci, which are too few to shape it.
    levelling = logs - np.log1p(times / 3)
    return [
        Baseline(widths, levelling, 0.55),
        # After growth, the rate of coalescence rises into the past.
        Baseline(widths * (1 + times) / 2, levelling, 0.18),
        Baseline(widths * (1 + 5 * times) / 6, levelling, 0.17),
        # Where populations joined, it changes sharply.
        Baseline(widths, 2 * logs, 0.1),
    ]


def require_enough(differences: np.ndarray) -> None:
    if differences.size < MIN_LOCI:
        raise TooFewLoci(f"too few loci for empirical Bayes: {differences.size}, and it needs {MIN_LOCI}")
    if (variable := np.count_nonzero(differences)) < MIN_VARIABLE_LOCI:
        raise TooFewLoci(
            f"too few loci differ for empirical Bayes: {variable}, and it needs {MIN_VARIABLE_LOCI}"
        )


def fit_mixture(
    counts: np.ndarray,
    exposure: np.ndarray,
    likelihood: Likelihood,
    grid: TimeGrid,
    baselines: Sequence[Baseline],
    locus_weight: float = 1.0,
) -> MixtureFit:
    """Fit the prior on pooled cells of like loci, then date each distinct (count, exposure) exactly.

    In the fit, each locus counts for `locus_weight`.
    """
    example, cell_of_locus = distinct_rows(counts, exposure)
    counts, exposure, loci = counts[example], exposure[example], np.bincount(cell_of_locus)

    example, pool = distinct_rows(counts, np.log(exposure / exposure.max()) // -_EXPOSURE_BIN)
    pooled_loci = np.bincount(pool, loci)
    pooled = likelihood(counts[example], np.bincount(pool, loci * exposure) / pooled_loci)
    prior = fit_prior(pooled, pooled_loci * locus_weight, baselines)

    estimates = np.empty((3, counts.size))
    rows = _CHUNK_VALUES // prior.size
    for start in range(0, counts.size, rows):
        chunk = slice(start, start + rows)
        exact = likelihood(counts[chunk], exposure[chunk])
        estimates[0, chunk] = exact @ (prior * grid.times) / (exact @ prior)
        cumulative = np.cumsum(exact * prior, axis=1)
        estimates[1:, chunk] = [quantile(grid.edges, cumulative, share) for share in (0.025, 0.975)]
    mean, low, high = estimates[:, cell_of_locus]
    return MixtureFit(mean, low, high, grid.edges, prior)


def distinct_rows(*columns: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An example of each distinct row, and each row's place among those. By hashing, not sorting."""
    codes = np.zeros(columns[0].size, np.int64)
    for column in columns:
        values = pa.array(column + 0).dictionary_encode()
        combined = codes * len(values.dictionary) + values.indices.to_numpy()
        codes = pa.array(combined).dictionary_encode().indices.to_numpy().astype(np.int64)
    example = np.empty(codes.max(initial=-1) + 1, np.int64)
    example[codes] = np.arange(codes.size)
    return example, codes
