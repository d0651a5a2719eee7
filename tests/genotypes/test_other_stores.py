"""VCF Zarr that we did not write."""

import shutil
import subprocess
import tarfile
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import zarr
from hypothesis import given
from hypothesis import strategies as st
from numcodecs import Blosc

from tests.genotypes.toys import content, random_calls, read_all
from tests.support.vcf import open_vcf, write_vcf
from tmrca_dask.core.errors import InputError
from tmrca_dask.core.tasks import serial_map
from tmrca_dask.genotypes.parse import zarr_store
from tmrca_dask.genotypes.sources import import_store, survey
from tmrca_dask.genotypes.store.chunks import Chunk, Columns
from tmrca_dask.genotypes.store.gather import SampleColumns, gather, plan_fetches

pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.UnstableSpecificationWarning")

POSITION, CALLS = random_calls(250, 5)
CALLS[7, :4] = -1, -1, 1, -2
BLOSC_2 = {"zarr_format": 2, "compressors": Blosc("zstd", 7, Blosc.BITSHUFFLE)}
BLOSC_3 = {"zarr_format": 3, "compressors": zarr.codecs.BloscCodec(shuffle="bitshuffle", typesize=1)}


def write_zarr(path, calls=CALLS, options=BLOSC_2, dtype="i1", **others):
    """As bio2zarr does with Zarr 3, which leaves out chunks of zeros."""
    calls = calls.reshape(250, 5, -1)
    arrays = {
        "sample_id": np.array([f"s{index:04d}" for index in range(5)], "T"),
        "contig_id": np.array(["1", "2"], "T"),
        "filter_id": np.array(["PASS", "q10"], "T"),
        "variant_contig": np.zeros(250, "i1"),
        "variant_position": POSITION.astype("i4"),
        "variant_allele": np.array([["A", "G", ""]] * 250, "T"),
        "variant_filter": np.array([[True, False]] * 250),
        "call_genotype": calls.astype(dtype),
        "call_genotype_mask": calls < 0,
        "call_genotype_phased": np.ones((250, 5), bool),
    } | others
    group = zarr.open_group(path, mode="w", zarr_format=options["zarr_format"])
    for name, values in arrays.items():
        if values is not None:
            chunks = (
                (50, 3, calls.shape[2])[: values.ndim] if name.startswith("call") else (50, *values.shape[1:])
            )
            own = {key: value for key, value in options.items() if key != "zarr_format"}
            if own.pop("sharded", False):
                own["shards"] = (100, *chunks[1:])
            group.create_array(name, data=values, chunks=chunks, **own)
    return path


@pytest.fixture(autouse=True)
def short_rows(monkeypatch):
    monkeypatch.setattr(zarr_store, "_ROW_RECORDS", 100)
    monkeypatch.setattr(zarr_store, "ROWS_PER_VOLUME", 2)


@pytest.mark.parametrize(
    ("options", "dtype", "in_place"),
    [
        (BLOSC_2, "i1", True),
        (BLOSC_3, "i1", True),
        ({"zarr_format": 2, "compressors": Blosc("lz4", 5, Blosc.SHUFFLE)}, "i1", True),
        (BLOSC_2, "i2", False),
        (BLOSC_2 | {"order": "F"}, "i1", False),
        ({"zarr_format": 3, "sharded": True}, "i1", False),
    ],
)
def test_stores_open_as_they_are(tmp_path, options, dtype, in_place):
    store = write_zarr(tmp_path / "a.vcz", options=options, dtype=dtype)
    expected = content(open_vcf(write_vcf(tmp_path / "a.vcf", POSITION, CALLS), tmp_path / "vcf"))
    assert content(open_vcf(store, tmp_path / "cache")) == expected
    assert any((tmp_path / "cache").rglob("call_genotype")) != in_place
    import_store(survey([str(store)]), str(tmp_path / "b.vcz"), serial_map)
    assert content(open_vcf(tmp_path / "b.vcz", tmp_path / "cache")) == expected


def test_a_haploid_store(tmp_path):
    haploid = np.abs(CALLS[:, :5]) % 2
    calls = read_all(open_vcf(write_zarr(tmp_path / "a.vcz", haploid), tmp_path)).calls
    assert np.array_equal(calls[:, ::2], haploid)
    assert (calls[:, 1::2] == -2).all()


@pytest.mark.parametrize(
    "name",
    [
        "call_genotype/2.1.0",
        "call_genotype_phased/2.1",
        "variant_position/0",
        "variant_allele/4.0",
        "variant_filter/1.0",
    ],
)
@pytest.mark.parametrize("kept_bytes", [None, 0, 20])
def test_a_lost_or_cut_off_chunk_is_an_error(tmp_path, name, kept_bytes):
    store = write_zarr(tmp_path / "a.vcz")
    open_vcf(store, tmp_path)
    if kept_bytes is None:
        (store / name).unlink()
    else:
        (store / name).write_bytes((store / name).read_bytes()[:kept_bytes])
    with pytest.raises(InputError, match=f"{name} is (missing|cut off)"):
        open_vcf(store, tmp_path)


def test_a_chunk_lost_during_a_run_is_an_error(tmp_path):
    store = write_zarr(tmp_path / "a.vcz", options=BLOSC_3)
    genomes = open_vcf(store, tmp_path)
    (store / "call_genotype/c/2/1/0").unlink()
    with pytest.raises(InputError, match="c/2/1/0 is missing"):
        read_all(genomes)


@pytest.mark.parametrize("options", [BLOSC_2, BLOSC_3])
def test_an_unwritten_chunk_needs_proof_that_it_was_empty(tmp_path, options):
    calls = CALLS.copy()
    calls[50:100, 6:] = 0
    counts = (calls > 0).sum(axis=1, keepdims=True)
    proven = write_zarr(tmp_path / "proven.vcz", calls, options, variant_AC=counts)
    assert np.array_equal(read_all(open_vcf(proven, tmp_path)).calls, calls)
    lost_missing_call = calls < 0
    lost_missing_call[60, 7] = True
    for others in (
        {},
        {"variant_AC": counts + (np.arange(250) == 70)[:, None]},
        {"variant_AC": counts, "call_genotype_mask": lost_missing_call.reshape(250, 5, 2)},
    ):
        with pytest.raises(InputError, match=r"is missing\. Zarr leaves out.*may be intact.*Name the VCF"):
            open_vcf(write_zarr(tmp_path / "doubtful.vcz", calls, options, **others), tmp_path)


def test_an_unphased_store_has_no_chunks_of_phase(tmp_path):
    store = write_zarr(tmp_path / "a.vcz", call_genotype_phased=np.zeros((250, 5), bool))
    heterozygous = (CALLS[:, ::2] != CALLS[:, 1::2]) & (CALLS[:, 1::2] != -2)
    assert np.array_equal(read_all(open_vcf(store, tmp_path)).unphased, heterozygous)


@pytest.mark.parametrize(
    ("others", "message"),
    [
        ({"call_genotype": None}, "no genotypes.*does not declare GT"),
        ({"variant_position": POSITION[::-1]}, "not sorted"),
        ({"variant_allele": None}, "lacks the array variant_allele"),
        ({"call_genotype": np.full((250, 5, 2), 5, "i1")}, "has allele 5"),
    ],
)
def test_unusable_stores_are_refused(tmp_path, others, message):
    with pytest.raises(InputError, match=message):
        open_vcf(write_zarr(tmp_path / "a.vcz", **others), tmp_path)


def test_a_plain_folder_is_refused(tmp_path):
    with pytest.raises(InputError, match="write a glob"):
        survey([str(tmp_path)])


@pytest.mark.skipif(not shutil.which("vcf2zarr"), reason="needs bio2zarr")
def test_a_store_from_bio2zarr(tmp_path):
    path = write_vcf(tmp_path / "a.vcf", POSITION, CALLS, length=10**7, ancestral="AG" * 125)
    subprocess.run(["vcf2zarr", "convert", "-Q", "-l", "60", "-w", "2", path, tmp_path / "a.vcz"], check=True)
    assert content(open_vcf(tmp_path / "a.vcz", tmp_path)) == content(open_vcf(path, tmp_path))


@given(
    st.sampled_from(["zstd", "lz4", "zlib"]),
    st.sampled_from([0, 1, 2, 2, 2]),
    st.sampled_from([0, 256, 1000, 4096]),
    st.tuples(st.sampled_from([1, 37, 64, 640, 1001]), st.sampled_from([1, 2, 64, 198, 300])),
    st.sampled_from([0.02, 1]),
    st.integers(0, 2**32),
)
def test_any_rows_of_any_blosc_chunk(codec, shuffle, block_bytes, shape, density, seed):
    rng = np.random.default_rng(seed)
    values = (rng.integers(-2, 127, shape) * (rng.random(shape) < density)).astype(np.int8)
    chunk = Chunk(bytes(Blosc(codec, 3, shuffle, block_bytes).encode(values)), flip=False)
    for share in (0, 0.02, 0.5):
        rows = np.append(np.flatnonzero(rng.random(shape[0] - 1) < share), shape[0] - 1)
        columns = rng.permutation(shape[1])[: shape[1] // 2 + 1]
        out = np.zeros((len(rows), len(columns)), np.int8)
        chunk.copy(rows, np.arange(len(rows)), Columns(shape[1], columns, np.arange(len(columns))), out)
        assert np.array_equal(out, values[rows][:, columns])


def test_the_chunk_reader_agrees_with_zarr(tmp_path, small_pieces):
    rng = np.random.default_rng(0)
    calls, phased = rng.choice([-1, 0, 0, 0, 1, 2], (250, 10)), rng.random((250, 5)) < 0.5
    path = write_vcf(tmp_path / "a.vcf", POSITION, calls, alleles=["AGT"] * 250, phased=phased)
    import_store(survey([path]), str(tmp_path / "a.vcz"), serial_map)
    stored, genomes = zarr.open_group(tmp_path / "a.vcz", mode="r"), open_vcf(tmp_path / "a.vcz", tmp_path)
    samples = np.array([4, 0, 2])
    selection = SampleColumns([genomes.samples[sample] for sample in samples], ())
    for rows in genomes.track("1").rows(0, 10**9):
        records = np.flatnonzero(rng.random(rows.records.stop) < 0.4)
        fetches = plan_fetches(rows, records, np.arange(len(records)))
        for name, phase in [("call_genotype", False), ("call_genotype_phased", True)]:
            expected = stored[name].oindex[64 * rows.row + records, samples].reshape(len(records), -1)
            assert np.array_equal(gather(fetches, len(records), selection, phase), expected ^ phase)


@pytest.mark.parametrize("name", ["call_genotype/0.0.0", "variant_position/0", "tmrca/0.tally"])
def test_a_store_of_version_2_is_checked_and_can_be_imported_afresh(tmp_path, name, monkeypatch):
    monkeypatch.setattr(zarr_store, "_ROW_RECORDS", 1 << 14)
    with tarfile.open(Path(__file__).parents[1] / "released" / "0.1.0.tar.xz") as archive:
        archive.extractall(tmp_path, [own for own in archive if "results" not in own.name], filter="data")
    store, vcf = tmp_path / "genomes.vcz", tmp_path / "1.vcf.gz"
    genomes, expected = (
        open_vcf(store, store.parent / "cache"),
        content(open_vcf(vcf, store.parent / "cache")),
    )
    assert content(genomes) == expected
    assert "repeat `tmrca import`" in genomes.input_summary()["Earlier stores"]
    (store / name).write_bytes((store / name).read_bytes()[:-1] + b"!")
    with pytest.raises(InputError, match=f"{name} is corrupt"):
        open_vcf(store, store.parent / "another")
    import_store(survey([str(vcf)]), str(store), serial_map)
    genomes = open_vcf(store, store.parent / "cache")
    assert content(genomes) == expected
    assert "Earlier stores" not in genomes.input_summary()
    assert not list(store.rglob("*.tally"))


def test_memory_follows_the_samples_asked_for(tmp_path):
    calls = (np.random.default_rng(0).random((200, 20_000)) < 0.1).astype(np.int8)
    genomes = open_vcf(write_vcf(tmp_path / "a.vcf", POSITION[:200], calls), tmp_path)
    genomes.read("1", 0, 10**9, np.array([5000]))
    tracemalloc.start()
    window = genomes.read("1", 0, 10**9, np.array([7, 999]))
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert np.array_equal(window.calls, calls[:, [14, 15, 1998, 1999]])
    assert peak_bytes < calls.nbytes / 8
