"""Rough time and memory for a unit, for batching and for `plan`."""

from typing import NamedTuple

import numpy as np

from tmrca_dask.analyses.allele_age.dating.smith2018 import SHARED_PEOPLE
from tmrca_dask.analyses.allele_age.params import Method

# CPU time for reading a genotype, and for a site of a carrier: a fixed part, and one for each of the panel.
_READ_SECONDS = 2e-9
_CELL_SECONDS = 6e-9
_COPY_SECONDS = 2e-10
_USUAL_WIDTH_BP = 1_300_000
_UNIT_SECONDS = {True: 1.5e-3, False: 8e-3}
ORIGINS_SECONDS, REGION_SNP_SECONDS = 0.02, 2.5e-3
# Memory for a site of a carrier, in all the sampler's tables together.
_CELL_BYTES = 40
# Rare variants are private to populations, so one of them varies at this share of a large cohort's sites.
_LEAST_VARYING_SHARE = 0.02


class Cost(NamedTuple):
    seconds: float
    memory_bytes: int


def replicate_cost(method: Method, sites: float, width_bp: int, samples: int, all_samples: int) -> Cost:
    """`sites` is the number in the widest window, of `width_bp`, among all the genomes' samples."""
    carriers, panel = min(method.carriers, 2 * samples), min(method.panel, 2 * samples)
    sampled = min(samples, carriers + panel)
    read = samples if method.published and samples <= SHARED_PEOPLE else sampled
    varying = sites * max(np.sqrt(sampled / all_samples), _LEAST_VARYING_SHARE)
    usual = min(_USUAL_WIDTH_BP / width_bp, 1) if method.widens else 1
    seconds = varying * carriers * (_CELL_SECONDS + panel * _COPY_SECONDS) + sites * read * _READ_SECONDS
    memory = varying * (carriers * _CELL_BYTES + panel) + 6 * sites * read + 4 * carriers * panel
    return Cost(float(_UNIT_SECONDS[method.published] + usual * seconds), int(memory))
