"""A smooth distribution of times, fitted to the loci themselves.

The distribution is written as a rate of coalescence through time: a baseline rate, times the exponential of a
smooth curve. Neither the baseline nor how far the curve may bend is chosen: every combination is fitted, and
they are averaged by their evidence.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

# The standard deviations allowed to the log rate, and the prior probability of each.
# `python -m studies.locus_tmrca.constants` refits the probabilities, with those of the baselines.
ALLOWANCES = {0.1: 0.45, 0.5: 0.3, 1.3: 0.17, 3.0: 0.08}
_LEVEL_SD = 3.0
_BUMP_WIDTH = 0.45
_TREND_SD = 0.5
# Spread over the whole grid, so that a wild locus (a paralog, say) is dated by its own count alone.
_OUTLIER_SHARE = 1e-6
_MAX_BINS = 3000
_MAX_STEPS = 200


@dataclass(frozen=True)
class TimeGrid:
    """Bins of time, evenly spaced in `log(time + offset)`."""

    edges: np.ndarray
    times: np.ndarray
    offset: float


def time_grid(mean_time: float, counts: np.ndarray, exposure: np.ndarray, step: float = 0.06) -> TimeGrid:
    """Wide enough for the oldest locus, and fine enough for the sharpest likelihood."""
    oldest = (counts + 6 * np.sqrt(counts)) / (exposure + 0.05 / mean_time)
    offset = 0.05 * mean_time
    span = np.log1p(max(20 * mean_time, oldest.max()) / offset)
    bins = min(int(span / min(step, 0.6 / np.sqrt(counts.max() + 1))), _MAX_BINS)
    edges = offset * np.expm1(np.linspace(0, span, bins + 1))
    return TimeGrid(edges, (edges[1:] + edges[:-1]) / 2, offset)


@dataclass(frozen=True)
class Baseline:
    """One guess at the distribution, which the curve then bends."""

    rate: np.ndarray
    """The rate of coalescence, integrated over each bin."""
    coordinate: np.ndarray
    """The scale on which the curve is smooth, with most loci near zero."""
    probability: float


def fit_prior(likelihood: np.ndarray, loci: np.ndarray, baselines: Sequence[Baseline]) -> np.ndarray:
    """The probability of each bin of time, where `likelihood[cell, bin]` is shared by `loci[cell]` loci."""
    priors, evidence = fit_each_model(likelihood, loci, baselines)
    evidence += np.log(np.outer([each.probability for each in baselines], list(ALLOWANCES.values())).ravel())
    return np.asarray(np.average(priors, axis=0, weights=np.exp(evidence - evidence.max())))


def fit_each_model(
    likelihood: np.ndarray, loci: np.ndarray, baselines: Sequence[Baseline]
) -> tuple[np.ndarray, np.ndarray]:
    """The distribution and the log evidence of each baseline with each allowance in turn."""
    priors, evidence = [], []
    for baseline in baselines:
        basis = _basis(baseline.coordinate)
        coefficients = np.zeros(basis.shape[1])
        for allowance in ALLOWANCES:
            precision = np.full(coefficients.size, allowance**-2)
            precision[0] = _LEVEL_SD**-2
            coefficients, prior, log_evidence = _maximise(
                likelihood, loci, baseline.rate, basis, precision, coefficients
            )
            priors.append(prior)
            evidence.append(log_evidence)
    return np.array(priors), np.array(evidence)


def _basis(coordinate: np.ndarray) -> np.ndarray:
    """A level, a trend and overlapping bumps, scaled so that their squares sum to about one."""
    centres = np.arange(max(coordinate[0], -4), min(coordinate[-1], 5) + _BUMP_WIDTH, _BUMP_WIDTH)
    inside = np.clip(coordinate, centres[0], centres[-1])[:, None]
    bumps = np.exp(-0.5 * ((inside - centres) / _BUMP_WIDTH) ** 2) / np.pi**0.25
    return np.column_stack([np.ones_like(inside), _TREND_SD * inside, bumps])


def _maximise(
    likelihood: np.ndarray,
    loci: np.ndarray,
    baseline: np.ndarray,
    basis: np.ndarray,
    precision: np.ndarray,
    coefficients: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, float]:
    """Fisher scoring with step halving. Returns the mode, its distribution and Laplace's log evidence."""

    def evaluate(point: np.ndarray) -> tuple[float, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        rate = baseline * np.exp(np.minimum(basis @ point, 200))
        survival = np.exp(-np.cumsum(rate))
        survival[-1] = 0
        prior = (np.append(1, survival[:-1]) - survival) * (1 - _OUTLIER_SHARE) + _OUTLIER_SHARE / rate.size
        marginal = likelihood @ prior
        return loci @ np.log(marginal) - precision @ point**2 / 2, rate, survival, prior, marginal

    # Summing by parts turns the slope of each bin's probability into that of the survival function.
    steps = np.diff(likelihood, axis=1)
    value, rate, survival, prior, marginal = evaluate(coefficients)
    for _ in range(_MAX_STEPS):
        slopes = -survival[:-1, None] * np.cumsum(rate[:-1, None] * basis[:-1], axis=0)
        scores = steps @ slopes / marginal[:, None]
        information = scores.T * loci @ scores + np.diag(precision)
        gradient = loci @ scores - precision * coefficients
        step = np.linalg.solve(information, gradient)
        if gradient @ step < 2e-3:
            break
        step /= max(1, np.abs(step).max())
        while (trial := evaluate(coefficients + step))[0] < value and np.abs(step).max() > 1e-9:
            step /= 2
        coefficients = coefficients + step
        value, rate, survival, prior, marginal = trial
    return coefficients, prior, value + (np.log(precision).sum() - np.linalg.slogdet(information)[1]) / 2


def quantile(edges: np.ndarray, cumulative: np.ndarray, share: float) -> np.ndarray:
    """For each row of cumulative mass over the bins, the time below which this share lies."""
    rows = np.arange(len(cumulative))
    target = share * cumulative[:, -1]
    bins = (cumulative >= target[:, None]).argmax(axis=1)
    below = np.where(bins > 0, cumulative[rows, bins - 1], 0)
    return edges[bins] + (edges[bins + 1] - edges[bins]) * (target - below) / (cumulative[rows, bins] - below)
