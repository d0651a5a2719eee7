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


@kernel
def heterozygote_counts(calls: np.ndarray) -> np.ndarray:
    """int32[2, sites]: the diploid calls, and the heterozygotes among them."""
    counts = np.empty((2, len(calls)), np.int32)
    for site in range(len(calls)):
        row, diploid, heterozygous = calls[site], np.int32(0), np.int32(0)
        for sample in range(len(row) // 2):
            first, second = row[2 * sample], row[2 * sample + 1]
            called = (first | second) >= 0
            diploid = np.int32(diploid + called)
            heterozygous = np.int32(heterozygous + (called & (first != second)))
        counts[0, site], counts[1, site] = diploid, heterozygous
    return counts


@kernel
def r_squared(dosage: np.ndarray, lag: int) -> np.ndarray:
    """Between each row and the one `lag` later, in the samples that both call. NaN if one is constant there.

    `dosage` is int8[sites, samples]: 0, 1 or 2 copies, or negative.
    """
    squares = np.empty(len(dosage) - lag)
    for site in range(len(squares)):
        one, other = dosage[site], dosage[site + lag]
        n = x = y = xx = yy = xy = np.int32(0)
        for sample in range(len(one)):
            both = np.int8((one[sample] | other[sample]) >= 0)
            a, b = np.int8(one[sample] * both), np.int8(other[sample] * both)
            n, x, y = np.int32(n + both), np.int32(x + a), np.int32(y + b)
            xx, yy, xy = np.int32(xx + a * a), np.int32(yy + b * b), np.int32(xy + a * b)
        squares[site] = float(n * xy - x * y) ** 2 / (float(n * xx - x * x) * float(n * yy - y * y))
    return squares


@kernel
def dosages(calls: np.ndarray) -> np.ndarray:
    """int8[sites, samples]: the copies of any allele but REF, or -1. A haploid call counts twice."""
    dosage = np.empty((len(calls), calls.shape[1] // 2), np.int8)
    for site in range(len(calls)):
        row, out = calls[site], dosage[site]
        for sample in range(len(out)):
            first, second = row[2 * sample], row[2 * sample + 1]
            second = first if second == -2 else second
            out[sample] = -1 if (first | second) < 0 else np.int8(first > 0) + np.int8(second > 0)
    return dosage
