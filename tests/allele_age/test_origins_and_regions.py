from dataclasses import replace

import numpy as np
import pytest
import xarray as xr

from tests.support.vcf import write_vcf
from tmrca_dask import api
from tmrca_dask.analyses.allele_age import origins
from tmrca_dask.analyses.allele_age.in_memory import date_haplotypes
from tmrca_dask.core.errors import InputError
from tmrca_dask.simulate import Flaws, Population, Scenario, Sweep, degrade, simulate

RATES = {"mutation_rate": 1e-8, "recombination_rate": 1e-8}


@pytest.fixture(scope="module")
def twice():
    """The allele arose in A, and again in B."""
    populations = Population("A", 100, Sweep(0.03, 0.6)), Population("B", 60, Sweep(0.05, 0.5))
    return simulate(Scenario(populations, 400_000, split_generations=800), seed=2)


@pytest.fixture
def run(tmp_path, twice):
    """Half of A's people are called C, and MIXED is a level above them all."""
    labels = ["A"] * 25 + ["C"] * 25 + ["B"] * 30
    rows = "".join(f"s{index:04d}\t{label}\tMIXED\n" for index, label in enumerate(labels))
    (tmp_path / "samples.tsv").write_text(f"sample\tpopulation\tsuper_population\n{rows}")

    def run(phased=True, top=(), **keys):
        path = tmp_path / f"{phased}.vcf"
        if not path.exists():
            write_vcf(path, twice.position, twice.haplotypes, phased=phased)
        job = {
            "genomes": path,
            "samples": tmp_path / "samples.tsv",
            "output": tmp_path / f"output{len(list(tmp_path.glob('output*')))}",
            "mutation_rate": 1e-8,
            "recombination": {"rate": 1e-8},
            "analyses": {"x": {"kind": "allele_age", "variants": ["1:200000:G"]} | keys},
        }
        return api.run(job | dict(top), workers=0, report=False)["x"]

    return run


def test_origins_are_found_over_all_populations_and_dated_apart(run, twice):
    results = run()
    found, members, ages = (results.table(name) for name in ("origins", "origin_members", "ages"))
    assert [set(each.split(",")) for each in found.populations] == [{"A", "C"}, {"B"}]
    for row, truth in zip(found.itertuples(), twice.truths, strict=True):
        assert row.tmrca_generations / truth.tmrca_generations == pytest.approx(1.2, abs=0.7)
        own = members[members.origin == row.origin]
        columns = 2 * own["sample"].str[1:].astype(int) + own.haplotype
        assert set(columns) <= set(twice.columns(truth, 1))
        assert row.carriers == len(columns) >= 0.9 * len(twice.columns(truth, 1))
    assert len(members) == ages.carriers.sum()
    assert dict(zip(ages.population, ages.origins, strict=True)) == {"A": "1", "C": "1", "B": "2"}
    assert not ages["flags"].fillna("").str.contains("multiple_origins").any()


@pytest.mark.parametrize("reference", [None, ["B"]])
def test_a_population_with_two_origins_is_flagged_whatever_the_reference(run, reference):
    (row,) = run(populations=["MIXED"], reference=reference).table("ages").itertuples()
    assert {"multiple_origins", "pooled"} <= set(row.flags.split(","))
    assert row.origins == "1,2"
    assert np.isnan([row.selection_coefficient, row.mutation_age_generations]).all()


def test_one_populations_one_origin_has_its_age_and_a_tree(run, tmp_path):
    results = run(populations=["B"])
    assert (
        results.table("origins").tmrca_generations.tolist()
        == results.table("ages").tmrca_generations.tolist()
    )
    trees = xr.open_zarr(tmp_path / "output0/x/genealogies.zarr", chunks=None)
    leaves = len(results.table("origin_members"))
    assert sorted(trees.leaf_member.values) == list(range(leaves))
    assert sorted([*trees.join_left.values[:-1], *trees.join_right.values[:-1]]) == list(
        range(2 * leaves - 2)
    )


def test_origins_need_phase_and_the_default_model(run):
    assert run(model="smith2018").table("origins").empty
    assert run(origins=False).table("origin_members").empty
    with pytest.raises(InputError, match="needs phased genomes"):
        run(phased=False, origins=True)


def test_a_rare_origin_is_found_among_more_carriers_than_are_sampled(twice, monkeypatch):
    monkeypatch.setattr(origins, "SAMPLED_CARRIERS", 12)
    monkeypatch.setattr(origins, "PLACED_AT_ONCE", 25)
    rare = twice.columns(twice.truths[1], 1)[:8]
    kept = np.r_[:100, rare, twice.columns(twice.truths[1], 0)[:20]]
    found = date_haplotypes(twice.haplotypes[:, kept], twice.position, 200_000, **RATES)
    assert found.origin[100:108].tolist() == [2] * 8
    assert set(found.origin[:100]) == {0, 1}


@pytest.mark.statistical
def test_hard_sweeps_are_not_split_and_two_origins_are():
    """At most 3% of hard sweeps may be split, so 3 of 24 is a 1 in 30 event, and 4 one in 200."""
    split = {1: 0, 2: 0}
    for seed in range(24):
        populations = tuple(Population(name, 80, Sweep(0.03, 0.6)) for name in "AB")
        both = degrade(
            simulate(Scenario(populations, 300_000, split_generations=800), seed), Flaws(0.005), seed
        )
        for count in split:
            some = replace(both, haplotypes=both.haplotypes[:, : 80 * count])
            split[count] += date_haplotypes(some.haplotypes, some.position, 150_000, **RATES).origin.max() > 1
    assert split[1] <= 3
    assert split[2] >= 18


def test_unphased_genotypes_are_dated_with_no_tracts(run, twice):
    results = run(phased=False, populations=["B"])
    (row,) = results.table("ages").itertuples()
    assert "unphased" in row.flags
    assert row.tmrca_low_generations < twice.truths[1].tmrca_generations < row.tmrca_high_generations
    assert np.isnan([row.ess, row.star_generations]).all()
    assert results.table("origins").empty


@pytest.mark.parametrize("phased", [True, False])
def test_every_common_snp_of_a_region_is_dated_as_it_would_be_alone(run, twice, phased):
    ages = run(phased, variants={"region": "1:190000-215000", "min_frequency": 0.1}, populations=["B"]).table(
        "ages"
    )
    frequency = twice.haplotypes[:, 100:].mean(axis=1)
    wanted = (
        (twice.position >= 190_000) & (twice.position <= 215_000) & (np.abs(frequency - 0.5) <= 0.4 + 1e-9)
    )
    assert ages.position.tolist() == twice.position[wanted].tolist()
    np.testing.assert_allclose(ages.frequency, frequency[wanted])
    alone = run(phased, variants=ages.variant.tolist(), populations=["B"], origins=False).table("ages")
    assert np.abs(np.log2(ages.tmrca_generations / alone.tmrca_generations)).mean() < 0.15


def test_a_region_has_origins_only_if_asked(run):
    keys = {"variants": {"region": "1:199900-200100"}, "populations": ["A", "B"]}
    assert run(**keys).table("origins").empty
    assert "1:200000:G" in run(**keys, origins=True).table("origins").variant.tolist()


def test_a_jobs_uncertainty_reaches_its_intervals(run):
    keys = {"populations": ["B"], "origins": False}
    sure, unsure = (run(top=top, **keys).table("ages") for top in ({}, {"uncertainty": {"recombination": 3}}))
    assert unsure.tmrca_high_generations[0] > 1.1 * sure.tmrca_high_generations[0]


def test_a_variant_listed_once_for_each_population_has_one_set_of_origins(run, tmp_path):
    (tmp_path / "variants.tsv").write_text(
        "variant\tpopulation\n" + "".join(f"1:200000:G\t{each}\n" for each in "ABC")
    )
    results = run(variants=str(tmp_path / "variants.tsv"))
    assert results.table("origins").populations.tolist() == ["A,C", "B"]
    assert results.table("ages").origins.tolist() == ["1", "2", "1"]
