"""The frequency spectrum and linkage: whether variants were chosen, and whether calls form haplotypes."""

from typing import NamedTuple

import numpy as np

from tmrca_dask.genotypes.checks.heterozygosity import evenly
from tmrca_dask.genotypes.window_kernels import r_squared

FEWEST_SAMPLES = 5
_LEAST_SINGLETONS = 0.1
"""As a share of the mean distance between haplotypes, which they equal at constant size."""
_LAGS = 8
_CLOSE_SHARE = 0.4
_STRETCH_SITES = 150
_TIGHT_BP = 10, 300


class Spectrum:
    """Of a `dosage`, int8[sites, samples]: 0, 1 or 2 copies, or -1. A sample of `ploidy` 1 has 0 or 2."""

    def __init__(self, dosage: np.ndarray, ploidy: np.ndarray) -> None:
        weights = ploidy.astype(np.float32)
        copies = np.maximum(dosage, 0).astype(np.float32) @ weights / 2
        haplotypes = (dosage >= 0).astype(np.float32) @ weights
        minor = np.rint(np.minimum(copies, haplotypes - copies)).astype(np.int64)
        self.rows = np.flatnonzero(minor)
        """The sites that vary. The other arrays are of these."""
        self.dosage, self.minor = dosage[self.rows], minor[self.rows]
        self.frequency = self.minor / haplotypes[self.rows]
        self.haplotypes = int(ploidy.sum())
        self.differences = float(2 * self.frequency @ (1 - self.frequency))
        """Between two haplotypes, on average."""

    @property
    def lacks_singletons(self) -> bool:
        """As after a filter, but also after a recent bottleneck."""
        return self.differences >= 20 and np.sum(self.minor == 1) < _LEAST_SINGLETONS * self.differences

    @property
    def min_frequency(self) -> float:
        return float(np.quantile(self.frequency, 0.02))

    def has_cliff(self, *, sheer: bool) -> bool:
        """Whether rare variants are far fewer than commoner ones, which no history of sizes brings about.

        Sites that the same samples carry may be one branch's, so the commoner ones count once for each set.
        Missing calls and errors split those sets, so among few founders the cliff must be `sheer`.
        """
        keys = np.random.default_rng(0).random(self.dosage.shape[1])
        distinct = np.unique((self.dosage @ keys).round(9), return_index=True)[1]
        sites, sets = (
            np.cumsum(np.bincount(minor, minlength=self.haplotypes + 1))
            for minor in (self.minor, self.minor[distinct])
        )
        edge = np.arange(2, self.haplotypes // 3 + 1)
        expected = (sets[2 * edge - 1] - sets[edge - 1]) * (edge - 1) / edge
        return bool(np.any((sites[edge - 1] + 2 < 0.4 * expected) & ~(sheer & (sites[edge - 1] > 0))))

    @property
    def is_one_cross(self) -> bool:
        """Two parents' four haplotypes leave no rare variants, and span three dimensions in any stretch."""
        shares = []
        for first in evenly(np.arange(0, len(self.dosage) - _STRETCH_SITES, _STRETCH_SITES), 9):
            dosage = np.ma.masked_less(self.dosage[first : first + _STRETCH_SITES], 0)
            variance = np.linalg.svd((dosage - dosage.mean(axis=1)[:, None]).filled(0), compute_uv=False) ** 2
            shares.append(variance[:3].sum() / max(variance.sum(), 1))
        return self.dosage.shape[1] > 6 and bool(shares) and bool(np.median(shares) > 0.95)

    def has_fourth_gametes(self, place: np.ndarray, read_bp: int) -> bool:
        """Whether common sites too close to recombine show all four pairs of alleles, in haploid calls.

        Drawing each call from either of two haplotypes halves D, so the rarest pair is about half as common
        as between unlinked sites. On real haplotypes it comes only from errors and gene conversion.
        """
        rows = np.flatnonzero((self.frequency >= 0.15) & (self.minor >= 2))
        # A fifth of the distance between two haplotypes' differences.
        tight_bp = np.clip(0.2 * read_bp / max(self.differences, 1), *_TIGHT_BP)
        tight = np.diff(place[rows]) <= tight_bp
        one, other = self.dosage[rows[:-1][tight]], self.dosage[rows[1:][tight]]

        def rarest(second: np.ndarray) -> int:
            counts = [np.sum((one == a) & (second == b), axis=1) for a in (0, 2) for b in (0, 2)]
            return int(np.min(counts, axis=0).sum())

        unlinked = rarest(np.random.default_rng(0).permuted(other, axis=1))
        return len(one) >= 30 and unlinked >= 30 and rarest(other) > 0.35 * unlinked


class Linkage(NamedTuple):
    """r squared between sites that are close, and between sites that are far apart."""

    neighbours: np.ndarray
    """Of each site and the next few, the closest pairs first."""
    distant: np.ndarray

    @staticmethod
    def of(dosage: np.ndarray, place: np.ndarray) -> "Linkage":
        """`place` rises, and leaps between stretches."""
        if len(dosage) < 8 * _LAGS:
            return Linkage(np.empty(0), np.empty(0))
        lags = range(1, _LAGS + 1)
        close = np.concatenate([r_squared(dosage, lag) for lag in lags])
        distance = np.concatenate([place[lag:] - place[:-lag] for lag in lags])
        close = close[np.argsort(distance, kind="stable")]
        distant = np.concatenate([r_squared(dosage, len(dosage) // 2 + lag) for lag in lags])
        return Linkage(close[np.isfinite(close)], distant[np.isfinite(distant)])

    @property
    def close(self) -> np.ndarray:
        return self.neighbours[: int(_CLOSE_SHARE * len(self.neighbours))]

    @property
    def rises_with_distance(self) -> bool:
        """Pruning looks only so far, and spares linked sites that lie farther apart."""
        closest, rest = np.split(self.neighbours > 0.9, [len(self.neighbours) // 20])
        return bool(len(rest) and closest.sum() + 1.5 < 0.2 * rest.mean() * len(closest))

    @property
    def excess(self) -> float:
        """The summed r squared of close pairs, beyond what structure and chance give. 0 if within chance."""
        if min(len(self.close), len(self.distant)) < 50:
            return 0.0
        excess = (self.close.mean() - self.distant.mean()) * len(self.close)
        return float(excess) if excess > 5 * self.distant.std() * np.sqrt(len(self.close)) else 0.0

    @property
    def exists(self) -> bool:
        """Sites with no linkage at all come from no genealogy, so their frequencies prove nothing."""
        return self.excess > 0 or self.share_over(0.9) > 0.05

    def share_over(self, strong: float) -> float:
        return float(np.mean(self.close > strong)) if len(self.close) else 0.0

    def lacks_pairs_over(self, strong: float, share_of_excess: float) -> bool:
        """Mutations on one branch are in perfect linkage, and close ones more often than distant ones.

        In any sample about half of the excess comes from such pairs, and genotype errors leave the
        `share_of_excess`.
        """
        if not len(self.distant):
            return False
        by_chance = np.mean(self.distant > strong) * len(self.close)
        return bool(np.sum(self.close > strong) + 1.2 < 0.25 * by_chance + share_of_excess * self.excess)
