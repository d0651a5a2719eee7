"""Rough costs of the units, for batching and for `plan`."""

from typing import Any

DIVERSITY = 1e-3
"""Differences for each base between two haplotypes, as a guess."""
_GROUP_SECONDS, _ROW_SECONDS = 4e-3, 5e-7
_DECODE_SECONDS, _LEARN_SECONDS, _MODEL_SECONDS = 2e-10, 1.5e-9, 0.02
"""For each base of a pair, and for each model besides."""

Cost = dict[str, Any]
"""Fields of a `Unit`."""


def counting(pooled: bool, genomes: int, loci: float, sites: float, wanted_sites: float) -> Cost:
    haplotypes = 2 * genomes
    seconds = 1e-3 + 5e-10 * sites * haplotypes + 1e-9 * wanted_sites * haplotypes
    kinds = min(haplotypes, 2 + wanted_sites / max(loci, 1)) if pooled else 0
    if pooled:
        seconds += loci * (
            4e-8 * haplotypes + 1e-9 * haplotypes * kinds + 3e-11 * kinds**2 * wanted_sites / max(loci, 1)
        )
    return {
        "seconds": seconds,
        "memory_bytes": int(6 * wanted_sites * haplotypes + 40 * loci * haplotypes + 4 * kinds**2),
        "result_bytes": int(loci * (120 if pooled else 3 * genomes)),
    }


def finding_differences(pairs: int, pieces: int, length_bp: float, sites: float) -> Cost:
    differences = pairs * min(length_bp * DIVERSITY, sites)
    return {
        "seconds": 2e-3 * pieces + sites * (1e-7 + 2e-9 * pairs) + 4e-8 * differences,
        "memory_bytes": int(3 * sites * pairs + 40 * differences),
        "result_bytes": int(3 * differences),
    }


def learning(pair_bp: float) -> Cost:
    return {
        "seconds": _MODEL_SECONDS + _LEARN_SECONDS * pair_bp,
        "memory_bytes": int(25 * DIVERSITY * pair_bp),
    }


def fitting(within: str, groups: int, loci: int, pairs: int = 0, length_bp: float = 0) -> Cost:
    """`pairs` are decoded over `length_bp`."""
    pooled = within == "population"
    seconds = 0.15 + 3e-6 * loci if pooled else groups * (0.011 + 3e-7 * loci)
    seconds += pairs * (
        _DECODE_SECONDS * length_bp + (within == "individual") * learning(length_bp)["seconds"]
    )
    return {
        "seconds": seconds,
        "memory_bytes": int(loci * (400 + 80 * groups) + (25 + 3 * groups) * DIVERSITY * length_bp),
        "result_bytes": loci * (80 if pooled else (9 if pairs else 3) * groups),
    }


def collecting_seconds(groups: int, loci: int) -> float:
    return groups * (_GROUP_SECONDS + loci * _ROW_SECONDS)
