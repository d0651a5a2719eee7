"""The Markov chains over t, the ancestral haplotype and the breakpoints.

Each iteration proposes a flank's ancestor and all of its breakpoints afresh, from their posterior on the tree
of plausible ancestors, tabulated at a nearby t. Metropolis-Hastings corrects for the difference in t. Now and
then a Gibbs step, which can reach any ancestor, is added. So the target is the whole posterior.
"""

from typing import NamedTuple

import numpy as np

from tmrca_dask.analyses.allele_age.model.hmm.tracts import (
    NO_HINT,
    StarFlank,
    TractTable,
    Tree,
    draw_tracts,
    empty_tree,
    lay_path,
    lead_of_ones,
    log_likelihood,
    tabulate,
)
from tmrca_dask.core.jit import kernel

OFF_TREE = -1
UNKNOWN = -1

Events = tuple[float, float, float]
"""As `draw_tracts` returns them."""


class Proposal(NamedTuple):
    """A flank's posterior on a tree, at each of a few values of t, called rungs."""

    tree: Tree
    children: np.ndarray
    """int32[nodes, 2], by allele; 0 for none."""
    generations: np.ndarray
    """float64[rungs], rising. The rest are those of each rung's `TractTable`, stacked."""
    factors: np.ndarray
    keys: np.ndarray
    mutations: np.ndarray
    """The same at every rung."""
    exits: np.ndarray
    """The nodes at which the ancestor can leave the tree."""
    cumulative: np.ndarray
    """float64[rungs, exits]: the probability that it does so at each, with no tract beyond, summed."""


class State(NamedTuple):
    """Where each chain is on one flank."""

    node: np.ndarray
    """int64[chains]: where the ancestor leaves the tree, or OFF_TREE if a tract runs on beyond that."""
    kept: np.ndarray
    """int32[chains, carriers]: the sites on each tract."""
    events: np.ndarray
    """float64[chains, 3]: as `draw_tracts` returns them. NaN until the chain starts, from `node`."""


class Snapshots(NamedTuple):
    """Joint draws of a flank's ancestor and tracts."""

    ancestor: np.ndarray
    """int8[chains, snapshots, sites]: UNKNOWN beyond the longest tract."""
    kept: np.ndarray
    """int32[chains, snapshots, carriers]"""


@kernel
def weigh_exits(flank: StarFlank, table: TractTable) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A proposal's `children` and `exits`, and the posterior of each exit next to the best one's."""
    tree, nodes = table.tree, len(table.keys)
    children = np.zeros((nodes, 2), np.int32)
    log_prior, leaving = np.zeros(nodes), np.empty(nodes)
    leaving[0] = 1.0
    for node in range(1, nodes):
        parent, step = tree.parent[node], flank.log_prior[tree.depth[node] - 1, tree.allele[node]]
        children[parent, tree.allele[node]] = node
        log_prior[node], leaving[node] = log_prior[parent] + step, 1.0
        leaving[parent] = -np.expm1(step) if children[parent, 1 - tree.allele[node]] == 0 else 0.0
    exits, weight = np.empty(nodes, np.int64), np.empty(nodes)
    count, most = 0, -np.inf
    for node in range(nodes):
        if leaving[node] > 0:
            exits[count] = node
            weight[count] = log_prior[node] + np.log(leaving[node]) + log_likelihood(table.keys, node)
            most = max(most, weight[count])
            count += 1
    for index in range(count):
        weight[index] = np.exp(weight[index] - most)
    return children, exits[:count], weight[:count]


@kernel(allocates=False)
def _tree_step(
    flank: StarFlank,
    proposal: Proposal,
    state: State,
    chain: int,
    generations: float,
    path: np.ndarray,
    scratch: np.ndarray,
    rng: np.random.Generator,
) -> None:
    if state.node[chain] == OFF_TREE:
        return
    rung = 0
    for higher in range(1, len(proposal.generations)):
        if generations**2 > proposal.generations[higher - 1] * proposal.generations[higher]:
            rung = higher
    tabulated, events = proposal.generations[rung], state.events
    table = TractTable(
        proposal.tree, tabulated, proposal.factors[rung], proposal.keys[rung], proposal.mutations
    )
    index, span = 0, len(proposal.exits)
    target = rng.random() * proposal.cumulative[rung, -1]
    while span > 1:
        index += span // 2 * (proposal.cumulative[rung, index + span // 2 - 1] <= target)
        span -= span // 2
    starting = np.isnan(events[chain, 0])
    node = state.node[chain] if starting else proposal.exits[index]
    lay_path(proposal.tree, node, path)
    drawn = draw_tracts(flank, table, path, rng, scratch)
    change = (drawn[0] - events[chain, 0], drawn[1] - events[chain, 1], drawn[2] - events[chain, 2])
    log_ratio = _log_likelihood(generations, change, flank.mutation_rate)
    log_ratio -= _log_likelihood(tabulated, change, flank.mutation_rate)
    if starting or np.log(rng.random()) < log_ratio:
        _accept(state, chain, node, drawn, scratch)


@kernel(allocates=False)
def _accept(state: State, chain: int, node: int, events: Events, scratch: np.ndarray) -> None:
    state.node[chain] = node
    state.events[chain, 0], state.events[chain, 1], state.events[chain, 2] = events
    for i in range(scratch.shape[1]):
        state.kept[chain, i] = scratch[0, i]


@kernel(allocates=False)
def _draw_ancestor(
    flank: StarFlank, kept: np.ndarray, generations: float, rng: np.random.Generator, ancestor: np.ndarray
) -> None:
    """Given the tracts, at as many sites as `ancestor` has room for."""
    log_mutation = np.log(np.expm1(generations * flank.mutation_rate))
    for j in range(len(ancestor)):
        log_odds = flank.log_prior[j, 1] - flank.log_prior[j, 0]
        if abs(log_odds) < np.inf:
            log_mismatch = np.log(flank.error[j]) if flank.error[j] > 0 else log_mutation
            log_odds -= lead_of_ones(flank.alleles, j, kept) * log_mismatch
        ancestor[j] = log_odds > 0 if abs(log_odds) > 40 else rng.random() * (1 + np.exp(-log_odds)) < 1


@kernel
def _gibbs_step(
    flank: StarFlank,
    proposal: Proposal,
    state: State,
    chain: int,
    generations: float,
    scratch: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Draw the ancestor given the tracts, then the tracts given the ancestor."""
    sites = len(flank.error)
    line, path = empty_tree(sites + 1), np.zeros(sites + 2, np.int32)
    ancestor = line.allele[1:]
    _draw_ancestor(flank, state.kept[chain], generations, rng, ancestor)
    for j in range(sites):
        line.parent[j + 1], line.depth[j + 1] = j, j + 1
    lay_path(line, sites, path)
    drawn = draw_tracts(flank, tabulate(flank, line, generations), path, rng, scratch)
    node = depth = 0
    while depth < sites and proposal.children[node, ancestor[depth]]:
        node = proposal.children[node, ancestor[depth]]
        depth += 1
    _accept(state, chain, node if _longest(scratch[0]) <= depth else OFF_TREE, drawn, scratch)


@kernel(allocates=False)
def _longest(kept: np.ndarray) -> int:
    longest = 0
    for sites in kept:
        longest = max(longest, sites)
    return longest


@kernel
def _log_likelihood(generations: float, events: Events, mutation_rate: float) -> float:
    """breaks log t + mutations log(exp(t mu) - 1) - t (Morgans + mu bases)"""
    breaks, mutations, exposure = events
    mutating = mutations * np.log(np.expm1(generations * mutation_rate)) if mutations else 0.0
    return breaks * np.log(generations) + mutating - generations * exposure


@kernel
def _draw_generations(
    generations: float,
    events: Events,
    mutation_rate: float,
    bounds: tuple[float, float],
    rng: np.random.Generator,
) -> float:
    """One slice-sampling step on log t (Neal 2003), whose density is t times the likelihood."""
    here, lowest, highest = np.log(generations), np.log(bounds[0]), np.log(bounds[1])
    level = here + _log_likelihood(generations, events, mutation_rate) + np.log(rng.random())
    width = 16 / np.sqrt(events[0] + events[1] + 1)
    low = here - width * rng.random()
    low, high = max(low, lowest), min(low + width, highest)
    while high - low > 1e-12:
        trial = low + (high - low) * rng.random()
        if trial + _log_likelihood(np.exp(trial), events, mutation_rate) >= level:
            return np.exp(trial)
        low, high = (trial, high) if trial < here else (low, trial)
    return generations


@kernel(allocates=False)
def _snapshot(
    flank: StarFlank,
    kept: np.ndarray,
    generations: float,
    snapshots: Snapshots,
    chain: int,
    index: np.int64,
    rng: np.random.Generator,
) -> None:
    """The ancestor is drawn anew, as the tree may hold only one of two alleles on which tracts tie."""
    for i in range(len(kept)):
        snapshots.kept[chain, index, i] = kept[i]
    ancestor, longest = snapshots.ancestor[chain, index], _longest(kept)
    _draw_ancestor(flank, kept, generations, rng, ancestor[:longest])
    ancestor[longest:].fill(UNKNOWN)


@kernel
def run_chains(
    flanks: tuple[StarFlank, ...],
    proposals: tuple[Proposal, ...],
    states: tuple[State, ...],
    snapshots: tuple[Snapshots, ...],
    generations: np.ndarray,
    bounds: tuple[float, float],
    warm_up: int,
    iterations: int,
    gibbs_share: float,
    rng: np.random.Generator,
) -> np.ndarray:
    """Move each chain on from `generations` and `states`, which are updated. Returns t[chain, iteration]."""
    (left, right), (left_proposal, right_proposal), (on_left, on_right) = flanks, proposals, states
    chains, count = on_left.kept.shape
    draws, scratch = np.empty((chains, iterations)), np.empty((3, count), np.int32)
    left_path, right_path = np.zeros(len(left.error) + 2, np.int32), np.zeros(len(right.error) + 2, np.int32)
    wanted = snapshots[0].kept.shape[1]
    for chain in range(chains):
        taken = np.int64(0)
        for iteration in range(-warm_up, iterations):
            now = generations[chain]
            _tree_step(left, left_proposal, on_left, chain, now, left_path, scratch, rng)
            _tree_step(right, right_proposal, on_right, chain, now, right_path, scratch, rng)
            for side in range(2):
                if rng.random() < gibbs_share:
                    _gibbs_step(flanks[side], proposals[side], states[side], chain, now, scratch, rng)
            events = (
                on_left.events[chain, 0] + on_right.events[chain, 0],
                on_left.events[chain, 1] + on_right.events[chain, 1],
                on_left.events[chain, 2] + on_right.events[chain, 2],
            )
            generations[chain] = _draw_generations(now, events, left.mutation_rate, bounds, rng)
            if iteration < 0:
                continue
            draws[chain, iteration] = generations[chain]
            while (taken + 1) * iterations <= (iteration + 1) * wanted:
                for side in range(2):
                    kept = states[side].kept[chain]
                    _snapshot(flanks[side], kept, generations[chain], snapshots[side], chain, taken, rng)
                taken += 1
    return draws


@kernel
def assess(
    flank: StarFlank, table: TractTable, node: int, rng: np.random.Generator
) -> tuple[float, float, bool]:
    """Along a node's ancestor: the breaks and mutations, and their exposure, averaged over a few draws.

    The search chose each allele by the tracts as they looked from nearer the site, where one that has just
    mutated seems to have ended. So also make the flank's hint this ancestor as whole tracts would have it,
    and say whether that differs.
    """
    path, scratch = np.zeros(len(flank.error) + 2, np.int32), np.empty((3, flank.alleles.shape[1]), np.int32)
    lay_path(table.tree, node, path)
    events = exposures = 0.0
    for _ in range(4):
        breaks, mutations, exposure = draw_tracts(flank, table, path, rng, scratch)
        events += (breaks + mutations) / 4
        exposures += exposure / 4
    kept, outvoted = scratch[0], False
    flank.hint.fill(NO_HINT)
    for j in range(_longest(kept)):
        flank.hint[j] = allele = table.tree.allele[path[j + 1]]
        if flank.log_prior[j, allele] < 0 and lead_of_ones(flank.alleles, j, kept) * (2 * allele - 1) < 0:
            flank.hint[j], outvoted = 1 - allele, True
    return events, exposures, outvoted
