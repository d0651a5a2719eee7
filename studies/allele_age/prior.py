"""The alleles, populations and samples that the default model learns from.

Every kind of allele meets every kind of population, so that neither can stand in for the other. The summaries
have no units, so only ratios such as N s and r / mu matter.
"""

from typing import NamedTuple

import numpy as np

from studies.learning.trajectories import (
    Demography,
    Selection,
    Trajectory,
    neutral_trajectory,
    selected_trajectory,
)

SWEEP_SHARE = 0.58
MOST_PEOPLE = 220
GROWTH_STEPS = 6


class Population(NamedTuple):
    demography: Demography
    sampled: np.ndarray
    """Each deme's share of the sample."""
    reference: int
    """The deme from which non-carriers are taken, or -1."""
    drift: float
    """Between the demes that are sampled, or from the reference: about their F_ST."""

    @property
    def size(self) -> float:
        return float(self.demography.size[-1, 0])


class Allele(NamedTuple):
    population: Population
    trajectory: Trajectory
    selection: Selection | None
    deme: np.ndarray
    """For each haplotype of the cohort."""
    derived: np.ndarray
    in_population: np.ndarray
    is_ancestral: bool
    """Whether the allele to date is the one that the mutation replaced."""

    @property
    def is_sweep(self) -> bool:
        return self.selection is not None and not self.is_ancestral

    @property
    def is_plain(self) -> bool:
        """Additive, from one new mutation, and still rising: what a selection coefficient assumes."""
        how = self.selection
        return (
            self.is_sweep
            and how.dominance == 0.5
            and not (how.standing_frequency or how.recurrence or how.stalled_generations)
        )


class Chance:
    def __init__(self, rng: np.random.Generator) -> None:
        self.rng = rng

    def __call__(self, probability: float) -> bool:
        return bool(self.rng.random() < probability)

    def between(self, low: float, high: float) -> float:
        """Evenly in the logarithm."""
        return float(low * (high / low) ** self.rng.random())

    def near(self, log_sd: float) -> float:
        return float(np.exp(log_sd * self.rng.standard_normal()))

    def pick(self, **weights: float) -> str:
        total = np.cumsum(list(weights.values()))
        return list(weights)[int(np.searchsorted(total, self.rng.random() * total[-1]))]


def draw_allele(chance: Chance, is_sweep: bool, recurs: bool = False) -> Allele:
    while True:
        fixed = is_sweep and chance(0.1)
        population = draw_population(chance, needs_reference=fixed and chance(0.55))
        is_ancestral = not fixed and chance(0.015 if is_sweep else 0.12)
        people = 150 if chance(0.3) else round(chance.between(*((220, 4_000) if chance(0.15) else (12, 220))))
        # The same population is tried many times, or those in which alleles are soon lost would be rare.
        for _ in range(3 if is_sweep else 400):
            selection, trajectory = (
                _sweep(chance, population, fixed, recurs) if is_sweep else _neutral(chance, population)
            )
            if len(trajectory.epoch) and (
                allele := _sample(chance, population, trajectory, selection, people, is_ancestral)
            ):
                return allele


def draw_population(chance: Chance, needs_reference: bool) -> Population:
    ranges = {"usual": (1e4, 1e4), "other": (1.5e3, 1e5), "huge": (1e5, 1.5e6)}
    size = chance.between(*ranges[chance.pick(usual=0.6, other=0.33, huge=0.07)])
    starts, factors = _history(chance)
    kind = "reference" if needs_reference else chance.pick(one=60, chain=15, admixed=9, split=9, reference=7)
    demes = {"one": 1, "chain": int(chance.rng.integers(2, 5)), "split": int(chance.rng.integers(2, 4))}.get(
        kind, 2
    )
    merged = 0.0 if kind == "one" else chance.between(*((0.2, 2.0) if kind == "chain" else (0.03, 1.2)))
    admixed = merged * chance.between(0.003, 0.6) if kind == "admixed" else 0.0
    edges = np.unique([*starts, merged, admixed])
    sizes = np.repeat(factors[np.searchsorted(starts, edges, side="right") - 1, None], demes, axis=1)
    if kind != "one" and chance(0.5):
        sizes[:, 1:] = chance.between(0.3, 1.5)
    sizes[edges < merged] *= 1 / demes if kind == "chain" and chance(0.5) else 1
    sizes[edges >= merged] = sizes[edges >= merged, :1]

    migrants = chance.between(1, 100) if kind == "chain" or (kind == "split" and chance(0.4)) else 0.0
    neighbours = np.eye(demes, k=1) + np.eye(demes, k=-1)
    migration = (edges < merged)[:, None, None] * neighbours * min(migrants / (4 * size), 0.02)
    ancestry = np.tile(np.eye(demes), (len(edges), 1, 1))
    ancestry[edges == merged] = np.eye(demes)[0]
    if kind == "admixed":
        share = chance.rng.uniform(0.05, 0.95)
        ancestry[edges == admixed, 0] = 1 - share, share
    sampled = np.eye(demes)[0]
    if kind == "split" or (kind == "chain" and chance(0.25)):
        sampled = chance.rng.dirichlet(np.full(demes, 4.0))
    drift = min(merged / 2, 1 / (1 + 2 * migrants)) if kind == "reference" or sampled[0] < 1 else 0.0
    demography = Demography(np.round(edges * size), np.maximum(size * sizes, 20.0), migration, ancestry)
    if np.any(np.diff(demography.start_generations) < 1):
        return draw_population(chance, needs_reference)
    return Population(demography, sampled, 1 if kind == "reference" else -1, drift)


def _history(chance: Chance) -> tuple[np.ndarray, np.ndarray]:
    """When each epoch starts, and its size, both over the ancestral N."""
    kind = chance.pick(constant=42, growth=26, founder=20, wandering=12)
    if kind == "constant":
        return np.zeros(1), np.ones(1)
    if kind == "wandering":
        starts = np.sort([0.0] + [chance.between(0.01, 1.5) for _ in range(3)])
        return starts, np.append(np.cumprod([chance.near(0.9) for _ in range(3)])[::-1], 1.0)
    if kind == "growth":
        began, least = chance.between(0.04, 0.6), chance.between(0.08, 1.0)
        grew, now = began * chance.rng.uniform(0.1, 0.9), chance.between(0.7, 60)
    else:
        began = chance.between(0.002, 0.25)
        grew = began * chance.rng.uniform(0.3, 0.97) * chance(0.6)
        least = min((began - grew) / (2 * chance.between(0.02, 0.7)), 0.5)
        now = chance.between(min(3 * least, 1), 10)
    steps = np.arange(GROWTH_STEPS if grew else 0) / GROWTH_STEPS
    growing = now * (least / now) ** ((steps + 0.5 / GROWTH_STEPS) * chance(0.75))
    return np.append(grew * steps, [grew, began]), np.append(growing, [least, 1.0])


def _sweep(chance: Chance, population: Population, fixed: bool, recurs: bool) -> tuple[Selection, Trajectory]:
    size, demes, rng = population.size, len(population.sampled), chance.rng
    advantage = min(0.016 * chance.near(1.0) * (1e4 / size) ** rng.random(), 0.25)
    advantage = max(advantage, min(15 / size, 0.05))
    target = rng.uniform(0.1, 0.97) if chance(0.87) else chance.between(0.01, 0.1)
    target = (1.0 if population.reference >= 0 or chance(0.8) else 0.98) if fixed else target
    kind = chance.pick(additive=66, dominance=5, recessive=10, standing=9, stalled=7, recurrent=3)
    kind = "recurrent" if recurs else kind
    stalled = kind == "stalled" or (fixed and chance(0.6))
    advantages = np.full(demes, advantage)
    if population.reference >= 0 and (fixed or chance(0.7)):
        advantages[population.reference] = 0
    elif demes > 1 and chance(0.25):
        advantages[1:] *= rng.random(demes - 1)
    dominance = {"dominance": min(rng.uniform(0.1, 1.3), 1.0), "recessive": 0.0}.get(kind, 0.5)
    standing = min(chance.between(0.002, 0.06), target / 3) * (1e4 / max(size, 1e4)) * (kind == "standing")
    selection = Selection(
        advantages,
        dominance,
        standing,
        chance.between(*(0.4, 6) if recurs else (0.1, 3)) / (4 * size) * (kind == "recurrent"),
        target,
        stalled * chance.between(1, 40) / advantage,
        not fixed and chance(0.3),
    )
    odds = min(target / (1 - target + 1e-9), size * advantage)
    duration = np.log(2 + 4 * size * advantage * odds) / advantage + 4 * size * standing
    duration += np.sqrt(size / advantage) * (dominance == 0)
    is_local = population.reference >= 0 or chance(0.3)
    deme = 0 if is_local else demes - 1 if chance(0.6) else int(rng.integers(demes))
    age = np.round((duration * (1 + 0.4 * deme) + selection.stalled_generations) * chance.near(0.15))
    if age >= _merged_generations(population.demography):
        deme, advantages[:] = 0, advantage
    return selection, selected_trajectory(
        population.demography, selection, deme, age, population.sampled, rng
    )


def _merged_generations(demography: Demography) -> float:
    return float(demography.start_generations[np.argmax(demography.ancestry[:, :, 0].min(axis=1) == 1)])


def _neutral(chance: Chance, population: Population) -> tuple[None, Trajectory]:
    oldest = 12 * population.size + population.demography.start_generations[-1]
    deme = int(np.searchsorted(population.sampled.cumsum(), chance.rng.random()))
    return None, neutral_trajectory(
        population.demography, np.ceil(oldest * chance.rng.random()), deme, chance.rng
    )


def _sample(
    chance: Chance,
    population: Population,
    trajectory: Trajectory,
    selection: Selection | None,
    people: int,
    is_ancestral: bool,
) -> Allele | None:
    rng, frequency = chance.rng, trajectory.frequency[0]
    deme = rng.permutation(np.repeat(np.arange(len(frequency)), rng.multinomial(people, population.sampled)))
    if population.reference >= 0:
        deme = np.append(deme, np.full(round(chance.between(8, 70)), population.reference))
    deme = np.repeat(deme, 2)
    derived, in_population = rng.random(len(deme)) < frequency[deme], np.arange(len(deme)) < 2 * people
    if selection is None:
        # The haplotype on whose ancestry the mutation fell. That favours common alleles, which is partly
        # undone.
        derived[rng.choice(2 * people, p=_shares(frequency[deme[: 2 * people]]))] = True
        if not chance(min(0.1 / derived[in_population].mean(), 1) ** 0.5):
            return None
    dated = derived ^ is_ancestral
    pairs = dated.reshape(-1, 2)
    lacking = (~pairs[people:].any(axis=1)).sum() if population.reference >= 0 else (~dated).sum()
    is_finished = selection is not None and not is_ancestral and population.reference < 0
    if dated[in_population].sum() < 3 or (lacking < 2 and not is_finished):
        return None
    return Allele(population, trajectory, selection, deme, derived, in_population, is_ancestral)


def _shares(weights: np.ndarray) -> np.ndarray:
    return (weights + 1e-12) / (weights + 1e-12).sum()
