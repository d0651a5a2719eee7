import tarfile

import pytest


@pytest.fixture
def released(tmp_path, pytestconfig):
    """A job file, beside its inputs, a genotype store and its results as release 0.1.0 wrote them."""
    with tarfile.open(pytestconfig.rootpath / "tests/released/0.1.0.tar.xz") as archive:
        archive.extractall(tmp_path / "study", filter="data")
    return tmp_path / "study/job.yaml"


@pytest.fixture
def job(released):
    """The keys of a job on those inputs that is quick, and has not run."""
    folder = released.parent
    ages = {"kind": "allele_age", "populations": ["POP1"], "model": "smith2018", "replicates": 1}
    return {
        "genomes": folder / "1.vcf.gz",
        "samples": folder / "samples.tsv",
        "output": folder / "out",
        "mutation_rate": 1e-8,
        "recombination": {"map": folder / "map.txt"},
        "analyses": {"ages": ages | {"variants": ["1:500000:G"]}},
    }
