"""Estimates of time and memory, for batching and for `plan`."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from tmrca_dask.analyses.contract import Forecast
from tmrca_dask.analyses.study import Survey
from tmrca_dask.analyses.sweep_scan.contigs import block_sites

_PEAKS_PER_BLOCK = 0.1
_SITE_COLLECT_SECONDS = 4e-7


class Size(NamedTuple):
    records: float
    """Of the genomes. Most do not vary in any one population."""
    haplotypes: int
    """Of the population."""
    samples: int
    """Of the genomes."""

    @property
    def calls(self) -> float:
        return self.records * self.haplotypes

    @property
    def varying_sites(self) -> float:
        return self.records * math.sqrt(self.haplotypes / (2 * self.samples))


def edges(size: Size) -> dict[str, Any]:
    return {
        "seconds": 2e-3 + 1.6e-9 * size.calls,
        "memory_bytes": int(4 * size.calls + 10 * size.haplotypes**2),
        "result_bytes": 4 * size.haplotypes**2,
    }


def scores(size: Size) -> dict[str, Any]:
    reading, varying_calls = edges(size), size.varying_sites * size.haplotypes
    return {
        "seconds": reading["seconds"] + 5e-3 + 1.2e-8 * varying_calls,
        "memory_bytes": reading["memory_bytes"] + int(2 * varying_calls),
        "result_bytes": int(12 * size.varying_sites),
    }


def candidate(size: Size) -> dict[str, Any]:
    return {
        "seconds": 0.05 + 2e-9 * size.calls,
        "memory_bytes": int(4 * min(size.records, block_sites(size.samples)) * size.haplotypes),
    }


def forecast(survey: Survey, haplotypes: Sequence[int]) -> Forecast:
    samples = len(survey.samples)
    sites = survey.record_count
    blocks = math.ceil(sites / block_sites(samples)) or 1
    costs = [
        (share, stage(Size(sites / blocks, count, samples)))
        for share, stage in ((blocks > 1, edges), (1, scores), (_PEAKS_PER_BLOCK, candidate))
        for count in haplotypes
    ]
    return Forecast(
        round(blocks * sum(share for share, _ in costs)),
        blocks * sum(share * cost["seconds"] for share, cost in costs),
        max(cost["memory_bytes"] for _, cost in costs),
        sum(Size(sites, count, samples).varying_sites for count in haplotypes) * _SITE_COLLECT_SECONDS,
    )
