"""Rates of coalescence on one set of spans of time, so that groups can be set side by side."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tmrca_dask.analyses.locus_tmrca.model.linked import LinkedModel

_SPANS_PER_DECADE = 8
_YOUNGEST_SHARE, _OLDEST_SHARE = 0.002, 0.005
"""Spans are given between the times by which the first of these shares of the sequence has met, and the last
has not. Too little meets outside them to tell a rate."""
_RECENT = 0.01
"""Yet they start by this share of the median time: it is a finding that two populations do not meet."""
_FEWEST_STRETCHES = 5
"""Nor do they start before this many shared stretches can have met: the rate there would be the prior's."""
_MODEL_ERROR = 0.05
"""In the log of a rate. The bins and the Markov approximation leave this much, however long the sequence."""


class SpanRates(NamedTuple):
    edges: np.ndarray
    """In generations."""
    rates: np.ndarray
    """The mean over each span, per generation."""
    log_sd: np.ndarray
    """NaN where it is not known."""


def linked_rates(model: LinkedModel) -> SpanRates:
    hazard = np.append(0, np.cumsum(model.rates[:-1] * np.diff(model.edges[:-1])))
    edges = _spans(model.edges[:-1], np.exp(-hazard))
    # At constant size, L bases hold about L r t^2 / (mean time) stretches that meet before t.
    mean_time = model.history.prior @ model.history.times
    morgans = model.seen_bp * max(model.recombination_rate, model.mutation_rate)
    edges = edges[min(edges.searchsorted(np.sqrt(_FEWEST_STRETCHES * mean_time / morgans)), edges.size - 2) :]
    overlap = np.minimum(model.edges[1:], edges[1:, None]) - np.maximum(model.edges[:-1], edges[:-1, None])
    parts = np.maximum(overlap, 0) * model.rates / np.diff(edges)[:, None]
    rates = parts.sum(axis=1)
    shares = parts / rates[:, None]
    # The fit is surer of a sharp change's size than of its date, which may be a span or two off.
    spans_away = np.abs(np.arange(rates.size)[:, None] - np.arange(rates.size - 1) - 0.5) + 0.5
    misdating = (np.abs(np.diff(np.log(rates))) * 0.5**spans_away).max(axis=1, initial=0)
    variance = (shares @ model.covariance * shares).sum(axis=1) + misdating**2 + _MODEL_ERROR**2
    return SpanRates(edges, rates, np.sqrt(variance))


def mixture_rates(distributions: Sequence[tuple[np.ndarray, np.ndarray]]) -> SpanRates:
    """The rates under which pairs meet as on average they do in these bins, with these probabilities."""
    times = np.unique(np.concatenate([edges for edges, _ in distributions[:: len(distributions) // 8 + 1]]))
    surviving = 1 - np.mean(
        [np.interp(times, edges, np.append(0, np.cumsum(shares))) for edges, shares in distributions], axis=0
    )
    edges = _spans(times, surviving)
    hazard = np.interp(edges, times, -np.log(np.maximum(surviving, 1e-12)))
    return SpanRates(edges, np.diff(hazard) / np.diff(edges), np.full(edges.size - 1, np.nan))


def relative_rates(between: SpanRates, one: SpanRates, other: SpanRates) -> np.ndarray:
    """The relative cross-coalescence rate of Schiffels and Durbin (2014). NaN in spans that a side lacks."""
    starts = between.edges[:-1]
    within = [np.interp(starts, side.edges[:-1], side.rates, np.nan, np.nan) for side in (one, other)]
    return np.asarray(between.rates / np.mean(within, axis=0))


def _spans(times: np.ndarray, surviving: np.ndarray) -> np.ndarray:
    ends = np.interp([_YOUNGEST_SHARE, 1 - _OLDEST_SHARE], 1 - surviving, times)
    first, last = (
        np.log10([min(ends[0], _RECENT * np.interp(0.5, 1 - surviving, times)), ends[1]]) * _SPANS_PER_DECADE
    )
    return np.asarray(10 ** (np.arange(np.floor(first), np.ceil(last) + 1) / _SPANS_PER_DECADE))
