"""Dates a made-up allele, so that the kernels on its way are compiled and cached.

python -m tmrca_dask.analyses.allele_age.warm_up ROUTE
"""

import gc
import sys
from typing import Any

import numpy as np

from tmrca_dask.analyses.allele_age.in_memory import AlleleAgeEstimate, date_haplotypes

ROUTES: dict[str, dict[str, Any]] = {
    "star": {"model": "smith2018", "replicates": 1},
    "genotypes": {"phased": False},
}
"""They share few kernels, so that two processes seldom wait for each other."""


def warm_up(route: str) -> AlleleAgeEstimate:
    rng = np.random.default_rng(0)
    haplotypes = (rng.random((1000, 40)) < rng.random((1000, 1)) ** 3).astype(np.int8)
    haplotypes[450:550, :20] = haplotypes[450:550, :1]
    haplotypes[500] = np.arange(40) < 20
    positions = 500 * np.arange(1, 1001)
    return date_haplotypes(
        haplotypes, positions, positions[500], mutation_rate=1e-8, recombination_rate=1e-8, **ROUTES[route]
    )


if __name__ == "__main__":
    gc.disable()  # Collecting would take an eighth of the time.
    warm_up(sys.argv[1])
