"""The lengths that pairs of haplotypes share, which make iHS and nSL.

Every kernel takes `alleles`, int8[sites, haplotypes], coded 0, 1, MISSING or ABSENT, and looks leftwards.
A pair's *start* is the first row of the match that it is in. As in scikit-allel, a missing call matches
anything. An absent one matches nothing, because there the chromosome has ended.
"""

import numpy as np

from tmrca_dask.core.jit import kernel
from tmrca_dask.genotypes.window import ABSENT

MIN_EHH = 0.05
"""iHH is integrated until no more than this share of pairs still match."""
MOST_HAPLOTYPES = 90_000
"""Their pairs are counted in 32 bits."""


@kernel(reassociate=True, allocates=False)
def _lengths(
    starts: np.ndarray,
    pairs: np.ndarray,
    row: int,
    rank: np.ndarray,
    distance: np.ndarray,
    barriers: np.ndarray,
) -> tuple[float, float]:
    """iHH and the mean number of shared sites at `row`, where `pairs[k]` pairs start at `starts[k]`.

    By the trapezoid rule, a pair adds the distance to the middle of the gap before its start. The pairs
    that outlast the cutoff add the distance to the site at which it was reached.
    """
    total = 0
    rank_sum = 0
    for k in range(len(starts)):
        total += pairs[k]
        rank_sum += pairs[k] * rank[starts[k]]
    if total == 0:
        return np.nan, np.nan
    mean_sites = ((rank[row] + 1) * total - rank_sum) / total

    cutoff, above = 0, row + 1
    while above - cutoff > 1:
        middle = np.uint32((cutoff + above) // 2)
        lasting = np.uint32(0)
        for k in range(len(starts)):
            lasting = np.uint32(lasting + (pairs[k] if starts[k] < middle else np.uint32(0)))
        if lasting / total <= MIN_EHH:
            cutoff = int(middle)
        else:
            above = int(middle)
    if cutoff == 0 or barriers[cutoff - 1] != barriers[row]:
        return np.nan, mean_sites

    area = 0.0
    for k in range(len(starts)):
        start = int(starts[k])
        ends = distance[np.uint32(max(start, cutoff - 1))] + distance[np.uint32(max(start, cutoff) - 1)]
        area += pairs[k] * (distance[row] - ends / 2)
    return area / total, mean_sites


@kernel
def lengths_by_sorting(
    alleles: np.ndarray, scored: np.ndarray, rank: np.ndarray, distance: np.ndarray, barriers: np.ndarray
) -> np.ndarray:
    """float64[2, 2, scored sites]: iHH, then mean shared sites, of each allele. No call may be missing.

    Linear in haplotypes. With them sorted by reversed prefix (Durbin's positional Burrows-Wheeler
    transform), a pair starts at the latest start among the neighbours that lie between the two.
    """
    count = alleles.shape[1]
    result = np.empty((2, 2, scored.sum()))
    order = np.arange(count).astype(np.uint32)
    starts = np.zeros(count, np.uint32)
    ones_order = np.empty(count, np.uint32)
    ones_starts = np.empty(count, np.uint32)
    pairs = np.zeros(count, np.uint32)
    earlier = np.empty(count, np.int64)
    done = 0
    for row in range(len(alleles)):
        calls = alleles[row]
        zeros = ones = np.uint64(0)
        zero_start = one_start = np.uint32(row + 1)
        for place in range(count):
            haplotype = order[place]
            zero_start = max(zero_start, starts[place])
            one_start = max(one_start, starts[place])
            if calls[haplotype]:
                ones_order[ones], ones_starts[ones] = haplotype, one_start
                one_start = np.uint32(0)
                ones += np.uint64(1)
            else:
                order[zeros], starts[zeros] = haplotype, zero_start
                zero_start = np.uint32(0)
                zeros += np.uint64(1)
        for place in range(np.int64(ones)):
            order[zeros + np.uint64(place)] = ones_order[place]
            starts[zeros + np.uint64(place)] = ones_starts[place]
        if not scored[row]:
            continue

        for allele in range(2):
            first, last = (np.int64(zeros), count) if allele else (0, np.int64(zeros))
            # Each neighbour's start is that of all the pairs that span it and span no later one.
            top = first
            for place in range(first + 1, last + 1):
                while top > first and (place == last or starts[np.uint32(top)] <= starts[np.uint32(place)]):
                    below = earlier[np.uint32(top)]
                    pairs[np.uint32(top)] = (top - below) * (place - top)
                    top = below
                if place < last:
                    earlier[np.uint32(place)] = top
                    top = place
            result[0, allele, done], result[1, allele, done] = _lengths(
                starts[first + 1 : last], pairs[first + 1 : last], row, rank, distance, barriers
            )
        done += 1
    return result


@kernel
def lengths_by_pairs(
    alleles: np.ndarray, scored: np.ndarray, rank: np.ndarray, distance: np.ndarray, barriers: np.ndarray
) -> np.ndarray:
    """As `lengths_by_sorting`, but quadratic in haplotypes: missing calls leave no order to sort by."""
    sites, count = alleles.shape
    result = np.empty((2, 2, scored.sum()))
    starts = np.zeros((count, count), np.uint32)
    # For each call that a haplotype may have, the least start of its pair with each other one.
    least = np.empty((2 - ABSENT, count), np.uint32)
    members = np.empty(count, np.uint32)
    tally = np.zeros(sites + 1, np.uint32)
    distinct = np.empty(sites + 1, np.uint32)
    pairs = np.empty(sites + 1, np.uint32)
    done = 0
    for row in range(sites):
        calls = alleles[row]
        for call in range(ABSENT, 2):
            for k in range(count):
                parted = call == ABSENT or calls[k] == ABSENT or (call >= 0 and calls[k] == 1 - call)
                least[call - ABSENT, k] = row + 1 if parted else 0
        for j in range(count):
            own = np.uint32(calls[j] - ABSENT)
            for k in range(j):
                starts[j, k] = max(starts[j, k], least[own, k])
        if not scored[row]:
            continue

        for allele in range(2):
            carriers = 0
            for j in range(count):
                members[carriers] = j
                carriers += calls[j] == allele
            seen = np.uint64(0)
            for first in range(carriers):
                one = members[first]
                for second in range(first):
                    start = starts[one, members[second]]
                    if tally[start] == 0:
                        distinct[seen] = start
                        seen += np.uint64(1)
                    tally[start] += np.uint32(1)
            for k in range(np.int64(seen)):
                pairs[k] = tally[distinct[k]]
                tally[distinct[k]] = 0
            result[0, allele, done], result[1, allele, done] = _lengths(
                distinct[: np.int64(seen)], pairs[: np.int64(seen)], row, rank, distance, barriers
            )
        done += 1
    return result


@kernel
def parting_rows(alleles: np.ndarray, matching: np.ndarray) -> np.ndarray:
    """bool[sites]: the rows at which some pair differs for the first time, going from the first row on.

    `matching` is uint64[haplotypes, words], a bit for each pair that has not yet differed. It is updated.
    """
    count, words = matching.shape
    parting = np.zeros(len(alleles), np.bool_)
    carrying = np.empty((2, words), np.uint64)
    absent = np.empty(words, np.uint64)
    unparted = np.empty(count, np.uint32)
    left = 0
    for j in range(count):
        unparted[left] = j
        left += matching[j].any()
    for row in range(len(alleles)):
        calls = alleles[row]
        carrying[:] = 0
        absent[:] = 0
        for j in unparted[:left]:
            bit = np.uint64(1) << np.uint64(j & 63)
            if calls[j] >= 0:
                carrying[calls[j], j >> 6] |= bit
            elif calls[j] == ABSENT:
                absent[j >> 6] |= bit
        kept = 0
        for j in unparted[:left]:
            ended = ~np.uint64(0) if calls[j] == ABSENT else np.uint64(0)
            called = ~np.uint64(0) if calls[j] >= 0 else np.uint64(0)
            opposite = np.uint32(calls[j] == 0)
            lost = remaining = np.uint64(0)
            for word in range(words):
                differing = matching[j, word] & (ended | absent[word] | (called & carrying[opposite, word]))
                matching[j, word] ^= differing
                lost |= differing
                remaining |= matching[j, word]
            parting[row] |= lost != 0
            unparted[kept] = j
            kept += remaining != 0
        left = kept
        if left == 0:
            break
    return parting


@kernel
def fingerprints(alleles: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """uint64[windows, haplotypes], equal where two have the same calls in the rows between two bounds."""
    result = np.zeros((len(bounds) - 1, alleles.shape[1]), np.uint64)
    for window in range(len(result)):
        hashes = result[window]
        for row in range(bounds[window], bounds[window + 1]):
            for j in range(len(hashes)):
                # Marsaglia's xorshift: one-to-one, so a single difference always shows.
                value = hashes[j] + np.uint64(alleles[row, j] - ABSENT)
                value ^= value << np.uint64(13)
                value ^= value >> np.uint64(7)
                hashes[j] = value ^ (value << np.uint64(17))
    return result
