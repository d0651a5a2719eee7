"""Holds the ancestor at the carriers' consensus wherever the paper's own sampler would.

That sampler starts from a consensus and flips one site at a time, so it never changes a site on which several
tracts agree. The unconditional posterior lies elsewhere on real data. A uniform prior charges log 2 for each
site of the ancestor, some fifty times what an ordinary haplotype costs, so it ends the last few dozen tracts
together and reads older. The published ages are those of the posterior given these sites.
"""

import math
from collections.abc import Sequence

import numpy as np

from tmrca_dask.analyses.allele_age.model.hmm.sampler import MOST_EM_STEPS, Bounds, em_step
from tmrca_dask.analyses.allele_age.model.hmm.search import consensus_path
from tmrca_dask.analyses.allele_age.model.hmm.tracts import KEY_BITS, StarFlank, TractTable, lead_of_ones
from tmrca_dask.core.jit import kernel

FIRST_GUESS_GENERATIONS = 600.0
# A site is held where the tracts that surely have its consensus allele outnumber the others by this many.
HOLDING_TRACTS = 2
# In keys: a tract surely covers a site if the odds are about 100 to 1.
_SURE = round(math.log2(100) * 2**KEY_BITS)


def find_consensus(
    flanks: Sequence[StarFlank], bounds: Bounds, rng: np.random.Generator
) -> tuple[float, list[TractTable]]:
    """A rough t, and each flank's consensus, which changes little within a factor of three in t."""
    generations = min(max(FIRST_GUESS_GENERATIONS, bounds[0]), bounds[1])
    for _ in range(MOST_EM_STEPS):
        tables = [consensus_path(flank, generations) for flank in flanks]
        generations, *_ = em_step(flanks, tables, [len(table.keys) - 1 for table in tables], bounds, rng)
        if 1 / 3 < generations / tables[0].generations < 3:
            break
    return generations, tables


def hold_consensus(flank: StarFlank, consensus: TractTable) -> StarFlank:
    """The flank with a prior that is certain at the held sites, and uniform elsewhere."""
    lead = _leads(flank.alleles, consensus)
    sites = np.flatnonzero(np.abs(lead) >= HOLDING_TRACTS)
    alleles, log_prior = (lead[sites] > 0).view(np.int8), flank.log_prior.copy()
    log_prior[sites, alleles], log_prior[sites, 1 - alleles] = 0.0, -np.inf
    return flank._replace(log_prior=log_prior)


@kernel
def _leads(alleles: np.ndarray, consensus: TractTable) -> np.ndarray:
    keys = consensus.keys
    last, count = len(keys) - 1, keys.shape[1]
    surely_kept, lead = np.zeros(count, np.int32), np.zeros(last, np.int32)
    for depth in range(last):
        for i in range(count):
            surely_kept[i] += np.int32(keys[depth, i] < np.int32(keys[last, i] - _SURE))
    for j in range(last):
        lead[j] = lead_of_ones(alleles, j, surely_kept)
    return lead
