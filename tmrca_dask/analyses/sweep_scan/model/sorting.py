"""Haplotypes sorted by their reversed prefixes: Durbin's positional Burrows-Wheeler transform.

Every kernel looks leftwards, in time that is linear in haplotypes. `order` lists them as sorted, and
`starts[k]` is the first row of the match between `order[k]` and `order[k - 1]`. Any two haplotypes match
from the latest start among the neighbours that lie between them.
"""

import numpy as np

from tmrca_dask.analyses.sweep_scan.model.sites import UNPHASED
from tmrca_dask.core.jit import kernel
from tmrca_dask.genotypes.window import ABSENT, MISSING

MIN_EHH = 0.05
"""iHH is integrated until no more than this share of pairs still match."""
_PHASING_ROUNDS = 3
_PHASING_NEIGHBOURS = 2


@kernel(allocates=False)
def _advance(
    calls: np.ndarray, row: int, order: np.ndarray, starts: np.ndarray, spare: np.ndarray
) -> tuple[np.int64, np.int64]:
    """Sort by one more row, with no MISSING call. Returns the zeros and the ones, which come first.

    UNPHASED is a third allele. ABSENT matches nothing, because there the chromosome has ended.
    """
    zeros = ones = others = np.uint64(0)
    zero_start = one_start = other_start = parted = np.uint32(row + 1)
    for place in range(len(order)):
        haplotype, start = order[place], starts[place]
        zero_start, one_start = max(zero_start, start), max(one_start, start)
        other_start = max(other_start, start)
        call = calls[haplotype]
        if call == 0:
            order[zeros], starts[zeros] = haplotype, zero_start
            zero_start = np.uint32(0)
            zeros += np.uint64(1)
        elif call == 1:
            spare[0, ones], spare[1, ones] = haplotype, one_start
            one_start = np.uint32(0)
            ones += np.uint64(1)
        else:
            spare[2, others], spare[3, others] = haplotype, parted if call == ABSENT else other_start
            other_start = parted if call == ABSENT else np.uint32(0)
            others += np.uint64(1)
    for place in range(np.int64(ones)):
        order[zeros + np.uint64(place)] = spare[0, place]
        starts[zeros + np.uint64(place)] = spare[1, place]
    for place in range(np.int64(others)):
        order[zeros + ones + np.uint64(place)] = spare[2, place]
        starts[zeros + ones + np.uint64(place)] = spare[3, place]
    return np.int64(zeros), np.int64(ones)


@kernel(allocates=False)
def _impute(calls: np.ndarray, order: np.ndarray, starts: np.ndarray, filled: np.ndarray) -> None:
    """Give each MISSING call that of the called haplotype that has matched its own for longest."""
    count, never = len(order), np.uint32(2**32 - 1)
    for haplotype in range(count):
        filled[haplotype] = calls[haplotype]
    first = 0
    while first < count:
        if calls[order[np.uint32(first)]] != MISSING:
            first += 1
            continue
        last = first
        while last < count and calls[order[last]] == MISSING:
            last += 1
        # The run is cut where its neighbours match least. Each part copies the call at its own end.
        cut, latest = first, np.uint32(0)
        for place in range(first, last + 1):
            start = never if place in (0, count) else starts[place]
            if start >= latest:
                cut, latest = place, start
        for place in range(first, last):
            donor = first - 1 if place < cut else last
            filled[order[place]] = max(calls[order[donor]], 0) if 0 <= donor < count else 0
        first = last


@kernel(allocates=False)
def _count_pairs(starts: np.ndarray, pairs: np.ndarray, sizes: np.ndarray, earlier: np.ndarray) -> None:
    """For each neighbour but the first: the pairs whose start is its own, and the haplotypes they span."""
    top, count = 0, len(starts)
    for place in range(1, count + 1):
        while top > 0 and (place == count or starts[np.uint32(top)] <= starts[np.uint32(place)]):
            below = earlier[np.uint32(top)]
            pairs[np.uint32(top)], sizes[np.uint32(top)] = (top - below) * (place - top), place - below
            top = below
        if place < count:
            earlier[np.uint32(place)] = top
            top = place


@kernel(reassociate=True, allocates=False)
def _lengths(starts: np.ndarray, pairs: np.ndarray, row: int, totals: np.ndarray) -> tuple[float, float]:
    """iHH and the mean number of shared sites at `row`, where `pairs[k]` pairs start at `starts[k]`.

    By the trapezoid rule, a pair adds the distance to the middle of the gap before its start. The pairs
    that outlast the cutoff add the distance to the site at which it was reached.
    """
    rank, distance, barriers = totals[0], totals[1], totals[2]
    total, shared = 0, 0.0
    for k in range(len(starts)):
        total += pairs[k]
        shared += pairs[k] * (rank[row] + 1 - rank[starts[k]])
    if total == 0:
        return np.nan, np.nan

    cutoff, above = 0, row + 2
    while above - cutoff > 1:
        middle = np.uint32((cutoff + above) // 2)
        lasting = 0
        for k in range(len(starts)):
            lasting += pairs[k] * (starts[k] < middle)
        if lasting / total <= MIN_EHH:
            cutoff = int(middle)
        else:
            above = int(middle)
    if cutoff == 0 or barriers[cutoff - 1] != barriers[row]:
        return np.nan, shared / total

    area = 0.0
    for k in range(len(starts)):
        start = int(starts[k])
        ends = distance[np.uint32(max(start, cutoff - 1))] + distance[np.uint32(max(start, cutoff) - 1)]
        area += pairs[k] * (start <= row) * (distance[row] - ends / 2)
    return area / total, shared / total


@kernel
def shared_lengths(
    alleles: np.ndarray,
    scored: np.ndarray,
    order: np.ndarray,
    starts: np.ndarray,
    totals: np.ndarray,
    by_allele: bool,
) -> np.ndarray:
    """float64[2, 2, scored sites]: iHH, then mean shared sites, of each allele or else (twice) of everyone.

    `totals` is [sites, distance or barriers so far; rows]. It ends with the rows of `alleles` and one more.
    `order` and `starts` are those before them, and are updated. A haplotype counts only where it is called.
    """
    count = len(order)
    result = np.empty((2, 2, scored.sum()))
    spare, filled = np.empty((4, count), np.uint32), np.empty(count, np.int8)
    pairs, sizes, earlier = np.empty(count, np.int64), np.empty(count, np.int64), np.empty(count, np.int64)
    done = 0
    for index in range(len(alleles)):
        row, calls = totals.shape[1] - 1 - len(alleles) + index, alleles[index]
        gapped = False
        for haplotype in range(count):
            gapped |= calls[haplotype] == MISSING
        if gapped:
            _impute(calls, order, starts, filled)
        zeros, ones = _advance(filled if gapped else calls, row, order, starts, spare)
        if not scored[index]:
            continue
        for allele in range(1 + by_allele):
            first, last = (0, count) if not by_allele else (zeros, zeros + ones) if allele else (0, zeros)
            own = starts[first:last]
            if gapped or not by_allele:
                own, kept, start = spare[0], 0, np.uint32(0)
                for place in range(first, last):
                    start = max(start, starts[place])
                    if calls[order[place]] >= 0:
                        own[kept], start = start, np.uint32(0)
                        kept += 1
                own = own[:kept]
            _count_pairs(own, pairs, sizes, earlier)
            lengths = _lengths(own[1:], pairs[1 : len(own)], row, totals)
            for column in range(allele, 2):
                result[0, column, done], result[1, column, done] = lengths
        done += 1
    return result


@kernel
def reaches(
    alleles: np.ndarray,
    behind: np.ndarray,
    stops: np.ndarray,
    limits: np.ndarray,
    at: np.ndarray,
    furthest: np.ndarray,
    groups: np.ndarray,
) -> np.ndarray:
    """float32[places, sites or distance, groups + 1]: how far leftwards haplotypes match from some places.

    For each size in `groups`, the longest match of that many haplotypes. Last, that of a typical pair: the
    square of the pairs' mean root. Place i lies at the distance `at[i]`, after `stops[i]` rows, and looks no
    further than row `limits[i]` and the distance `furthest[i]`. A match from row r reaches `behind[r]`.
    """
    count = alleles.shape[1]
    result = np.zeros((len(stops), 2, len(groups) + 1), np.float32)
    order, starts = np.arange(count).astype(np.uint32), np.zeros(count, np.uint32)
    spare, earliest = np.empty((4, count), np.uint32), np.empty(count + 2, np.int64)
    pairs, sizes, earlier = np.empty(count, np.int64), np.empty(count, np.int64), np.empty(count, np.int64)
    row = 0
    for index, stop in enumerate(stops):
        while row < stop:
            _advance(alleles[row], row, order, starts, spare)
            row += 1
        _count_pairs(starts, pairs, sizes, earlier)
        earliest[:] = stop
        site_roots = distance_roots = 0.0
        for place in range(1, count):
            start = max(np.int64(starts[place]), limits[index])
            earliest[sizes[place]] = min(earliest[sizes[place]], start)
            site_roots += pairs[place] * np.sqrt(stop - start)
            distance_roots += pairs[place] * np.sqrt(
                max(at[index] - max(behind[start], furthest[index]), 0.0)
            )
        for size in range(count, 1, -1):
            earliest[size] = min(earliest[size], earliest[size + 1])
        for group, size in enumerate(groups):
            result[index, 0, group] = stop - earliest[size]
            result[index, 1, group] = max(at[index] - max(behind[earliest[size]], furthest[index]), 0.0)
        total = count * (count - 1) / 2
        result[index, 0, -1], result[index, 1, -1] = (site_roots / total) ** 2, (distance_roots / total) ** 2
    return result


@kernel
def completed(alleles: np.ndarray, sorted_by: np.ndarray) -> np.ndarray:
    """Haplotypes of 0 and 1 alone: heterozygotes are phased, and other calls imputed, to prolong matches.

    Each haplotype's sorted neighbours vote, by the length of their match. Those that are themselves in doubt
    vote by their own neighbours' votes. Only the rows `sorted_by` end matches. It is rough where haplotypes
    are short, and good where many share a long one, as in a sweep. UNPHASED columns must come in pairs.
    """
    count = alleles.shape[1]
    result = alleles.copy()
    order, starts = np.arange(count).astype(np.uint32), np.zeros(count, np.uint32)
    spare, place_of = np.empty((4, count), np.uint32), np.arange(count)
    belief, doubtful = np.zeros(count + 1, np.float32), np.empty(count, np.int64)
    voters = np.empty((count, 2 * _PHASING_NEIGHBOURS), np.uint32)
    weights = np.empty((count, 2 * _PHASING_NEIGHBOURS), np.float32)
    row = 0
    for index in range(len(alleles)):
        calls, doubts, lean = result[index], 0, np.float32(0)
        for haplotype in range(count):
            call = calls[haplotype]
            belief[haplotype] = np.float32((call == 1) - (call == 0))
            lean += belief[haplotype]
            doubtful[doubts] = haplotype
            doubts += call < 0 or call == UNPHASED
        for k in range(doubts):
            place = place_of[doubtful[k]]
            above = below = np.uint32(0)
            for step in range(_PHASING_NEIGHBOURS):
                up, down = place - step - 1, place + step + 1
                above = max(above, starts[up + 1]) if up >= 0 else np.uint32(row)
                below = max(below, starts[down]) if down < count else np.uint32(row)
                voters[k, 2 * step] = order[up] if up >= 0 else count
                voters[k, 2 * step + 1] = order[down] if down < count else count
                weights[k, 2 * step], weights[k, 2 * step + 1] = row - above, row - below
        for _ in range(_PHASING_ROUNDS):
            k = 0
            while k < doubts:
                haplotype = doubtful[k]
                paired = calls[haplotype] == UNPHASED
                vote, weight = np.float32(0) if paired else lean / count, np.float32(1)
                for side in range(1 + paired):
                    for voter in range(2 * _PHASING_NEIGHBOURS):
                        vote += (1 - 2 * side) * weights[k + side, voter] * belief[voters[k + side, voter]]
                        weight += weights[k + side, voter]
                belief[haplotype] = vote / (abs(vote) + np.float32(0.3) * weight)
                if paired:
                    belief[haplotype + 1] = -belief[haplotype]
                k += 1 + paired
        k = 0
        while k < doubts:
            haplotype = doubtful[k]
            paired = calls[haplotype] == UNPHASED
            calls[haplotype] = belief[haplotype] > 0
            if paired:
                calls[haplotype + 1] = 1 - calls[haplotype]
            k += 1 + paired
        if sorted_by[index]:
            _advance(calls, row, order, starts, spare)
            row += 1
            for place in range(count):
                place_of[order[place]] = place
    return result


@kernel
def add_fingerprints(alleles: np.ndarray, hashes: np.ndarray) -> None:
    """Update uint64[haplotypes], so that two are equal where their haplotypes' calls have been."""
    for row in range(len(alleles)):
        for j in range(len(hashes)):
            # Marsaglia's xorshift: one-to-one, so a single difference always shows.
            value = hashes[j] + np.uint64(alleles[row, j] - ABSENT)
            value ^= value << np.uint64(13)
            value ^= value >> np.uint64(7)
            hashes[j] = value ^ (value << np.uint64(17))
