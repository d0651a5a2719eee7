"""The Markov chains over t, the ancestral haplotype and the breakpoints.

Each iteration proposes a flank's ancestor and all of its breakpoints afresh, from their posterior on the tree
of plausible ancestors, tabulated at a nearby t. Metropolis-Hastings corrects for the difference in t. Now and
then a Gibbs step, which can reach any ancestor, takes its place. So the target is the whole posterior.
"""

from typing import NamedTuple

import numpy as np

from tmrca_dask.analyses.allele_age.hmm.tracts import (
    Flank,
    Tree,
    draw_tracts,
    lead_of_ones,
    site_factors,
    tabulate,
)
from tmrca_dask.core.jit import kernel

OFF_TREE = -1
UNKNOWN = -1


class Proposal(NamedTuple):
    """A flank's posterior on a tree, at each of a few values of t, called rungs."""

    tree: Tree
    children: np.ndarray
    """int32[nodes, 2], by allele; 0 for none."""
    generations: np.ndarray
    """float64[rungs]"""
    cumulative: np.ndarray
    """float64[rungs, nodes]: the probability that the ancestor leaves the tree at each node, summed."""
    keys: np.ndarray
    """int32[rungs, nodes, carriers]"""
    mutations: np.ndarray
    """int32[nodes, carriers]"""
    breaking: np.ndarray
    """float64[rungs, sites + 1]"""


class State(NamedTuple):
    """Where each chain is on one flank."""

    node: np.ndarray
    """int64[chains]: where the ancestor leaves the tree, or OFF_TREE if a tract runs on beyond that."""
    ancestor: np.ndarray
    """int8[chains, sites]: up to date only off the tree."""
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
def propose_from(flank: Flank, tree: Tree, generations: np.ndarray) -> Proposal:
    nodes, rungs = len(tree.parent), len(generations)
    sites, count = flank.alleles.shape
    children = np.zeros((nodes, 2), np.int32)
    log_prior = np.zeros(nodes)
    leaving = np.ones(nodes)
    for node in range(1, nodes):
        parent, step = tree.parent[node], flank.log_prior[tree.depth[node] - 1, tree.allele[node]]
        children[parent, tree.allele[node]] = node
        log_prior[node] = log_prior[parent] + step
        leaving[parent] = -np.expm1(step) if children[parent, 1 - tree.allele[node]] == 0 else 0.0
    keys = np.empty((rungs, nodes, count), np.int32)
    mutations = np.empty((nodes, count), np.int32)
    cumulative = np.empty((rungs, nodes))
    breaking = np.empty((rungs, sites + 1))
    for rung in range(rungs):
        factors = site_factors(flank, generations[rung])
        log_weight = tabulate(flank, tree, factors, keys[rung], mutations)
        for depth in range(sites + 1):
            breaking[rung, depth] = factors[2, depth]
        most, total = -np.inf, 0.0
        for node in range(nodes):
            log_weight[node] += log_prior[node]
            most = max(most, log_weight[node])
        for node in range(nodes):
            total += leaving[node] * np.exp(log_weight[node] - most)
            cumulative[rung, node] = total
    return Proposal(tree, children, generations, cumulative, keys, mutations, breaking)


@kernel
def _lay_path(tree: Tree, node: int, path: np.ndarray) -> None:
    """Make path[depth] the ancestors of `node`. path[-1] holds how deep the path was last laid."""
    laid, path[-1] = path[-1], tree.depth[node]
    while tree.depth[node] > laid or path[tree.depth[node]] != node:
        path[tree.depth[node]] = node
        node = tree.parent[node]


@kernel
def _tree_step(
    flank: Flank,
    proposal: Proposal,
    state: State,
    chain: int,
    generations: float,
    path: np.ndarray,
    kept: np.ndarray,
    rng: np.random.Generator,
) -> None:
    if state.node[chain] == OFF_TREE:
        return
    rung = 0
    for higher in range(1, len(proposal.generations)):
        if generations**2 > proposal.generations[higher - 1] * proposal.generations[higher]:
            rung = higher
    tabulated, events = proposal.generations[rung], state.events
    starting = np.isnan(events[chain, 0])
    node, span = 0, proposal.cumulative.shape[1]
    target = rng.random() * proposal.cumulative[rung, -1]
    while span > 1:
        node += span // 2 * (proposal.cumulative[rung, node + span // 2 - 1] <= target)
        span -= span // 2
    node = state.node[chain] if starting else node
    _lay_path(proposal.tree, node, path)
    breaks, mutations, exposure = draw_tracts(
        flank, proposal.keys[rung], proposal.mutations, path, tabulated, proposal.breaking[rung], rng, kept
    )
    change = (breaks - events[chain, 0], mutations - events[chain, 1], exposure - events[chain, 2])
    log_ratio = _log_likelihood(generations, change, flank.mutation_rate)
    log_ratio -= _log_likelihood(tabulated, change, flank.mutation_rate)
    if starting or np.log(rng.random()) < log_ratio:
        state.node[chain] = node
        events[chain, 0], events[chain, 1], events[chain, 2] = breaks, mutations, exposure
        for i in range(len(kept)):
            state.kept[chain, i] = kept[i]


@kernel
def _gibbs_step(
    flank: Flank, proposal: Proposal, state: State, chain: int, generations: float, rng: np.random.Generator
) -> None:
    """Draw the ancestor given the tracts, then the tracts given the ancestor."""
    alleles, kept, ancestor = flank.alleles, state.kept[chain], state.ancestor[chain]
    sites, count = alleles.shape
    factors = site_factors(flank, generations)
    path = np.zeros(sites + 2, np.int32)
    line = Tree(np.zeros(sites + 1, np.int32), np.zeros(sites + 1, np.int32), np.zeros(sites + 1, np.int8))
    for j in range(sites):
        lead = lead_of_ones(alleles, j, kept)
        log_odds = flank.log_prior[j, 1] - flank.log_prior[j, 0] - lead * np.log(factors[1, j + 1])
        ancestor[j] = log_odds > 0 if abs(log_odds) > 40 else rng.random() * (1 + np.exp(-log_odds)) < 1
        line.parent[j + 1], line.depth[j + 1], line.allele[j + 1], path[j + 1] = j, j + 1, ancestor[j], j + 1
    path[-1] = sites
    keys, counts = np.empty((sites + 1, count), np.int32), np.empty((sites + 1, count), np.int32)
    tabulate(flank, line, factors, keys, counts)
    breaks, mutations, exposure = draw_tracts(flank, keys, counts, path, generations, factors[2], rng, kept)
    state.events[chain, 0], state.events[chain, 1], state.events[chain, 2] = breaks, mutations, exposure
    node = depth = 0
    while depth < sites and proposal.children[node, ancestor[depth]]:
        node = proposal.children[node, ancestor[depth]]
        depth += 1
    state.node[chain] = node if _longest(kept) <= depth else OFF_TREE


@kernel
def _longest(kept: np.ndarray) -> int:
    longest = 0
    for sites in kept:
        longest = max(longest, sites)
    return longest


@kernel
def _log_likelihood(generations: float, events: tuple[float, float, float], mutation_rate: float) -> float:
    """breaks log t + mutations log(exp(t mu) - 1) - t (Morgans + mu bases)"""
    breaks, mutations, exposure = events
    mutating = mutations * np.log(np.expm1(generations * mutation_rate)) if mutations else 0.0
    return breaks * np.log(generations) + mutating - generations * exposure


@kernel
def _draw_generations(
    generations: float,
    events: tuple[float, float, float],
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


@kernel
def _snapshot(tree: Tree, state: State, chain: int, snapshots: Snapshots, index: int) -> None:
    ancestor, kept, node = snapshots.ancestor[chain, index], state.kept[chain], state.node[chain]
    for i in range(len(kept)):
        snapshots.kept[chain, index, i] = kept[i]
    longest = _longest(kept)
    for j in range(len(ancestor)):
        ancestor[j] = state.ancestor[chain, j] if j < longest else UNKNOWN
    while node > 0:
        if tree.depth[node] <= longest:
            ancestor[tree.depth[node] - 1] = tree.allele[node]
        node = tree.parent[node]


@kernel
def run_chains(
    flanks: tuple[Flank, Flank],
    proposals: tuple[Proposal, Proposal],
    states: tuple[State, State],
    snapshots: tuple[Snapshots, Snapshots],
    generations: np.ndarray,
    bounds: tuple[float, float],
    warm_up: int,
    iterations: int,
    gibbs_period: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Move every chain on, from `generations` and `states`, which are updated. Returns t[chain, iteration]."""
    chains, count = states[0].kept.shape
    draws = np.empty((chains, iterations))
    paths = (np.zeros(len(flanks[0].error) + 2, np.int32), np.zeros(len(flanks[1].error) + 2, np.int32))
    kept = np.empty(count, np.int32)
    wanted = snapshots[0].kept.shape[1]
    for chain in range(chains):
        taken = 0
        for iteration in range(-warm_up, iterations):
            now = generations[chain]
            if iteration >= 0 and iteration % gibbs_period == gibbs_period // 2:
                for side in range(2):
                    _gibbs_step(flanks[side], proposals[side], states[side], chain, now, rng)
            else:
                for side in range(2):
                    _tree_step(
                        flanks[side], proposals[side], states[side], chain, now, paths[side], kept, rng
                    )
            left, right = states[0].events, states[1].events
            events = (
                left[chain, 0] + right[chain, 0],
                left[chain, 1] + right[chain, 1],
                left[chain, 2] + right[chain, 2],
            )
            generations[chain] = _draw_generations(now, events, flanks[0].mutation_rate, bounds, rng)
            if iteration < 0:
                continue
            draws[chain, iteration] = generations[chain]
            while (taken + 1) * iterations <= (iteration + 1) * wanted:
                for side in range(2):
                    _snapshot(proposals[side].tree, states[side], chain, snapshots[side], taken)
                taken += 1
    return draws


@kernel
def typical_tracts(
    flank: Flank, proposal: Proposal, node: int, repeats: int, rng: np.random.Generator
) -> tuple[float, float, np.ndarray, np.ndarray]:
    """Along one ancestor: the mean events and exposure of a few draws, the last draw, and the ancestor."""
    path = np.zeros(len(flank.error) + 2, np.int32)
    _lay_path(proposal.tree, node, path)
    kept = np.empty(flank.alleles.shape[1], np.int32)
    keys, generations, breaking = proposal.keys[0], proposal.generations[0], proposal.breaking[0]
    events = exposures = 0.0
    for _ in range(repeats):
        breaks, mutations, exposure = draw_tracts(
            flank, keys, proposal.mutations, path, generations, breaking, rng, kept
        )
        events += (breaks + mutations) / repeats
        exposures += exposure / repeats
    ancestor = np.empty(path[-1], np.int8)
    for j in range(len(ancestor)):
        ancestor[j] = proposal.tree.allele[path[j + 1]]
    return events, exposures, kept, ancestor
