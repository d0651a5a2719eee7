"""Simulates the carriers' genealogy under a sweep, and what the haplotype model would see of it.

Time is in e-foldings, z = s t, so that a sweep has two parameters: its present frequency and alpha = 4 N s.
While an allele is rare its copies branch independently, and the tree of n of them is a coalescent point
process: n independent depths, of which the greatest is the mutation and the next the TMRCA.
"""

from typing import NamedTuple

import numpy as np

from tmrca_dask.analyses.allele_age.calibration.tally import TALLY_SHAPE, count_event, count_exposure
from tmrca_dask.core.jit import kernel

LOG_INTENSITY_LOW, LOG_INTENSITY_STEP, LOG_INTENSITY_POINTS = -14.0, 0.125, 320
CLOCK_CELLS = 128


class Clocks(NamedTuple):
    """Both flanks, cut into cells that each expect the same number of events."""

    total: np.ndarray
    """[2]: breaks and mutations per generation on the whole flank."""
    morgans: np.ndarray
    """[2, CLOCK_CELLS + 1]: the breaks among them, cumulative at the cells' edges."""


def intensity(z: np.ndarray, frequency: float) -> np.ndarray:
    """The integral of 1 / x over the last z e-foldings of a logistic rise."""
    return z + (1 - frequency) / frequency * np.expm1(z)


def depth_table(frequency: float) -> np.ndarray:
    """The inverse of `intensity`, at even steps of its logarithm."""
    z = np.geomspace(1e-12, 45, 1_200)
    grid = LOG_INTENSITY_LOW + LOG_INTENSITY_STEP * np.arange(LOG_INTENSITY_POINTS)
    return np.exp(np.interp(grid, np.log(intensity(z, frequency)), np.log(z)))


@kernel(inline=True)
def _between(table: np.ndarray, place: float) -> float:
    cell = min(max(int(place), 0), len(table) - 2)
    return table[cell] + (table[cell + 1] - table[cell]) * (place - cell)


@kernel(inline=True)
def depth_at(total: float, stall: float, floor: float, frequency: float, table: np.ndarray) -> float:
    """When the intensity reaches `total`, if the rise began at `floor` and ended `stall` e-foldings ago."""
    rising = total - stall / frequency
    if rising <= 1e-6:
        return total * frequency
    # The whole rise has an intensity of about 1 / floor - 1 / frequency.
    before = max(rising - 1 / floor + 1 / frequency, 0.0)
    place = (np.log(rising - before) - LOG_INTENSITY_LOW) / LOG_INTENSITY_STEP
    return stall + _between(table, place) + before * floor


@kernel
def pair_depths(
    alphas: np.ndarray, stalls: np.ndarray, floors: np.ndarray, frequency: float, table: np.ndarray
) -> np.ndarray:
    """When two carriers typically meet."""
    depths = np.empty(len(alphas))
    for run in range(len(alphas)):
        depths[run] = depth_at(alphas[run] / 2, stalls[run], floors[run], frequency, table)
    return depths


@kernel
def draw_depths(
    alpha: float,
    stall: float,
    floor: float,
    frequency: float,
    table: np.ndarray,
    rng: np.random.Generator,
    depths: np.ndarray,
) -> float:
    """Fill `depths`, and return the mutation's. P(depth > z) = 1 / (1 + n intensity(z) / alpha).

    Carrier i joins the carriers to its left at depths[i], and depths[0] is the TMRCA.
    """
    count = len(depths)
    for i in range(count):
        chance = rng.random()
        depths[i] = depth_at(alpha / count * chance / (1 - chance), stall, floor, frequency, table)
    deepest = np.argmax(depths)
    origin = depths[deepest]
    depths[deepest] = depths[0]
    depths[0] = 0.0
    for i in range(1, count):
        depths[0] = max(depths[0], depths[i])
    return origin


@kernel
def observe_flank(
    depths: np.ndarray,
    stall: float,
    frequency: float,
    generations: float,
    fewest: int,
    total: float,
    morgans: np.ndarray,
    rng: np.random.Generator,
    tally: np.ndarray,
    waiting: np.ndarray,
) -> None:
    """Drop events on the tree outwards from the site, and tally them as `read_flank` would. Spoils `depths`.

    An e-folding lasts so many `generations`. A crossover parts a group in two, each again a stretch of
    `depths`: the larger part goes on, and the smaller waits its turn as (first, size, place).
    """
    carriers, odds = len(depths), (1 - frequency) / frequency
    waiting[0, 0], waiting[0, 1], waiting[0, 2] = 0, carriers, 0
    queued, row = 1, 0
    while queued:
        queued -= 1
        start, size, place = int(waiting[queued, 0]), int(waiting[queued, 1]), waiting[queued, 2]
        root, distance = depths[start], _between(morgans, place)
        cells_per_event = CLOCK_CELLS / (total * generations * root)
        counted = place
        while size >= fewest:
            place += rng.standard_exponential() * cells_per_event / size
            first = end = 0
            if place < CLOCK_CELLS:
                pick = rng.random() * size
                first = start + int(pick)
                z = (pick - int(pick)) * root
                if z > depths[first]:
                    continue
                end = first + 1
                while end < start + size and depths[end] < z:
                    end += 1
                if end - first == size:
                    continue
                cell = int(place)
                chance = rng.random() * total / CLOCK_CELLS / (morgans[cell + 1] - morgans[cell])
                if not chance < 1:
                    count_event(tally, row, end - first, size, True)
                    continue
                # A crossover with a carrier of the same haplotype leaves no trace.
                chance *= carriers / size
                if chance < frequency and chance * (1 + odds * np.exp(max(z - stall, 0.0))) < 1:
                    continue
            place = min(place, CLOCK_CELLS)
            further = _between(morgans, place) - distance
            count_exposure(tally, row, size, further, (place - counted) / CLOCK_CELLS * total - further)
            counted, distance = place, distance + further
            if place == CLOCK_CELLS:
                break
            below = end - first
            count_event(tally, row, below, size, False)
            _move_to_end(depths, first, end, start + size)
            rest = size - below
            other, other_size = (start, rest) if below > rest else (start + rest, below)
            start, size = (start + rest, below) if below > rest else (start, rest)
            if other_size >= fewest:
                waiting[queued, 0], waiting[queued, 1], waiting[queued, 2] = other, other_size, place
                queued += 1
            root = depths[start]
            cells_per_event = CLOCK_CELLS / (total * generations * root)
        row = 1


@kernel(inline=True)
def _move_to_end(depths: np.ndarray, first: int, end: int, stop: int) -> None:
    """Cut the clade [first, end) from a tree, and put it just before `stop` as a tree of its own."""
    if end < stop:
        depths[end] = max(depths[end], depths[first])
    depths[first] = 0.0
    for i in range(first + 1, end):
        depths[first] = max(depths[first], depths[i])
    if end - first == 1:
        for i in range(np.uint64(first), np.uint64(stop - 1)):
            depths[i] = depths[i + np.uint64(1)]
        return
    for low, high in ((first, end), (end, stop), (first, stop)):
        for i in range((high - low) // 2):
            depths[low + i], depths[high - 1 - i] = depths[high - 1 - i], depths[low + i]


@kernel
def simulate_sweeps(
    carriers: int,
    fewest: int,
    frequency: float,
    table: np.ndarray,
    alphas: np.ndarray,
    stalls: np.ndarray,
    floors: np.ndarray,
    e_foldings: np.ndarray,
    clocks: Clocks,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """One sweep for each alpha, stall, floor, and length of an e-folding in generations.

    Returns the generations [sweeps, 3] to the TMRCA, to the mutation and in one e-folding; and the tallies.
    """
    times = np.empty((len(alphas), 3))
    tallies = np.zeros((len(alphas), *TALLY_SHAPE))
    depths, scratch, waiting = np.empty(carriers), np.empty(carriers), np.empty((carriers, 3))
    for run in range(len(alphas)):
        stall, generations = stalls[run], e_foldings[run]
        origin = draw_depths(alphas[run], stall, floors[run], frequency, table, rng, depths)
        times[run, 0], times[run, 1], times[run, 2] = (
            depths[0] * generations,
            origin * generations,
            generations,
        )
        for side in range(2):
            if clocks.total[side] > 0:
                for i in range(carriers):
                    scratch[i] = depths[i]
                total, morgans, tally = clocks.total[side], clocks.morgans[side], tallies[run]
                observe_flank(
                    scratch, stall, frequency, generations, fewest, total, morgans, rng, tally, waiting
                )
    return times, tallies
