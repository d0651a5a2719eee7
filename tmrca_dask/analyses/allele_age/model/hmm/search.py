"""Finds the ancestral haplotypes that hold nearly all of the posterior.

Far from the selected site the ancestor can follow one clade of carriers or another, and no small step leads
between them. So follow the majority outwards, then try each sizeable minority the same way, and so on from
every path that comes close to the best. The thresholds here affect the sampler's speed, never its target.
"""

from typing import Any

import numpy as np

from tmrca_dask.analyses.allele_age.model.hmm.tracts import (
    NO_HINT,
    StarFlank,
    TractTable,
    Tree,
    advance,
    copy_state,
    empty_table,
    empty_tree,
    lay_path,
    log_likelihood,
)
from tmrca_dask.core.jit import kernel

# A minority is tried as a clade if it has this many running tracts, and this share of the majority's.
CLADE_TRACTS = 1.5
CLADE_SHARE = 0.25
# A smaller one is tried if it starts within this many nats of the best node.
TWIG_NATS = 7.0
# A path ends when it has fallen this far from its own peak, less what its running tracts may yet gain.
FALL_NATS = 10.0
NATS_PER_TRACT = 2.0
# Paths that peak this close to the best are kept and branched from: clades, and twigs.
BRANCH_NATS = 30.0
KEEP_NATS = 12.0
# A path that is far behind, and has repeated the best one for this many sites, cannot overtake it.
REJOINED_SITES = 48
MOST_WAITING = 256
# Rows of a search's scores, by node. The second is of all tracts that end by the node, and the third of those
# whose longest ends at it. The votes are for and against its child, and the last row counts the tracts that
# could run on through the other allele.
PRIOR, POSTERIOR, GAINED, VOTES_FOR, VOTES_AGAINST, COULD_BRANCH = range(6)


@kernel(reassociate=True, allocates=False)
def _votes(alleles: np.ndarray, site: int | np.int64, state: np.ndarray) -> tuple[float, float, float]:
    """Roughly how many tracts are running, and how many of them have allele 0 and 1 at the next site."""
    running = zeros = ones = 0.0
    for i in range(state.shape[1]):
        weight = state[0, i] / state[1, i]
        weight = weight if weight < 1 else 1.0
        running += weight
        zeros += weight if alleles[np.uint64(site), i] == 0 else 0.0
        ones += weight if alleles[np.uint64(site), i] == 1 else 0.0
    return running, zeros, ones


@kernel
def _promise(running: float) -> float:
    """The nats that so many running tracts may yet gain."""
    return NATS_PER_TRACT * running + (np.log(running) if running < 1 else 0.0)


@kernel(allocates=False)
def _majority(flank: StarFlank, site: int | np.int64, zeros: float, ones: float) -> int:
    """A held site's prior is infinite against the other allele, so it outvotes the tracts."""
    return 1 if ones + flank.log_prior[site, 1] > zeros + flank.log_prior[site, 0] else 0


@kernel(allocates=False)
def _follow(
    flank: StarFlank, table: TractTable, scores: np.ndarray, first: Any, state: np.ndarray, leader: np.ndarray
) -> tuple[int, int]:
    """Grow a path by majority from node `first`, which is set up. Returns its end and its best node.

    `leader` is the best path's node at each depth.
    """
    tree, log_prior, sites = table.tree, flank.log_prior, len(flank.error)
    node = best = first
    peak, repeated = -np.inf, 0
    while True:
        parent, depth, allele = tree.parent[node], tree.depth[node], tree.allele[node]
        advance(flank, table, node, state)
        step = log_prior[depth - 1, allele] if node else 0.0
        scores[PRIOR, node] = scores[PRIOR, parent] + step if node else 0.0
        is_last = depth == sites or node + 1 == len(tree.parent)
        if not is_last and min(log_prior[depth, 0], log_prior[depth, 1]) == -np.inf:
            # The ancestor can neither end nor branch before a held site, so the node needs no score.
            scores[POSTERIOR, node] = scores[GAINED, node] = -np.inf
            child = _majority(flank, np.int64(depth), 0.0, 0.0)
        else:
            score = scores[PRIOR, node] + log_likelihood(table.keys, node)
            growth = score - scores[POSTERIOR, parent] - step if node else 1.0
            scores[POSTERIOR, node] = score
            scores[GAINED, node] = score + np.log(min(max(growth, 1e-30), 1.0))
            best = node if scores[GAINED, node] > scores[GAINED, best] else best
            peak = max(peak, score)
            if is_last:
                return node + 1, best
            running, zeros, ones = _votes(flank.alleles, np.int64(depth), state)
            rival = leader[depth]
            repeated = repeated + 1 if rival > 0 and tree.allele[rival] == allele else 0
            has_rejoined = repeated >= REJOINED_SITES and score < scores[POSTERIOR, rival] - BRANCH_NATS
            is_hinted = first == 0 and flank.hint[depth] != NO_HINT
            if not is_hinted and (has_rejoined or score + _promise(running) < peak - FALL_NATS):
                return node + 1, best
            child = _majority(flank, np.int64(depth), zeros, ones)
            child = flank.hint[depth] if is_hinted else child
            scores[VOTES_FOR, node], scores[VOTES_AGAINST, node] = (ones, zeros) if child else (zeros, ones)
            mutating = running * table.factors[1, depth + 1]
            scores[COULD_BRANCH, node] = max(running - scores[VOTES_FOR, node], mutating)
        node += 1
        tree.parent[node], tree.depth[node], tree.allele[node] = node - 1, depth + 1, child


@kernel
def _first(table: TractTable, nodes: int) -> TractTable:
    tree = Tree(table.tree.parent[:nodes], table.tree.depth[:nodes], table.tree.allele[:nodes])
    return TractTable(tree, table.generations, table.factors, table.keys[:nodes], table.mutations[:nodes])


@kernel
def consensus_path(flank: StarFlank, generations: float) -> TractTable:
    """The majority's path alone, for as long as any tract runs."""
    sites, count = flank.alleles.shape
    tree, state = empty_tree(sites + 1), np.empty((3, count))
    table = empty_table(flank, tree, generations)
    for node in range(sites + 1):
        advance(flank, table, node, state)
        if node < sites:
            running, zeros, ones = _votes(flank.alleles, node, state)
            if _promise(running) < -FALL_NATS:
                return _first(table, node + 1)
            tree.parent[node + 1], tree.depth[node + 1] = node, node + 1
            tree.allele[node + 1] = _majority(flank, node, zeros, ones)
    return table


@kernel
def search(flank: StarFlank, generations: float) -> TractTable:
    """The tree of plausible ancestors at this t. Twigs are short branches for the last few tracts."""
    sites, count = flank.alleles.shape
    capacity = 3 * sites + 4096
    tree, scores = empty_tree(capacity), np.empty((6, capacity))
    table = empty_table(flank, tree, generations)
    leader = np.zeros(sites + 2, np.int32)
    state, trial = np.empty((3, count)), np.empty((3, count))
    size, best = _follow(flank, table, scores, np.int64(0), trial, leader)
    lay_path(tree, size - 1, leader)
    # Paths yet to be branched from: their first node, end and best node, and the state at their parent.
    paths, starts = np.empty((MOST_WAITING, 3), np.int64), np.empty((MOST_WAITING, 3, count))
    paths[0, 0], paths[0, 1], paths[0, 2] = 0, size, best
    # The budget bounds the search to a multiple of one pass over the flank.
    waiting, budget = 1, 40 * sites + 20_000
    while waiting:
        chosen = 0
        for index in range(waiting):
            if scores[GAINED, paths[index, 2]] > scores[GAINED, paths[chosen, 2]]:
                chosen = index
        if scores[GAINED, paths[chosen, 2]] < scores[GAINED, best] - BRANCH_NATS:
            break
        reached, end = paths[chosen, 0], paths[chosen, 1]
        copy_state(starts[chosen], state)
        waiting -= 1
        copy_state(starts[waiting], starts[chosen])
        for column in range(3):
            paths[chosen, column] = paths[waiting, column]
        for node in range(reached, end - 1):
            if scores[POSTERIOR, node] == -np.inf or size == capacity or budget < 0:
                continue
            depth, other = tree.depth[node], 1 - tree.allele[node + 1]
            behind = scores[GAINED, best] - scores[POSTERIOR, node] - flank.log_prior[depth, other]
            is_clade = scores[VOTES_AGAINST, node] >= max(CLADE_TRACTS, CLADE_SHARE * scores[VOTES_FOR, node])
            if not is_clade and behind > TWIG_NATS + _promise(scores[COULD_BRANCH, node]):
                continue
            while reached <= node:
                advance(flank, table, reached, state)
                reached += 1
            tree.parent[size], tree.depth[size], tree.allele[size] = node, depth + 1, other
            copy_state(state, trial)
            stop, top = _follow(flank, table, scores, size, trial, leader)
            budget -= stop - size
            if scores[GAINED, top] < scores[GAINED, best] - (BRANCH_NATS if is_clade else KEEP_NATS):
                continue
            if scores[GAINED, top] > scores[GAINED, best]:
                best = top
                leader.fill(0)
                lay_path(tree, stop - 1, leader)
            if waiting < MOST_WAITING:
                paths[waiting, 0], paths[waiting, 1], paths[waiting, 2] = size, stop, top
                copy_state(state, starts[waiting])
                waiting += 1
            size = stop
    return _first(table, size)
