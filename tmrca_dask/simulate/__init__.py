"""Genomes with known times: in memory, or written as ordinary inputs."""

from tmrca_dask.simulate.files import write_inputs
from tmrca_dask.simulate.flaws import Flaws, degrade
from tmrca_dask.simulate.genomes import simulate, simulate_neutral
from tmrca_dask.simulate.scenario import REFERENCE, Epoch, Population, Scenario, Simulated, Sweep, Truth

__all__ = [
    "REFERENCE",
    "Epoch",
    "Flaws",
    "Population",
    "Scenario",
    "Simulated",
    "Sweep",
    "Truth",
    "degrade",
    "simulate",
    "simulate_neutral",
    "write_inputs",
]
