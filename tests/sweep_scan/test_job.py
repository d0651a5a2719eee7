"""The scan as a job, from files."""

from functools import cache
from unittest import mock

import allel
import numpy as np
import pandas as pd
import pytest

from tests.support.vcf import write_vcf
from tmrca_dask import api
from tmrca_dask.analyses.sweep_scan import populations, segments, snp_reader, tasks
from tmrca_dask.analyses.sweep_scan.in_memory import scan_haplotypes
from tmrca_dask.core.errors import InputError
from tmrca_dask.simulate import Population, Scenario, Sweep, simulate

LENGTH_BP, SITE = 2_000_000, 1_000_000
SAMPLES = [f"{name}{index:02d}" for name, size in (("A", 50), ("B", 15)) for index in range(size)]
COLUMNS = {"A": slice(0, 100), "B": slice(100, None)}


@pytest.fixture(autouse=True)
def _small_blocks(monkeypatch):
    monkeypatch.setattr(segments, "BLOCK_WINDOWS", 6)


@cache
def cohort():
    populations = (Population("A", 100, Sweep(0.03, 0.6)), Population("B", 30))
    return simulate(Scenario(populations, LENGTH_BP, SITE, split_generations=2_000), seed=3)


def job_in(folder, calls=None, keep=slice(None), fields=None, scan=None, **keys):
    folder.mkdir(exist_ok=True)
    calls = cohort().haplotypes if calls is None else calls
    (folder / "samples.txt").write_text("".join(f"{name} {name[0]}\n" for name in SAMPLES))
    vcf = write_vcf(
        folder / "2.vcf", cohort().position[keep], calls[keep], samples=SAMPLES, contig="2", **fields or {}
    )
    return {
        "genomes": vcf,
        "samples": folder / "samples.txt",
        "output": folder / "out",
        "mutation_rate": 1e-8,
        "analyses": {"scan": {"kind": "sweep_scan", **(scan or {})}},
    } | keys


def run(job):
    api.run(job, workers=0, report=False)
    names = ("candidates", "candidate_sites", "sites", "windows", "populations")
    return {name: pd.read_parquet(job["output"] / "scan" / f"{name}.parquet") for name in names}


def assert_as_allel(tables, population, calls, position, morgans=None, **options):
    varies = (calls == 0).any(axis=1) & (calls == 1).any(axis=1)
    calls, position, morgans = calls[varies], position[varies], None if morgans is None else morgans[varies]
    sites, windows = (tables[name][tables[name].population == population] for name in ("sites", "windows"))
    counts = allel.HaplotypeArray(calls).count_alleles()
    common = counts.min(axis=1) / counts.sum(axis=1) >= 0.05
    np.testing.assert_array_equal(sites.position, position[common])
    expected = np.array([allel.ihs(calls, position, morgans, **options), allel.nsl(calls)])[:, common]
    assert np.isfinite(expected[0]).mean() > 0.3
    np.testing.assert_allclose(sites[["ihs_raw", "nsl_raw"]].T, expected, atol=1e-5)
    windows = windows[windows.sites > 0]
    garud = [
        allel.garud_h(calls[(position > row.start) & (position <= row.end)]) for row in windows.itertuples()
    ]
    np.testing.assert_allclose(windows[["h1", "h12", "h123", "h2_h1"]], garud, atol=1e-6)


def test_gaps_score_as_in_scikit_allel(tmp_path):
    calls, position = cohort().haplotypes, cohort().position
    keep = (np.abs(position - 1_600_000) > 130_000) & (np.abs(position - 500_000) > 20_000)
    tables = run(job_in(tmp_path, calls, keep))
    for population, columns in COLUMNS.items():
        assert_as_allel(tables, population, calls[keep, columns], position[keep])
    assert tables["sites"].derived.isna().all()


def test_a_map_a_mask_and_ancestral_alleles_score_as_in_scikit_allel(tmp_path):
    random = np.random.default_rng(2)
    position = cohort().position
    knots = np.append(1, np.arange(50_000, LENGTH_BP + 1, 50_000))
    centimorgans = np.append(0, random.exponential(0.05, len(knots) - 1).cumsum()).round(8)
    rows = "".join(f"{at} 2 {value:.8f}\n" for at, value in zip(knots, centimorgans, strict=True))
    (tmp_path / "map.txt").write_text(f"pos chr cM\n{rows}")
    accessible = np.ones(LENGTH_BP + 1, bool)
    starts = random.integers(LENGTH_BP - 9_000, size=40)
    for start in starts:
        accessible[start : start + 9_000] = False
    (tmp_path / "bad.bed").write_text("".join(f"2\t{start}\t{start + 9_000}\n" for start in starts))
    flipped = random.random(len(position)) < 0.3
    job = job_in(
        tmp_path,
        cohort().haplotypes ^ flipped[:, None],
        fields={"ancestral": np.where(flipped, "G", "A")},
        recombination={"map": tmp_path / "map.txt"},
        mask={"exclude": tmp_path / "bad.bed"},
    )
    tables = run(job)
    keep = accessible[position - 1]
    morgans = np.interp(position[keep], knots, centimorgans)
    assert_as_allel(
        tables, "A", cohort().haplotypes[keep, :100], position[keep], morgans, is_accessible=accessible
    )
    sites = tables["sites"]
    assert sites.derived.all()
    assert list(sites.allele) == list(np.where(flipped, "A", "G")[np.searchsorted(position, sites.position)])


def test_haploid_calls_and_a_genomes_own_mask(tmp_path):
    calls, position = cohort().haplotypes.copy(), cohort().position
    calls[:, 101:120:2] = -2
    for name in SAMPLES:
        (tmp_path / f"{name}.bed").write_text(f"2\t0\t{1_950_000 if name == 'B14' else LENGTH_BP}\n")
    tables = run(
        job_in(tmp_path, calls, scan={"populations": "B"}, mask={"include": tmp_path / "{sample}.bed"})
    )
    calls[position > 1_950_000, -2:] = -1
    own = calls[:, 100:][:, calls[0, 100:] != -2]
    varies = (own == 0).any(axis=1) & (own == 1).any(axis=1)
    expected = pd.Series(allel.nsl(own[varies]), position[varies])
    sites = tables["sites"].set_index("position")
    # Few haplotypes reach from the first half to the missing calls, where scikit-allel's rule differs.
    assert (np.abs(sites.nsl_raw - expected).dropna().loc[:SITE] < 1e-5).mean() > 0.95
    called = np.where(sites.index > 1_950_000, 18, 20)
    np.testing.assert_allclose(
        sites.frequency, pd.Series((own == 1).sum(axis=1), position)[sites.index] / called, rtol=1e-6
    )
    assert tables["populations"].haplotypes.tolist() == [20]


def test_candidates_are_dated_and_a_small_genome_is_named(tmp_path, monkeypatch):
    job = job_in(tmp_path, scan={"populations": "A"}, recombination={"rate": 1e-8})
    job["analyses"]["ages"] = {"kind": "allele_age", "variants": {"from": "scan"}}
    tables = run(job)
    (best,) = tables["candidates"].itertuples()
    assert abs(best.position - SITE) <= 100_000
    assert best.small_genome
    assert "too small to standardise on in A" in (job["output"] / "scan/provenance.json").read_text()
    (age,) = pd.read_parquet(job["output"] / "ages/ages.parquet").itertuples()
    assert (age.variant, age.population) == (best.variant, "A")
    assert "site_uncertain" in age.flags
    assert age.tmrca_low_generations < cohort().truths[0].tmrca_generations < age.tmrca_high_generations

    monkeypatch.setattr(segments, "BLOCK_WINDOWS", 100)
    for name, table in run(job_in(tmp_path / "whole", scan={"populations": "A"})).items():
        pd.testing.assert_frame_equal(table, tables[name], atol=2e-3)


def test_a_new_population_or_threshold_scores_nothing_again(tmp_path, monkeypatch):
    run(job_in(tmp_path, scan={"populations": "A"}))
    monkeypatch.setattr(tasks, "score_block", spy := mock.Mock(wraps=tasks.score_block))
    run(job_in(tmp_path, scan={"min_score": 3}))
    assert {call.args[0][0]().alleles.shape[1] for call in spy.call_args_list} == {30}


def test_a_failed_block_fails_its_population_alone_until_it_is_run_again(tmp_path, monkeypatch):
    def fail_once_in_b(pieces, window_edges, *others):
        if pieces[0]().alleles.shape[1] == 30 and window_edges[0] == 0:
            raise RuntimeError("a stand-in fault")
        return score_block(pieces, window_edges, *others)

    score_block = tasks.score_block
    monkeypatch.setattr(tasks, "score_block", fail_once_in_b)
    tables = run(job := job_in(tmp_path))
    assert tables["populations"].status.tolist() == ["done", "failed"]
    assert "a stand-in fault" in tables["populations"].reason[1]
    assert {*tables["sites"].population, *tables["candidates"].population} == {"A"}
    monkeypatch.setattr(tasks, "score_block", score_block)
    assert run(job)["populations"].status.tolist() == ["done", "done"]


@pytest.mark.parametrize("sites", [1, 200])
def test_too_few_sites_give_raw_scores_and_no_candidates(tmp_path, sites):
    tables = run(job_in(tmp_path, keep=slice(sites)))
    assert tables["populations"].status.tolist() == ["skipped", "skipped"]
    assert tables["candidates"].empty
    assert tables["sites"].nsl.isna().all()
    assert tables["sites"].nsl_raw.notna().all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"scan": {"populations": "C"}}, "C"),
        ({"scan": {"contigs": "7"}}, "contigs"),
        ({"scan": {"populations": "A", "reference": "A"}}, "no sample outside"),
        ({"scan": {"reference": "C"}}, "C"),
    ],
)
def test_refusals(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        run(job_in(tmp_path, keep=slice(500), **options))


def test_unphased_genomes_are_scanned_whatever_the_order_of_their_alleles(tmp_path):
    calls = np.sort(cohort().haplotypes.reshape(len(cohort().position), -1, 2)).reshape(
        len(cohort().position), -1
    )
    tables = run(job_in(tmp_path, fields={"phased": False}, scan={"populations": "A"}))
    assert tables["populations"].unphased.all()
    (best,) = tables["candidates"].itertuples()
    assert best.site_low <= SITE <= best.site_high
    for name, table in run(
        job_in(tmp_path / "sorted", calls, fields={"phased": False}, scan={"populations": "A"})
    ).items():
        pd.testing.assert_frame_equal(table, tables[name])


def test_a_finished_sweep_has_a_centre_and_a_reference_points_to_its_site(tmp_path):
    swept = (Population("A", 100, Sweep(0.03, 1.0, stalled_generations=300)), Population("B", 30))
    finished = simulate(Scenario(swept, LENGTH_BP, SITE, split_generations=2_000), seed=1)
    job = job_in(tmp_path, keep=slice(1), scan={"reference": "B"}, recombination={"rate": 1e-8})
    job["analyses"]["ages"] = {"kind": "allele_age", "variants": {"from": "scan"}}
    write_vcf(job["genomes"], finished.position, finished.haplotypes, samples=SAMPLES, contig="2")
    tables = run(job)
    (best,) = tables["candidates"].itertuples()
    assert (best.population, best.finished, best.frequency) == ("A", True, 1)
    assert best.variant == f"2:{best.position}"
    assert pd.isna(best.allele)
    assert abs(best.position - SITE) <= 100_000
    assert SITE in tables["candidate_sites"].query("in_set").position.to_numpy()
    assert best.fst > 2 * tables["windows"].fst.median()
    assert best.xpehh > 1
    assert tables["populations"].reference.fillna("").tolist() == ["B", ""]
    (age,) = pd.read_parquet(job["output"] / "ages/ages.parquet").itertuples()
    assert (age.variant, age.status) == (best.variant, "done")
    assert age.tmrca_low_generations < finished.truths[0].tmrca_generations < age.tmrca_high_generations


def test_a_large_population_is_read_in_pieces_and_searched_in_some_of_its_samples(tmp_path, monkeypatch):
    whole = run(job_in(tmp_path / "whole", scan={"populations": "A"}))
    monkeypatch.setattr(snp_reader, "PIECE_CALLS", 40_000)
    monkeypatch.setattr(populations, "_MOST_GENOMES", 40)
    tables = run(job_in(tmp_path, scan={"populations": "A"}))
    pd.testing.assert_frame_equal(tables["sites"], whole["sites"])
    pd.testing.assert_series_equal(tables["windows"].h12, whole["windows"].h12)
    sites = tables["candidate_sites"]
    rows = np.searchsorted(cohort().position, sites.position)
    shares = cohort().haplotypes[rows, :100].mean(axis=1)
    np.testing.assert_allclose(sites.frequency, np.where(sites.allele == "G", shares, 1 - shares), rtol=1e-6)


def test_arrays_in_memory_give_the_jobs_candidate(tmp_path):
    (best,) = run(job_in(tmp_path, scan={"populations": "A"}))["candidates"].itertuples()
    (same,) = scan_haplotypes(cohort().haplotypes[:, :100], cohort().position).candidates.itertuples()
    assert same.position == best.position
    assert same.log_odds == pytest.approx(best.log_odds, abs=0.2)


def test_x_is_set_against_itself_and_y_is_not_searched(tmp_path):
    job = job_in(tmp_path, scan={"populations": "A"})
    alone = run(job)["candidates"].log_odds[0]
    position, calls = cohort().position, cohort().haplotypes
    job["genomes"] = [
        job["genomes"],
        *(
            write_vcf(tmp_path / f"{name}.vcf", position, calls, samples=SAMPLES, contig=name)
            for name in "XY"
        ),
    ]
    tables = run(job | {"read_as": {"ploidy": "as_written"}})
    assert tables["candidates"].set_index("contig").log_odds["2"] == alone
    assert tables["windows"].groupby("contig").log_odds.count().astype(bool).to_dict() == {
        "2": True,
        "X": True,
        "Y": False,
    }


@pytest.mark.parametrize("masked", [False, True])
def test_the_gaps_between_targets_are_no_sweeps(tmp_path, masked):
    neutral = simulate(Scenario((Population("A", 130),), 10_000_000), seed=1)
    random = np.random.default_rng(1)
    tagged = random.random(20_000) < 0.1 * random.exponential(size=50).repeat(400)
    keep = tagged[(neutral.position - 1) // 500]
    (tmp_path / "tags.bed").write_text(
        "".join(f"2\t{at}\t{at + 500}\n" for at in 500 * np.flatnonzero(tagged))
    )
    job = job_in(tmp_path, keep=slice(1), scan={"populations": "A"})
    write_vcf(job["genomes"], neutral.position[keep], neutral.haplotypes[keep], samples=SAMPLES, contig="2")
    tables = run(job | ({"mask": {"include": tmp_path / "tags.bed"}} if masked else {}))
    assert tables["populations"].searched_bp[0] > 7_000_000
    assert tables["candidates"].empty


@pytest.fixture(params=[None, "1kg_pilot_mask_chr2.b37.bed.gz"])
def human_scan(request, tmp_path, real_data, monkeypatch):
    monkeypatch.setattr(segments, "BLOCK_WINDOWS", 30)
    keys = {
        "samples": real_data / "integrated_call_samples_v3.20130502.ALL.panel",
        "recombination": {"map": real_data / "hapmapII_chr2.b37.txt.gz"},
    } | ({"mask": {"include": real_data / request.param}} if request.param else {})
    return lambda vcf, **scan: run(
        job_in(tmp_path, keep=slice(1), scan=scan, genomes=real_data / vcf, **keys)
    )


def test_the_lactase_allele_is_in_a_small_set(human_scan):
    tables = human_scan("LCT_2Mb_FIN.b37.vcf.gz")
    (best,) = tables["candidates"].itertuples()
    # Over 1,000 common SNPs could be chosen, so a set of this size would hold the site by luck once in 25.
    assert best.set_size <= 40
    assert 136_608_646 in tables["candidate_sites"].query("in_set").position.to_numpy()


def test_edar_lies_in_its_candidates_interval(human_scan):
    tables = human_scan("EDAR_3Mb_CHB_FIN_YRI.b37.vcf.gz", populations="CHB", reference="YRI")
    (best,) = tables["candidates"].itertuples()
    assert best.site_low <= 109_513_601 <= best.site_high < best.site_low + 1_000_000


def test_a_sparse_chromosome_with_haploid_males_keeps_its_own_scale(tmp_path, real_data, monkeypatch):
    monkeypatch.setattr(segments, "BLOCK_WINDOWS", 30)
    job = job_in(tmp_path, keep=slice(1), genomes=real_data / "chrX_haploid_males_26.b37.vcf.gz")
    del job["samples"]
    tables = run(job)
    assert not tables["populations"][["small_genome", "crowded_genome"]].any(axis=None)
    assert len(tables["candidates"]) < 15
    assert tables["sites"].nsl.std() == pytest.approx(1, abs=0.02)
