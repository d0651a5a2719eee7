"""What to simulate, and what comes back."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from tmrca_dask.core.errors import InputError

REFERENCE = "REF"
"""The name of a population that serves as a diverged panel."""


def _check_range(settings: object, low: float, high: float, *names: str) -> None:
    for name in names:
        if not low <= (value := getattr(settings, name)) <= high:
            raise InputError(f"`{name}` must lie from {low:g} to {high:g}, and cannot be {value}.")


@dataclass(frozen=True)
class Sweep:
    """The history of one selected allele in one population."""

    advantage: float
    """Per copy: the three genotypes have fitness 1, 1 + 2 h s and 1 + 2 s. msprime's `s` is twice this."""
    frequency: float
    """Selection ends when the allele first reaches it."""
    dominance: float = 0.5
    stalled_generations: int = 0
    """Time spent at that frequency before sampling."""
    standing_frequency: float = 0.0
    """The allele is neutral until it drifts up to this frequency: a soft sweep."""
    recurrent_theta: float = 0.0
    """4 N times the rate at which the allele arises again: a sweep with several origins."""

    def __post_init__(self) -> None:
        _check_range(self, 0, 1, "advantage", "dominance", "standing_frequency")
        _check_range(self, 1e-6, 1, "frequency")
        _check_range(self, 0, 1e7, "stalled_generations", "recurrent_theta")


@dataclass(frozen=True)
class Population:
    name: str = "POP"
    haplotypes: int = 300
    sweep: Sweep | None = None
    carriers: int | None = None
    """Sample exactly this many. By default, a binomial draw at the allele's frequency."""


@dataclass(frozen=True)
class Epoch:
    """`size` diploids `generations` ago, and fewer by `growth` in each generation before that."""

    generations: float
    size: float
    growth: float = 0.0

    def __post_init__(self) -> None:
        _check_range(self, 2, 1e9, "size")
        _check_range(self, -1, 1, "growth")


@dataclass(frozen=True)
class Scenario:
    populations: tuple[Population, ...] = (Population(),)
    length_bp: int = 1_000_000
    site: int | None = None
    """The selected site's 1-based position. By default, the middle."""
    history: tuple[Epoch, ...] = (Epoch(0, 10_000),)
    """Of every population and of their common ancestor, the latest epoch first."""
    split_generations: float = 5_000
    """When all the populations parted. They exchange no migrants, and every sweep began later."""
    mutation_rate: float = 1e-8
    recombination_rate: float = 1e-8
    hotspot_share: float = 0.0
    """The share of recombination that falls in hotspots of 2 kb, one for each 50 kb on average."""

    def __post_init__(self) -> None:
        _check_range(self, 0, 1e-4, "mutation_rate", "recombination_rate")
        _check_range(self, 0, 1, "hotspot_share")
        _check_range(self, 0, 1e9, "split_generations")
        if self.site is not None:
            _check_range(self, 1, self.length_bp, "site")

    def sizes(self, generations: int) -> NDArray[np.float64]:
        """Diploids in each of the last so many generations, the present first."""
        ago = np.arange(generations)
        start, size, growth = np.array([(e.generations, e.size, e.growth) for e in self.history], float).T
        epoch = np.searchsorted(start, ago, side="right") - 1
        return size[epoch] * np.exp(-growth[epoch] * (ago - start[epoch]))


@dataclass(frozen=True)
class Truth:
    """One allele in one population."""

    population: str
    position: int
    frequency: float
    """In the sample."""
    tmrca_generations: float
    """Of the sampled carriers, at the site."""
    mutation_age_generations: float
    selection_coefficient: float
    origins: int = 1
    largest_origin_share: float = 1.0
    origin_columns: tuple[tuple[int, ...], ...] = ()
    """For a sweep, the carriers that descend from each mutation."""
    origin_tmrca_generations: tuple[float, ...] = ()


@dataclass(frozen=True)
class Loci:
    starts: NDArray[np.int64]
    ends: NDArray[np.int64]
    tmrca_generations: NDArray[np.float64]
    """[loci, individuals]: of each individual's two haplotypes."""


@dataclass(frozen=True)
class Simulated:
    """One contig. Neighbouring columns, 2 i and 2 i + 1, are one individual."""

    position: NDArray[np.int64]
    """1-based and strictly rising. The selected site is among them."""
    haplotypes: NDArray[np.int8]
    """[sites, haplotypes]: 0 ancestral, 1 derived, -1 missing."""
    population: NDArray[np.str_]
    """For each haplotype."""
    map_bp: NDArray[np.float64]
    map_morgans: NDArray[np.float64]
    """Cumulative at `map_bp`, which runs from 0 to the contig's length."""
    truths: tuple[Truth, ...] = ()
    loci: Loci | None = None

    @property
    def length_bp(self) -> int:
        return int(self.map_bp[-1])

    @property
    def morgans(self) -> NDArray[np.float64]:
        """Cumulative at each site."""
        return np.interp(self.position, self.map_bp, self.map_morgans)

    def row(self, position: int) -> int:
        return int(np.searchsorted(self.position, position))

    def columns(self, truth: Truth, allele: int) -> NDArray[np.intp]:
        """The carriers (allele 1) or non-carriers (allele 0) in the truth's population."""
        has_allele = self.haplotypes[self.row(truth.position)] == allele
        return np.flatnonzero(has_allele & (self.population == truth.population))
