"""Which contigs are scanned, and how they are cut into blocks."""

import math
from collections.abc import Iterator

from tmrca_dask.analyses.study import Study
from tmrca_dask.analyses.sweep_scan.blocks import Block
from tmrca_dask.analyses.sweep_scan.params import SweepScanParams
from tmrca_dask.inputs.maps import Recombination, UniformRate

MOST_BLOCK_SITES = 60_000
MOST_BLOCK_CALLS = 200_000_000
"""Over all the samples in the genomes, so that the populations can share one read."""


def block_sites(samples: int) -> float:
    return min(MOST_BLOCK_SITES, MOST_BLOCK_CALLS / (2 * samples))


def genetic_map(study: Study, contig: str) -> Recombination | None:
    """None where distances are in bases."""
    given = study.settings.recombination
    if given is None or isinstance(given, UniformRate) or study.settings.average_recombination:
        return None
    return given if given.covers(contig) else None


def blocks(params: SweepScanParams, study: Study, contig: str) -> Iterator[Block]:
    """No result depends on where they are cut, and the cuts depend on no population."""
    genomes, window_bp = study.genomes, params.window_bp
    start, end = genomes.extent(contig)
    first, last = start // window_bp, -(-end // window_bp)
    count = math.ceil(genomes.site_count(contig, start, end) / block_sites(len(genomes.samples)))
    windows = math.ceil((last - first) / max(count, 1))
    # Only ratios of distances count, so any uniform rate will do.
    distances = genetic_map(study, contig) or UniformRate(1e-8)
    morgans, callable_bp = 0.0, 0
    for index in range(first, last, windows):
        span = index * window_bp, min(index + windows, last) * window_bp
        local, bases = distances.window(contig, *span), study.settings.mask.callable(contig, *span)
        yield Block(
            genomes, contig, *span, local, bases, morgans, callable_bp, genomes.site_count(contig, *span)
        )
        morgans += float(local.distances[-1])
        callable_bp += bases.total_bp
