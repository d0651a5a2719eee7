import json
import re
import shutil
import subprocess
import sys

import pandas as pd
import pytest
from typer.testing import CliRunner

import tmrca_dask as td
from tests.support.vcf import write_vcf
from tmrca_dask.api.arguments import as_job
from tmrca_dask.cli import app
from tmrca_dask.cli.date_folder import named_folder, numbered_folder
from tmrca_dask.spec.job import load_job

pytestmark = pytest.mark.xdist_group("report")
RATE = ("--recombination-rate", "1e-8")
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


def dating(finished, *options):
    data = finished.parent
    files = ("--map", data / "map.txt", "--samples", data / "samples.tsv")
    return ("date", data / "1.vcf.gz", "1:1000000:G", *RATES, *files, "--model", "smith2018", *options)


def dated_at(folder):
    return td.load(folder)["ages"].provenance.job["analyses"]["ages"]["replicates"]


def test_each_date_command_keeps_its_own_result(finished, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for replicates, suffix in ((1, ""), (2, "-2"), (1, ""), (2, "-2")):
        printed = tmrca(*dating(finished, "-p", "NORTH", "--replicates", replicates))
        assert f"Report: {tmp_path}/tmrca-1-1000000-G{suffix}/report.html" in printed
    assert [dated_at(folder) for folder in sorted(tmp_path.iterdir())] == [1, 2]

    other = dating(finished, "-p", "NORTH", "--replicates", 2, "-o", "tmrca-1-1000000-G")
    with pytest.raises(td.InputError, match=r"^--output: .* another command.* --replace"):
        tmrca(*other)
    assert dated_at("tmrca-1-1000000-G") == 1
    tmrca(*other, "--replace")
    assert dated_at("tmrca-1-1000000-G") == 2


def test_date_commands_that_run_at_once_share_no_folder(finished, tmp_path):
    keys = {"genomes": finished.parent / "1.vcf.gz", "output": tmp_path / "out", "mutation_rate": 1e-8}
    keys |= {"recombination": {"rate": 1e-8}, "analyses": {"ages": {"kind": "allele_age", "variants": "1:5"}}}
    first, second = (as_job(keys | {"seed": seed}) for seed in (1, 2))
    with numbered_folder(first) as one, numbered_folder(second) as two, numbered_folder(first) as again:
        assert [job.output for job in (one, two, again)] == [
            str(tmp_path / name) for name in ("out", "out-2", "out")
        ]
        with (
            pytest.raises(td.InputError, match="another command is writing"),
            named_folder(second, replace=False),
        ):
            pass
    assert not list(tmp_path.iterdir())


def test_date_sets_any_key(finished, tmp_path):
    settings = ("--set", "recombination.average=false", "--set", "max_generations=5e4")
    doubts = ("--uncertainty", "mutation_rate=1.5,recombination=2")
    tmrca(*dating(finished, "-p", "NORTH", "--replicates", 1, "-o", tmp_path, *settings, *doubts))
    job = td.load(tmp_path)["ages"].provenance.job
    assert (job["recombination"]["average"], job["analyses"]["ages"]["max_generations"]) == (False, 50_000)
    assert (job["uncertainty"]["mutation_rate"], job["uncertainty"]["recombination"]) == (1.5, 2)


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
        ((*RATE, "-p", "NOPE"), "^-p/--population: [^`]*`--samples`"),
        ((*RATE, "--reference", "NOPE"), "^--reference: "),
        (("--map", "map.GRCh37.txt", "--build", "GRCh38"), "`--build` or .* `--set recombination.build="),
        ((*RATE, "--uncertainty", "mutation_rate=0.5"), "^--uncertainty mutation_rate: "),
        ((*RATE, "--set", "sede=2"), "^--set sede: unknown key"),
        ((*RATE, "--min-frequency", "0.1"), "^--min-frequency .* --region"),
        (("--recombination-rate", "1.2"), "^--recombination-rate: 1.2 is too high"),
        (
            ("--map", "absent.txt", "--model", "smith"),
            r"(?s)2 problems.*  --map: .*no such file\.\n  --model: ",
        ),
    ],
)
def test_date_names_the_option_at_fault(finished, tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    shutil.copy(finished.parent / "map.txt", "map.GRCh37.txt")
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
    assert "Ages of alleles" in (output / "report.html").read_text("utf-8")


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


def test_compiling_for_a_job_leaves_its_run_nothing_to_compile(finished, tmp_path):
    code = """
import sys, numba.extending, tmrca_dask as td
from tmrca_dask.api.arguments import as_job
def loaded():
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("tmrca_dask")]
    kernels = filter(numba.extending.is_jitted, [v for module in modules for v in vars(module).values()])
    return {(kernel, signature) for kernel in kernels for signature in kernel.signatures}
td.compile_kernels(sys.argv[1])
before = loaded()
td.run(as_job(sys.argv[1]).model_copy(update={"output": sys.argv[2]}), workers=0, report=False)
assert before and loaded() == before, loaded() - before
"""
    subprocess.run([sys.executable, "-c", code, finished, tmp_path], check=True)
