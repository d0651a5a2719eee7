"""Starts chains apart and runs them until they agree."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tmrca_dask.analyses.allele_age.hmm.chains import (
    Proposal,
    Snapshots,
    State,
    propose_from,
    run_chains,
    typical_tracts,
)
from tmrca_dask.analyses.allele_age.hmm.diagnostics import WORST_RHAT, diagnose
from tmrca_dask.analyses.allele_age.hmm.search import search
from tmrca_dask.analyses.allele_age.hmm.tracts import KEY_BITS, Flank

CHAINS = 4
WARM_UP = 6
SNAPSHOTS_PER_CHAIN = 12
GIBBS_PERIOD = 64
MOST_ITERATIONS = 4096
FIRST_GUESS_GENERATIONS = 600.0
# Chains start from any ancestor that is at least this probable, next to the best.
START_ODDS = 1e-4


class Tracts(NamedTuple):
    """A flank's best ancestor, as far as it goes, and one draw of the sites that each carrier keeps."""

    ancestor: np.ndarray
    kept: np.ndarray
    keys: np.ndarray
    """int32[nodes, carriers], starting with the majority's path."""

    @property
    def surely_kept(self) -> np.ndarray:
        """On the majority's path, the sites that each carrier keeps with a probability of about 99%."""
        keys = self.keys[: len(self.ancestor) + 1]
        return np.sum(keys < keys[-1] - round(np.log2(100) * 2**KEY_BITS), axis=0, dtype=np.int32)


@dataclass(frozen=True)
class Posterior:
    draws: np.ndarray
    """t[chain, draw]"""
    ess: float
    rhat: float
    snapshots: Sequence[Snapshots]


def pilot(
    flanks: Sequence[Flank],
    generations: float,
    bounds: tuple[float, float],
    rng: np.random.Generator,
    clades: bool = False,
) -> tuple[float, list[Tracts]]:
    """A rough fit, by stochastic EM from `generations`."""
    for _ in range(12):
        events, exposure, tracts = 1.0, 1e-12, []
        for flank in flanks:
            tree, best = search(flank, generations, clades, False)
            proposal = propose_from(flank, tree, np.array([generations]))
            more_events, more_exposure, kept, ancestor = typical_tracts(flank, proposal, best, 4, rng)
            events, exposure = events + more_events, exposure + more_exposure
            tracts.append(Tracts(ancestor, kept, proposal.keys[0]))
        before, generations = generations, min(max(events / exposure, bounds[0]), bounds[1])
        if abs(np.log(generations / before)) < 0.25:
            break
    return generations, tracts


def sample(
    flanks: Sequence[Flank],
    generations: float,
    bounds: tuple[float, float],
    wanted_ess: float,
    rng: np.random.Generator,
) -> Posterior:
    """Draw from the posterior, given a rough t. Gives up, with its diagnostics, if the chains never agree."""
    flanks = tuple(flanks)
    proposals = _proposals(flanks, np.array([generations]))
    states = tuple(_start(flank, proposal, rng) for flank, proposal in zip(flanks, proposals, strict=True))
    current = np.clip(generations * np.geomspace(0.8, 1.25, CHAINS), *bounds)
    draws = np.empty((CHAINS, 0))
    warm_up, gibbs_period, iterations = WARM_UP, GIBBS_PERIOD, _round_up(1.5 * wanted_ess / CHAINS)
    while True:
        snapshots = tuple(_empty_snapshots(flank) for flank in flanks)
        more = run_chains(
            flanks, proposals, states, snapshots, current, bounds, warm_up, iterations, gibbs_period, rng
        )
        draws = np.hstack([draws, more])
        ess, rhat = diagnose(draws)
        length = draws.shape[1]
        if (ess >= wanted_ess and rhat <= WORST_RHAT) or length >= MOST_ITERATIONS:
            return Posterior(draws, ess, rhat, snapshots)
        if ess >= draws.size / 5:
            warm_up, iterations = 0, _round_up(length * max(1.15 * wanted_ess / ess - 1, 0.25))
            continue
        # The proposals fit badly: tabulate them again where the chains have been, and begin again.
        rungs = np.quantile(draws, [0.03, 0.25, 0.5, 0.75, 0.97])
        proposals = _proposals(flanks, rungs)
        states = tuple(
            _start(flank, proposal, rng) for flank, proposal in zip(flanks, proposals, strict=True)
        )
        iterations = min(2 * length, MOST_ITERATIONS)
        draws, warm_up, gibbs_period = draws[:, :0], iterations // 8, max(gibbs_period // 2, 4)


def _round_up(iterations: float) -> int:
    return 16 * int(np.ceil(iterations / 16))


def _proposals(flanks: Sequence[Flank], rungs: np.ndarray) -> tuple[Proposal, ...]:
    middle = float(rungs[len(rungs) // 2])
    return tuple(propose_from(flank, search(flank, middle, True, True)[0], rungs) for flank in flanks)


def _start(flank: Flank, proposal: Proposal, rng: np.random.Generator) -> State:
    weight = np.diff(proposal.cumulative[len(proposal.generations) // 2], prepend=0)
    plausible = np.flatnonzero(weight >= START_ODDS * weight.max())
    sites, count = flank.alleles.shape
    return State(
        plausible[rng.integers(len(plausible), size=CHAINS)],
        np.zeros((CHAINS, sites), np.int8),
        np.zeros((CHAINS, count), np.int32),
        np.full((CHAINS, 3), np.nan),
    )


def _empty_snapshots(flank: Flank) -> Snapshots:
    sites, count = flank.alleles.shape
    return Snapshots(
        np.empty((CHAINS, SNAPSHOTS_PER_CHAIN, sites), np.int8),
        np.empty((CHAINS, SNAPSHOTS_PER_CHAIN, count), np.int32),
    )
