"""Each top-level key of a job changes what it says it does, and by about as much as it should."""

import gzip
import tarfile

import pandas as pd
import pytest

import tmrca_dask as td
from tmrca_dask.inputs.uncertainty import Uncertainty
from tmrca_dask.spec.job import Job, MaskKeys, RecombinationKeys

pytestmark = pytest.mark.xdist_group("keys")

AGES = {"kind": "allele_age", "variants": ["1:500000:G"], "populations": ["POP1"], "replicates": 1}
ANALYSES = {
    "ages": AGES,
    "published": AGES | {"model": "smith2018"},
    "loci": {
        "kind": "locus_tmrca",
        "loci": {"length_bp": 2000, "gap_bp": 4000},
        "individuals": ["POP1_00000"],
    },
}
FILES = {
    "left.bed": "1\t0\t600000\n",
    "left.GRCh37.bed": "1\t0\t600000\n",
    "even.txt": "pos chr cM\n1 1 0\n1000000 1 1\n",
    "even.GRCh37.txt": "pos chr cM\n1 1 0\n1000000 1 1\n",
    "uneven.txt": "pos chr cM\n1 1 0\n300000 1 0.01\n700000 1 0.99\n1000000 1 1\n",
    "X.txt": "pos chr cM\n1 X 0\n1000000 X 1\n",
    "nameless.txt": "position cM\n1 0\n1000000 1\n",
    "morgans.txt": "pos chr cM\n1 1 0\n1000000 1 0.01\n",
    "bare.txt": "1 0 500000 0.5\n1 500000 1000000 1.5\n",
}
TESTED = set()


def covers(*keys):
    TESTED.update(keys)
    return lambda function: function


@pytest.fixture(scope="module")
def folder(tmp_path_factory, pytestconfig):
    folder = tmp_path_factory.mktemp("keys")
    with tarfile.open(pytestconfig.rootpath / "tests/released/0.1.0.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    for name, text in FILES.items():
        (folder / name).write_text(text)
    return folder


@pytest.fixture
def run(folder, monkeypatch):
    """An analysis's main table. Runs share their output, so a key that units ignore would show."""
    monkeypatch.chdir(folder)

    def table(name, **keys):
        job = {"genomes": "1.vcf.gz", "samples": "samples.tsv", "output": "out", "mutation_rate": 1e-8}
        job |= {"recombination": {"rate": 1e-8}, "analyses": {name: ANALYSES[name]}}
        results = td.run(job | keys, workers=0, report=False)
        assert results.complete
        return results[name].table("loci" if name == "loci" else "ages")

    return table


def time(table):
    return table.tmrca_generations.mean()


def width(table, unit="generations"):
    return (table[f"tmrca_high_{unit}"] / table[f"tmrca_low_{unit}"]).median()


@covers("genomes", "output", "analyses", "phased")
def test_phased_reads_slashes_as_bars(run, folder):
    text = gzip.decompress((folder / "1.vcf.gz").read_bytes())
    (folder / "slashes.vcf").write_bytes(text.replace(b"|", b"/"))
    with pytest.raises(td.InputError, match="phased"):
        run("published", genomes="slashes.vcf")
    assert run("published", genomes="slashes.vcf", phased=True, output="other").equals(run("published"))
    assert list(td.load(folder / "other")) == ["published"]


@covers("samples", "population_column")
def test_the_samples_table_and_its_column_choose_the_population(run, folder):
    table = pd.read_table(folder / "samples.tsv")
    table.assign(wider="POP1").to_csv(folder / "levels.tsv", sep="\t", index=False)
    narrow, wide = (
        run("published", samples="levels.tsv", population_column=key) for key in ("population", "wider")
    )
    assert [(found.carriers + found.non_carriers).item() for found in (narrow, wide)] == [50, 100]


@covers("seed")
@pytest.mark.parametrize("name", ["ages", "published"])
def test_the_seed_moves_an_age_by_chance_alone(run, name):
    # The calibrated model draws only the carriers of its later replicates.
    analyses = {name: ANALYSES[name] | {"replicates": 3, "carriers": 20}}
    first, second = (time(run(name, seed=seed, analyses=analyses)) for seed in (1, 2))
    assert first != second
    assert first == pytest.approx(second, rel=0.25)


@covers("mutation_rate", "recombination", "recombination.rate")
@pytest.mark.parametrize("name", ANALYSES)
def test_time_runs_inversely_to_the_rates(run, name):
    doubled = run(name, mutation_rate=2e-8, recombination={"rate": 2e-8})
    assert time(doubled) / time(run(name)) == pytest.approx(0.5, rel=0.25)
    assert time(run(name, mutation_rate=4e-8)) < 0.9 * time(run(name))
    if name != "loci":
        assert time(run(name, recombination={"rate": 4e-8})) < 0.8 * time(run(name))


@covers("generation_years")
@pytest.mark.parametrize("name", ANALYSES)
def test_generation_years_adds_years_and_nothing_else(run, name):
    plain, found = run(name), run(name, generation_years=20)
    assert found[plain.columns].equals(plain)
    assert list(found.tmrca_years) == pytest.approx(list(20 * plain.tmrca_generations), nan_ok=True)


@covers("effective_size")
def test_effective_size_is_the_one_used(run):
    assert run("ages", effective_size=3000).effective_size.item() == 3000
    assert time(run("ages", effective_size=300)) != time(run("ages", effective_size=300_000))


@covers("uncertainty", "uncertainty.mutation_rate", "uncertainty.recombination")
@pytest.mark.parametrize("name", ANALYSES)
def test_doubt_about_the_rates_widens_intervals_and_moves_no_age(run, name):
    plain = run(name)
    for key in ["mutation_rate"] if name == "loci" else ["mutation_rate", "recombination"]:
        found = run(name, uncertainty={key: 3})
        assert width(found) > 1.02 * width(plain)
        assert time(found) == pytest.approx(time(plain), rel=0.02)


@covers("uncertainty.generation_years")
@pytest.mark.parametrize("name", ANALYSES)
def test_doubt_about_the_generation_time_widens_intervals_in_years(run, name):
    found = run(name, generation_years=20, uncertainty={"generation_years": 2})
    assert width(found) == width(run(name))
    assert width(found, "years") > max(4, 1.05 * width(found))


@covers("mask", "mask.include", "mask.exclude")
def test_masks_keep_and_drop_bases(run):
    kept, dropped = (
        run("loci", mask={key: "left.bed"}).query("callable_bp > 0") for key in ("include", "exclude")
    )
    assert kept.start.max() < 600_000 <= dropped.start.min()
    assert len(kept) + len(dropped) == len(run("loci"))


@covers("build", "mask.build", "recombination.build")
@pytest.mark.parametrize(
    ("key", "keys"), [("mask", {"include": "left.GRCh37.bed"}), ("recombination", {"map": "even.GRCh37.txt"})]
)
def test_build_refuses_a_file_of_another_unless_its_own_overrides_that(run, key, keys):
    with pytest.raises(td.InputError, match="GRCh37"):
        run("published", build="GRCh38", **{key: keys})
    assert time(run("published", build="GRCh38", **{key: keys | {"build": "GRCh38"}})) > 0


@covers("recombination.map", "recombination.average")
def test_a_map_counts_where_it_is_uneven_unless_it_is_averaged(run):
    local, averaged = (
        time(run("published", recombination={"map": "uneven.txt", "average": average}))
        for average in (False, True)
    )
    assert averaged == pytest.approx(time(run("published")), rel=0.05)
    assert local < 0.95 * averaged


@covers("recombination.unit", "recombination.contig", "recombination.format", "recombination.mean_rate")
@pytest.mark.parametrize(
    ("keys", "rate"),
    [
        ({"map": "morgans.txt", "unit": "M"}, 1e-8),
        ({"map": "nameless.txt", "contig": "1"}, 1e-8),
        ({"map": "bare.txt", "format": "bedgraph", "unit": "cM/Mb"}, 1e-8),
        ({"map": "even.txt", "mean_rate": 4e-8}, 4e-8),
    ],
)
def test_a_maps_keys_say_how_to_read_it(run, keys, rate):
    expected = time(run("published", recombination={"rate": rate}))
    assert time(run("published", recombination=keys)) == pytest.approx(expected, rel=0.05)


@covers("recombination.x_map")
def test_a_female_map_of_x_is_scaled_by_two_thirds(run, folder):
    text = gzip.decompress((folder / "1.vcf.gz").read_bytes())
    (folder / "X.vcf").write_bytes(text.replace(b"\n1\t", b"\nX\t").replace(b"<ID=1,", b"<ID=X,"))
    keys = {"genomes": "X.vcf", "analyses": {"ages": AGES | {"variants": ["X:500000:G"]}}}
    rates = [
        run("ages", recombination={"map": "X.txt", "x_map": x_map}, **keys).cm_per_mb.item()
        for x_map in ("sex_averaged", "female")
    ]
    assert rates == pytest.approx([1, 2 / 3], rel=0.01)


def test_no_key_goes_untested():
    nested = {"mask": MaskKeys, "recombination": RecombinationKeys, "uncertainty": Uncertainty}
    keys = {*Job.model_fields, *(f"{key}.{inner}" for key in nested for inner in nested[key].model_fields)}
    # tests/inputs has each way of overriding what the genomes are read as.
    assert keys - {"read_as"} == TESTED
