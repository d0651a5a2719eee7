"""The first stage: differences and callable lengths for one block of loci in one cohort."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tmrca_dask.analyses.contract import Result
from tmrca_dask.analyses.locus_tmrca.clades import sum_ranges, tang_partition
from tmrca_dask.analyses.locus_tmrca.model import count_kernels as kinds
from tmrca_dask.analyses.locus_tmrca.model.count_kernels import MASKED, tally_genotypes
from tmrca_dask.analyses.locus_tmrca.tiling import Loci
from tmrca_dask.core.intervals import Intervals
from tmrca_dask.genotypes.genomes import MISSING, Genomes, Window

# A locus's call rate is its own beyond this squared distance, in standard errors, from its block's.
_DISTINCT_RATE = 12


@dataclass(frozen=True)
class CountTask:
    genomes: Genomes
    loci: Loci
    samples: np.ndarray
    callable: Intervals
    """The bases of the loci that the data covers and the shared masks allow."""
    own_masks: Sequence[Intervals] | None


@dataclass(frozen=True)
class _Block:
    """A block's calls, with sites `first[i]:last[i]` in locus i."""

    calls: np.ndarray
    first: np.ndarray
    last: np.ndarray
    tally: np.ndarray
    ploidy: np.ndarray
    """[loci, samples]: 2, 1, or 0 for a sample with no call in the block."""
    own_bases: Sequence[Intervals] | None
    """Each sample's callable bases, where they differ between samples."""
    gaps_known: bool
    """The file lists every callable base, so its missing calls are already out of `own_bases`."""


def count_individuals(task: CountTask, rng: np.random.Generator) -> Result:
    """[samples, loci] arrays."""
    window = _read(task)
    block = _examine(task, window, window.calls)
    if block.own_bases is None:
        bases = task.loci.bases_within(task.callable)[:, None]
    else:
        bases = np.column_stack([task.loci.bases_within(own) for own in block.own_bases])
    diploid = block.ploidy == 2
    called = block.tally[:, kinds.DIPLOID]
    unseen = block.tally[:, kinds.HAPLOID] + (0 if block.gaps_known else block.tally[:, kinds.UNCALLED])
    differences = block.tally[:, kinds.HETEROZYGOUS] * diploid
    callable_bp = bases * diploid
    if unseen.any():
        rate = local_call_rate(called * diploid, (called + unseen) * diploid)
        callable_bp = np.maximum(np.rint(callable_bp * rate), differences)
    return {"differences": _compact(differences.T), "callable_bp": _compact(callable_bp.T)}


def count_population(task: CountTask, rng: np.random.Generator) -> Result:
    """The fields of `Clades`, and each locus's length with and without the bases that pairs miss."""
    window = _read(task)
    if window.calls.size and window.phased_calls.min() >= 0 and window.called is None and not task.own_masks:
        # Every call is there, as in most phased cohorts.
        clades = tang_partition(window.calls, *_site_ranges(window, task.loci), seed=rng)
        bases = _compact(task.loci.bases_within(task.callable))
        return {"clades": clades.arrays(), "callable_bp": bases, "open_bp": bases}
    block = _examine(task, window, window.phased_calls)
    present = (block.ploidy[:, :, None] > np.arange(2)).reshape(len(task.loci), -1)
    clades = tang_partition(block.calls, block.first, block.last, present=present, seed=rng)
    pairs = np.maximum(clades.haplotypes * (clades.haplotypes - 1), 1)
    open_bp = task.loci.bases_within(task.callable) * (clades.haplotypes > 1)
    callable_bp = open_bp.astype(float)
    if block.own_bases is not None:
        callable_bp = _summed_pair_bases(task.loci, block.own_bases, block.ploidy) / pairs
    if block.tally[:, kinds.UNCALLED].any():
        called = np.count_nonzero(block.calls >= 0, axis=1)
        eligible = called + _missing_haplotypes(block, present)
        seen, possible = (
            sum_ranges(count * (count - 1), block.first, block.last) for count in (called, eligible)
        )
        # Pairs share haplotypes: a site tells of about as many independent calls as there are samples.
        trials = task.samples.size / pairs
        callable_bp *= local_call_rate((seen * trials)[:, None], (possible * trials)[:, None])[:, 0]
    callable_bp = np.maximum(np.rint(callable_bp), np.ceil(clades.differences))
    return {"clades": clades.arrays(), "callable_bp": _compact(callable_bp), "open_bp": _compact(open_bp)}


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
    return task.genomes.read(task.loci.contig, *task.loci.span, task.samples, within=task.callable)


def _site_ranges(window: Window, loci: Loci) -> tuple[np.ndarray, np.ndarray]:
    return window.position.searchsorted(loci.starts, "right"), window.position.searchsorted(
        loci.ends, "right"
    )


def _examine(task: CountTask, window: Window, calls: np.ndarray) -> _Block:
    loci = task.loci
    own = task.own_masks
    if window.called is not None:
        own = [
            called & mask
            for called, mask in zip(window.called, own or [task.callable] * task.samples.size, strict=True)
        ]
    if own is not None:
        usable = np.column_stack([bases.contains(window.position) for bases in own])
        calls = np.where(np.repeat(usable, 2, axis=1), calls, np.int8(MASKED))
    first, last = _site_ranges(window, loci)
    tally = _tally(calls, first, last)

    evidence = tally if calls is window.calls else _tally(window.calls, first, last)
    if not window.position.size:
        nearby = task.genomes.read(loci.contig, *loci.flanked, task.samples)
        reach = np.searchsorted(nearby.position, loci.starts)
        first_near, last_near = np.maximum(reach - 5, 0), np.minimum(reach + 5, nearby.position.size)
        evidence = _tally(nearby.calls, first_near, last_near)
    return _Block(
        calls,
        first,
        last,
        tally,
        _ploidy(evidence, loci, window.called is not None),
        own,
        window.called is not None,
    )


def _tally(calls: np.ndarray, first: np.ndarray, last: np.ndarray) -> np.ndarray:
    tally = np.zeros((first.size, 4, calls.shape[1] // 2), np.int32)
    tally_genotypes(np.require(calls, requirements=["C", "W"]), first, last, tally)
    return tally


def _ploidy(tally: np.ndarray, loci: Loci, gaps_known: bool) -> np.ndarray:
    """That of most of a sample's calls in each locus, or else in the nearest locus where it has any."""
    diploid, haploid = tally[:, kinds.DIPLOID], tally[:, kinds.HAPLOID]
    seen = (diploid + haploid) > 0
    exists = seen.any(axis=0) | ~tally[:, kinds.UNCALLED].any(axis=0) | gaps_known
    if not haploid.any():
        return np.broadcast_to(2 * exists, seen.shape)
    rows = np.arange(len(loci))[:, None]
    before = np.maximum.accumulate(np.where(seen, rows, -1), axis=0)
    after = np.minimum.accumulate(np.where(seen, rows, len(loci))[::-1], axis=0)[::-1]
    # Index -1 and one past the end both stand for no such locus.
    starts = np.append(loci.starts, np.inf)
    nearest = np.where(np.abs(starts[before] - starts[rows]) <= starts[after] - starts[rows], before, after)
    return np.take_along_axis(np.where(haploid > diploid, 1, 2), nearest, axis=0) * exists


def _missing_haplotypes(block: _Block, present: np.ndarray) -> np.ndarray:
    """At each site, the haplotypes that exist there and have a missing call."""
    locus = np.searchsorted(block.first, np.arange(len(block.calls)), "right") - 1
    missing = block.calls == MISSING
    # A lone `.` is read as one missing call, whatever the sample's ploidy.
    missing[:, 1::2] |= missing[:, ::2] & (block.calls[:, 1::2] < 0)
    return np.count_nonzero(missing & present[locus], axis=1)


def _summed_pair_bases(loci: Loci, own_bases: Sequence[Intervals], ploidy: np.ndarray) -> np.ndarray:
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


def _compact(counts: np.ndarray) -> np.ndarray:
    return counts.astype(np.min_scalar_type(int(counts.max())), order="C")
