"""The Li-Stephens background: how probable a carrier is as an ordinary haplotype."""

import numpy as np

from tmrca_dask.core.jit import kernel


def miscopy_probability(panel_size: int) -> float:
    theta = 1 / np.sum(1 / np.arange(1, max(panel_size, 2)))
    return float(theta / (2 * (panel_size + theta)))


@kernel
def background_gains(carriers: np.ndarray, panel: np.ndarray, stay: np.ndarray, miscopy: float) -> np.ndarray:
    """gain[j, i] = beta[i, j + 1] / beta[i, j]: what carrier i saves by keeping site j on its tract.

    beta[i, w] is the probability of the sites after the first w. Sites run outwards, down the rows, and
    `stay[j]` is the probability that the copied haplotype is not redrawn between sites j and j + 1.
    A missing call in the panel stands for the allele frequency among the rest.
    """
    sites, count = carriers.shape
    size = panel.shape[1]
    gain = np.empty((sites, count), np.float32)
    copying = np.ones((size, count), np.float32)
    scale = np.ones(count, np.float32)
    total = np.empty(count, np.float32)
    # Rows: the panel holds allele 0, allele 1, or no call.
    emission = np.empty((3, count), np.float32)
    differ, agree, one = np.float32(miscopy), np.float32(1 - miscopy), np.float32(1)
    staying = 1.0
    for j in range(sites - 1, -1, -1):
        staying *= stay[j]
        ones = zeros = 0
        for z in range(size):
            ones += panel[j, z] == 1
            zeros += panel[j, z] == 0
        share = np.float32(ones / (ones + zeros) if ones + zeros else 0.5)
        for i in range(count):
            given_zero = differ if carriers[j, i] == 1 else agree if carriers[j, i] == 0 else one
            given_one = differ if carriers[j, i] == 0 else agree if carriers[j, i] == 1 else one
            emission[0, i] = given_zero
            emission[1, i] = given_one
            emission[2, i] = (one - share) * given_zero + share * given_one
        if ones == 0 or zeros == 0:
            # Every copy emits alike, so the site factors out and its transitions merge with the next.
            for i in range(count):
                gain[j, i] = one / emission[2, i]
            continue
        kept, redrawn = np.float32(staying), np.float32(1 - staying)
        staying = 1.0
        for i in range(count):
            scale[i] *= kept
            total[i] = 0
        for z in range(size):
            row = np.uint8(2 if panel[j, z] < 0 else panel[j, z])
            for i in range(count):
                value = (copying[z, i] * scale[i] + redrawn) * emission[row, i]
                copying[z, i] = value
                total[i] += value
        for i in range(count):
            scale[i] = np.float32(size) / total[i]
            gain[j, i] = scale[i]
    return gain
