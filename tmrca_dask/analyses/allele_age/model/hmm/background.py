"""The Li-Stephens background: how probable a carrier is as an ordinary haplotype."""

import numpy as np

from tmrca_dask.core.jit import kernel
from tmrca_dask.genotypes.window_kernels import count_alleles

# Missing calls are filled a block of sites at a time, from likeness over that block and its neighbours.
_BLOCK_SITES = 32
_MOST_DONORS = 256


@kernel
def fill_missing(panel: np.ndarray) -> np.ndarray:
    """Each missing call becomes the allele of the haplotype that is locally most like its own.

    Copying allele frequencies instead would make the background seem improbable, and so tracts too long.
    """
    sites, size = panel.shape
    donors = min(size, _MOST_DONORS)
    filled = panel.copy()
    # The differences within each of three blocks in turn: the one being filled, and its neighbours.
    differences = np.zeros((3, size, donors), np.uint8)
    for block in range(sites // _BLOCK_SITES + 2):
        turn = block % 3
        differences[turn].fill(0)
        for j in range(block * _BLOCK_SITES, min((block + 1) * _BLOCK_SITES, sites)):
            for z in range(size):
                other = np.int8(1 - panel[j, z])
                for donor in range(donors):
                    differences[turn, z, donor] += np.uint8(panel[j, donor] == other)
        for j in range(max(block - 1, 0) * _BLOCK_SITES, min(block * _BLOCK_SITES, sites)):
            zeros, ones = count_alleles(panel, j)
            for z in range(size if zeros + ones else 0):
                if panel[j, z] >= 0:
                    continue
                nearest_zero = nearest_one = np.uint8(255)
                for donor in range(donors if zeros and ones else 0):
                    apart = np.uint8(
                        differences[0, z, donor] + differences[1, z, donor] + differences[2, z, donor]
                    )
                    nearest_zero = min(nearest_zero, apart if panel[j, donor] == 0 else np.uint8(255))
                    nearest_one = min(nearest_one, apart if panel[j, donor] == 1 else np.uint8(255))
                filled[j, z] = ones > zeros if nearest_one == nearest_zero else nearest_one < nearest_zero
    return filled


def miscopy_probability(panel_size: int) -> float:
    theta = 1 / np.sum(1 / np.arange(1, max(panel_size, 2)))
    return float(theta / (2 * (panel_size + theta)))


@kernel
def background_gains(carriers: np.ndarray, panel: np.ndarray, stay: np.ndarray, miscopy: float) -> np.ndarray:
    """gain[j, i] = beta[i, j + 1] / beta[i, j]: what carrier i saves by keeping site j on its tract.

    beta[i, w] is the probability of the sites after the first w. Sites run outwards, down the rows, and
    `stay[j]` is the probability that the copied haplotype is not redrawn between sites j and j + 1.
    The panel has no missing calls, except at sites where it has no others.
    """
    sites, count = carriers.shape
    size = panel.shape[1]
    gain = np.empty((sites, count), np.float32)
    # Padded to whole vectors.
    width = (count + 7) // 8 * 8
    copying = np.ones((size, width), np.float32)
    scale = np.ones(width, np.float32)
    total = np.ones(width, np.float32)
    # By the allele that is copied.
    emission = np.ones((2, width), np.float32)
    differ, agree, one = np.float32(miscopy), np.float32(1 - miscopy), np.float32(1)
    staying = 1.0
    for j in range(sites - 1, -1, -1):
        staying *= stay[j]
        zeros, ones = count_alleles(panel, j)
        for i in range(count):
            given_zero = differ if carriers[j, i] == 1 else agree if carriers[j, i] == 0 else one
            given_one = differ if carriers[j, i] == 0 else agree if carriers[j, i] == 1 else one
            emission[0, i] = given_zero
            emission[1, i] = given_one
        if ones == 0 or zeros == 0:
            # Every copy emits alike, so the site factors out and its transitions merge with the next.
            for i in range(count):
                gain[j, i] = np.float32(2) / (
                    emission[np.uint8(ones > 0), i] + emission[np.uint8(zeros == 0), i]
                )
            continue
        kept, redrawn = np.float32(staying), np.float32(1 - staying)
        staying = 1.0
        for i in range(width):
            scale[i] *= kept
            total[i] = 0
        for z in range(size):
            row = np.uint8(panel[j, z])
            for i in range(width):
                value = (copying[z, i] * scale[i] + redrawn) * emission[row, i]
                copying[z, i] = value
                total[i] += value
        for i in range(width):
            scale[i] = np.float32(size) / total[i]
        for i in range(count):
            gain[j, i] = scale[i]
    return gain
