"""The star model of Smith et al. (2018), with the selected site at each of many sites in turn.

Arrays are [sites, haplotypes]. `gains` are those of the Li-Stephens background: one over the probability
of a call, given those farther out. `stays[j]` is the probability that a tract goes on into row j.
"""

import numpy as np

from tmrca_dask.core.jit import kernel

MISMATCH = 0.003
"""At a common SNP, on a tract: from a mutation, gene conversion or a wrong call."""
_TINY = 1e-30


@kernel(inline=True)
def _emission(call: int, ancestor: int) -> float:
    return 1.0 if call < 0 else 1.0 - MISMATCH if call == ancestor else MISMATCH


@kernel(reassociate=True)
def follow_ancestor(
    alleles: np.ndarray, gains: np.ndarray, stays: np.ndarray, carriers: np.ndarray
) -> np.ndarray:
    """The ancestor's alleles, outwards from a site: at each row, the vote of those still on its haplotype."""
    ancestor = np.empty(len(alleles), np.int8)
    on_tract = carriers.astype(np.float64)
    for row in range(len(alleles)):
        vote = 0.0
        for j in range(len(on_tract)):
            vote += on_tract[j] * ((alleles[row, j] == 1) - (alleles[row, j] == 0))
        ancestor[row] = vote > 0
        for j in range(len(on_tract)):
            before = on_tract[j] * stays[row]
            after = before * _emission(alleles[row, j], ancestor[row]) * gains[row, j]
            on_tract[j] = max(after / (after + 1 - before), _TINY * carriers[j])
    return ancestor


@kernel
def tract_factors(
    alleles: np.ndarray, gains: np.ndarray, stays: np.ndarray, ancestor: np.ndarray
) -> np.ndarray:
    """Factors whose product from row j to the last is R_j, the likelihood ratio of those rows.

    That is their probability if a tract reaches row j - 1, over their probability as background:
    R_j = 1 - stay_j + stay_j emission_j gain_j R_(j+1). The ratio itself would overflow.
    """
    factors = np.empty(alleles.shape, np.float32)
    inverse = np.ones(alleles.shape[1])
    for row in range(len(alleles) - 1, -1, -1):
        for j in range(len(inverse)):
            going_on = _emission(alleles[row, j], ancestor[row]) * gains[row, j]
            factor = max((1 - stays[row]) * inverse[j] + stays[row] * going_on, _TINY)
            factors[row, j] = factor
            inverse[j] = min(max(inverse[j] / factor, _TINY**8), 1 / _TINY)
    return factors
