"""Holds the ancestor at the carriers' consensus wherever the paper's own sampler would.

That sampler starts from a consensus and flips one site at a time, so it never changes a site on which several
tracts agree. The unconditional posterior lies elsewhere on real data. A uniform prior charges log 2 for each
site of the ancestor, some fifty times what an ordinary haplotype costs, so it ends the last few dozen tracts
together and reads older. The published ages are those of the posterior given these sites.
"""

import numpy as np

from tmrca_dask.analyses.allele_age.hmm.sampler import Tracts
from tmrca_dask.analyses.allele_age.hmm.tracts import Flank, lead_of_ones
from tmrca_dask.core.jit import kernel

# A site is held where the tracts that surely have its consensus allele outnumber the others by this many.
HOLDING_TRACTS = 2


def without_prior(flank: Flank) -> Flank:
    """For finding the consensus, which goes on for as long as any tract does."""
    return flank._replace(log_prior=np.zeros_like(flank.log_prior))


def hold_consensus(flank: Flank, consensus: Tracts) -> Flank:
    """The flank with a prior that is certain at the held sites, and uniform elsewhere."""
    sites = np.flatnonzero(_leads(flank.alleles, consensus.ancestor, consensus.surely_kept) >= HOLDING_TRACTS)
    log_prior = flank.log_prior.copy()
    log_prior[sites, consensus.ancestor[sites]] = 0
    log_prior[sites, 1 - consensus.ancestor[sites]] = -np.inf
    return flank._replace(log_prior=log_prior)


@kernel
def _leads(alleles: np.ndarray, ancestor: np.ndarray, kept: np.ndarray) -> np.ndarray:
    leads = np.empty(len(ancestor), np.int32)
    for j in range(len(ancestor)):
        lead = lead_of_ones(alleles, j, kept)
        leads[j] = lead if ancestor[j] else -lead
    return leads
