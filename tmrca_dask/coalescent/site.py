"""The likelihood of a pair's TMRCA at one site, from its nearest differences on either side.

Time is in units of 2N generations, so one table of transitions serves every population.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from tmrca_dask.coalescent.bits import ALL, ONE, beyond, highest, lowest
from tmrca_dask.coalescent.transitions import History, time_edges
from tmrca_dask.core.jit import kernel

BINS = 32
HISTORY = History.constant(time_edges(3e-5, 8.0, BINS), 0.5)
DIFFERENCES = 10
"""On each side. Those further out say next to nothing of the time at the site."""
# A gap is rounded to a class of length, two to a doubling, and of crossovers to mutations, three to one.
SHORTEST_LOG2, LENGTHS, RATIOS = -9, 54, 31
# Keeps single-precision products out of the subnormal range, where they are slow.
LEAST = 1e-12


class Flank(NamedTuple):
    """The sites on one side of a place, from `start` in steps of `step` up to but not including `stop`."""

    start: int
    stop: int
    step: int
    site_morgans: float
    site_mutability: float
    end_morgans: float
    """The distance at which the data ends."""
    end_mutability: float


@cache
def crossings() -> np.ndarray:
    """float32[ratio, length, far bin, near bin]: the chance of a gap with no difference, and of its far
    end."""
    table = np.empty((RATIOS, LENGTHS, BINS, BINS), np.float32)
    for ratio in range(RATIOS):
        share = 1 / (1 + 2 ** ((RATIOS // 2 - ratio) / 3))
        basis = HISTORY.eigenbasis(share, 1 - share)
        for length in range(LENGTHS):
            table[ratio, length] = basis.across(2 ** (SHORTEST_LOG2 + length / 2)).T
    return np.maximum(table / table.max(axis=(2, 3), keepdims=True), LEAST)


def pair_log_likelihoods(
    minor: np.ndarray,
    called: np.ndarray,
    pairs: np.ndarray,
    places: tuple[np.ndarray, np.ndarray],
    flanks: tuple[Flank, Flank],
    effective_size: float,
) -> np.ndarray:
    """float32[sides, pairs, BINS], each up to a constant.

    `minor` and `called` have a row of bits for each haplotype, and `pairs` [pairs, 2] numbers those rows.
    `places` are the sites' Morgans and mutability.
    """
    found = np.empty((2, len(pairs), BINS), np.float32)
    times, spare = HISTORY.times.astype(np.float32), np.empty(BINS, np.float32)
    gaps = np.empty((DIFFERENCES + 1, 2), np.int64)
    for flank, out in zip(flanks, found, strict=True):
        _decode(
            minor, called, pairs, *places, flank, 2.0 * effective_size, crossings(), times, gaps, spare, out
        )
    return np.log(found, out=found)


@kernel(reassociate=True, allocates=False)
def _decode(
    minor: np.ndarray,
    called: np.ndarray,
    pairs: np.ndarray,
    morgans: np.ndarray,
    mutability: np.ndarray,
    flank: Flank,
    copies: float,
    table: np.ndarray,
    times: np.ndarray,
    gaps: np.ndarray,
    spare: np.ndarray,
    out: np.ndarray,
) -> None:
    """The backward algorithm: beta <- exp(G gap) (t beta), from the furthest difference to the site."""
    step = flank.step
    for pair in range(len(pairs)):
        a, b = pairs[pair, 0], pairs[pair, 1]
        count, near_morgans, near_mutability = 0, 0.0, 0.0
        word, wanted = flank.start >> 6, beyond(flank.start, step)
        while count < DIFFERENCES and (flank.stop - flank.start) * step > 0:
            differing = (minor[a, word] ^ minor[b, word]) & called[a, word] & called[b, word] & wanted
            while differing and count < DIFFERENCES:
                bit = lowest(differing) if step > 0 else highest(differing)
                differing ^= ONE << np.uint64(bit)
                site = 64 * word + bit
                if (flank.stop - site) * step <= 0:
                    break
                far_morgans = abs(morgans[site] - flank.site_morgans)
                far_mutability = abs(mutability[site] - flank.site_mutability)
                _classify(far_morgans - near_morgans, far_mutability - near_mutability, copies, gaps, count)
                count, near_morgans, near_mutability = count + 1, far_morgans, far_mutability
            if word == (flank.stop - step) >> 6:
                break
            word, wanted = word + step, ALL
        differences = count
        if count < DIFFERENCES:
            _classify(
                flank.end_morgans - near_morgans, flank.end_mutability - near_mutability, copies, gaps, count
            )
            count += 1
        beta = out[pair]
        beta[:] = 1
        for gap in range(count - 1, -1, -1):
            matrix = table[gaps[gap, 0], gaps[gap, 1]]
            spare[:] = 0
            for far in range(0, BINS, 4):
                w0, w1, w2, w3 = beta[far], beta[far + 1], beta[far + 2], beta[far + 3]
                if gap < differences:
                    w0, w1, w2, w3 = (
                        w0 * times[far],
                        w1 * times[far + 1],
                        w2 * times[far + 2],
                        w3 * times[far + 3],
                    )
                for near in range(BINS):
                    spare[near] += (w0 * matrix[far, near] + w1 * matrix[far + 1, near]) + (
                        w2 * matrix[far + 2, near] + w3 * matrix[far + 3, near]
                    )
            total = np.float32(0)
            for near in range(BINS):
                total += spare[near]
            scale = np.float32(1) / total
            for near in range(BINS):
                beta[near] = spare[near] * scale + np.float32(LEAST)


@kernel(inline=True)
def _classify(morgans: float, mutability: float, copies: float, gaps: np.ndarray, gap: int) -> None:
    morgans, mutability = max(morgans, 1e-20), max(mutability, 1e-20)
    ratio = 3 * np.log2(np.float32(morgans / mutability)) + RATIOS // 2
    length = 2 * (np.log2(np.float32(copies * (morgans + mutability))) - SHORTEST_LOG2)
    gaps[gap, 0] = int(min(max(ratio + 0.5, 0.0), RATIOS - 1.0))
    gaps[gap, 1] = int(min(max(length + 0.5, 0.0), LENGTHS - 1.0))
