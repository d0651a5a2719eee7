"""The Li-Stephens background: how probable a carrier is as an ordinary haplotype."""

import numpy as np

from tmrca_dask.core.jit import kernel

# Missing calls are filled a block of sites at a time, from likeness over that block and its neighbours.
_BLOCK_SITES = 32
_MOST_DONORS = 256
_NATS_PER_DIFFERENCE = 2.0


def fill_missing(panel: np.ndarray) -> np.ndarray:
    """Each missing call becomes the allele of the haplotypes that are locally most like its own.

    Copying allele frequencies instead would make the background seem improbable, and so tracts too long.
    """
    if not panel.size or panel.min() >= 0:
        return panel
    signs = np.where(panel < 0, 0, 2 * panel - 1).astype(np.float32)
    called, filled = np.abs(signs), panel.copy()
    for start in range(0, len(panel), _BLOCK_SITES):
        block = slice(start, start + _BLOCK_SITES)
        if called[block].all():
            continue
        near = slice(max(start - _BLOCK_SITES, 0), start + 2 * _BLOCK_SITES)
        donors = slice(_MOST_DONORS)
        differences = (called[near, donors].T @ called[near] - signs[near, donors].T @ signs[near]) / 2
        votes = signs[block, donors] @ np.exp(-np.minimum(_NATS_PER_DIFFERENCE * differences, 60))
        votes += 1e-30 * signs[block].sum(axis=1, keepdims=True)
        np.copyto(
            filled[block], votes > 0, where=(panel[block] < 0) & called[block].any(axis=1, keepdims=True)
        )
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
    copying = np.ones((size, count), np.float32)
    scale = np.ones(count, np.float32)
    total = np.empty(count, np.float32)
    # By the allele that is copied.
    emission = np.empty((2, count), np.float32)
    differ, agree, one = np.float32(miscopy), np.float32(1 - miscopy), np.float32(1)
    staying = 1.0
    for j in range(sites - 1, -1, -1):
        staying *= stay[j]
        ones = zeros = 0
        for z in range(size):
            ones += panel[j, z] == 1
            zeros += panel[j, z] == 0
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
        for i in range(count):
            scale[i] *= kept
            total[i] = 0
        for z in range(size):
            row = np.uint8(panel[j, z])
            for i in range(count):
                value = (copying[z, i] * scale[i] + redrawn) * emission[row, i]
                copying[z, i] = value
                total[i] += value
        for i in range(count):
            scale[i] = np.float32(size) / total[i]
            gain[j, i] = scale[i]
    return gain
