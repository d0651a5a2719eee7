from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import expm

from tmrca_dask.coalescent import decoding
from tmrca_dask.coalescent.decoding import Kinds, PairModel, Spans, Steps, decode, exposure_classes
from tmrca_dask.coalescent.fitting import Likelihood, fit_model
from tmrca_dask.coalescent.transitions import History, time_edges

EDGES = time_edges(100, 200_000)
EXPOSURE, MORGANS = 2.5e-5, 1e-5
SIZES = np.where((EDGES[:-1] > 2_000) & (EDGES[:-1] < 8_000), 4_000, 15_000)
MODEL = PairModel(History(EDGES, 0.5 / SIZES), EXPOSURE, MORGANS)


def steps_of(counts, relative_exposure, fresh):
    position = np.repeat(np.arange(counts.size), counts)
    classes = exposure_classes(relative_exposure)
    return Steps.of(np.arange(counts.size + 1), np.diff(position, prepend=0), classes, fresh)


def simulate(size, rng, fresh_share=0.0, exposures=(1.0,)):
    fresh = (rng.random(size) < fresh_share) | (np.arange(size) == 0)
    below = np.cumsum(np.vstack([MODEL.transition, MODEL.history.prior]), axis=1)[:, :-1]
    bins, now = np.empty(size, int), -1
    for step, draw in enumerate(rng.random(size)):
        bins[step] = now = below[-1 if fresh[step] else now].searchsorted(draw)
    exposure, times = rng.choice(exposures, size), MODEL.history.times[bins]
    return steps_of(rng.poisson(times * exposure * EXPOSURE), exposure, fresh), times


def plain_tables(model, steps):
    """Each step's likelihood by bin, and the matrix that leads into it."""
    kinds, history = Kinds.among(steps.codes), model.history
    expected = history.times * model.step_exposure
    emission = expected ** kinds.differences[:, None] * np.exp(-kinds.relative_exposure[:, None] * expected)
    onward, anew = expm(history.generator * model.step_morgans), np.tile(history.prior, (32, 1))
    return emission[kinds.rows], [anew if fresh else onward for fresh in steps.fresh]


def plain_sum(emission, matrices, powers=()):
    """Over all paths, of their probability times the product of their times at some steps."""
    vector = np.full(32, 1 / 32)
    for step, (likelihood, matrix) in enumerate(zip(emission, matrices, strict=True)):
        vector = vector @ matrix * likelihood * MODEL.history.times ** powers.count(step)
    return vector.sum()


def test_moments_and_forecasts_are_those_of_a_plain_sum_over_paths():
    steps, _ = simulate(40, np.random.default_rng(1), exposures=(0, 0.3, 1, 4))
    steps.fresh[25] = True
    starts, ends = np.array([0, 35, 40, 247, 250, 390]), np.array([10, 82, 70, 250, 255, 400])
    spans = Spans.over(10 * np.arange(41), starts, ends)
    found = decode(MODEL, steps, spans, forecasts=5)
    emission, matrices = plain_tables(MODEL, steps)
    for span, (start, end) in enumerate(zip(starts, ends, strict=True)):
        weights = dict(enumerate(np.bincount(np.arange(start, end) // 10) / (end - start)))
        weights = {step: weight for step, weight in weights.items() if weight}
        blank = np.where(np.isin(np.arange(40), list(weights))[:, None], 1, emission)
        mean, forecast = (
            sum(weight * plain_sum(each, matrices, (step,)) for step, weight in weights.items())
            / plain_sum(each, matrices)
            for each in (emission, blank)
        )
        square = sum(
            weights[one] * weights[other] * plain_sum(emission, matrices, (one, other))
            for one, other in product(weights, repeat=2)
        ) / plain_sum(emission, matrices)
        of_bins = decoding.BIN_VARIANCE * mean**2 / (1 + mean * MORGANS * len(weights))
        assert found.mean[span] == pytest.approx(mean, rel=1e-4)
        assert found.variance[span] == pytest.approx(square - mean**2 + of_bins, rel=1e-3)
        assert found.forecast[span] == pytest.approx(forecast if span < 5 else np.nan, rel=1e-4, nan_ok=True)


def test_the_likelihood_and_its_slopes_are_those_of_a_plain_sum():
    steps, _ = simulate(150, np.random.default_rng(2), 0.03, (0, 0.5, 1))
    value, slopes = Likelihood(steps)(MODEL)

    def plain(point):
        model = PairModel(History(EDGES, np.exp(point[:32])), EXPOSURE, np.exp(point[32]))
        return np.log(plain_sum(*plain_tables(model, steps)))

    point = np.log([*MODEL.history.rates, MORGANS])
    assert value == pytest.approx(plain(point), abs=1e-3)
    expected = [(plain(point + nudge) - plain(point - nudge)) / 2e-4 for nudge in 1e-4 * np.eye(33)]
    np.testing.assert_allclose(slopes.sum(axis=0), expected, atol=2e-3)


def test_a_long_contig_is_decoded_in_chunks_as_if_whole(monkeypatch):
    steps, _ = simulate(9_000, np.random.default_rng(3))
    spans = Spans.over(np.arange(9_001), np.arange(0, 8_990, 3), np.arange(7, 8_997, 3))
    whole = decode(MODEL, steps, spans, forecasts=2_000)
    monkeypatch.setattr(decoding, "_CHUNK_STEPS", 2_000)
    np.testing.assert_allclose(decode(MODEL, steps, spans, forecasts=2_000), whole, rtol=1e-3)


@given(st.lists(st.integers(0, 3), min_size=1, max_size=30), st.lists(st.floats(0, 1, exclude_max=True)))
def test_differences_fall_in_their_steps(widths, shares):
    edges = np.cumsum([0, *widths, 1])
    position = np.sort(np.array(shares) * edges[-1]).astype(int)
    size = edges.size - 1
    steps = Steps.of(
        edges, np.diff(position, prepend=0), exposure_classes(np.ones(size)), np.ones(size, bool)
    )
    kinds = Kinds.among(steps.codes)
    assert kinds.differences[kinds.rows].tolist() == np.diff(position.searchsorted(edges)).tolist()


def test_wild_steps_stay_finite_and_read_old():
    counts = np.array([0, 0, 5_000, 0, 0, 300, 0])
    steps = steps_of(counts, np.array([1, 1e4, 1, 1e-6, 0, 150, 1]), np.arange(7) == 0)
    found = decode(MODEL, steps, Spans.over(np.arange(8), np.arange(7), np.arange(1, 8)))
    assert np.isfinite(found.variance).all()
    assert found.mean[1] < 100
    assert found.mean[2] > 200_000
    assert found.mean[5] == pytest.approx(300 / 150 / EXPOSURE, rel=0.2)


@pytest.mark.statistical
def test_the_fit_finds_the_rates_that_made_the_data():
    """Bounds are 4 standard deviations over 20 seeds. A doubled generator halves the first ratio."""
    steps, times = simulate(150_000, np.random.default_rng(4))
    model = fit_model(steps, EXPOSURE, times.mean(), 5 * MORGANS).model
    assert model.step_morgans / MORGANS == pytest.approx(1, abs=0.075)
    for (young, old), size, error in (((3_000, 6_000), 4_000, 0.28), ((15_000, 60_000), 15_000, 0.06)):
        rates = model.history.rates[np.searchsorted(model.history.edges, np.linspace(young, old)) - 1]
        assert 0.5 / rates.mean() / size == pytest.approx(1, abs=error)
