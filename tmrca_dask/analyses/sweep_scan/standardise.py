"""Scores in standard deviations from those of equally common alleles, over the whole genome."""

import numpy as np

BINS = 100
POOLED_SITES = 300
"""A frequency bin borrows its neighbours' sites until it has this many. With fewer in all, there is no scale."""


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
            for sums, values in zip(self._sums, sign * raw.astype(float), strict=True):
                used = np.isfinite(values) & (polarised | (not as_derived))
                for power in range(3):
                    sums[power, kind] += np.bincount(bins[used], values[used] ** power, BINS)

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


def standardised(
    moments: np.ndarray, raw: np.ndarray, frequency: np.ndarray, polarised: np.ndarray
) -> np.ndarray:
    """`raw` on the scale of `moments`, still positive where allele 1 has the longer haplotypes."""
    as_derived = polarised & np.isfinite(moments[1, :, 0]).any(axis=1).all()
    bins, sign = _classes(frequency, as_derived)
    mean, deviation = moments[:, :, np.where(as_derived, 0, 1), bins]
    return np.asarray((raw - sign * mean) / deviation)


def _classes(frequency: np.ndarray, as_derived: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each site's bin, and -1 where that is allele 0's."""
    flipped = ~as_derived & (frequency > 0.5)
    # Frequencies often lie on a bin's edge, where rounding must not decide.
    bins = (np.where(flipped, 1 - frequency, frequency) * BINS + 1e-4).astype(np.intp)
    return bins, np.where(flipped, -1, 1)
