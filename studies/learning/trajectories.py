"""An allele's frequency in each deme through time, forwards from its first copy."""

from typing import NamedTuple

import numpy as np

from tmrca_dask.core.jit import kernel

MOST_STEPS, MOST_TRIED_STEPS = 4_000, 60_000
# A step of several generations is one generation of a population that is so many times smaller. It may last
# this share of the allele's age, of 1 / s, and of N.
AGE_SHARE, SELECTION_SHARE, SIZE_SHARE = 0.03, 0.04, 0.03


class Demography(NamedTuple):
    """Epochs, the latest first. In the last, everyone is in deme 0."""

    start_generations: np.ndarray
    size: np.ndarray
    """[epochs, demes]: diploids."""
    migration: np.ndarray
    """[epochs, demes, demes]: the share of deme i that came from deme j in each generation."""
    ancestry: np.ndarray
    """[epochs, demes, demes]: the same share at the epoch's recent end, for splits and admixture."""


class Selection(NamedTuple):
    advantage: np.ndarray
    """Per copy in each deme: the genotypes have fitness 1, 1 + 2 h s and 1 + 2 s."""
    dominance: float = 0.5
    standing_frequency: float = 0.0
    """The allele is neutral until it gets there."""
    recurrence: float = 0.0
    """The rate at which it arises again."""
    final_frequency: float = 0.5
    """In the sampled mixture of demes. The rise ends there."""
    stalled_generations: float = 0.0
    drifts: bool = False
    """Whether it drifts while stalled, or is held."""


class Trajectory(NamedTuple):
    """Steps, the latest first. The last one holds the first copy."""

    end_generations: np.ndarray
    frequency: np.ndarray
    """[steps, demes]"""
    epoch: np.ndarray
    shift_generations: float
    """How much further back the demography's epochs lie, as the allele set the date of sampling."""


@kernel(inline=True)
def _epoch(starts: np.ndarray, ago: float) -> int:
    epoch = len(starts) - 1
    while epoch > 0 and starts[epoch] >= ago:
        epoch -= 1
    return epoch


@kernel(inline=True)
def _mix(x: np.ndarray, shares: np.ndarray, scale: float, spare: np.ndarray) -> None:
    for i in range(len(x)):
        spare[i] = x[i]
        for j in range(len(x)):
            spare[i] += min(scale * shares[i, j], 1.0) * (x[j] - x[i])
    for i in range(len(x)):
        x[i] = min(max(spare[i], 0.0), 1.0)


@kernel(inline=True)
def _step_generations(demography: Demography, epoch: int, ago: float, age: float, advantage: float) -> float:
    step = min(AGE_SHARE * age, SIZE_SHARE * demography.size[epoch].min(), SELECTION_SHARE / advantage)
    step = max(np.floor(step), 1.0)
    return min(step, ago - demography.start_generations[epoch]) if ago > 0 else step


@kernel
def selected_trajectory(
    demography: Demography,
    selection: Selection,
    deme: int,
    age_generations: float,
    sampled: np.ndarray,
    rng: np.random.Generator,
) -> Trajectory:
    """Arises `age_generations` ago by the demography's clock, again and again until it is not lost.

    It is sampled when its rise and stall are over, or when it is three times as old. No steps mean failure.
    """
    demes = len(sampled)
    ages, path = np.empty(MOST_STEPS), np.empty((MOST_STEPS, demes))
    epochs, x, spare = np.empty(MOST_STEPS, np.int64), np.zeros(demes), np.empty(demes)
    strongest = max(selection.advantage.max(), 1e-9)
    tried = 0
    while tried < MOST_TRIED_STEPS:
        epoch = _epoch(demography.start_generations, age_generations)
        x[:] = 0
        x[deme] = 0.5 / demography.size[epoch, deme]
        age, step, steps, favoured, stop = 0.0, 1.0, 0, False, np.inf
        while x.max() > 0 and steps < MOST_STEPS:
            ages[steps], epochs[steps] = age, epoch
            now = 0.0
            for i in range(demes):
                path[steps, i] = x[i]
                now += sampled[i] * x[i]
            steps, age, tried = steps + 1, age + step, tried + 1
            ago = age_generations - age
            if stop == np.inf and now >= selection.final_frequency and (demes == 1 or epoch == 0 or ago < 0):
                stop = age + selection.stalled_generations
            if age >= stop or (stop == np.inf and age > 3 * age_generations and now > 0.02):
                return _reversed(ages[:steps], path[:steps], epochs[:steps], age, age - age_generations)
            while epoch > 0 and ago <= demography.start_generations[epoch]:
                _mix(x, demography.ancestry[epoch], 1.0, spare)
                epoch -= 1
            favoured = favoured or x.max() >= selection.standing_frequency
            rising = favoured and stop == np.inf
            step = _step_generations(demography, epoch, ago, age, strongest if rising else 1e-9)
            if stop < np.inf and not selection.drifts:
                continue
            if demes > 1:
                _mix(x, demography.migration[epoch], step, spare)
            for i in range(demes):
                p = x[i] + selection.recurrence * step * (1 - x[i])
                if rising:
                    s, h = selection.advantage[i], selection.dominance
                    hybrids, pure = 2 * s * h * p * (1 - p), 2 * s * p * p
                    p += step * ((p + pure + hybrids) / (1 + pure + 2 * hybrids) - p)
                copies = max(int(2 * demography.size[epoch, i] / step), 2)
                x[i] = rng.binomial(copies, min(p, 1.0)) / copies if p > 0 else 0.0
    return _reversed(ages[:0], path[:0], epochs[:0], 0.0, 0.0)


@kernel
def neutral_trajectory(
    demography: Demography, age_generations: float, deme: int, rng: np.random.Generator
) -> Trajectory:
    """Of a mutation on the ancestry of one haplotype that is sampled in `deme`, so that it is never lost.

    Mutations fall evenly in time along such a line. Uniform ages therefore give each frequency its true ages.
    """
    demes = demography.size.shape[1]
    ages, path = np.empty(MOST_STEPS + 1), np.zeros((MOST_STEPS, demes))
    epochs, age, steps = np.empty(MOST_STEPS, np.int64), 0.0, 0
    while age < age_generations and steps < MOST_STEPS:
        ago = age_generations - age
        ages[steps], epochs[steps] = age, _epoch(demography.start_generations, ago)
        age += _step_generations(demography, epochs[steps], ago, age, 1e-9)
        steps += 1
    ages[steps] = age
    homes = np.empty(steps, np.int64)
    for k in range(steps - 1, -1, -1):
        homes[k] = deme
        if demes > 1 and k > 0:
            deme = _source(demography.migration[epochs[k], deme], ages[k + 1] - ages[k], deme, rng)
            for epoch in range(epochs[k] + 1, epochs[k - 1] + 1):
                deme = _source(demography.ancestry[epoch, deme], 1.0, deme, rng)
    x, spare = np.zeros(demes), np.empty(demes)
    for k in range(steps):
        step = ages[k + 1] - ages[k]
        if demes > 1 and k > 0:
            for epoch in range(epochs[k - 1], epochs[k], -1):
                _mix(x, demography.ancestry[epoch], 1.0, spare)
            _mix(x, demography.migration[epochs[k]], step, spare)
        for i in range(demes):
            copies, own = max(int(2 * demography.size[epochs[k], i] / step), 2), int(i == homes[k])
            path[k, i] = x[i] = (own + (rng.binomial(copies - own, x[i]) if x[i] > 0 else 0)) / copies
        if x.min() == 1:
            return _reversed(ages[:0], path[:0], epochs[:0], 0.0, 0.0)
    return _reversed(ages[:steps], path[:steps], epochs[:steps], age, age - age_generations)


@kernel(inline=True)
def _source(shares: np.ndarray, scale: float, deme: int, rng: np.random.Generator) -> int:
    chance = rng.random()
    for other in range(len(shares)):
        chance -= scale * shares[other] * (other != deme)
        if chance < 0:
            return other
    return deme


@kernel
def _reversed(ages: np.ndarray, path: np.ndarray, epochs: np.ndarray, age: float, shift: float) -> Trajectory:
    return Trajectory(age - ages[::-1], path[::-1].copy(), epochs[::-1].copy(), shift)
