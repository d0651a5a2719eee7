"""Reads pairs of haplotypes as if each were one diploid genome."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tmrca_dask.core.intervals import Intervals
from tmrca_dask.genotypes.genomes import ABSENT, MISSING, Genomes, Window


@dataclass(frozen=True)
class Selection:
    """Whose calls a unit reads."""

    genomes: Genomes
    samples: np.ndarray
    pairs: np.ndarray | None = None
    """[pairs, 2]: haplotypes of `samples`, which are sorted, as 2 x sample + 0 or 1."""
    both_copies: bool = False
    """Each genome is a pair, even an inbred one."""

    @property
    def size(self) -> int:
        return len(self.samples if self.pairs is None else self.pairs)

    def read(
        self,
        contig: str,
        start: int,
        end: int,
        within: Intervals | None = None,
        own_masks: Sequence[Intervals] | None = None,
    ) -> Window:
        """Given `pairs`, each stands as a sample, which is haploid where either of its two does not exist."""
        window = self.genomes.read(
            contig, start, end, self.samples, within, own_masks, both_copies=self.both_copies
        )
        if window.lacks_phase and not self.both_copies:
            window = replace(window, unphased=_evenly_hidden(window))
        if self.pairs is None:
            return window
        owners = np.searchsorted(self.samples, self.pairs // 2)
        calls = window.phased_calls.take((2 * owners + self.pairs % 2).ravel(), axis=1)
        if calls.min(initial=0) < MISSING:
            # A lone `.` is read as one missing call, whatever the sample's ploidy.
            calls[window.calls.take(2 * owners.ravel(), axis=1) == MISSING] = MISSING
            lacking = (calls[:, ::2] == ABSENT) | (calls[:, 1::2] == ABSENT)
            calls[:, ::2][lacking], calls[:, 1::2][lacking] = 0, ABSENT

        def shared(bases: Sequence[Intervals] | None) -> list[Intervals] | None:
            return None if bases is None else [bases[one] & bases[other] for one, other in owners]

        return replace(
            window,
            calls=calls,
            unphased=np.broadcast_to(False, (len(calls), len(owners))),
            phase_set=None,
            called=shared(window.called),
            own_bases=shared(window.own_bases),
        )


def _evenly_hidden(window: Window) -> np.ndarray:
    """`window.unphased`, and as large a share of each sample's homozygous calls.

    Missing calls stand for a share of the bases only if they fall on differences and matches alike.
    """
    hidden = window.unphased.copy()
    for sample in np.flatnonzero(hidden.any(axis=0)):
        one, other = window.calls[:, 2 * sample : 2 * sample + 2].T
        called = np.minimum(one, other) >= 0
        heterozygous = called & (one != other)
        share = hidden[heterozygous, sample].sum() / max(heterozygous.sum(), 1)
        # Multiples of an irrational number are spread evenly, and need no seed.
        chosen = (window.position + 1000 * sample) * np.sqrt(2) % 1 < share
        hidden[:, sample] |= called & ~heterozygous & chosen
    return hidden
