"""Each genome's heterozygosity, and its distance from others.

A dosage is int8[sites, samples]: 0, 1 or 2 copies of any allele but REF, or -1. A haploid call is 0 or 2.
"""

from typing import NamedTuple

import numpy as np

_ANCHORS, _PARTS = 24, 8
_FEWEST_DIFFERENCES = 30
INBRED = 0.8
"""The inbreeding coefficient beyond which a genome's second copy adds next to nothing."""
_SOME_INBRED = 0.3
DIVERGED = 2.2
"""Times the usual distance. An African genome among Europeans has 1.3."""


def evenly(items: np.ndarray, most: int) -> np.ndarray:
    return items if len(items) <= most else items[np.arange(most) * len(items) // most]


def heterozygosity(dosage: np.ndarray) -> np.ndarray:
    """Each sample's heterozygotes, as if it were called at every site."""
    return np.sum(dosage == 1, axis=0) * len(dosage) / np.maximum(np.sum(dosage >= 0, axis=0), 1)


def distances(dosage: np.ndarray, anchors: np.ndarray) -> np.ndarray:
    """[samples, anchors]: the differences between a haplotype of each, as if both were called at every site.

    NaN for a sample and itself, and for two with few sites in common.
    """
    anchors = evenly(anchors, _ANCHORS)
    called, share = (dosage >= 0).astype(np.float32), np.maximum(dosage, 0) * np.float32(0.5)
    differences = share.T @ (called[:, anchors] - 2 * share[:, anchors]) + called.T @ share[:, anchors]
    common = called.T @ called[:, anchors]
    found = np.where(common > 0.02 * len(dosage), differences * len(dosage) / np.maximum(common, 1), np.nan)
    found[anchors, np.arange(len(anchors))] = np.nan
    return found


def row_quantile(values: np.ndarray, share: float) -> np.ndarray:
    """Of the numbers in each row, rounding down. 0 for a row that has none."""
    rank = (share * np.maximum(np.isfinite(values).sum(axis=1) - 1, 0)).astype(int)
    return np.nan_to_num(np.sort(values, axis=1)[np.arange(len(values)), rank])


class Diversity(NamedTuple):
    """Of each sample of one population."""

    own: np.ndarray
    """The differences between its two copies."""
    usual: np.ndarray
    """Its median distance from the others."""
    expected: np.ndarray
    """What `own` would be without inbreeding: its distance from the nearer ones, as there may be demes."""

    @staticmethod
    def of(dosage: np.ndarray) -> "Diversity":
        apart = distances(dosage, np.arange(dosage.shape[1]))
        usual = row_quantile(apart, 0.5)
        return Diversity(heterozygosity(dosage), usual, np.maximum(row_quantile(apart, 0.1), usual / 4))

    def inbreeding(self, among: np.ndarray) -> float:
        """F of some of them together, or NaN on too few differences."""
        expected = self.expected[among].sum()
        enough = expected >= 4 * _FEWEST_DIFFERENCES and self.usual[among].mean() >= _FEWEST_DIFFERENCES
        return float(1 - self.own[among].sum() / expected) if enough else np.nan

    def inbred(self, diploid: np.ndarray, *, widely_sampled: bool) -> np.ndarray:
        """In a short region any genome may be homozygous, so it takes its population's word too."""
        together = self.inbreeding(diploid) if len(diploid) >= 4 else np.nan
        if together > INBRED:
            return diploid & (self.own <= 0.5 * self.usual)
        if together > _SOME_INBRED:
            return diploid & (self.own < (1 - INBRED) * self.expected)
        has_none = (self.own < 0.01 * self.expected) & (self.expected > 10 * _FEWEST_DIFFERENCES)
        return diploid & has_none & widely_sampled

    def divergence(self) -> np.ndarray:
        """Each one's distance from the others, or its heterozygosity if more, over the usual distance."""
        return np.maximum(self.usual, self.own) / max(
            np.quantile(self.usual, 0.5, method="lower"), _FEWEST_DIFFERENCES / 3
        )


def diverged_throughout(dosage: np.ndarray) -> np.ndarray:
    """bool[samples], of one population. One that a sweep passed by is far from the rest in part only."""
    parts = [Diversity.of(part).divergence() for part in np.array_split(dosage, _PARTS)]
    return np.asarray(np.min(parts, axis=0) > 0.8 * DIVERGED)


def outgroups(dosage: np.ndarray, used: np.ndarray) -> np.ndarray:
    """bool[samples]: those that are not `used`, and lie far from the ones that are."""
    if used.all():
        return ~used
    apart = row_quantile(distances(dosage, np.flatnonzero(used)), 0.25)
    usual = max(np.median(apart[used]), np.median(heterozygosity(dosage[:, used])))
    if used.sum() == 1 and usual < 0.02 * apart[~used].min():
        # One haploid or inbred genome has no yardstick of its own.
        usual = apart[~used].min()
    return ~used & (apart > DIVERGED * max(usual, _FEWEST_DIFFERENCES))
