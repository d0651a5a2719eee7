"""The simulator and the command behind the default model's weights. One worker compiles them."""

import numpy as np
import pytest

from studies.allele_age import refit
from studies.learning.ancestry import Sequence
from studies.learning.regions import constant_size, neutral_haplotypes, simulate_region
from studies.learning.trainer import weight_gradients
from studies.learning.trajectories import Selection, neutral_trajectory, selected_trajectory
from tmrca_dask.analyses.allele_age.model import grouping, posterior
from tmrca_dask.core.network import Network
from tmrca_dask.simulate import Population, Scenario, Sweep, simulate

pytestmark = [pytest.mark.statistical, pytest.mark.xdist_group("learning")]
SIZE = 10_000


def agree(first, second):
    """Whether each column's two means are within four standard errors."""
    first, second = np.asarray(first, float), np.asarray(second, float)
    error = np.sqrt(first.var(axis=0) / len(first) + second.var(axis=0) / len(second))
    return bool(np.all(np.abs(first.mean(axis=0) - second.mean(axis=0)) < 4 * error))


def test_a_neutral_alleles_mean_age_is_kimura_and_ohtas():
    rng, population = np.random.default_rng(1), constant_size(SIZE)
    paths = [neutral_trajectory(population, np.ceil(rng.uniform(0, 16 * SIZE)), 0, rng) for _ in range(8_000)]
    x, age = np.array(
        [(path.frequency[0, 0], path.end_generations[-1]) for path in paths if len(path.epoch)]
    ).T
    ratio = (age / (-4 * SIZE * x * np.log(x) / (1 - x + 1e-12)))[(x > 0.1) & (x < 0.9), None]
    assert agree(ratio, np.ones((1, 1)))
    assert not agree(1.2 * ratio, np.ones((1, 1)))


def test_sweeps_agree_with_those_of_the_msprime_simulator():
    def statistics(calls, carries, tmrca):
        p, within = calls.mean(axis=1), calls[:, carries].mean(axis=1)
        return (
            np.log(tmrca),
            np.sum(p * (1 - p)),
            np.sum(within * (1 - within)),
            np.sum(calls.sum(axis=1) == 1),
        )

    def quick(advantage):
        path = selected_trajectory(population, Selection(np.array([advantage])), 0, 900.0, np.ones(1), rng)
        carries, deme = rng.random(60) < path.frequency[0, 0], np.zeros(60, np.int64)
        found = simulate_region(
            population, path, deme, carries, carries, Sequence(ends, ends, 0.0, 0.0), neutral, rng
        )
        return statistics(found.calls, carries, found.tmrca_generations[1])

    rng, population, ends = np.random.default_rng(1), constant_size(SIZE), np.array([-1e-3, 1e-3])
    neutral, others = neutral_haplotypes(30, rng), []
    for seed in range(100):
        run = simulate(Scenario((Population("POP", 60, Sweep(0.01, 0.5)),), 200_000), seed)
        others.append(
            statistics(run.haplotypes, run.columns(run.truths[0], 1), run.truths[0].tmrca_generations)
        )
    assert agree([quick(0.01) for _ in range(300)], others)
    assert not agree([quick(0.02) for _ in range(300)], others)


def test_backpropagation_gives_the_numerical_gradient():
    rng = np.random.default_rng(1)
    weights, summaries = [rng.normal(size=shape) for shape in ((4, 5), (6, 2))], rng.normal(size=(7, 3))
    network = Network(np.zeros(3), np.ones(3), weights)
    for layer, slope in zip(
        weights, weight_gradients(network, summaries, lambda found: 2 * found), strict=True
    ):
        before = np.sum(network(summaries) ** 2)
        layer += (step := 1e-6 * rng.normal(size=layer.shape))
        assert np.sum(network(summaries) ** 2) - before == pytest.approx(np.sum(slope * step), rel=1e-3)


def test_a_tiny_refit_learns_resumes_and_fits_the_shipped_summaries(tmp_path, monkeypatch):
    monkeypatch.setattr(refit, "BATCH_ALLELES", 60)
    arguments = (
        f"--folder {tmp_path} --output {tmp_path} --alleles 120 --origin-alleles 10 --networks 1 --epochs 150"
    )
    refit.main(arguments.split())
    first = dict(np.load(tmp_path / posterior.WEIGHTS))
    for kind in ("phased", "unphased"):
        examples = refit._read(sorted(tmp_path.glob("*/alleles-*.npz")), kind)
        for ensemble in (posterior.Ensemble.from_arrays(first, kind), posterior.ensemble(kind == "phased")):
            error = ensemble(examples["summaries"]).quantiles[:, 0, posterior.MEDIAN] - examples["tmrca"]
            assert error.std() < 0.6 * examples["tmrca"].std()
    assert np.load(tmp_path / grouping.WEIGHTS)["centre"].shape == grouping._network().centre.shape

    next(tmp_path.glob("*/alleles-60-1.npz")).unlink()
    next(tmp_path.glob("*/phased-*.npz")).unlink()
    refit.main(arguments.split())
    np.testing.assert_equal(dict(np.load(tmp_path / posterior.WEIGHTS)), first)
