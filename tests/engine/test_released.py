"""What users stored with an earlier release still opens, and the names that its manual shows still work."""

import pkgutil
import shutil

import numpy as np
import pandas as pd
import pytest
import xarray as xr
import yaml
from typer.testing import CliRunner

import tmrca_dask as td
from tmrca_dask.cli import app
from tmrca_dask.spec.profile import Profile

NAMES = {
    "": "run plan status submit import_genomes load Results AnalysisResults InputError TmrcaError "
    "date_haplotypes AlleleAgeEstimate scan_haplotypes Scan mixture_tmrca MixtureFit TooFewLoci tang_tmrca "
    "bayes_tmrca robbins_table RobbinsTable tang_partition Clades population_tmrca",
    ".api": "run plan status submit import_genomes load",
    ".simulate": "Epoch Flaws Population Scenario Sweep degrade simulate",
    ".analyses.locus_tmrca.clades": "tang_partition",
    ".analyses.locus_tmrca.mixture": "mixture_tmrca",
    ".analyses.locus_tmrca.estimators": "tang_tmrca bayes_tmrca robbins_table",
    ".analyses.locus_tmrca.population": "population_tmrca",
}


@pytest.mark.parametrize("by_folder", [False, True])
def test_every_table_and_array_opens_as_it_was_written(released, by_folder):
    output = released.parent / "results"
    results = td.load(output if by_folder else released)
    assert results.complete
    assert sorted(results) == ["ages", "atlas", "loci", "published", "roots", "scan"]
    for name, analysis in results.items():
        assert analysis.tables == sorted(path.stem for path in (output / name).glob("*.parquet"))
        for table in analysis.tables:
            assert analysis.table(table).equals(pd.read_parquet(output / name / f"{table}.parquet"))
        assert analysis.datasets == sorted(path.stem for path in (output / name).glob("*.zarr"))
        for dataset in analysis.datasets:
            assert analysis.dataset(dataset).identical(xr.open_zarr(output / name / f"{dataset}.zarr"))
    star = results["published"].table("replicates").star_generations[1]
    assert results["published"].draws(replicate=1).star_generations.mean() == pytest.approx(star, rel=0.01)


def test_status_counts_its_units_and_sees_an_edit(released):
    statuses = td.status(released)
    assert all(status.complete and "Another version" in status.state for status in statuses.values())
    assert statuses["published"].stages["replicates"].done == 2
    released.write_text(released.read_text().replace("min_score: 1", "min_score: 2"))
    assert [name for name, status in td.status(released).items() if status.outdated] == ["scan", "atlas"]


def test_the_report_draws_every_figure_over_the_old_one(released, caplog):
    page = released.parent / "results/report.html"
    before = page.read_text("utf-8")
    assert CliRunner().invoke(app, ["report", str(page.parent)], catch_exceptions=False).exit_code == 0
    after = page.read_text("utf-8")
    assert after != before
    assert after.count("<figure") >= before.count("<figure")
    assert "could not be drawn" not in after
    assert not caplog.records


def test_a_resumed_run_gives_what_a_fresh_one_gives_from_the_old_store(released):
    keys = yaml.safe_load(released.read_text()) | {"genomes": "genomes.vcz", "output": "fresh"}
    released.with_name("fresh.yaml").write_text(yaml.safe_dump(keys))
    before = td.load(released)["published"].table("ages").tmrca_generations
    shutil.rmtree(released.parent / "results/scan/parts/candidates")
    resumed, fresh = (
        td.run(job, workers=0, report=False) for job in (released, released.with_name("fresh.yaml"))
    )
    assert resumed.complete
    for name, analysis in fresh.items():
        for table in analysis.tables:
            pd.testing.assert_frame_equal(resumed[name].table(table), analysis.table(table))
    np.testing.assert_allclose(resumed["published"].table("ages").tmrca_generations, before, rtol=0.05)


def test_the_names_in_its_manual_are_still_there():
    for module, names in NAMES.items():
        for name in names.split():
            assert callable(pkgutil.resolve_name(f"tmrca_dask{module}:{name}"))
    for kind in ("local", "slurm", "pbs", "sge", "lsf", "htcondor", "kubernetes", "gateway"):
        assert Profile(kind=kind).kind == kind
