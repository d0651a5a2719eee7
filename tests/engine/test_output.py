"""A run replaces only its own files, rebuilds only what changed, and never lets old results pass for new."""

import gzip
import os
import shutil
from pathlib import Path

import pytest

import tmrca_dask as td
from tmrca_dask.results.provenance import Provenance

TABLE = "ages/ages.tsv"


def run(job, **options):
    return td.run(job, workers=0, **{"report": False} | options)


def dates(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


def put(path, text="mine"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


@pytest.mark.parametrize(
    "name", [TABLE, "ages/replicates.parquet", "ages/provenance.json", "ages/draws.zarr/notes.txt", "ages"]
)
def test_a_users_file_in_the_way_is_refused_and_kept(job, name):
    mine = put(job["output"] / name)
    with pytest.raises(td.InputError, match="Move it, or name another `output`"):
        run(job)
    assert mine.read_text() == "mine"


def test_a_users_report_and_figures_are_kept_beside_ours(job):
    mine = [put(job["output"] / name) for name in ("report.html", "ages-posteriors.svg", "ages/notes.tsv")]
    for rate in (1e-8, 2e-8):
        results = run(job | {"mutation_rate": rate}, report=True)
        assert results.report == str(job["output"] / "tmrca-report.html")
        assert str(job["output"] / "ages-posteriors-2.svg") in results.save_figures(job["output"], "svg")
    assert [path.read_text() for path in mine] == ["mine"] * 3


def test_an_earlier_table_that_is_now_the_input_is_not_replaced(job):
    run(job)
    job["analyses"]["ages"]["variants"] = job["output"] / TABLE
    with pytest.raises(td.InputError, match="is an input of this job"):
        run(job)


def test_an_edited_table_is_kept_and_a_lost_one_is_rebuilt(job):
    run(job)
    table = job["output"] / TABLE
    written = table.read_text()
    put(table, written + "my note\n")
    run(job)
    assert (table.read_text(), table.with_name("ages-edited.tsv").read_text()) == (
        written,
        written + "my note\n",
    )
    shutil.rmtree(job["output"] / "ages/draws.zarr/star_generations")
    assert run(job)["ages"].draws().sizes["chain"]


def test_a_run_that_died_while_publishing_still_knows_its_files(job, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Provenance, "publish", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            run(job)
    assert not td.status(job)["ages"].complete
    assert run(job).complete


def test_a_repeated_run_writes_nothing(job):
    run(job, report=True)
    before = dates(job["output"])
    for report in (True, False):
        assert run(job, report=report).complete
        assert dates(job["output"]) == before
    assert "tmrca_years" in run(job | {"generation_years": 29})["ages"].table("ages")
    assert not (job["output"] / "report.html").exists()


@pytest.mark.parametrize("name", ["1.vcf.gz", "samples.tsv", "map.txt"])
def test_a_changed_input_shows_and_a_touched_or_absent_one_does_not(job, name):
    run(job)
    path = job["output"].parent / name
    os.utime(path, (1, 1))
    assert td.status(job)["ages"].state == "complete."
    path.write_bytes(path.read_bytes()[::-1])
    assert f"its input {path} has changed" in td.status(job)["ages"].state
    for source in (job, job["output"]):
        assert not td.load(source).complete
        assert name in td.load(source).caveat("ages")
    if name == "map.txt":
        assert "map.txt has changed" in Path(td.load(job["output"]).write_report()).read_text("utf-8")
    path.unlink()
    assert td.load(job).complete


def test_a_new_match_of_a_pattern_is_a_changed_input(job):
    folder = job["output"].parent
    job["mask"] = {"exclude": folder / "*.bed"}
    put(folder / "a.bed", "1\t10\t20\n")
    run(job)
    put(folder / "b.bed", "1\t30\t40\n")
    assert td.status(job)["ages"].outdated


def test_a_moved_study_is_still_current(job, tmp_path):
    run(job)
    moved = shutil.copytree(job["output"].parent, tmp_path / "elsewhere", copy_function=shutil.copy)
    assert td.load(moved / "out").status["ages"].state == "complete."


def test_a_renamed_analysis_is_left_out_but_not_lost(job):
    renamed = job | {"analyses": {"lactase": job["analyses"]["ages"]}}
    for keys, left in ((job, []), (renamed, ["ages"]), (job, ["lactase"])):
        run(keys)
        results = td.load(job["output"])
        assert (list(results), results.left_over) == (list(keys["analyses"]), left)
    with pytest.warns(UserWarning, match="no longer has"):
        assert len(results["lactase"].table("ages")) == 1


def test_pruning_removes_only_the_imports_that_no_job_uses(job):
    other = job | {"genomes": job["output"].parent / "other.vcf"}
    other["genomes"].write_bytes(gzip.decompress(job["genomes"].read_bytes()))
    run(other)
    run(job)
    assert td.prune(job, other) == 0
    assert td.prune(job["output"], dry_run=True) == td.prune(job) > 0
    assert (td.plan(job).import_bytes, td.plan(other).import_bytes > 0) == (0, True)
    assert td.prune(job, everything=True) > 0
    assert td.plan(job).import_bytes > 0
    assert td.load(job).complete
