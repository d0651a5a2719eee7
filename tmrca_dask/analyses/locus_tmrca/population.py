"""The mixture estimator for more than two haplotypes.

An average over pairs is not Poisson: the pairs share branches, and the partition is itself inferred from the
mutations. So its likelihood is measured, on simulated trees like the sample's. A locus is summed up by its
depth: the mean of Tang's D and its `reach`, which together say a little more than D alone.
"""

from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from tmrca_dask.analyses.locus_tmrca.clades import Clades
from tmrca_dask.analyses.locus_tmrca.estimators import checked
from tmrca_dask.analyses.locus_tmrca.mixture import (
    Likelihood,
    MixtureFit,
    fit_mixture,
    mixture_tmrca,
    require_enough,
)
from tmrca_dask.analyses.locus_tmrca.model.prior import Baseline, TimeGrid, time_grid
from tmrca_dask.analyses.locus_tmrca.model.trees import MAX_TIPS, SimulatedLoci, simulate_like

_CLASS_WIDTH = 0.06
"""On the square root of the depth, where Poisson noise has a standard deviation of 0.5."""
_LEAST_DEPTH = 0.45
"""Smaller depths come from rare variants, which tell of recent growth and errors more than of the root."""
_MANY_DIFFERENCES = 3
# How much wider than the simulated times the real ones may be, and the prior probability of each.
_SPREADS = {0.5: 0.1, 1.0: 0.6, 1.6: 0.15, 2.5: 0.15}
# The simulated trees are never quite the real ones. So the prior learns from no more loci than this, and the
# intervals allow for an error of this size in log time, which fades as a locus's own mutations take over.
_MAX_EFFECTIVE_LOCI = 3_000
_SHAPE_ERROR = 0.25


def population_tmrca(clades: Clades, exposure: ArrayLike, *, call_rate: float = 1.0) -> MixtureFit:
    """Date the root of each locus's tree. Raises `TooFewLoci` as `mixture_tmrca` does.

    `exposure` is 2 x mutation rate x the length at which a typical pair of haplotypes are both called, for
    each locus or for all. `call_rate` is the share of single calls that are not missing.
    """
    if (clades.haplotypes == 2).all():
        return mixture_tmrca(clades.differences, exposure)
    exposure = np.broadcast_to(checked(exposure, "exposure", positive=True), clades.reach.shape)
    require_enough(clades.reach)
    simulated = simulate_like(clades, exposure, call_rate)
    # Where mutations are many, D alone is best. Where they are few, it drifts with the sample's size, so
    # that fewer simulated tips cannot mimic it.
    least = 0.5 if np.median(clades.haplotypes) <= MAX_TIPS else 0.0
    weight = max(least, 1 - _MANY_DIFFERENCES / max(clades.reach.mean(), _MANY_DIFFERENCES))
    depth, simulated_depth = (
        weight * each.differences + (1 - weight) * each.reach for each in (clades, simulated.clades)
    )

    times = simulated.times[simulated.typical]
    mean, spread = times.mean(), np.log(times).std()
    grid = time_grid(mean, depth, exposure, step=spread / 10)
    baselines = [
        _lognormal(grid, mean, spread * factor, probability) for factor, probability in _SPREADS.items()
    ]
    classes = _classify(depth)
    likelihood = _measure_likelihood(simulated, simulated_depth, grid.times, classes.max() + 1)
    locus_weight = 1 / (1 + depth.size / _MAX_EFFECTIVE_LOCI)
    fit = fit_mixture(classes, exposure, likelihood, grid, baselines, locus_weight)

    # The less the fitted times vary as the simulated ones do, the less the simulation can be trusted. Where
    # they vary more, as after a bottleneck, the doubt is at the young end.
    fitted_mean = fit.probability @ grid.times
    departure = np.log(
        fit.probability @ np.abs(grid.times / fitted_mean - 1) / np.abs(times / mean - 1).mean()
    )
    old_error = _SHAPE_ERROR + max(-departure, 0) / 4
    young_error = old_error + max(departure, 0)
    fading = 1.96 / np.sqrt(1 + fit.mean * exposure)
    below = np.exp(np.hypot(np.log(fit.low / fit.mean), young_error * fading))
    above = np.exp(np.hypot(np.log(fit.high / fit.mean), old_error * fading))
    return replace(fit, low=fit.mean / below, high=fit.mean * above)


def _classify(depth: np.ndarray) -> np.ndarray:
    return np.ceil(np.maximum(np.sqrt(depth) - np.sqrt(_LEAST_DEPTH), 0) / _CLASS_WIDTH).astype(int)


def _measure_likelihood(
    simulated: SimulatedLoci, depth: np.ndarray, times: np.ndarray, classes: int
) -> Likelihood:
    """An ordinal regression of the simulated depths, whose square root is taken as normal."""
    from scipy.special import ndtr

    young, old = np.quantile(simulated.times[simulated.typical], [0.005, 0.995])
    youngest = simulated.times.min()
    shortest, longest = np.quantile(simulated.exposure, [0.005, 0.995])

    def terms(times: np.ndarray, exposure: np.ndarray) -> list[np.ndarray]:
        """Held level beyond the simulated range, where depth then grows in proportion to time."""
        age = np.log(np.clip(times, young, old) / young)
        squeeze = np.log(np.clip(times, youngest, young) / young)
        size = np.log(np.clip(exposure, shortest, longest) / longest)
        return [np.ones_like(age), age, age**2, squeeze, size, size**2, age * size]

    design = np.column_stack(terms(simulated.times, simulated.exposure))
    root, expected = np.sqrt(depth), np.sqrt(simulated.times * simulated.exposure)
    mean_terms = np.linalg.lstsq(design * expected[:, None], root, rcond=1e-6)[0]
    mean = design @ mean_terms * expected
    variance_terms = _log_linear_fit(design, (root - mean) ** 2)
    cuts = _match_cuts(_classify(depth), mean, np.exp(design @ variance_terms / 2), classes)

    def likelihood(classes: np.ndarray, exposure: np.ndarray) -> np.ndarray:
        columns = terms(times, exposure[:, None])
        mean = sum(map(np.multiply, columns, mean_terms)) * np.sqrt(times * exposure[:, None])
        deviation = np.exp(sum(map(np.multiply, columns, variance_terms)) / 2)
        below, above = ((cuts[classes + side, None] - mean) / deviation for side in (0, 1))
        # In the upper tail, the difference of two numbers near one would be lost.
        side = np.where(below > 0, -1, 1)
        return side * (ndtr(side * above) - ndtr(side * below)) + 1e-100

    return likelihood


def _log_linear_fit(design: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The terms for which `exp(design @ terms)` is the mean of `values`: a gamma regression."""
    inverse = np.linalg.pinv(design, rcond=1e-6)
    logs = np.full_like(values, np.log(values.mean()))
    for _ in range(8):
        terms = inverse @ (logs + np.minimum(values / np.exp(logs), 20) - 1)
        logs = design @ terms
    return terms


def _match_cuts(
    simulated_classes: np.ndarray, mean: np.ndarray, deviation: np.ndarray, classes: int
) -> np.ndarray:
    """Edges at which the normals give each class its simulated share: depths bunch at whole numbers."""
    normal = np.sort(mean + deviation * np.random.default_rng(0).standard_normal((8, mean.size)), axis=None)
    plain = np.sqrt(_LEAST_DEPTH) + np.arange(classes) * _CLASS_WIDTH
    shares = np.cumsum(np.bincount(simulated_classes, minlength=classes))[:classes] / mean.size
    known = (shares > 0.002) & (shares < 0.998)
    shifts = normal[(shares[known] * normal.size).astype(int)] - plain[known]
    cuts = plain + (np.interp(plain, plain[known], shifts) if known.any() else 0)
    # A class that no simulated locus fell in keeps a sliver.
    return np.append(-np.inf, cuts + 1e-4 * plain)


def _lognormal(grid: TimeGrid, mean: float, spread: float, probability: float) -> Baseline:
    from scipy.special import log_ndtr

    centre = np.log(mean) - spread**2 / 2
    rate = -np.diff(log_ndtr((centre - np.log(grid.edges[1:])) / spread), prepend=0)
    return Baseline(rate, (np.log(grid.times) - centre) / (1.5 * spread), probability)
