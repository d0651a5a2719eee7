"""The first stage: differences and callable lengths for one block of loci in one cohort."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tmrca_dask.analyses.contract import Result
from tmrca_dask.analyses.locus_tmrca.clades import sum_ranges, tang_partition
from tmrca_dask.analyses.locus_tmrca.model.count_kernels import (
    DIPLOID,
    HAPLOID,
    HETEROZYGOUS,
    MASKED,
    UNCALLED,
    count_genotypes,
)
from tmrca_dask.analyses.locus_tmrca.tasks.windows import Selection
from tmrca_dask.analyses.locus_tmrca.tiling import ContigLoci
from tmrca_dask.core.intervals import Intervals
from tmrca_dask.genotypes.genomes import MISSING, Window

# A locus's call rate is its own beyond this squared distance, in standard errors, from its block's.
_DISTINCT_RATE = 12


@dataclass(frozen=True)
class CountTask:
    selection: Selection
    loci: ContigLoci
    callable: Intervals
    """The bases of the loci that the data covers and the shared masks allow."""
    own_masks: Sequence[Intervals] | None


@dataclass(frozen=True)
class _Calls:
    """A block's calls, with sites `first[i]:last[i]` in locus i."""

    calls: np.ndarray
    first: np.ndarray
    last: np.ndarray
    kinds: np.ndarray
    """[loci, kinds, samples]: how many calls are heterozygous, diploid, haploid and missing."""
    ploidy: np.ndarray
    """[loci, samples]: 2, 1, or 0 for a sample with no call in the block."""


def count_pairs(task: CountTask, rng: np.random.Generator) -> Result:
    """[pairs, loci] arrays."""
    window = _read(task)
    block = _examine(task.selection, task.loci, window, window.calls)
    bases = np.column_stack([task.loci.bases_within(own) for own in window.own_bases or [window.callable]])
    differences = block.kinds[:, HETEROZYGOUS] * (block.ploidy == 2)
    callable_bp = bases * _seen_share(block)
    if callable_bp.dtype.kind == "f":
        callable_bp = np.maximum(np.rint(callable_bp), differences)
    return {"differences": compact(differences.T), "callable_bp": compact(callable_bp.T)}


def call_rates(selection: Selection, loci: ContigLoci, window: Window) -> np.ndarray:
    """[loci, pairs]: the share of a pair's callable bases at which it was seen to be alike or to differ."""
    return _seen_share(_examine(selection, loci, window, window.calls))


def _seen_share(block: _Calls) -> np.ndarray:
    diploid, called = block.ploidy == 2, block.kinds[:, DIPLOID]
    # Where the file lists every callable base, its missing calls count as masked, and not here.
    unseen = block.kinds[:, HAPLOID] + block.kinds[:, UNCALLED]
    return (
        diploid * local_call_rate(called * diploid, (called + unseen) * diploid) if unseen.any() else diploid
    )


def count_population(task: CountTask, rng: np.random.Generator) -> Result:
    """The fields of `Clades`, and each locus's length with and without the bases that pairs miss."""
    window = _read(task)
    if window.calls.size and window.phased_calls.min() >= 0 and window.own_bases is None:
        # Every call is there, as in most phased cohorts.
        clades = tang_partition(window.calls, *_site_ranges(window, task.loci), seed=rng)
        bases = compact(task.loci.bases_within(window.callable))
        return {"clades": clades.arrays(), "callable_bp": bases, "open_bp": bases}
    block = _examine(task.selection, task.loci, window, window.phased_calls)
    present = (block.ploidy[:, :, None] > np.arange(2)).reshape(len(task.loci), -1)
    clades = tang_partition(block.calls, block.first, block.last, present=present, seed=rng)
    pairs = np.maximum(clades.haplotypes * (clades.haplotypes - 1), 1)
    open_bp = task.loci.bases_within(window.callable) * (clades.haplotypes > 1)
    callable_bp = open_bp.astype(float)
    if window.own_bases is not None:
        callable_bp = _summed_pair_bases(task.loci, window.own_bases, block.ploidy) / pairs
    if block.kinds[:, UNCALLED].any():
        called = np.count_nonzero(block.calls >= 0, axis=1)
        eligible = called + _missing_haplotypes(block, present)
        seen, possible = (
            sum_ranges(count * (count - 1), block.first, block.last) for count in (called, eligible)
        )
        # Pairs share haplotypes: a site tells of about as many independent calls as there are samples.
        trials = task.selection.size / pairs
        callable_bp *= local_call_rate((seen * trials)[:, None], (possible * trials)[:, None])[:, 0]
    callable_bp = np.maximum(np.rint(callable_bp), np.ceil(clades.differences))
    return {"clades": clades.arrays(), "callable_bp": compact(callable_bp), "open_bp": compact(open_bp)}


def local_call_rate(called: np.ndarray, sites: np.ndarray) -> np.ndarray:
    """[loci, samples]: the share of each locus that was seen, from the share of its sites that were called.

    A locus has few sites, and more the older it is, so its own share would bias its time. Unless it stands
    out, it is shrunk to the sample's by as much as binomial chance explains the spread of the others.
    """

    def pool(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        total = (weights * sites).sum(axis=0)
        share = np.divide((weights * called).sum(axis=0), total, out=np.ones(total.size), where=total > 0)
        return share, called - share * sites, np.maximum(share * (1 - share), 1e-12)

    _, excess, chance = pool(sites > 0)
    ordinary = excess**2 <= _DISTINCT_RATE * np.maximum(sites * chance, 0.5)
    pooled, excess, chance = pool(ordinary)
    pairs = (ordinary * sites * (sites - 1.0)).sum(axis=0)
    correlation = np.clip(
        (ordinary * (excess**2 / chance - sites)).sum(axis=0) / np.maximum(pairs, 1), 0, 0.999
    )
    trust = np.where(ordinary, sites * correlation / (1 + (sites - 1) * correlation), 1)
    return pooled + trust * excess / np.maximum(sites, 1e-12)


def _read(task: CountTask) -> Window:
    return task.selection.read(task.loci.contig, *task.loci.span, task.callable, task.own_masks)


def _site_ranges(window: Window, loci: ContigLoci) -> tuple[np.ndarray, np.ndarray]:
    return window.position.searchsorted(loci.starts, "right"), window.position.searchsorted(
        loci.ends, "right"
    )


def _examine(selection: Selection, loci: ContigLoci, window: Window, calls: np.ndarray) -> _Calls:
    first, last = _site_ranges(window, loci)
    if window.own_bases is not None:
        calls = np.where(np.repeat(window.in_own_bases, 2, axis=1), calls, np.int8(MASKED))
    kinds = _count_kinds(calls, first, last)

    if not window.position.size:
        nearby = selection.read(loci.contig, *loci.flanked)
        reach = np.searchsorted(nearby.position, loci.starts)
        first_near, last_near = np.maximum(reach - 5, 0), np.minimum(reach + 5, nearby.position.size)
        evidence = _count_kinds(nearby.calls, first_near, last_near)
    elif calls is not window.calls:
        # A call without phase still shows the ploidy, and so does a masked haploid one.
        evidence = _count_kinds(window.calls, first, last)
        evidence[:, UNCALLED] = kinds[:, UNCALLED]
    else:
        evidence = kinds
    return _Calls(calls, first, last, kinds, _ploidy(evidence, loci, window.called is not None))


def _count_kinds(calls: np.ndarray, first: np.ndarray, last: np.ndarray) -> np.ndarray:
    kinds = np.zeros((first.size, 4, calls.shape[1] // 2), np.int32)
    count_genotypes(np.require(calls, requirements=["C", "W"]), first, last, kinds)
    return kinds


def _ploidy(kinds: np.ndarray, loci: ContigLoci, gaps_known: bool) -> np.ndarray:
    """That of most of a sample's calls in each locus, or else in the nearest locus where it has any."""
    diploid, haploid = kinds[:, DIPLOID], kinds[:, HAPLOID]
    seen = (diploid + haploid) > 0
    exists = seen.any(axis=0) | ~kinds[:, UNCALLED].any(axis=0) | gaps_known
    if not haploid.any():
        return np.broadcast_to(2 * exists, seen.shape)
    rows = np.arange(len(loci))[:, None]
    before = np.maximum.accumulate(np.where(seen, rows, -1), axis=0)
    after = np.minimum.accumulate(np.where(seen, rows, len(loci))[::-1], axis=0)[::-1]
    # Index -1 and one past the end both stand for no such locus.
    starts = np.append(loci.starts, np.inf)
    nearest = np.where(np.abs(starts[before] - starts[rows]) <= starts[after] - starts[rows], before, after)
    return np.take_along_axis(np.where(haploid > diploid, 1, 2), nearest, axis=0) * exists


def _missing_haplotypes(block: _Calls, present: np.ndarray) -> np.ndarray:
    """At each site, the haplotypes that exist there and have a missing call."""
    locus = np.searchsorted(block.first, np.arange(len(block.calls)), "right") - 1
    missing = block.calls == MISSING
    # A lone `.` is read as one missing call, whatever the sample's ploidy.
    missing[:, 1::2] |= missing[:, ::2] & (block.calls[:, 1::2] < 0)
    return np.count_nonzero(missing & present[locus], axis=1)


def _summed_pair_bases(loci: ContigLoci, own_bases: Sequence[Intervals], ploidy: np.ndarray) -> np.ndarray:
    """For each locus, the bases callable in both haplotypes, summed over ordered pairs of haplotypes."""
    edges = np.concatenate(
        [*(own.starts for own in own_bases), *(own.ends for own in own_bases), loci.starts, loci.ends]
    )
    owners = np.repeat(np.arange(len(own_bases)), [len(own) for own in own_bases])
    edges, places = np.unique(edges, return_inverse=True)
    opens, closes, first, last = np.split(places, np.cumsum([owners.size, owners.size, len(loci)]))
    totals = np.zeros(len(loci))
    patterns, pattern_of_locus = np.unique(ploidy, axis=0, return_inverse=True)
    for index, pattern in enumerate(patterns):
        changes = np.bincount(opens, pattern[owners], edges.size) - np.bincount(
            closes, pattern[owners], edges.size
        )
        haplotypes = np.cumsum(changes)[:-1]
        chosen = pattern_of_locus.ravel() == index
        totals[chosen] = sum_ranges(
            haplotypes * (haplotypes - 1) * np.diff(edges), first[chosen], last[chosen]
        )
    return totals


def compact(counts: np.ndarray) -> np.ndarray:
    return counts.astype(np.min_scalar_type(int(counts.max(initial=0))), order="C")
