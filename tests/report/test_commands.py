import json
import re
import subprocess
import sys

import pandas as pd
import pytest
from typer.testing import CliRunner

import tmrca_dask as td
from tests.support.vcf import write_vcf
from tmrca_dask.cli import app
from tmrca_dask.spec.job import load_job

pytestmark = pytest.mark.xdist_group("report")
RATES = ("--mutation-rate", "1e-8", "--workers", "0")


def tmrca(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def test_a_small_job_starts_no_cluster(finished, tmp_path):
    code = (
        "import sys, tmrca_dask.api as api; job = api.arguments.as_job(sys.argv[1]); "
        "job = job.model_copy(update={'analyses': {'ages': job.analyses['ages']}}); "
        "assert 'numba' not in sys.modules; "
        "api.run(job.model_copy(update={'output': sys.argv[2]}), report=False); "
        "assert 'distributed' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code, finished, tmp_path], check=True)
    assert td.load(tmp_path)["ages"].table("ages").equals(td.load(finished)["ages"].table("ages"))


def test_date_gives_the_jobs_numbers(finished, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = finished.parent
    options = ("--map", data / "map.txt", "--samples", data / "samples.tsv", "-p", "NORTH", "--replicates", 2)
    printed = tmrca("date", data / "1.vcf.gz", "1:1000000:G", *RATES, *options, "--generation-years", 29)
    output = tmp_path / "tmrca-1-1000000-G"
    assert f"Report: {output}/report.html" in printed
    expected = td.load(finished)["ages"].table("ages").head(1)
    pd.testing.assert_frame_equal(td.load(output)["ages"].table("ages"), expected, check_dtype=False)


def test_date_takes_a_shells_glob_and_a_file_of_variants(finished, tmp_path):
    names = pd.read_table(finished.parent / "samples.tsv")["sample"].tolist()
    other = write_vcf(tmp_path / "2.vcf.gz", [10], [[0, 1] * len(names)], samples=names, contig="2")
    (tmp_path / "list.txt").write_text("1:1000000:G\n")
    files = (other, finished.parent / "1.vcf.gz", tmp_path / "list.txt")
    tmrca("date", *files, *RATES, "--recombination-rate", "1e-8", "-o", tmp_path / "out")
    assert list(td.load(tmp_path / "out")["ages"].table("ages").status) == ["done"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--map", "maps/chr1.txt", "maps/chr2.txt"), "maps/chr2.txt is a file among the variants"),
        ((), "Give either --recombination-rate"),
        (("--recombination-rate", "1.2"), "^--recombination-rate: 1.2 is too high"),
        (
            ("--map", "absent.txt", "--model", "smith"),
            r"(?s)2 problems.*  --map: .*no such file\.\n  --model: ",
        ),
    ],
)
def test_date_names_the_option_at_fault(finished, tmp_path, options, message):
    with pytest.raises(td.InputError, match=message):
        tmrca("date", finished.parent / "1.vcf.gz", "1:1000000:G", *RATES, *options, "-o", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_report_needs_no_inputs_and_saves_figures(copied):
    output = copied.parent / "results"
    for path in (copied.parent / "1.vcf.gz", output / "report.html"):
        path.unlink()
    tmrca("report", copied, "--format", "svg")
    tmrca("report", output, "--figures", copied.parent / "paper")
    assert b"<svg" in (output / "figures/ages-posteriors.svg").read_bytes()
    assert (copied.parent / "paper/ages-haplotypes.pdf").read_bytes().startswith(b"%PDF")
    assert "Ages of selected alleles" in (output / "report.html").read_text("utf-8")


def test_the_starter_asks_for_rates_and_is_valid_with_every_line_in_use(tmp_path):
    job = tmp_path / "new/job.yaml"
    tmrca("init", job)
    assert json.loads(job.with_name("job.schema.json").read_text()) == json.loads(tmrca("schema"))
    with pytest.raises(td.InputError, match="mutation_rate: it has no value"):
        load_job(str(job), check_files=False)
    text = re.sub(r"(?m)^( *)# (?= *(?!yaml|map)[a-z_]+:( |$))", r"\1", job.read_text())
    job.write_text(re.sub(r"rate: +#", "rate: 1e-8 #", text))
    assert list(load_job(str(job), check_files=False).analyses) == ["ages", "neutral", "scan", "atlas"]


def test_init_overwrites_nothing(tmp_path):
    for name in ("mine.yaml", "job.schema.json"):
        (tmp_path / name).write_text("mine")
    with pytest.raises(td.InputError, match="already there"):
        tmrca("init", tmp_path / "mine.yaml")
    tmrca("init", tmp_path)
    assert [(tmp_path / name).read_text() for name in ("mine.yaml", "job.schema.json")] == ["mine"] * 2
