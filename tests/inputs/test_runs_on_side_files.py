"""Maps, masks, samples and variants as users have them, from the job to both analyses' tables."""

import fsspec
import numpy as np
import pytest

from tests.support.cohort import (
    AGES,
    ANALYSES,
    LENGTH_BP,
    LOCI,
    SAMPLES,
    SITE,
    assert_same,
    cohort,
    job_in,
    log2_ratio,
    records,
    run,
    write_records,
)
from tests.support.saving import Style, write
from tmrca_dask.core.errors import InputError

SPREADSHEET = Style(";", quoted=True, newline="\r\n", encoding="utf-8-sig", empty_rows=True)


def test_files_from_a_spreadsheet_at_urls_give_the_clean_result(tmp_path, clean):
    tables = {
        "samples.csv": [
            ("Population", "Sample name"),
            *((name[0], name) for name in [*SAMPLES[::-1], "A99"]),
        ],
        "variants.csv": [("Chromosome", "Position", "rsID", "Allele"), ("chr2", "200 000", f"rs{SITE}", "g")],
        "map.csv": [
            ("chr", "pos", "cM"),
            ("chr2", 0, 0),
            ("chr2", "150 000", "0,15"),
            ("chr2", "300 000", "0,3"),
        ],
        "mask.csv": [("chr2", 5000, LENGTH_BP, "b"), ("chr2", 0, 9000, "a")],
    }
    for name, rows in tables.items():
        fsspec.filesystem("memory").put_file(SPREADSHEET.save(tmp_path / name, rows), f"/side/{name}")
    listed = {
        name: ANALYSES[name] | {"variants": "memory://side/variants.csv"}
        for name in ("calibrated", "published")
    }
    keys = {"recombination": {"map": "memory://side/map.csv"}, "mask": {"include": "memory://side/mask.*"}}
    found = run(job_in(tmp_path, None, ANALYSES | listed, samples="memory://side/samples.csv", **keys))
    assert_same(found, clean)
    frequency = f"frequency A {clean.published.frequency[0]:.3g}"
    for words in (
        "A 30, B 10",
        "1 listed but not",
        "interpolated format",
        "averages 1 cM/Mb",
        "100.0% of",
        frequency,
    ):
        assert words in found.understood


def test_startmrcas_files_work_unchanged(tmp_path):
    lists = {
        label: write(tmp_path / label, "\n".join(name for name in SAMPLES if name[0] == label))
        for label in "AB"
    }
    analyses = {"ages": ANALYSES["published"] | {"reference": ["B"]}}
    keys = {
        "samples": lists,
        "recombination": {
            "map": write(tmp_path / "rec.txt", "1 5 3e-08\n1 99 0\n2 1 1e-08\n2 1e+05 1e-08\n2 4e+05 0\n")
        },
        "mask": {"include": write(tmp_path / "sequenced.bed", "2\t0\t400000\n")},
    }
    assert_same(run(job_in(tmp_path, None, analyses, **keys)), run(job_in(tmp_path, None, analyses)))


def test_a_fine_scale_map_is_used_unless_averaged(tmp_path, clean):
    path = write(tmp_path / "map.txt", "pos chr cM\n0 2 0\n160000 2 0.01\n240000 2 0.39\n400000 2 0.4\n")
    usual, averaged = (
        run(
            job_in(
                tmp_path, None, ["calibrated", "published"], recombination={"map": path, "average": average}
            )
        )
        for average in (None, True)
    )
    assert log2_ratio(usual.published, averaged.published) == 0
    assert log2_ratio(usual.calibrated, averaged.calibrated) != 0
    for name, table in averaged.tables.items():
        assert abs(log2_ratio(table, clean.tables[name])) < 0.1


def test_children_are_left_out_of_populations_alone(tmp_path):
    parents = {"A01": "A00", "B01": "B00"}
    pedigree = "SampleID FatherID MotherID Population\n"
    pedigree += "".join(f"{name} {parents.get(name, 0)} 0 {name[0]}\n" for name in SAMPLES)
    analyses = ANALYSES | {"individuals": LOCI | {"populations": ["B"]}}
    found = run(job_in(tmp_path, None, analyses, samples=write(tmp_path / "ped.txt", pedigree)))
    assert "2 left out of populations as children" in found.understood
    assert "B01" in set(found.tables.pop("individuals").group)
    unrelated = write(
        tmp_path / "few.txt", "".join(f"{name} {name[0]}\n" for name in SAMPLES if name not in parents)
    )
    assert_same(found, run(job_in(tmp_path, None, list(found.tables), samples=unrelated)))


def test_a_mask_for_each_genome(tmp_path, clean):
    for name in SAMPLES:
        ranges = [(at, at + 750) for at in range(0, LENGTH_BP, 2000)] if name == "A00" else [(0, LENGTH_BP)]
        write(tmp_path / f"{name}.bed", "".join(f"chr2\t{start}\t{end}\n" for start, end in ranges))
    found = run(job_in(tmp_path, mask={"include": tmp_path / "{sample}.bed"}))
    assert found.individuals.groupby("group").callable_bp.max().to_dict() == {"A00": 750, "B00": 1500}
    assert found.population.differences.tolist() == clean.population.differences.tolist()
    assert abs(log2_ratio(found.calibrated, clean.calibrated)) < 0.2
    (tmp_path / "A00.bed").unlink()
    for name in ("calibrated", "individuals"):
        with pytest.raises(InputError, match=r"A00\.bed: no such file"):
            run(job_in(tmp_path, None, [name], mask={"include": tmp_path / "{sample}.bed"}))


def test_include_and_exclude_are_opposites_and_hide_what_they_mask(tmp_path):
    kept = write(tmp_path / "in.bed", f"2 0 100500\n2 150000 {LENGTH_BP}\n")
    found = run(job_in(tmp_path, mask={"include": kept}))
    calls, hidden = cohort().haplotypes.copy(), (cohort().position > 100_500) & (cohort().position <= 150_000)
    calls[hidden] = np.random.default_rng(3).integers(0, 2, calls[hidden].shape)
    noisy = write_records(tmp_path / "noisy.vcf", records(calls))
    assert_same(
        run(job_in(tmp_path, noisy, mask={"exclude": write(tmp_path / "out.bed", "2 100500 150000")})), found
    )
    assert found.individuals.query("start == 100_000").callable_bp.tolist() == [500, 500]


@pytest.mark.parametrize(
    ("key", "text", "message"),
    [
        ("include", "21 0 5000", "names none of the genomes' contigs: it has 21, and they have 2"),
        ("exclude", f"2 0 {LENGTH_BP}", "leaves no base"),
        ("include", f"2 0 {LENGTH_BP + 1}", "past the end of contig 2"),
        ("map", "21 1 0\n21 900000 1", "no map of contig 2"),
        ("map", "2 1 0\n2 900000 1", "past the end of contig 2"),
        ("map", "pos cM\n1 0\n900000 1", "past the end of contig 2"),
        (
            "map",
            "".join(f"2 rs{at} {at / 1e6} {at + 5000}\n" for at in cohort().position[:500]),
            "another build",
        ),
    ],
    ids=[
        "mask elsewhere",
        "all masked",
        "long mask",
        "map elsewhere",
        "long map",
        "long unnamed map",
        "moved IDs",
    ],
)
def test_a_side_file_that_does_not_fit_the_genomes_is_refused(tmp_path, key, text, message):
    genomes = write_records(tmp_path / "a.vcf", records(), lengths={"2": LENGTH_BP, "21": 10**6})
    keys = {"recombination" if key == "map" else "mask": {key: write(tmp_path / "side.txt", text)}}
    job = job_in(tmp_path, genomes, **keys)
    with pytest.raises(InputError, match=rf"side\.txt.*{message}"):
        run(job)
    assert not (job["output"] / "calibrated").exists()


def test_a_build_that_the_files_contradict_is_refused(tmp_path):
    path = write(tmp_path / "map.b38.txt", "2 1 0\n2 300000 0.3\n")
    named = write_records(tmp_path / "a.b37.vcf", records(), lengths={})
    for keys in (
        {"genomes": named},
        {"genomes": write_records(tmp_path / "a.vcf", records(), lengths={}), "build": "hg19"},
    ):
        with pytest.raises(InputError, match="of GRCh38, but the genomes are of GRCh37"):
            run(job_in(tmp_path, recombination={"map": path}, **keys))
    grch37 = write_records(tmp_path / "b.vcf", records(), lengths={"2": 243199373})
    with pytest.raises(InputError, match="GRCh37"):
        run(job_in(tmp_path, grch37, build="GRCh38"))
    misnamed = write_records(tmp_path / "b.b38.vcf", records(), lengths={"2": 243199373})
    with pytest.raises(InputError, match="its name says GRCh38, but its content says GRCh37"):
        run(job_in(tmp_path, misnamed, recombination={"map": path}))
    with pytest.raises(InputError, match="another build"):
        run(job_in(tmp_path, None, {"ages": AGES | {"variants": [f"rs{SITE}:2:150000:G"]}}))


def test_the_lengths_in_plinks_header_are_no_sign_of_another_build(tmp_path):
    header = {"lengths": {"2": cohort().position[-1] + 1}, "header": ["##source=PLINKv1.90"]}
    genomes = write_records(tmp_path / "a.vcf", records(), **header)
    job = job_in(
        tmp_path, genomes, ["published"], recombination={"map": write(tmp_path / "m", "2 1 0\n2 900000 1\n")}
    )
    assert run(job).published.status[0] == "done"


def test_an_absent_variant_needs_no_map(tmp_path):
    genomes = write_records(tmp_path / "a.vcf", records(), lengths={"2": LENGTH_BP, "4": 10**6})
    analyses = {"ages": ANALYSES["published"] | {"variants": ["4:5000:G", f"2:{SITE}:G"]}}
    for text in ("2 1 0\n2 300000 0.3\n", "pos cM\n1 0\n300000 0.3\n"):
        job = job_in(tmp_path, genomes, analyses, recombination={"map": write(tmp_path / "map.txt", text)})
        assert run(job).ages.status.tolist() == ["skipped", "done"]


def test_a_map_that_names_no_contig_never_serves_two(tmp_path):
    genomes = write_records(tmp_path / "a.vcf", [*records(contig="1"), *records()])
    keys = {"map": write(tmp_path / "map.txt", "pos cM\n1 0\n300000 0.3\n")}
    with pytest.raises(InputError, match=r"the genomes have 1, 2\. Say which"):
        run(job_in(tmp_path, genomes, ["published"], recombination=keys))
    assert (
        run(job_in(tmp_path, genomes, ["published"], recombination=keys | {"contig": 2})).published.status[0]
        == "done"
    )


def test_faults_in_several_files_are_refused_together(tmp_path):
    keys = {
        "samples": write(tmp_path / "s.txt", "x A\n"),
        "mask": {"include": write(tmp_path / "m.bed", "2 9 5\n")},
    }
    with pytest.raises(InputError, match=r"s\.txt: none of its samples.*\n.*m\.bed, line 1"):
        run(job_in(tmp_path, **keys))


def test_output_that_cannot_be_written_is_refused(tmp_path):
    with pytest.raises(InputError, match="cannot write"):
        run(job_in(tmp_path, output=write(tmp_path / "a file", "")))


def test_names_stay_text_in_spreadsheets(tmp_path):
    samples = write(
        tmp_path / "s.tsv", "sample\tpop\n" + "".join(f"{name}\t={name[0]}+../1\n" for name in SAMPLES)
    )
    analyses = {
        "ages": ANALYSES["published"] | {"populations": None},
        "loci": LOCI | {"within": "population"},
    }
    job = job_in(tmp_path, None, analyses, samples=samples)
    assert run(job).ages.population.tolist() == ["=A+../1", "=B+../1"]
    for path in job["output"].rglob("*.tsv"):
        assert not [cell for cell in path.read_text().split() if cell.lstrip('"').startswith("=")]
