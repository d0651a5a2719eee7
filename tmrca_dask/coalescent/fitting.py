"""Learns a pair's model from its own steps: the rates of coalescence through time, and of recombination.

This maximises what PSMC's EM does, times a prior that keeps the history from zigzagging. The E step gives the
likelihood's slope for each batch of steps. The spread of those slopes measures its curvature (Berndt, Hall,
Hall and Hausman 1974), so Newton's method can stand in for the M step, and needs several times fewer passes.

The parameters are the log of each bin's rate, and last the log of `step_morgans`.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tmrca_dask.coalescent.decoding import Kinds, PairModel, Steps, aligned, workspace
from tmrca_dask.coalescent.decoding_kernels import sweep, weigh_steps
from tmrca_dask.coalescent.transitions import History
from tmrca_dask.coalescent.vectors import BINS

_YOUNG, _OLD = 0.01, 16.0
"""Bins are even in log(time + _YOUNG) up to _OLD, in units of the mean time."""
_CHUNK_STEPS = 8_192
_FEWEST_BATCHES, _SHORTEST_BATCH = 128, 16
_MOST_PASSES = 40
_ENOUGH_GAIN = 0.1
_SHORTEST_MOVE, _LONGEST_MOVE = 0.02, 1.2
_NUDGE = 1e-5
_VAGUE_SD = 2.0


class Smoothness(NamedTuple):
    """The log rate changes from bin to bin by Student's t: mostly by little, and now and then by much."""

    scale: float
    degrees: float


SMOOTHNESS = Smoothness(0.06, 2.0)
"""`python -m studies.locus_tmrca.constants` sets it beside others."""


@dataclass(frozen=True)
class FittedModel:
    model: PairModel
    covariance: np.ndarray
    """Of the parameters, by Laplace's approximation."""
    passes: int


def fit_model(
    steps: Steps,
    step_exposure: float,
    mean_time: float,
    step_morgans: float,
    morgans_sd: float = _VAGUE_SD,
    *,
    weight: float = 1.0,
    smoothness: Smoothness = SMOOTHNESS,
) -> FittedModel:
    """`mean_time` places the bins. `step_morgans` is a guess, whose log is off by about `morgans_sd`.

    Each step counts for `weight`, which is under 1 where pairs share their genealogy.
    """
    inner = _YOUNG * np.expm1(np.linspace(0, np.log1p(_OLD / _YOUNG), BINS))
    edges = np.append(inner, np.inf) * mean_time
    likelihood = Likelihood(steps)

    def model_at(point: np.ndarray) -> PairModel:
        return PairModel(History(edges, np.exp(point[:BINS])), step_exposure, np.exp(point[BINS]))

    centre = np.log([*np.full(BINS, 1 / mean_time), step_morgans])
    vague = np.diag(np.array([*np.full(BINS, _VAGUE_SD * BINS**0.5), morgans_sd]) ** -2)
    changes = np.diff(np.eye(BINS + 1)[:BINS], axis=0)
    point, variances = centre, np.full(BINS - 1, smoothness.scale**2)
    value, scores = likelihood(model_at(point))
    reach = _LONGEST_MOVE
    for passes in range(1, _MOST_PASSES + 1):  # noqa: B007
        gradient, spread = weight * scores.sum(axis=0), scores - scores.mean(axis=0)
        information = weight * spread.T @ spread
        # Student's t is a normal of uncertain variance, which is learned on the quadratic approximation.
        for _ in range(4):
            precision = vague + changes.T / variances @ changes
            covariance = np.linalg.inv(information + precision)
            slope = gradient - precision @ (point - centre)
            move = covariance @ slope
            gain = slope @ move / 2
            ahead = point + move * (np.abs(move).max() <= reach)
            squares = (changes @ ahead) ** 2 + (changes @ covariance * changes).sum(axis=1)
            variances = (smoothness.degrees * smoothness.scale**2 + squares) / (smoothness.degrees + 1)
        if gain < _ENOUGH_GAIN or reach < _SHORTEST_MOVE:
            break
        move = _within(reach, information + precision, slope)
        trial_value, trial_scores = likelihood(model_at(point + move))
        if weight * (trial_value - value) > move @ precision @ (point - centre + move / 2):
            point, value, scores, reach = (
                point + move,
                trial_value,
                trial_scores,
                min(2 * reach, _LONGEST_MOVE),
            )
        else:
            reach = np.abs(move).max() / 3
    return FittedModel(model_at(point), covariance, passes)


def _within(reach: float, curvature: np.ndarray, slope: np.ndarray) -> np.ndarray:
    """Newton's move, damped as by Levenberg until no parameter moves further than `reach`."""
    values, vectors = np.linalg.eigh(curvature)
    dampings = np.append(0, np.geomspace(values[0] / 10, np.linalg.norm(slope) / reach + values[0], 60))
    moves = (slope @ vectors / (values + dampings[:, None])) @ vectors.T
    return np.asarray(moves[np.argmax(np.abs(moves).max(axis=1) <= reach)])


class Likelihood:
    def __init__(self, steps: Steps) -> None:
        self._kinds = Kinds.among(steps.codes)
        size = 2 ** int(np.log2(max(steps.codes.size / _FEWEST_BATCHES, _SHORTEST_BATCH)))
        self._batch = min(size, _CHUNK_STEPS)
        padding = (0, -steps.codes.size % self._batch)
        self._codes, self._fresh = np.pad(self._kinds.rows, padding), np.pad(steps.fresh, padding)
        self._counts = sum(
            np.bincount(self._codes[start : start + _CHUNK_STEPS], minlength=self._kinds.differences.size)
            for start in range(0, self._codes.size, _CHUNK_STEPS)
        )
        self._space = workspace(_CHUNK_STEPS)

    def __call__(self, model: PairModel) -> tuple[float, np.ndarray]:
        """The log likelihood, and its slope by each parameter in each batch."""
        kinds = self._kinds
        tables, peaks = model.tables(kinds)
        expected = kinds.relative_exposure[:, None] * model.history.times * model.step_exposure
        emission_slopes = aligned(kinds.differences[:, None] - expected)
        value, sums = float(self._counts @ peaks), []
        for start in range(0, self._codes.size, _CHUNK_STEPS):
            codes, fresh = (each[start : start + _CHUNK_STEPS] for each in (self._codes, self._fresh))
            forward, backward = (each[: codes.size] for each in self._space)
            value += sweep(tables, codes, fresh, forward, backward)
            batches = codes.size // self._batch
            by_prior, by_times = np.empty((2, batches, BINS), np.float32)
            weigh_steps(tables, codes, fresh, forward, backward, emission_slopes, by_prior, by_times)
            left, right = (each.reshape(batches, -1, BINS) for each in (forward, backward))
            sums.append(np.hstack([(left.swapaxes(1, 2) @ right).reshape(batches, -1), by_prior, by_times]))
        return value, np.vstack(sums) @ _slopes(model).T


def _slopes(model: PairModel) -> np.ndarray:
    """[parameters, entries]: how the transitions, the prior and the log times move with each parameter."""
    history, basis = model.history, model.basis
    nudged = History(history.edges, history.rates * np.exp(_NUDGE * np.eye(BINS)))
    values, decay = basis.values, np.exp(basis.values)
    # A function of a matrix moves by its divided differences (Daleckii and Krein).
    gaps = values[:, None] - values
    close = np.abs(gaps) < 1e-7
    divided = np.where(close, decay, (decay[:, None] - decay) / np.where(close, 1, gaps))
    moved = basis.left @ (nudged.generator - history.generator) @ basis.right * (model.step_morgans / _NUDGE)
    transitions = basis.right @ np.concatenate([moved * divided, [np.diag(values * decay)]]) @ basis.left
    rest = np.hstack([nudged.prior - history.prior, np.log(nudged.times / history.times)]) / _NUDGE
    return np.hstack([transitions.reshape(BINS + 1, -1), np.vstack([rest, np.zeros(2 * BINS)])])
