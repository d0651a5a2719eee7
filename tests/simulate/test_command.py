import re
import shutil
from pathlib import Path

import cyvcf2
import numpy as np
import pytest
from typer.testing import CliRunner

from tmrca_dask.cli import app
from tmrca_dask.core.errors import InputError
from tmrca_dask.simulate import Flaws, Population, Scenario, Sweep, degrade, simulate, write_inputs

SMALL = ["--individuals", "40", "--length-bp", "600000"]


def tmrca(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


def test_the_vcf_holds_the_haplotypes(tmp_path):
    found = simulate(Scenario((Population("A", 10, Sweep(0.1, 0.5)), Population("B", 6)), 50_000), 1)
    found = degrade(found, Flaws(missing_rate=0.1), 1)
    write_inputs(tmp_path, [("7", found)])
    records = [(record.POS, record.genotype.array()) for record in cyvcf2.VCF(str(tmp_path / "7.vcf.gz"))]
    assert [position for position, _ in records] == list(found.position)
    assert np.array_equal([calls[:, :2].ravel() for _, calls in records], found.haplotypes)


@pytest.mark.parametrize("options", [["--populations", 2], ["--frequency", 1, "--reference", 20]])
def test_a_simulated_sweep_comes_with_a_job_that_dates_it(tmp_path, options):
    tmrca("simulate", "sweep", "-o", tmp_path, "--hotspot-share", 0.5, *SMALL, *options)
    tmrca("run", tmp_path / "job.yaml", "--workers", 0)
    rows = re.findall(r"POP\d +([\d,]+) +([\d,]+)", tmrca("simulate", "compare", tmp_path / "job.yaml"))
    assert len(rows) == (2 if "--populations" in options else 1)
    for true, estimate in rows:
        assert 0.5 < int(estimate.replace(",", "")) / int(true.replace(",", "")) < 2


def test_the_demo_prints_true_times_beside_its_estimates(tmp_path):
    job = shutil.copy(Path(__file__).parents[2] / "jobs" / "demo.yaml", tmp_path)
    tmrca("simulate", "demo", "-o", tmp_path / "data" / "demo")
    tmrca("run", job, "--workers", 0)
    output = tmrca("simulate", "compare", job)
    assert int(re.search(r"holds the true age in (\d) of 9 rows", output)[1]) >= 7
    held = [int(share) for share in re.findall(r"_\d{5} .* (\d+)%", output)]
    assert len(held) == 3
    assert min(held) >= 88


def test_a_second_simulation_leaves_nothing_of_the_first(tmp_path):
    tmrca("simulate", "sweep", "-o", tmp_path, "--contigs", 2, *SMALL)
    (tmp_path / "notes.txt").write_text("mine")
    tmrca("simulate", "neutral", "-o", tmp_path, "--alleles", 0, *SMALL)
    names = {path.name for path in tmp_path.iterdir()}
    assert {"notes.txt", "1.vcf.gz", "loci.bed", "truth_loci.tsv"} <= names
    assert not {"2.vcf.gz", "truth.tsv", "variants.tsv"} & names


def test_real_inputs_are_never_overwritten(tmp_path):
    (tmp_path / "samples.tsv").write_text("mine")
    with pytest.raises(InputError, match="Name a new folder"):
        tmrca("simulate", "sweep", "-o", tmp_path, *SMALL)
    assert (tmp_path / "samples.tsv").read_text() == "mine"
