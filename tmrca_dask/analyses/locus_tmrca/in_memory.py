"""The linked model on haplotypes in memory, with no files or cluster."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from tmrca_dask.analyses.locus_tmrca.clades import tang_partition
from tmrca_dask.analyses.locus_tmrca.estimators import checked
from tmrca_dask.analyses.locus_tmrca.groups import draw_pairs
from tmrca_dask.analyses.locus_tmrca.model.history import linked_rates
from tmrca_dask.analyses.locus_tmrca.model.lattice import PairSequence, Stretch
from tmrca_dask.analyses.locus_tmrca.model.linked import Lattices, Rates, fit_linked
from tmrca_dask.analyses.locus_tmrca.model.roots import ROOT_PAIRS, date_population, refine_roots
from tmrca_dask.analyses.locus_tmrca.population import population_tmrca
from tmrca_dask.core.errors import InputError
from tmrca_dask.core.intervals import Intervals


@dataclass(frozen=True)
class LocusTimes:
    """Times are in generations."""

    mean: np.ndarray
    """Each locus's posterior mean."""
    low: np.ndarray
    """With `high`, its 95% interval."""
    high: np.ndarray
    flanks_used: bool
    """False if the flanks added nothing, so that each locus was dated by its own differences."""
    history_edges: np.ndarray | None
    """The spans of time of `effective_size`. Both are None where the linked model does not fit the data."""
    effective_size: np.ndarray | None


def date_loci(
    haplotypes: ArrayLike,
    positions: ArrayLike,
    starts: ArrayLike,
    ends: ArrayLike,
    *,
    mutation_rate: float,
    recombination_rate: float | None = None,
    callable_ranges: ArrayLike | None = None,
    seed: int = 1,
) -> LocusTimes:
    """Date the common ancestor of two or more haplotypes at loci of one contig, as `model: linked` does.

    `haplotypes` is [sites, haplotypes], as in scikit-allel, with allele codes 0 to 3. A genome's two copies
    need no phase. `positions` are 1-based and rising. The loci's `starts` and `ends` are as in BED, and so
    are `callable_ranges`, [ranges, 2], which by default run from the first site or locus to the last.
    Missing calls, genetic maps and rates that differ between loci need a job.
    """
    calls, position = np.asarray(haplotypes), np.asarray(positions, np.int64)
    first, last = (checked(each, "starts and ends").astype(np.int64) for each in (starts, ends))
    rates = Rates(float(checked(mutation_rate, "mutation_rate", positive=True)), recombination_rate)
    checked(recombination_rate or 0, "recombination_rate")
    if calls.ndim != 2 or calls.shape[1] < 2 or position.shape != calls.shape[:1] or not position.size:
        raise InputError("haplotypes must be [sites, two or more haplotypes], with a position for each site")
    if calls.min() < 0:
        raise InputError(
            "haplotypes has missing calls. Leave their stretches out of `callable_ranges`, or run a job."
        )
    if position[0] < 1 or (np.diff(position) <= 0).any():
        raise InputError("positions must rise from 1 or more")
    if first.ndim != 1 or first.shape != last.shape or not first.size or (last <= first).any():
        raise InputError("starts and ends must give one or more loci, each of a base or more")
    whole = [min(first.min(), position[0] - 1), max(last.max(), position[-1])]
    bases = Intervals(*np.reshape(whole if callable_ranges is None else callable_ranges, (-1, 2)).T)
    exposure = 2 * rates.mutation * (bases.bases_up_to(last) - bases.bases_up_to(first))
    if not exposure.all():
        raise InputError(f"the locus at {first[exposure.argmin()]:,} has no callable base")

    order, seen = np.argsort(first, kind="stable"), bases.contains(position)
    calls, position = calls[seen], position[seen]
    lattices = Lattices([contig_stretch(bases, first[order], last[order])])
    sequences = [pair_sequences(calls, position, np.random.default_rng(seed))]
    model, times = fit_linked(lattices, sequences, rates), None
    if model:
        times, refuted = date_population(model, lattices, sequences, calls.shape[1], first.size)
        model = None if refuted else model
    spans = linked_rates(model) if model else None
    history = (spans.edges, 0.5 / spans.rates) if spans else (None, None)
    if times is not None:
        mean, low, high = times[:, np.argsort(order)]
        return LocusTimes(mean, low, high, True, *history)
    clades = tang_partition(
        calls, position.searchsorted(first, "right"), position.searchsorted(last, "right"), seed=seed
    )
    fit = population_tmrca(clades, exposure)
    mean, low, high = refine_roots(clades, exposure, np.array([fit.mean, fit.low, fit.high]))
    return LocusTimes(mean, low, high, False, *history)


def contig_stretch(bases: Intervals, starts: np.ndarray, ends: np.ndarray) -> Stretch:
    """With an even rate of recombination. The loci are in order, and positions stay as they are."""
    edges = np.array([min(bases.starts[0], starts[0]), max(bases.ends[-1], ends.max())])
    return Stretch(
        edges,
        bases.starts,
        bases.ends,
        edges[:1],
        edges[1:],
        edges,
        edges.astype(float),
        starts,
        ends,
        np.ones(starts.size),
    )


def pair_sequences(calls: np.ndarray, position: np.ndarray, rng: np.random.Generator) -> list[PairSequence]:
    # Each haplotype is numbered as a sample of its own, since nothing says which share a genome.
    pairs = draw_pairs(2 * np.arange(calls.shape[1]), None, ROOT_PAIRS, rng) // 2
    return [
        PairSequence(np.diff(position[calls[:, one] != calls[:, other]] - 1, prepend=0))
        for one, other in pairs
    ]
