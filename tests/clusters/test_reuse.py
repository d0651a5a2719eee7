"""What a run may take from an earlier one, and what it must not."""

import gzip
import shutil

import pytest

from tests.clusters.project import VARIANTS
from tmrca_dask import api

SERIAL = ("--workers", "0")


def computed(project):
    count = len(project.started())
    project.run(*SERIAL)
    return project.started()[count:]


def test_a_job_that_grows_computes_only_what_is_new(project, finished, expected):
    ages = project.job["analyses"]["ages"]
    ages |= {"variants": VARIANTS[:1], "populations": ["A"], "replicates": 3}
    assert computed(project)
    ages |= {"variants": VARIANTS, "populations": ["A", "B"], "replicates": 4}
    assert "new" in project.start("plan").ends_with(0)
    assert computed(project)
    assert sorted(project.started()) == sorted(finished.started())
    project.assert_same(expected)


def swap_alleles(folder):
    lines = gzip.decompress((folder / "1.vcf.gz").read_bytes()).decode().splitlines(keepends=True)
    near = [number for number, line in enumerate(lines) if line.startswith("1\t14")]
    for number in near:
        lines[number] = lines[number].replace("0|0", "0|1")
    (folder / "1.vcf.gz").write_bytes(gzip.compress("".join(lines).encode()))


def stretch_map(folder):
    header, *rows = (line.split("\t") for line in (folder / "map.txt").read_text().splitlines())
    rows = [[*row[:2], *(str(2 * float(value)) for value in row[2:])] for row in rows]
    (folder / "map.txt").write_text("".join("\t".join(row) + "\n" for row in [header, *rows]))


def swap_samples(folder):
    text = (folder / "samples.tsv").read_text()
    (folder / "samples.tsv").write_text(text.replace("A_00001\tA", "A_00001\tB"))


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (swap_alleles, "genotypes"),
        (stretch_map, "changed"),
        (swap_samples, "changed"),
        ({"mutation_rate": 2e-8}, "mutation_rate"),
    ],
)
def test_a_change_gives_what_a_fresh_run_gives_and_plan_says_why(project, inputs, expected, change, reason):
    folder = shutil.copytree(inputs, project.folder / "inputs")
    project.job |= {"genomes": "inputs/*.vcf.gz", "samples": "inputs/samples.tsv"}
    project.job["recombination"] = {"map": "inputs/map.txt"}
    api.run(project.write("job.yaml", project.job), workers=0)
    if callable(change):
        change(folder)
    else:
        project.job |= change
    assert reason in project.start("plan").ends_with(0)
    api.run(project.folder / "job.yaml", workers=0)
    resumed = project.tables()
    assert not resumed["ages/ages"].equals(expected["ages/ages"])
    shutil.rmtree(project.output)
    api.run(project.folder / "job.yaml", workers=0)
    project.assert_same(resumed)


@pytest.mark.parametrize("damage", ["missing", "corrupt"])
def test_a_damaged_genotype_chunk_is_an_error_and_never_a_number(project, inputs, expected, damage):
    store = project.folder / "genomes.vcz"
    api.import_genomes(f"{inputs}/*.vcf.gz", store, workers=0)
    project.job["genomes"] = "genomes.vcz"
    chunks = (path for path in (store / "call_genotype").rglob("*") if path.is_file())
    chunk = min(path for path in chunks if path.name[0].isdigit())
    content = bytearray(chunk.read_bytes())
    chunk.unlink()
    if damage == "corrupt":
        content[len(content) // 2] ^= 1
        chunk.write_bytes(content)
    assert "genomes.vcz" in project.start("run", *SERIAL).ends_with(1, 2)
    ages = project.tables().get("ages/ages")
    if ages is not None:
        done = ages.status == "done"
        assert not done.all()
        assert ages.tmrca_generations[done].equals(expected["ages/ages"].tmrca_generations[done])
        assert ages.tmrca_generations[~done].isna().all()
    if "loci/loci" in project.tables():
        assert project.tables()["loci/loci"].tmrca_generations.isna().all()
