"""What a job finds its genomes to be. Refusing clean data is as bad as missing a fault, so both are tried."""

import numpy as np
import pytest

from tests.support.samples import (
    Sample,
    common,
    family,
    in_targets,
    job_of,
    merged_from,
    miscalled,
    names,
    neutral,
    pruned,
    pseudo_haploid,
    study_of,
    with_missing,
)
from tests.support.saving import write
from tmrca_dask import api
from tmrca_dask.core.errors import InputError
from tmrca_dask.core.intervals import Intervals
from tmrca_dask.genotypes.reading import Limit
from tmrca_dask.genotypes.window import ABSENT, MISSING
from tmrca_dask.genotypes.window_kernels import dosages, heterozygote_counts, r_squared

SPECIES = {
    "human": (30, 1_000_000),
    "fly": (40, 40_000, (200_000,), 2.5e-8),
    "breed": (25, 1_500_000, (100, 50, 2_000, 3_000, 40_000)),
    "island": (30, 1_500_000, (200, 400, 30_000)),
    "growing": (60, 600_000, (1_000_000, 300, 2_000, 2_000, 10_000)),
    "no crossing over": (20, 600_000, (10_000,), 0),
    "trio": (3, 1_500_000),
    "one genome": (1, 3_000_000),
}
POOLED = {"a": {"kind": "locus_tmrca", "within": "population"}}


def human():
    return neutral(*SPECIES["human"])


def calls_of(study, contig="1", **options):
    samples = np.arange(len(study.genomes.samples))
    window = study.genomes.read(contig, 0, 10**7, samples, **options)
    return window.calls.reshape(len(window.position), -1, 2)


def bed(path, starts, width_bp):
    return write(path, "".join(f"1\t{start}\t{start + width_bp}\n" for start in starts))


@pytest.mark.parametrize("species", SPECIES)
def test_clean_samples_are_read_as_they_are(tmp_path, species):
    sample = neutral(*SPECIES[species])
    rough = with_missing(miscalled(sample, 0.1), 0.25)
    for given, missing_rate in ((sample, 0), (rough.of(slice(None)), 0.25)):
        study = study_of(tmp_path, given)
        assert (list(study.reading.summary), study.reading.limits) == (["Read as"], {})
        np.testing.assert_array_equal(calls_of(study), given.calls)
        if given.calls.shape[1] > 10:
            assert study.reading.missing_rate == pytest.approx(missing_rate, abs=0.02)


@pytest.mark.parametrize(
    ("species", "spoil", "limit"),
    [
        ("human", lambda sample: pruned(sample, 0.2), Limit.THINNED),
        ("fly", lambda sample: pruned(sample, 0.8), Limit.THINNED),
        ("growing", lambda sample: pruned(sample, 0.5), Limit.THINNED),
        ("human", lambda sample: sample.at(np.diff(sample.position, prepend=0) > 200), Limit.THINNED),
        ("human", lambda sample: common(sample, 0.05), Limit.COMMON_ONLY),
        ("fly", lambda sample: common(sample, 0.1), Limit.COMMON_ONLY),
        ("human", lambda sample: common(sample.of(slice(7)), 0.1), Limit.COMMON_ONLY),
        ("human", lambda sample: common(sample, 0.02).at(slice(None, None, 6)), Limit.COMMON_ONLY),
        ("human", lambda sample: in_targets(sample, 300, 3_000)[0], Limit.UNKNOWN_COVERAGE),
        ("fly", lambda sample: in_targets(sample, 200, 1_000)[0], Limit.UNKNOWN_COVERAGE),
        ("trio", lambda sample: in_targets(sample, 300, 3_000, seed=1)[0], Limit.UNKNOWN_COVERAGE),
        ("human", pseudo_haploid, Limit.PSEUDO_HAPLOID),
        ("human", lambda sample: pseudo_haploid(sample.of(slice(6))), Limit.PSEUDO_HAPLOID),
        ("growing", lambda sample: with_missing(pseudo_haploid(sample), 0.3), Limit.PSEUDO_HAPLOID),
    ],
)
def test_limits_are_found_and_a_key_overrides_them(tmp_path, species, spoil, limit):
    sample = spoil(neutral(*SPECIES[species]))
    reading = study_of(tmp_path, sample).reading
    assert list(reading.limits) == [limit]
    with pytest.raises(InputError, match=r"0\.vcf: .* `read_as: "):
        reading.refuse(limit)
    stated = {"sites": "variants", "ascertainment": "none", "ploidy": "inbred"}
    assert not study_of(tmp_path, sample, read_as=stated).reading.limits


def test_a_filter_shows_in_one_genomes_job_and_beside_an_outgroup(tmp_path):
    sample = neutral(20, 600_000, outgroup=1)
    kept = np.abs(sample.calls[:, :20].mean(axis=(1, 2)) - 0.5)
    analyses = {"a": {"kind": "locus_tmrca", "individuals": ["s001"]}}
    reading = study_of(tmp_path, sample.at((kept <= 0.4) | (kept == 0.5)), analyses=analyses).reading
    assert (reading.ascertainment, reading.min_frequency) == ("frequency", pytest.approx(0.1))


@pytest.mark.parametrize("members", [slice(8), slice(None), slice(2, None)])
def test_one_cross_has_no_rare_variants_and_is_not_filtered(tmp_path, members):
    assert not study_of(tmp_path, family(human()).of(members)).reading.limits


def test_targets_need_their_own_mask_or_loci(tmp_path):
    sample, starts = in_targets(human(), 300, 3_000)
    own, genome_wide = bed(tmp_path / "own.bed", starts, 300), bed(tmp_path / "all.bed", [0], 10**6)
    assert not study_of(tmp_path, sample, mask={"include": own}).reading.limits
    reading = study_of(tmp_path, sample, mask={"include": genome_wide}).reading
    assert not reading.within(lambda _: Intervals(starts, starts + 300)).limits
    assert reading.within(lambda _: Intervals(starts, starts + 3_000)).limits


def test_all_sites_files_with_filtered_records(tmp_path):
    sample = neutral(12, 30_000, (100_000,))
    every = Sample(np.arange(1, 30_001), np.zeros((30_000, 12, 2), np.int8))
    every.calls[sample.position - 1] = sample.calls
    varies, chance = every.calls.any(axis=(1, 2)), np.random.default_rng(0).random(30_000)
    unread = every.position // 200 % 3 == 0
    reading = study_of(tmp_path, every.at(~unread)).reading
    assert (reading.sites, reading.limits) == ("all_sites", {})
    is_common = np.isin(every.position, common(sample, 0.1).position)
    assert list(study_of(tmp_path, every.at(~varies | is_common)).reading.limits) == [Limit.COMMON_ONLY]
    for kept in (varies | ~unread, varies | (chance > 0.3)):
        with pytest.raises(InputError, match="lists invariant sites, but"):
            study_of(tmp_path, every.at(kept))
    for sites, bases in (("variants", 30_000), ("all_sites", kept.sum())):
        study = study_of(tmp_path, every.at(kept), {"1": 30_000}, read_as={"sites": sites})
        assert study.callable("1", 0, 30_000).total_bp == bases


@pytest.mark.parametrize("batches", [range(1, 30), [12], [3], [10, 20, 29]])
def test_merged_files_are_read_as_a_joint_one(tmp_path, batches):
    sample = human()
    merged = merged_from(sample, batches)
    study = study_of(tmp_path, merged)
    np.testing.assert_array_equal(calls_of(study), sample.calls)
    assert "Merged files" in study.reading.summary
    row = int(np.argmax(merged.calls[:, 0, 0] < 0))
    for allele in "AG":
        carried = study.genomes.carriers("1", int(sample.position[row]), allele, np.array([0, 29]))
        np.testing.assert_array_equal(carried, sample.calls[row, [0, 29]].ravel() == (allele == "G"))
    np.testing.assert_array_equal(
        calls_of(study_of(tmp_path, merged, read_as={"missing": "uncalled"})), merged.calls
    )


def test_a_batch_that_was_not_sequenced_in_places_stays_missing(tmp_path):
    calls = human().calls.copy()
    calls[human().position // 20_000 % 4 == 0, :10] = MISSING
    sample = human().but(calls).of(slice(None))
    np.testing.assert_array_equal(calls_of(study_of(tmp_path, sample)), sample.calls)


@pytest.mark.parametrize("species", ["human", "fly", "island"])
def test_selfers_give_one_haplotype_each_and_need_no_phase(tmp_path, species):
    sample = neutral(*SPECIES[species])
    outcrossed = np.random.default_rng(0).random((*sample.calls.shape[:2], 1)) < 0.03
    selfed = sample.but(np.where(outcrossed, sample.calls, sample.calls[..., :1])).of(slice(None))
    study = study_of(tmp_path, selfed.lines(phased=False), analyses=POOLED)
    first = np.where(selfed.calls[..., 0] == selfed.calls[..., 1], selfed.calls[..., 0], MISSING)
    expected = np.stack([first, np.full_like(first, ABSENT)], axis=2)
    np.testing.assert_array_equal(calls_of(study), expected)
    np.testing.assert_array_equal(calls_of(study, both_copies=True), selfed.calls)
    row, everyone = int(np.argmax((first < 0).any(axis=1))), np.arange(first.shape[1])
    carried = study.genomes.carriers("1", int(selfed.position[row]), "G", everyone)
    np.testing.assert_array_equal(carried, expected[row].ravel())
    with pytest.raises(InputError, match="is unphased"):
        study_of(tmp_path, selfed.lines(phased=False), analyses=POOLED, read_as={"ploidy": "as_written"})


def test_closed_demes_are_not_inbred_lines(tmp_path):
    study = study_of(tmp_path, neutral(12, 400_000, outgroup=12))
    # One of them has a run of homozygosity that spans the region.
    assert len(study.genomes.treatment.inbred) <= 1


@pytest.mark.parametrize("males", [2, 15])
def test_males_have_one_x_outside_its_pseudoautosomal_regions(tmp_path, males):
    sample = Sample(human().position + 2_400_000, human().calls.copy())
    single = sample.position > 2_699_520
    sample.calls[single, :males, 1] = sample.calls[single, :males, 0]
    sample = sample.of(slice(None))
    expected = sample.calls.copy()
    expected[sample.position > 2_699_520, :males, 1] = ABSENT
    sexes = "".join(f"{name},{'M' if at < males else 'F'}\n" for at, name in enumerate(names(30)))
    # Many males show without a table.
    table = {"samples": write(tmp_path / "sexes.csv", f"sample,sex\n{sexes}")} if males < 10 else {}
    study = study_of(tmp_path, sample.lines("chrX"), build="GRCh37", **table)
    np.testing.assert_array_equal(calls_of(study, "X", both_copies=True), expected)


@pytest.mark.parametrize(
    ("last", "keys", "expected"),
    [
        (25, {}, {}),
        (23, {}, {"23": "X"}),
        (25, {"build": "GRCh38"}, {"23": "X", "24": "Y"}),
        (25, {"read_as": {"sex_contigs": {25: "Z"}}}, {"25": "Z"}),
    ],
)
def test_numbered_contigs_are_sex_chromosomes_only_in_humans(tmp_path, last, keys, expected):
    lines = [line for number in range(21, last + 1) for line in human().at(slice(200)).lines(str(number))]
    assert study_of(tmp_path, lines, **keys).reading.sex_contigs == expected


def test_collapsed_repeats_are_masked_for_any_samples_and_range(tmp_path):
    false = np.setdiff1d(np.arange(500_001, 502_000, 150), human().position)
    order = np.argsort(np.append(human().position, false))
    spoilt = Sample(
        np.append(human().position, false),
        np.concatenate([human().calls, np.tile([0, 1], (len(false), 30, 1))]),
    )
    study = study_of(tmp_path, spoilt.at(order))
    assert "1 in the" in study.reading.summary["Collapsed repeats"]
    for samples, within in (
        (np.arange(30), Intervals(0, 10**6)),
        (np.array([7]), Intervals(499_000, 500_200)),
    ):
        window = study.genomes.read("1", 0, 10**6, samples, within)
        assert window.callable == within - Intervals(false[0] - 101, false[-1] + 100)
        np.testing.assert_array_equal(
            window.position, human().position[window.callable.contains(human().position)]
        )
    kept = study_of(tmp_path, spoilt.at(order), read_as={"repeats": "kept"})
    assert len(calls_of(kept)) == len(order)


def test_the_fixed_differences_of_hybrids_are_no_repeats(tmp_path):
    parents = neutral(24, 200_000, outgroup=24)
    hybrids = parents.but(np.stack([parents.calls[:, :24, 0], parents.calls[:, 24:, 0]], axis=2)).of(
        slice(None)
    )
    study = study_of(tmp_path, hybrids)
    assert "Hybrids" in study.reading.summary
    np.testing.assert_array_equal(calls_of(study), hybrids.calls)


def test_a_sample_of_another_species_is_named(tmp_path):
    summary = study_of(tmp_path, neutral(20, 600_000, outgroup=1)).reading.summary
    assert summary["Diverged samples"].startswith("s020: ")


@pytest.mark.parametrize("merged", [False, True])
def test_an_unused_outgroup_changes_nothing(tmp_path, merged):
    both = neutral(4, 600_000, outgroup=2)
    both = both.at(
        (both.position < 200_000) | (both.position > 300_000) | ~both.calls[:, :4].any(axis=(1, 2))
    )
    alone = both.of(slice(4))
    if merged:
        both = merged_from(both, [4])
    keys = {"samples": {"P": names(4)}, "analyses": POOLED}
    expected, found = (
        study_of(tmp_path, lines, **keys) for lines in (alone, both.lines(phased=np.arange(6) < 4))
    )
    assert found.callable("1", 0, 10**6) == expected.callable("1", 0, 10**6)
    assert found.reading.missing_rate == 0
    calls = found.genomes.read("1", 0, 10**6, np.arange(4)).phased_calls
    np.testing.assert_array_equal(calls[calls.any(axis=1)], alone.calls.reshape(-1, 8))


def test_phase_is_judged_on_each_chromosome_and_sample(tmp_path):
    lines = [*human().lines("1"), *human().at(slice(400)).lines("2", phased=False)]
    with pytest.raises(InputError, match="100% of its heterozygous calls on contig 2"):
        study_of(tmp_path, lines, analyses=POOLED)
    study = study_of(tmp_path, human().lines(phased=np.arange(30) != 4), analyses=POOLED)
    assert study.genomes.unphased_samples == ("s004",)
    assert (study.genomes.read("1", 0, 10**6, np.array([4])).phased_calls == MISSING).all()
    assert (study.genomes.carriers("1", int(human().position[0]), "G", np.array([4])) == MISSING).all()


@pytest.mark.parametrize(
    ("share", "of_singletons", "phase"),
    [(0.02, 0.02, "phased"), (0.08, 0.08, "partial"), (0.2, 0.2, "unphased"), (0, 0.6, "unphased")],
)
def test_some_heterozygotes_lack_phase(tmp_path, share, of_singletons, phase):
    is_singleton = human().calls.sum(axis=(1, 2))[:, None] == 1
    chance = np.random.default_rng(0).random(human().calls.shape[:2])
    reading = study_of(
        tmp_path, human().lines(phased=chance > np.where(is_singleton, of_singletons, share))
    ).reading
    assert (reading.phase, Limit.UNPHASED in reading.limits) == (phase, phase == "unphased")


@pytest.mark.parametrize(("set_bp", "phase"), [(20_000, "sets"), (10**7, "phased")])
def test_phase_sets(tmp_path, set_bp, phase):
    rows = [line.split("\t") for line in human().lines()]
    lines = [
        "\t".join([*row[:8], "GT:PS", *(f"{call}:{int(row[1]) // set_bp + 1}" for call in row[9:])])
        for row in rows
    ]
    assert study_of(tmp_path, lines).reading.phase == phase


def test_the_reading_reaches_the_results(tmp_path):
    analyses = {"a": {"kind": "locus_tmrca", "individuals": ["s000"]}}
    results = api.run(
        job_of(tmp_path, with_missing(human(), 0.1).of(slice(None)), analyses=analyses),
        workers=0,
        report=False,
    )
    text = results["a"].provenance.understood["Read as"]
    assert text.startswith("variants only; diploid; phased; ")
    assert float(text.split("; ")[3].partition("%")[0]) == pytest.approx(10, abs=2)


def test_kernels_against_their_slow_twins():
    calls = np.random.default_rng(0).integers(-1, 2, (40, 25, 2)).astype(np.int8)
    called = (calls >= 0).all(axis=2)
    expected = [called.sum(axis=1), (called & (calls[..., 0] != calls[..., 1])).sum(axis=1)]
    np.testing.assert_array_equal(heterozygote_counts(calls.reshape(40, -1)), expected)
    dosage = np.where(called, calls.sum(axis=2), -1).astype(np.int8)
    np.testing.assert_array_equal(dosages(calls.reshape(40, -1)), dosage)
    with np.errstate(all="ignore"):
        pairs = [dosage[[at, at + 3]][:, called[at] & called[at + 3]] for at in range(37)]
        np.testing.assert_allclose(
            r_squared(dosage, 3), [np.corrcoef(pair)[0, 1] ** 2 for pair in pairs], atol=1e-9
        )
