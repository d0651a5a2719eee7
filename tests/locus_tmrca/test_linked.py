"""The linked model through whole jobs, on recombining genomes whose true times are known."""

import msprime
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tmrca_dask as td
from studies.locus_tmrca.genomes import root_times
from tests.support.loci import NAMES, RATE, Job
from tests.support.vcf import vcf_lines, write_lines, write_vcf
from tmrca_dask.analyses.locus_tmrca import flanks, tiling
from tmrca_dask.analyses.locus_tmrca.groups import draw_pairs
from tmrca_dask.analyses.locus_tmrca.in_memory import date_loci
from tmrca_dask.core.errors import InputError

LENGTH = 4_000_000
STARTS = np.arange(0, LENGTH, 2000)
TIMES = ["tmrca_generations", "tmrca_low_generations", "tmrca_high_generations"]
SPLIT = 10_000


class Genomes:
    """Three genomes from each of two populations of 12,000."""

    def __init__(self, recombination=1e-8, mutation=RATE):
        demography = msprime.Demography.isolated_model([12_000] * 3)
        demography.add_population_split(SPLIT, derived=[0, 1], ancestral=2)
        trees = msprime.sim_ancestry(
            {0: 3, 1: 3},
            demography=demography,
            sequence_length=LENGTH,
            recombination_rate=recombination,
            random_seed=1,
        )
        self.trees = msprime.sim_mutations(trees, mutation, model="binary", random_seed=1)
        self.position = self.trees.sites_position.astype(int) + 1
        self.calls = self.trees.genotype_matrix().astype(np.int8)

    def write(self, job, calls=None, name="g.vcf", **fields):
        write_vcf(
            job.folder / name, self.position, self.calls if calls is None else calls, length=LENGTH, **fields
        )

    def with_truth(self, loci, haplotypes=lambda name: [2 * NAMES.index(name), 2 * NAMES.index(name) + 1]):
        return pd.concat(
            rows.assign(truth=root_times(self.trees.simplify(haplotypes(name)), rows.start, rows.end))
            for name, rows in loci.groupby("group")
        )


@pytest.fixture(scope="module")
def genomes():
    return Genomes()


@pytest.fixture
def job(tmp_path):
    return Job(tmp_path)


@pytest.fixture(scope="module")
def plain(genomes, tmp_path_factory):
    """The default job, on genomes without phase."""
    job = Job(tmp_path_factory.mktemp("plain"))
    genomes.write(job, phased=False)
    job.run(top={"generation_years": 25})
    return job


def log_error(loci, name="tmrca"):
    return np.sqrt(np.mean(np.log2(loci[f"{name}_generations"] / loci.truth) ** 2))


def held(loci):
    return np.mean((loci.tmrca_low_generations < loci.truth) & (loci.truth < loci.tmrca_high_generations))


def error_ratio(loci):
    ours, mixture = (
        np.mean((loci[f"{name}_generations"] - loci.truth) ** 2) for name in ("tmrca", "mixture")
    )
    return ours / mixture


def with_error(statistic, loci):
    """Its value, and three standard errors by a jackknife over blocks of 200 kb."""
    left_out = [statistic(loci[loci.start // 200_000 != block]) for block in range(20)]
    return statistic(loci), 3 * np.sqrt(19 * np.var(left_out))


def check_accuracy(loci, most_error_ratio):
    """The mixture's own times fail the first check, and a mutation rate that is off by a fifth the last."""
    ratio, error = with_error(error_ratio, loci)
    assert ratio < most_error_ratio + error < 0.9
    share, error = with_error(held, loci)
    assert 0.94 - error < share < 0.97 + error
    level, error = with_error(lambda rows: rows.tmrca_generations.sum() / rows.truth.sum(), loci)
    assert abs(level - 1) < error < 0.1


@pytest.mark.statistical
def test_flanks_halve_the_error_and_the_intervals_hold(genomes, plain):
    check_accuracy(genomes.with_truth(plain.table("loci")), 0.57)
    assert plain.table("groups").flanks_used.all()
    assert plain.table("groups").recombination_rate.mean() == pytest.approx(1e-8, rel=0.25)


def test_king2016_gives_the_mixture_which_linked_keeps_beside_its_own(genomes, plain, job):
    genomes.write(job)
    loci = job.run(model="king2016", individuals="s0002")
    fit = td.mixture_tmrca(loci.differences, 2 * RATE * 1000)
    np.testing.assert_allclose(loci[TIMES].T, [fit.mean, fit.low, fit.high])
    linked = plain.table("loci").query("group == 's0002'")
    for name in ("mixture_generations", "robbins_generations", "tang_generations"):
        np.testing.assert_array_equal(linked[name], loci[name])
    assert not job.table("groups").flanks_used.any()
    assert job.table("history").query("start_generations == 10_000").effective_size.item() == pytest.approx(
        12_000, rel=0.5
    )


def test_history_has_each_genome_and_their_population(plain):
    history = plain.table("history")
    assert history.groupby("group").pairs.first().to_dict() == {"all": 6, **dict.fromkeys(NAMES, 1)}
    pooled = history.query("group == 'all' and 2_000 < start_generations < 40_000")
    assert pooled.effective_size.between(12_000 / 1.5, 12_000 * 1.5).all()
    assert (2 * pooled.effective_size * pooled.coalescence_rate).to_numpy() == pytest.approx(1)
    assert pooled.end_years.to_numpy()[:-1] == pytest.approx(25 * pooled.start_generations[1:])


def test_arrays_give_what_a_job_does(genomes, plain):
    order = np.random.default_rng(1).permutation(STARTS.size)
    found = date_loci(
        genomes.calls[:, :2],
        genomes.position,
        STARTS[order],
        STARTS[order] + 1000,
        mutation_rate=RATE,
        callable_ranges=[0, LENGTH],
    )
    expected = plain.table("loci").query("group == 's0000'")[TIMES].to_numpy()[order]
    np.testing.assert_allclose(np.array([found.mean, found.low, found.high]).T, expected, rtol=1e-3)


def test_where_regions_are_cut_does_not_show(genomes, plain, job, monkeypatch):
    for module in (flanks, tiling):
        monkeypatch.setattr(module, "STRETCH_BP", 1_000_000)
    genomes.write(job)
    whole = plain.table("loci").query("group == 's0000'")
    np.testing.assert_allclose(job.run(individuals="s0000")[TIMES[0]], whole[TIMES[0]], rtol=0.05)


def test_scaffolds_are_not_linked_to_each_other(genomes, job):
    """The last locus of a scaffold keeps its time when the next scaffold becomes all differences."""
    scaffold, offset = np.divmod(genomes.position - 1, 100_000)
    ends = []
    for extra in (False, True):
        lines = []
        for number in range(40):
            position, calls = offset[scaffold == number] + 1, genomes.calls[scaffold == number, :2]
            if extra and number == 11:
                position, calls = (
                    np.append(np.arange(1, 1000, 100), position[position > 1000]),
                    np.vstack([[[0, 1]] * 10, calls[position > 1000]]),
                )
            lines += vcf_lines(position, calls, contig=f"s{number}")
        write_lines(
            job.folder / f"{extra}.vcf",
            lines,
            NAMES[:1],
            lengths={f"s{number}": 100_000 for number in range(40)},
        )
        loci = job.run(f"{extra}.vcf", loci={"length_bp": 1000, "gap_bp": 0}).set_index(["contig", "start"])
        ends.append(loci.tmrca_generations[[("s10", 99_000), ("s11", 1000)]].to_numpy())
    change = ends[1] / ends[0]
    assert change[0] == pytest.approx(1, abs=0.1)
    assert change[1] > 1.5


@pytest.mark.parametrize("how", ["mask", "own masks", "missing calls", "all sites"])
def test_bases_that_were_not_seen_are_not_taken_for_matches(genomes, plain, job, how):
    """Half of every 3 kb is hidden. Taking those bases for matches would halve the times."""
    hidden = (genomes.position - 1) % 3000 >= 1500
    starts, top = np.arange(0, LENGTH, 3000), {}
    seen = [("1", start, min(start + 1500, LENGTH)) for start in starts]
    if how == "all sites":
        blocks = [(start + 1, start + 1500) for start in starts]
        lines = []
        differences = genomes.position[~hidden & (genomes.calls[:, 0] != genomes.calls[:, 1])]
        for first, last in blocks:
            for at in [*differences[(differences >= first) & (differences <= last)], min(last, LENGTH) + 1]:
                lines += [f"1\t{first}\t.\tA\t<NON_REF>\t.\t.\tEND={at - 1}\tGT\t0/0"] * int(at > first)
                lines += [f"1\t{at}\t.\tA\tG,<NON_REF>\t.\t.\t.\tGT\t0/1"] * int(at <= min(last, LENGTH))
                first = at + 1
        header = ['##INFO=<ID=END,Number=1,Type=Integer,Description="End">']
        write_lines(job.folder / "g.vcf", lines, NAMES[:1], lengths={"1": LENGTH}, header=header)
    elif how == "missing calls":
        calls = genomes.calls.copy()
        calls[np.random.default_rng(2).random(hidden.size) < 0.5, :2] = -1
        genomes.write(job, calls)
    else:
        genomes.write(job)
        path = job.write("s0000.bed", seen)
        top = {"mask": {"include": path.replace("s0000.bed", "{sample}.bed") if how == "own masks" else path}}
    loci = genomes.with_truth(job.run(top=top, individuals="s0000"))
    assert job.table("groups").flanks_used.all()
    assert loci.tmrca_generations.mean() / loci.truth.mean() == pytest.approx(1, abs=0.15)
    assert held(loci) > 0.9


def test_each_locus_has_its_own_rate(job):
    edges = np.arange(0, LENGTH + 1, 20_000)
    rates = np.resize([0.4, 2.5], edges.size - 1)
    uneven = Genomes(mutation=msprime.RateMap(position=edges, rate=rates * RATE))
    uneven.write(job)
    bed = job.write("loci.bed", [("1", start, start + 2000, rates[start // 20_000]) for start in STARTS])
    loci = uneven.with_truth(job.run(loci={"bed": bed, "rate_column": 4}, individuals=NAMES[:3]))
    sums = loci.groupby(loci.start // 20_000 % 2)[["tmrca_generations", "truth"]].sum()
    assert (sums.tmrca_generations / sums.truth).to_numpy() == pytest.approx(1, abs=0.12)


def test_a_map_is_used_unless_it_is_averaged(job):
    edges = np.sort([0, LENGTH, *range(20_000, LENGTH, 40_000), *range(21_000, LENGTH, 40_000)])
    hotspots = msprime.RateMap(position=edges, rate=np.resize([1e-9, 4e-7], edges.size - 1))
    spotted = Genomes(hotspots)
    spotted.write(job)
    rows = zip(
        ["1"] * edges.size, np.maximum(edges, 1), 100 * hotspots.get_cumulative_mass(edges), strict=True
    )
    path = job.write("map.txt", [("chr", "position", "cM"), *rows])
    mapped, averaged = (
        spotted.with_truth(
            job.run(top={"recombination": {"map": path, "average": average}}, individuals=NAMES[:2])
        )
        for average in (False, True)
    )
    assert log_error(mapped) < 0.9 * log_error(averaged)
    assert held(mapped) > 0.92


def test_a_given_rate_counts_for_less_the_more_uncertain_it_is(genomes, job):
    genomes.write(job)
    fitted = []
    for factor in (1, 20):
        top = {"recombination": {"rate": 5e-8}, "uncertainty": {"recombination": factor}}
        job.run(top=top, individuals="s0000")
        fitted.append(job.table("groups").recombination_rate.item())
    assert 1.2 * fitted[1] < fitted[0] < 5e-8


def test_every_interval_allows_for_uncertain_rates(genomes, plain, job):
    genomes.write(job)
    job.run(
        top={"generation_years": 25, "uncertainty": {"mutation_rate": 2, "generation_years": 1.5}},
        individuals="s0000",
    )
    for table, name in (
        ("loci", "tmrca"),
        ("groups", "mean"),
        ("calibration", "tmrca"),
        ("history", "effective_size"),
    ):
        sure, unsure = (each.table(table).query("group == 's0000'").reset_index() for each in (plain, job))
        units = (
            {"": np.log(2)}
            if table == "history"
            else {"_generations": np.log(2), "_years": np.hypot(np.log(2), np.log(1.5))}
        )
        for unit, added in units.items():
            for end in ("low", "high"):
                before, after = (
                    np.log(each[f"{name}_{end}{unit}"] / each[name + unit]) for each in (sure, unsure)
                )
                np.testing.assert_allclose(after.abs(), np.hypot(before, added), rtol=1e-6)


@pytest.mark.parametrize("top", [{}, {"recombination": {"rate": 1e-8}}])
def test_loci_that_only_lie_side_by_side_get_the_mixtures_times(genomes, job, top):
    moved = np.random.default_rng(3).permutation(LENGTH // 1000)[(genomes.position - 1) // 1000] * 1000
    position = moved + (genomes.position - 1) % 1000 + 1
    write_vcf(job.folder / "g.vcf", np.sort(position), genomes.calls[np.argsort(position)], length=LENGTH)
    loci = job.run(top=top, individuals=NAMES[:2])
    assert (loci.tmrca_generations == loci.mixture_generations).all()
    assert "flanks add nothing" in job.notes()
    size = job.table("history").query("group == 'all' and start_generations == 10_000").effective_size.item()
    assert size == pytest.approx(12_000, rel=0.5)


def test_a_few_listed_loci_are_dated_from_the_whole_genome(genomes, plain, job):
    genomes.write(job)
    starts = [100_000, 1_500_000, 3_000_000]
    bed = job.write("genes.bed", [("1", start, start + 1000) for start in starts])
    loci = job.run(loci={"bed": bed}, individuals="s0000", report=True)
    expected = plain.table("loci").query("group == 's0000' and start in @starts")
    np.testing.assert_allclose(loci[TIMES], expected[TIMES], rtol=1e-3)
    assert loci.mixture_generations.isna().all()
    assert job.table("groups").status.item() == "done"
    assert "counts" in job.results["a"].figures


@pytest.mark.statistical
def test_pairs_within_and_between_populations(genomes, job):
    genomes.write(job)
    loci = job.run(top=job.populations(), within="pairs", pairs=6, report=True)
    groups = job.table("groups").set_index("group")
    assert groups.groupby(["population", groups.other_population.fillna("")]).size().to_dict() == {
        ("A", ""): 6,
        ("B", ""): 6,
        ("A", "B"): 6,
    }
    assert (groups["sample"] != groups.other_sample).all()

    def haplotypes(name):
        row = groups.loc[name]
        return [
            int(2 * NAMES.index(row[f"{side}sample"]) + row[f"{side}haplotype"]) for side in ("", "other_")
        ]

    loci = genomes.with_truth(loci, haplotypes)
    for name, rows in loci.groupby("group"):
        position = genomes.position[np.ptp(genomes.calls[:, haplotypes(name)], axis=1) > 0]
        assert rows.differences.sum() == np.count_nonzero((position - 1) % 2000 < 1000)
    check_accuracy(loci, 0.6)
    between = job.table("history").query("group == 'A/B'")
    assert between.query("end_generations < @SPLIT / 3").relative_rate.max() < 0.2
    assert between.query("2 * @SPLIT < start_generations < 5 * @SPLIT").relative_rate.between(0.7, 1.4).all()
    assert job.table("comparison").empty
    page = (job.folder / "out/report.html").read_text()
    assert "between A and B passes a half about" in page

    again = job.run(
        top={**job.populations(), "seed": 3}, within="pairs", pairs=6, populations="A", model="king2016"
    )
    assert set(again.group) != set(groups.index[:6])


def test_haploid_samples_pair_with_each_other(genomes, job):
    calls = genomes.calls[:, :6].copy()
    calls[:, 1::2] = -2
    genomes.write(job, calls)
    loci = job.run(within="pairs")
    assert loci.group.unique().tolist() == ["s0000:0/s0001:0", "s0000:0/s0002:0", "s0001:0/s0002:0"]
    assert (loci.callable_bp == 1000).all()
    assert held(genomes.with_truth(loci, lambda name: [2 * int(name[4]), 2 * int(name[12])])) > 0.92


@pytest.mark.statistical
def test_the_root_of_a_sample_is_dated_from_its_pairs(genomes, job):
    genomes.write(job)
    check_accuracy(genomes.with_truth(job.run(within="population"), lambda name: list(range(12))), 0.7)
    assert set(job.table("history").group) == {"all"}


@pytest.mark.parametrize("within", ["pairs", "population"])
def test_heterozygotes_without_phase_do_not_make_times_young(genomes, job, within):
    """Leaving out 9% of heterozygotes, and no homozygotes, takes 6% off."""
    means = []
    for share in (0, 0.09):
        genomes.write(job, phased=np.random.default_rng(4).random((genomes.position.size, 6)) >= share)
        loci = job.run(within=within, model="king2016", loci={"length_bp": 2000, "gap_bp": 0})
        means.append(loci.tmrca_generations.mean())
    assert means[1] / means[0] == pytest.approx(1, abs=0.025)


def test_times_beyond_either_end_of_the_bins_lie_in_their_intervals(genomes):
    """A run of homozygosity of 3 Mb, and 5 kb that has been kept apart for a million generations."""
    position = genomes.position[genomes.calls[:, 0] != genomes.calls[:, 1]]
    position = np.union1d(position, np.arange(2_000_001, 2_005_001, 50))
    position = np.append(position, LENGTH + 3_000_000)
    starts = np.array([2_002_000, LENGTH + 1_500_000])
    times = date_loci([[0, 1]] * position.size, position, starts, starts + 1000, mutation_rate=RATE)
    assert times.mean[0] == pytest.approx(1e6, rel=0.25)
    assert (times.low < [1e6, 5]).all()
    assert (times.high > [1e6, 30]).all()


def test_scaffolds_without_a_record_and_their_ends_count(genomes, job):
    differs = genomes.calls[:, 0] != genomes.calls[:, 1]
    scaffold, offset = np.divmod(genomes.position[differs] - 1, 4000)
    lines = [
        line
        for number in range(300)
        if (own := offset[scaffold == number] + 1).size
        for line in vcf_lines(own, [[0, 1]] * own.size, contig=f"s{number}")
    ]
    write_lines(job.folder / "g.vcf", lines, NAMES[:1], lengths={f"s{number}": 4000 for number in range(300)})
    loci = job.run(loci={"length_bp": 1000, "gap_bp": 0})
    assert loci.callable_bp.tolist() == [1000] * 1200
    assert loci.tmrca_generations.mean() == pytest.approx(len(lines) / (2 * RATE * 1_200_000), rel=0.03)


def test_a_long_stretch_without_a_record_counts_if_a_mask_calls_it_callable(genomes, job):
    kept = (genomes.position <= 1_000_000) | (genomes.position > 1_600_000)
    write_vcf(job.folder / "g.vcf", genomes.position[kept], genomes.calls[kept], length=LENGTH)
    top = {"mask": {"include": job.write("all.bed", [("1", 0, LENGTH)])}}
    inside = job.run(top=top, individuals="s0000").query("1_100_000 <= start < 1_500_000")
    assert len(inside) == 200
    assert inside.tmrca_high_generations.max() < 500


def test_samples_that_the_job_does_not_use_change_nothing(genomes, plain, job):
    private = np.setdiff1d(np.arange(7, LENGTH, 80), genomes.position)
    position = np.append(genomes.position, private)
    calls = np.zeros((position.size, 14), np.int8)
    calls[: genomes.position.size, :12], calls[genomes.position.size :, 12:] = genomes.calls, 1
    order = np.argsort(position)
    write_vcf(job.folder / "g.vcf", position[order], calls[order], length=LENGTH, phased=False)
    pd.testing.assert_frame_equal(
        job.run(top={"generation_years": 25}, individuals=NAMES), plain.table("loci")
    )


@given(st.integers(1, 9), st.integers(0, 9), st.integers(1, 60), st.integers(0, 99))
def test_drawn_pairs_are_distinct_and_share_the_haplotypes_out(genomes_here, genomes_there, count, seed):
    one = np.arange(2 * genomes_here)
    other = 100 + np.arange(2 * genomes_there) if genomes_there else None
    pairs = draw_pairs(one, other, count, np.random.default_rng(seed))
    possible = one.size * (one.size - 1) // 2 if other is None else one.size * other.size
    assert len({frozenset(pair) for pair in pairs.tolist()}) == len(pairs)
    assert (pairs[:, 0] < pairs[:, 1]).all()
    own = genomes_here * (other is None)
    assert len(pairs) == (possible if possible <= count else min(count, possible - own))
    assert np.ptp(np.bincount(pairs.ravel(), minlength=one.size)[one]) <= 3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"haplotypes": [[0, -1], [0, 1]]}, "missing calls"),
        ({"positions": [5, 5]}, "must rise"),
        ({"positions": [5]}, "a position for each site"),
        ({"ends": [0]}, "a base or more"),
        ({"callable_ranges": [50, 60]}, "no callable base"),
        ({"mutation_rate": 0}, "above zero"),
        ({}, "too few loci"),
    ],
)
def test_bad_arrays_are_refused(change, message):
    good = {
        "haplotypes": [[0, 1]] * 2,
        "positions": [5, 7],
        "starts": [0],
        "ends": [9],
        "mutation_rate": RATE,
    }
    with pytest.raises(InputError, match=message):
        date_loci(**good | change)


def test_chromosome_21_shows_the_bottleneck_out_of_africa(job, real_data):
    mask = str(real_data / "1kg_pilot_mask_chr21.b37.bed.gz")
    for name in ("chr21_NA20787_TSI.b37.vcf.gz", "chr21_NA12878_Platinum.hg19.vcf.gz"):
        job.run(real_data / name, {"mutation_rate": 1.25e-8, "mask": {"include": mask}})
        spans = job.table("history").set_index("start_generations").loc
        assert 2 * spans[1_200:2_500].effective_size_high.max() < spans[9_000:15_000].effective_size_low.min()
