"""Finds the ancestral haplotypes that hold nearly all of the posterior.

Far from the selected site the ancestor can follow one clade of carriers or another, and no small step leads
between them. So follow the majority outwards, then try each sizeable minority the same way, and so on from
every path that comes close to the best. The thresholds here affect the sampler's speed, never its target.
"""

import numpy as np

from tmrca_dask.analyses.allele_age.hmm.tracts import Flank, Tree, advance, copy_state, site_factors
from tmrca_dask.core.jit import kernel

# A minority is tried as a clade if it has this many running tracts, and this share of the majority's.
CLADE_TRACTS = 1.5
CLADE_SHARE = 0.25
# A smaller one is tried if it starts within this many nats of the best node.
TWIG_NATS = 7.0
# A path ends when it has fallen this far from its own peak, less what its running tracts may yet gain.
FALL_NATS = 10.0
NATS_PER_TRACT = 2.0
# Paths that peak this close to the best are branched from, and nodes this close are kept.
BRANCH_NATS = 30.0
KEEP_NATS = 12.0
# A path that is far behind, and has repeated the best one for this many sites, cannot overtake it.
REJOINED_SITES = 48
MOST_WAITING = 256


@kernel(reassociate=True)
def _votes(alleles: np.ndarray, site: int, state: np.ndarray) -> tuple[float, float, float]:
    """Roughly how many tracts are running, and how many of them have allele 0 and 1 at the next site."""
    running = zeros = ones = 0.0
    for i in range(state.shape[1]):
        weight = state[0, i] if state[0, i] < 1 else 1.0
        running += weight
        zeros += weight if alleles[site, i] == 0 else 0.0
        ones += weight if alleles[site, i] == 1 else 0.0
    return running, zeros, ones


@kernel
def _promise(running: float) -> float:
    """The nats that so many running tracts may yet gain."""
    return NATS_PER_TRACT * running + (np.log(running) if running < 1 else 0.0)


@kernel
def _follow(
    flank: Flank,
    factors: np.ndarray,
    tree: Tree,
    scores: np.ndarray,
    first: int,
    state: np.ndarray,
    leader: np.ndarray,
) -> tuple[int, int]:
    """Grow a path by majority from node `first`, which is set up. Returns its end and its best node.

    Rows of `scores`: log prior; log posterior of all tracts that end by the node; log posterior of those whose
    longest ends at it; the votes for and against its child; the tracts that could run on through the other
    allele. `leader` is the best path's node at each depth.
    """
    alleles, gain, log_prior = flank.alleles, flank.gain, flank.log_prior
    node = best = first
    peak, repeated = -np.inf, 0
    while True:
        parent, depth, allele = tree.parent[node], tree.depth[node], tree.allele[node]
        step = log_prior[depth - 1, allele] if node else 0.0
        scores[0, node] = scores[0, parent] + step if node else 0.0
        score = scores[0, node] + advance(alleles, gain, factors, depth, allele, state)
        growth = score - scores[1, parent] - step if node else 1.0
        scores[1, node] = score
        scores[2, node] = score + np.log(min(max(growth, 1e-30), 1.0))
        if scores[2, node] > scores[2, best]:
            best = node
        peak = max(peak, score)
        if depth == len(alleles) or node + 1 == len(tree.parent):
            break
        running, zeros, ones = _votes(alleles, depth, state)
        majority = 1 if ones + 1e-6 * log_prior[depth, 1] > zeros + 1e-6 * log_prior[depth, 0] else 0
        if score + _promise(running) < peak - FALL_NATS:
            break
        rival = leader[depth]
        repeated = repeated + 1 if rival > 0 and tree.allele[rival] == allele else 0
        if repeated >= REJOINED_SITES and score < scores[1, rival] - BRANCH_NATS:
            break
        scores[3, node], scores[4, node] = (ones, zeros) if majority else (zeros, ones)
        scores[5, node] = max(running - scores[3, node], running * factors[1, depth + 1])
        node += 1
        tree.parent[node], tree.depth[node], tree.allele[node] = node - 1, depth + 1, majority
    return node + 1, best


@kernel
def search(flank: Flank, generations: float, clades: bool, twigs: bool) -> tuple[Tree, int]:
    """The tree of plausible ancestors at this t, and its best node.

    With neither `clades` nor `twigs`, it is the majority's path alone. Twigs are the short side branches
    along which the last few tracts may run on.
    """
    alleles, gain, log_prior = flank.alleles, flank.gain, flank.log_prior
    sites, count = alleles.shape
    factors = site_factors(flank, generations)
    capacity = 6 * sites + 4096
    tree = Tree(np.zeros(capacity, np.int32), np.zeros(capacity, np.int32), np.zeros(capacity, np.int8))
    scores = np.empty((6, capacity))
    leader = np.zeros(sites + 1, np.int32)
    state, trial = np.empty((3, count)), np.empty((3, count))
    size, best = _follow(flank, factors, tree, scores, np.int64(0), trial, leader)
    _trace(tree, size - 1, leader)
    # Paths yet to be branched from: their first node, end and best node, and the state at their parent.
    paths, starts = np.empty((MOST_WAITING, 3), np.int64), np.empty((MOST_WAITING, 3, count))
    paths[0, 0], paths[0, 1], paths[0, 2] = 0, size, best
    waiting = 1 if clades or twigs else 0
    # Bounds the search to a multiple of one pass over the flank.
    budget = 40 * sites + 20_000
    while waiting:
        chosen = 0
        for index in range(waiting):
            if scores[2, paths[index, 2]] > scores[2, paths[chosen, 2]]:
                chosen = index
        if scores[2, paths[chosen, 2]] < scores[2, best] - BRANCH_NATS:
            break
        first, end = paths[chosen, 0], paths[chosen, 1]
        copy_state(starts[chosen], state)
        waiting -= 1
        copy_state(starts[waiting], starts[chosen])
        for column in range(3):
            paths[chosen, column] = paths[waiting, column]
        reached = first
        for node in range(first, end - 1):
            depth, other = tree.depth[node], 1 - tree.allele[node + 1]
            majority, minority = scores[3, node], scores[4, node]
            behind = scores[2, best] - scores[1, node] - log_prior[depth, other]
            is_clade = clades and behind < np.inf and minority >= max(CLADE_TRACTS, CLADE_SHARE * majority)
            is_twig = twigs and behind < TWIG_NATS + _promise(scores[5, node])
            if not (is_clade or is_twig) or size == capacity or budget < 0:
                continue
            while reached <= node:
                advance(alleles, gain, factors, tree.depth[reached], tree.allele[reached], state)
                reached += 1
            tree.parent[size], tree.depth[size], tree.allele[size] = node, depth + 1, other
            copy_state(state, trial)
            stop, top = _follow(flank, factors, tree, scores, size, trial, leader)
            budget -= stop - size
            if scores[2, top] > scores[2, best]:
                best = top
                _trace(tree, stop - 1, leader)
            if scores[2, top] > scores[2, best] - (BRANCH_NATS if is_clade else KEEP_NATS):
                if waiting < MOST_WAITING:
                    paths[waiting, 0], paths[waiting, 1], paths[waiting, 2] = size, stop, top
                    copy_state(state, starts[waiting])
                    waiting += 1
                size = stop
    return _prune(tree, scores[2], size, best)


@kernel
def _trace(tree: Tree, node: int, path: np.ndarray) -> None:
    path.fill(0)
    while node:
        path[tree.depth[node]] = node
        node = tree.parent[node]


@kernel
def _prune(tree: Tree, score: np.ndarray, size: int, best: int) -> tuple[Tree, int]:
    wanted = np.zeros(size, np.bool_)
    count = 0
    for node in range(size - 1, -1, -1):
        if wanted[node] or score[node] > score[best] - KEEP_NATS:
            wanted[node] = wanted[tree.parent[node]] = True
            count += 1
    pruned = Tree(np.zeros(count, np.int32), np.zeros(count, np.int32), np.zeros(count, np.int8))
    renamed = np.zeros(size, np.int32)
    count = 0
    for node in range(size):
        if wanted[node]:
            renamed[node] = count
            pruned.parent[count] = renamed[tree.parent[node]]
            pruned.depth[count], pruned.allele[count] = tree.depth[node], tree.allele[node]
            count += 1
    return pruned, np.int64(renamed[best])
