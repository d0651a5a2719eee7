from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from tests.support.vcf import write_vcf
from tmrca_dask import api
from tmrca_dask.analyses.allele_age import arrays
from tmrca_dask.analyses.allele_age.dating import smith2018
from tmrca_dask.core.errors import InputError
from tmrca_dask.simulate import Population, Scenario, Sweep, simulate

NAMES = [f"s{index:04d}" for index in range(90)]


@pytest.fixture(scope="module")
def sweep():
    """Sixty people among whom the allele swept, then thirty without it."""
    populations = (Population("A", 120, Sweep(0.01, 0.5)), Population("B", 60))
    return simulate(Scenario(populations, length_bp=400_000, split_generations=3_000), seed=3)


@pytest.fixture
def run(tmp_path, sweep):
    """Runs a job on the sweep, or on other calls, and gives its folder."""
    (tmp_path / "samples.tsv").write_text(
        "sample\tpopulation\n" + "".join(f"{name}\t{'AB'[index >= 60]}\n" for index, name in enumerate(NAMES))
    )
    written = {}

    def run(data=sweep, top=(), vcf=(), **keys):
        name = written.setdefault((id(data), str(vcf)), (f"data{len(written)}", data))[0]
        path = tmp_path / f"{name}.vcf"
        if not path.exists():
            ids = np.where(data.position == sweep.truths[0].position, "rs1", ".")
            write_vcf(path, data.position, data.haplotypes, ids=ids, **dict(vcf))
        analysis = {"kind": "allele_age", "model": "smith2018", "variants": ["rs1:G"], "populations": ["A"]}
        job = {
            "genomes": str(path),
            "samples": str(tmp_path / "samples.tsv"),
            "output": str(tmp_path / name),
            "mutation_rate": 1e-8,
            "recombination": {"rate": 1e-8},
            "analyses": {"x": {key: value for key, value in (analysis | keys).items() if value is not None}},
        }
        api.run(job | dict(top), workers=0, report=False)
        return tmp_path / name / "x"

    return run


def ages(folder):
    return pd.read_parquet(folder / "ages.parquet")


def age(folder):
    (row,) = ages(folder).itertuples()
    assert row.status == "done", row.reason
    return row


def bed(path, *ranges):
    path.write_text("".join(f"1\t{start}\t{end}\n" for start, end in ranges))
    return str(path)


@pytest.mark.parametrize("model", ["smith2018", "calibrated"])
def test_dates_a_sweep_and_says_why_others_are_skipped(run, sweep, model):
    truth = sweep.truths[0]
    table = ages(run(model=model, populations=None, variants=["rs1:G", f"chr1:{truth.position}:G", "1:7:A"]))
    assert table.status.tolist() == ["done", "skipped"] * 2 + ["skipped"] * 2
    first = table.iloc[0]
    assert first.frequency == pytest.approx(truth.frequency)
    assert abs(np.log2(first.tmrca_generations / truth.tmrca_generations)) < 0.8
    assert first.tmrca_low_generations < first.tmrca_generations < first.tmrca_high_generations
    assert first.ess >= 400
    assert first.rhat <= 1.05
    assert np.isnan(first.selection_coefficient) == (model == "smith2018")
    assert table.tmrca_generations[2] == first.tmrca_generations
    assert (table.frequency[1], table.reason[1]) == (
        0,
        "too few carriers: 0 of 60 haplotypes, and dating needs 3",
    )
    assert "no variant at 1:7" in table.reason[4]
    assert table.tmrca_generations[table.status == "skipped"].isna().all()


def test_the_arrays_open_in_xarray_and_agree_with_the_tables(run, sweep):
    folder = run(populations=["B", "A"], variants=["1:7:A", "rs1:G"], replicates=3)
    draws, ancestors, tracts = (
        xr.open_zarr(folder / f"{each.name}.zarr", chunks=None) for each in arrays.DATASETS[:3]
    )
    table, replicates = ages(folder), pd.read_parquet(folder / "replicates.parquet")
    assert draws.replicate_row_count.values.tolist() == [0, 0, 3, 3]
    np.testing.assert_allclose(draws.tmrca_generations.mean("quantile"), table.tmrca_generations, rtol=0.005)
    np.testing.assert_allclose(
        draws.star_generations.mean(["chain", "draw"]), replicates.tmrca_generations, rtol=0.01
    )
    assert (table.ess[3], table.rhat[3]) == pytest.approx((replicates.ess.sum(), replicates.rhat.max()))
    assert tracts.tract_count.values.tolist() == replicates.carriers.fillna(0).tolist()

    centre = sweep.truths[0].position
    columns = 2 * tracts["sample"].values + tracts.haplotype.values
    assert tracts.sample_name.values.tolist() == NAMES
    assert sweep.haplotypes[sweep.row(centre), columns].all()
    assert (tracts.left_position <= centre).all()
    assert (tracts.right_position >= centre).all()
    ancestor = dict(zip(ancestors.position.values.tolist(), ancestors.base.values == b"G", strict=True))
    sure = tracts.mutation_probability.values > 0.9
    assert sure.sum() > 2
    for tract, position in zip(
        tracts.mutation_tract.values[sure], tracts.mutation_position.values[sure], strict=True
    ):
        assert sweep.haplotypes[sweep.row(position), columns[tract]] != ancestor[position]


def test_a_job_with_nothing_to_date_still_has_its_arrays(run):
    folder = run(variants=["1:7:A"])
    assert xr.open_zarr(folder / "draws.zarr", chunks=None).tmrca_generations.isnull().all()
    assert xr.open_zarr(folder / "tracts.zarr", chunks=None).sizes["tract"] == 0
    assert pd.read_parquet(folder / "replicates.parquet").empty


def test_more_replicates_compute_only_the_new_ones(run, monkeypatch):
    before = pd.read_parquet(run(replicates=2) / "replicates.parquet")
    computed = []
    model = smith2018.MODEL._replace(date=lambda *given: computed.append(given[1]) or smith2018.date(*given))
    monkeypatch.setattr(smith2018, "MODEL", model)
    after = pd.read_parquet(run(replicates=3) / "replicates.parquet")
    assert computed == [2]
    pd.testing.assert_frame_equal(after[:2], before)


def test_a_failed_replicate_fails_its_row_until_it_is_computed(run, monkeypatch):
    model = smith2018.MODEL._replace(date=lambda *given: smith2018.date(*given) if given[1] else 1 / 0)
    with monkeypatch.context() as patch:
        patch.setattr(smith2018, "MODEL", model)
        row = ages(run(replicates=2)).iloc[0]
    assert (row.status, row.reason) == ("failed", "ZeroDivisionError: division by zero")
    assert np.isnan(row.tmrca_generations)
    assert age(run(replicates=2)).ess >= 500


def test_other_samples_in_the_file_change_nothing(run, sweep):
    alone = replace(sweep, haplotypes=sweep.haplotypes[:, :120])
    assert age(run(alone)).tmrca_generations == age(run()).tmrca_generations


def test_a_fixed_allele_needs_a_reference(run, sweep):
    carriers = np.resize(sweep.columns(sweep.truths[0], 1), 120)
    fixed = replace(sweep, haplotypes=sweep.haplotypes[:, np.r_[carriers, 120:180]])
    assert "fixed (120 of 120 haplotypes): give a `reference`" in ages(run(fixed)).reason[0]
    row = age(run(fixed, reference=["B"], model="calibrated"))
    assert (row.frequency, row.non_carriers) == (1, 60)
    assert np.isnan(row.selection_coefficient)


@pytest.mark.parametrize("model", ["smith2018", "calibrated"])
def test_haploid_calls_are_one_haplotype_each(run, sweep, model):
    calls = sweep.haplotypes.copy()
    calls[:, 1:60:2] = -2
    row = age(run(replace(sweep, haplotypes=calls), model=model))
    alleles = calls[sweep.row(sweep.truths[0].position), :120]
    assert (row.carriers, row.non_carriers) == (np.sum(alleles == 1), np.sum(alleles == 0))


def test_masked_bases_are_no_evidence_against_mutation(run, sweep, tmp_path):
    centre = sweep.truths[0].position
    stripes = [(start, start + 500) for start in range(centre % 1000 + 100, 400_000, 1000)]
    kept = (sweep.position - stripes[0][0] - 1) % 1000 >= 500
    thinned = replace(sweep, position=sweep.position[kept], haplotypes=sweep.haplotypes[kept])
    mask = {"mask": {"exclude": bed(tmp_path / "stripes.bed", *stripes)}}
    unaware, aware = (age(run(thinned, top=top)).mutation_clock_generations for top in ((), mask))
    assert aware / unaware == pytest.approx(2, rel=0.15)
    for name in NAMES:
        bed(tmp_path / f"{name}.bed", *stripes)
    shared, own = (age(run(top=top)) for top in (mask, {"mask": {"exclude": str(tmp_path / "{sample}.bed")}}))
    assert shared.mutation_clock_generations == pytest.approx(aware, rel=0.05)
    assert own.mutation_clock_generations == pytest.approx(aware, rel=0.05)


def test_a_map_is_averaged_for_the_published_model_unless_told_otherwise(run, sweep, tmp_path):
    start, end = sweep.position[0] - 1, sweep.position[-1]
    rows = [(start, 0), (100_000, 0.18), (300_000, 0.22), (end, (end - start) * 1e-6)]
    (tmp_path / "map.txt").write_text("pos chr cM\n" + "".join(f"{bp} 1 {cm}\n" for bp, cm in rows))
    mapped = {"map": str(tmp_path / "map.txt")}
    uniform, averaged, fine = (
        age(run(top={"recombination": given}))
        for given in ({"rate": 1e-8}, mapped, mapped | {"average": False})
    )
    assert averaged.tmrca_generations == pytest.approx(uniform.tmrca_generations, rel=0.01)
    assert fine.recombination_clock_generations > 1.3 * uniform.recombination_clock_generations


@pytest.mark.parametrize(
    ("keys", "flags"),
    [
        ({}, ""),
        ({"max_generations": 100}, "prior_bound"),
        ({"min_generations": 20_000}, "prior_bound"),
        ({"window_bp": 30_000}, "truncated"),
        ({"carriers": 10, "panel": 10}, "few_carriers,small_panel"),
    ],
)
def test_flags(run, keys, flags):
    assert (age(run(**keys)).flags or "") == flags


def test_chains_that_never_agree_are_flagged(run, monkeypatch):
    monkeypatch.setattr("tmrca_dask.analyses.allele_age.model.hmm.sampler.MOST_ITERATIONS", 100)
    monkeypatch.setattr(
        "tmrca_dask.analyses.allele_age.model.hmm.sampler.diagnose", lambda draws: (500.0, 1.2)
    )
    assert age(run(replicates=1)).flags == "not_converged"


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"populations": ["a"]}, "Did you mean"),
        ({"reference": ["C"]}, "population"),
        ({"min_generations": 500, "max_generations": 100}, "must be less than"),
        ({"genotype_error": 0.01}, "applies only to `model: calibrated`"),
        ({"vcf": {"phased": False}}, "phase"),
    ],
)
def test_bad_jobs_are_refused(run, keys, message):
    with pytest.raises(InputError, match=message):
        run(**keys)


@pytest.mark.parametrize(
    ("file", "variant", "population", "low", "high"),
    [
        ("LCT_2Mb_FIN.b37.vcf.gz", "2:136608646:A", "FIN", 6_300, 7_600),
        ("EDAR_3Mb_CHB_FIN_YRI.b37.vcf.gz", "2:109513601:G", "CHB", 19_683, 25_736),
    ],
)
def test_the_papers_ages(real_data, tmp_path, file, variant, population, low, high):
    analysis = {
        "kind": "allele_age",
        "model": "smith2018",
        "variants": [variant],
        "populations": [population],
    }
    job = {
        "genomes": str(real_data / file),
        "samples": str(real_data / "integrated_call_samples_v3.20130502.ALL.panel"),
        "output": str(tmp_path),
        "mutation_rate": 1.6e-8,
        "generation_years": 29,
        "recombination": {"map": str(real_data / "hapmapII_chr2.b37.txt.gz")},
        "analyses": {"x": analysis},
    }
    api.run(job, workers=0, report=False)
    assert low < age(tmp_path / "x").tmrca_years < high
