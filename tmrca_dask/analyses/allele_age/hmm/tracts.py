"""Sums over breakpoints along candidate ancestral haplotypes, and draws from them.

A candidate ancestor is a path in a tree of alleles. At a node of depth w, `closed[i]` is carrier i's
likelihood summed over all tracts of at most w sites, and `running[i]` that of a tract still running there,
both relative to the carrier having no tract at all. They outgrow a float, so each is a mantissa that shares
an exponent.
"""

from typing import NamedTuple

import numpy as np

from tmrca_dask.core.jit import kernel

# A key is a positive number in 32 bits that sort as it does: its exponent, then 16 bits of its mantissa.
KEY_BITS = 16
DROPPED_BITS = 52 - KEY_BITS
MANTISSA = (1 << 52) - 1
KEY_MANTISSA = MANTISSA >> DROPPED_BITS << DROPPED_BITS
ONE = 1023 << 52
LOG_2 = float(np.log(2))
# Subnormal floats are slow, and a tract this improbable never comes back.
LEAST_RUNNING = 1e-250
# The product of this many mantissas stays finite.
BLOCK = 1000


class Flank(NamedTuple):
    """One side of the selected site, as the kernels take it. Sites run outwards."""

    alleles: np.ndarray
    """int8[sites, carriers]: 0, 1, or negative for no call."""
    gain: np.ndarray
    """float32[sites, carriers]: see `background_gains`."""
    morgans: np.ndarray
    """float64[sites + 1]: the length of a tract that keeps 0, 1, ... sites."""
    mutability: np.ndarray
    """float64[sites + 1]: its mutations per generation."""
    error: np.ndarray
    """float64[sites]: the probability of a mismatch, or 0 where a mismatch is a mutation."""
    log_prior: np.ndarray
    """float64[sites, 2]: of the ancestor's allele."""
    mutation_rate: float


class Tree(NamedTuple):
    """Candidate ancestors. Node 0 is the root, of depth 0, and parents come before their children."""

    parent: np.ndarray
    depth: np.ndarray
    allele: np.ndarray


@kernel
def site_factors(flank: Flank, generations: float) -> np.ndarray:
    """Rows, by depth: no event since the last site; the price of a mismatch; a break before the next."""
    sites = len(flank.error)
    factors = np.ones((3, sites + 1))
    mutation = np.expm1(generations * flank.mutation_rate)
    for j in range(sites):
        gap = generations * (flank.morgans[j + 1] - flank.morgans[j])
        factors[0, j + 1] = np.exp(-gap - generations * (flank.mutability[j + 1] - flank.mutability[j]))
        factors[1, j + 1] = flank.error[j] if flank.error[j] > 0 else mutation
        factors[2, j] = -np.expm1(-gap)
    return factors


@kernel(reassociate=True)
def advance(
    alleles: np.ndarray, gain: np.ndarray, factors: np.ndarray, depth: int, allele: int, state: np.ndarray
) -> float:
    """Move `state` (rows: running, closed, exponent) on to a node, and return the log product of `closed`.

    The product is of the numbers that the keys stand for, so that draws from keys agree with it.
    """
    count = state.shape[1]
    if depth == 0:
        for i in range(count):
            state[0, i], state[1, i], state[2, i] = 1.0, 0.0, 0.0
    else:
        site, other = np.uint64(depth - 1), np.int8(1 - allele)
        matched, mismatched = factors[0, depth], factors[0, depth] * factors[1, depth]
        for i in range(count):
            factor = mismatched if alleles[site, i] == other else matched
            state[0, i] = max(state[0, i] * gain[site, i] * factor, LEAST_RUNNING)
    breaking = factors[2, depth]
    log_product = 0.0
    for start in range(0, count, BLOCK):
        product, exponents = 1.0, 0.0
        for i in range(np.uint64(start), np.uint64(min(start + BLOCK, count))):
            bits = np.float64(state[1, i] + state[0, i] * breaking).view(np.int64)
            state[0, i] *= np.int64(2 * ONE - (bits & ~MANTISSA)).view(np.float64)
            state[1, i] = np.int64(bits & MANTISSA | ONE).view(np.float64)
            state[2, i] += np.int32((bits >> 52) - 1023)
            product *= np.int64(bits & KEY_MANTISSA | ONE).view(np.float64)
            exponents += state[2, i]
        log_product += np.log(product) + LOG_2 * exponents
    return log_product


@kernel
def tabulate(
    flank: Flank, tree: Tree, factors: np.ndarray, keys: np.ndarray, mutations: np.ndarray
) -> np.ndarray:
    """Fill keys[node, carrier] with `closed`, and mutations[node, carrier] with the count so far.

    Returns each node's log likelihood: of its ancestor, with every tract ending at or before it.
    """
    alleles, gain, error = flank.alleles, flank.gain, flank.error
    nodes, count = len(tree.parent), alleles.shape[1]
    slot = np.full(nodes, -1)
    forks = 0
    for node in range(1, nodes):
        if tree.parent[node] != node - 1:
            slot[tree.parent[node]] = forks
            forks += 1
    saved = np.empty((forks, 3, count))
    state = np.empty((3, count))
    log_likelihood = np.empty(nodes)
    for node in range(nodes):
        parent, depth, allele = tree.parent[node], tree.depth[node], tree.allele[node]
        if node and parent != node - 1:
            copy_state(saved[slot[parent]], state)
        log_likelihood[node] = advance(alleles, gain, factors, depth, allele, state)
        if slot[node] >= 0:
            copy_state(state, saved[slot[node]])
        for i in range(count):
            mantissa = np.int32((np.float64(state[1, i]).view(np.int64) & MANTISSA) >> DROPPED_BITS)
            keys[node, i] = (np.int32(state[2, i]) << KEY_BITS) + mantissa
        if node == 0:
            for i in range(count):
                mutations[0, i] = 0
        else:
            mutant = np.int8(1 - allele if error[depth - 1] == 0 else 2)
            for i in range(count):
                mutations[node, i] = mutations[parent, i] + (alleles[depth - 1, i] == mutant)
    return log_likelihood


@kernel
def copy_state(source: np.ndarray, target: np.ndarray) -> None:
    for row in range(3):
        for i in range(source.shape[1]):
            target[row, i] = source[row, i]


@kernel
def draw_tracts(
    flank: Flank,
    keys: np.ndarray,
    mutations: np.ndarray,
    path: np.ndarray,
    generations: float,
    breaking: np.ndarray,
    rng: np.random.Generator,
    kept: np.ndarray,
) -> tuple[int, int, float]:
    """Draw the sites that each carrier keeps, along the nodes in `path`. path[-1] is its depth.

    Returns all that t depends on: the breaks, the mutations, and the events expected in one generation.
    Each break is given a place between its two sites, which makes the likelihood t^breaks exp(-t length).
    """
    morgans, mutability = flank.morgans, flank.mutability
    count, sites = keys.shape[1], len(flank.error)
    target = np.empty(count, np.int32)
    place = np.empty(count)
    depth = path[-1]
    last = path[depth]
    for i in range(count):
        # One random number has bits enough for both the gap and the place in it.
        scaled = rng.random() * (1 << 26)
        place[i] = scaled - np.floor(scaled)
        key = np.int64(keys[last, i])
        mantissa = np.int64((key << DROPPED_BITS) & MANTISSA | ONE).view(np.float64)
        bits = np.float64(mantissa * (np.floor(scaled) + 0.5) * 2.0**-26).view(np.int64)
        target[i] = (key >> KEY_BITS << KEY_BITS) + ((bits - ONE) >> DROPPED_BITS)
        kept[i] = 0
    # All the carriers' binary searches advance together, so that their memory reads overlap.
    span = depth + 1
    while span > 1:
        half = span // 2
        for i in range(count):
            node = np.uint32(path[np.uint32(kept[i] + half - 1)])
            kept[i] += half * (keys[node, i] <= target[i])
        span -= half
    breaks = mutated = 0
    exposure = excess = 0.0
    for i in range(count):
        w = np.uint32(kept[i])
        mutated += mutations[np.uint32(path[w]), i]
        exposure += morgans[w] + mutability[w]
        if w < sites:
            breaks += 1
            u = place[i] * breaking[w]
            excess += u * (1 + u * (1 / 2 + u * (1 / 3 + u / 4))) if u < 0.02 else -np.log1p(-u)
    return breaks, mutated, exposure + excess / generations


@kernel
def lead_of_ones(alleles: np.ndarray, site: int, kept: np.ndarray) -> int:
    """Among the tracts that cover a site, those with allele 1 less those with allele 0."""
    lead = np.int32(0)
    for i in range(len(kept)):
        vote = np.int32(alleles[site, i] == 1) - np.int32(alleles[site, i] == 0)
        lead = np.int32(lead + (np.int32(vote) if kept[i] > np.int32(site) else np.int32(0)))
    return lead
