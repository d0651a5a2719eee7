"""The model of Smith et al. and their own sampler, written plainly from the paper.

Haplotypes are rows here, and sites are columns that run outwards from the selected site.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from tmrca_dask.analyses.allele_age.model.hmm.sides import Region


def log_background(carriers, panel, morgans, effective_size):
    """log beta[i, w]: the Li-Stephens probability of carrier i's sites after the first w."""
    size, sites = panel.shape
    theta = 1 / sum(1 / k for k in range(1, size))
    miscopy = theta / (2 * (size + theta))
    log_beta = np.zeros((len(carriers), sites + 1))
    ahead = np.ones((len(carriers), size))
    for j in reversed(range(sites)):
        if j + 1 < sites:
            redraw = 1 - np.exp(-4 * effective_size * (morgans[j + 1] - morgans[j]) / size)
            ahead = (1 - redraw) * ahead + redraw * ahead.mean(axis=1, keepdims=True)
        differs = np.abs(carriers[:, j, None] - panel[:, j])
        emission = differs * miscopy + (1 - differs) * (1 - miscopy)
        ahead = ahead * np.where(carriers[:, j, None] < 0, 1, emission)
        log_beta[:, j] = log_beta[:, j + 1] + np.log(ahead.mean(axis=1))
        ahead /= ahead.mean(axis=1, keepdims=True)
    return log_beta


@dataclass
class PlainFlank:
    carriers: np.ndarray
    morgans: np.ndarray
    bases: np.ndarray
    log_beta: np.ndarray
    mutation_rate: float

    def log_terms(self, t, ancestor):
        """log of P(w | t) alpha[i, w] beta[i, w]"""
        surviving = np.exp(-t * np.r_[0, self.morgans])
        with np.errstate(divide="ignore"):
            log_break = np.log(surviving - np.r_[surviving[1:], 0])
        k = np.c_[np.zeros(len(self.carriers)), np.cumsum(self.carriers == 1 - ancestor, axis=1)]
        rate = t * self.mutation_rate
        return log_break - rate * (np.r_[0, self.bases] - k) + k * np.log(1 - np.exp(-rate)) + self.log_beta

    def log_likelihood(self, t, ancestor):
        terms = self.log_terms(t, ancestor)
        most = terms.max(axis=1, keepdims=True)
        return np.sum(most[:, 0] + np.log(np.exp(terms - most).sum(axis=1)))


def plain_flank(side, mutation_rate, effective_size):
    log_beta = log_background(side.carriers.T, side.panel.T, side.morgans, effective_size)
    return PlainFlank(side.carriers.T, side.morgans, side.callable_bp, log_beta, mutation_rate)


def enumerate_flank(flank, grid, held=()):
    """At each t of the grid: the likelihood summed over every ancestor, and P(w | t)[carrier, w].

    `held` lists sites with the allele that the ancestor must have there.
    """
    likelihood, tracts = np.zeros(len(grid)), np.zeros((len(grid), *flank.log_beta.shape))
    for ancestor in product([0, 1], repeat=len(flank.morgans)):
        if all(ancestor[site] == allele for site, allele in held):
            terms = np.exp([flank.log_terms(t, np.array(ancestor)) for t in grid])
            sums = terms.sum(axis=2, keepdims=True)
            likelihood += sums.prod(axis=1)[:, 0]
            tracts += sums.prod(axis=1, keepdims=True) * terms / sums
    return likelihood, tracts / likelihood[:, None, None]


def papers_chain(flanks, ancestors, t, bounds, step, iterations, rng):
    """Each iteration tries a normal step in t, then a flip of one site of the ancestor."""
    ancestors = [ancestor.copy() for ancestor in ancestors]
    sites = [(side, j) for side, ancestor in enumerate(ancestors) for j in range(len(ancestor))]
    current = [flank.log_likelihood(t, ancestor) for flank, ancestor in zip(flanks, ancestors, strict=True)]
    draws = np.empty(iterations)
    for iteration in range(iterations):
        trial = t + step * rng.normal()
        if bounds[0] < trial < bounds[1]:
            proposed = [flank.log_likelihood(trial, a) for flank, a in zip(flanks, ancestors, strict=True)]
            if np.log(rng.random()) < sum(proposed) - sum(current):
                t, current = trial, proposed
        side, j = sites[rng.integers(len(sites))]
        ancestors[side][j] ^= 1
        flipped = flanks[side].log_likelihood(t, ancestors[side])
        if np.log(rng.random()) < flipped - current[side]:
            current[side] = flipped
        else:
            ancestors[side][j] ^= 1
        draws[iteration] = t
    return draws


def draw_from_model(t, carriers, panel, sites, spacing_bp, mutation_rate, rate, effective_size, rng):
    """A region whose carriers, its first columns, follow the model, with `sites` SNPs a side."""
    theta = 1 / sum(1 / k for k in range(1, panel))
    distance = spacing_bp * np.arange(1, sites + 1)
    halves = []
    for _ in range(2):
        others = rng.integers(2, size=(panel, sites))
        others[:2] = rng.permuted(np.repeat([[0], [1]], sites, axis=1), axis=0)
        copied = np.empty((carriers, sites), int)
        source = rng.integers(panel, size=carriers)
        for j in range(sites):
            copied[:, j] = others[source, j] ^ (rng.random(carriers) < theta / (2 * (panel + theta)))
            redrawn = rng.random(carriers) > np.exp(-4 * effective_size * rate * spacing_bp / panel)
            source = np.where(redrawn, rng.integers(panel, size=carriers), source)
        inherited = rng.integers(2, size=sites) ^ (rng.random(copied.shape) > np.exp(-t * mutation_rate))
        on_tract = rate * distance < rng.exponential(1 / t, size=(carriers, 1))
        halves.append(np.vstack([np.where(on_tract, inherited, copied), others]).T)
    calls = np.ascontiguousarray(np.vstack([halves[0][::-1], halves[1]]), np.int8)
    offset = np.r_[-distance[::-1], distance]
    # Only the listed sites can mutate here, so each stands for one callable base.
    return Region(calls, offset, rate * offset, offset / spacing_bp)
