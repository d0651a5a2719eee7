"""What is fitted to simulations. `python -m studies.sweep_scan.fit` makes the file."""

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


def neutral_tail(log_odds: np.ndarray | float) -> np.ndarray:
    """In a genome with no sweep, the peaks that are at least so high, for each that is over 0."""
    return np.asarray(np.exp(-_arrays()["neutral_decay"] * log_odds))
