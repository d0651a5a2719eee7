import contextlib
import pickle

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.saving import headers, scraps, styles, write
from tmrca_dask.core.errors import InputError
from tmrca_dask.inputs import masks
from tmrca_dask.inputs.masks import read_bed, read_mask

GENOMES = headers({"1": 1000, "2": 1000, "X": 1000}, samples=("a", "b", "c"))
rows = st.lists(
    st.tuples(st.sampled_from(["2", "chr2", "1"]), st.integers(0, 80), st.integers(1, 20)),
    min_size=1,
    max_size=9,
).map(lambda drawn: [(contig, start, start + length) for contig, start, length in drawn])


def bases(ranges):
    return {base for start, end in ranges for base in range(start, end)}


@settings(max_examples=80)
@given(rows, rows, styles, st.booleans(), st.booleans())
def test_any_bed_saved_any_way_gives_its_bases(folder, include, exclude, style, header, extra):
    include = [*include, ("2", 500, 501)]
    urls = [
        style.save(
            folder / name,
            [("chrom", "start", "end")] * header + [(*row, *("x", 0.5) * extra) for row in listed],
        )
        for name, listed in (("in.bed", include), ("out.bed", exclude))
    ]
    kept, dropped = (bases(row[1:] for row in listed if row[0] != "1") for listed in (include, exclude))
    assert bases(read_mask(urls[:1], urls[1:], GENOMES).callable("2", 0, 1000)) == kept - dropped


@settings(max_examples=150)
@given(scraps)
def test_any_text_gives_ranges_or_a_message(folder, text):
    with contextlib.suppress(InputError):
        bed = read_bed(write(folder / "a.bed", text))
        assert ((bed.starts >= 0) & (bed.starts <= bed.ends)).all()


def test_track_lines_names_with_spaces_and_rows_as_they_came(tmp_path):
    text = 'browser position chr2:1-9\ntrack name="my mask"\n#c\n'
    text += "chr2\t50\t60\tgene one\t1.5\n23\t0\t9\t\t2\nchr2\t5\t55\tb\t3\n"
    bed = read_bed(write(tmp_path / "a.bed", text))
    assert (bed.starts.tolist(), bed.rows["chr2"].tolist()) == ([50, 0, 5], [0, 2])
    assert (bed.table.texts(3), bed.table.numbers(4).tolist()) == (["gene one", "", "b"], [1.5, 2, 3])
    mask = read_mask([bed.table.url], [], GENOMES)
    assert [list(mask.callable(contig, 0, 1000)) for contig in ("1", "2", "X")] == [[], [(5, 60)], [(0, 9)]]
    assert mask.input_summary()["Mask"].startswith("includes a.bed; 3.2% of the 2,000 bases")


def test_hg19s_longer_mitochondrion_is_no_other_build(tmp_path):
    assert read_mask([write(tmp_path / "a.bed", "chrM 0 16571")], [], headers({"MT": 16569})).given


def test_without_include_all_else_is_callable(tmp_path):
    assert list(read_mask([], [], GENOMES).callable("2", 3, 9)) == [(3, 9)]
    mask = read_mask([], [write(tmp_path / "a.bed", "2 0 1000\n1 5 6")], GENOMES)
    assert [list(mask.callable(contig, 0, 9)) for contig in ("1", "2", "X")] == [
        [(0, 5), (6, 9)],
        [],
        [(0, 9)],
    ]


def test_a_globs_files_add_up_and_a_lists_entries_must_all_agree(tmp_path):
    for name, text in (
        ("p1", "1 0 50"),
        ("p2", "2 0 50"),
        ("p3", "2 70 80"),
        ("q", "2 40 75"),
        ("r", "9 0 5"),
    ):
        write(tmp_path / f"{name}.bed", text)
    mask = read_mask([str(tmp_path / name) for name in ("p*.bed", "q.bed", "r.bed")], [], GENOMES)
    assert [list(mask.callable(contig, 0, 99)) for contig in "12"] == [[(0, 50)], [(40, 50), (70, 75)]]


def test_a_bed_that_lists_every_base_with_its_state(tmp_path):
    url = write(tmp_path / "a.bed", "2\t0\t10\tREF_N\n2\t10\t30\tCALLABLE\n2\t30\t99\tLOW_COVERAGE\n")
    for mask in (read_mask([url], [], GENOMES), read_mask([], [url], GENOMES)):
        assert list(mask.callable("2", 0, 99)) == [(10, 30)]


def test_each_genome_has_its_own_mask(tmp_path, monkeypatch):
    monkeypatch.setattr(masks, "_CACHE_BYTES", 0)
    write(tmp_path / "a.bed", "2 0 50")
    write(tmp_path / "b.bed", "2 30 90\n1 0 5")
    mask = read_mask([str(tmp_path / "{sample}.bed")], [write(tmp_path / "gaps.txt", "2 40 45")], GENOMES)
    for copy in (mask, pickle.loads(pickle.dumps(mask))):
        assert list(copy.callable("2", 0, 99, "a")) == [(0, 40), (45, 50)]
        assert list(copy.callable("2", 0, 99, "b")) == [(30, 40), (45, 90)]
        assert list(copy.callable("1", 0, 99, "a")) == []
    with pytest.raises(InputError, match=r"c\.bed: no such file"):
        mask.callable("2", 0, 99, "c")
    for name in ("../a", "*"):
        with pytest.raises(InputError, match="cannot stand for"):
            mask.callable("2", 0, 99, name)


def test_a_glob_does_not_borrow_the_mask_of_a_longer_name(tmp_path):
    write(tmp_path / "s1_chr2.bed", "2 0 10")
    write(tmp_path / "s10_chr2.bed", "2 50 60")
    mask = read_mask([str(tmp_path / "{sample}*.bed")], [], headers(samples=["s", "s1", "s10"]))
    assert [list(mask.callable("2", 0, 99, name)) for name in ("s1", "s10")] == [[(0, 10)], [(50, 60)]]
    with pytest.raises(InputError, match="only the files of other samples"):
        mask.callable("2", 0, 99, "s")


def test_a_whole_genomes_mask_with_other_names_is_refused_beside_a_good_one(tmp_path):
    urls = [write(tmp_path / "a.bed", "2 0 10"), write(tmp_path / "b.bed", "NC_1 0 5\nNC_2 0 5")]
    with pytest.raises(InputError, match=r"b\.bed: it names none"):
        read_mask([], urls, GENOMES)


@pytest.mark.parametrize(
    ("include", "exclude", "message"),
    [
        ("2 5 5", None, "leaves no base"),
        ("2 5 50", "2 0 60", "leaves no base"),
        (None, "1 0 1000\n2 0 1000\nX 0 1000", "leaves no base"),
        (
            "NC_000002.11 5 50",
            None,
            "names none of the genomes' contigs: it has NC_000002.11, and they have 1, 2, X",
        ),
        (None, "7 5 50", "names none"),
        ("2 0 9\n2 900 1001", None, "line 2: position 1,001 lies past the end"),
        ("2 0 9\n2 90 80", None, "line 2: the end, 80, comes before"),
        ("2 15\n2 19", None, "three columns"),
        (">2\nNNPPP", None, "FASTA"),
    ],
)
def test_faulty_masks_are_refused(tmp_path, include, exclude, message):
    urls = [[write(tmp_path / name, text)] if text else [] for name, text in (("a", include), ("b", exclude))]
    with pytest.raises(InputError, match=message):
        read_mask(*urls, GENOMES)


def test_public_masks(real_data, tmp_path):
    for name, contig in (
        ("1kg_pilot_mask_chr*.b37.bed.gz", "X"),
        ("chr21_NA12878_Platinum_confident.hg19.bed.gz", "21"),
    ):
        mask = read_mask([str(real_data / name)], [], headers(build="GRCh37"))
        bed = read_bed(str(real_data / name.replace("*", contig)))
        assert mask.callable(contig, 0, 10**9).total_bp == (bed.ends - bed.starts).sum()
    (tmp_path / "mask").symlink_to(real_data / "1kg_pilot_mask_chr2.b37.bed.gz")
    with pytest.raises(InputError, match="past the end of contig chr2"):
        read_mask([str(tmp_path / "mask")], [], headers(build="GRCh38"))


def test_points_between_thousands_are_never_taken_for_decimals(tmp_path):
    rows = "2\t1.000\t20.000\n2\t50.000\t{}\n"
    assert read_bed(write(tmp_path / "a.bed", rows.format("1.500.000"))).starts.tolist() == [1000, 50_000]
    with pytest.raises(InputError, match=r"line 1: .*'1\.000'.*with no point"):
        read_bed(write(tmp_path / "b.bed", rows.format("90.000")))
    assert read_bed(write(tmp_path / "c.bed", "2 1.000 2000.000\n2 3000.000 4000.000")).starts[0] == 1
