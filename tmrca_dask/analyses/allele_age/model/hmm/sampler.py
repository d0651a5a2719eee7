"""Starts chains apart and runs them until they agree."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tmrca_dask.analyses.allele_age.model.hmm.chains import (
    Proposal,
    Snapshots,
    State,
    assess,
    run_chains,
    weigh_exits,
)
from tmrca_dask.analyses.allele_age.model.hmm.diagnostics import WORST_RHAT, diagnose
from tmrca_dask.analyses.allele_age.model.hmm.search import search
from tmrca_dask.analyses.allele_age.model.hmm.tracts import LEAST_KEY, StarFlank, TractTable, tabulate
from tmrca_dask.core.errors import Skip

CHAINS = 4
WARM_UP = 4
SNAPSHOTS_PER_CHAIN = 12
MOST_ITERATIONS = 4096
MOST_EM_STEPS = 12
# A Gibbs step visits every site. It is taken as often as if each iteration visited this many.
GIBBS_SITES = 8
# Chains start from any ancestor that is at least this probable, next to the best.
START_ODDS = 1e-4
# The tables are made again if their t lies this many standard deviations from the posterior's.
OFF_CENTRE = 1.5

Bounds = tuple[float, float]


@dataclass(frozen=True)
class Posterior:
    draws: np.ndarray
    """t[chain, draw]"""
    ess: float
    rhat: float
    snapshots: Sequence[Snapshots]


def sample(
    flanks: Sequence[StarFlank],
    generations: float,
    bounds: Bounds,
    wanted_ess: float,
    rng: np.random.Generator,
) -> Posterior:
    """Draw from the posterior, given a rough t. Gives up, with its diagnostics, if the chains never agree."""
    flanks = tuple(flanks)
    generations, proposals = _centred_proposals(flanks, generations, bounds, rng)
    states = tuple(_start(flank, proposal, rng) for flank, proposal in zip(flanks, proposals, strict=True))
    current = np.clip(generations * 1.25 ** np.linspace(-1, 1, CHAINS), *bounds)
    gibbs_share = GIBBS_SITES / max(sum(len(flank.error) for flank in flanks), GIBBS_SITES)
    draws, warm_up, iterations = np.empty((CHAINS, 0)), WARM_UP, _round_up(1.4 * wanted_ess / CHAINS)
    while True:
        snapshots = tuple(_empty_snapshots(flank) for flank in flanks)
        more = run_chains(
            flanks, proposals, states, snapshots, current, bounds, warm_up, iterations, gibbs_share, rng
        )
        draws = np.hstack([draws, more])
        ess, rhat = diagnose(draws)
        length = draws.shape[1]
        if (ess >= wanted_ess and rhat <= WORST_RHAT) or length >= MOST_ITERATIONS:
            return Posterior(draws, ess, rhat, snapshots)
        if ess >= draws.size / 5:
            warm_up, iterations = 0, _round_up(length * max(1.15 * wanted_ess / ess - 1, 0.25))
            continue
        # The proposals fit badly: tabulate them wherever the chains have been, and begin again.
        rungs = np.quantile(draws, [0.03, 0.25, 0.5, 0.75, 0.97])
        proposals = tuple(_ladder(flank, rungs) for flank in flanks)
        states = tuple(
            _start(flank, proposal, rng) for flank, proposal in zip(flanks, proposals, strict=True)
        )
        iterations = min(2 * length, MOST_ITERATIONS)
        draws, warm_up, gibbs_share = draws[:, :0], iterations // 8, min(2 * gibbs_share, 1.0)


def em_step(
    flanks: Sequence[StarFlank],
    tables: Sequence[TractTable],
    nodes: Sequence[int],
    bounds: Bounds,
    rng: np.random.Generator,
) -> tuple[float, float, bool]:
    """A better t than the tables', given the ancestors at these nodes; the events that it rests on;
    and whether `assess` found better ancestors."""
    if any(table.keys.min() < LEAST_KEY for table in tables):
        raise Skip("the panel is too unlike the carriers to place their tracts: name a closer `reference`")
    left, right = (assess(*parts, rng) for parts in zip(flanks, tables, nodes, strict=True))
    events = left[0] + right[0] + 1
    return min(max(events / (left[1] + right[1] + 1e-12), bounds[0]), bounds[1]), events, left[2] or right[2]


def _centred_proposals(
    flanks: Sequence[StarFlank], generations: float, bounds: Bounds, rng: np.random.Generator
) -> tuple[float, tuple[Proposal, ...]]:
    for _ in range(MOST_EM_STEPS):
        tables = [search(flank, generations) for flank in flanks]
        weighed = [weigh_exits(flank, table) for flank, table in zip(flanks, tables, strict=True)]
        best = [exits[weight.argmax()] for _, exits, weight in weighed]
        generations, events, outvoted = em_step(flanks, tables, best, bounds, rng)
        deviations = abs(math.log(generations / tables[0].generations)) * math.sqrt(events)
        if deviations < OFF_CENTRE and not outvoted:
            break
    return generations, tuple(
        Proposal(
            table.tree,
            children,
            np.array([table.generations]),
            table.factors[None],
            table.keys[None],
            table.mutations,
            exits,
            weight.cumsum()[None],
        )
        for table, (children, exits, weight) in zip(tables, weighed, strict=True)
    )


def _ladder(flank: StarFlank, rungs: np.ndarray) -> Proposal:
    tree = search(flank, rungs[len(rungs) // 2]).tree
    tables = [tabulate(flank, tree, generations) for generations in rungs]
    children, exits, weights = zip(*(weigh_exits(flank, table) for table in tables), strict=True)
    factors, keys = np.stack([table.factors for table in tables]), np.stack([table.keys for table in tables])
    return Proposal(
        tree, children[0], rungs, factors, keys, tables[0].mutations, exits[0], np.cumsum(weights, axis=1)
    )


def _round_up(iterations: float) -> int:
    return 8 * math.ceil(iterations / 8)


def _start(flank: StarFlank, proposal: Proposal, rng: np.random.Generator) -> State:
    weight = proposal.cumulative[len(proposal.generations) // 2].copy()
    weight[1:] -= weight[:-1]
    plausible = proposal.exits[weight >= START_ODDS]
    return State(
        plausible[(rng.random(CHAINS) * len(plausible)).astype(int)],
        np.zeros((CHAINS, flank.alleles.shape[1]), np.int32),
        np.full((CHAINS, 3), np.nan),
    )


def _empty_snapshots(flank: StarFlank) -> Snapshots:
    sites, count = flank.alleles.shape
    return Snapshots(
        np.empty((CHAINS, SNAPSHOTS_PER_CHAIN, sites), np.int8),
        np.empty((CHAINS, SNAPSHOTS_PER_CHAIN, count), np.int32),
    )
