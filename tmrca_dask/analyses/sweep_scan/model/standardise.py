"""Scores in standard deviations from those of equally common alleles, over the whole genome."""

from functools import cache

import numpy as np

BINS = 100
POOLED_SITES = 300
"""A bin borrows its neighbours' sites until it has this many. With fewer in all, there is no scale."""
NEUTRAL_SLOPE, NEUTRAL_DEVIATION = -0.6, 0.45
"""Raw nSL against the log odds of frequency: round figures that lie between simulated and human genomes."""


class Scale:
    """Running sums by frequency, so that its size does not depend on the genome's.

    A site with a known ancestral allele is set against others like it, by derived allele frequency. Any
    other is set against all sites, by minor allele frequency.
    """

    def __init__(self) -> None:
        # By statistic; count, sum and sum of squares; derived or minor allele; frequency.
        self._sums = np.zeros((2, 3, 2, BINS))

    @property
    def sites(self) -> int:
        return int(self._sums[:, 0, 1].sum(axis=1).max())

    def add(self, raw: np.ndarray, frequency: np.ndarray, polarised: np.ndarray) -> None:
        """`raw` is [statistics, sites], and with `frequency` it describes allele 1."""
        for kind, as_derived in enumerate((True, False)):
            bins, sign = _classes(frequency, np.full(len(frequency), as_derived))
            for sums, values in zip(self._sums, raw.astype(float), strict=True):
                used = np.isfinite(values) & (polarised | (not as_derived))
                for power, weights in enumerate((None, (sign * values)[used], values[used] ** 2)):
                    sums[power, kind] += np.bincount(bins[used], weights, BINS)

    def moments(self) -> np.ndarray:
        """[mean or deviation, statistic, derived or minor allele, frequency]. NaN where sites are too few."""
        cumulative = np.insert(self._sums.cumsum(axis=-1), 0, 0, axis=-1)
        bins = np.arange(BINS)
        count, total, squares = pooled = np.full((3, 2, 2, BINS), np.nan)
        for reach in reversed(range(BINS)):
            last, first = np.minimum(bins + reach + 1, BINS), np.maximum(bins - reach, 0)
            sums = (cumulative[..., last] - cumulative[..., first]).swapaxes(0, 1)
            np.copyto(pooled, sums, where=sums[0] >= POOLED_SITES)
        variance = squares / count - (total / count) ** 2
        return np.array([total / count, np.sqrt(np.where(variance > 1e-12, variance, np.nan))])


@cache
def neutral_moments() -> np.ndarray:
    """A stand-in for `Scale.moments`. It has none of iHS, whose spread depends on the genetic map."""
    frequency = (np.arange(BINS) + 0.5) / BINS
    moments = np.full((2, 2, 2, BINS), np.nan)
    moments[0, 1], moments[1, 1] = NEUTRAL_SLOPE * np.log(frequency / (1 - frequency)), NEUTRAL_DEVIATION
    return moments


def standardised(
    moments: np.ndarray, raw: np.ndarray, frequency: np.ndarray, polarised: np.ndarray
) -> np.ndarray:
    """`raw` on the scale of `moments`, still positive where allele 1 has the longer haplotypes."""
    as_derived = polarised & np.isfinite(moments[1, 1, 0]).any()
    bins, sign = _classes(frequency, as_derived)
    mean, deviation = moments[:, :, np.where(as_derived, 0, 1), bins]
    return np.asarray((raw - sign * mean) / deviation)


def _classes(frequency: np.ndarray, as_derived: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each site's bin, and a sign: -1 where that is allele 0's, and 0 where neither is the minor one."""
    flipped = ~as_derived & (frequency > 0.5)
    # Frequencies often lie on a bin's edge, where rounding must not decide.
    bins = (np.where(flipped, 1 - frequency, frequency) * BINS + 1e-4).astype(np.intp)
    return bins, np.where(as_derived, 1, np.sign(0.5 - frequency))
