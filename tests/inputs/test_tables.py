import gzip
import lzma

import fsspec
import pytest

from tests.support.saving import write
from tests.support.vcf import bgzip
from tmrca_dask.core.errors import InputError
from tmrca_dask.core.text import read_text
from tmrca_dask.inputs import table
from tmrca_dask.inputs.masks import read_bed


@pytest.mark.parametrize(
    "row",
    [
        "2\t136608646\t137000000",
        "2\t136608646.0\t1.37e+08",
        '2,"136,608,646","137,000,000"',
        "2 136,608,646 137,000,000",
        "2;136.608.646;137.000.000",
        "2;136\u00a0608\u00a0646;137\u00a0000\u00a0000",
        "2;136'608'646;137'000'000",
        "2.0,136608646,137000000",
        "2E+00,1.36608646E+08,137000000",
        "sep=;\n2;136608646;137000000",
        "```\n2 136608646 137000000\n```",
        '"seqnames" "start" "end"\n"1" "2" 136608646 137000000',
        ",chrom,start,end\n0,2,136608646,137000000",
        "Regions, as of May\n\nEnd,Start,Chromosome\n137000000,136608646,2",
        'chrom,start,end,note\n2,136608646,137000000,"two\nlines, and a comma"',
        '2\t136608646\t137000000\t5" end',
        "Callable regions, as of May 2024\n\n2\t136608646\t137000000",
        "Our mask,,\n2,136608646,137000000",
        "Mask for chromosome 2\n2 136608646 137000000",
        "chrom,start,end\n-,(bp),(bp)\n2,136608646,137000000",
        "chrom,start,end\n2,136608646,137000000\nTotal,,391354",
    ],
)
def test_numbers_and_layouts_as_programs_write_them(tmp_path, row):
    bed = read_bed(write(tmp_path / "a.bed", row))
    assert (list(bed.rows), bed.starts.tolist(), bed.ends.tolist()) == (["2"], [136608646], [137000000])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("# note\n\n2\t1\t5\n2\tn/a\t9\n", r"line 4: column 2 holds 'n/a'"),
        ("2\t1\t5\n2\t7\n", r"line 2: column 3 is empty"),
        ("2\t1.37E+08\t1.38E+08\n", "all of its digits"),
        ("2\t136.608\t137.001\n", "whole bases"),
        ("2\t-5\t7\n", "whole bases"),
        ("2\t1\t" + "9" * 30, "whole bases"),
        ("chrom,start,end\n,kb,kb\n2,1,5\n", r"line 2: 'start \(kb\)' is in a unit"),
        ("2\tfrom here\n2\t1\t5\n", "line 1"),
        ('2,1,5,"open\n2,7,9,x\n', "line 1: a quotation mark"),
        ("2\t1\t5\n2\t7\t9\0\n", "line 2: it holds a NUL"),
        ("", "no rows"),
        ("2\t1\t5\n#N/A 2\t1\t5\n2 b\t7\t9\n", "line 3: column 1 holds '2 b'"),
        ("Our,own,mask\n2,1,5\n2,7,9\n", "If this line is a title"),
        ("chrom\tstart\tend\n", "header but no rows"),
        ("PK\x03\x04", "Save the sheet as CSV"),
    ],
)
def test_unclear_cells_are_refused_with_their_line(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_bed(write(tmp_path / "a.bed", text))


def test_a_cut_off_download_is_refused(tmp_path):
    packed = gzip.compress("".join(f"2\t{start}\t{start + 5}\n" for start in range(0, 90000, 9)).encode())
    for data in (packed[:-20], packed[:200] + bytes(50) + packed[250:]):
        (tmp_path / "a.bed.gz").write_bytes(data)
        with pytest.raises(InputError, match=r"a\.bed\.gz: it (is cut off|cannot be read)"):
            read_bed(str(tmp_path / "a.bed.gz"))


@pytest.mark.parametrize("pack", [bytes, gzip.compress, lzma.compress, bgzip])
@pytest.mark.parametrize("name", ["a.bed", "a.bed.gz", "A.BED.BGZ"])
def test_packing_is_known_by_content_and_not_by_name(tmp_path, pack, name):
    (tmp_path / name).write_bytes(pack(b"2\t1\t5\n" * 20_000))
    assert len(read_bed(str(tmp_path / name)).ends) == 20_000


def test_the_size_limit_counts_unpacked_bytes(tmp_path):
    (tmp_path / "a.gz").write_bytes(gzip.compress(b"x" * 5000))
    assert len(read_text(str(tmp_path / "a.gz"), 5000)) == 5000
    with pytest.raises(InputError, match="limit of 4,999 bytes"):
        read_text(str(tmp_path / "a.gz"), 4999)


def test_the_limits_on_lines(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="line 2: this line passes the limit"):
        read_bed(write(tmp_path / "a.bed", "2 1 5\n" + "N" * 200_001))
    monkeypatch.setattr(table, "MAX_LINES", 10)
    with pytest.raises(InputError, match="limit of 10 lines"):
        read_bed(write(tmp_path / "a.bed", "2 1 5" + "\n" * 11))


def test_urls_are_read_like_paths():
    fsspec.filesystem("memory").pipe_file("/tables/a.bed.gz", gzip.compress(b"2\t1\t5\n"))
    assert read_bed("memory://tables/a.bed.gz").ends.tolist() == [5]
    with pytest.raises(InputError, match="no such file"):
        read_bed("memory://tables/b.bed")
