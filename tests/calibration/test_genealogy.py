import numpy as np
import pytest

from tmrca_dask.analyses.allele_age.calibration import genealogy
from tmrca_dask.analyses.allele_age.calibration.tally import BREAKS, MORGANS, MUTABILITY, MUTATIONS, SHARED
from tmrca_dask.simulate import Scenario, Sweep
from tmrca_dask.simulate.genomes import trajectory

SIZE = 10_000


def sweeps(carriers, advantage, frequency, runs, *, events=0.0, crossing=0.5, stall=0.0, fewest=2):
    table, alpha = genealogy.depth_table(frequency), 4 * SIZE * advantage
    morgans = np.tile(np.linspace(0, crossing * events, genealogy.CLOCK_CELLS + 1), (2, 1))
    return genealogy.simulate_sweeps(
        carriers,
        fewest,
        frequency,
        table,
        np.full(runs, alpha),
        np.full(runs, stall),
        np.zeros(runs),
        np.full(runs, 1 / advantage),
        genealogy.Clocks(np.full(2, events), morgans),
        np.random.default_rng(1),
    )


def coalescent_tmrca(carriers, path, rng):
    waits = rng.exponential(2 / (np.arange(2, carriers + 1) * np.arange(1, carriers)))
    return min(np.searchsorted(np.cumsum(1 / (2 * SIZE * path)), waits.sum()), len(path))


def assert_same_means(first, second):
    first, second = (np.reshape(values, (len(values), -1)) for values in (first, second))
    error = np.sqrt(first.var(axis=0) / len(first) + second.var(axis=0) / len(second))
    assert np.all(np.abs(first.mean(axis=0) - second.mean(axis=0)) <= 4 * error)


@pytest.mark.parametrize("frequency", [0.01, 0.5, 0.998])
def test_the_table_inverts_the_intensity(frequency):
    table = genealogy.depth_table(frequency)
    for z in np.geomspace(0.01, 15, 20):
        found = genealogy.depth_at(genealogy.intensity(z, frequency), 0.0, 0.0, frequency, table)
        assert found == pytest.approx(z, rel=0.005)


@pytest.mark.parametrize(
    ("advantage", "frequency", "stall"), [(0.005, 0.15, 0), (0.05, 0.8, 0), (0.02, 0.4, 200)]
)
def test_depths_match_a_coalescent_on_wright_fisher_paths(advantage, frequency, stall):
    rng = np.random.default_rng(1)
    paths = [
        trajectory(Scenario(), Sweep(advantage, frequency, stalled_generations=stall), rng)
        for _ in range(500)
    ]
    expected = np.log([(coalescent_tmrca(50, path, rng), len(path)) for path in paths])
    times, _ = sweeps(50, advantage, frequency, 4_000, stall=stall * advantage)
    # The point process ends at a frequency, and these paths on first reaching it.
    assert np.log(times[:, :2]).mean(axis=0) == pytest.approx(expected.mean(axis=0), abs=0.06)
    assert np.log(times[:, :2]).std(axis=0) == pytest.approx(expected.std(axis=0), rel=0.2)


@pytest.mark.parametrize("floor", [0.005, 0.05])
def test_a_slow_start_inverts_the_intensity_of_a_path_that_lingers(floor):
    z = np.linspace(0, 30, 30_001)
    intensity = np.cumsum(np.minimum(1 + np.exp(z), 1 / floor)) * z[1]
    found = [
        genealogy.depth_at(total, 0.0, floor, 0.5, genealogy.depth_table(0.5))
        for total in intensity[1000::2000]
    ]
    assert found == pytest.approx(z[1000::2000], rel=0.05)


def slow_tally(depths, generations, frequency, events, crossing, fewest, rng):
    """Both flanks, with every carrier's group and the time of its latest crossover kept by name."""
    count, tally = len(depths), np.zeros((2, 5))
    for _ in range(2):
        group, cut_at, main, place = np.zeros(count, int), np.full(count, np.inf), 0, 0.0
        while place < events:
            step = min(rng.exponential(1 / (depths.sum() * generations)), events - place)
            place += step
            for name, size in enumerate(np.bincount(group)):
                if size >= fewest:
                    tally[int(name != main), [MORGANS, MUTABILITY]] += (
                        size * step * np.array([crossing, 1 - crossing])
                    )
            first = rng.choice(count, p=depths / depths.sum())
            z = rng.uniform(0, depths[first])
            end = next((i for i in range(first + 1, count) if depths[i] > z), count)
            below = [i for i in range(first, end) if cut_at[i] > z]
            if place >= events or not below:
                continue
            name = group[below[0]]
            size, crosses = np.sum(group == name), rng.random() < crossing
            if len(below) == size or size < fewest:
                continue
            if crosses and rng.random() < size / count / (1 + (1 - frequency) / frequency * np.exp(z)):
                continue
            small, large = sorted([len(below), size - len(below)])
            tally[int(name != main), BREAKS if crosses else MUTATIONS] += small
            if small > 1:
                quartets = small * (small - 1) * large * (large - 1)
                tally[int(name != main), SHARED] += 2 * quartets / ((size - 1) * (size - 2) * (size - 3))
            if crosses:
                group[below], cut_at[below] = group.max() + 1, z
                main = group.max() if name == main and 2 * len(below) > size else main
    return tally


def test_tallies_match_a_slow_twin():
    rng, depths, table = np.random.default_rng(2), np.empty(12), genealogy.depth_table(0.7)
    slow = []
    for _ in range(400):
        genealogy.draw_depths(400.0, 0.0, 0.0, 0.7, table, rng, depths)
        slow.append(slow_tally(depths, 100, 0.7, 0.006, 0.6, 3, rng))
    assert_same_means(slow, sweeps(12, 0.01, 0.7, 4_000, events=0.006, crossing=0.6, fewest=3)[1])


def test_sharing_for_each_carrier_is_the_same_in_any_size_of_sample():
    small, large = (
        sweeps(n, 0.02, 0.4, 2_000, events=0.005, crossing=0.0)[1][:, 0, SHARED] / n for n in (8, 80)
    )
    assert_same_means(small, large)
