import contextlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.saving import scraps, styles, write
from tests.support.vcf import open_vcf, write_lines
from tmrca_dask.core.errors import InputError
from tmrca_dask.inputs.variant_spellings import parse_variant
from tmrca_dask.inputs.variant_tables import read_variants
from tmrca_dask.inputs.variants import Site, locate, unchecked_ids, variant_needs

SPELLINGS = {
    "2:136608646:A": ("2", 136608646, None, "A"),
    "chr2:136,608,646:a": ("chr2", 136608646, None, "A"),
    "2:30": ("2", 30, None, None),
    "2:136608646:G:A": ("2", 136608646, None, "A"),
    "2:136608646:G>A": ("2", 136608646, None, "A"),
    "2:136608646_G/A": ("2", 136608646, None, "A"),
    "2-136608646-G-A": ("2", 136608646, None, "A"),
    "chr2_135851076_G_A_b38": ("chr2", 135851076, None, "A"),
    "scaffold_12:55:GTT": ("scaffold_12", 55, None, "GTT"),
    "NC_000002.11:55:<CN0>": ("NC_000002.11", 55, None, "<CN0>"),
    "rs4988235": (None, None, "rs4988235", None),
    "RS4988235:A": (None, None, "rs4988235", "A"),
    "rs4988235-A": (None, None, "rs4988235", "A"),
    "rs4988235:2:136608646:A": ("2", 136608646, "rs4988235", "A"),
    "AX-1234:T": (None, None, "AX-1234", "T"),
}


def fields(variants):
    return [(variant.contig, variant.position, variant.id, variant.allele) for variant in variants]


def test_spellings_mean_the_same_inline_and_in_a_file(tmp_path):
    assert fields(map(parse_variant, SPELLINGS)) == list(SPELLINGS.values())
    listed = read_variants(write(tmp_path / "variants.txt", "\n".join(SPELLINGS)))
    assert list(listed) == list(listed) == [parse_variant(text) for text in SPELLINGS]


@pytest.mark.parametrize("text", ["", "136608646", "2:0:A", "2:1.5", "2:100-200", "a/b.txt", "rs1 rs2"])
def test_other_text_is_refused(text):
    with pytest.raises(InputError, match="is not a variant"):
        parse_variant(text)


@pytest.mark.parametrize(
    "text",
    [
        "2 100 T",
        "2\t100\tC\tT",
        "2:100 T",
        "#CHROM\tPOS\tID\tREF\tALT\n2\t100\t.\tC\tT",
        "Gene,Chromosome,Position (GRCh37),Selected allele,REF,ALT\nLCT,2,100,t,T,C",
        "Table S1. Our variants\n\nchr;pos;allele\n2;100.0;TRUE",
        "Variant,Note\n2:100:T,a note",
        "position\tallele\n2:100\tT",
        "chrom start end allele\n2 99 100 T",
    ],
)
def test_tables_as_people_keep_them(tmp_path, text):
    (variant,) = read_variants(write(tmp_path / "variants.csv", text))
    assert (variant.text, *fields([variant])) == ("2:100:T", ("2", 100, None, "T"))


@settings(max_examples=80)
@given(
    st.lists(
        st.tuples(
            st.sampled_from(["2", "chrX", None]), st.integers(1, 10**9), st.sampled_from(["A", "GT", None])
        ),
        min_size=1,
        max_size=6,
    ),
    st.permutations(range(4)),
    styles,
)
def test_any_table_saved_any_way_gives_its_variants(folder, drawn, columns, style):
    expected = [(contig, contig and position, f"rs{position}", allele) for contig, position, allele in drawn]
    rows = [("Chr", "Pos", "rsID", "Allele"), *([cell or "NA" for cell in row] for row in expected)]
    variants = read_variants(style.save(folder / "v.csv", [[row[at] for at in columns] for row in rows]))
    assert fields(variants) == expected
    assert variant_needs(variants, 500) == variant_needs(list(variants), 500)


@settings(max_examples=150)
@given(scraps)
def test_any_text_gives_variants_or_a_message(folder, text):
    with contextlib.suppress(InputError):
        variants = read_variants(write(folder / "v.txt", text))
        assert all(variant.id or (variant.contig and variant.position) for variant in variants)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("2:100:A\n\n2:x:y", "line 3: '2:x:y' is not a variant"),
        ("chr,pos\n2,100\n2,n/a", "line 3: column 'pos' holds 'n/a'"),
        ("chr,pos\n2,100\n,200", "line 3: column 'chr' is empty"),
        ("chr,pos\n2,0", "count from 1"),
        ("chr,pos,A1,A2\n2,100,A,G", "column 'A1' does not say which allele was selected"),
        ("chr,start,end\n2,100,5000", "count from 0 or from 1"),
        ("pos,allele\n100,A", "do not say where"),
        ("rsid,allele\nrs1,A\n,G", "line 3: this row names no variant"),
    ],
)
def test_faulty_tables_are_refused(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_variants(write(tmp_path / "v.csv", text))


def test_a_row_may_name_its_populations(tmp_path):
    variants = read_variants(write(tmp_path / "v.csv", 'rsid,population\nrs1,"FIN, CEU"\nrs2,\nrs3,NO\n'))
    assert [variant.populations for variant in variants] == [("FIN", "CEU"), (), ("NO",)]
    assert variants.populations == ["FIN", "CEU", "NO"]


def test_many_rows_need_few_regions(tmp_path):
    positions = np.arange(1, 50_001) * 40
    variants = read_variants(
        write(tmp_path / "v.txt", "".join(f"2:{at}:A\n" for at in positions) + "rs5\n3:900")
    )
    needs = variant_needs(variants, 100)
    assert (needs.regions, needs.ids) == ((("2", 0, 2_000_100), ("3", 799, 1000)), ("rs5",))
    assert [variant.position for variant in variants] == [*positions, None, 900]


@pytest.fixture(scope="module")
def genomes(tmp_path_factory):
    records = [
        "100 rs1 G A PASS AA=G|||",
        "200 rs2;rs22 C T PASS AA=t|||",
        "300 rs3 A G,T PASS AA=A",
        "400 rs4 AT A PASS .",
        "500 rs5 A C PASS AA=N",
        "600 rs6 A C PASS AA=G",
        "700 rs7 A C PASS .",
        "700 rs8 A AG PASS .",
        "800 rs9 A C PASS .",
        "800 rs10 AT A PASS .",
        "9000 rs7 A C PASS .",
    ]
    lines = [
        "\t".join(["chr2", *cells[:4], ".", *cells[4:], "GT", "0|1"]) for cells in map(str.split, records)
    ]
    folder = tmp_path_factory.mktemp("genomes")
    return open_vcf(write_lines(folder / "a.vcf", lines, ["s"]), folder / "cache")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2:100:A", (100, "A", "G")),
        ("2:100:G", (100, "G", "G")),
        ("rs1", (100, "A", "G")),
        ("rs22", (200, "C", "T")),
        ("rs1:2:100", (100, "A", "G")),
        ("2:300:T", (300, "T", "A")),
        ("rs4:A", (400, "A", None)),
        ("2:700:AG", (700, "AG", None)),
        ("2:700:A", (700, "A", None)),
        ("rs9:A", (800, "A", None)),
        ("rs10:A", (800, "AT>A", None)),
        ("2:800:AT:A", (800, "AT>A", None)),
        ("2:800:A", "A could be either: give the other allele before it, as in chr2:800:AT:A"),
        ("2:100:T", "the alleles G/A, not T: that may be the other strand"),
        ("2:100:C:A", "the alleles G/A, not C/A"),
        ("rs3", "several derived alleles"),
        ("rs4", "give the selected allele, as in rs4:A"),
        ("rs5", "INFO/AA does not say"),
        ("rs6", "INFO/AA does not say"),
        ("rs7:C", "several sites (chr2:700, chr2:9000)"),
        ("rs99:A", "no variant in the genomes has the ID rs99"),
        ("2:101:A", "no variant at 2:101"),
        ("3:100:A", "no contig 3, only chr2"),
        ("rs99:2:100:A", "is rs1, not rs99"),
        ("rs1:2:101:A", "have rs1 at chr2:100, not at 2:101"),
    ],
)
def test_a_variant_is_located_or_skipped_with_the_reason(genomes, text, expected):
    (found,) = locate([parse_variant(text)], genomes)
    assert expected in found if isinstance(expected, str) else found == Site("chr2", *expected)


def test_ids_at_other_positions_give_the_build_away(genomes):
    moved, right = parse_variant("rs1:2:50100:A"), parse_variant("rs2:2:200:T")
    with pytest.raises(InputError, match="rs1 at 2:50100, but the genomes have it at chr2:100"):
        list(locate([moved], genomes))
    assert [type(found) for found in locate([moved, right], genomes)] == [str, Site]


def test_alt_is_not_taken_for_selected_where_it_is_ancestral(genomes, tmp_path):
    first, second = locate(
        read_variants(write(tmp_path / "v", "chr pos ref alt\n2 100 G A\n2 200 C T")), genomes
    )
    assert first.allele == "A"
    assert "is the ancestral allele" in second


@pytest.mark.parametrize(
    "text",
    [
        "rsid,allele\nrs1,A\nrs2,T\nTotal,2",
        "variant\nrs1:A\nrs2:T\nTotal: 2",
        "Variants to date\nrs1:A\nrs2:T",
    ],
)
def test_titles_and_totals_are_not_variants(tmp_path, text):
    assert [variant.id for variant in read_variants(write(tmp_path / "v.csv", text))] == ["rs1", "rs2"]


def test_an_id_that_cannot_be_checked_is_said_so(tmp_path):
    lines = ["1\t100\t.\tG\tA\t.\tPASS\t.\tGT\t0|1", "1\t200\trs2\tG\tA\t.\tPASS\t.\tGT\t0|1"]
    genomes = open_vcf(write_lines(tmp_path / "a.vcf", lines, ["s"]), tmp_path)
    assert not unchecked_ids(map(parse_variant, ["rs2:1:200:A", "1:100:A"]), genomes)
    assert "could not check rs1," in unchecked_ids([parse_variant("rs1:1:100:A")], genomes)["Variant IDs"]
