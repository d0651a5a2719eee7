"""From replicates to the numbers that users see."""

from collections.abc import Iterable, Sequence
from statistics import fmean, geometric_mean
from typing import Any

import numpy as np

from tmrca_dask.analyses.allele_age.dating.interface import (
    MUTATION_AGE,
    SELECTION,
    TMRCA,
    DatingModel,
    Replicate,
)
from tmrca_dask.analyses.allele_age.flags import FLAGS
from tmrca_dask.analyses.allele_age.model.hmm.diagnostics import ENOUGH_ESS, WORST_RHAT
from tmrca_dask.analyses.allele_age.model.spacing import evenly

POOLED_DRAWS = 400
_QUANTILES_PER_REPLICATE = 1000
# Each quantity that has draws, and the columns for the ends of its interval.
_INTERVALS = {
    TMRCA: ("tmrca_low_generations", "tmrca_high_generations"),
    MUTATION_AGE: ("mutation_age_low_generations", "mutation_age_high_generations"),
    SELECTION: ("selection_coefficient_low", "selection_coefficient_high"),
}


def pooled_draws(replicates: Sequence[Replicate], name: str) -> np.ndarray:
    """Sorted. Replicates run for different lengths, but weigh the same."""
    draws = [found["posterior"][name]["draws"] for found in replicates if name in found["posterior"]]
    if len(draws) == 1:
        return draws[0]
    return np.sort(np.concatenate([evenly(values, _QUANTILES_PER_REPLICATE) for values in draws]))


def pool(
    replicates: Sequence[Replicate], model: DatingModel, least_ess: float = ENOUGH_ESS
) -> dict[str, Any]:
    """The columns that `ages` and `replicates` share, for these replicates together."""
    row = _chains(replicates) | {"cm_per_mb": 1e8 * fmean(found["morgans_per_bp"] for found in replicates)}
    raised = [flag for found in replicates for flag in found["flags"]]
    if model.rests_on_chains and not (row["ess"] >= least_ess and row["rhat"] <= WORST_RHAT):
        raised += ["not_converged"] * len(replicates)
    flags = {flag for flag in raised if 2 * raised.count(flag) >= len(replicates)}
    for name, ends in _INTERVALS.items():
        values = [found["posterior"][name]["value"] for found in replicates if name in found["posterior"]]
        if 2 * len(values) > len(replicates):
            # The paper averages its chains' means. Other posteriors are skewed, and their errors judged as
            # ratios.
            row[name] = fmean(values) if model.rests_on_chains else geometric_mean(values)
            draws = pooled_draws(replicates, name)
            row.update(zip(ends, (_quantile(draws, 0.025), _quantile(draws, 0.975)), strict=True))
    if chances := [chance for found in replicates if (chance := found["sweep_probability"]) is not None]:
        row["sweep_probability"] = fmean(chances)
    return row | {"flags": joined_flags(flags)}


def joined_flags(raised: Iterable[str]) -> str:
    return ",".join(filter(set(raised).__contains__, FLAGS))


def _chains(replicates: Sequence[Replicate]) -> dict[str, Any]:
    fits = [fit for found in replicates if (fit := found["evidence"])]
    if not fits:
        return {}
    return {
        "ess": float(sum(fit["ess"] for fit in fits)),
        "rhat": max(fit["rhat"] for fit in fits),
        "star_generations": fmean(fit["star_generations"] for fit in fits),
        "recombination_clock_generations": _clock([(fit["breaks"], fit["tract_morgans"]) for fit in fits]),
        "mutation_clock_generations": _clock(
            [(fit["mutation_count"], fit["tract_mutability"]) for fit in fits]
        ),
    }


def _quantile(ordered: np.ndarray, share: float) -> float:
    place = share * (len(ordered) - 1)
    below = int(place)
    above = min(below + 1, len(ordered) - 1)
    return float(ordered[below] + (place - below) * (ordered[above] - ordered[below]))


def _clock(counts: Sequence[tuple[float, float]]) -> float | None:
    events, exposure = np.sum(counts, axis=0).tolist()
    return events / exposure if events > 0 and exposure > 0 else None
