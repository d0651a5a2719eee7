"""Estimates of time and memory, for batching and for `plan`."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from tmrca_dask.analyses.contract import Forecast
from tmrca_dask.analyses.study import Survey
from tmrca_dask.analyses.sweep_scan.model.sites import MOST_HAPLOTYPES
from tmrca_dask.analyses.sweep_scan.snp_reader import PIECE_CALLS

_USUAL_BLOCK_RECORDS = 40_000
_PEAKS_PER_BLOCK = 0.1
_SITE_COLLECT_SECONDS = 4e-7


class Workload(NamedTuple):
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

    @property
    def searched(self) -> "Workload":
        return self._replace(haplotypes=min(self.haplotypes, MOST_HAPLOTYPES))


def reading(size: Workload) -> dict[str, Any]:
    return {"seconds": 2e-3 + 1.6e-9 * size.calls, "memory_bytes": int(6 * min(size.calls, PIECE_CALLS))}


def edges(size: Workload) -> dict[str, Any]:
    read = reading(size)
    seconds = read["seconds"] + 3e-9 * size.varying_sites * size.haplotypes
    return read | {"seconds": seconds, "result_bytes": 64 * size.haplotypes}


def scores(size: Workload) -> dict[str, Any]:
    read, searched_calls = reading(size), 2 * size.searched.varying_sites * size.searched.haplotypes
    return {
        "seconds": read["seconds"]
        + 5e-3
        + 1e-8 * size.varying_sites * size.haplotypes
        + 3e-9 * searched_calls,
        "memory_bytes": read["memory_bytes"] + int(5 * searched_calls) + 200 * size.haplotypes,
        "result_bytes": int(12 * size.varying_sites) + 25_000,
    }


def evidence(cells: float) -> dict[str, Any]:
    return {
        "seconds": 0.02 + 3e-5 * cells,
        "memory_bytes": int(2_000 * cells) + 10**8,
        "result_bytes": int(8 * cells),
    }


def candidate(size: Workload) -> dict[str, Any]:
    read, varying_calls = reading(size.searched), size.searched.varying_sites * size.searched.haplotypes
    return {"seconds": read["seconds"] + 0.03, "memory_bytes": read["memory_bytes"] + int(12 * varying_calls)}


def forecast(survey: Survey, haplotypes: Sequence[int]) -> Forecast:
    samples = len(survey.samples)
    sites = survey.record_count
    blocks = math.ceil(sites / _USUAL_BLOCK_RECORDS) or 1
    costs = [
        (share, stage(Workload(sites / blocks, count, samples)))
        for share, stage in ((blocks > 1, edges), (1, scores), (_PEAKS_PER_BLOCK, candidate))
        for count in haplotypes
    ]
    return Forecast(
        round(blocks * sum(share for share, _ in costs)) + 2 * len(haplotypes),
        blocks * sum(share * cost["seconds"] for share, cost in costs),
        max(cost["memory_bytes"] for _, cost in costs),
        sum(Workload(sites, count, samples).varying_sites for count in haplotypes) * _SITE_COLLECT_SECONDS,
    )
