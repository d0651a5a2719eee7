"""Genotype files as users have them, from the job to both analyses' tables."""

import gzip
import shutil
import subprocess
from pathlib import Path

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
    selected,
    write_records,
)
from tests.support.saving import write
from tmrca_dask.core.errors import InputError

PUBLISHED = ANALYSES["published"]


def dated(tmp_path, rows, variants, **keys):
    job = job_in(
        tmp_path, write_records(tmp_path / "a.vcf", rows), {"ages": PUBLISHED | keys | {"variants": variants}}
    )
    return run(job).ages


def assert_refused(job, message):
    with pytest.raises(InputError, match=message):
        run(job)
    assert not [name for name in job["analyses"] if (job["output"] / name).exists()]


def test_the_clean_files_give_the_truth(clean):
    for ages in (clean.calibrated, clean.published):
        assert abs(np.log2(ages.tmrca_generations[0] / cohort().truths[0].tmrca_generations)) < 1.2
    different = cohort().haplotypes[:, 0] != cohort().haplotypes[:, 1]
    loci = clean.individuals.query("group == 'A00'")
    inside = (cohort().position > loci.start.to_numpy()[:, None]) & (
        cohort().position <= loci.end.to_numpy()[:, None]
    )
    assert loci.differences.tolist() == (inside & different).sum(axis=1).tolist()


def test_plain_gzip_with_a_bare_header_and_lower_case_bases(tmp_path, clean):
    rows = [["chr2", *row[1:3], "a", "g", *row[5:]] for row in records()]
    lines = Path(write_records(tmp_path / "a.vcf", rows, lengths={})).read_text().splitlines(keepends=True)
    text = "".join(line for line in lines if not line.startswith(("##FORMAT", "##INFO")))
    (tmp_path / "a.vcf.gz").write_bytes(gzip.compress(text.replace("\n", "\r\n").encode()))
    # With no length in the header, the 92 bases after the last record are no part of the last locus's flank.
    assert_same(run(job_in(tmp_path, tmp_path / "a.vcf.gz")), clean, rtol=0.02)


@pytest.mark.skipif(not shutil.which("bcftools"), reason="needs bcftools")
@pytest.mark.parametrize("form", ["bcf", "stale index"])
def test_bcf_and_a_stale_index(tmp_path, clean, form):
    path = write_records(tmp_path / "a.vcf.gz", records(keep=slice(0, 50)))
    subprocess.run(["bcftools", "index", "--tbi", path], check=True)
    write_records(path, records())
    if form == "bcf":
        subprocess.run(["bcftools", "view", "-Ob", "-o", tmp_path / "a.bcf", path], check=True)
    assert_same(run(job_in(tmp_path, tmp_path / "a.bcf" if form == "bcf" else path)), clean)


def test_samples_go_by_name_across_files(tmp_path):
    other = records(cohort().haplotypes[::-1], contig="1")
    together = run(job_in(tmp_path, write_records(tmp_path / "both.vcf", [*other, *records()])))
    write_records(tmp_path / "chr1.vcf.gz", other, header=["##source=another"])
    write_records(tmp_path / "chr2.vcf.gz", [row[:9] + row[:8:-1] for row in records()], SAMPLES[::-1])
    assert_same(run(job_in(tmp_path, tmp_path / "chr*.vcf.gz")), together)
    assert set(together.individuals.contig) == {"1", "2"}


def test_records_that_are_left_out_change_nothing_and_are_counted(tmp_path, clean):
    rows, everyone = [], ["0|1"] * len(SAMPLES)
    for row in records():
        rows.append(row)
        if int(row[1]) % 7 == 0:
            rows += [
                row,
                [*row[:3], "AT", "A", *row[5:9], *everyone],
                [*row[:4], "<DEL>", *row[5:9], *everyone],
            ]
    found = run(job_in(tmp_path, write_records(tmp_path / "a.vcf", rows)))
    assert_same(found, clean)
    assert all(word in found.understood for word in ("indel", "symbolic"))


def test_a_record_that_failed_its_filter_is_no_difference(tmp_path, clean):
    failed = [[*row[:6], "LowQual", *row[7:]] if int(row[1]) % 5 == 1 else row for row in records()]
    found = run(job_in(tmp_path, write_records(tmp_path / "a.vcf", failed), ["individuals"]))
    assert 0.7 < found.individuals.differences.sum() / clean.individuals.differences.sum() < 0.9
    assert "FILTER" in found.understood


def test_split_and_joined_sites_give_the_same_result(tmp_path):
    calls = cohort().haplotypes.copy()
    third = (cohort().position % 5 == 0)[:, None] & (calls == 0) & (np.arange(80) % 7 == 0)
    joined = records(np.where(third, 2, calls), alleles=["AGT" if any(row) else "AG" for row in third])
    extra = records(third.astype(int), alleles=["AT"] * len(calls))
    extra = [row for row, has in zip(extra, third, strict=True) if has.any()]
    split = sorted([*extra, *records()], key=lambda row: int(row[1]))
    results = [
        run(job_in(tmp_path, write_records(tmp_path / f"{len(rows)}.vcf", rows))) for rows in (joined, split)
    ]
    assert_same(*results)
    assert results[0].calibrated.status[0] == "done"


@pytest.mark.parametrize(
    ("alleles", "swap", "variant"),
    [
        (["G", "A"], ("01", "10"), f"2:{SITE}:G"),
        (["A", "C,G"], ("1", "2"), f"rs{SITE}:G"),
        (["A", "G"], ("", ""), f"chr2:{SITE}"),
    ],
    ids=["REF", "second ALT", "derived"],
)
def test_the_selected_allele_in_any_place(tmp_path, clean, alleles, swap, variant):
    rows = records()
    site = selected(rows)
    site[3:5], site[9:] = alleles, [call.translate(str.maketrans(*swap)) for call in site[9:]]
    ages = dated(tmp_path, rows, [variant])
    assert (ages.allele[0], ages.tmrca_generations[0]) == ("G", clean.published.tmrca_generations[0])


def test_a_selected_indel_is_dated(tmp_path, clean):
    rows = records()
    selected(rows)[3:5] = ["ATT", "A"]
    assert abs(log2_ratio(dated(tmp_path, rows, [f"2:{SITE}:A"]), clean.published)) < 0.3


def test_variants_that_cannot_be_dated_are_skipped_and_the_rest_go_on(tmp_path, clean):
    rows = records()
    singleton = rows[int(np.argmax(cohort().haplotypes[:, :60].sum(axis=1) == 1))]
    singleton[7] = "AA=.|||"
    reasons = {
        f"2:{SITE}:C": "A/G",
        f"2:{singleton[1]}": "give the selected allele",
        f"2:{singleton[1]}:G": "carrier",
        "2:9000000:G": "no variant",
        "4:5:G": "no contig 4",
        "rs1:G": "rs1",
    }
    ages = dated(tmp_path, rows, [*reasons, f"rs{SITE}:G", f"2:{SITE}:G"])
    assert ages.status.tolist() == ["skipped"] * len(reasons) + ["done"] * 2
    assert all(words in reason for words, reason in zip(reasons.values(), ages.reason, strict=False))
    assert ages.tmrca_generations[:-2].isna().all()
    assert set(ages.tmrca_generations[-2:]) == {clean.published.tmrca_generations[0]}


def test_a_fixed_allele_needs_a_reference(tmp_path):
    carries = np.flatnonzero(cohort().haplotypes[cohort().position == SITE][0, :60])
    rows = records(cohort().haplotypes[:, [*np.resize(carries, 60), *range(60, 80)]])
    alone = dated(tmp_path, rows, AGES["variants"])
    assert (alone.status[0], "`reference`" in alone.reason[0]) == ("skipped", True)
    against = dated(tmp_path, rows, AGES["variants"], reference=["B"])
    assert (against.status[0], against.frequency[0]) == ("done", 1)
    assert np.isnan(against.selection_coefficient[0])


def test_missing_calls_are_neither_reference_nor_mutations(tmp_path, clean):
    missing = (np.random.default_rng(1).random((len(cohort().position), 40)) < 0.2).repeat(2, axis=1)
    missing[cohort().position == SITE] = False
    found = run(
        job_in(
            tmp_path, write_records(tmp_path / "a.vcf", records(np.where(missing, -1, cohort().haplotypes)))
        )
    )
    assert found.individuals.callable_bp.sum() / clean.individuals.callable_bp.sum() == pytest.approx(
        0.8, abs=0.04
    )
    for name, table in found.tables.items():
        assert abs(log2_ratio(table, clean.tables[name])) < (
            0.5 if name in ("calibrated", "published") else 0.2
        ), name


def test_reference_blocks_and_invariant_sites_say_what_is_callable(tmp_path, clean):
    def block(first, last):
        return [
            "2",
            str(first),
            ".",
            "A",
            "<NON_REF>",
            ".",
            ".",
            f"END={last}",
            "GT",
            *["0|0"] * len(SAMPLES),
        ]

    rows, last = [], 0
    for row in records():
        if last + 1 < int(row[1]) and not 20_000 < last < 30_000:
            rows.append(block(last + 1, int(row[1]) - 1))
        rows.append([*row[:4], "G,<NON_REF>", *row[5:]])
        last = int(row[1])
    found = run(job_in(tmp_path, write_records(tmp_path / "a.g.vcf", rows)))
    assert found.individuals.query("22_000 <= start < 28_000").callable_bp.sum() < 200
    assert set(found.individuals.query("40_000 <= start < 300_000").callable_bp) == {1500}
    assert abs(log2_ratio(found.calibrated, clean.calibrated)) < 0.3

    variable = {int(row[1]): row for row in records()}
    invariant = [".", "A", ".", ".", ".", ".", "GT", *["0|0"] * len(SAMPLES)]
    every = [variable.get(at) or ["2", str(at), *invariant] for at in range(1, 8001) if not 2200 < at <= 2700]
    loci = run(job_in(tmp_path, write_records(tmp_path / "all.vcf", every), ["individuals"])).individuals
    assert loci.query("group == 'A00'").callable_bp.tolist() == [1500, 1000, 1500, 1500]


def test_unphased_genotypes(tmp_path, clean):
    path = write_records(tmp_path / "a.vcf", records(phased=False))
    assert_same(run(job_in(tmp_path, path, ["individuals"])), clean)
    for name in ("published", "population"):
        assert_refused(job_in(tmp_path, path, [name]), r"(?s)a\.vcf.*phased: true")
    ages = run(job_in(tmp_path, path, ["calibrated"])).calibrated
    assert "unphased" in ages["flags"][0]
    assert abs(log2_ratio(ages, clean.calibrated)) < 1
    assert_same(run(job_in(tmp_path, path, phased=True)), clean)


def test_a_few_unphased_heterozygotes_are_missing_data(tmp_path, clean):
    calls = cohort().haplotypes
    unphased = (np.random.default_rng(2).random((len(calls), 40)) < 0.02) & (calls[:, ::2] != calls[:, 1::2])
    unphased[cohort().position == SITE] = False
    files = {
        "a.vcf": records(phased=~unphased),
        "b.vcf": records(np.where(unphased.repeat(2, axis=1), -1, calls)),
    }
    paths = [write_records(tmp_path / name, rows) for name, rows in files.items()]
    assert_same(*(run(job_in(tmp_path, path, ["calibrated", "published"])) for path in paths))
    # Loci know that only heterozygotes were lost, and so are not too young.
    found = run(job_in(tmp_path, paths[0], ["population"]))
    assert abs(log2_ratio(found.population, clean.population)) < 0.05


def test_a_haploid_call_is_one_haplotype(tmp_path, clean):
    calls = cohort().haplotypes.copy()
    male = np.arange(80) % 4 == 1
    calls[np.ix_(cohort().position > 100_000, male)] = -2
    analyses = ANALYSES | {
        name: ANALYSES[name] | {"variants": f"23:{SITE}:G"} for name in ("calibrated", "published")
    }
    analyses["individuals"] = LOCI | {"individuals": ["A00", "A01"]}
    found = run(job_in(tmp_path, write_records(tmp_path / "a.vcf", records(calls, contig="chrX")), analyses))
    carries = calls[cohort().position == SITE][0, :60]
    assert found.calibrated.frequency[0] == pytest.approx(carries[carries >= 0].mean())
    assert abs(log2_ratio(found.published, clean.published)) < 0.5
    ends = found.individuals.dropna(subset="differences").groupby("group").start.max()
    assert ends["A00"] <= 102_000 < 390_000 < ends["A01"]
    assert set(found.population.query("start > 110_000").haplotypes) == {15}


@pytest.mark.parametrize("fault", ["unsorted", "cut off", "cut between blocks"])
def test_a_damaged_file_is_refused_every_time(tmp_path, fault):
    rows = records()
    if fault == "unsorted":
        rows[700], rows[701] = rows[701], rows[700]
    path = Path(write_records(tmp_path / "a.vcf.gz", rows))
    whole = path.read_bytes()
    path.write_bytes(
        {"unsorted": whole, "cut off": whole[: len(whole) // 2], "cut between blocks": whole[:-28]}[fault]
    )
    job = job_in(tmp_path, path)
    for _ in range(2):
        assert_refused(job, r"a\.vcf\.gz")


def test_bases_that_were_not_seen_are_no_evidence(tmp_path, clean):
    position = cohort().position
    seen = ((position > 50_000) & (position < 240_000)) | ((position > 350_000) & (position < 380_000))
    bed = write(tmp_path / "loci.bed", "".join(f"2 {at} {at + 1000}\n" for at in range(0, LENGTH_BP, 2000)))
    analyses = ANALYSES | {
        name: ANALYSES[name] | {"loci": {"bed": bed}} for name in ("individuals", "population")
    }
    path = write_records(tmp_path / "a.vcf", records(keep=seen))
    found = run(job_in(tmp_path, path, analyses))
    for loci in (found.individuals, found.population):
        assert (
            loci.query("start < 49_000 or 245_000 < start < 345_000 or start > 381_000")
            .differences.isna()
            .all()
        )
    gap = write(tmp_path / "gap.bed", "2 240000 350000")
    masked = run(job_in(tmp_path, path, ["calibrated", "published"], mask={"exclude": gap}))
    for name, table in masked.tables.items():
        assert abs(log2_ratio(found.tables[name], table)) < 0.1

    near = write_records(tmp_path / "b.vcf", records(keep=abs(position - SITE) < 40_000))
    assert "truncated" in run(job_in(tmp_path, near, ["calibrated"])).calibrated["flags"][0]
