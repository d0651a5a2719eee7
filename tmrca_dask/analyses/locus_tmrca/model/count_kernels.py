"""Counts of each sample's calls at each locus."""

import numpy as np

from tmrca_dask.core.jit import kernel
from tmrca_dask.genotypes.window import ABSENT, MISSING

MASKED = -3
"""A call at a base that is not callable in its sample."""
HETEROZYGOUS, DIPLOID, HAPLOID, UNCALLED = range(4)


@kernel
def count_genotypes(
    calls: np.ndarray, first_site: np.ndarray, last_site: np.ndarray, kinds: np.ndarray
) -> None:
    """Add each locus's genotypes to `kinds[locus, kind, sample]`. Heterozygous ones count as diploid too."""
    samples = calls.shape[1] // 2
    for locus in range(first_site.size):
        heterozygous, diploid = kinds[locus, HETEROZYGOUS], kinds[locus, DIPLOID]
        haploid, uncalled = kinds[locus, HAPLOID], kinds[locus, UNCALLED]
        for site in range(first_site[locus], last_site[locus]):
            row = calls[site]
            # Two loops with two outputs each vectorise, where one with four does not.
            for sample in range(samples):
                one, other = row[2 * sample], row[2 * sample + 1]
                both = (one >= 0) & (other >= 0)
                diploid[sample] += both
                heterozygous[sample] += both & (one != other)
            signs = np.int8(0)
            for haplotype in range(2 * samples):
                signs = np.int8(signs | row[haplotype])
            for sample in range(samples if signs < 0 else 0):
                one, other = row[2 * sample], row[2 * sample + 1]
                haploid[sample] += (one >= 0) & (other == ABSENT)
                uncalled[sample] += (one == MISSING) | (other == MISSING)
