"""What FORMAT fields and reference blocks say, read alike from VCF, BCF, VCF Zarr and our own stores."""

import shutil
import subprocess

import numpy as np
import pytest
import zarr

from tests.genotypes.toys import content, read_all, to_bcf
from tests.support.vcf import open_vcf, uncovered, write_lines
from tmrca_dask.core.errors import InputError
from tmrca_dask.core.tasks import serial_map
from tmrca_dask.genotypes.sources import import_store, survey

BOTH = np.arange(2)
FORMATS = "DP:1:Integer MIN_DP:1:Integer AD:R:Integer FT:1:String LEN:1:Integer DS:1:Float GQ:1:Integer"


def declarations(phase_set_type="Integer"):
    formats = [field.split(":") for field in f"{FORMATS} PS:1:{phase_set_type}".split()]
    return [
        *(f'##FORMAT=<ID={key},Number={count},Type={kind},Description="">' for key, count, kind in formats),
        '##INFO=<ID=END,Number=1,Type=Integer,Description="">',
        '##INFO=<ID=SVTYPE,Number=1,Type=String,Description="">',
    ]


def write(folder, records, **options):
    """From records typed as `POS REF ALT INFO FORMAT CALLS...`."""
    words = [record.split() for record in records]
    lines = ["\t".join(["1", at, ".", ref, alt, ".", ".", *rest]) for at, ref, alt, *rest in words]
    samples = [f"s{index}" for index in range(len(words[0]) - 5)]
    return write_lines(folder / "a.vcf", lines, samples, lengths={"1": 10**7}, header=declarations(**options))


@pytest.fixture
def in_every_format(tmp_path):
    def make(*records, **options):
        path = write(tmp_path, records, **options)
        genomes = open_vcf(path, tmp_path / "cache")
        import_store(survey([path]), str(tmp_path / "a.vcz"), serial_map)
        for other in (to_bcf(path), tmp_path / "a.vcz"):
            assert content(open_vcf(other, tmp_path / "cache")) == content(genomes)
        return genomes

    return make


DISCREDITED = {
    "GT:DP 0/0:0 0/0:10": [-1, -1, 0, 0],
    "GT:GQ:DP 0/0:3:0 0:0:.": [-1, -1, 0, -2],
    "GT:AD 0/0:0,0 0/0:0,3": [-1, -1, 0, 0],
    "GT:AD:DP 0/0:0,0:. 0/0:0,0:4": [-1, -1, 0, 0],
    "GT:DP:DS 0/0:0:0.1 0/1:0:0.9": [0, 0, 0, 1],
    "GT:DP 0|0:0 0|1:0": [0, 0, 0, 1],
    "GT:FT 0/1:LowGQ 1/1:PASS": [-1, -1, 1, 1],
    "GT:FT 0/0:. 1/1:LowDP;LowGQ": [0, 0, -1, -1],
    "GT:GQ:FT 0/1:9:pass 0/1": [0, 1, 0, 1],
}
WITH_FIELDS = [f"{10 * (row + 1)} A G . {calls}" for row, calls in enumerate(DISCREDITED)]


def test_calls_with_no_reads_or_a_failed_filter_are_missing(in_every_format):
    genomes = in_every_format(*WITH_FIELDS)
    assert read_all(genomes).calls.tolist() == list(DISCREDITED.values())
    assert genomes.input_summary()["Calls"] == "taken as missing: 4 with no reads, 2 that fail FORMAT/FT"


@pytest.mark.parametrize("separator", "/|")
@pytest.mark.parametrize("imputed", [False, True])
def test_calls_with_no_reads_are_kept_if_they_vary_as_others_do(tmp_path, imputed, separator):
    rng = np.random.default_rng(0)
    calls, unread = (rng.random((200, 8, 2)) < 0.2).astype(int), rng.random((200, 8)) < 0.3
    written = np.where(unread[..., None] & (not imputed), 0, calls)
    records = [
        f"{site + 1}00 A G . GT:DP "
        + " ".join(f"{a}{separator}{b}:{0 if none else 9}" for (a, b), none in zip(*row, strict=True))
        for site, row in enumerate(zip(written, unread, strict=True))
    ]
    found = read_all(open_vcf(write(tmp_path, records), tmp_path)).calls.reshape(calls.shape)
    assert np.array_equal(found, np.where(unread[..., None] & (not imputed), -1, calls))


@pytest.mark.parametrize(
    ("records", "called"),
    [
        (["1 A <*> END=100 GT:GQ:MIN_DP 0/0:50:30", "101 A <*> END=200 GT:GQ:MIN_DP 0/0:1:0"], [(0, 100)]),
        (["1 A <*> END=100 GT:DP:MIN_DP 0|0:3:0", "101 A . END=200 GT:DP:FT 0/0:9:PASS"], [(100, 200)]),
        (
            ["1 A <*> . GT:LEN 0/0:50", "51 A G,<*> . GT 0/1", "150 A <*> . GT:LEN 0/0:51"],
            [(0, 51), (149, 200)],
        ),
        ([f"{at} A . . GT:DP 0/0:{at // 4}" for at in range(1, 9)], [(3, 8)]),
    ],
)
def test_bases_that_were_not_read_are_not_called(in_every_format, records, called):
    assert list(read_all(in_every_format(*records)).called[0]) == called


OWN_BLOCKS = [
    "1 A <*> . GT:LEN 0/0:100 0/0:40",
    "41 A G,<*> . GT . 0/1",
    "42 A <*> . GT:LEN . 0/0:200",
    "150 A T,<*> . GT 1/1 .",
    "300 A C,<*> . GT:LEN 0/1 0/0:10",
    "400 A C,<*> . GT . 1/1",
]


def test_each_sample_may_have_blocks_of_its_own(in_every_format):
    window = read_all(in_every_format(*OWN_BLOCKS))
    assert [list(bases) for bases in window.called] == [
        [(0, 100), (149, 150), (299, 300)],
        [(0, 241), (299, 309), (399, 400)],
    ]
    assert window.calls.tolist() == [[0, 0, 0, 1], [1, 1, 0, 0], [0, 1, 0, 0], [-1, -1, 1, 1]]


@pytest.mark.parametrize("info", ["SVTYPE=DEL;END={}", "END={}"])
@pytest.mark.parametrize("others", ["G", "."])
def test_deletions_that_lost_their_alt_are_not_reference_blocks(tmp_path, info, others):
    records = [
        f"{at} A {others if at % 700 else 'G'} . GT 0|0"
        if at % 9000
        else f"{at} A . {info.format(at + 30_000)} GT 0|0"
        for at in range(100, 50_000, 100)
    ]
    genomes = open_vcf(write(tmp_path, records), tmp_path)
    assert read_all(genomes).called is None
    assert not len(uncovered(genomes, "1", 100, 49_000))


def gvcf(end_moved_bp, island_bp=999):
    for at in range(100_000, 160_000, 1000):
        yield f"{at - island_bp // 2} A <NON_REF> END={at - 1 + end_moved_bp} GT 0/0"
        yield f"{at} A G,<NON_REF> . GT 0/1"
        yield f"{at + 1} A <NON_REF> END={at + island_bp // 2 + end_moved_bp} GT 0/0"


def test_a_gvcf_of_islands_is_still_one(tmp_path):
    assert read_all(open_vcf(write(tmp_path, list(gvcf(0, 101))), tmp_path)).called[0].total_bp == 60 * 101


@pytest.mark.parametrize("end_moved_bp", [-49_000, -100, 7, 49_321])
def test_a_lifted_gvcf_is_refused(tmp_path, end_moved_bp):
    with pytest.raises(InputError, match="liftover moves POS"):
        open_vcf(write(tmp_path, list(gvcf(end_moved_bp))), tmp_path)


PHASE_SETS = [
    "10 A G . GT:PS 0|1:{0} 1|1:{0}",
    "20 A G . GT:PS 1|0:{0} 0/1:{0}",
    "30 A G . GT 1|0 0|1",
    "40 A G . GT:PS 0|0:. 0|1:{1}",
    "40 A T . GT:PS 0|1:{1} 0|0",
    "50 A AT . GT:PS 0|1:{1} 0|0:.",
]


@pytest.mark.parametrize(("kind", "names"), [("Integer", (10, 40)), ("String", ("PATMAT", "block_40"))])
def test_phase_sets(in_every_format, tmp_path, kind, names):
    genomes = in_every_format(*(record.format(*names) for record in PHASE_SETS), phase_set_type=kind)
    found = read_all(genomes).phase_set
    first, second = found[0, 0], found[3, 0]
    assert len({0, first, second}) == 3
    assert found.tolist() == [[first, 0], [first, 0], [0, 0], [second, second]]
    assert genomes.read("1", 0, 50, np.array([1, 0, 1])).phase_set[0].tolist() == [0, first, 0]
    assert genomes.phase_sets("1", 50, np.array([1, 0])).tolist() == [0, second]
    assert read_all(open_vcf(tmp_path / "a.vcf", tmp_path / "cache", phased=True)).phase_set is None
    assert zarr.open_array(tmp_path / "a.vcz" / "call_PS")[0].tolist() == [first, -1]


def test_phase_sets_count_in_the_fingerprint(opened):
    prints = {opened(f"5 A G 0|1{own} FORMAT=GT:PS").fingerprint("1", 0, 9) for own in (":5", ":6", ":.")}
    assert len(prints) == 3
    assert opened("5 A G 0|1").fingerprint("1", 0, 9) in prints


def test_a_polyploid_matters_only_if_it_is_read(in_every_format):
    genomes = in_every_format("5 A G . GT 0|1 ./././. 0/0/1/1", "9 A G . GT 1|1 0|1 0/0/0/1")
    assert genomes.read("1", 0, 9, BOTH).calls.tolist() == [[0, 1, -1, -1], [1, 1, 0, 1]]
    assert list(genomes.polyploids) == ["s2"]
    assert genomes.input_summary()["Polyploids"].endswith("no job can use s2")
    with pytest.raises(InputError, match="at 1:5 that gives s2 more than two alleles"):
        genomes.read("1", 0, 9, np.arange(3))


def test_allele_numbers_over_126_are_counted(in_every_format, tmp_path):
    repeats = ",".join("A" + "T" * length for length in range(1, 200))
    genomes = in_every_format(f"5 A {repeats} . GT 126|127 199|0")
    assert genomes.carriers("1", 5, "A" + "T" * 126, BOTH).tolist() == [1, -1, -1, 0]
    reported = import_store(survey([str(tmp_path / "a.vcf")]), str(tmp_path / "a.vcz"), serial_map)
    assert reported["Calls"] == genomes.input_summary()["Calls"]
    assert reported["Calls"] == "taken as missing: 2 of an allele numbered over 126"


@pytest.mark.skipif(not shutil.which("vcf2zarr"), reason="needs bio2zarr")
def test_the_fields_of_a_store_from_bio2zarr(tmp_path):
    later = [f"1{record.format(10, 40)}" for record in PHASE_SETS] + [
        "900 A . SVTYPE=DEL;END=9000 GT 0/0 0/0"
    ]
    path = write(tmp_path, WITH_FIELDS + later)
    subprocess.run(["vcf2zarr", "convert", "-Q", path, tmp_path / "a.vcz"], check=True)
    assert content(open_vcf(tmp_path / "a.vcz", tmp_path)) == content(open_vcf(path, tmp_path))
