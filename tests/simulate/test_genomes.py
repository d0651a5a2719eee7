import msprime
import numpy as np
import pytest

from tmrca_dask.core.errors import InputError
from tmrca_dask.simulate import Epoch, Flaws, Population, Scenario, Sweep, degrade, simulate, simulate_neutral
from tmrca_dask.simulate.genomes import genetic_map, trajectory

SMALL = (Epoch(0, 1_000),)


def scenario(sweep, haplotypes=40, **settings):
    return Scenario(
        (Population("POP", haplotypes, sweep),), **{"length_bp": 200_000, "history": SMALL} | settings
    )


def diversity(haplotypes):
    frequency = haplotypes.mean(axis=1)
    return np.sum(2 * frequency * (1 - frequency))


def msprime_sweep(advantage, frequency, length_bp, rate, seed):
    sweep = msprime.SweepGenicSelection(
        position=length_bp / 2, start_frequency=1 / 2_000, end_frequency=frequency, s=2 * advantage, dt=1e-5
    )
    settings = {"population_size": 1_000, "recombination_rate": rate, "random_seed": seed}
    trees = msprime.sim_ancestry(20, sequence_length=length_bp, model=sweep, **settings)
    tree = trees.at(length_bp / 2)
    carriers = list(tree.samples(max(tree.roots, key=tree.num_samples)))
    trees = msprime.sim_ancestry(initial_state=trees, **settings)
    trees = msprime.sim_mutations(trees, rate, model=msprime.BinaryMutationModel(), random_seed=seed)
    haplotypes = trees.genotype_matrix() > 0
    return tree.tmrca(*carriers), diversity(haplotypes[:, carriers]), diversity(haplotypes)


def test_sweeps_match_msprimes_own():
    ours, theirs = [], []
    for seed in range(1, 121):
        found = simulate(scenario(Sweep(0.05, 0.6), mutation_rate=1e-7, recombination_rate=1e-7), seed)
        carriers = found.haplotypes[:, found.columns(found.truths[0], 1)]
        ours.append((found.truths[0].tmrca_generations, diversity(carriers), diversity(found.haplotypes)))
        theirs.append(msprime_sweep(0.05, 0.6, 200_000, 1e-7, seed))
    error = np.sqrt((np.var(ours, axis=0) + np.var(theirs, axis=0)) / len(ours))
    assert np.all(np.abs(np.mean(ours, axis=0) - np.mean(theirs, axis=0)) < 4 * error)


def test_the_same_seed_gives_the_same_genomes():
    first, again, other = (simulate(scenario(Sweep(0.05, 0.5)), seed) for seed in (1, 1, 2))
    assert np.array_equal(first.haplotypes, again.haplotypes)
    assert first.truths == again.truths != other.truths


@pytest.mark.parametrize(
    "sweep",
    [
        Sweep(0.05, 0.5),
        Sweep(0.05, 1),
        Sweep(0.05, 0.5, dominance=0),
        Sweep(0.05, 0.5, stalled_generations=200),
        Sweep(0.05, 0.5, standing_frequency=0.05),
    ],
)
def test_the_truth_describes_the_haplotypes(sweep):
    found = simulate(scenario(sweep, hotspot_share=0.5), 3)
    (truth,) = found.truths
    assert np.all(np.diff(found.position) > 0)
    assert truth.frequency == len(found.columns(truth, 1)) / 40
    assert 0 < truth.tmrca_generations < truth.mutation_age_generations + 0.01
    assert truth.mutation_age_generations > sweep.stalled_generations
    assert truth.origins == 1


def test_recurrent_mutation_gives_origins_older_than_the_sweep():
    truths = [simulate(scenario(Sweep(0.05, 0.8, recurrent_theta=2)), seed).truths[0] for seed in range(8)]
    mixed = [truth for truth in truths if truth.origins > 1]
    assert len(mixed) >= 6
    assert all(truth.largest_origin_share < 1 for truth in mixed)
    assert np.median([truth.tmrca_generations / truth.mutation_age_generations for truth in mixed]) > 3


def test_a_path_follows_the_logistic_curve_once_it_is_common():
    path = trajectory(Scenario(history=(Epoch(0, 1e6),)), Sweep(0.01, 0.9), np.random.default_rng(1))
    assert np.count_nonzero(path > 0.1) == pytest.approx(2 * np.log(9) / 0.01, rel=0.03)


def test_a_path_starts_at_one_copy_of_the_population_as_it_was_then():
    growing = Scenario(history=(Epoch(0, 50_000, 0.01), Epoch(400, 900)))
    path = trajectory(growing, Sweep(0.03, 0.5), np.random.default_rng(1))
    assert 2 * growing.sizes(len(path))[-1] * path[-1] == pytest.approx(1, rel=0.07)


def test_a_sweep_older_than_the_split_is_refused():
    populations = (Population("A", 10, Sweep(0.05, 0.9)), Population("B", 10))
    with pytest.raises(InputError, match="split"):
        simulate(Scenario(populations, history=SMALL, split_generations=10), 1)


@pytest.mark.parametrize(("advantage", "frequency"), [(-0.01, 0.5), (0.01, 1.5), (np.nan, 0.5), (0.01, 0)])
def test_a_sweep_that_could_never_end_is_refused(advantage, frequency):
    with pytest.raises(InputError, match="must lie from"):
        Sweep(advantage, frequency)


def test_hotspots_hold_their_share_of_the_map():
    positions, morgans = genetic_map(Scenario(hotspot_share=0.8), np.random.default_rng(1))
    hot = np.diff(morgans) / np.diff(positions) > 0.21e-8
    assert morgans[-1] == pytest.approx(0.01)
    assert np.diff(morgans)[hot].sum() == pytest.approx(0.008, rel=0.02)


def test_true_times_of_loci_predict_their_differences():
    found = simulate_neutral(scenario(None, 20, mutation_rate=2e-6), 1, alleles=3, locus_bp=2_000, gap_bp=500)
    heterozygous = np.cumsum(found.haplotypes[:, ::2] != found.haplotypes[:, 1::2], axis=0)
    first, last = (
        np.searchsorted(found.position, ends, "right") for ends in (found.loci.starts, found.loci.ends)
    )
    counts = np.vstack([np.zeros(10), heterozygous])
    differences, expected = counts[last] - counts[first], 2 * 2e-6 * 2_000 * found.loci.tmrca_generations
    assert differences.sum() == pytest.approx(expected.sum(), rel=0.08)
    assert np.corrcoef(differences.ravel(), expected.ravel())[0, 1] > 0.9
    assert all(0 < truth.tmrca_generations < truth.mutation_age_generations for truth in found.truths)


@pytest.fixture(scope="module")
def clean():
    return simulate(scenario(Sweep(0.05, 0.5), 100, mutation_rate=5e-7), 1)


def test_switches_keep_genotypes_and_come_at_their_rate(clean):
    before = clean.haplotypes.reshape(-1, 50, 2)
    after = degrade(clean, Flaws(switch_rate=0.05), 1).haplotypes.reshape(-1, 50, 2)
    assert np.array_equal(before.sum(axis=2), after.sum(axis=2))
    heterozygous = (before[..., 0] != before[..., 1]).T
    swapped = (before[..., 0] != after[..., 0]).T[heterozygous]
    assert np.mean(swapped[1:] != swapped[:-1]) == pytest.approx(0.05, abs=0.008)


def test_other_flaws_come_at_their_rates_and_spare_the_selected_site(clean):
    miscalled = degrade(clean, Flaws(error_rate=0.01), 1)
    missing = degrade(clean, Flaws(missing_rate=0.2), 1)
    filtered = degrade(clean, Flaws(minimum_frequency=0.1, listed_share=0.5), 1)
    assert np.mean(miscalled.haplotypes != clean.haplotypes) == pytest.approx(0.01, rel=0.1)
    assert np.mean(missing.haplotypes < 0) == pytest.approx(0.2, rel=0.05)
    common = np.abs(clean.haplotypes.mean(axis=1) - 0.5) <= 0.4
    assert np.all(np.abs(filtered.haplotypes.mean(axis=1) - 0.5) <= 0.4 + 1e-9)
    assert len(filtered.position) == pytest.approx(common.sum() / 2, rel=0.15)
    for flawed in (miscalled, missing, filtered):
        assert np.array_equal(flawed.columns(clean.truths[0], 1), clean.columns(clean.truths[0], 1))
