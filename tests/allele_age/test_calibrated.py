"""The learned posterior against known truth, on another simulator than it learned from."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.stats import binom, chi2

from tmrca_dask.analyses.allele_age.in_memory import date_haplotypes
from tmrca_dask.simulate import Flaws, Population, Scenario, Sweep, degrade, simulate, simulate_neutral

KINDS = {
    "hard": [Sweep(0.01, 0.4), Sweep(0.02, 0.8), Sweep(0.05, 0.4)],
    "slow": [Sweep(0.05, 0.5, standing_frequency=0.02), Sweep(0.05, 0.5, dominance=0)],
}


@cache
def alleles(kind, count):
    if kind == "neutral":
        runs = [
            simulate_neutral(Scenario((Population("POP", 200),)), seed, alleles=6)
            for seed in range(count // 6)
        ]
    else:
        sweeps = np.resize(np.array(KINDS[kind], object), count)
        runs = [
            simulate(Scenario((Population("POP", 200, each),), 600_000), seed)
            for seed, each in enumerate(sweeps)
        ]
    return [(run, truth) for run in runs for truth in run.truths]


def date(run, truth, rate=1e-8, **keys):
    keys = {"mutation_rate": rate, "recombination_rate": rate, "origins": False} | keys
    return date_haplotypes(run.haplotypes, run.position, truth.position, **keys)


def is_right(found, truths, rmse, bias=0.0):
    """Whether ages with this error and bias, in log2, could have given these, at odds of 1 in 1,000 each."""
    true, count = np.array([truth.tmrca_generations for truth in truths]), len(truths)
    error = np.log2([each.tmrca_generations for each in found] / true)
    held = [
        each.tmrca_low_generations < age < each.tmrca_high_generations
        for each, age in zip(found, true, strict=True)
    ]
    return (
        abs(error.mean()) < bias + 3.3 * rmse / np.sqrt(count)
        and np.sum((error / rmse) ** 2) < chi2.ppf(0.999, count)
        and sum(held) >= binom.ppf(0.001, count, 0.92)
    )


@pytest.mark.statistical
@pytest.mark.parametrize(
    ("kind", "count", "flaws", "keys", "rmse", "bias"),
    [
        ("hard", 36, Flaws(), {}, 0.31, 0.0),
        ("hard", 36, Flaws(), {"phased": False}, 0.42, 0.0),
        ("hard", 36, Flaws(lost_heterozygotes=0.03), {}, 0.42, 0.0),
        ("slow", 30, Flaws(), {}, 0.45, 0.2),
        ("neutral", 48, Flaws(), {}, 0.65, 0.0),
    ],
)
def test_ages_are_right_and_would_not_be_with_doubled_rates(kind, count, flaws, keys, rmse, bias):
    runs = [(degrade(run, flaws, 1), truth) for run, truth in alleles(kind, count)]
    truths, found = [truth for _, truth in runs], [date(*each, **keys) for each in runs]
    assert is_right(found, truths, rmse, bias)
    # Summaries have no units, so a doubled rate halves every time exactly.
    times = ("tmrca_generations", "tmrca_low_generations", "tmrca_high_generations")
    assert date(*runs[0], rate=2e-8, **keys).tmrca_generations == pytest.approx(
        found[0].tmrca_generations / 2, rel=0.01
    )
    halved = [replace(each, **{name: getattr(each, name) / 2 for name in times}) for each in found]
    assert not is_right(halved, truths, rmse, bias)
    passed = sum("not_a_sweep" not in each.flags for each in found)
    assert (
        passed <= binom.ppf(0.999, count, 0.05)
        if kind == "neutral"
        else passed >= binom.ppf(0.001, count, 0.9)
    )


@pytest.fixture(scope="module")
def sweep():
    return alleles("hard", 2)[1]


def log_width(found):
    return np.log(found.tmrca_high_generations / found.tmrca_low_generations)


def test_only_a_sweep_has_a_selection_coefficient(sweep):
    swept, neutral = date(*sweep), date(*alleles("neutral", 6)[0])
    assert swept.selection_coefficient_low < 0.02 < swept.selection_coefficient_high
    assert neutral.sweep_probability < 0.5 < swept.sweep_probability
    assert "not_a_sweep" in neutral.flags
    assert neutral.selection_coefficient is None
    assert neutral.mutation_age_generations > neutral.tmrca_generations


def test_the_seed_moves_neither_the_age_nor_its_flags(sweep):
    first, second = (date(*sweep, seed=seed, carriers=50) for seed in (1, 2))
    assert (first.tmrca_high_generations, first.flags) == (second.tmrca_high_generations, second.flags)
    assert first.star_generations != second.star_generations


def test_doubt_about_the_rates_widens_the_interval_by_their_shares(sweep):
    sure, both = date(*sweep), date(*sweep, uncertainty={"mutation_rate": 2, "recombination": 2})
    assert both.tmrca_generations == sure.tmrca_generations
    # Each end moves by log(2) in quadrature if one rate sets the age, and by 0.71 of that if both do equally.
    for end in ("tmrca_low_generations", "tmrca_high_generations"):
        before, after = (np.log(getattr(each, end) / sure.tmrca_generations) for each in (sure, both))
        assert 0.7 < np.sqrt(after**2 - before**2) / np.log(2) < 0.9


def test_a_stated_error_rate_leaves_out_what_wrong_calls_could_make(sweep):
    run = degrade(sweep[0], Flaws(error_rate=0.01), 1)
    unaware, aware = date(run, sweep[1]), date(run, sweep[1], genotype_error=0.01)
    assert aware.star_generations < 0.7 * unaware.star_generations
    assert aware.mutation_clock_generations is None
    assert aware.tmrca_low_generations < sweep[1].tmrca_generations < aware.tmrca_high_generations


def test_data_unlike_the_simulations_is_flagged(sweep):
    """Inbred lines, passed for diploids."""
    run, truth = sweep
    found = date(replace(run, haplotypes=np.repeat(run.haplotypes[:, ::2], 2, axis=1)), truth)
    assert "unlike_simulations" in found.flags
    assert "unlike_simulations" not in date(*sweep).flags
    assert log_width(found) > 2 * log_width(date(*sweep))


def test_the_size_does_not_collapse_for_a_nearly_fixed_allele_in_a_short_window():
    run = simulate(Scenario((Population("POP", 200, Sweep(0.05, 0.97), 196),), 60_000), seed=1)
    assert 3_000 < date(run, run.truths[0]).effective_size < 30_000


def test_truncated_says_whether_a_wider_window_would_help():
    run = simulate(Scenario((Population("POP", 100, Sweep(0.05, 0.5)),), 300_000), seed=1)
    whole, narrow = (date(run, run.truths[0], window_bp=bp).flags for bp in (None, 60_000))
    assert "truncated" in set(whole) & set(narrow)
    assert "window_too_narrow" in set(narrow) - set(whole)


def test_an_ancestral_allele_has_no_time_of_mutation():
    run, truth = alleles("neutral", 6)[0]
    found = date(run, truth, allele=0, is_ancestral=True)
    assert found.mutation_age_generations is None
    assert found.tmrca_generations > 10_000


def test_a_given_bound_cuts_the_posterior(sweep):
    found = date(*sweep, max_generations=200)
    assert found.tmrca_high_generations == 200
    assert "prior_bound" in found.flags
