"""A small feed-forward network, for estimates that are learned from simulations."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

# A summary further out than this many standard deviations counts as this far, so that none is extrapolated.
FURTHEST_SCORE = 6.0


@dataclass(frozen=True)
class Network:
    centre: np.ndarray
    """Each summary's mean in the simulations."""
    scale: np.ndarray
    """And its standard deviation."""
    weights: Sequence[np.ndarray]
    """For each layer, float32[inputs + 1, outputs]. The last row is the bias."""

    def __call__(self, summaries: np.ndarray) -> np.ndarray:
        """[rows, summaries] to [rows, outputs]."""
        values = self.scores(summaries)
        for layer in self.weights[:-1]:
            values = values @ layer[:-1] + layer[-1]
            values *= expit(values)
        return values @ self.weights[-1][:-1] + self.weights[-1][-1]

    def scores(self, summaries: np.ndarray) -> np.ndarray:
        scores = (summaries.astype(np.float32) - self.centre) / self.scale
        return np.clip(scores, -FURTHEST_SCORE, FURTHEST_SCORE, out=scores)

    def arrays(self, prefix: str) -> dict[str, np.ndarray]:
        """For `np.savez`. Half precision changes no output by as much as its error."""
        layers = {f"{prefix}layer_{i}": layer.astype(np.float16) for i, layer in enumerate(self.weights)}
        return layers | {f"{prefix}centre": self.centre, f"{prefix}scale": self.scale}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], prefix: str) -> "Network":
        depth = sum(name.startswith(f"{prefix}layer_") for name in arrays)
        weights = [arrays[f"{prefix}layer_{i}"].astype(np.float32) for i in range(depth)]
        return cls(arrays[f"{prefix}centre"], arrays[f"{prefix}scale"], weights)
