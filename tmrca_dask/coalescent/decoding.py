"""The time at which two haplotypes meet, all along a contig: a hidden Markov model in the manner of PSMC.

The sequence is cut into steps of equal genetic length, so that one matrix of transitions serves them all. A
step's *exposure* is 2 x mutation rate x its callable bases, and its count of differences is Poisson with mean
exposure x time. Times are in generations.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tmrca_dask.coalescent.decoding_kernels import (
    Tables,
    count_in_steps,
    number_kinds,
    span_forecasts,
    span_moments,
    sweep,
)
from tmrca_dask.coalescent.transitions import Eigenbasis, History
from tmrca_dask.coalescent.vectors import BINS

_MOST_DIFFERENCES = 127
_EXPOSURE_CLASSES, _USUAL_CLASS, _CLASS_WIDTH = 512, 256, 0.03
"""Exposures are rounded to classes this wide in their logarithm. Class 0 is for none."""
_CODES = (_MOST_DIFFERENCES + 1) * _EXPOSURE_CLASSES
_FLOOR = 1e-11
"""The least entry of any table. Products of three stay above the numbers that processors handle slowly."""
BIN_VARIANCE = 0.005
_CHUNK_STEPS, _FLANK_STEPS = 24_576, 1_024


def exposure_classes(relative_exposure: np.ndarray) -> np.ndarray:
    """For each step's exposure as a multiple of the usual one."""
    with np.errstate(divide="ignore"):
        classes = np.rint(np.log(relative_exposure, dtype=np.float32) / _CLASS_WIDTH) + _USUAL_CLASS
    return np.clip(classes, relative_exposure > 0, _EXPOSURE_CLASSES - 1).astype(np.uint16)


@dataclass(frozen=True)
class Steps:
    """What one pair shows at each step."""

    codes: np.ndarray
    """uint16: the count of differences and the class of exposure."""
    fresh: np.ndarray
    """True where a step is not linked to the one before, as at the start of a contig."""

    @classmethod
    def of(cls, edges: np.ndarray, gaps: np.ndarray, classes: np.ndarray, fresh: np.ndarray) -> "Steps":
        """Step i runs from `edges[i]` to `edges[i + 1]`. `gaps` add up to the differences' positions."""
        differences = np.zeros(classes.size, np.uint32)
        count_in_steps(edges, gaps.astype(np.int64), differences)
        differences *= classes > 0
        if differences.max(initial=0) > _MOST_DIFFERENCES:
            # Part of such a step says as much as the bins can tell apart.
            excess = np.log(np.maximum(differences / _MOST_DIFFERENCES, 1)) / _CLASS_WIDTH
            classes = np.maximum(classes - np.rint(excess), classes > 0).astype(np.uint16)
            differences = np.minimum(differences, _MOST_DIFFERENCES)
        return cls(classes * np.uint16(_MOST_DIFFERENCES + 1) + differences.astype(np.uint16), fresh)

    @classmethod
    def join(cls, pieces: Sequence["Steps"]) -> "Steps":
        return cls(*(np.concatenate([getattr(each, name) for each in pieces]) for name in ("codes", "fresh")))


class Kinds(NamedTuple):
    """The distinct steps among some, which are few."""

    differences: np.ndarray
    relative_exposure: np.ndarray
    rows: np.ndarray
    """uint16: the kind of each step. Kind 0 shows nothing."""

    @classmethod
    def among(cls, codes: np.ndarray) -> "Kinds":
        rows, found = np.empty_like(codes), np.empty(_CODES, np.uint16)
        count = number_kinds(codes, np.zeros(_CODES, np.uint16), rows, found)
        classes, differences = np.divmod(found[:count].astype(np.int64), _MOST_DIFFERENCES + 1)
        return cls(differences, np.exp((classes - _USUAL_CLASS) * _CLASS_WIDTH) * (classes > 0), rows)


class Spans(NamedTuple):
    """Stretches whose mean time is wanted, in order of their starts. None has a fresh step inside."""

    first_step: np.ndarray
    offsets: np.ndarray
    weights: np.ndarray
    """float32: `weights[offsets[i]:offsets[i + 1]]` are the shares of span i in its steps."""

    @classmethod
    def over(cls, step_edges: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> "Spans":
        first = np.searchsorted(step_edges, starts, "right") - 1
        counts = np.searchsorted(step_edges, ends) - first
        offsets = np.append(0, np.cumsum(counts))
        span = np.repeat(np.arange(starts.size), counts)
        step = np.arange(span.size) + (first - offsets[:-1])[span]
        overlap = np.minimum(step_edges[step + 1], ends[span]) - np.maximum(step_edges[step], starts[span])
        return cls(first, offsets, (overlap / (ends - starts)[span]).astype(np.float32))


@dataclass(frozen=True, eq=False)
class PairModel:
    history: History
    """With `BINS` bins."""
    step_exposure: float
    """The usual step's."""
    step_morgans: float
    """The genetic length of a step."""

    @cached_property
    def basis(self) -> Eigenbasis:
        """Of the generator for one step."""
        return self.history.eigenbasis(self.step_morgans, 0.0)

    @cached_property
    def transition(self) -> np.ndarray:
        return np.maximum(self.basis.across(1), _FLOOR)

    @cached_property
    def _shared_tables(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        prior = np.maximum(self.history.prior, _FLOOR)
        by_bin = np.array([prior, np.ones(BINS), np.zeros(BINS), self.history.times * self.step_exposure])
        return aligned(self.transition), aligned(self.transition.T), aligned(by_bin)

    def tables(self, kinds: Kinds) -> tuple[Tables, np.ndarray]:
        """And the log of the factor by which each kind's likelihood was divided."""
        expected = self.history.times * self.step_exposure
        logs = kinds.differences[:, None] * np.log(expected) - kinds.relative_exposure[:, None] * expected
        peaks = logs.max(axis=1)
        emission = np.exp(np.maximum(logs - peaks[:, None], np.log(_FLOOR)))
        return Tables(aligned(emission), *self._shared_tables), peaks


class Decoded(NamedTuple):
    mean: np.ndarray
    variance: np.ndarray
    forecast: np.ndarray
    """The mean given the flanks alone. NaN for the spans at which it was not asked for."""


def decode(model: PairModel, steps: Steps, spans: Spans, forecasts: int = 0) -> Decoded:
    """The posterior of each span's mean time, with `forecasts` for so many of the first spans."""
    kinds = Kinds.among(steps.codes)
    tables, _ = model.tables(kinds)
    moments, forecast = np.empty((2, spans.first_step.size)), np.full(spans.first_step.size, np.nan)
    for low, high, chunk in _chunks(spans, steps.codes.size):
        codes, (forward, backward) = kinds.rows[chunk], workspace(chunk.stop - chunk.start)
        sweep(tables, codes, steps.fresh[chunk], forward, backward)
        first, offsets, found = (
            spans.first_step[low:high] - chunk.start,
            spans.offsets[low:],
            np.empty((2, high - low)),
        )
        span_moments(tables, codes, forward, backward, first, offsets, spans.weights, found)
        moments[:, low:high] = found
        if forecasts > low:
            span_forecasts(
                tables, forward, backward, first[: forecasts - low], offsets, spans.weights, forecast[low:]
            )
    unit = 1 / model.step_exposure
    mean = moments[0] * unit
    # A bin stands for a range of times. That error averages out over the trees that a span holds.
    trees = 1 + mean * model.step_morgans * np.diff(spans.offsets)
    return Decoded(
        mean, np.maximum(moments[1], 0) * unit**2 + BIN_VARIANCE * mean**2 / trees, forecast * unit
    )


def _chunks(spans: Spans, steps: int) -> Iterator[tuple[int, int, slice]]:
    """Runs of spans, each with its steps and their flanks, so that memory does not grow with the contig."""
    low = 0
    while low < spans.first_step.size:
        start = int(spans.first_step[low])
        high = int(np.searchsorted(spans.first_step, start + _CHUNK_STEPS))
        end = int((spans.first_step[low:high] + np.diff(spans.offsets[low : high + 1])).max())
        yield low, high, slice(max(start - _FLANK_STEPS, 0), min(end + _FLANK_STEPS, steps))
        low = high


def workspace(rows: int) -> tuple[np.ndarray, np.ndarray]:
    """For `forward` and `backward`."""
    both = _empty(2 * rows)
    return both[:rows], both[rows:]


def aligned(values: np.ndarray) -> np.ndarray:
    rows = _empty(len(values))
    rows[:] = values
    return rows


def _empty(rows: int) -> np.ndarray:
    """Rows that start on the processor's cache lines load a third faster."""
    raw = np.empty(rows * BINS + 16, np.float32)
    return raw[-raw.ctypes.data % 64 // 4 :][: rows * BINS].reshape(rows, BINS)
