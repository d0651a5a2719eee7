"""The learned posterior: from an allele's summaries to quantiles of its times, and probabilities.

This is neural posterior estimation, by quantile regression. `python -m studies.allele_age.refit` makes the
weights.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import resources
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtr, ndtri

from tmrca_dask.analyses.allele_age.model.cloud import Cloud
from tmrca_dask.analyses.allele_age.model.summaries.focus import Focus
from tmrca_dask.analyses.allele_age.model.summaries.vector import AlleleSummaries
from tmrca_dask.core.network import Network

LEVELS = np.array([0.005, 0.025, 0.08, 0.2, 0.35, 0.5, 0.65, 0.8, 0.92, 0.975, 0.995])
MEDIAN = len(LEVELS) // 2
QUANTITIES = ("tmrca", "mutation_age", "selection")
"""The logarithms of two times over the rough age, and of the advantage times it."""
QUESTIONS = ("sweep", "rare_variants_missing", "clocks_disagree", "diverged_panel", "pooled")
OUTPUTS = len(QUANTITIES) * len(LEVELS) + len(QUESTIONS)
WEIGHTS = "weights.npz"
DRAWS = 401
# Beyond the simulations, so much error in natural logarithms is added for each doubling of the strangeness.
STRANGE_LOG_SD = 0.5

_SCORES = ndtri(LEVELS)
# Log quantiles are interpolated along normal scores, which is exact for a log-normal posterior.
_TO_DRAWS = np.array(
    [np.interp(ndtri(np.linspace(0, 1, DRAWS)), _SCORES, row) for row in np.eye(len(LEVELS))]
)


class Prediction(NamedTuple):
    quantiles: np.ndarray
    """[alleles, QUANTITIES, LEVELS]"""
    probabilities: np.ndarray
    """[alleles, QUESTIONS]. That of a sweep is at even prior odds."""
    strangeness: np.ndarray
    """The summaries' distance from the simulations', of which few are beyond 1."""


@dataclass(frozen=True)
class Ensemble:
    networks: Sequence[Network]
    cloud: Cloud
    sweep_log_odds: float
    """Among the simulations."""

    def __call__(self, summaries: np.ndarray) -> Prediction:
        outputs = np.stack([network(summaries) for network in self.networks]).astype(float)
        each = np.sort(outputs[..., : -len(QUESTIONS)].reshape(*outputs.shape[:2], -1, len(LEVELS)))
        logits = outputs[..., -len(QUESTIONS) :].mean(axis=0)
        logits[:, 0] -= self.sweep_log_odds
        return Prediction(each.mean(axis=0), expit(logits), self.cloud.strangeness(summaries))

    def arrays(self, prefix: str) -> dict[str, np.ndarray]:
        found = {
            f"{prefix}/{name}": values.astype(np.float16) for name, values in self.cloud._asdict().items()
        }
        for index, network in enumerate(self.networks):
            found |= network.arrays(f"{prefix}/{index}/")
        return found | {f"{prefix}/sweep_log_odds": np.array(self.sweep_log_odds)}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray], prefix: str) -> "Ensemble":
        count = sum(name.startswith(f"{prefix}/") and name.endswith("/centre") for name in arrays)
        return cls(
            [Network.from_arrays(arrays, f"{prefix}/{index}/") for index in range(count)],
            Cloud(*(arrays[f"{prefix}/{name}"].astype(np.float32) for name in Cloud._fields)),
            float(arrays[f"{prefix}/sweep_log_odds"]),
        )


class LearnedPosterior(NamedTuple):
    log_quantiles: np.ndarray
    """[QUANTITIES, LEVELS]: of generations, and of the advantage per copy."""
    probabilities: np.ndarray
    strangeness: float

    def widened(self, log_sd: float) -> "LearnedPosterior":
        """With an independent normal error added, in quadrature."""
        median = self.log_quantiles[:, [MEDIAN]]
        spread = np.sign(_SCORES) * np.hypot(self.log_quantiles - median, _SCORES * log_sd)
        return self._replace(log_quantiles=median + spread)

    def draws(self) -> np.ndarray:
        """[QUANTITIES, DRAWS]: evenly spaced quantiles."""
        return np.exp(self.log_quantiles @ _TO_DRAWS).astype(np.float32)


def infer(focus: Focus, summaries: AlleleSummaries) -> LearnedPosterior:
    phased = summaries.haplotypes is not None
    vector = np.concatenate(
        [part for part in (summaries.genotypes, summaries.haplotypes) if part is not None]
    )
    (quantiles,), (probabilities,), (strangeness,) = ensemble(phased)(vector[None])
    units = np.log(focus.pilot_generations) * np.array([[1], [1], [-1]])
    found = LearnedPosterior(quantiles + units, probabilities, float(strangeness))
    return found.widened(STRANGE_LOG_SD * (0.5 + np.log2(strangeness))) if strangeness > 1 else found


def averaged(parts: Sequence[LearnedPosterior]) -> LearnedPosterior:
    """For several looks at one allele. They share its genealogy, so the interval does not narrow."""
    quantiles, probabilities, strangeness = (np.mean(values, axis=0) for values in zip(*parts, strict=True))
    return LearnedPosterior(quantiles, probabilities, float(strangeness))


def mixed(parts: Sequence[LearnedPosterior], weights: Sequence[float]) -> LearnedPosterior:
    """For alternatives, of which the first gives the probabilities."""
    quantiles = np.empty_like(parts[0].log_quantiles)
    for index in range(len(QUANTITIES)):
        each = [part.log_quantiles[index] for part in parts]
        grid = np.linspace(np.min(each), np.max(each), DRAWS)
        levels = np.average([ndtr(np.interp(grid, values, _SCORES, -6, 6)) for values in each], 0, weights)
        quantiles[index] = np.interp(_SCORES, ndtri(levels), grid)
    return parts[0]._replace(log_quantiles=quantiles)


@cache
def ensemble(phased: bool) -> Ensemble:
    with resources.files(__package__).joinpath(WEIGHTS).open("rb") as file, np.load(file) as arrays:
        return Ensemble.from_arrays(arrays, "phased" if phased else "unphased")
