"""Finding and recoding the sites at which some haplotypes differ."""

import numpy as np

from tmrca_dask.core.jit import kernel


@kernel
def two_allele_sites(calls: np.ndarray, columns: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows with exactly two alleles in these columns, their two codes, and their calls as 0, 1 or -1."""
    in_order = len(columns) == calls.shape[1]
    for index in range(len(columns)):
        in_order &= columns[index] == index
    sites = np.empty(len(calls), np.int64)
    codes = np.empty((len(calls), 2), np.int64)
    out = np.empty((len(calls), len(columns)), np.int8)
    count = 0
    for site in range(len(calls)):
        row, kept = calls[site], out[count]
        # In one population, most sites have reference alleles alone.
        seen = np.int8(0)
        for column in range(len(row)):
            seen = np.int8(seen | row[column])
        if not seen:
            continue
        if not in_order:
            for index in range(len(kept)):
                kept[index] = row[np.uint64(columns[index])]
            row = kept
        low, high = np.uint8(127), np.int8(-1)
        for index in range(len(row)):
            low, high = min(low, np.uint8(row[index])), max(high, row[index])
        if high <= np.int8(low):
            continue
        between = False
        if high > low + 1:
            for index in range(len(row)):
                between |= np.int8(low) < row[index] < high
        if not between:
            for index in range(len(row)):
                kept[index] = -1 if row[index] < 0 else row[index] == high
            sites[count], codes[count, 0], codes[count, 1] = site, low, high
            count += 1
    return sites[:count], codes[:count], out[:count]
