"""What the estimators need to know of each locus in a sample of haplotypes."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from tmrca_dask.analyses.locus_tmrca.estimators import VARIANCE_CUTOFF, RobbinsTable, robbins_table
from tmrca_dask.analyses.locus_tmrca.model.partition_kernels import partition_loci
from tmrca_dask.analyses.locus_tmrca.model.population_kernels import chances_of_varying, draw_tables
from tmrca_dask.core.errors import InputError

MAX_TABLES = 100
"""The paper builds a table for every pair across the root. Their average has settled long before."""


@dataclass(frozen=True)
class Clades:
    """Tang's partition of some loci. Every array but `between` has a value for each locus."""

    haplotypes: np.ndarray
    between: np.ndarray
    """For each locus in turn, the number of pairs across its root that differ at 0, 1, 2, ... sites."""
    widths: np.ndarray
    """How many values of `between` belong to the locus."""
    diversity: np.ndarray
    """The mean distance between two haplotypes."""
    reach: np.ndarray
    """The expected largest distance among 20 random pairs, which needs no partition."""
    recombined: np.ndarray
    """The locus fails the four-gamete test."""
    segregating: np.ndarray
    """[loci, 3]: the mean number of sites that vary in random subsamples of the `subsample_sizes`."""

    @cached_property
    def offsets(self) -> np.ndarray:
        return np.append(0, np.cumsum(self.widths, dtype=np.int64))

    @cached_property
    def pairs(self) -> np.ndarray:
        """The number of pairs across the root."""
        return np.add.reduceat(self.between, self.offsets[:-1], dtype=np.int64)

    @cached_property
    def differences(self) -> np.ndarray:
        """Tang's D: the mean distance across the root."""
        distances = np.arange(self.between.size) - np.repeat(self.offsets[:-1], self.widths)
        return np.add.reduceat(self.between * distances, self.offsets[:-1]) / np.maximum(self.pairs, 1)

    def arrays(self) -> dict[str, np.ndarray]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def select(self, chosen: np.ndarray) -> "Clades":
        """The loci at which a boolean array is true."""
        values = np.repeat(chosen, self.widths)
        return Clades(
            **{name: array[values if name == "between" else chosen] for name, array in self.arrays().items()}
        )

    @staticmethod
    def join(blocks: Sequence["Clades"]) -> "Clades":
        return Clades(
            *(np.concatenate([getattr(block, field.name) for block in blocks]) for field in fields(Clades))
        )

    def robbins_table(
        self,
        variance_cutoff: float = VARIANCE_CUTOFF,
        *,
        kept: ArrayLike = 1.0,
        seed: int | np.random.Generator = 0,
    ) -> RobbinsTable:
        """The paper's steps 2 to 4. Step 5 is `table.at(clades.differences * kept)`.

        `kept` is the common exposure over each locus's own. Loci where it is above 1 are left out.
        """
        tables = np.zeros((min(self.pairs.max(), MAX_TABLES), self.widths.max()), np.int64)
        shares = np.full(self.widths.size, kept, float)
        draw_tables(self.offsets, self.between.astype(np.int64), shares, tables, np.random.default_rng(seed))
        return robbins_table(
            tables[:, : np.flatnonzero(tables.any(axis=0)).max(initial=0) + 1], variance_cutoff
        )


def tang_partition(
    haplotypes: ArrayLike,
    first_site: ArrayLike,
    last_site: ArrayLike,
    *,
    present: ArrayLike = True,
    seed: int | np.random.Generator = 0,
) -> Clades:
    """Split each locus's haplotypes into the two clades at its root.

    `haplotypes` is [sites, haplotypes], as in scikit-allel: allele codes 0 to 3, negative where missing.
    Locus i has rows `first_site[i]:last_site[i]`. `present[i, j]` says whether haplotype j exists there.
    """
    codes = np.asarray(haplotypes)
    if codes.ndim != 2 or codes.shape[1] < 2 or codes.dtype.kind not in "biu" or codes.max(initial=0) > 3:
        raise InputError("haplotypes must be [sites, two or more haplotypes] of allele codes up to 3")
    calls = np.require(codes, np.int8, ["C", "W"])
    first, last = np.array(first_site, np.int64, ndmin=1), np.array(last_site, np.int64, ndmin=1)
    if (
        first.shape != last.shape
        or first.ndim != 1
        or ((first < 0) | (last < first) | (last > len(calls))).any()
    ):
        raise InputError("first_site and last_site must give a range of rows for each locus")
    exists = np.full((first.size, calls.shape[1]), present, bool)

    offsets = np.append(0, np.cumsum(last - first + 1))
    between = np.zeros(offsets[-1], np.int64)
    (diversity, reach), recombined = np.zeros((2, first.size)), np.zeros(first.size, bool)
    partition_loci(
        calls,
        first,
        last,
        exists,
        np.random.default_rng(seed),
        offsets,
        between,
        diversity,
        reach,
        recombined,
    )

    distances = np.arange(between.size) - np.repeat(offsets[:-1], np.diff(offsets))
    widths = np.maximum.reduceat(np.where(between > 0, distances, 0), offsets[:-1]) + 1
    counts = exists.view(np.uint8).sum(axis=1, dtype=np.int32)
    chances = chances_of_varying(calls, subsample_sizes(counts.max(initial=2)))
    segregating = sum_ranges(chances, first, last)
    trimmed = between[distances < np.repeat(widths, np.diff(offsets))]
    return Clades(counts, trimmed, widths, diversity, reach, recombined, segregating)


def subsample_sizes(haplotypes: int) -> np.ndarray:
    """Small, so that they reflect the deep branches and not the rare variants."""
    return np.clip([2, 4, 8], 2, max(haplotypes, 2), dtype=np.int64)


def sum_ranges(values: np.ndarray, first: np.ndarray, last: np.ndarray) -> np.ndarray:
    """The sum of rows `first[i]:last[i]`, for each i."""
    cumulative = np.cumsum(np.insert(values, 0, 0, axis=0), axis=0)
    return cumulative[last] - cumulative[first]
