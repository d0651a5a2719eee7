"""Sums over breakpoints along candidate ancestral haplotypes, and draws from them.

A candidate ancestor is a path in a tree of alleles. At a node of depth w, `closed[i]` is carrier i's
likelihood summed over all tracts of at most w sites, and `running[i]` that of a tract still running there,
both relative to the carrier having no tract at all. They outgrow a float, so the two share a scale.
"""

from typing import NamedTuple

import numpy as np

from tmrca_dask.core.jit import kernel

# A key is a positive number in 32 bits that sort as it does: its exponent, then 16 bits of its mantissa.
KEY_BITS = 16
# A lower key has overflowed, which takes a tract that gains over 22,000 nats.
LEAST_KEY = -(1 << 30)
DROPPED_BITS = 52 - KEY_BITS
MANTISSA = (1 << 52) - 1
ONE = 1023 << 52
LOG_2 = float(np.log(2))
# Subnormal floats are slow, and a tract this improbable never comes back.
LEAST_RUNNING = 1e-250
# The product of this many mantissas stays finite.
BLOCK = 1000
# No run of this many sites can overflow a float.
RESCALE_SITES = 8
NO_HINT = -1


class StarFlank(NamedTuple):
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
    hint: np.ndarray
    """int8[sites]: an allele for the search to try first, or NO_HINT. It leaves the model as it is."""


class Tree(NamedTuple):
    """Candidate ancestors. Node 0 is the root, of depth 0, and parents come before their children."""

    parent: np.ndarray
    depth: np.ndarray
    allele: np.ndarray


class TractTable(NamedTuple):
    """The sums along a tree, at one value of t."""

    tree: Tree
    generations: float
    factors: np.ndarray
    """float64[3, sites + 1], by depth: no event since the last site; a mismatch; a break before the next."""
    keys: np.ndarray
    """int32[nodes, carriers]: `closed`."""
    mutations: np.ndarray
    """uint16[nodes, carriers]: on a tract that ends at the node."""


@kernel
def empty_tree(nodes: int) -> Tree:
    return Tree(np.zeros(nodes, np.int32), np.zeros(nodes, np.int32), np.zeros(nodes, np.int8))


@kernel
def empty_table(flank: StarFlank, tree: Tree, generations: float) -> TractTable:
    sites, count = flank.alleles.shape
    factors = np.empty((3, sites + 1))
    factors[0, 0] = factors[1, 0] = factors[2, sites] = 1.0
    mutation = np.expm1(generations * flank.mutation_rate)
    for j in range(sites):
        gap = generations * (flank.morgans[j + 1] - flank.morgans[j])
        factors[0, j + 1] = np.exp(-gap - generations * (flank.mutability[j + 1] - flank.mutability[j]))
        factors[1, j + 1] = flank.error[j] if flank.error[j] > 0 else mutation
        factors[2, j] = -np.expm1(-gap)
    shape = (len(tree.parent), count)
    return TractTable(tree, generations, factors, np.empty(shape, np.int32), np.empty(shape, np.uint16))


@kernel(inline=True)
def _key(value: float) -> np.signedinteger:
    return (np.float64(value).view(np.int64) >> DROPPED_BITS) - (ONE >> DROPPED_BITS)


@kernel(allocates=False)
def advance(flank: StarFlank, table: TractTable, node: int, state: np.ndarray) -> None:
    """Move `state` on from a node's parent, and fill the node's row. State: running, closed, scale."""
    alleles, gain, keys, mutations = flank.alleles, flank.gain, table.keys, table.mutations
    count, row, depth = state.shape[1], np.uint64(node), table.tree.depth[node]
    breaking = table.factors[2, depth]
    if node == 0:
        for i in range(count):
            state[0, i], state[1, i], state[2, i] = 1.0, breaking, 0.0
            keys[0, i], mutations[0, i] = _key(breaking), 0
        return
    if depth % RESCALE_SITES == 0:
        for i in range(count):
            exponent = np.float64(state[1, i]).view(np.int64) & ~MANTISSA
            scale = np.int64(2 * ONE - exponent).view(np.float64)
            state[0, i] *= scale
            state[1, i] *= scale
            state[2, i] += np.int32((exponent - ONE) >> DROPPED_BITS)
    site, other = np.uint64(depth - 1), np.int8(1 - table.tree.allele[node])
    matched = table.factors[0, depth]
    mismatched = matched * table.factors[1, depth]
    for i in range(count):
        running = state[0, i] * gain[site, i] * (mismatched if alleles[site, i] == other else matched)
        closed = state[1, i] + running * breaking
        state[0, i], state[1, i] = running if running > LEAST_RUNNING else LEAST_RUNNING, closed
        keys[row, i] = np.int32(_key(closed)) + np.int32(state[2, i])
    parent, mutant = np.uint64(table.tree.parent[node]), other if flank.error[site] == 0 else np.int8(2)
    for i in range(count):
        mutations[row, i] = mutations[parent, i] + np.uint16(alleles[site, i] == mutant)


@kernel(reassociate=True, allocates=False)
def log_likelihood(keys: np.ndarray, node: int) -> float:
    """Of a node's ancestor, with every tract ending at or before the node."""
    count, total, start = keys.shape[1], 0.0, 0
    while start < count:
        product, exponents = 1.0, np.int32(0)
        for i in range(np.uint64(start), np.uint64(min(start + BLOCK, count))):
            key = keys[np.uint64(node), i]
            product *= 1 + np.int32(key & ((1 << KEY_BITS) - 1)) * 2.0**-KEY_BITS
            exponents = np.int32(exponents + (key >> KEY_BITS))
        total += np.log(product) + LOG_2 * exponents
        start += BLOCK
    return total


@kernel
def tabulate(flank: StarFlank, tree: Tree, generations: float) -> TractTable:
    table = empty_table(flank, tree, generations)
    nodes, count = table.keys.shape
    slot, forks = np.zeros(nodes, np.int32), 0
    for node in range(1, nodes):
        if tree.parent[node] != node - 1:
            forks += 1
            slot[tree.parent[node]] = forks
    saved, state = np.empty((forks + 1, 3, count)), np.empty((3, count))
    for node in range(nodes):
        if node and tree.parent[node] != node - 1:
            copy_state(saved[slot[tree.parent[node]]], state)
        advance(flank, table, node, state)
        if slot[node]:
            copy_state(state, saved[slot[node]])
    return table


@kernel(allocates=False)
def copy_state(source: np.ndarray, target: np.ndarray) -> None:
    for row in range(3):
        for i in range(source.shape[1]):
            target[row, i] = source[row, i]


@kernel(allocates=False)
def lay_path(tree: Tree, node: int, path: np.ndarray) -> None:
    """Make path[depth] the ancestors of `node`, and path[-1] its depth. `path` starts as zeros."""
    laid, path[-1] = path[-1], tree.depth[node]
    while tree.depth[node] > laid or path[tree.depth[node]] != node:
        path[tree.depth[node]] = node
        node = tree.parent[node]


@kernel(allocates=False)
def draw_tracts(
    flank: StarFlank, table: TractTable, path: np.ndarray, rng: np.random.Generator, scratch: np.ndarray
) -> tuple[float, float, float]:
    """Draw the sites that each carrier keeps along a path, into row 0 of int32[3, carriers] `scratch`.

    Returns all that t depends on: the breaks, the mutations, and the events expected in one generation.
    Each break is given a place between its two sites, which makes the likelihood t^breaks exp(-t length).
    """
    keys, count, depth = table.keys, scratch.shape[1], path[-1]
    kept, target, place = scratch[0], scratch[1], scratch[2]
    for i in range(count):
        # One random number has bits enough for both the gap and the place in it.
        bits = np.int64(rng.random() * 2.0**53)
        target[i], place[i] = bits >> 23, bits & ((1 << 23) - 1)
    last = np.uint64(path[depth])
    for i in range(count):
        fraction = keys[last, i] & ((1 << KEY_BITS) - 1)
        share = (1 + fraction * 2.0**-KEY_BITS) * (target[i] + 0.5) * 2.0**-30
        target[i], kept[i] = keys[last, i] - fraction + _key(share), 0
    # All the carriers' binary searches advance together, so that their memory reads overlap.
    span = depth + 1
    while span > 1:
        half = span // 2
        ahead = path[half - 1 :]
        for i in range(count):
            kept[i] += half & -np.int32(keys[np.uint32(ahead[np.uint32(kept[i])]), i] <= target[i])
        span -= half
    breaks = mutations = 0
    exposure = excess = 0.0
    for i in range(count):
        w = np.uint32(kept[i])
        mutations += table.mutations[np.uint32(path[w]), i]
        exposure += flank.morgans[w] + flank.mutability[w]
        is_broken = w < len(flank.error)
        breaks += int(is_broken)
        u = is_broken * (place[i] + 0.5) * 2.0**-23 * table.factors[2, w]
        excess += u * (1 + u * (1 / 2 + u * (1 / 3 + u / 4))) if u < 0.02 else -np.log1p(-u)
    return float(breaks), float(mutations), exposure + excess / table.generations


@kernel(allocates=False)
def lead_of_ones(alleles: np.ndarray, site: int, kept: np.ndarray) -> int:
    """Among the tracts that cover a site, those with allele 1 less those with allele 0."""
    lead = np.int32(0)
    for i in range(len(kept)):
        vote = np.int32(alleles[site, i] == 1) - np.int32(alleles[site, i] == 0)
        lead = np.int32(lead + (np.int32(vote) if kept[i] > np.int32(site) else np.int32(0)))
    return int(lead)
