"""King and Wakeley's equations 1 to 6, on plain arrays.

A locus's exposure is 2 x mutation rate x callable length: the differences expected per generation of TMRCA.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from tmrca_dask.core.errors import InputError

VARIANCE_CUTOFF = 0.1


@dataclass(frozen=True)
class RobbinsTable:
    """Row x is for loci with x differences. Estimates are in expected differences, and NaN where none."""

    loci: np.ndarray
    estimate: np.ndarray
    variance: np.ndarray

    def at(self, differences: ArrayLike) -> np.ndarray:
        """The estimates for these counts. A fractional count is interpolated, and needs both neighbours."""
        counts = np.minimum(checked(differences, "differences"), self.estimate.size)
        estimate = np.append(self.estimate, np.nan)
        below, above = estimate[np.floor(counts).astype(int)], estimate[np.ceil(counts).astype(int)]
        return below + (above - below) * (counts % 1)


def tang_tmrca(differences: ArrayLike, exposure: ArrayLike) -> np.ndarray:
    """Equation 1, in generations: D / exposure."""
    return checked(differences, "differences") / checked(exposure, "exposure", positive=True)


def bayes_tmrca(differences: ArrayLike, exposure: ArrayLike, effective_size: float) -> np.ndarray:
    """Equation 2, in generations: a pair's posterior mean at constant size, (x + 1) / (exposure + 1 / 2N)."""
    prior_rate = 0.5 / checked(effective_size, "effective_size", positive=True)
    return (checked(differences, "differences") + 1) / (
        checked(exposure, "exposure", positive=True) + prior_rate
    )


def robbins_table(loci_by_count: ArrayLike, variance_cutoff: float = VARIANCE_CUTOFF) -> RobbinsTable:
    """Equations 3 and 4 and the isotonic fit, from the number of loci with 0, 1, 2, ... differences.

    The loci must have equal exposure. Given one histogram a row, averages their tables as in step 4.
    """
    from scipy.optimize import isotonic_regression

    loci = np.atleast_2d(checked(loci_by_count, "loci_by_count"))
    following = np.pad(loci[:, 1:], [(0, 0), (0, 1)])
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = np.arange(1, loci.shape[1] + 1) * following / loci
        variance = np.where(loci * following > 0, ratio**2 * (1 / loci + 1 / following), np.nan)
    estimate = np.full_like(ratio, np.nan)
    for table, kept in enumerate(variance < variance_cutoff):
        if kept.any():
            estimate[table, kept] = isotonic_regression(
                ratio[table, kept], weights=1 / variance[table, kept]
            ).x
    return RobbinsTable(loci.mean(axis=0), _mean_of_values(estimate), _mean_of_values(variance))


def common_exposure(exposure: np.ndarray) -> float:
    """The exposure that keeps most sequence when longer loci are cut to it and shorter ones are dropped."""
    values, loci = np.unique(exposure, return_counts=True)
    return float(values[np.argmax(values * np.cumsum(loci[::-1])[::-1])])


def checked(values: ArrayLike, name: str, *, positive: bool = False) -> np.ndarray:
    array = np.asarray(values, dtype=float)
    if not (np.isfinite(array) & (array > 0 if positive else array >= 0)).all():
        raise InputError(f"{name} must be finite and {'above zero' if positive else 'not negative'}")
    return array


def _mean_of_values(tables: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return np.nansum(tables, axis=0) / np.isfinite(tables).sum(axis=0)
