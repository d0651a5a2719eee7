"""The posterior of a sweep's times, given its star age and the shape of its carriers' tree.

Sweeps are simulated for the very sample size, frequency, map and window at hand. Stretching time leaves the
model unchanged, so each is stretched to the observed star age and weighted by the prior that it then has. A
weighted regression on the tree's shape conditions on that too.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tmrca_dask.analyses.allele_age.calibration import genealogy
from tmrca_dask.analyses.allele_age.calibration.tally import (
    BREAKS,
    MORGANS,
    MUTABILITY,
    MUTATIONS,
    SHARED,
    fewest_followed,
    tally_generations,
)
from tmrca_dask.analyses.allele_age.model.hmm.sides import Side

SWEEPS, SLOW_SWEEPS = 500, 150
# Deep branches decide the error, and more carriers add only shallow ones.
MOST_SIMULATED_CARRIERS = 64

# The priors. The size during the sweep is log-normal about the background's recent size.
SIZE_LOG_SD = 0.4
# The advantage per copy is log-logistic, so that its pull is bounded however far out the truth lies.
TYPICAL_ADVANTAGE, ADVANTAGE_LOG_SCALE = 0.015, 1.0
# The chance that the rise has stopped, and its mean time since then in e-foldings. Both grow close to
# fixation, where dominance and migration hold an allele back, and beyond which it waits to be sampled.
STALL, STALL_IF_FIXED, STALL_POWER = np.array([0.15, 3.0]), np.array([0.7, 6.0]), 10
# The chance of a slow start, as from standing variation, a recessive allele or another deme. The allele then
# lingered at a share of its present frequency, log-uniform in this range.
SLOW_CHANCE, SLOW_SHARES = 0.04, (0.01, 0.1)
# An allele that every sampled haplotype carries has passed this frequency.
FIXED_FREQUENCY = 0.998

# These steer the simulations towards the data, and the weights undo them.
PAIR_OVER_STAR = 1.15
LEAST_ALPHA = 2.0
PROPOSAL_LOG_SD = 1.3 * float(np.hypot(SIZE_LOG_SD, 0.4))
# A shape further out than this many standard deviations is not extrapolated to.
TRUSTED_SCORE = 3.0

TMRCA, MUTATION_AGE, E_FOLDING = range(3)
CLOCK_CONTRAST = 0


def shape(tallies: np.ndarray, carriers: int) -> np.ndarray:
    """[..., 3], in logarithms and free of the time scale.

    The mutation clock over the recombination clock; the share of its events that a carrier has in common with
    another; and the depth of the groups that broke away. The added constants temper small counts.
    """
    main, parted = np.moveaxis(tallies, (-2, -1), (0, 1))
    generations, few = tally_generations(tallies), 0.02 * carriers

    def against_star(count: np.ndarray, exposure: np.ndarray, added: float, expected: float) -> np.ndarray:
        return np.log((count + added) / (generations * exposure + expected))

    contrast = against_star(main[MUTATIONS], main[MUTABILITY], 5 * few + 1, 5 * few + 1)
    contrast -= against_star(main[BREAKS], main[MORGANS], 5 * few + 1, 5 * few + 1)
    contrast *= main[MUTABILITY] > 0
    sharing = np.log(main[SHARED] / (main[BREAKS] + main[MUTATIONS] + 1) + 0.04)
    depth = against_star(parted[SHARED], parted[MORGANS] + parted[MUTABILITY], few, 15 * few)
    return np.stack([contrast, sharing, depth], axis=-1)


@dataclass(frozen=True)
class Sweeps:
    """Simulated sweeps, all with the observed star age."""

    log_generations: np.ndarray
    """[sweeps, 3]: TMRCA, MUTATION_AGE and E_FOLDING."""
    shapes: np.ndarray
    weights: np.ndarray
    stalled: np.ndarray
    observed: np.ndarray
    """The data's shape."""

    @cached_property
    def _moments(self) -> tuple[np.ndarray, np.ndarray]:
        mean = np.average(self.shapes, axis=0, weights=self.weights)
        return mean, np.sqrt(np.average((self.shapes - mean) ** 2, axis=0, weights=self.weights) + 1e-3)

    @property
    def scores(self) -> np.ndarray:
        """How unusual the data's shape is, in standard deviations."""
        mean, deviation = self._moments
        return (self.observed - mean) / deviation

    @property
    def log_density(self) -> float:
        """Of the data's shape, if shapes are normal."""
        mean, deviation = self._moments
        covariance = np.cov(self.shapes.T, aweights=self.weights) + 1e-3 * np.eye(len(mean))
        gap = np.clip(self.scores, -TRUSTED_SCORE, TRUSTED_SCORE) * deviation
        return float(-(gap @ np.linalg.solve(covariance, gap) + np.linalg.slogdet(covariance)[1]) / 2)

    def quantiles(self, which: int, levels: np.ndarray, *, rising: bool = False) -> np.ndarray:
        """Of the log of one of the times. With `rising`, given that the allele has not stalled."""
        mean, deviation = self._moments
        weights = self.weights * ~(self.stalled & rising)
        weights = weights / weights.sum()
        design = np.column_stack([np.ones(len(weights)), (self.shapes - mean) / deviation])
        weighted, target = design.T * weights, self.log_generations[:, which]
        ridge = np.diag([0.0, *[0.01] * len(mean)])
        slopes = np.linalg.solve(weighted @ design + ridge, weighted @ target)[1:]
        adjusted = target + (np.clip(self.scores, -TRUSTED_SCORE, TRUSTED_SCORE) - design[:, 1:]) @ slopes
        return _weighted_quantiles(adjusted, weights, levels)


def tmrca_quantiles(prompt: Sweeps, slow: Sweeps, levels: np.ndarray) -> np.ndarray:
    """Of the log of the TMRCA, whichever way the sweep began. The tree's shape says only a little of that."""
    odds = SLOW_CHANCE / (1 - SLOW_CHANCE) * np.exp(slow.log_density - prompt.log_density)
    values = np.concatenate([sweeps.quantiles(TMRCA, levels) for sweeps in (prompt, slow)])
    return _weighted_quantiles(values, np.repeat([1, odds], len(levels)), levels)


def _weighted_quantiles(values: np.ndarray, weights: np.ndarray, levels: np.ndarray) -> np.ndarray:
    order = np.argsort(values)
    shares = weights[order] / weights.sum()
    return np.interp(levels, np.cumsum(shares) - shares / 2, values[order])


def matching_sweeps(
    sides: Sequence[Side],
    tally: np.ndarray,
    star_generations: float,
    frequency: float,
    effective_size: float,
    mutation_rate: float,
    rng: np.random.Generator,
    *,
    slow: bool,
) -> Sweeps:
    carriers = sides[0].carriers.shape[1]
    count = SLOW_SWEEPS if slow else SWEEPS
    simulated = min(carriers, MOST_SIMULATED_CARRIERS)
    chance, mean_stall = STALL + (STALL_IF_FIXED - STALL) * frequency**STALL_POWER
    frequency = min(frequency, FIXED_FREQUENCY)
    table, clocks = genealogy.depth_table(frequency), _clocks(sides, mutation_rate)
    stalls = rng.exponential(mean_stall, count) * (rng.random(count) < chance)
    least, most = np.log(SLOW_SHARES)
    floors = frequency * np.exp(rng.uniform(least, most, count)) * slow
    # Crossovers during a stall mostly meet other carriers, and so do not add to the star age.
    unseen = frequency * stalls * clocks.morgans[:, -1].sum() / max(clocks.total.sum(), 1e-300)

    def e_foldings(alphas: np.ndarray) -> np.ndarray:
        """The generations in one, if the star age is to come out near the observed."""
        depths = genealogy.pair_depths(alphas, stalls, floors, frequency, table)
        return PAIR_OVER_STAR * star_generations / np.maximum(depths - unseen, (1.1 - frequency) * depths)

    alphas = np.full(count, 4 * effective_size * TYPICAL_ADVANTAGE)
    for _ in range(5):
        alphas = np.maximum(4 * effective_size / e_foldings(alphas), LEAST_ALPHA)
    normal = rng.standard_normal(count)
    alphas *= np.exp(PROPOSAL_LOG_SD * normal)
    times, tallies = genealogy.simulate_sweeps(
        simulated,
        fewest_followed(simulated),
        frequency,
        table,
        alphas,
        stalls,
        floors,
        e_foldings(alphas),
        clocks,
        rng,
    )
    times *= star_generations / tally_generations(tallies)[:, None]

    size_score = np.log(alphas * times[:, E_FOLDING] / (4 * effective_size)) / SIZE_LOG_SD
    advantage_score = -np.log(times[:, E_FOLDING] * TYPICAL_ADVANTAGE) / ADVANTAGE_LOG_SCALE
    log_weights = (normal**2 - size_score**2) / 2 + advantage_score - 2 * np.logaddexp(0, advantage_score)
    weights = np.exp(log_weights - log_weights.max())
    # No single sweep may stand for the posterior.
    weights = np.clip(weights, 1e-12, weights.mean() * np.sqrt(count))
    return Sweeps(np.log(times), shape(tallies, simulated), weights, stalls > 0, shape(tally, carriers))


def _clocks(sides: Sequence[Side], mutation_rate: float) -> genealogy.Clocks:
    total, morgans = np.empty(2), np.empty((2, genealogy.CLOCK_CELLS + 1))
    for index, side in enumerate(sides):
        events = np.append(0.0, side.morgans + mutation_rate * side.callable_bp)
        total[index] = events[-1]
        edges = np.linspace(0, events[-1], genealogy.CLOCK_CELLS + 1)
        morgans[index] = np.interp(edges, events, np.append(0.0, side.morgans))
    return genealogy.Clocks(total, morgans)
