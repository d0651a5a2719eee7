"""Haplotypes round one allele, from its trajectory. A megabase of human genomes takes some milliseconds."""

from typing import NamedTuple

import numpy as np

from studies.learning.ancestry import MUTATE, Events, Sequence, Steps, replay, trace_ancestry
from studies.learning.trajectories import Demography, Trajectory

NEUTRAL_HAPLOTYPES = 512
# The neutral haplotypes are made of stretches of this 4 N r, with so many mutations for each crossover.
STRETCH_RHO, NEUTRAL_MUTATIONS = 150.0, 4.0


class Neutral(NamedTuple):
    """A population of constant size. It serves any N and any rates, by rescaling and thinning."""

    rho: np.ndarray
    """Each site's place, in 4 N r."""
    bits: np.ndarray
    length_rho: float


class Simulation(NamedTuple):
    calls: np.ndarray
    """int8[sites, haplotypes], with 1 for the derived allele. A few sites do not vary."""
    mutability: np.ndarray
    """Each site's place. The allele, at 0, is not among them."""
    tmrca_generations: np.ndarray
    """Of the dated non-carriers, and of the dated carriers."""
    origin: np.ndarray
    origin_generations: np.ndarray
    site_generations: np.ndarray
    """The rough age of each site's mutation, and infinity for one that was copied."""


def constant_size(size: float) -> Demography:
    return Demography(np.zeros(1), np.full((1, 1), float(size)), np.zeros((1, 1, 1)), np.ones((1, 1, 1)))


def neutral_haplotypes(stretches: int, rng: np.random.Generator) -> Neutral:
    size, everyone = 10_000, np.zeros(NEUTRAL_HAPLOTYPES, bool)
    ends = np.array([-0.5, 0.5]) * STRETCH_RHO / (4 * size)
    sequence = Sequence(ends, NEUTRAL_MUTATIONS * ends, 0.0, 0.0)
    steps = Steps(np.array([np.inf]), np.zeros((1, 1)), np.zeros(1, np.int64))
    blank = np.zeros((1, NEUTRAL_HAPLOTYPES // 32), np.uint64)
    places, bits = [], []
    for stretch in range(stretches):
        deme, population = np.zeros(len(everyone), np.int64), constant_size(size)
        events = trace_ancestry(
            deme, everyone, everyone, steps, population, 0.0, sequence, np.inf, 16.0 * size, rng
        )
        place = np.sort(_mutations(events))
        calls = replay(events, len(everyone), place, np.full(len(place), -1), blank, rng)
        varies = ~calls.all(axis=1)
        places.append((place[varies] / NEUTRAL_MUTATIONS * 4 * size) + (stretch + 0.5) * STRETCH_RHO)
        bits.append(np.packbits(calls[varies], axis=1).view(np.uint64))
    return Neutral(np.concatenate(places), np.concatenate(bits), stretches * STRETCH_RHO)


def simulate_region(
    demography: Demography,
    trajectory: Trajectory,
    deme: np.ndarray,
    carries: np.ndarray,
    dated: np.ndarray,
    sequence: Sequence,
    neutral: Neutral,
    rng: np.random.Generator,
    recurrence: float = 0.0,
) -> Simulation | None:
    """For at most 450 haplotypes, each with its deme and allele. None if the ancestry is too large."""
    age, oldest = trajectory.end_generations[-1], trajectory.epoch[-1]
    ends = np.append(demography.start_generations[1:] + trajectory.shift_generations, np.inf)
    steps = Steps(
        np.append(trajectory.end_generations, np.maximum(ends[oldest:], age + 1)),
        np.vstack([trajectory.frequency, np.zeros((len(ends) - oldest, demography.size.shape[1]))]),
        np.append(trajectory.epoch, np.arange(oldest, len(ends))),
    )
    merged = max(ends[-2], 0.0) + 1 if len(ends) > 1 else 0.0
    events = trace_ancestry(
        deme, carries, dated, steps, demography, recurrence, sequence, merged, max(age + 2, merged + 1), rng
    )
    if not events.slots:
        return None
    rows, copied = _copied_sites(neutral, sequence, 4 * demography.size[-1, 0], rng)
    place = np.concatenate([_mutations(events), copied])
    order = np.argsort(place)
    rows = np.append(np.full(len(place) - len(rows), -1), rows)[order]
    calls = replay(events, len(deme), place[order], rows, neutral.bits, rng)
    ages = np.append(events.where[events.what[:, 0] == MUTATE, 1], np.full(len(copied), np.inf))
    return Simulation(
        calls, place[order], events.tmrca_generations, events.origin, events.origin_generations, ages[order]
    )


def _mutations(events: Events) -> np.ndarray:
    return events.where[events.what[:, 0] == MUTATE, 0]


def _copied_sites(
    neutral: Neutral, sequence: Sequence, rho_per_morgan: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Rows of the neutral haplotypes and their places, as dense as each piece of the map calls for."""
    rho = (sequence.morgans - sequence.morgans[0]) * rho_per_morgan + rng.random() * neutral.length_rho
    laps, within = np.divmod(rho, neutral.length_rho)
    edge = np.interp(within, neutral.rho, np.arange(len(neutral.rho))) + laps * len(neutral.rho)
    expected = np.diff(edge) * np.diff(sequence.mutability) / np.diff(sequence.morgans) / NEUTRAL_MUTATIONS
    piece = np.repeat(np.arange(len(expected)), rng.poisson(expected))
    row = edge[piece] + rng.random(len(piece)) * np.diff(edge)[piece]
    lap, index = np.divmod(row, len(neutral.rho))
    site_rho = np.interp(index, np.arange(len(neutral.rho)), neutral.rho) + lap * neutral.length_rho
    return index.astype(np.int64), np.interp(site_rho, rho, sequence.mutability)
