"""One population's SNPs, and the lengths that their density sets."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tmrca_dask.core.jit import kernel
from tmrca_dask.genotypes.window import ABSENT, MISSING

UNPHASED = 2
"""The code of a heterozygote whose phase is unknown, in both of its columns."""
COMMON_FREQUENCY = 0.05
MOST_HAPLOTYPES = 400
"""Sweeps are found and mapped in this many. More add little, as they share the same few ancestors."""
CELLS_IN_WINDOW = 4
FLANK_WINDOWS = 10
"""How far from a place its haplotypes are followed."""

_HUMAN_WINDOW_BP, _HUMAN_SPACING_BP = 100_000, 650
_ROUND_WINDOWS_BP = np.outer([10**3, 10**4, 10**5, 10**6], [1, 2, 5]).ravel()


class Sites(NamedTuple):
    """SNPs with two alleles. Allele 1 is the derived one, or else the ALT."""

    position: np.ndarray
    alleles: np.ndarray
    """int8[sites, haplotypes]: 0, 1, UNPHASED, MISSING or ABSENT. Columns 2i and 2i + 1 are one genome."""
    bases: np.ndarray
    """S1[sites, 2]."""
    polarised: np.ndarray
    """Where the ancestral allele is known."""
    places: np.ndarray
    """float64[sites, 3]: the bases, Morgans and callable bases from the contig's start."""

    def select(self, rows: np.ndarray | slice) -> "Sites":
        return Sites(*(column[rows] for column in self))

    def between(self, start: int, end: int) -> "Sites":
        return self.select(slice(*np.searchsorted(self.position, [start, end], "right")))

    def of(self, columns: np.ndarray | slice) -> "Sites":
        return self._replace(alleles=np.ascontiguousarray(self.alleles[:, columns]))


def concatenated(parts: Sequence[Sites]) -> Sites:
    return parts[0] if len(parts) == 1 else Sites(*map(np.concatenate, zip(*parts, strict=True)))


class Ruler(NamedTuple):
    """The map and the mask of a stretch of contig, which are straight lines between its places."""

    places: np.ndarray
    """As in `Sites`."""

    def at(self, position: np.ndarray, column: int) -> np.ndarray:
        return np.interp(position, self.places[:, 0], self.places[:, column])

    def places_at(self, position: np.ndarray) -> np.ndarray:
        return np.column_stack([position, self.at(position, 1), self.at(position, 2)])

    def between(self, start: int, end: int) -> "Ruler":
        ends = np.clip([start, end], self.places[0, 0], self.places[-1, 0])
        first, last = np.searchsorted(self.places[:, 0], np.add(ends, (0.5, -0.5)))
        near = Ruler(self.places[first - 1 : last + 1])
        return Ruler(np.insert(near.places_at(ends), 1, self.places[first:last], axis=0))


@dataclass(frozen=True)
class SiteDesign:
    """How one population is scanned, given its own data."""

    scale_bp: int
    """The default window. The search for sweeps always works at this scale."""
    unphased: bool

    @property
    def cell_bp(self) -> int:
        return self.scale_bp // CELLS_IN_WINDOW

    @property
    def flank_bp(self) -> int:
        return self.scale_bp * FLANK_WINDOWS

    def cells(self, start: int, end: int) -> range:
        """Those that begin in a range. Cell i ends at (i + 1) * cell_bp."""
        return range(-(-start // self.cell_bp), -(-end // self.cell_bp))


def scale_of(stretches: Iterable[Sites]) -> int:
    """The default window, from some stretches of a population's genome.

    A sweep's length does not depend on the population's size, but that of neutral haplotypes falls with
    it, as does the spacing of SNPs. The window lies between the two: it goes as the spacing's square root.
    """
    gaps = [np.diff(sites.position[is_common(allele_counts(plain(sites.alleles)))]) for sites in stretches]
    gaps_bp = np.concatenate([np.empty(0), *gaps])
    # The longest gaps are holes in the data.
    spacing_bp = np.minimum(gaps_bp, np.quantile(gaps_bp, 0.99)).mean() if len(gaps_bp) else _HUMAN_SPACING_BP
    ideal_bp = _HUMAN_WINDOW_BP * np.sqrt(spacing_bp / _HUMAN_SPACING_BP)
    return int(_ROUND_WINDOWS_BP[np.abs(np.log(_ROUND_WINDOWS_BP / ideal_bp)).argmin()])


def is_common(counts: np.ndarray) -> np.ndarray:
    """Singletons never are, unless the sample is too small to have much else."""
    minor, called = np.minimum(counts[:, 0], counts[:, 1]), counts[:, 0] + counts[:, 1]
    return minor >= np.maximum(COMMON_FREQUENCY * called, np.where(called < 8, 1, 2))


def spread(count: int, most: int) -> np.ndarray:
    """The numbers of at most so many things, evenly among `count`."""
    return np.arange(min(count, most)) * count // max(min(count, most), 1)


def forget_phase(alleles: np.ndarray, calls: np.ndarray | bool = True) -> None:
    """Code as UNPHASED, in place, the heterozygotes among some `calls`, bool[sites, genomes]."""
    pairs = alleles.view(np.int16)
    np.copyto(pairs, UNPHASED * 0x0101, where=((pairs == 0x0001) | (pairs == 0x0100)) & calls)


def genotypes(alleles: np.ndarray) -> np.ndarray:
    """int8[sites, genomes]: 0 or 1 for a homozygote or a haploid call, UNPHASED, MISSING or ABSENT."""
    first, second = alleles[:, ::2], alleles[:, 1::2]
    result = np.where((first == second) | (second == ABSENT), first, np.int8(UNPHASED))
    result[(first == MISSING) | (second == MISSING)] = MISSING
    return result


@kernel
def allele_counts(alleles: np.ndarray) -> np.ndarray:
    """int64[sites, 2]: the copies of allele 0 and of allele 1."""
    counts = np.empty((len(alleles), 2), np.int64)
    for row in range(len(alleles)):
        zeros = ones = loose = np.int32(0)
        for call in range(alleles.shape[1]):
            zeros = np.int32(zeros + (alleles[row, call] == 0))
            ones = np.int32(ones + (alleles[row, call] == 1))
            loose = np.int32(loose + (alleles[row, call] == UNPHASED))
        counts[row, 0], counts[row, 1] = zeros + loose // 2, ones + loose // 2
    return counts


def plain(array: np.ndarray) -> np.ndarray:
    """Numba compiles a kernel anew for an array that is strided or read-only."""
    return np.require(array, requirements=("C", "W"))
