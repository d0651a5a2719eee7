"""Rank-normalised split R-hat and bulk effective sample size (Vehtari et al. 2021), as ArviZ has them."""

from functools import lru_cache
from statistics import NormalDist

import numpy as np

from tmrca_dask.core.jit import kernel

ENOUGH_ESS = 400
WORST_RHAT = 1.05


def diagnose(draws: np.ndarray) -> tuple[float, float]:
    """The effective sample size and R-hat of draws[chain, draw], with an even number of draws."""
    halves = draws.reshape(2 * len(draws), -1)
    ess, bulk = _ess_and_rhat(_normal_scores(halves))
    ordered = np.sort(halves, axis=None)
    median = (ordered[draws.size // 2 - 1] + ordered[draws.size // 2]) / 2
    _, tail = _ess_and_rhat(_normal_scores(np.abs(halves - median)))
    return ess, max(bulk, tail)


def _normal_scores(values: np.ndarray) -> np.ndarray:
    scores = np.empty(values.size)
    scores[np.argsort(values, axis=None, kind="stable")] = _normal_quantiles(values.size)
    return scores.reshape(values.shape)


@lru_cache(maxsize=64)
def _normal_quantiles(count: int) -> np.ndarray:
    inverse = NormalDist().inv_cdf
    return np.array([inverse((rank + 5 / 8) / (count + 1 / 4)) for rank in range(count)])


@kernel(reassociate=True)
def _autocovariance(centred: np.ndarray, lag: int | np.int64) -> float:
    total = 0.0
    for chain in range(len(centred)):
        for draw in range(centred.shape[1] - lag):
            total += centred[chain, draw] * centred[chain, draw + lag]
    return total / centred.size


@kernel
def _ess_and_rhat(scores: np.ndarray) -> tuple[float, float]:
    """Centres `scores` in place. Autocorrelations are summed by Geyer's initial monotone sequence."""
    chains, length = scores.shape
    # Normal scores have mean zero.
    between = 0.0
    for chain in range(chains):
        mean = 0.0
        for draw in range(length):
            mean += scores[chain, draw] / length
        for draw in range(length):
            scores[chain, draw] -= mean
        between += mean**2 / (chains - 1)
    spread = _autocovariance(scores, np.int64(0))
    within, pooled = spread * length / (length - 1), spread + between
    time, ceiling, even = -1.0, np.inf, 1.0
    for lag in range(0, length - 2, 2):
        even = 1 - (within - _autocovariance(scores, lag)) / pooled if lag else 1.0
        pair = even + 1 - (within - _autocovariance(scores, lag + 1)) / pooled
        if pair <= 0 or lag >= length - 4:
            break
        ceiling = min(ceiling, pair)
        time += 2 * ceiling
    time = max(time + max(even, 0.0), 1 / np.log10(scores.size))
    return scores.size / time, np.sqrt(pooled / within)
