"""Files as they are saved, and as they are damaged."""

import gzip
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import zarr
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.genotypes.toys import content, random_calls, read_all, to_bcf
from tests.support.vcf import bgzip, open_vcf, vcf_lines, write_lines, write_vcf
from tmrca_dask.core.errors import InputError
from tmrca_dask.core.tasks import serial_map
from tmrca_dask.genotypes.parse.records import Address
from tmrca_dask.genotypes.parse.stream import Stream
from tmrca_dask.genotypes.sources import Needs, import_store, survey

DECLARATIONS = [
    '##FILTER=<ID=q10,Description="Low, ID=x">',
    '##INFO=<ID=END,Number=1,Type=Integer,Description="End">',
    '##FORMAT=<ID=DP,Number=1,Type=Integer,Description="Depth">',
]


@pytest.fixture
def clean(tmp_path):
    return Path(write_vcf(tmp_path / "clean.vcf", *random_calls(), length=5_000_000))


def without(text, start):
    return b"".join(line for line in text.splitlines(keepends=True) if not line.startswith(start))


SAVED = {
    "gzip": gzip.compress,
    "gzip in members": lambda text: gzip.compress(text[:999]) + gzip.compress(text[999:]),
    "bgzip": lambda text: bgzip(text, 1500),
    "bgzip files joined": lambda text: bgzip(text[:9999], 700) + bgzip(text[9999:], 700),
    "windows": lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"),
    "no last newline": bytes.rstrip,
    "blank lines and trailing tabs": lambda text: text.replace(b"1\n", b"1\t\n\n"),
    "no contig or GT line": lambda text: without(text, (b"##contig", b"##FORMAT")),
    "column line alone": lambda text: without(text, b"##"),
    "latin-1 header": lambda text: text.replace(b"Genotype", b"G\xe9notype"),
    "chr prefix": lambda text: text.replace(b"\n1\t", b"\nchr1\t"),
    "lower case": lambda text: text.replace(b"\tA\tG\t", b"\ta\tg\t"),
    "more fields": lambda text: text.replace(b"\tGT\t", b"\tGT:DP\t").replace(b"|1\t", b"|1:30\t"),
}


@pytest.mark.parametrize("saved", SAVED)
def test_every_way_of_saving_gives_the_same_genomes(tmp_path, clean, saved, small_pieces):
    (tmp_path / "saved").write_bytes(SAVED[saved](clean.read_bytes()))
    genomes = open_vcf(tmp_path / "saved", tmp_path / "cache")
    assert content(genomes) == content(open_vcf(clean, tmp_path / "cache"))
    assert np.array_equal(read_all(genomes).calls, random_calls()[1])


@pytest.mark.parametrize("mode", ["wb", "wbu"])
def test_bcf_gives_the_same_genomes(tmp_path, clean, mode, small_pieces):
    assert content(open_vcf(to_bcf(clean, mode), tmp_path)) == content(open_vcf(clean, tmp_path))


def test_bcf_reference_blocks(tmp_path):
    lines = [
        "1\t1\t.\tA\t<*>\t.\t.\tEND=500\tGT:DP\t0/0:0\t0/0:300",
        "1\t501\t.\tA\tC\t.\t.\t.\tGT:DP\t0/0:3\t1:4",
    ]
    path = write_lines(tmp_path / "a.vcf", lines, ["a", "b"], lengths={"1": 999}, header=DECLARATIONS)
    genomes = open_vcf(to_bcf(path), tmp_path)
    assert content(genomes) == content(open_vcf(path, tmp_path))
    assert [list(bases) for bases in read_all(genomes).called] == [[(500, 501)], [(0, 501)]]


def test_a_stale_index_is_harmless_and_may_match_the_glob(tmp_path, clean, small_pieces):
    (tmp_path / "a.vcf.gz").write_bytes(bgzip(clean.read_bytes(), 1500))
    (tmp_path / "a.vcf.gz.tbi").write_bytes(b"of another file")
    genomes = open_vcf(tmp_path / "a.vcf.gz*", tmp_path / "cache", Needs([("chr1", 500_000, 900_000)]))
    position, calls = random_calls()
    inside = (position > 500_000) & (position <= 900_000)
    assert np.array_equal(genomes.read("1", 500_000, 900_000, np.arange(7)).calls, calls[inside])


def test_samples_go_by_name_across_files(tmp_path):
    write_vcf(tmp_path / "chr10.vcf", [5], [[0, 1, 1, 1]], samples=["b", "a"], contig="chr10")
    write_vcf(tmp_path / "chr2.vcf.gz", [5], [[0, 1, 1, 1]], samples=["a", "b"], contig="2", length=50)
    write_vcf(tmp_path / "chr2b.vcf", [9], [[0, 0, 1, 0]], samples=["b", "a"], contig="chr2")
    write_vcf(tmp_path / "chrY.vcf", [5], [[1, -2]], samples=["b"], contig="Y")
    import_store(survey([str(tmp_path / "chr*")]), str(tmp_path / "all.vcz"), serial_map)
    for source in ("chr*", "all.vcz"):
        genomes = open_vcf(tmp_path / source, tmp_path / "cache")
        assert (genomes.samples, genomes.contigs) == (("a", "b"), {"2": 50, "chr10": None, "Y": None})
        assert read_all(genomes, "10").calls.tolist() == [[1, 1, 0, 1]]
        assert read_all(genomes, "2").calls.tolist() == [[0, 1, 1, 1], [1, 0, 0, 0]]
        assert read_all(genomes, "Y").calls.tolist() == [[-1, -1, 1, -2]]
        assert genomes.read("2", 0, 6, np.array([1, 0, 1])).calls.tolist() == [[1, 1, 0, 1, 1, 1]]


@pytest.mark.parametrize("samples", [("a", "a"), ("ab", "cd"), ("ab", "c")])
def test_files_that_overlap_are_refused_unless_each_is_another_genome(tmp_path, samples):
    paths = [
        write_vcf(tmp_path / f"{name}.vcf", [5, 9], [[0, 1] * len(own)] * 2, samples=list(own))
        for name, own in zip("ab", samples, strict=True)
    ]
    with pytest.raises(InputError, match=r"a.vcf and .*b.vcf overlap at 1:5.*a name of its own"):
        open_vcf(paths, tmp_path)


def swapped(text, first, second):
    lines = text.splitlines(keepends=True)
    lines[first], lines[second] = lines[second], lines[first]
    return b"".join(lines)


def last_line(text, old, new):
    head, line = text.rstrip().rsplit(b"\n", 1)
    return head + b"\n" + line.replace(old, new, 1) + b"\n"


DAMAGED = {
    "neighbours swapped": (lambda text: swapped(text, 700, 701), r"not sorted: 1:\d+ comes after 1:\d+"),
    "halves swapped": (lambda text: bgzip(swapped(text, 100, 800), 1500), "not sorted"),
    "contig returns": (
        lambda text: text.replace(b"\n1\t", b"\n2\t", 9).replace(b"\n2\t", b"\n1\t", 1),
        "not sorted",
    ),
    "text cut in a line": (lambda text: text[:-15], "cut off in its last record"),
    "text cut in a call": (lambda text: text[:-3], "cut off in its last record"),
    "text cut in the header": (lambda text: text[:50], "cut off in its header"),
    "gzip cut": (lambda text: gzip.compress(text)[:-40], "cut off"),
    "gzip altered": (lambda text: gzip.compress(text)[:-8] + bytes(8), "damaged"),
    "bgzip cut in a block": (lambda text: bgzip(text)[:-40], "cut off"),
    "bgzip cut between blocks": (lambda text: bgzip(text)[:-28], "cut off"),
    "bgzip altered": (lambda text: bgzip(text, 1500)[:5000] + bytes(9) + bgzip(text, 1500)[5009:], "damaged"),
    "empty": (lambda text: b"", "is empty"),
    "no records": (lambda text: without(text, b"1"), "no records"),
    "no column line": (lambda text: without(text, b"#CHROM"), "no #CHROM line"),
    "web page": (lambda text: b"<html>Not found</html>", "not a VCF"),
    "zip": (lambda text: b"PK\x03\x04" + text, "zip archive"),
    "compressed twice": (lambda text: gzip.compress(bgzip(text)), "twice"),
    "utf-16": (lambda text: text.decode().encode("utf-16"), "UTF-16"),
    "spaces": (lambda text: text.replace(b"\t", b" "), "no tabs"),
    "two files joined": (lambda text: text + text, "second header"),
    "a name twice": (lambda text: text.replace(b"s0001", b"s0000"), "2 samples named 's0000'"),
    "a call too few": (lambda text: last_line(text, b"\t0|0", b""), r"at 1:\d+ that has too few columns"),
    "a call too many": (lambda text: last_line(text, b"GT", b"GT\t0|0"), "more columns"),
    "bases for numbers": (lambda text: last_line(text, b"0|0", b"A|A"), "genotype for s000"),
    "an unlisted allele": (lambda text: last_line(text, b"0|0", b"0|2"), "has allele 2"),
    "an empty REF": (lambda text: last_line(text, b"\tA\tG", b"\t\t0"), r"at 1:\d+ whose REF is empty.*SLiM"),
    "a position from R": (
        lambda text: text + b"1\t4e+06" + text[text.rindex(b"\t.\tA") :],
        "4e.06.*whole number",
    ),
    "past the contig's end": (lambda text: text.replace(b"5000000", b"500000"), "past the end"),
}


@pytest.mark.parametrize("damage", DAMAGED)
def test_damage_is_refused_and_leaves_no_store(tmp_path, clean, damage, small_pieces):
    change, message = DAMAGED[damage]
    (tmp_path / "bad.vcf").write_bytes(change(clean.read_bytes()))
    with pytest.raises(InputError, match=f"bad.vcf.*{message}"):
        open_vcf(tmp_path / "bad.vcf", tmp_path / "cache")
    with pytest.raises(InputError, match=message):
        import_store(survey([str(tmp_path / "bad.vcf")]), str(tmp_path / "bad.vcz"), serial_map)
    assert not (tmp_path / "bad.vcz" / ".zgroup").exists()


def test_disorder_outside_the_region_is_refused(tmp_path, clean, small_pieces):
    (tmp_path / "bad.vcf").write_bytes(swapped(clean.read_bytes(), 700, 701))
    with pytest.raises(InputError, match="not sorted"):
        open_vcf(tmp_path / "bad.vcf", tmp_path, Needs([("1", 0, 1000)]))


@pytest.mark.parametrize("mode", ["wb", "wbu"])
def test_a_cut_off_bcf_is_refused(tmp_path, clean, mode):
    path = to_bcf(clean, mode)
    path.write_bytes(path.read_bytes()[:-35])
    with pytest.raises(InputError, match="cut off"):
        open_vcf(path, tmp_path)


def test_records_are_counted_roughly_before_import(tmp_path):
    path = Path(write_vcf(tmp_path / "a.vcf", *random_calls(12_000, 60)))
    (tmp_path / "a.gz").write_bytes(gzip.compress(path.read_bytes(), 1))
    (tmp_path / "a.bgz").write_bytes(bgzip(path.read_bytes()))
    import_store(survey([str(path)]), str(tmp_path / "a.vcz"), serial_map)
    for name in (path, to_bcf(path), "a.gz", "a.bgz", "a.vcz"):
        assert survey([str(tmp_path / name)]).record_count == pytest.approx(12_000, rel=0.1)


def test_lengths_that_only_stand_in_are_dropped(tmp_path):
    lines = list(vcf_lines([5], [[0, 1]]))
    plink = write_lines(tmp_path / "a.vcf", lines, ["a"], lengths={"1": 6}, header=["##source=PLINKv1.90"])
    unknown = write_lines(tmp_path / "b.vcf", lines, ["a"], lengths={"1": 2**31 - 1})
    assert survey([plink]).contigs == survey([unknown]).contigs == {"1": None}


def test_builds_that_files_give_away(tmp_path):
    def lactase(name, position, length):
        return write_vcf(
            tmp_path / name, [position], [[0, 1]], contig="chr2", length=length, ids=["rs4988235"]
        )

    old, lifted = (
        lactase("old.vcf", 136_608_646, 243_199_373),
        lactase("lifted.vcf", 135_851_076, 243_199_373),
    )
    new = write_vcf(tmp_path / "new.vcf", [5], [[0, 1]], contig="chr21", length=46_709_983)
    assert survey([old], build="hg19").build == "GRCh37"
    assert (survey([lifted]).build, survey([lifted]).contigs) == ("GRCh38", {"chr2": 242_193_529})
    with pytest.raises(InputError, match=r"new.vcf: its header gives contig chr21.*GRCh38.*build: GRCh37"):
        survey([new], build="GRCh37")
    with pytest.raises(InputError, match="files of one build"):
        survey([old, new])
    with pytest.raises(InputError, match="rs4988235 is at chr2:135851076, as in GRCh38"):
        open_vcf(to_bcf(lifted), tmp_path)
    with pytest.raises(InputError, match="past the end"):
        open_vcf(write_vcf(tmp_path / "a.vcf", [48_000_000], [[0, 1]], contig="21"), tmp_path, build="hg38")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from([bytes, gzip.compress, lambda data: bgzip(data, 50)]), st.integers(1, 300), st.data())
def test_reading_resumes_at_any_address(tmp_path, compress, size, data):
    text, path = bytes(range(250)) * 4, tmp_path / "stream"
    path.write_bytes(compress(text))
    stream = Stream.open(str(path), {"size": path.stat().st_size})
    addresses = [
        Address(slab.address.offset, slab.address.skip + at)
        for slab in stream.slabs(Address(0, 0), size=size)
        for at in range(sum(map(len, slab.pieces)))
    ]
    first, last = sorted(data.draw(st.tuples(st.integers(0, 999), st.integers(0, 999))))
    stop = addresses[last] if stream.compression != "gzip" else None
    slabs = stream.slabs(addresses[first], stop, size=data.draw(st.integers(1, 300)))
    assert b"".join(piece for slab in slabs for piece in slab.pieces) == text[first : last if stop else None]


@st.composite
def tables(draw):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))
    sites, samples = draw(st.integers(1, 200)), draw(st.integers(1, 9))
    pool = ["C", "G", "T", "AT", "<DEL>", "*", *("A" * length for length in range(2, 9))]
    alleles = [["A", *rng.permutation(pool)[: rng.choice([0, 1, 1, 1, 2, 12])]] for _ in range(sites)]
    calls = rng.integers(-draw(st.integers(0, 1)), [[len(row)] for row in alleles], (sites, 2 * samples))
    calls[:, 1::2][rng.random((sites, samples)) < draw(st.sampled_from([0, 0.3, 1]))] = -2
    calls[0, 0] = 0
    fields = {
        "alleles": alleles,
        "phased": rng.random((sites, samples)) < draw(st.sampled_from([0, 0.5, 1])),
        "ids": [rng.choice([".", f"rs{site}", f"é{site};b"]) for site in range(sites)],
    }
    return np.cumsum(rng.integers(2, 9000, sites)), calls, fields


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(tables(), st.sampled_from(["vcf", "vcf.gz", "bcf"]))
def test_vcf_to_zarr_round_trip(tmp_path_factory, small_pieces, table, suffix):
    folder, (position, calls, fields) = tmp_path_factory.mktemp("round"), table
    path = write_vcf(folder / f"a.{suffix.replace('bcf', 'vcf')}", position, calls, **fields)
    import_store(survey([str(to_bcf(path)) if suffix == "bcf" else path]), str(folder / "a.vcz"), serial_map)
    store = zarr.open_group(folder / "a.vcz", mode="r")
    assert np.array_equal(store["variant_position"][:], position)
    assert store["variant_id"][:].tolist() == fields["ids"]
    assert [list(filter(None, row)) for row in store["variant_allele"][:].tolist()] == fields["alleles"]
    assert np.array_equal(store["call_genotype"][:].reshape(calls.shape), calls)
    assert np.array_equal(store["call_genotype_mask"][:].reshape(calls.shape), calls < 0)
    diploid = calls[:, 1::2] != -2
    assert np.array_equal(store["call_genotype_phased"][:][diploid], fields["phased"][diploid])

    genomes = open_vcf(folder / "a.vcz", folder / "cache")
    assert content(genomes) == content(open_vcf(path, folder / "cache"))
    window = read_all(genomes)
    snps = [site for site, alleles in enumerate(fields["alleles"]) if {"C", "G", "T"} & set(alleles)]
    assert window.position.tolist() == position[snps].tolist()
    for row, site in enumerate(snps):
        alleles = [allele if len(allele) == 1 else "A" for allele in fields["alleles"][site]]
        letters = [alleles[code] if code >= 0 else "*" for code in calls[site]]
        assert [
            window.bases[row, code].decode() if code >= 0 else "*" for code in window.calls[row]
        ] == letters


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.booleans(), st.data())
def test_altered_bytes_give_genomes_or_a_refusal(tmp_path_factory, binary, data):
    folder = tmp_path_factory.mktemp("altered")
    path = Path(write_vcf(folder / "a.vcf", *random_calls(4, 2), ancestral="AGAG"))
    path = to_bcf(path, "wbu") if binary else path
    text = bytearray(path.read_bytes())
    for _ in range(3):
        text[-data.draw(st.integers(1, 220))] = data.draw(st.sampled_from(b"\0\t\n\x7f\x80\xf7\xff./:,|9"))
    path.write_bytes(text)
    try:
        genomes = open_vcf(path, folder)
    except InputError as error:
        refusal = str(error)
    else:
        refusal = path.name
        assert all(read_all(genomes, contig).calls.max(initial=0) <= 3 for contig in genomes.contigs)
    assert path.name in refusal


@pytest.mark.skipif(not shutil.which("vcztools"), reason="needs vcztools")
def test_vcztools_reads_our_stores(tmp_path, small_pieces):
    position, calls = random_calls(200)
    calls[5, :4] = -1, -1, 1, -2
    lines = [*vcf_lines(position, calls), *vcf_lines(position, calls, contig="2", ancestral="G" * 200)]
    path = write_lines(tmp_path / "a.vcf", lines, list("gfedcba"))
    import_store(survey([path]), str(tmp_path / "a.vcz"), serial_map)
    region = f"2:{position[3]}-{position[150]}"
    for options, expected in [([], lines), (["-r", region], lines[203:351])]:
        command = ["vcztools", "view", "-H", *options, tmp_path / "a.vcz"]
        assert (
            subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
            == expected
        )
