"""The time at which two haplotypes meet, as a Markov process along a contig.

The model is the SMC' of Marjoram and Wall (2006), with time cut into bins as in PSMC (Li and
Durbin 2011). Times are in generations, and rates are per generation. The rate of coalescence is
1 / (2 N) for a diploid population of size N, and is constant within each bin.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

Floats = NDArray[np.float64]

# The eigenbasis divides by the square root of the prior, so no bin may be quite empty.
_LEAST_PROBABILITY = 1e-12


def time_edges(youngest_generations: float, oldest_generations: float, bins: int = 32) -> Floats:
    """The ``bins + 1`` edges of bins that are even in log time.

    The first bin runs from 0 to ``youngest_generations``, and the last from
    ``oldest_generations`` to infinity.
    """
    inner = np.geomspace(youngest_generations, oldest_generations, bins - 1)
    return np.concatenate([[0.0], inner, [np.inf]])


@dataclass(frozen=True, eq=False)
class Eigenbasis:
    """``G = right @ diag(values) @ left``, with ``left`` the inverse of ``right``.

    A row vector ``f`` of probabilities by bin crosses L matching bases as
    ``((f @ right) * exp(values * L)) @ left``. A difference multiplies it by ``2 mu times``.
    """

    values: Floats  # (bins,), per base, none above 0
    right: Floats  # (bins, bins)
    left: Floats  # (bins, bins)

    def across(self, bases: float) -> Floats:
        """``exp(G * bases)``: from the row's bin to the column's, with no difference between."""
        return np.maximum((self.right * np.exp(self.values * bases)) @ self.left, 0.0)


@dataclass(frozen=True, eq=False)
class History:
    """Piecewise-constant rates of coalescence, and the process that they imply.

    ``rates`` may have leading axes, for many histories at once. All but ``eigenbasis`` then have them too.
    """

    edges: Floats  # (bins + 1,), from 0 to infinity
    rates: Floats  # (bins,), all above 0

    @classmethod
    def constant(cls, edges: Floats, effective_size: float) -> History:
        """A diploid population whose size never changed."""
        return cls(edges, np.full(len(edges) - 1, 0.5 / effective_size))

    @classmethod
    def from_prior(cls, edges: Floats, prior: ArrayLike) -> History:
        """The history under which a pair meets in each bin with these probabilities.

        They say nothing of the last bin's rate, which is taken from the bin before it.
        """
        mass = np.maximum(np.asarray(prior, dtype=np.float64), _LEAST_PROBABILITY)
        older = np.cumsum(mass[::-1])[::-1][1:]
        rates = np.log1p(mass[:-1] / older) / np.diff(edges[:-1])
        return cls(edges, np.append(rates, rates[-1]))

    @cached_property
    def _hazards(self) -> Floats:
        """Rate times width, for every bin but the last."""
        return self.rates[..., :-1] * np.diff(self.edges[:-1])

    @cached_property
    def prior(self) -> Floats:
        """The probability that a pair meets in each bin."""
        mass = np.ones(self.rates.shape)
        mass[..., 1:] = np.exp(-np.cumsum(self._hazards, axis=-1))
        mass[..., :-1] *= -np.expm1(-self._hazards)
        mass += _LEAST_PROBABILITY
        return mass / mass.sum(axis=-1, keepdims=True)

    @cached_property
    def times(self) -> Floats:
        """The mean time of the pairs that meet in each bin."""
        x = np.clip(self._hazards, 1e-6, 700.0)
        within = np.diff(self.edges[:-1]) * (1 / x - 1 / np.expm1(x))
        return self.edges[:-1] + np.concatenate([within, 1 / self.rates[..., -1:]], axis=-1)

    @cached_property
    def descents(self) -> Floats:
        """The rate, per Morgan, of jumps into each bin from any one older bin.

        A lineage cut at height s is still loose at u with probability
        ``exp(-2 * (integral of the rate from s to u))``. With h(u) the integral of that over s,
        jumps land at u at rate ``2 * rate(u) * h(u)``, whatever older time they left.
        """
        kept = np.exp(-2 * self._hazards)
        added = -np.expm1(-2 * self._hazards) / (2 * self.rates[..., :-1])
        h, descents = np.zeros((2, *self.rates.shape))
        for k in range(kept.shape[-1]):
            h[..., k + 1] = h[..., k] * kept[..., k] + added[..., k]
        # h' = 1 - 2 * rate * h, so a bin's integral needs only h at its edges.
        descents[..., :-1] = np.maximum(np.diff(self.edges[:-1]) - np.diff(h), 0.0)
        return descents

    @cached_property
    def generator(self) -> Floats:
        """Q: the rate, per Morgan, of jumps from the row's bin to the column's. Rows sum to 0.

        The process is reversible, so the flow between bins i < j is
        ``descents[i] * prior[j]`` in both directions.
        """
        flow = np.triu(self.descents[..., None] * self.prior[..., None, :], 1)
        jumps = (flow + flow.swapaxes(-1, -2)) / self.prior[..., None]
        return jumps - np.eye(len(self.edges) - 1) * jumps.sum(axis=-1, keepdims=True)

    def eigenbasis(self, recombination_rate: float, mutation_rate: float) -> Eigenbasis:
        """The basis of ``G = r Q - diag(2 mu times)``, for rates per base and generation.

        With a ``mutation_rate`` of 0 it crosses bases that were not seen.
        """
        root = np.sqrt(self.prior)
        g = recombination_rate * self.generator - np.diag(2 * mutation_rate * self.times)
        values, vectors = np.linalg.eigh(root[:, None] * g / root)
        return Eigenbasis(np.minimum(values, 0.0), vectors / root[:, None], vectors.T * root)
