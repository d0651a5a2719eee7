"""What a row of calls holds. Calls are int8[sites, haplotypes], and negative where there is none."""

import numpy as np

from tmrca_dask.core.jit import kernel


@kernel(inline=True)
def count_alleles(calls: np.ndarray, site: int) -> tuple[np.int32, np.int32]:
    """The zeros and the ones at a site. Narrow sums vectorise better."""
    zeros = ones = np.int32(0)
    for column in range(calls.shape[1]):
        call = calls[site, column]
        zeros, ones = np.int32(zeros + (call == 0)), np.int32(ones + (call == 1))
    return zeros, ones


@kernel
def allele_counts(calls: np.ndarray) -> np.ndarray:
    """int64[sites, 2]: the zeros and the ones."""
    counts = np.empty((len(calls), 2), np.int64)
    for site in range(len(calls)):
        counts[site, 0], counts[site, 1] = count_alleles(calls, site)
    return counts


@kernel(inline=True)
def allele_range(calls: np.ndarray, site: int) -> tuple[np.int8, np.int8]:
    """The lowest and highest allele at a site. The first is the lower only if the site varies."""
    # No call is the greatest as an unsigned byte, and the least as a signed one.
    low, high = np.uint8(127), np.int8(-1)
    for column in range(calls.shape[1]):
        low, high = min(low, np.uint8(calls[site, column])), max(high, calls[site, column])
    return np.int8(low), high


@kernel
def segregating(calls: np.ndarray) -> np.ndarray:
    """The rows that hold more than one allele."""
    rows, count = np.empty(len(calls), np.int64), 0
    for site in range(len(calls)):
        low, high = allele_range(calls, site)
        rows[count] = site
        count += int(high > low)
    return rows[:count]


@kernel
def two_allele_sites(calls: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows with exactly two alleles, their two codes, and their calls as 0, 1 or -1."""
    sites = np.empty(len(calls), np.int64)
    codes = np.empty((len(calls), 2), np.int64)
    out = np.empty(calls.shape, np.int8)
    count = 0
    for site in range(len(calls)):
        low, high = allele_range(calls, site)
        if high <= low:
            continue
        row, kept = calls[site], out[count]
        between = False
        if high > low + 1:
            for index in range(len(row)):
                between |= low < row[index] < high
        if not between:
            for index in range(len(row)):
                kept[index] = -1 if row[index] < 0 else row[index] == high
            sites[count], codes[count, 0], codes[count, 1] = site, low, high
            count += 1
    return sites[:count], codes[:count], out[:count]
