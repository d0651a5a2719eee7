"""The whole estimate against known truth. `studies/allele_age` measures the same things on far more runs."""

from dataclasses import replace

import numpy as np
import pytest

from tmrca_dask import api
from tmrca_dask.analyses.allele_age.calibration import inference, survey_background
from tmrca_dask.analyses.allele_age.in_memory import date_haplotypes
from tmrca_dask.simulate import Epoch, Flaws, Population, Scenario, Sweep, degrade, simulate, simulate_neutral


def sweep(seed, advantage=0.02, frequency=0.5, others=(), **how):
    return simulate(Scenario((Population("POP", 200, Sweep(advantage, frequency, **how)), *others)), seed)


def date(genomes, **options):
    own = genomes.population == "POP"
    options = {"mutation_rate": 1e-8, "morgans": genomes.morgans} | options
    reference = None if own.all() else genomes.haplotypes[:, ~own]
    position = genomes.truths[0].position
    return date_haplotypes(
        genomes.haplotypes[:, own], genomes.position, position, reference=reference, **options
    )


def holds(found, genomes):
    return found.tmrca_low_generations < genomes.truths[0].tmrca_generations < found.tmrca_high_generations


def log_width(found):
    return np.log2(found.tmrca_high_generations / found.tmrca_low_generations)


@pytest.fixture(scope="module")
def genomes():
    return [sweep(seed, (0.01, 0.03)[seed % 2], (0.3, 0.5, 0.8)[seed % 3]) for seed in range(30)]


@pytest.fixture(scope="module")
def ages(genomes):
    return [date(one) for one in genomes]


@pytest.mark.parametrize("name", ["tmrca_generations", "mutation_age_generations", "selection_coefficient"])
def test_estimates_are_close_and_unbiased(genomes, ages, name):
    errors = np.log2(
        [getattr(age, name) / getattr(one.truths[0], name) for age, one in zip(ages, genomes, strict=True)]
    )
    assert abs(errors.mean()) < 0.2
    assert np.sqrt(np.mean(errors**2)) < (0.38 if name == "tmrca_generations" else 0.55)


def test_intervals_hold_the_truth_and_sweeps_are_not_flagged(genomes, ages):
    assert sum(map(holds, ages, genomes)) >= 25
    assert np.median(list(map(log_width, ages))) < 1.3
    assert sum(bool(set(age.flags) - {"truncated"}) for age in ages) <= 2
    assert all(age.mutation_age_generations > age.tmrca_generations for age in ages)


def test_intervals_allow_for_a_slow_start(monkeypatch):
    """They still fall short of 95% here, as docs/accuracy.md says."""
    standing = [sweep(seed, 0.03, standing_frequency=0.02) for seed in range(100)]
    allowed = sum(holds(date(one), one) for one in standing)
    monkeypatch.setattr(inference, "SLOW_CHANCE", 1e-9)
    assert allowed >= 80
    assert allowed > sum(holds(date(one), one) for one in standing) + 3


@pytest.mark.parametrize(
    "flaws", [Flaws(minimum_frequency=0.05), Flaws(minimum_frequency=0.05, listed_share=0.2)]
)
def test_without_rare_variants_the_clock_is_dropped_and_the_age_stays(genomes, ages, flaws):
    filtered = [date(degrade(one, flaws, 1)) for one in genomes]
    assert all("rare_variants_missing" in age.flags for age in filtered)
    shifts = np.log2(
        [new.tmrca_generations / old.tmrca_generations for new, old in zip(filtered, ages, strict=True)]
    )
    assert abs(shifts.mean()) < 0.25


def test_without_a_clock_a_large_sample_is_still_older_than_its_star():
    """A shape that hardly varies must not be regressed on."""
    found = date(degrade(sweep(1, 0.02, 0.9), Flaws(minimum_frequency=0.05), 1))
    assert found.tmrca_generations > 1.1 * found.star_generations


def test_the_published_model_is_flagged_when_a_larger_cohort_was_filtered():
    both = degrade(sweep(1, others=(Population("REF", 200),)), Flaws(minimum_frequency=0.02), 1)
    cohort = replace(both, haplotypes=both.haplotypes[:, :200], population=both.population[:200])
    assert "rare_variants_missing" in date(cohort, model="smith2018").flags
    assert "rare_variants_missing" not in date(sweep(1), model="smith2018").flags


def test_a_wrong_rate_is_not_taken_for_a_filter(genomes):
    found = date(genomes[1], morgans=genomes[1].morgans / 10)
    assert "clocks_disagree" in found.flags
    assert "rare_variants_missing" not in found.flags


def test_neutral_alleles_are_flagged_and_their_intervals_reach_the_truth():
    neutral = simulate_neutral(Scenario((Population("POP", 200),), length_bp=5_000_000), 1, alleles=16)
    alleles = [replace(neutral, truths=(truth,)) for truth in neutral.truths]
    found = [date(allele) for allele in alleles]
    assert sum("not_a_sweep" in age.flags for age in found) >= 12
    assert sum(map(holds, found, alleles)) >= 12


def test_several_origins_are_flagged_and_their_intervals_reach_the_truth():
    runs = [sweep(seed, 0.03, 0.7, recurrent_theta=1) for seed in range(14)]
    mixed = [run for run in runs if run.truths[0].largest_origin_share < 0.9]
    found = [date(run) for run in mixed]
    assert sum("multiple_origins" in age.flags for age in found) >= 0.7 * len(mixed) > 4
    assert sum(map(holds, found, mixed)) >= 0.7 * len(mixed)


def test_a_fixed_allele_is_dated_against_a_diverged_panel():
    fixed = sweep(1, 0.02, 1, others=(Population("REF", 100),))
    found = date(fixed)
    assert "diverged_panel" in found.flags
    assert holds(found, fixed)
    assert found.selection_coefficient is None


def test_an_uncertain_site_widens_the_interval(genomes, ages):
    assert log_width(date(genomes[1], site_uncertain=True)) > 1.1 * log_width(ages[1])


def test_three_carriers_of_an_old_allele_give_finite_times():
    neutral = simulate_neutral(Scenario((Population("POP", 100),)), 1, alleles=5)
    for truth in neutral.truths:
        found = date(replace(neutral, truths=(truth,)), carriers=3)
        assert 0 < found.tmrca_low_generations < found.tmrca_high_generations < 1e7
        assert found.mutation_age_high_generations < 1e7


@pytest.mark.parametrize(
    ("history", "flaws", "size", "recent_size"),
    [
        ((Epoch(0, 10_000),), Flaws(missing_rate=0.2), 10_000, 10_000),
        ((Epoch(0, 2_000), Epoch(1_500, 20_000)), Flaws(), 14_000, 3_000),
        ((Epoch(0, 10_000),), Flaws(minimum_frequency=0.05, listed_share=0.1), 10_000, None),
    ],
)
def test_sizes_follow_the_history(history, flaws, size, recent_size):
    found = degrade(simulate_neutral(Scenario(history=history, length_bp=2_000_000), 1, alleles=0), flaws, 1)
    background = survey_background(
        found.haplotypes[:, :100], found.haplotypes[:, 100:], found.morgans, 2e6, 1e-8
    )
    assert background.effective_size == pytest.approx(size, rel=0.2 if recent_size else 0.5)
    assert background.rare_variants_missing == (recent_size is None)
    if recent_size:
        assert background.recent_size == pytest.approx(recent_size, rel=0.4)


def test_real_sweeps_are_not_flagged_and_the_two_edar_files_agree(real_data, tmp_path):
    def row(genomes, variant, population):
        job = {
            "genomes": str(real_data / genomes),
            "samples": str(real_data / "integrated_call_samples_v3.20130502.ALL.panel"),
            "output": str(tmp_path / genomes),
            "mutation_rate": 1.6e-8,
            "recombination": {"map": str(real_data / "hapmapII_chr2.b37.txt.gz")},
            "analyses": {"age": {"kind": "allele_age", "variants": [variant], "populations": [population]}},
        }
        return api.run(job, workers=0)["age"].table("ages").iloc[0]

    lct = row("LCT_2Mb_FIN.b37.vcf.gz", "2:136608646:A", "FIN")
    whole = row("EDAR_3Mb_CHB_FIN_YRI.b37.vcf.gz", "2:109513601:G", "CHB")
    common = row("EDAR_3Mb_CHB_CEU_YRI.common_only.b37.vcf.gz", "2:109513601:G", "CHB")
    for found in (lct, whole, common):
        assert "not_a_sweep" not in found["flags"]
        assert "multiple_origins" not in found["flags"]
        assert ("rare_variants_missing" in found["flags"]) == (found is common)
    assert whole.tmrca_low_generations < common.tmrca_high_generations
    assert common.tmrca_low_generations < whole.tmrca_high_generations
