"""Genotypes in memory, as the analyses get them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tmrca_dask.core.intervals import Intervals
from tmrca_dask.genotypes.window_kernels import two_allele_sites

MISSING = -1
ABSENT = -2
"""The second slot of a haploid call."""


class Record(NamedTuple):
    """One variant of any kind, indels too. The records of a split multiallelic site come joined."""

    contig: str
    position: int
    id: str
    """Several are joined by `;`, and none is the empty string."""
    alleles: tuple[str, ...]
    """Upper case, REF first."""
    ancestral: str | None
    """One of `alleles`, where INFO/AA names one."""
    filtered: bool = False
    """It failed a FILTER, so windows leave it out."""


class Biallelic(NamedTuple):
    """The sites of a window at which some haplotypes show exactly two alleles."""

    sites: np.ndarray
    """Row numbers in the window."""
    position: np.ndarray
    bases: np.ndarray
    """S1[sites, 2]: the bases coded 0 and 1, in the window's order."""
    ancestral: np.ndarray
    """int8[sites]: 0, 1 or -1."""
    calls: np.ndarray
    """int8[sites, columns]: 0, 1 or MISSING."""


@dataclass(frozen=True)
class Window:
    """The SNPs of a range, for some samples. Sample i of those asked for has columns 2i and 2i + 1."""

    position: np.ndarray
    """int64[sites], 1-based and strictly rising."""
    bases: np.ndarray
    """S1[sites, 4]: the base of each allele code. REF is 0, the others follow alphabetically, b"" pads."""
    ancestral: np.ndarray
    """int8[sites]: an allele code, or -1."""
    calls: np.ndarray
    """int8[sites, 2 * samples], C order: an allele code, MISSING or ABSENT."""
    unphased: np.ndarray
    """bool[sites, samples]: the heterozygous calls that lack phase, and all of a sample never phased."""
    called: Sequence[Intervals] | None = None
    """From a gVCF or an all-sites VCF, the bases of the range at which each sample has a call.

    Its missing calls are already taken out. None for a file that lists variants only.
    """
    phase_set: np.ndarray | None = None
    """int32[sites, samples]: FORMAT/PS of each phased heterozygote, else 0.

    Two heterozygotes of a sample are in phase with each other only if their values are equal. None where the
    file has no phase sets, or the job says `phased: true`.
    """
    callable: Intervals = field(default_factory=Intervals)
    """The bases that were read, less any collapsed repeats. Every site lies in them."""
    own_bases: Sequence[Intervals] | None = None
    """Each sample's part of `callable`, by its own mask and by `called`. Outside it, calls are MISSING.

    None if all samples have the whole of `callable`.
    """

    @cached_property
    def in_own_bases(self) -> np.ndarray:
        """bool[sites, samples]. A missing call outside a sample's bases says nothing of its call rate."""
        if self.own_bases is None:
            return np.broadcast_to(True, self.unphased.shape)
        return np.column_stack([bases.contains(self.position) for bases in self.own_bases])

    @property
    def lacks_phase(self) -> bool:
        # In phased data it is one value, broadcast.
        return bool((self.unphased if any(self.unphased.strides) else self.unphased[:1, :1]).any())

    def select(self, rows: np.ndarray) -> "Window":
        return replace(
            self,
            position=self.position[rows],
            bases=self.bases[rows],
            ancestral=self.ancestral[rows],
            calls=self.calls[rows],
            unphased=self.unphased[rows],
            phase_set=None if self.phase_set is None else self.phase_set[rows],
        )

    @cached_property
    def phased_calls(self) -> np.ndarray:
        """`calls`, with unphased heterozygotes as MISSING."""
        if not self.lacks_phase:
            return self.calls
        return np.where(np.repeat(self.unphased, 2, axis=1), np.int8(MISSING), self.calls)

    def biallelic(self, *, phased: bool = True) -> Biallelic:
        """The sites with exactly two alleles in `phased_calls`, or else in `calls`."""
        sites, codes, calls = two_allele_sites(self.phased_calls if phased else self.calls)
        ancestral = self.ancestral[sites]
        return Biallelic(
            sites,
            self.position[sites],
            np.take_along_axis(self.bases[sites], codes, axis=1),
            np.select([ancestral == codes[:, 0], ancestral == codes[:, 1]], [0, 1], -1).astype(np.int8),
            calls,
        )
