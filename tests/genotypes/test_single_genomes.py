"""Files of one genome each, listed together."""

import pickle
import shutil

import numpy as np
import pytest

from tests.genotypes.toys import content, random_calls, read_all
from tests.support.vcf import open_vcf, vcf_lines, write_lines, write_vcf
from tmrca_dask.core.intervals import Intervals
from tmrca_dask.core.tasks import serial_map
from tmrca_dask.genotypes.sources import Needs, import_store, survey
from tmrca_dask.genotypes.store import merge

POSITION, CALLS = random_calls(400, 3, spacing_bp=20_000)
POSITION, CALLS = POSITION[CALLS.any(axis=1)], CALLS[CALLS.any(axis=1)]


@pytest.fixture(autouse=True)
def short_volumes(monkeypatch):
    monkeypatch.setattr(merge, "VOLUME_RECORDS", 150)


def own_lines(sample, contig="1", calls=CALLS, position=POSITION):
    own = calls[:, 2 * sample : 2 * sample + 2]
    return list(vcf_lines(position[(own > 0).any(axis=1)], own[(own > 0).any(axis=1)], contig=contig))


def typed(folder, **genomes):
    """Each genome's records, as `POS REF ALT CALL`, then any FILTER and INFO."""

    def line(text):
        at, reference, others, call, filters, info = [*text.split(), ".", "."][:6]
        keys = "GT:DP:PS"[: 2 + 3 * call.count(":")]
        return "\t".join(["1", at, ".", reference, others, ".", filters, info, keys, call])

    paths = [write_lines(folder / f"{name}.vcf", map(line, own), [name]) for name, own in genomes.items()]
    return open_vcf(paths, folder / "cache")


def test_they_read_as_if_called_together(tmp_path):
    joint = [*vcf_lines(POSITION, CALLS), *vcf_lines(POSITION, CALLS, contig="2")]
    expected = open_vcf(write_lines(tmp_path / "joint.vcf", joint, list("abc")), tmp_path / "cache")
    paths = [
        write_lines(tmp_path / "c.vcf.gz", own_lines(2, "chr2") + own_lines(2, "chr1"), ["c"]),
        write_lines(tmp_path / "a.vcf", own_lines(0) + own_lines(0, "2"), ["a"]),
        write_lines(tmp_path / "b1.vcf", own_lines(1), ["b"]),
        write_lines(tmp_path / "b2.vcf", own_lines(1, "2"), ["b"]),
    ]
    genomes = open_vcf(paths, tmp_path / "cache")
    assert content(genomes) == content(expected)
    assert genomes.input_summary()["Cohort"].startswith("3 single genomes")
    import_store(survey(paths), str(tmp_path / "all.vcz"), serial_map)
    assert content(open_vcf(tmp_path / "all.vcz", tmp_path / "cache")) == content(expected)

    region = ("2", 3_000_000, 3_500_000, np.arange(3))
    sent = pickle.dumps(open_vcf(paths, tmp_path / "region", Needs([region[:3]])))
    assert len(list(tmp_path.glob("region/**/*.summary"))) <= 2
    shutil.rmtree(tmp_path / "region")
    assert np.array_equal(pickle.loads(sent).read(*region).calls, expected.read(*region).calls)


def test_alleles_are_matched_however_each_file_spells_them(tmp_path):
    genomes = typed(
        tmp_path,
        a=["5 C G,T 1/2", "9 A G 1|0:9:5", "20 A T 0/1 LowQual", "30 AC GT 0|1"],
        b=["5 ca ta,c 1|2", "9 A G ./.", "20 A T 1/1", "31 C T 1|1"],
        c=["5 C T,<NON_REF> 1|2", "9 A G 0/0:0", "40 A G 0/1 LowQual"],
    )
    window = read_all(genomes)
    assert window.position.tolist() == [5, 9, 20, 30, 31]
    assert window.calls.tolist() == [
        [1, 2, 2, 0, 2, -1],
        [1, 0, -1, -1, -1, -1],
        [-1, -1, 1, 1, 0, 0],
        [0, 1, 0, 0, 0, 0],
        [0, 1, 1, 1, 0, 0],
    ]
    assert window.unphased[0].tolist() == [True, False, False]
    assert window.phase_set[1].tolist() == [5, 0, 0]
    assert genomes.carriers("1", 5, "CA>C", np.array([1, 0])).tolist() == [0, 1, 0, 0]
    assert genomes.find("1", 40)[0].filtered


def test_a_haploid_stays_one(tmp_path):
    window = read_all(typed(tmp_path, a=["5 A G 1"], b=["9 A G 0|1"]))
    assert window.calls.tolist() == [[1, -2, 0, 0], [0, -2, 0, 1]]


def test_gvcfs_keep_their_own_called_bases(tmp_path):
    rng, length, genomes, called, calls = (
        np.random.default_rng(1),
        60_000,
        {},
        [],
        np.zeros((60_001, 3, 2), int),
    )
    for sample, name in enumerate("abc"):
        edges = np.unique([1, length + 1, *rng.integers(1, length, 80)])
        genomes[name], seen = [], np.zeros(length + 1, bool)
        for start, stop in zip(edges[:-1].tolist(), edges[1:].tolist(), strict=True):
            depth = rng.choice([-1, 0, 9, 9, 9])
            if depth > 0:
                genomes[name].append(f"{start} A G,<NON_REF> 0|1")
                seen[start:stop], calls[start, sample, 1], start = True, 1, start + 1
            if depth >= 0 and stop > start:
                genomes[name].append(f"{start} A <NON_REF> 0/0:{depth} . END={stop - 1}")
        called.append(Intervals(np.flatnonzero(seen) - 1, np.flatnonzero(seen)))
        calls[~seen, sample] = -1
    window = read_all(typed(tmp_path, **genomes))
    assert window.called == called
    assert np.array_equal(window.position, np.flatnonzero((calls > 0).any(axis=(1, 2))))
    assert np.array_equal(window.calls, calls[window.position].reshape(-1, 6))


def test_a_genome_is_missing_where_it_cannot_be_just_like_the_reference(tmp_path, monkeypatch):
    monkeypatch.setattr(merge, "_UNSEEN_GAP_VARIANTS", 50)
    cut = own_lines(2)[:40]
    paths = [
        write_lines(tmp_path / f"{name}.vcf", lines, [name])
        for name, lines in [
            ("a", own_lines(0) + own_lines(0, "Y")),
            ("b", own_lines(1) + own_lines(1, "Y")),
            ("c", cut),
        ]
    ]
    genomes = open_vcf(paths, tmp_path / "cache")
    window = read_all(genomes)
    assert np.array_equal(window.calls[:, 4] < 0, window.position > int(cut[-1].split()[1]))
    assert (window.calls[:, :4] >= 0).all()
    assert (read_all(genomes, "Y").calls[:, 4:] == -1).all()


def test_one_genome_in_several_files_is_not_a_cohort(tmp_path):
    paths = [write_vcf(tmp_path / f"{contig}.vcf", [5], [[0, 1]], contig=contig) for contig in "12"]
    assert "Cohort" not in open_vcf(paths, tmp_path).input_summary()
