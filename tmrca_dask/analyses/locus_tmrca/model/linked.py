"""The linked model: a locus is dated from its flanks as well as from its own differences."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from tmrca_dask.analyses.locus_tmrca.mixture import MIN_LOCI
from tmrca_dask.analyses.locus_tmrca.model.lattice import Lattice, PairSequence, Stretch
from tmrca_dask.coalescent.decoding import Decoded, PairModel, Steps, decode
from tmrca_dask.coalescent.fitting import SMOOTHNESS, Smoothness, fit_model
from tmrca_dask.coalescent.transitions import History
from tmrca_dask.core.bounds import Z_95

MIN_DIFFERENCES = 200
"""With fewer in all of a group's sequence, no model is fitted."""
_STEP_DIFFERENCES = 0.6
"""The most expected in a step of average age. Halving it lowers the squared error by under 1%."""
_SHORTEST_STEP_BP = 1000 / 256
_MEDIAN_GAP = 0.3
"""In an outbred genome the median gap between differences is 0.4 or more, in units of the mean gap."""
_GAPS_LOOKED_AT = 5_000
_UNKNOWN_RATE_SD, _GIVEN_RATE_SD = 2.0, 0.2
"""Of the log of the recombination rate. Hotspots and structure make a true rate act as a lower one."""
_FORECASTS = 20_000
_LEAST_GAIN = 0.01
"""In log likelihood for each difference. It is about 2% of the variance of the loci's times."""
_SLIGHT_GAIN = 0.1
"""Likewise. The flanks of short loci in a real genome promise several times as much."""
_CLEAR_GAIN = 6.0
"""In log likelihood over all loci."""
_LEAST_VARIANCE = 0.1
"""Of the times over their squared mean. It is 1 at constant size."""
_ANCIENT = 0.9
"""Of the time at which the last bin starts."""
_LARGEST_CV, _CV_STEP = 8.0, 0.001


class Rates(NamedTuple):
    """Per base and generation."""

    mutation: float
    recombination: float | None = None
    recombination_log_sd: float = 0.0


@dataclass(frozen=True)
class LinkedModel:
    """All that is learned from a group's sequence. Its fields can be stored as they are."""

    edges: np.ndarray
    rates: np.ndarray
    """Of coalescence, in each bin of time."""
    covariance: np.ndarray
    """Of their logs."""
    step_bp: float
    mutation_rate: float
    recombination_rate: float
    seen_bp: float
    """Summed over the pairs, as they count in the fit."""

    @cached_property
    def history(self) -> History:
        return History(self.edges, self.rates)

    def pair_model(self) -> PairModel:
        return PairModel(
            self.history, 2 * self.mutation_rate * self.step_bp, self.recombination_rate * self.step_bp
        )


class Lattices:
    """Some stretches, with the steps of as many of them as are worth keeping for the next pair."""

    _KEPT_STEPS = 2_000_000

    def __init__(self, stretches: Sequence[Stretch]) -> None:
        self.stretches = stretches
        self._kept: dict[tuple[int, float], Lattice] = {}
        self._steps = 0

    def of(self, index: int, step_bp: float) -> Lattice:
        lattice = self._kept.get((index, step_bp)) or Lattice(self.stretches[index], step_bp)
        if self._steps < self._KEPT_STEPS and (index, step_bp) not in self._kept:
            self._kept[index, step_bp] = lattice
            self._steps += lattice.fresh.size
        return lattice


def fit_linked(
    lattices: Lattices,
    sequences: Sequence[Sequence[PairSequence]],
    rates: Rates,
    smoothness: Smoothness = SMOOTHNESS,
) -> LinkedModel | None:
    """From `sequences[stretch][pair]`. None if they hold too few differences."""
    every = [(index, pair) for index, pairs in enumerate(sequences) for pair in pairs]
    differences = sum(pair.gaps.size for _, pair in every)
    if differences < MIN_DIFFERENCES:
        return None
    stretches = [lattices.stretches[index] for index, _ in every]
    seen_bp = [
        pair.seen_up_to(each, each.piece_edges[-1:]) for each, (_, pair) in zip(stretches, every, strict=True)
    ]
    diversity = differences / max(np.sum(seen_bp), differences)
    # Runs of homozygosity lower the mean, but the bins and the steps must suit what lies between them.
    gaps = np.concatenate(
        [pair.gaps[:_GAPS_LOOKED_AT] for _, pair in every[:: len(every) // 100 + 1]] + [[0]]
    )
    diversity = max(diversity, _MEDIAN_GAP / np.median(gaps)) if gaps.size > MIN_DIFFERENCES else diversity
    step_bp = max(1000 * 2 ** np.floor(np.log2(_STEP_DIFFERENCES / diversity / 1000)), _SHORTEST_STEP_BP)
    # Pairs of one population share their older ancestors, so each adds less than the one before.
    weight = max(map(len, sequences)) ** -0.25
    fitted = fit_model(
        Steps.join([lattices.of(index, step_bp).core_steps(pair) for index, pair in every]),
        2 * rates.mutation * step_bp,
        diversity / (2 * rates.mutation),
        (rates.recombination or rates.mutation) * step_bp,
        np.hypot(_GIVEN_RATE_SD, rates.recombination_log_sd) if rates.recombination else _UNKNOWN_RATE_SD,
        weight=weight,
        smoothness=smoothness,
    )
    model = fitted.model
    return LinkedModel(
        model.history.edges,
        model.history.rates,
        fitted.covariance[:-1, :-1],
        float(step_bp),
        rates.mutation,
        float(model.step_morgans / step_bp),
        float(weight * np.sum(seen_bp)),
    )


def decode_pairs(
    model: LinkedModel, lattices: Lattices, sequences: Iterable[Sequence[PairSequence]]
) -> Iterator[tuple[Stretch, Sequence[PairSequence], list[Decoded]]]:
    """Each stretch that has loci in turn, with its pairs and their posteriors there."""
    pair_model, forecasts = model.pair_model(), _FORECASTS // len(lattices.stretches) + 1
    for index, pairs in enumerate(sequences):
        if lattices.stretches[index].locus_starts.size:
            lattice = lattices.of(index, model.step_bp)
            decoded = [decode(pair_model, lattice.steps(pair), lattice.spans, forecasts) for pair in pairs]
            for pair, each in zip(pairs, decoded, strict=True):
                _date_beyond_bins(model, lattice.stretch, pair, each)
            yield lattice.stretch, pairs, decoded


def _date_beyond_bins(model: LinkedModel, stretch: Stretch, pair: PairSequence, decoded: Decoded) -> None:
    """The last bin has one time for all that is older, so a locus's own count may overrule it."""
    ancient = np.flatnonzero(decoded.mean > _ANCIENT * model.edges[-2])
    if ancient.size:
        counts, bases = (each[ancient] for each in pair.at_loci(stretch))
        mean, exposure = decoded.mean[ancient], 2 * model.mutation_rate * np.maximum(bases, 1)
        older = np.sqrt(counts) > np.sqrt(mean * exposure) + 1
        decoded.mean[ancient] = mean = np.where(older, counts / exposure, mean)
        decoded.variance[ancient] += np.minimum(mean / exposure, mean**2 / 4)


class Dated(NamedTuple):
    times: np.ndarray | None
    """[3, loci]: the mean and the 95% interval. None where the flanks add nothing."""
    refuted: bool
    """The loci contradict the model, so its history is not to be believed either."""


def date_pair(
    model: LinkedModel,
    lattices: Lattices,
    sequences: Iterable[Sequence[PairSequence]],
    differences: np.ndarray,
    exposure: np.ndarray,
) -> Dated:
    """`sequences` has one pair for each stretch. Its counts and exposures are those at the loci."""
    mean, variance, forecast = np.hstack([each for *_, (each,) in decode_pairs(model, lattices, sequences)])
    return judged(
        pair_times(model, mean, variance),
        model,
        int(np.count_nonzero(exposure)),
        forecast,
        differences,
        exposure,
    )


def judged(
    times: np.ndarray,
    model: LinkedModel,
    loci: int,
    forecast: np.ndarray,
    differences: np.ndarray,
    exposure: np.ndarray,
) -> Dated:
    """Keep the times if the flanks alone foretell the loci's own counts better than one time for all does."""
    if loci < MIN_LOCI:
        # So few test nothing, and have no other estimate. But evenly strewn sites have no genealogy.
        history = model.history
        even = history.prior @ history.times**2 < (1 + _LEAST_VARIANCE) * (history.prior @ history.times) ** 2
        return Dated(None if even else times, bool(even))
    known = np.isfinite(forecast) & (exposure > 0)
    counts, exposure = differences[known], exposure[known]
    expected = forecast[known] * exposure

    def gain(counts: np.ndarray) -> float:
        """In Poisson log likelihood."""
        level = counts.sum() / exposure.sum() * exposure
        return float(counts @ np.log(expected / level) - expected.sum() + level.sum())

    if not counts.any():
        return Dated(None, False)
    promised, found = gain(expected), gain(counts)
    if promised < _LEAST_GAIN * expected.sum():
        return Dated(None, bool(found < -2 * _LEAST_GAIN * counts.sum() - 3))
    # The model was fitted to these very counts, so a slight promise is often kept by chance.
    needed = _CLEAR_GAIN if promised < _SLIGHT_GAIN * expected.sum() else promised / 4 - 2
    return Dated(times, False) if found > needed else Dated(None, found < -1)


def pair_times(model: LinkedModel, mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
    """[3, loci]: the mean, and a central 95% interval, of a posterior that has these moments."""
    youngest = model.history.times[0]
    # The first bin reaches down to zero, so a time in it is far less sure than one in any other.
    spread = np.sqrt(variance + youngest**2 / 3) / mean
    low, high = _ends().take((np.minimum(spread, _LARGEST_CV) / _CV_STEP + 0.5).astype(np.intp), axis=1)
    return np.array([mean, np.maximum(mean * low - youngest, youngest / 20), mean * high])


@cache
def _ends() -> np.ndarray:
    """Over the mean, for each coefficient of variation. They are a log-normal's.

    But a narrow posterior has a gamma's lower end, since a younger tree may hide among old ones.
    """
    from scipy.special import gammaincinv

    cv = np.maximum(np.arange(0, _LARGEST_CV + 2 * _CV_STEP, _CV_STEP), _CV_STEP)
    log_variance, shape = np.log1p(cv**2), np.minimum(cv, 1) ** -2
    low, high = np.exp(np.outer((-Z_95, Z_95), np.sqrt(log_variance)) - log_variance / 2)
    gamma_share = np.interp(cv, (0.4, 0.8), (1, 0))
    return np.array([low * (gammaincinv(shape, 0.025) / shape / low) ** gamma_share, high])
