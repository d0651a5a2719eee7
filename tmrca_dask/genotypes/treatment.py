"""What the reader does to the calls as written, so that every analysis gets the same mended ones."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from tmrca_dask.core.identity import digest
from tmrca_dask.core.intervals import Intervals
from tmrca_dask.genotypes.checks import repeats
from tmrca_dask.genotypes.checks.heterozygosity import evenly
from tmrca_dask.genotypes.window import ABSENT, MISSING, Window
from tmrca_dask.genotypes.window_kernels import heterozygote_counts

_WITNESSES = 32


def _nobody() -> np.ndarray:
    return np.empty(0, np.int64)


@dataclass(frozen=True, eq=False)
class Treatment:
    """Samples are given as sorted indices."""

    inbred: np.ndarray = field(default_factory=_nobody)
    """Their two copies are one haplotype."""
    hemizygous: Mapping[str, np.ndarray] = field(default_factory=dict)
    """For a sex chromosome or organelle, those that have one copy of it, however it is written."""
    pseudoautosomal: Mapping[str, Intervals] = field(default_factory=dict)
    merged_genomes: np.ndarray = field(default_factory=_nobody)
    """Their missing calls are reference."""
    merged_cohorts: Sequence[np.ndarray] = ()
    """Where all of one are missing, they are reference."""
    masks_repeats: bool = False
    no_witnesses: np.ndarray = field(default_factory=_nobody)
    """Those whose heterozygotes say nothing of collapsed repeats: hybrids, polyploids and outgroups."""

    @cached_property
    def fingerprint(self) -> str:
        regions = {contig: bases.fingerprint for contig, bases in self.pseudoautosomal.items()}
        ploidy = self.inbred, self.hemizygous, regions
        return digest(ploidy, self.merged_genomes, self.merged_cohorts, self.masks_repeats, self.no_witnesses)

    @property
    def fills_silence(self) -> bool:
        return bool(len(self.merged_genomes) or self.merged_cohorts)

    def witnesses(self, samples: np.ndarray, total: int) -> np.ndarray:
        """Those that show these samples' collapsed repeats: themselves, if they are enough."""
        own = np.setdiff1d(samples, self.no_witnesses) if len(self.no_witnesses) else samples
        if len(own) >= repeats.FEWEST_SAMPLES:
            return own
        fit = np.delete(np.arange(total), self.no_witnesses)
        # Neighbours by name are mostly stored together.
        first = min(fit.searchsorted(samples[0]) // _WITNESSES * _WITNESSES, max(len(fit) - _WITNESSES, 0))
        return fit[first : first + _WITNESSES]

    def fill_silence(
        self,
        calls: np.ndarray,
        samples: np.ndarray,
        calls_of: Callable[[np.ndarray], np.ndarray],
        code: int = 0,
    ) -> None:
        """Gives REF's `code` to calls that merging left wholly missing. `calls_of` reads the same sites."""
        if not self.fills_silence:
            return
        silent = np.tile(np.isin(samples, self.merged_genomes), (len(calls), 1))
        for cohort in self.merged_cohorts:
            if (members := np.isin(samples, cohort)).any():
                silent |= members & (calls_of(evenly(cohort, _WITNESSES)) < 0).all(axis=1, keepdims=True)
        first, second = calls[:, ::2], calls[:, 1::2]
        silent &= (first == MISSING) & (second < 0)
        first[silent] = code
        second[silent & (second == MISSING)] = code

    def single_copies(
        self, contig: str, position: np.ndarray, samples: np.ndarray, both_copies: bool = False
    ) -> np.ndarray | None:
        """Where each of these samples is one haplotype, as a mask that broadcasts to [sites, samples]."""
        inbred = _nobody() if both_copies else self.inbred
        hemizygous = self.hemizygous.get(contig, _nobody())
        if not len(inbred) + len(hemizygous):
            return None
        single = np.isin(samples, hemizygous)
        if contig in self.pseudoautosomal:
            single = single & ~self.pseudoautosomal[contig].contains(position)[:, None]
        return single | np.isin(samples, inbred)


def with_one_copy(window: Window, single: np.ndarray) -> Window:
    """The first haplotype stays. A heterozygote without lasting phase is of neither, and so missing."""
    first, second = window.calls[:, ::2], window.calls[:, 1::2]
    loose = window.unphased if window.phase_set is None else window.unphased | (window.phase_set != 0)
    first[single & loose & (first != second)] = MISSING
    np.copyto(second, ABSENT, where=single)
    return replace(window, unphased=window.unphased & ~single)


def find_repeats(window: Window, around: Callable[[Intervals], Window]) -> Intervals:
    """The collapsed repeats that have a site in a window. `around` reads its samples in other bases."""

    def excess(found: Window) -> np.ndarray:
        return found.position[repeats.is_excess(*heterozygote_counts(found.calls))]

    if not len(position := excess(window)):
        return Intervals()
    near = Intervals(np.maximum(position - repeats.REACH_BP, 0), position + repeats.REACH_BP)
    return repeats.collapsed_repeats(excess(around(near)))
