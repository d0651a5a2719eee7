"""The final draws and flags of one replicate."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tmrca_dask.analyses.allele_age.calibration import checks
from tmrca_dask.analyses.allele_age.calibration.background import FEW_SINGLETONS, Background
from tmrca_dask.analyses.allele_age.calibration.clades import Clades, restored_tally, star_generations
from tmrca_dask.analyses.allele_age.calibration.inference import (
    CLOCK_CONTRAST,
    E_FOLDING,
    MUTATION_AGE,
    TRUSTED_SCORE,
    matching_sweeps,
    tmrca_quantiles,
)
from tmrca_dask.analyses.allele_age.calibration.tally import tally_generations
from tmrca_dask.analyses.allele_age.model.hmm.sides import Side

UPPER_END = 0.975
# Mutations are missing from the data if their clock lags by this many standard deviations, and the singleton
# ratio is under this. With singletons in plenty, it is a rate that is wrong.
MISSING_MUTATIONS = ((2.5, FEW_SINGLETONS), (4.0, 0.85))
DISAGREEING_SCORE = 3.5
# A neutral genealogy is older than this multiple of its mean about once in forty.
NEUTRAL_TAIL = 2.3
# And as seldom older than this multiple of its estimate. `python -m studies.allele_age refit` finds it.
NEUTRAL_REACH = 11.0
# No time is drawn beyond this many times the greater of N and the star age.
OLDEST = 40.0
# The error, in natural logarithms, that a scan's choice of site adds: twice what simulations show.
SITE_LOG_SD = 0.1
# And an allowance for errors in the map and the ends of tracts, where no mutation clock checks them.
ONE_CLOCK_LOG_SD = 0.15


@dataclass(frozen=True)
class Calibrated:
    """Each mapping has `tmrca_generations`, `mutation_age_generations` and `selection_coefficient`.

    A fixed allele has no selection coefficient.
    """

    estimates: Mapping[str, float]
    """Medians, which no widening moves."""
    draws: Mapping[str, np.ndarray]
    """Shaped and ranked as the star genealogy's were, so that their diagnostics carry over."""
    flags: tuple[str, ...]
    statistics: Mapping[str, float]
    """Those behind the flags."""


def calibrate(
    sides: Sequence[Side],
    clades: Sequence[Clades],
    star_draws: np.ndarray,
    frequency: float,
    background: Background,
    site_uncertain: bool,
    rng: np.random.Generator,
) -> Calibrated:
    """`star_draws` are the haplotype model's draws of t, fitted on these sides with these clades.

    If they had a mutation clock and the result is flagged `rare_variants_missing`, fit again without it.
    """
    star, mutation_rate, size = float(np.mean(star_draws)), clades[0].mutation_rate, background.effective_size
    # Where singletons were filtered out, their lack is no sign of a crash.
    recent_size = background.recent_size if mutation_rate else size
    tally = restored_tally(clades, star)
    star *= float(tally_generations(tally)) / star_generations(clades)
    sweeps, slow_sweeps = (
        matching_sweeps(sides, tally, star, frequency, recent_size, mutation_rate, rng, slow=slow)
        for slow in (False, True)
    )

    origin_share = checks.ORIGIN_SHARE_IF_UNCERTAIN if site_uncertain else checks.ORIGIN_SHARE
    statistics = {
        "neutral_age_share": star / checks.neutral_age(frequency, min(size, recent_size)),
        "shortest_tracts": checks.shortest_tracts(sides, clades, star, origin_share),
        "excess_novelty": checks.excess_novelty(clades, star, size, sides[0].panel.shape[1]),
        "clock_contrast": float(sweeps.scores[CLOCK_CONTRAST]),
        "misfit": float(np.abs(sweeps.scores).max()),
    }
    is_mixed = statistics["shortest_tracts"] < checks.SHORTEST_TRACTS
    oldest_sweep = checks.NEUTRAL_AGE_SHARE_IF_MIXED if is_mixed else checks.NEUTRAL_AGE_SHARE
    is_neutral = statistics["neutral_age_share"] > oldest_sweep
    lag = -statistics["clock_contrast"]
    lacks_mutations = any(
        lag > least and background.singleton_ratio < most for least, most in MISSING_MUTATIONS
    )
    flags = {
        "rare_variants_missing": lacks_mutations or not mutation_rate,
        "clocks_disagree": abs(lag) > DISAGREEING_SCORE and not (lacks_mutations or is_mixed or is_neutral),
        "diverged_panel": statistics["excess_novelty"] > checks.DIVERGED_NOVELTY,
        "not_a_sweep": is_neutral,
        "multiple_origins": is_mixed and not is_neutral,
    }

    levels = (np.arange(star_draws.size) + 0.5) / star_draws.size
    tmrcas = tmrca_quantiles(sweeps, slow_sweeps, levels)
    oldest = NEUTRAL_TAIL * 4 * size * is_mixed
    if is_neutral and not is_mixed:
        oldest = min(
            NEUTRAL_TAIL * checks.neutral_age(frequency, size), NEUTRAL_REACH * np.exp(np.median(tmrcas))
        )
    wanted = {
        "tmrca_generations": (tmrcas, 1, oldest),
        "mutation_age_generations": (sweeps.quantiles(MUTATION_AGE, levels), 1, 2 * oldest),
    }
    if frequency < 1:
        e_foldings = sweeps.quantiles(E_FOLDING, levels, rising=True)
        wanted["selection_coefficient"] = e_foldings, -1, 4 * size * is_neutral
    ranks = np.argsort(np.argsort(star_draws, axis=None)).reshape(star_draws.shape)
    misfit, cap = max(statistics["misfit"] / TRUSTED_SCORE, 1), np.log(OLDEST * max(size, star))
    added_sd = float(np.hypot(SITE_LOG_SD * site_uncertain, ONE_CLOCK_LOG_SD * (not mutation_rate)))
    estimates, draws = {}, {}
    for name, (quantiles, power, at_least) in wanted.items():
        quantiles = np.minimum(quantiles, cap)
        widened = np.clip(_widen(quantiles, misfit, added_sd, at_least), -1, cap)
        estimates[name] = float(np.exp(power * np.median(quantiles)))
        draws[name] = np.exp(power * widened)[ranks]
    # Each time has a regression of its own, which may put the two in the wrong order where they are close.
    for found in (estimates, draws):
        found["mutation_age_generations"] = np.maximum(
            found["mutation_age_generations"], found["tmrca_generations"]
        )
    return Calibrated(estimates, draws, tuple(flag for flag, holds in flags.items() if holds), statistics)


def _widen(quantiles: np.ndarray, factor: float, added_sd: float, at_least: float) -> np.ndarray:
    """Spread log quantiles about their median, then stretch the upper half until its 97.5% is `at_least`."""
    median = np.median(quantiles)
    spread = (quantiles - median) * np.hypot(factor, added_sd / max(quantiles.std(), 1e-3))
    upper = max(np.quantile(spread, UPPER_END), 1e-3)
    shortfall = max(np.log(max(at_least, 1)) - median - upper, 0)
    return median + spread + shortfall * np.clip(spread / upper, 0, 1)
