"""An allele in one population, and the way to the genotypes round it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from tmrca_dask.analyses.allele_age.model.hmm.sides import Region
from tmrca_dask.analyses.allele_age.params import FEWEST_CARRIERS, FEWEST_NON_CARRIERS, Method
from tmrca_dask.core.errors import Skip
from tmrca_dask.inputs.uncertainty import Uncertainty

FIRST_FLANK_BP = 500_000
NO_SITES = "the window has no other SNP that varies among these haplotypes"

Reach = tuple[int, int]
"""Bases to the left and to the right of the allele."""


class Read(Protocol):
    def __call__(self, people: np.ndarray, reach: Reach, /) -> Region:
        """`people` are in rising order. The i-th has the columns 2i and 2i + 1."""


class Rival(NamedTuple):
    """Another SNP that a scan thinks may be the selected one."""

    offset_bp: int
    probability: float


@dataclass(frozen=True)
class Conditions:
    """What holds for every allele of an analysis."""

    method: Method
    mutation_rate: float
    effective_size: float | None
    uncertainty: Uncertainty
    phased: bool = True
    site_uncertain: bool = False


@dataclass(frozen=True)
class Locus:
    conditions: Conditions
    read: Read
    extent: Reach
    """How far the data goes."""
    alleles: np.ndarray
    """int8[2 * people]: 1 for a carrier, 0 for a non-carrier, and negative for no call."""
    in_population: np.ndarray
    """bool[2 * people]"""
    in_reference: np.ndarray
    is_ancestral: bool = False
    is_pooled: bool = False
    """Whether the samples file divides the population into others."""
    is_finished: bool = False
    """A scan's finished sweep, of which everyone counts as a carrier."""
    rivals: Sequence[Rival] = ()
    first_flank_bp: int = FIRST_FLANK_BP
    other_origins: float = 0.0
    """Their frequency, where the carriers are one origin."""

    @cached_property
    def carriers(self) -> np.ndarray:
        return np.flatnonzero((self.alleles == 1) & self.in_population)

    @cached_property
    def non_carriers(self) -> np.ndarray:
        return np.flatnonzero((self.alleles == 0) & self.in_reference)

    @cached_property
    def called(self) -> int:
        return int(np.count_nonzero((self.alleles >= 0) & self.in_population))

    @property
    def frequency(self) -> float:
        return len(self.carriers) / max(self.called, 1)

    @property
    def has_reference(self) -> bool:
        return not np.array_equal(self.in_population, self.in_reference)

    @property
    def limit(self) -> Reach:
        flank_bp = self.conditions.method.flank_bp
        return min(self.extent[0], flank_bp), min(self.extent[1], flank_bp)

    @property
    def first_reach(self) -> Reach:
        method = self.conditions.method
        flank_bp = min(self.first_flank_bp, method.flank_bp) if method.widens else method.flank_bp
        return flank_bp, flank_bp

    def check_counts(self) -> None:
        carriers, others, called = len(self.carriers), len(self.non_carriers), self.called
        if carriers < FEWEST_CARRIERS:
            raise Skip(
                f"too few carriers: {carriers} of {called} haplotypes, and dating needs {FEWEST_CARRIERS}"
            )
        if others >= FEWEST_NON_CARRIERS or self.is_finished:
            return
        if self.has_reference:
            raise Skip(f"the `reference` has too few non-carriers ({others}): name another population")
        raise Skip(
            f"the allele is {'nearly ' if others else ''}fixed ({carriers} of {called} haplotypes): "
            "give a `reference` population that has non-carriers"
        )

    def read_columns(self, columns: np.ndarray, reach: Reach) -> Region:
        """These haplotypes, in this order. A column of -1 is never called."""
        people, index = np.unique(np.abs(columns) // 2, return_inverse=True)
        region = self.read(people, reach).take(2 * index + columns % 2)
        region.calls[:, columns < 0] = -1
        return region


def paired(columns: np.ndarray) -> np.ndarray:
    """[people, 2]: each person's two haplotypes side by side, then the lone ones two by two, padded with
    -1."""
    is_whole = np.isin(columns ^ 1, columns)
    lone = columns[~is_whole]
    return np.concatenate([columns[is_whole], lone, np.full(len(lone) % 2, -1)]).reshape(-1, 2)
