"""Estimates of time and memory, for batching and for `plan`.

`sites` counts the records of the genomes, most of which do not vary in any one population.
"""

import math
from collections.abc import Sequence
from typing import Any

from tmrca_dask.analyses.contract import Forecast
from tmrca_dask.analyses.study import Survey
from tmrca_dask.analyses.sweep_scan.layout import block_sites

_VCF_BYTES_PER_SITE = 1.0
"""Of a compressed VCF of one sample. It grows about as the number of samples to the power 0.65."""
_PEAKS_PER_BLOCK = 0.1


def _varying(sites: float, haplotypes: int, samples: int) -> float:
    return sites * math.sqrt(haplotypes / (2 * samples))


def edges(sites: float, haplotypes: int, samples: int) -> dict[str, Any]:
    return {
        "seconds": 2e-3 + 2e-9 * sites * haplotypes,
        "memory_bytes": int(4 * sites * haplotypes + 10 * haplotypes**2),
        "result_bytes": 4 * haplotypes**2,
    }


def scores(sites: float, haplotypes: int, samples: int) -> dict[str, Any]:
    varying = _varying(sites, haplotypes, samples)
    reading = edges(sites, haplotypes, samples)
    return {
        "seconds": reading["seconds"] + 5e-3 + 1.5e-8 * varying * haplotypes,
        "memory_bytes": reading["memory_bytes"] + int(2 * varying * haplotypes),
        "result_bytes": int(12 * varying),
    }


def candidate(sites: float, haplotypes: int, samples: int) -> dict[str, Any]:
    return {
        "seconds": 0.05 + 2e-9 * sites * haplotypes,
        "memory_bytes": int(4 * min(sites, block_sites(samples)) * haplotypes),
    }


def forecast(survey: Survey, haplotypes: Sequence[int]) -> Forecast:
    samples = len(survey.samples)
    sites = survey.size_bytes / (_VCF_BYTES_PER_SITE * samples**0.65)
    blocks = math.ceil(sites / block_sites(samples)) or 1
    costs = [
        (share, stage(sites / blocks, count, samples))
        for share, stage in ((blocks > 1, edges), (1, scores), (_PEAKS_PER_BLOCK, candidate))
        for count in haplotypes
    ]
    return Forecast(
        round(blocks * sum(share for share, _ in costs)),
        blocks * sum(share * cost["seconds"] for share, cost in costs),
        max(cost["memory_bytes"] for _, cost in costs),
    )
