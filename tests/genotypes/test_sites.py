"""The one policy by which records become sites."""

import numpy as np
import pytest

from tests.genotypes.toys import read_all
from tests.support.vcf import uncovered
from tmrca_dask.core.contigs import contig_key, match_contig
from tmrca_dask.core.errors import InputError
from tmrca_dask.core.intervals import Intervals
from tmrca_dask.genotypes.window import ABSENT, MISSING, Record, Window
from tmrca_dask.genotypes.window_kernels import allele_counts, segregating

BOTH = np.arange(2)


def test_each_kind_of_record_is_kept_or_counted(opened):
    genomes = opened(
        "10 a g 0|1 1|1",
        "10 A G 1|1 1|1",
        "20 A AT 0|1 0|0",
        "30 AAAAAAAAAAAA TTTTTTTTTTTT 0|1 0|0",
        "40 A <DEL> 0|1 0|0 INFO=END=90",
        "45 A G]2:5] 0|1 0|0",
        "50 C T 0|1 0|0 FILTER=LowQual",
        "60 C . 0|0 0|0",
        "70 CA TA,C 1|2 0|2 FILTER=PASS",
        "80 N A 0|1 0|0",
    )
    window = read_all(genomes)
    assert window.position.tolist() == [10, 70]
    assert window.bases.tobytes() == b"AG\0\0CT\0\0"
    assert window.calls.tolist() == [[0, 1, 1, 1], [1, 0, 0, 0]]
    assert window.called is None
    assert genomes.input_summary()["Sites"] == (
        "2 SNP records kept of the 10 imported; left out: 1 that fail a FILTER, 1 of indels, "
        "1 of multi-base substitutions, 3 of structural or symbolic alleles, 1 that repeat an earlier SNP, "
        "1 with no ALT allele"
    )


@pytest.mark.parametrize(
    "records",
    [
        ["5 CA TA,C,GA,* 1|3 2|0 4|1 .|. 1/3"],
        ["5 C G,T 2|1 0|0 .|2 .|. 2/1", "5 CA C 0|0 1|0 0|0 .|. 0/0"],
        [
            "5 C * 0|0 0|0 1|0 .|. 0/0",
            "5 C T 1|0 0|0 0|1 .|. 0/1",
            "5 CA C 0|0 1|0 0|0 .|. 0/0",
            "5 C G 0|1 0|0 0|0 .|. 0/1",
        ],
        ["5 CA TA 1|. 0|0 .|1 .|. 1/.", "5 CA GA .|1 0|0 .|. .|. ./1", "5 CA C .|. 1|0 .|. .|. ./."],
    ],
)
def test_split_and_joined_sites_read_alike(opened, records):
    genomes = opened(*records)
    window = read_all(genomes)
    assert window.bases.tobytes() == b"CGT\0"
    assert window.calls[0, :8].tolist() == [2, 1, 0, 0, MISSING, 2, MISSING, MISSING]
    assert sorted(window.calls[0, 8:]) == [1, 2]
    assert window.unphased.tolist() == [[False, False, False, False, True]]
    assert [record.alleles for record in genomes.find("1", 5)] == [("C", "G", "T"), ("CA", "C")]
    assert genomes.carriers("1", 5, "T", np.arange(5)).tolist() == [1, 0, 0, 0, -1, 1, -1, -1, -1, -1]
    assert genomes.carriers("1", 5, "CA>C", np.array([1])).tolist() == [1, 0]


def test_a_site_split_over_two_rows_is_joined_and_counted(opened, small_pieces):
    before = [f"{position} A G 0|0" for position in range(1, 64)]
    genomes = opened(*before, "64 A G 1|0", "64 A G 0|0", "64 A T 0|1")
    assert read_all(genomes).calls[-1].tolist() == [1, 2]
    assert genomes.input_summary()["Sites"].endswith("66 imported; left out: 1 that repeat an earlier SNP")


def test_two_alleles_on_one_haplotype_are_missing(opened):
    assert read_all(opened("5 A G 1|0", "5 A T 1|1")).calls.tolist() == [[MISSING, 2]]


def test_any_allele_has_carriers(opened):
    genomes = opened("5 A G,T 0|1 2|.", "9 a att 0|1 1", "12 T <DEL> 1|0 0|0", "15 T C 1|0 0|0 FILTER=q10")
    assert genomes.carriers("chr1", 5, "A", BOTH).tolist() == [1, 0, 0, MISSING]
    assert genomes.carriers("1", 5, "T", BOTH).tolist() == [0, 0, 1, MISSING]
    assert genomes.carriers("1", 9, "ATT", BOTH).tolist() == [0, 1, 1, ABSENT]
    assert genomes.carriers("1", 12, "<DEL>", BOTH).tolist() == [1, 0, 0, 0]
    assert genomes.find("1", 15) == [Record("1", 15, "", ("T", "C"), None, filtered=True)]
    assert genomes.find("1", 6) == genomes.find("2", 5) == []


@pytest.mark.parametrize(
    ("alleles", "info", "ancestral", "code"),
    [
        ("A G", "AA=G|||", "G", 1),
        ("A G", "DP=3;AA=a|||;VT=SNP", "A", 0),
        ("A T,G", "AA=G", "G", 1),
        ("A G", "AA=C", None, -1),
        ("A G", "AA=.|||", None, -1),
        ("A G", "AA=N", None, -1),
        ("A G", "XAA=G;AAF=G", None, -1),
        ("AT GT,A", "AA=G", "G", 1),
        ("AT A", "AA=T|T|-|deletion", "AT", None),
        ("A AT", "AA=T|-|T|deletion", "AT", None),
        ("A AT", "AA=?|-|T|unsure", None, None),
    ],
)
def test_ancestral_alleles(opened, alleles, info, ancestral, code):
    genomes = opened(f"5 {alleles} 0|1 INFO={info}")
    assert genomes.find("1", 5)[0].ancestral == ancestral
    assert read_all(genomes).ancestral.tolist() == ([] if code is None else [code])


def test_ids_may_be_shared_or_several(opened):
    genomes = opened(
        "5 A G 0|1 ID=rs1;rs12", "7 A G 0|1 ID=rs2", "3 A G 0|1 ID=rs2 CHROM=2", "4 A G 0|1 CHROM=2"
    )
    found = genomes.locate_ids(["rs12", "rs2", "rs", "."])
    assert found == [("rs12", "1", 5), ("rs2", "1", 7), ("rs2", "2", 3)]


def test_haploid_calls_and_missing_ones_of_either_spelling(opened):
    window = read_all(opened("1 A G 0|1 1|0", "2 A G 1 .", "3 A G ./. 0|.", "4 A G . .:3 FORMAT=GT:DP"))
    assert window.calls.tolist() == [[0, 1, 1, 0], [1, -2, -1, -1], [-1, -2, 0, -1], [-1, -2, -1, -1]]


def test_a_record_without_gt_is_missing_and_a_file_without_any_is_refused(opened):
    window = read_all(opened("1 A G 3 4 FORMAT=DP", "2 A G 3:0|1 4 FORMAT=DP:GT", "3 A G |1|0 /0/0"))
    assert window.calls.tolist() == [[-1] * 4, [0, 1, -1, -1], [1, 0, 0, 0]]
    with pytest.raises(InputError, match="no called genotypes"):
        opened("1 A G 0.1 1.9 FORMAT=DS")


def test_a_few_unphased_heterozygotes_are_missing_where_phase_matters(opened):
    phased = [f"{position} A G 0|1 1/1" for position in range(2, 30)]
    genomes = opened("1 A G 0/1 0/0", *phased)
    window = read_all(genomes)
    assert window.calls[0].tolist() == [0, 1, 0, 0]
    assert window.phased_calls[:2].tolist() == [[MISSING, MISSING, 0, 0], [0, 1, 1, 1]]
    assert genomes.input_summary()["Phase"].startswith("1 of 29 heterozygous calls")


def test_a_file_may_be_declared_phased(opened):
    records = ["1 A G 0/1 1/1", "2 A G 1/0 0/0"]
    plain, declared = opened(*records), opened(*records, phased=True)
    assert read_all(plain).unphased.sum() == 2
    assert read_all(declared).phased_calls.tolist() == [[0, 1, 1, 1], [1, 0, 0, 0]]
    assert declared.carriers("1", 2, "G", BOTH).tolist() == [1, 0, 0, 0]
    assert plain.fingerprint("1", 0, 2) != declared.fingerprint("1", 0, 2)


def test_reference_blocks_say_which_bases_are_called(opened):
    genomes = opened(
        "1 A <NON_REF> 0/0:9 0/0:8 INFO=END=50000 FORMAT=GT:DP",
        "50001 A G,<NON_REF> 0/1 0/2",
        "50002 A <*> 0/0:0 0/0:10 INFO=END=50100 FORMAT=GT:DP",
        "50101 A T 0/1 0/1 FILTER=LowQual",
        "50102 A . ./. 0/0 INFO=END=50200",
        "50301 A . 0/0 0/0 INFO=END=50400",
    )
    window = genomes.read("1", 40_000, 60_000, BOTH)
    assert window.calls.tolist() == [[0, 1, 0, MISSING]]
    assert list(window.called[0]) == [(40_000, 50_001), (50_300, 50_400)]
    assert list(window.called[1]) == [(40_000, 50_100), (50_101, 50_200), (50_300, 50_400)]
    assert list(uncovered(genomes, "1", 40_000, 60_000)) == [
        (50_100, 50_101),
        (50_200, 50_300),
        (50_400, 60_000),
    ]


def test_an_all_sites_file_says_which_bases_are_called(opened):
    calls = {4: ". ./. 0/0", 6: "G 0/1 1/1", 7: "G 0/1 ./."}
    genomes = opened(*(f"{at} A {calls.get(at, '. 0/0 0/0')}" for at in [*range(1, 11), *range(15, 21)]))
    window = genomes.read("1", 0, 30, BOTH, within=Intervals([0, 16], [12, 30]))
    assert window.position.tolist() == [6, 7]
    assert [list(bases) for bases in window.called] == [
        [(0, 3), (4, 10), (16, 20)],
        [(0, 6), (7, 10), (16, 20)],
    ]


def test_variants_that_lost_their_alt_do_not_make_an_all_sites_file(opened):
    assert read_all(opened(*(f"{30 * at} A . 0|0" for at in range(1, 50)), "2000 A G 0|1")).called is None


def test_only_gaps_far_longer_than_usual_are_uncovered(opened):
    def genomes(spacing_bp):
        positions = [*range(1_000_000, 1_500_000, spacing_bp), *range(1_600_000, 2_000_001, spacing_bp)]
        return opened(*(f"{position} A G 0|1" for position in positions), lengths={"1": 3_000_000})

    dense, sparse = genomes(100), genomes(5000)
    ends = [(0, 999_999), (2_000_000, 3_000_000)]
    assert list(uncovered(dense, "1", 0, 3_000_000)) == [ends[0], (1_499_900, 1_599_999), ends[1]]
    assert list(uncovered(sparse, "1", 0, 3_000_000)) == ends
    assert dense.extent("1") == (999_999, 2_000_000)
    assert dense.site_count("1", 1_100_000, 1_200_000) == pytest.approx(1000, rel=0.02)


def test_biallelic_matches_a_plain_version():
    rng = np.random.default_rng(1)
    calls = rng.choice(np.arange(-2, 4, dtype=np.int8), (500, 8), p=[0.03, 0.05, 0.6, 0.2, 0.07, 0.05])
    bases, ancestral = np.tile(np.frombuffer(b"CAGT", "S1"), (500, 1)), rng.integers(-1, 4, 500, np.int8)
    window = Window(np.arange(500), bases, ancestral, calls, np.zeros((500, 4), bool))
    found = window.biallelic()
    pairs = {site: sorted(set(row[row >= 0])) for site, row in enumerate(calls)}
    assert segregating(calls).tolist() == [site for site, pair in pairs.items() if len(pair) > 1]
    assert allele_counts(calls).tolist() == [[sum(row == 0), sum(row == 1)] for row in calls]
    pairs = {site: pair for site, pair in pairs.items() if len(pair) == 2}
    assert found.position.tolist() == list(pairs)
    for row, (site, pair) in enumerate(pairs.items()):
        coded = [pair.index(code) if code in pair else -1 for code in [*calls[site], ancestral[site]]]
        assert [*found.calls[row], found.ancestral[row]] == coded
        assert found.bases[row].tolist() == bases[site, pair].tolist()


@pytest.mark.parametrize(
    ("name", "available", "found"),
    [
        ("2", ["chr2", "chr22"], "chr2"),
        ("Chr02", ["2"], "2"),
        ("23", ["chr1", "chrX"], "chrX"),
        ("chrx", ["22", "23"], "23"),
        ("chrM", ["MT"], "MT"),
        ("chr23", ["X", "23"], "23"),
        ("X", ["23", "27"], None),
        ("2", ["chr2", "2"], "2"),
        ("3", ["chr2"], None),
    ],
)
def test_contig_spellings(name, available, found):
    assert match_contig(name, available) == found


def test_contig_keys():
    assert [contig_key(name) for name in ("chr2", "chrx", "M", "23", "scaffold_7")] == [
        "2",
        "X",
        "MT",
        "23",
        "scaffold_7",
    ]
