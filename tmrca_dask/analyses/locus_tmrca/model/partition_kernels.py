"""Pairwise distances and Tang's partition, on distinct haplotypes packed into bits."""

import math

import numpy as np

from tmrca_dask.core.jit import kernel
from tmrca_dask.genotypes.window_kernels import allele_range

SCORE_CUTOFF = 0.2
"""Pairs less probable than this share of the most probable pair never seed the clades."""
REACH_PAIRS = 20

# A site takes three bits: two for the allele, and one that says it was called.
_SITES_PER_WORD = 21
_LOW_BITS = np.uint64(0x1249249249249249)
_ONE, _TWO, _HALF = np.uint64(1), np.uint64(2), np.uint64(32)


@kernel
def partition_loci(
    calls: np.ndarray,
    first_site: np.ndarray,
    last_site: np.ndarray,
    present: np.ndarray,
    rng: np.random.Generator,
    offsets: np.ndarray,
    between: np.ndarray,
    diversity: np.ndarray,
    reach: np.ndarray,
    recombined: np.ndarray,
) -> None:
    """Summarise each locus: rows `first_site` to `last_site` of `calls`, among its `present` haplotypes.

    `between[offsets[i] + k]` gets the number of pairs across the root of locus i that differ at k sites.
    `diversity[i]` gets the mean distance, `reach[i]` the expected largest among `REACH_PAIRS` random pairs,
    and `recombined[i]` the result of the four-gamete test.
    """
    haplotypes = calls.shape[1]
    slots = np.empty(1 << int(math.log2(haplotypes) + 2), np.int32)
    kinds = np.empty(haplotypes, np.int32)
    examples = np.empty(haplotypes, np.int32)
    copies = np.empty(haplotypes, np.int64)
    for locus in range(first_site.size):
        packed, sites = _pack(calls, first_site[locus], last_site[locus])
        count, distinct = _find_distinct(packed, present[locus], slots, kinds, examples, copies)
        if count < 2:
            continue
        distances = _distances(packed, examples, distinct)
        pairs = np.zeros(sites + 1)
        for a in range(distinct):
            pairs[0] += copies[a] * (copies[a] - 1) // 2
            for b in range(a):
                pairs[distances[a, b]] += copies[a] * copies[b]
        largest = sites
        while pairs[largest] == 0:
            largest -= 1
        share = 0.0
        for distance in range(largest):
            share += pairs[distance] / (count * (count - 1) // 2)
            diversity[locus] += 1 - share
            reach[locus] += 1 - share**REACH_PAIRS
        histogram = between[offsets[locus] : offsets[locus + 1]]
        mean = _split(distances, copies, kinds[:count], largest, pairs[largest], rng, histogram)
        distance = _draw_distance(pairs, largest, mean, rng)
        _split(distances, copies, kinds[:count], distance, pairs[distance], rng, histogram)
        recombined[locus] = distinct > 3 and _has_four_gametes(packed, sites, examples, distinct)


@kernel
def _pack(calls: np.ndarray, first: int, last: int) -> tuple[np.ndarray, int]:
    """uint64[words, haplotypes] of the sites that vary, and their number."""
    haplotypes = calls.shape[1]
    packed = np.zeros(((last - first) // _SITES_PER_WORD + 1, haplotypes), np.uint64)
    sites = 0
    for site in range(first, last):
        row = calls[site]
        lowest, highest = allele_range(calls, site)
        if highest <= lowest:
            continue
        word, shift = packed[sites // _SITES_PER_WORD], np.uint64(3 * (sites % _SITES_PER_WORD))
        for haplotype in range(haplotypes):
            word[haplotype] |= np.uint64(row[haplotype] + 4 if row[haplotype] >= 0 else 0) << shift
        sites += 1
    return packed[: sites // _SITES_PER_WORD + 1], sites


@kernel
def _find_distinct(
    packed: np.ndarray,
    present: np.ndarray,
    slots: np.ndarray,
    kinds: np.ndarray,
    examples: np.ndarray,
    copies: np.ndarray,
) -> tuple[int, int]:
    """Fill each haplotype's kind, and each kind's example and copies. Returns the number of both."""
    # Each step can be undone, so equal hashes and equal later words mean an equal first word too.
    hashes = np.zeros(present.size, np.uint64)
    for word in range(len(packed)):
        for haplotype in range(present.size):
            mixed = hashes[haplotype] ^ hashes[haplotype] >> _HALF ^ packed[word, haplotype]
            hashes[haplotype] = mixed * np.uint64(0x9E3779B97F4A7C15)
    slots[:] = -1
    count = distinct = 0
    for haplotype in range(present.size):
        if not present[haplotype]:
            continue
        slot = (hashes[haplotype] >> _HALF) * np.uint64(slots.size) >> _HALF
        while slots[slot] >= 0:
            example = np.uint32(examples[np.uint32(slots[slot])])
            differs, word = hashes[haplotype] != hashes[example], 1
            while word < len(packed) and not differs:
                differs, word = packed[word, haplotype] != packed[word, example], word + 1
            if not differs:
                break
            slot = (slot + _ONE) & np.uint64(slots.size - 1)
        if slots[slot] < 0:
            slots[slot], examples[distinct], copies[distinct] = distinct, haplotype, 0
            distinct += 1
        kinds[count] = slots[slot]
        copies[slots[slot]] += 1
        count += 1
    return count, distinct


@kernel
def _distances(packed: np.ndarray, examples: np.ndarray, distinct: int) -> np.ndarray:
    """Hamming distances between the kinds, over the sites at which both were called."""
    distances = np.zeros((distinct, distinct), np.int32)
    bits = np.empty(distinct, np.uint64)
    for word in range(packed.shape[0]):
        for kind in range(distinct):
            bits[kind] = packed[word, examples[kind]]
        for a in range(distinct):
            row, own = distances[a], bits[a]
            for b in range(distinct):
                unlike = own ^ bits[b]
                row[b] += _count_bits((unlike | unlike >> _ONE) & (own & bits[b]) >> _TWO & _LOW_BITS)
    return distances


@kernel
def _count_bits(bits: np.uint64) -> np.int32:
    """LLVM knows this idiom, and emits one instruction."""
    bits -= bits >> _ONE & np.uint64(0x5555555555555555)
    bits = (bits & np.uint64(0x3333333333333333)) + (bits >> _TWO & np.uint64(0x3333333333333333))
    bits = (bits + (bits >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int32(bits * np.uint64(0x0101010101010101) >> np.uint64(56))


@kernel
def _draw_distance(pairs: np.ndarray, largest: int, mean: float, rng: np.random.Generator) -> int:
    """The distance of a pair drawn in proportion to Poisson(distance; mean), leaving out improbable ones."""
    if mean == 0:
        return 0
    scores = np.empty(largest + 1)
    best, log_probability = -np.inf, 0.0
    for distance in range(largest + 1):
        scores[distance] = log_probability if pairs[distance] else -np.inf
        best = max(best, scores[distance])
        log_probability += math.log(mean / (distance + 1))
    total = 0.0
    for distance in range(largest + 1):
        score = math.exp(scores[distance] - best)
        total += score * pairs[distance] if score >= SCORE_CUTOFF else 0.0
        scores[distance] = total
    target, distance = rng.random() * total, 0
    while scores[distance] <= target:
        distance += 1
    return distance


@kernel
def _draw_pair(distances: np.ndarray, copies: np.ndarray, distance: int, rank: int) -> tuple[int, int]:
    """The kinds of the pair with this rank among those at this distance."""
    for a in range(distances.shape[0]):
        for b in range(a + 1):
            if distances[a, b] == distance:
                rank -= copies[a] * copies[b] if a != b else copies[a] * (copies[a] - 1) // 2
                if rank < 0:
                    return a, b
    return 0, 0


@kernel
def _split(
    distances: np.ndarray,
    copies: np.ndarray,
    kinds: np.ndarray,
    seed_distance: int,
    seed_pairs: float,
    rng: np.random.Generator,
    histogram: np.ndarray,
) -> float:
    """Grow two clades from a random pair at `seed_distance`. Fills their histogram, and returns its mean."""
    distinct, count = distances.shape[0], kinds.size
    seeds = _draw_pair(distances, copies, seed_distance, int(rng.random() * seed_pairs))
    members = np.zeros((2, distinct), np.int64)
    summed = np.zeros((2, distinct), np.int64)
    left, next_check = 0, 6
    for placed in range(count):
        if placed == next_check:
            if _place_the_rest(distances, copies, members, summed, left, placed - left):
                break
            next_check *= 2
        if placed < 2:
            chosen = placed
            while kinds[chosen] != seeds[placed]:
                chosen += 1
        else:
            chosen = placed + int(rng.random() * (count - placed))
        kind = kinds[chosen]
        kinds[chosen], kinds[placed] = kinds[placed], kind
        clade = placed
        if placed >= 2:
            lead = summed[0, kind] * (placed - left) - summed[1, kind] * left
            clade = int(lead > 0) if lead else int(rng.random() < 0.5)
        left += 1 - clade
        members[clade, kind] += 1
        for other in range(distinct):
            summed[clade, other] += distances[kind, other]
    histogram[:] = 0
    total = pairs = 0
    for a in range(distinct):
        for b in range(distinct if members[0, a] else 0):
            across = members[0, a] * members[1, b]
            histogram[distances[a, b]] += across
            total += across * distances[a, b]
            pairs += across
    return total / pairs


@kernel(inline=True)
def _place_the_rest(
    distances: np.ndarray, copies: np.ndarray, members: np.ndarray, summed: np.ndarray, left: int, right: int
) -> bool:
    """Put each waiting haplotype in the clade that is nearer now, if no order of arrival could change that.

    That holds when, for each waiting kind, even the least favourable arrivals leave its mean distances to the
    two clades on their own sides of their present midpoint.
    """
    distinct = distances.shape[0]
    for kind in range(distinct):
        if copies[kind] == members[0, kind] + members[1, kind]:
            continue
        # Mean distances are scaled by 2 * left * right, which keeps them whole.
        midpoint, lead = (
            summed[0, kind] * right + summed[1, kind] * left,
            summed[0, kind] * right - summed[1, kind] * left,
        )
        side = 1 if lead > 0 else -1
        left_margin, right_margin = float(abs(lead)) * left, float(abs(lead)) * right
        for other in range(distinct):
            waiting = float(copies[other] - members[0, other] - members[1, other])
            beyond = side * (2 * left * right * distances[kind, other] - midpoint)
            if summed[0, other] * right > summed[1, other] * left:
                right_margin -= waiting * max(beyond, 0)
            else:
                left_margin -= waiting * max(-beyond, 0)
        if left_margin <= 0 or right_margin <= 0:
            return False
    for kind in range(distinct):
        clade = int(summed[0, kind] * right > summed[1, kind] * left)
        members[clade, kind] = copies[kind] - members[1 - clade, kind]
    return True


@kernel
def _has_four_gametes(packed: np.ndarray, sites: int, examples: np.ndarray, distinct: int) -> bool:
    """Whether two sites show all four combinations, each site split into its lowest allele and the rest."""
    words = (distinct + 63) // 64
    carriers = np.zeros((sites, 2, words), np.uint64)
    for site in range(sites):
        word, shift = packed[site // _SITES_PER_WORD], np.uint64(3 * (site % _SITES_PER_WORD))
        lowest = 7
        for kind in range(distinct):
            code = int(np.int64(word[examples[kind]] >> shift)) & 7
            lowest = min(lowest, code if code else 7)
        for kind in range(distinct):
            code = int(np.int64(word[examples[kind]] >> shift)) & 7
            if code:
                carriers[site, int(code > lowest), kind // 64] |= _ONE << np.uint64(kind % 64)
        for earlier in range(site):
            gametes = 0
            for gamete in range(4):
                for index in range(words):
                    if carriers[site, gamete // 2, index] & carriers[earlier, gamete % 2, index]:
                        gametes += 1
                        break
            if gametes == 4:
                return True
    return False
