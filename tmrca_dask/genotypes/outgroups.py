"""The records that a file would have without its outgroups."""

from itertools import pairwise

import numpy as np

from tmrca_dask.core.intervals import Intervals
from tmrca_dask.genotypes.genomes import Genomes
from tmrca_dask.genotypes.store.catalog import BIN_BITS, SHORTEST_GAP_BP, Run

_RECORDS_AT_ONCE = 30_000


def run_without(genomes: Genomes, contig: str, outgroups: np.ndarray, others: np.ndarray) -> Run:
    """Exact in the job's regions, where it reads the calls. Elsewhere, counts fall as they do there."""
    run = genomes.track(contig).run
    first, last, gaps = run.first, run.last, [run.gaps]
    seen, theirs = np.zeros((2, len(run.bins)), np.int64)
    for start, end in genomes.regions[contig].clip(first - 1, last):
        position, is_theirs = _snps(genomes, contig, start, end, outgroups, others)
        # A SNP within a longer record may lie past that record's bin.
        bins = np.searchsorted(run.bins, position >> BIN_BITS, "right") - 1
        seen += np.bincount(bins, minlength=len(seen))
        theirs += np.bincount(bins[is_theirs], minlength=len(seen))
        own = position[~is_theirs]
        if len(own) and start < run.first:
            start = first = int(own[0])
        if len(own) and end == run.last:
            end = last = min(int(own[-1]), last)
        edges = np.concatenate([[start], own, [end]])
        gaps.append(np.column_stack([edges[:-1], edges[1:]])[np.diff(edges) >= SHORTEST_GAP_BP])
    own_share = 1 - theirs.sum() / max(seen.sum(), 1)
    counts = np.where(seen > 0, run.counts - theirs, np.ceil(run.counts * own_share)).astype(np.int64)
    joined = Intervals(*(np.concatenate(gaps) - (0, 1)).T).clip(first, last)
    run = run._replace(first=first, last=last, gaps=np.column_stack([joined.starts, joined.ends + 1]))
    kept = counts > 0
    return (
        run._replace(bins=run.bins[kept], counts=counts[kept], reach=run.reach[kept]) if kept.any() else run
    )


def _snps(
    genomes: Genomes, contig: str, start: int, end: int, outgroups: np.ndarray, others: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Their positions, and whether only an outgroup differs from REF at each."""
    position, is_theirs, samples = [], [], np.append(outgroups, others)
    pieces = genomes.site_count(contig, start, end) // _RECORDS_AT_ONCE + 1
    for low, high in pairwise(np.linspace(start, end, pieces + 1).astype(int).tolist()):
        window = genomes.as_written(contig, low, high, samples)
        theirs, own = (calls.max(axis=1) > 0 for calls in np.hsplit(window.calls, [2 * len(outgroups)]))
        position.append(window.position)
        is_theirs.append(theirs & ~own)
    return np.concatenate(position), np.concatenate(is_theirs)
