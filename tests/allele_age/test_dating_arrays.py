from dataclasses import replace

import numpy as np
import pytest

from tmrca_dask.analyses.allele_age.in_memory import date_haplotypes
from tmrca_dask.core.errors import InputError
from tmrca_dask.simulate import Flaws, Population, Scenario, Sweep, degrade, simulate

RATES = {"mutation_rate": 1e-8, "recombination_rate": 1e-8}


@pytest.fixture(scope="module")
def sweeps():
    scenario = Scenario((Population("POP", 200, Sweep(0.02, 0.4)),))
    return [simulate(scenario, seed) for seed in range(12)]


def date(sweep, **keys):
    return date_haplotypes(sweep.haplotypes, sweep.position, sweep.truths[0].position, **RATES | keys)


def shifts(sweeps, flaws, **keys):
    pairs = ((date(degrade(sweep, flaws, 1), **keys), date(sweep, **keys)) for sweep in sweeps)
    return np.array([np.log2(flawed.star_generations / clean.star_generations) for flawed, clean in pairs])


@pytest.mark.parametrize("flaws", [Flaws(switch_rate=0.005), Flaws(error_rate=1e-4), Flaws(missing_rate=0.2)])
def test_flawed_calls_hardly_move_the_age(sweeps, flaws):
    assert abs(shifts(sweeps, flaws).mean()) < 0.12


def test_phase_is_mended_only_within_a_person(sweeps):
    strangers = np.roll(np.arange(200), 1)
    switched = [degrade(sweep, Flaws(switch_rate=0.005), 1) for sweep in sweeps]
    ratios = [
        date(replace(sweep, haplotypes=sweep.haplotypes[:, strangers])).star_generations
        / date(sweep).star_generations
        for sweep in switched
    ]
    assert np.log2(ratios).mean() > 0.15


def test_a_frequency_filter_drops_the_mutation_clock(sweeps):
    filtered = date(degrade(sweeps[0], Flaws(minimum_frequency=0.05), 1))
    assert "rare_variants_missing" in filtered.flags
    assert filtered.mutation_clock_generations is None
    assert date(sweeps[0]).mutation_clock_generations > 0


def test_the_window_widens_until_the_tracts_fit():
    young = simulate(Scenario((Population("POP", 120, Sweep(0.2, 0.4)),), length_bp=6_000_000), seed=1)
    widened, fixed = date(young), date(young, window_bp=500_000)
    assert min(widened.replicates[0]["reach"]) > 1_000_000
    assert "truncated" not in widened.flags
    assert "truncated" in fixed.flags
    assert max(date(young, max_window_bp=1_400_000).replicates[0]["reach"]) == 700_000


def test_the_same_haplotypes_in_any_form_give_the_same_age(sweeps):
    import allel

    sweep, keys = sweeps[0], RATES | {"model": "smith2018", "replicates": 2}
    calls, where = sweep.haplotypes, (sweep.position, sweep.truths[0].position)
    expected = date_haplotypes(calls, *where, **keys).tmrca_generations
    for form in (allel.HaplotypeArray(calls).to_genotypes(2), np.asfortranarray(calls, np.int64), calls == 1):
        assert date_haplotypes(form, *where, **keys).tmrca_generations == expected
    assert date_haplotypes(1 - calls, *where, allele=0, **keys).tmrca_generations == pytest.approx(
        expected, rel=0.02
    )
    assert date_haplotypes(calls, *where, seed=2, **keys).tmrca_generations != expected


@pytest.mark.parametrize("model", ["smith2018", "calibrated"])
def test_a_site_at_the_end_of_the_data_is_dated_from_one_side(sweeps, model):
    sweep = sweeps[0]
    rows = sweep.position >= sweep.truths[0].position
    found = date_haplotypes(
        sweep.haplotypes[rows], sweep.position[rows], sweep.truths[0].position, model=model, **RATES
    )
    assert "truncated" in found.flags
    assert abs(np.log2(found.tmrca_generations / date(sweep, model=model).tmrca_generations)) < 0.7


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"recombination_rate": 1.2}, "per base per generation"),
        ({"recombination_rate": None}, "either `recombination_rate` or `morgans`"),
        ({"position": 0}, "does not include 0"),
        ({"positions": [3, 2, 1]}, "in order"),
        ({"haplotypes": np.zeros((3, 4), int)}, "a row for each"),
        ({"allele": 2}, "too few carriers"),
        ({"pannel": 5}, "pannel"),
    ],
)
def test_bad_arguments_are_named(sweeps, keys, message):
    sweep = sweeps[0]
    given = {
        "haplotypes": sweep.haplotypes,
        "positions": sweep.position,
        "position": sweep.truths[0].position,
    }
    with pytest.raises(InputError, match=message):
        date_haplotypes(**given | RATES | keys)
