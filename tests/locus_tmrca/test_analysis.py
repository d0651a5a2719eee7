"""Whole jobs, from VCFs to tables."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from tests.support.loci import LOCI, NAMES, RATE, REFERENCE_TABLES, Job
from tests.support.vcf import vcf_lines, write_lines, write_vcf
from tmrca_dask.analyses.locus_tmrca.tasks import counts as counting
from tmrca_dask.core.errors import InputError
from tmrca_dask.simulate import Population, Scenario, simulate_neutral


@pytest.fixture
def job(tmp_path):
    return Job(tmp_path)


@pytest.fixture
def sites():
    """Positions and calls for six samples, with a site in the first base and in the last."""
    rng = np.random.default_rng(1)
    position = np.union1d(rng.integers(1, 2000 * LOCI, 8000), [1, 1000, 1001, 2000, 2000 * LOCI])
    return position, (rng.random((position.size, 12)) < rng.beta(0.3, 1, (position.size, 1))).astype(np.int8)


def plain_counts(position, calls, starts, ends):
    """[samples, loci]"""
    different = (calls[:, ::2] != calls[:, 1::2]) & (calls[:, ::2] >= 0) & (calls[:, 1::2] >= 0)
    return np.array(
        [different[(position > a) & (position <= b)].sum(axis=0) for a, b in zip(starts, ends, strict=True)]
    ).T


def grid(loci, column):
    return loci.pivot(index="group", columns="start", values=column).to_numpy()


def test_the_authors_three_tables(job):
    rng, longest = np.random.default_rng(2), max(sum(loci) for loci, _ in REFERENCE_TABLES.values())
    counts = np.zeros((longest, 3), int)
    for column, (name, (loci, _)) in enumerate(REFERENCE_TABLES.items()):
        counts[: sum(loci), column] = rng.permutation(np.repeat(np.arange(len(loci)), loci))
        job.write(f"{name}.bed", [("1", 0, 1000 * sum(loci))])
    locus, rank = np.nonzero(np.arange(10) < counts.max(axis=1, keepdims=True))
    calls = np.zeros((locus.size + 1, 6), int)
    calls[:-1, ::2] = rank[:, None] < counts[locus]
    position = np.append(1000 * locus + 100 * rank + 1, 1000 * longest)
    write_vcf(job.folder / "g.vcf", position, calls, samples=list(REFERENCE_TABLES), phased=False)

    top = {"mask": {"include": str(job.folder / "{sample}.bed")}}
    (job.folder / "job.yaml").write_text(
        json.dumps(job.spec(top=top, loci={"length_bp": 900, "gap_bp": 100}))
    )
    subprocess.run([sys.executable, "-m", "tmrca_dask", "run", job.folder / "job.yaml"], check=True)
    loci = job.table("loci")
    for name, table in job.table("calibration").groupby("group"):
        histogram, expected = REFERENCE_TABLES[name]
        assert table.loci.tolist() == table.whole_loci.tolist() == histogram
        assert table.robbins.dropna().tolist() == pytest.approx(expected, abs=1e-7)
        rows = loci[(loci.group == name) & (loci.differences == 2)]
        assert rows.robbins_generations.to_numpy() == pytest.approx(expected[2] / (2 * RATE * 900))
    assert loci.group.nunique() == 3
    assert loci.tmrca_generations.notna().all()


def test_every_output_for_individuals(job, sites):
    job.vcf(*sites, phased=False)
    loci = job.run(top={"effective_size": 10_000, "generation_years": 25})
    expected = plain_counts(*sites, 2000 * np.arange(LOCI), 2000 * np.arange(LOCI) + 1000)
    np.testing.assert_array_equal(grid(loci, "differences"), expected)
    assert (loci.callable_bp == 1000).all()
    assert grid(loci, "tang_generations") == pytest.approx(expected / 2e-5)
    assert grid(loci, "bayes_generations") == pytest.approx((expected + 1) / 7e-5)
    assert loci.tmrca_years.to_numpy() == pytest.approx(25 * loci.tmrca_generations)
    assert loci.four_gamete_failed.isna().all()

    groups, pairs = job.table("groups"), job.table("comparison")
    assert groups.group.repeat(groups.loci).tolist() == loci.group.tolist()
    assert groups.mean_generations.to_numpy() == pytest.approx(expected.mean(axis=1) / 2e-5)
    assert job.table("distribution").groupby("group").probability.sum().to_numpy() == pytest.approx(1)
    assert len(pairs) == 15
    assert pairs.ratio[0] == pytest.approx(expected[1].sum() / expected[0].sum())
    counts = xr.open_zarr(job.folder / "out/a/counts.zarr", chunks=None)
    np.testing.assert_array_equal(counts.differences.sel(group=NAMES).T, expected)
    assert (counts.contig[1].item(), counts.start[1].item(), counts.callable_bp.min().item()) == (
        "1",
        2000,
        1000,
    )


def test_bed_loci_in_any_order_with_repeats_overlaps_and_rates(job, sites):
    job.vcf(*sites)
    rng = np.random.default_rng(3)
    starts = np.sort(rng.choice(700_000, 300, replace=False))
    ends, rates = starts + rng.integers(1, 5000, 300), rng.uniform(0.5, 2, 300).round(2)
    rows = [("chr1", starts[row], ends[row], "name", rates[row]) for row in [*rng.permutation(300), 7]]
    bed = job.write("loci.bed", [("chrom", "start", "end", "name", "Rate"), *rows, ("chr9", 0, 10, "x", 1)])
    loci = job.run(loci={"bed": bed, "rate_column": "rate"})
    expected = plain_counts(*sites, starts, ends)
    np.testing.assert_array_equal(grid(loci, "differences"), expected)
    assert grid(loci, "tang_generations") == pytest.approx(expected / (2 * RATE * rates * (ends - starts)))
    pd.testing.assert_frame_equal(loci, job.run(loci={"bed": bed, "rate_column": 5}))


def test_masks_shorten_loci_and_robbins_cuts_them_to_one_length(job, sites):
    position, calls = sites
    job.vcf(position, calls)
    starts = 2000 * np.arange(LOCI)
    hidden = np.resize([0, 100, 100, 500, 1000], LOCI)
    mask = job.write(
        "hide.bed", [("chr1", start, start + bp) for start, bp in zip(starts, hidden, strict=True)]
    )
    loci = job.run(top={"mask": {"exclude": mask}})
    kept = hidden < 1000
    np.testing.assert_array_equal(
        grid(loci, "differences"), plain_counts(*sites, starts + hidden, starts + 1000)[:, kept]
    )
    assert (grid(loci, "callable_bp") == 1000 - hidden[kept]).all()
    assert (job.table("groups").robbins_bp == 900).all()
    assert (loci.robbins_differences.isna() == (loci.callable_bp == 500)).all()
    whole = loci[loci.callable_bp == 1000]
    assert whole.robbins_differences.sum() / whole.differences.sum() == pytest.approx(0.9, abs=0.04)
    assert loci.tmrca_generations.notna().all()


@pytest.mark.parametrize("within", ["individual", "population"])
def test_missing_calls_shrink_the_callable_length(job, sites, within):
    position, calls = sites
    job.vcf(position, calls)
    job.run(within=within)
    complete = job.table("groups").mean_generations.mean()
    holed = np.where(
        np.repeat(np.random.default_rng(4).random((position.size, 6)) < 0.2, 2, axis=1), -1, calls
    )
    holed[(position > 2000) & (position <= 3000)] = -1
    job.vcf(position, holed, "holed.vcf")
    loci = job.run("holed.vcf", within=within)
    assert loci.callable_bp.mean() == pytest.approx({"individual": 800, "population": 655}[within], abs=15)
    assert 2000 not in loci.start.to_numpy()
    assert job.table("groups").mean_generations.mean() == pytest.approx(complete, rel=0.06)


@pytest.mark.parametrize("within", ["individual", "population"])
def test_a_mask_for_each_genome(job, within):
    job.vcf([1, 300, 800, 2000 * LOCI], [[0, 0, 0, 0], [0, 1, 0, 0], [0, 1, 0, 1], [0, 0, 0, 0]])
    job.write("s0000.bed", [("1", 0, 1000)])
    job.write("s0001.bed", [("1", 0, 400)])
    loci = job.run(top={"mask": {"include": str(job.folder / "{sample}.bed")}}, within=within)
    if within == "individual":
        assert loci[["callable_bp", "differences"]].to_numpy().tolist() == [[1000, 2], [400, 0]]
    else:
        assert loci.callable_bp.tolist() == [(1000 + 5 * 400) / 6]
    (job.folder / "s0001.bed").unlink()
    with pytest.raises(InputError, match=r"s0001\.bed"):
        job.run(top={"mask": {"include": str(job.folder / "{sample}.bed")}}, within=within)


def test_all_sites_vcfs_and_gvcfs_say_what_is_callable(job):
    def record(position, alternate, info, genotype):
        return f"1\t{position}\t.\tA\t{alternate}\t.\t.\t{info}\tGT\t{genotype}"

    genotypes = {**dict.fromkeys([*range(1, 701), *range(2001, 2301)], "0/0"), 500: "0/1"}
    genotypes |= dict.fromkeys(range(601, 701), "./.")
    lines = [record(at, "G" if call == "0/1" else ".", ".", call) for at, call in genotypes.items()]
    write_lines(job.folder / "all.vcf", lines, ["one"], lengths={"1": 9000})
    blocks = [(1, 499, "0/0"), (501, 600, "0/0"), (601, 700, "./."), (2001, 2300, "0/0")]
    lines = [record(first, "<NON_REF>", f"END={last}", call) for first, last, call in blocks]
    lines.insert(1, record(500, "G,<NON_REF>", ".", "0/1"))
    header = ['##INFO=<ID=END,Number=1,Type=Integer,Description="End">']
    write_lines(job.folder / "blocks.g.vcf", lines, ["one"], lengths={"1": 9000}, header=header)
    for name in ("all.vcf", "blocks.g.vcf"):
        rows = job.run(name)[["start", "callable_bp", "differences"]].to_numpy().tolist()
        assert rows == [[0, 600, 1], [2000, 300, 0]]


@pytest.mark.parametrize("masked", [False, True])
def test_stretches_without_data_are_not_loci(job, sites, masked):
    position, calls = sites
    position = position + np.where(position > 400_000, 5_000_000, 2_000_000)
    write_vcf(job.folder / "g.vcf", position, calls, length=20_000_000)
    top = {"mask": {"include": job.write("all.bed", [("1", 0, 20_000_000)])}} if masked else {}
    starts = job.run(top=top).start.unique()
    assert starts.tolist() == [*range(2_000_000, 2_400_000, 2000), *range(5_400_000, 5_800_000, 2000)]


def test_listed_loci_just_beyond_the_first_and_last_records_count(job):
    starts = 1_000_000 + 1000 * np.arange(50)
    write_vcf(job.folder / "g.vcf", starts[3:-3] + 500, [[0, 1]] * 44)
    loci = job.run(loci={"bed": job.write("loci.bed", [("1", start, start + 1000) for start in starts])})
    assert loci.callable_bp.tolist() == [1000] * 50


def test_x_is_fitted_apart_and_males_have_one_copy_outside_its_pseudoautosomal_region(job, sites):
    position, calls = sites
    on_x = calls.copy()
    on_x[position > 100_000, 1:4:2] = -2
    sparse = np.arange(position.size) % 4 == 0
    lines = [
        *vcf_lines(position, calls, contig="chr1"),
        *vcf_lines(position[sparse], on_x[sparse], contig="chrX"),
    ]
    write_lines(job.folder / "g.vcf", lines, NAMES)
    loci = job.run()
    groups = job.table("groups").set_index(["group", "chromosomes"])
    assert groups.loci["s0000", "chrX"] == 50
    assert groups.status.unstack().to_dict("list") == {
        "autosomes": ["done"] * 6,
        "chrX": ["skipped"] * 2 + ["done"] * 4,
    }
    empty = (
        loci[(loci.group == "s0005") & (loci.differences == 0)].groupby("contig").tmrca_generations.median()
    )
    assert empty["chrX"] < empty["chr1"] / 2

    loci = job.run(within="population", contigs="X")
    assert (loci.haplotypes == np.where(loci.start < 100_000, 12, 10)).all()
    assert (loci.callable_bp[:-1] == 1000).all()


def test_haploid_samples_have_no_pair_of_their_own_but_form_a_population(job, sites):
    position, calls = sites
    calls[:, 1::2] = -2
    job.vcf(position, calls)
    # These sites are unlinked, as pseudo-haploid calls are.
    top = {"read_as": {"ploidy": "as_written"}, "effective_size": 10_000}
    assert job.run(top=top).empty
    assert set(job.table("groups").status) == {"skipped"}
    assert job.run(top=top, within="population", individuals=NAMES[0]).empty
    assert set(job.run(top=top, within="population").haplotypes) == {6}
    pair = job.run(top=top, within="population", individuals=NAMES[:2])
    expected = plain_counts(position, calls[:, [0, 2]], pair.start, pair.end)[0]
    assert pair.bayes_generations.to_numpy() == pytest.approx((expected + 1) / 7e-5)


def test_children_are_left_out_of_populations_only(job, sites):
    job.vcf(*sites)
    rows = [(name, "0", "0", "P") for name in NAMES[:5]] + [(NAMES[5], *NAMES[:2], "P")]
    top = {"samples": job.write("family.tsv", [("SampleID", "FatherID", "MotherID", "Population"), *rows])}
    assert job.run(top=top).group.nunique() == 6
    assert set(job.run(top=top, within="population").haplotypes) == {10}
    loci = job.run(top=top, within="population", individuals=NAMES)
    assert (set(loci.group), set(loci.haplotypes)) == ({"individuals"}, {12})


def test_populations_need_phase_but_bear_a_few_unphased_calls(job, sites):
    position, calls = sites
    job.vcf(position, calls, phased=False)
    with pytest.raises(InputError, match="phase"):
        job.run(within="population")
    job.vcf(position, calls, "few.vcf", phased=np.random.default_rng(5).random((position.size, 6)) > 0.01)
    loci = job.run("few.vcf", within="population")
    assert loci.callable_bp.mean() == pytest.approx(1000 * 0.99**2, abs=5)
    assert loci.bayes_generations.isna().all()
    assert job.table("groups").four_gamete_failed_loci[0] == loci.four_gamete_failed.sum() > 0


@pytest.mark.parametrize("within", ["individual", "population"])
def test_too_few_loci_are_said_plainly(job, sites, within):
    job.vcf(*sites)
    loci = job.run(loci={"length_bp": 1000, "gap_bp": 50_000}, within=within, model="king2016")
    assert loci[["tmrca_generations", "robbins_generations"]].isna().all(axis=None)
    assert loci.tang_generations.notna().all()
    assert set(job.table("groups").reason) == {"too few loci for empirical Bayes: 16, and it needs 100"}
    assert "Too few loci" in job.notes()


@pytest.mark.parametrize("within", ["individual", "population"])
def test_adding_a_population_computes_only_its_units(job, sites, within):
    job.vcf(*sites)
    first = job.run(top=job.populations(), within=within, populations="A")
    before = job.parts()
    both = job.run(top=job.populations(), within=within)
    keys = pd.concat(pd.read_parquet(path, columns=["key"]) for path in job.parts() - before).key
    assert len(keys) == 4
    assert keys.str.contains(" B").all()
    pd.testing.assert_frame_equal(first, both[: len(first)])


@pytest.fixture(scope="module")
def cohort():
    found = simulate_neutral(Scenario((Population(haplotypes=100),), length_bp=2000 * LOCI), 1, alleles=0)
    copies = found.haplotypes.sum(axis=1)
    return found.position, found.haplotypes, np.minimum(copies, 100 - copies)


@pytest.mark.parametrize(("step", "cause"), [(1, "frequency filter.* at least 8% too young"), (8, "array")])
def test_genomes_with_only_common_variants_are_refused(job, cohort, step, cause):
    position, calls, minor = cohort
    rows = np.flatnonzero(minor >= 5)[::step]
    job.vcf(position[rows], calls[rows])
    with pytest.raises(InputError, match=cause):
        job.run(individuals="s0001")
    assert not job.parts()
    assert len(job.run(individuals="s0001", accept_filtered=True)) == LOCI
    assert "singletons" in job.notes()


def test_milder_losses_are_pointed_out_and_inbred_lines_are_not(job, cohort):
    position, calls, minor = cohort
    files = {
        "all": (position, calls),
        "inbred": (position, calls[:, :20].repeat(2, axis=1)),
        "mild": (position[minor > 1], calls[minor > 1]),
        "thin": (position[::30], calls[::30]),
    }
    for name, sites in files.items():
        job.vcf(*sites, f"{name}.vcf")
        job.run(f"{name}.vcf", within="population")
        found = ("rarest variants" in job.notes(), "very few" in job.notes())
        assert found == (name == "mild", name == "thin")


def test_a_genomes_numbers_do_not_depend_on_its_company(job, sites):
    position, calls = sites
    job.vcf(position, np.where(np.random.default_rng(6).random(calls.shape) < 0.05, -1, calls))
    everyone, alone = job.run(), job.run(individuals="s0003")
    pd.testing.assert_frame_equal(alone, everyone[everyone.group == "s0003"].reset_index(drop=True))


def test_a_group_with_a_failed_block_is_not_fitted(job, sites, monkeypatch):
    position, calls = sites
    write_lines(
        job.folder / "g.vcf",
        [line for name in "12" for line in vcf_lines(position, calls, contig=name)],
        NAMES,
    )
    read = counting._read

    def flaky(task):
        if task.loci.contig == "2" and 0 in task.selection.samples:
            raise OSError("the disk went away")
        return read(task)

    with monkeypatch.context() as patch:
        patch.setattr(counting, "_read", flaky)
        assert set(job.run(top=job.populations()).group) == set(NAMES[3:])
    assert not job.results.complete
    groups = job.table("groups")
    assert groups.status.tolist() == ["failed"] * 3 + ["done"] * 3
    assert groups.reason[0] == "1 of 2 blocks failed: OSError: the disk went away"
    assert len(job.run(top=job.populations())) == 6 * 2 * LOCI
    assert job.results.complete


@pytest.mark.parametrize(
    ("rows", "params", "message"),
    [
        ([("7", 0, 10)], {}, "no locus on 1"),
        ([("1", 0, 900_000)], {}, "past the end of contig 1"),
        ([("1", 0, 10, 1e-8)], {"rate_column": 4}, "relative to `mutation_rate`"),
        ([("1", 0, 10, 1), ("1", 0, 10, 2)], {"rate_column": 4}, "listed twice"),
        ([("1", 0, 10, 1), ("1", 20, 30, 0)], {"rate_column": 4}, "line 2"),
        ([("1", 0, 10)], {"rate_column": 4}, "no column"),
        ([("1", 0, 10)], {"gap_bp": 5}, "not both"),
    ],
)
def test_bad_loci_are_refused(job, rows, params, message):
    job.vcf([1, 500], [[0, 1], [0, 1]])
    with pytest.raises(InputError, match=message):
        job.run(loci={"bed": job.write("loci.bed", rows), **params})


@pytest.mark.parametrize("key", ["contigs", "fit_apart", "individuals", "populations", "compare_with"])
def test_unknown_names_are_refused(job, key):
    job.vcf([1, 500], [[0, 1], [0, 1]])
    with pytest.raises(InputError, match="absent"):
        job.run(**{key: ["absent"]})


@pytest.mark.parametrize("position", [0, 30_000])
def test_data_that_holds_no_locus_is_refused(job, position):
    write_vcf(job.folder / "g.vcf", [position], [[0, 1]])
    with pytest.raises(InputError, match="No locus falls"):
        job.run(loci={"gap_bp": 50_000})


def test_real_genomes_on_chromosome_21(job, real_data):
    top = {
        "mutation_rate": 1.25e-8,
        "mask": {"include": str(real_data / "chr21_NA12878_Platinum_confident.hg19.bed.gz")},
    }
    job.run(real_data / "chr21_NA12878_Platinum.hg19.vcf.gz", top)
    deep = job.table("groups").mean_generations[0]
    loci = job.run(real_data / "chr21_NA20787_TSI.b37.vcf.gz", {"mutation_rate": 1.25e-8})
    assert not loci.start.between(11_300_000, 14_300_000).any()
    assert 25_000 < deep < 40_000
    assert job.table("groups").mean_generations[0] == pytest.approx(deep, rel=0.2)


def test_yoruba_trees_are_older_around_edar(job, real_data):
    top = {
        "mutation_rate": 1.25e-8,
        "samples": str(real_data / "integrated_call_samples_v3.20130502.ALL.panel"),
    }
    job.run(real_data / "EDAR_3Mb_CHB_FIN_YRI.b37.vcf.gz", top, within="population", compare_with="YRI")
    assert job.table("groups").mean_generations.between(25_000, 100_000).all()
    assert (job.table("comparison").set_index("group").ratio_high[["CHB", "FIN"]] < 1).all()
