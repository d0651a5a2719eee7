"""The final draws and flags of one replicate."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tmrca_dask.analyses.allele_age.calibration import checks
from tmrca_dask.analyses.allele_age.calibration.background import FEW_SINGLETONS, Background
from tmrca_dask.analyses.allele_age.calibration.clades import Clades, read_clades, star_generations
from tmrca_dask.analyses.allele_age.calibration.inference import (
    CLOCK_CONTRAST,
    E_FOLDING,
    MUTATION_AGE,
    TMRCA,
    TRUSTED_SCORE,
    Sweeps,
    matching_sweeps,
)
from tmrca_dask.analyses.allele_age.hmm.sides import Side

INTERVAL = (0.025, 0.975)
# The mutation clock is dropped if it lags by so many standard deviations: with few singletons, and otherwise.
LAG_IF_FEW_SINGLETONS, LAG = 2.5, 4.0
# A neutral genealogy is older than this multiple of its mean about once in forty.
NEUTRAL_TAIL = 2.3
# The error, in natural logarithms, that a scan's choice of site adds.
SITE_LOG_SD = 0.25


@dataclass(frozen=True)
class Calibrated:
    """Draws, shaped and ranked as the star genealogy's were, so that their diagnostics carry over."""

    tmrca_generations: np.ndarray
    mutation_age_generations: np.ndarray
    selection_coefficient: np.ndarray
    """Per copy. Empty for a fixed allele."""
    flags: tuple[str, ...]
    statistics: Mapping[str, float]
    """Those behind the flags."""


def summarise(draws: np.ndarray) -> tuple[float, float, float]:
    """The median and the 95% interval, or NaNs if there are no draws."""
    estimate, low, high = np.quantile(draws, (0.5, *INTERVAL)) if np.size(draws) else np.full(3, np.nan)
    return float(estimate), float(low), float(high)


def calibrate(
    sides: Sequence[Side],
    clades: Sequence[Clades],
    star_draws: np.ndarray,
    frequency: float,
    background: Background,
    site_uncertain: bool,
    rng: np.random.Generator,
) -> Calibrated:
    """`star_draws` are the haplotype model's draws of t, fitted on these sides with these clades."""
    star = float(np.mean(star_draws))

    def recent_size() -> float:
        # Where singletons were filtered out, their lack is no sign of a crash.
        return background.recent_size if clades[0].mutation_rate else background.effective_size

    def simulate() -> Sweeps:
        tally = np.sum([side.tally for side in clades], axis=0)
        return matching_sweeps(sides, tally, star, frequency, recent_size(), clades[0].mutation_rate, rng)

    sweeps = simulate()
    lag = -sweeps.scores[CLOCK_CONTRAST]
    if lag > (LAG_IF_FEW_SINGLETONS if background.singleton_ratio < FEW_SINGLETONS else LAG):
        # Mutations date the tracts without moving them, so the fit need not be repeated.
        with_clock, clades = clades, [read_clades(side, 0.0) for side in sides]
        star *= star_generations(clades) / star_generations(with_clock)
        sweeps = simulate()

    size = background.effective_size
    neutral_age = checks.neutral_age(frequency, size)
    statistics = {
        "neutral_age_share": star / checks.neutral_age(frequency, min(size, recent_size())),
        "shortest_tracts": checks.shortest_tracts(sides, clades, star),
        "excess_novelty": checks.excess_novelty(clades, star, size),
        "misfit": float(np.abs(sweeps.scores).max()),
    }
    is_neutral = statistics["neutral_age_share"] > checks.NEUTRAL_AGE_SHARE
    is_mixed = statistics["shortest_tracts"] < checks.SHORTEST_TRACTS
    flags = {
        "rare_variants_missing": not clades[0].mutation_rate,
        "diverged_panel": statistics["excess_novelty"] > checks.DIVERGED_NOVELTY,
        "not_a_sweep": is_neutral,
        # A neutral allele's deep clades look like origins too.
        "multiple_origins": is_mixed and not is_neutral,
    }

    levels = (np.arange(star_draws.size) + 0.5) / star_draws.size
    ranks = np.argsort(np.argsort(star_draws, axis=None)).reshape(star_draws.shape)
    oldest = NEUTRAL_TAIL * (4 * size if is_mixed else neutral_age if is_neutral else 0)

    def draws(which: int, at_least: float) -> np.ndarray:
        quantiles = sweeps.quantiles(which, levels, rising=which == E_FOLDING)
        misfit = max(statistics["misfit"] / TRUSTED_SCORE, 1)
        return np.exp(_widen(quantiles, misfit, SITE_LOG_SD * site_uncertain, at_least))

    tmrca = draws(TMRCA, oldest)
    mutation_age = np.maximum(draws(MUTATION_AGE, 2 * oldest), tmrca)
    advantage = np.empty(0) if frequency >= 1 else 1 / draws(E_FOLDING, 4 * size * is_neutral)[ranks]
    raised = tuple(flag for flag, holds in flags.items() if holds)
    return Calibrated(tmrca[ranks], mutation_age[ranks], advantage, raised, statistics)


def _widen(quantiles: np.ndarray, factor: float, added_sd: float, at_least: float) -> np.ndarray:
    """Spread log quantiles about their median, then stretch the upper half until its 97.5% is `at_least`."""
    median = np.median(quantiles)
    spread = (quantiles - median) * np.hypot(factor, added_sd / max(quantiles.std(), 1e-3))
    upper = max(np.quantile(spread, INTERVAL[1]), 1e-3)
    shortfall = max(np.log(max(at_least, 1)) - median - upper, 0)
    return median + spread + shortfall * np.clip(spread / upper, 0, 1)
