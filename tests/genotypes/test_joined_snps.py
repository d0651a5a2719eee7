"""Records that hold several nearby SNPs, as freebayes writes them, read as those SNPs."""

import numpy as np
import pytest

from tests.genotypes.toys import read_all
from tests.support.vcf import open_vcf, write_vcf
from tmrca_dask.core.intervals import Intervals

BOTH = np.arange(2)


@pytest.mark.parametrize("split", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_joined_snps_read_as_they_do_apart(tmp_path, small_pieces, seed, split):
    rng = np.random.default_rng(seed)
    position = 16_000 + np.cumsum(rng.integers(1, 6, 300))
    calls = (rng.random((300, 8)) < 0.4).astype(np.int8)
    calls[:, 0] |= ~calls.any(axis=1)
    starts, alleles, numbers = [], [], []
    for group in np.split(np.arange(300), np.flatnonzero(rng.random(299) < 0.4) + 1):
        for some in np.array_split(group, -(-len(group) // 8)):
            letters = np.full((8, np.ptp(position[some]) + 1), "A")
            letters[:, position[some] - position[some[0]]] = np.where(calls[some].T, "G", "A")
            words, reference = ["".join(row) for row in letters], "A" * letters.shape[1]
            others = sorted(set(words) - {reference})
            for own in [[reference, other] for other in others] if split else [[reference, *others]]:
                starts.append(position[some[0]])
                alleles.append(own)
                numbers.append([own.index(word) if word in own else 0 for word in words])
    genomes = open_vcf(write_vcf(tmp_path / "a.vcf", starts, numbers, alleles=alleles), tmp_path)
    for start, end in [(0, 10**6), (16_383, 16_390), *np.sort(rng.choice(position, (20, 2))).tolist()]:
        within = Intervals(np.arange(16_000, 17_000, 10), np.arange(16_007, 17_007, 10)) if end % 2 else None
        inside = (position > start) & (position <= end) & (within is None or within.contains(position))
        window = genomes.read("1", start, end, np.arange(4), within)
        assert np.array_equal(window.position, position[inside])
        assert np.array_equal(window.calls, calls[inside])
    for site in rng.choice(300, 20):
        assert genomes.find("1", position[site])[0].alleles == ("A", "G")
        assert np.array_equal(genomes.carriers("1", position[site], "G", np.arange(4)), calls[site])


@pytest.mark.parametrize(
    ("alleles", "snps"),
    [
        ("ACT GCA", {5: "AG", 7: "TA"}),
        ("acT aCg", {7: "TG"}),
        ("ACGTA TCTA", {5: "AT"}),
        ("ACG ACTTA", {7: "GT"}),
        ("ATTTC ATTG", {8: "TG"}),
        ("ATTT AT", {}),
        ("AT G", {}),
        ("ANT GCT", {5: "AG"}),
        ("AAAACCCCGGGGTTTT TTTTGGGGCCCCAAAA", {}),
        ("10 21", {}),
    ],
)
def test_which_alleles_hold_snps(opened, alleles, snps):
    window = read_all(opened(f"5 {alleles} 0|1 1|."))
    assert {
        at: b"".join(bases).decode() for at, bases in zip(window.position.tolist(), window.bases, strict=True)
    } == snps
    assert window.calls.tolist() == [[0, 1, 1, -1]] * len(snps)


def test_a_joined_record_is_still_a_variant_with_its_own_id(opened):
    genomes = opened("5 ACT GCA,* 0|1 2|1 ID=rs1 INFO=AA=GCA", "7 T C 1|0 0|0")
    assert [record[2:5] for record in genomes.find("1", 5)] == [
        ("", ("A", "G"), "G"),
        ("rs1", ("ACT", "GCA"), "GCA"),
    ]
    assert genomes.carriers("1", 5, "GCA", BOTH).tolist()[:2] == [0, 1]
    window = read_all(genomes)
    assert window.calls.tolist() == [[0, 1, -1, 1], [2, 1, -1, 1]]
    assert window.ancestral.tolist() == [1, 1]
    assert genomes.input_summary()["Sites"].endswith(
        "2 imported, 1 of them split into the SNPs that they join"
    )


@pytest.mark.parametrize(
    ("filters", "kept"),
    [("PASS;GENOTYPED", 1), ("GENOTYPED_ONLY", 1), ("genotyped", 1), ("GENOTYPED;q10", 0)],
)
def test_filters_that_only_say_where_calls_came_from(opened, filters, kept):
    assert len(read_all(opened(f"5 A G 0|1 FILTER={filters}")).position) == kept
