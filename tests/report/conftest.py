import shutil

import pytest
import yaml

import tmrca_dask as td
from tests.support import browser as browsers
from tmrca_dask.simulate import Population, Scenario, Sweep, simulate, write_inputs


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    """A job that has run, with every kind of analysis. One population's name is markup and mathtext."""
    folder = tmp_path_factory.mktemp("finished")
    populations = (Population("NORTH", 100, Sweep(0.05, 0.6)), Population("SOUTH", 100, Sweep(0.03, 0.5)))
    write_inputs(folder, [("1", simulate(Scenario(populations, length_bp=2_000_000), seed=2))])
    samples = folder / "samples.tsv"
    samples.write_text(samples.read_text().replace("\tSOUTH", "\t_$\\x$<i>&amp"), encoding="utf-8")
    job = {
        "genomes": "1.vcf.gz",
        "samples": "samples.tsv",
        "output": "results",
        "mutation_rate": 1e-8,
        "generation_years": 29,
        "recombination": {"map": "map.txt"},
        "analyses": {
            "ages": {"kind": "allele_age", "variants": ["1:1000000:G", "1:5:G"], "replicates": 2},
            "loci": {
                "kind": "locus_tmrca",
                "loci": {"length_bp": 2000, "gap_bp": 3000},
                "individuals": ["NORTH_00001", "SOUTH_00051"],
            },
            "scan": {"kind": "sweep_scan"},
            "atlas": {
                "kind": "allele_age",
                "variants": {"from": "scan"},
                "model": "smith2018",
                "replicates": 1,
            },
        },
    }
    (folder / "job.yaml").write_text(yaml.safe_dump(job, sort_keys=False))
    td.run(folder / "job.yaml", workers=0)
    return folder / "job.yaml"


@pytest.fixture
def copied(finished, tmp_path):
    """The same with only its first analysis, for a test that changes it."""
    job = yaml.safe_load(finished.read_text())
    others = shutil.ignore_patterns("loci", "scan", "atlas")
    path = shutil.copytree(finished.parent, tmp_path / "copy", ignore=others) / finished.name
    path.write_text(yaml.safe_dump(job | {"analyses": {"ages": job["analyses"]["ages"]}}))
    return path


@pytest.fixture
def alone(finished, tmp_path):
    """Copies one analysis's results into an output folder of their own, and gives the analysis's folder."""
    return lambda name: shutil.copytree(finished.parent / "results" / name, tmp_path / "an output" / name)


@pytest.fixture(scope="session")
def chromium(tmp_path_factory):
    if not (browsers.CHROMIUM and browsers.DRIVER):
        pytest.skip("chromium and chromedriver are not on PATH")
    with browsers.chromium(tmp_path_factory.mktemp("profile")) as started:
        yield started


@pytest.fixture(scope="session")
def firefox():
    if not (browsers.FIREFOX and browsers.GECKO):
        pytest.skip("firefox and geckodriver are not on PATH")
    with browsers.firefox() as started:
        yield started


@pytest.fixture(params=["chromium", "firefox"])
def browser(request):
    return request.getfixturevalue(request.param)
