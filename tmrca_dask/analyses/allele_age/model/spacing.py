"""Evenly spaced entries of an array."""

import numpy as np


def evenly(values: np.ndarray, count: int) -> np.ndarray:
    """So many along the last axis, with repeats if there are fewer."""
    return values.take((2 * np.arange(count) + 1) * values.shape[-1] // (2 * count), axis=-1)


def at_most(values: np.ndarray, count: int) -> np.ndarray:
    return evenly(values, min(count, len(values)))
