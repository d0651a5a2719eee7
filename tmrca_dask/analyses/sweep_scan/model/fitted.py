"""The two networks, and the height of neutral peaks. `python -m studies.sweep_scan.fit` makes their file."""

from functools import cache
from pathlib import Path

import numpy as np

from tmrca_dask.core.identity import digest
from tmrca_dask.core.network import Network

PATH = Path(__file__).with_name("fitted.npz")


@cache
def _arrays() -> dict[str, np.ndarray]:
    with np.load(PATH) as file:
        return dict(file)


@cache
def network(name: str) -> Network:
    return Network.from_arrays(_arrays(), f"{name}_")


@cache
def fingerprint() -> str:
    return digest(PATH.read_bytes())


def neutral_peak_rate(log_odds: np.ndarray) -> np.ndarray:
    """For each cell of a genome with no sweep, the number of peaks that are at least so high."""
    intercept, slope = _arrays()["neutral_peaks"]
    return np.asarray(np.exp(intercept + slope * log_odds))
