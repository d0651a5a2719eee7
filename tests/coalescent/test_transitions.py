import numpy as np
import pytest
from scipy.linalg import expm

from tmrca_dask.coalescent.transitions import History, time_edges

EDGES = time_edges(500, 100_000, 8)
BOTTLENECK = History(EDGES, 0.5 / np.array([5e4, 2e4, 2e3, 3e3, 1e4, 2e4, 2e4, 1e4]))


def wait(history, start, speed, rng):
    """When lineages loose from `start` coalesce, at `speed` times the history's rate."""
    edges = np.append(history.edges[:-1], 1e9)
    hazard = np.concatenate([[0], np.cumsum(history.rates * np.diff(edges))])
    reached = np.interp(start, edges, hazard) + rng.exponential(size=len(start)) / speed
    return np.interp(reached, hazard, edges)


def bin_of(times):
    return np.searchsorted(EDGES, times) - 1


def test_the_prior_and_times_are_those_of_simulated_pairs():
    times = wait(BOTTLENECK, np.zeros(400_000), 1, np.random.default_rng(1))
    counts = np.bincount(bin_of(times))
    expected = BOTTLENECK.prior * len(times)
    assert np.all(np.abs(counts - expected) < 4 * np.sqrt(expected))
    for k, mean in enumerate(BOTTLENECK.times):
        inside = times[bin_of(times) == k]
        assert abs(inside.mean() - mean) < 4 * inside.std() / np.sqrt(len(inside))


def test_the_generator_is_that_of_cutting_and_regrafting_a_branch():
    rng, n = np.random.default_rng(2), 1_000_000
    old = wait(BOTTLENECK, np.zeros(n), 1, rng)
    below = wait(BOTTLENECK, rng.uniform(0, old), 2, rng)
    rejoins_itself = rng.random(n) < 0.5
    new = np.where(below < old, np.where(rejoins_itself, old, below), wait(BOTTLENECK, old, 1, rng))
    flow, squares = np.zeros((2, 8, 8))
    np.add.at(flow, (bin_of(old), bin_of(new)), 2 * old / n)
    np.add.at(squares, (bin_of(old), bin_of(new)), (2 * old / n) ** 2)
    expected = BOTTLENECK.prior[:, None] * BOTTLENECK.generator
    jumps = ~np.eye(8, dtype=bool) & (squares > 0)
    assert jumps.sum() > 50
    assert np.all(np.abs(flow - expected)[jumps] < 5 * np.sqrt(squares[jumps]))


@pytest.mark.parametrize("mutation_rate", [0.0, 1.25e-8])
@pytest.mark.parametrize("bases", [1, 1000, 200_000])
def test_the_eigenbasis_gives_the_matrix_exponential(mutation_rate, bases):
    history = History.constant(time_edges(30, 400_000), 10_000)
    g = 1e-8 * history.generator - np.diag(2 * mutation_rate * history.times)
    found = history.eigenbasis(1e-8, mutation_rate).across(bases)
    np.testing.assert_allclose(found, expm(g * bases), atol=1e-9)


def test_a_prior_gives_back_its_rates():
    found = History.from_prior(EDGES, BOTTLENECK.prior)
    np.testing.assert_allclose(found.rates[:-1], BOTTLENECK.rates[:-1])
