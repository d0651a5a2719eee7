"""From replicates to the numbers that users see."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from statistics import geometric_mean
from typing import Any

import numpy as np

from tmrca_dask.analyses.allele_age.flags import FLAGS
from tmrca_dask.analyses.allele_age.model.hmm.diagnostics import ENOUGH_ESS, WORST_RHAT

Replicate = Mapping[str, Any]
"""As `date_replicate` returns it."""

_QUANTILES_PER_REPLICATE = 1000
# Each quantity that has draws, and the columns for the ends of its interval.
_INTERVALS = {
    "tmrca_generations": ("tmrca_low_generations", "tmrca_high_generations"),
    "mutation_age_generations": ("mutation_age_low_generations", "mutation_age_high_generations"),
    "selection_coefficient": ("selection_coefficient_low", "selection_coefficient_high"),
}


def pooled_draws(replicates: Sequence[Replicate], name: str) -> np.ndarray:
    """Sorted. Replicates run for different lengths, but weigh the same."""
    draws = [found["calibrated"][name] if "calibrated" in found else found["star"] for found in replicates]
    draws = [np.sort(values, axis=None) for values in draws]
    if len(draws) == 1:
        return draws[0]
    return np.sort(np.concatenate([evenly(values, _QUANTILES_PER_REPLICATE) for values in draws]))


def evenly(values: np.ndarray, count: int) -> np.ndarray:
    """So many evenly spaced entries along the last axis."""
    return values.take(_even_indices(values.shape[-1], count), axis=-1)


@lru_cache(maxsize=256)
def _even_indices(length: int, count: int) -> np.ndarray:
    return ((np.arange(count) + 0.5) * (length / count)).astype(int)


def pool(replicates: Sequence[Replicate], least_ess: float = ENOUGH_ESS) -> dict[str, Any]:
    """The columns that `ages` and `replicates` share, for these replicates together."""

    def total(name: str) -> float:
        return float(sum(found[name] for found in replicates))

    row: dict[str, Any] = {
        "ess": total("ess"),
        "rhat": max(found["rhat"] for found in replicates),
        "star_generations": total("star_generations") / len(replicates),
    }
    is_calibrated = "calibrated" in replicates[0]
    for name in replicates[0]["calibrated"] if is_calibrated else ["tmrca_generations"]:
        # The paper quotes the mean. Calibrated draws are skewed, and their errors judged as ratios.
        if is_calibrated:
            row[name] = geometric_mean(found["estimates"][name] for found in replicates)
        else:
            row[name] = row["star_generations"]
        draws = pooled_draws(replicates, name)
        row.update(zip(_INTERVALS[name], (_quantile(draws, 0.025), _quantile(draws, 0.975)), strict=True))
    raised = [flag for found in replicates for flag in set(found["flags"])]
    if not (row["ess"] >= least_ess and row["rhat"] <= WORST_RHAT):
        raised += ["not_converged"] * len(replicates)
    return row | {
        "flags": ",".join(flag for flag in FLAGS if 2 * raised.count(flag) >= len(replicates)),
        "recombination_clock_generations": _clock(total("breaks"), total("tract_morgans")),
        "mutation_clock_generations": _clock(total("mutation_count"), total("tract_mutability")),
        "cm_per_mb": 1e8 * total("morgans_per_bp") / len(replicates),
    }


def _quantile(ordered: np.ndarray, share: float) -> float:
    place = share * (len(ordered) - 1)
    below = int(place)
    above = min(below + 1, len(ordered) - 1)
    return float(ordered[below] + (place - below) * (ordered[above] - ordered[below]))


def _clock(events: float, exposure: float) -> float | None:
    return events / exposure if events > 0 and exposure > 0 else None
