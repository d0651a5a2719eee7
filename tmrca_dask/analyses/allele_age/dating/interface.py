"""What a dating model takes and gives. Results are plain data, so that they are stored as they are."""

from collections.abc import Callable
from importlib import import_module
from typing import NamedTuple, NotRequired, TypedDict

import numpy as np

from tmrca_dask.analyses.allele_age.locus import Locus

TMRCA, MUTATION_AGE, SELECTION = "tmrca_generations", "mutation_age_generations", "selection_coefficient"


class Estimate(TypedDict):
    value: float
    draws: np.ndarray
    """Sorted, and all of the same weight."""


class StarEvidence(TypedDict):
    """The fit of the star genealogy: its chains, and the tracts that the figures show. Offsets are in
    bases."""

    star: np.ndarray
    """t[chain, draw], in generations."""
    star_generations: float
    ess: float
    rhat: float
    breaks: float
    tract_morgans: float
    mutation_count: float
    tract_mutability: float
    tracts: dict[str, np.ndarray]
    ancestor: NotRequired[dict[str, np.ndarray]]
    """This and the next are for the first replicate only."""
    mutations: NotRequired[dict[str, np.ndarray]]


class Replicate(TypedDict):
    posterior: dict[str, Estimate]
    """Of TMRCA, and of MUTATION_AGE and SELECTION where they exist."""
    sweep_probability: float | None
    flags: list[str]
    effective_size: float
    reach: list[int]
    morgans_per_bp: float
    carriers: int
    panel: int
    sites: int
    phase_switches: int | None
    evidence: StarEvidence | None


class DatingModel(NamedTuple):
    date: Callable[[Locus, int, np.random.Generator], Replicate]
    """One replicate, by its number. Raises `Skip` where no age exists."""
    needs_phase: bool
    rests_on_chains: bool
    """Whether the age is only as good as the sampler's convergence."""
    note: str = ""
    """What users must see beside its results."""


def dating_model(name: str) -> DatingModel:
    return import_module(f"{__package__}.{name}").MODEL
