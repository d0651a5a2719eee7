import subprocess
import sys

import arviz_stats
import fsspec
import numpy as np
import pandas as pd
import pytest

import tmrca_dask as td

pytestmark = pytest.mark.xdist_group("report")


def test_importing_the_package_imports_nothing_heavy():
    code = "import sys, tmrca_dask; assert not {'numpy', 'pydantic', 'pyarrow'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)


def test_every_public_name_loads_and_is_in_the_manual(pytestconfig):
    manual = (pytestconfig.rootpath / "docs/python.md").read_text("utf-8")
    for name in td.__all__:
        assert getattr(td, name).__doc__
        assert f"td.{name}" in manual


def test_a_job_and_its_folder_give_the_same_tables(finished):
    by_job, by_folder = td.load(finished), td.load(finished.parent / "results")
    assert by_job.complete
    assert by_folder.complete
    assert sorted(by_job) == list(by_folder) == ["ages", "atlas", "loci", "scan"]
    stored = pd.read_parquet(finished.parent / "results/ages/ages.parquet")
    pd.testing.assert_frame_equal(by_job["ages"].table("ages"), stored)
    pd.testing.assert_frame_equal(by_folder["ages"].table("ages"), stored)


def test_rows_and_columns_can_be_chosen(finished):
    loci = td.load(finished)["loci"]
    whole = loci.table("loci")
    chosen = loci.table("loci", ["start"], group="NORTH_00001")
    assert list(chosen) == ["start"]
    assert list(chosen.start) == list(whole.start[whole.group == "NORTH_00001"])
    counts = loci.dataset("counts").differences.sel(group="NORTH_00001")
    assert counts.sum() == whole.differences[whole.group == "NORTH_00001"].sum()


def test_every_array_opens_and_is_in_the_manual(finished, pytestconfig):
    manual = (pytestconfig.rootpath / "docs/python.md").read_text("utf-8")
    for analysis in td.load(finished).values():
        for name in analysis.datasets:
            (row,) = (line for line in manual.splitlines() if line.startswith(f"| `{name}` |"))
            for variable in analysis.dataset(name).load().data_vars:
                assert f"`{variable}`" in row or variable.endswith(("_start", "_count"))


def test_draws_are_the_replicates_own(finished):
    ages = td.load(finished)["ages"]
    for row in ages.table("replicates", status="done").itertuples():
        draws = ages.draws(row.variant, row.population, row.replicate).star_generations
        assert draws.dims == ("chain", "draw")
        assert float(draws.mean()) == pytest.approx(row.star_generations, rel=0.01)
        assert arviz_stats.rhat(draws) < 1.1


def test_the_haplotype_figure_shows_the_stored_tracts(finished):
    ages = td.load(finished)["ages"]
    (axes,) = ages.plot("haplotypes", population="NORTH").axes
    drawn = [np.ptp(path.vertices[:, 0]) * 1e3 for path in axes.collections[0].get_paths()]
    tracts = ages.dataset("tracts")
    own = tracts.isel(tract=slice(int(tracts.tract_count[0])))
    assert drawn == pytest.approx(sorted((own.right_position - own.left_position).values, reverse=True))


def test_the_genome_figure_shows_each_groups_own_loci(finished):
    loci = td.load(finished)["loci"]
    panels = loci.plot("genome").axes
    for axes, (group, rows) in zip(panels, loci.table("loci").groupby("group", sort=False), strict=True):
        assert axes.get_title("left").startswith(group)
        np.testing.assert_allclose(axes.lines[0].get_xydata(), np.c_[rows.start / 1e6, rows.tmrca_years])


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda ages: ages.table("age"), "Did you mean 'ages'"),
        (lambda ages: ages.table("ages", populaton="NORTH"), "Did you mean 'population'"),
        (lambda ages: ages.plot("posterior"), "Did you mean 'posteriors'"),
        (lambda ages: ages.draws(), "2 ages match"),
        (lambda ages: ages.draws("1:5:G"), "It dated 1:1000000:G in NORTH"),
        (lambda ages: ages.draws(population="NORTH", replicate=2), "from 0 to 1"),
    ],
)
def test_wrong_names_are_explained(finished, ask, message):
    with pytest.raises(td.InputError, match=message):
        ask(td.load(finished)["ages"])


def test_results_of_an_edited_job_do_not_pass_for_current(copied):
    copied.write_text(copied.read_text().replace("mutation_rate: 1.0e-08", "mutation_rate: 2.0e-08"))
    results = td.load(copied)
    assert not results.complete
    with pytest.warns(UserWarning, match="earlier form of the job"):
        results["ages"]


def test_a_folder_without_results_is_refused(tmp_path):
    with pytest.raises(td.InputError, match="no finished results"):
        td.load(tmp_path)


def test_results_on_an_object_store_are_drawn_and_loaded(finished, tmp_path):
    url, system = f"memory://{tmp_path.name}", fsspec.filesystem("memory")
    system.put(str(finished.parent / "results/ages"), f"{url}/ages", recursive=True)
    results = td.load(url)
    page = system.cat_file(results.write_report()).decode()
    assert page.count("<figure>") == len(results["ages"].figures)
    assert (
        results["ages"].draws(population="NORTH").equals(td.load(finished)["ages"].draws(population="NORTH"))
    )
    assert len(results["ages"].table("ages")) == len(
        results["ages"].dataset("draws").tmrca_generations.load()
    )
