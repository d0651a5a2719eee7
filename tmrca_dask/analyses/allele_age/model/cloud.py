"""Whether an allele's summaries lie among those of the simulations."""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

KNOTS = 63
STRANGE_SHARE = 0.003
# A summary is strange by itself if it lies outside the simulated range by this share of that range.
OVERSHOOT = 0.1
_NORMAL_SCORES = ndtri((np.arange(2 * KNOTS + 1) + 1) / (2 * KNOTS + 2)).astype(np.float32)


class Cloud(NamedTuple):
    """A Gaussian copula. By ranks, the simulations' own long tails cannot hide summaries that do not go
    together."""

    knots: np.ndarray
    """[KNOTS, summaries]: evenly spaced quantiles of each."""
    extremes: np.ndarray
    whitening: np.ndarray
    """Takes normal scores to a vector whose length is their Mahalanobis distance, over that of
    STRANGE_SHARE."""

    @classmethod
    def of(cls, summaries: np.ndarray) -> "Cloud":
        levels = (np.arange(KNOTS) + 1) / (KNOTS + 1)
        knots = np.quantile(summaries, levels, axis=0, method="nearest").astype(np.float32)
        extremes = np.array([summaries.min(axis=0), summaries.max(axis=0)], np.float32)
        parts = np.array_split(summaries, len(summaries) // 1_000 + 1)
        scores = np.concatenate([_normal_scores(knots, part) for part in parts])
        whitening = np.linalg.cholesky(
            np.linalg.inv(scores.T @ scores / len(scores) + 0.02 * np.eye(knots.shape[1]))
        )
        return cls(
            knots,
            extremes,
            whitening / np.quantile(np.linalg.norm(scores @ whitening, axis=1), 1 - STRANGE_SHARE),
        )

    def strangeness(self, summaries: np.ndarray) -> np.ndarray:
        """For each row. Beyond 1, it is unlike the simulations."""
        low, high = self.extremes
        outside = np.maximum(low - summaries, summaries - high) / (OVERSHOOT * (high - low + 0.01))
        distance = np.linalg.norm(_normal_scores(self.knots, summaries) @ self.whitening, axis=1)
        return np.maximum(distance, np.sqrt(outside.max(axis=1).clip(0)))


def _normal_scores(knots: np.ndarray, summaries: np.ndarray) -> np.ndarray:
    # In the precision of the simulations' own, so that a value which many of them share is a tie here too.
    values = summaries.astype(np.float16).astype(np.float32)[:, None]
    return _NORMAL_SCORES[((values > knots).view(np.uint8) + (values >= knots)).sum(axis=1, dtype=np.uint8)]
