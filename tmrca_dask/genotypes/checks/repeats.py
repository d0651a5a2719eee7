"""Collapsed repeats: reads of two copies map to one place, so everyone is heterozygous where they differ."""

import numpy as np

from tmrca_dask.core.intervals import Intervals

FEWEST_SAMPLES = 20
_LEAST_SHARE, _LEAST_Z = 0.75, 4.4
_FEWEST_SITES = 5
_STEP_BP = 1_000
_MARGIN_BP = 100
REACH_BP = _FEWEST_SITES * _STEP_BP
"""How far from one such site the others may lie that make it a repeat."""


def is_excess(diploid: np.ndarray, heterozygous: np.ndarray) -> np.ndarray:
    """From each site's counts: far more than the half that random mating allows at any frequency."""
    return (heterozygous > _LEAST_SHARE * diploid) & (
        2 * heterozygous - diploid >= _LEAST_Z * np.sqrt(diploid)
    )


def collapsed_repeats(position: np.ndarray) -> Intervals:
    """The stretches in which these sites of excess follow each other closely."""
    firsts = np.flatnonzero(np.diff(position, prepend=-2 * _STEP_BP) > _STEP_BP)
    lasts = np.append(firsts[1:], len(position))[: len(firsts)] - 1
    long = lasts - firsts + 1 >= _FEWEST_SITES
    return Intervals(position[firsts[long]] - 1 - _MARGIN_BP, position[lasts[long]] + _MARGIN_BP)


def are_hybrids(excess: np.ndarray) -> bool:
    """In F1 hybrids, clones and polyploids, such sites are real and lie everywhere."""
    blocks = np.array_split(excess, max(len(excess) // 50, 1))
    return bool(len(blocks) >= 4 and np.mean([block.any() for block in blocks]) > 0.5)
