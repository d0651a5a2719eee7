"""Each public genotype file, as it is, gives a right result or a true refusal."""

import contextlib

import pytest

from tests.support.cohort import run
from tmrca_dask.core.errors import InputError

PANEL = "integrated_call_samples_v3.20130502.ALL.panel"
HAPMAP, GRCH38_MAP = "hapmapII_chr2.b37.txt.gz", "plink_beagle_chr2.b38.map.gz"
LOCI = {"kind": "locus_tmrca", "loci": {"length_bp": 1000, "gap_bp": 9000}}


@pytest.fixture
def job(real_data, tmp_path):
    def make(genomes, analysis, *, samples=None, genetic_map=HAPMAP, mask=None):
        return {
            "genomes": real_data / genomes,
            "samples": samples and real_data / samples,
            "output": tmp_path,
            "mutation_rate": 1.6e-8,
            "recombination": genetic_map and {"map": real_data / genetic_map},
            "mask": mask and {"include": real_data / mask},
            "analyses": {"table": analysis},
        }

    return make


def ages(*variants, **keys):
    return {"kind": "allele_age", "model": "smith2018", "variants": variants, "replicates": 1, **keys}


def test_startmrcas_example(job):
    analysis = ages("rs4988235", "rs4988235:T", "4:100244319:A")
    keys = {"samples": "FIN_sample_ids.txt", "genetic_map": "shapeit4_chr*.gz", "mask": "1kg_pilot_mask_chr*"}
    found = run(job("LCT_2Mb_FIN.b37.vcf.gz", analysis, **keys))
    assert found.table.status.tolist() == ["done", "skipped", "skipped"]
    assert (found.table.allele[0], found.table.frequency[0]) == ("A", pytest.approx(117 / 198))
    assert 200 < found.table.tmrca_generations[0] < 290
    assert "G/A" in found.table.reason[1]
    assert "99 matched" in found.understood


@pytest.mark.parametrize(
    ("genomes", "variant", "genetic_map"),
    [
        ("EDAR_3Mb_CHB_FIN_YRI.b37.vcf.gz", "rs3827760:G", GRCH38_MAP),
        ("EDAR_3Mb_CHB_CEU_YRI.common_only.b37.vcf.gz", "rs3827760:2:108897145:G", HAPMAP),
        ("LCT_80kb_CEU.b38.vcf", "rs4988235:A", HAPMAP),
    ],
)
def test_inputs_of_two_builds_are_refused(job, genomes, variant, genetic_map):
    with pytest.raises(InputError, match="build"):
        run(job(genomes, ages(variant), genetic_map=genetic_map))


def test_short_files_are_flagged(job):
    grch38 = run(job("LCT_80kb_CEU.b38.vcf", ages("rs4988235:A"), genetic_map=GRCH38_MAP)).table
    assert (grch38.position[0], "truncated" in grch38["flags"][0]) == (135851076, True)
    everyone = run(
        job("LCT_298kb_ALL2504.b37.vcf.gz", ages("2:136608646:A", populations=["FIN", "CHB"]), samples=PANEL)
    )
    assert everyone.table.status.tolist() == ["done", "skipped"]
    assert "truncated" in everyone.table["flags"][0]


def test_a_window_cut_at_another_builds_coordinates(job):
    genomes = "LCT_WRONG_WINDOW_no_focal_ALL2504.b37.vcf.gz"
    found = run(
        job(genomes, ages("2:136608646:A", "2:135851076:A", "rs4988235:A", populations="FIN"), samples=PANEL)
    )
    assert set(found.table.status) == {"skipped"}
    assert "beyond their records" in found.table.reason[0]


@pytest.mark.parametrize(
    ("genomes", "mask", "individual"),
    [
        ("chr21_NA12878_Platinum.hg19.vcf.gz", "chr21_NA12878_Platinum_confident.hg19.bed.gz", "NA12878"),
        ("chr21_NA20787_TSI.b37.vcf.gz", None, "NA20787"),
        ("chr21_40-48Mb_CEU42.b37.vcf.gz", "1kg_pilot_mask_chr21.b37.bed.gz", "NA06984"),
        ("EDAR_3Mb_CHB_FIN_YRI.b37.vcf.gz", None, "NA18486"),
    ],
)
def test_loci_have_human_diversity_and_none_lie_in_gaps(job, genomes, mask, individual):
    loci = run(job(genomes, LOCI | {"individuals": individual}, genetic_map=None, mask=mask)).table
    assert 6e-4 < loci.differences.sum() / loci.callable_bp.sum() < 1.5e-3
    assert loci.query("start < 9_400_000 or 11_300_000 < start < 14_300_000").empty


def test_loci_are_refused_on_common_variants_alone(job):
    with pytest.raises(InputError, match="frequency filter"):
        run(job("EDAR_3Mb_CHB_CEU_YRI.common_only.b37.vcf.gz", LOCI, genetic_map=None))


def test_males_have_two_copies_of_x_only_at_its_ends(job):
    analysis = LOCI | {"individuals": ["HG00096", "HG00097"]}
    loci = run(job("chrX_haploid_males_26.b37.vcf.gz", analysis, genetic_map=None)).table
    inner = loci.dropna(subset="differences").query("2_800_000 < start < 154_800_000")
    assert set(inner.group) == {"HG00097"}


def test_the_specifications_files_give_a_result_or_a_message(job, real_data, tmp_path):
    outcomes = set()
    for path in sorted((real_data / "vcf-spec").glob("*.vcf")):
        first = next(
            (line.split("\t") for line in path.read_text().splitlines() if line[:1] not in "#"), "11"
        )
        for name, analysis in (("loci", LOCI), ("ages", ages(f"{first[0]}:{max(int(first[1]), 1)}:A"))):
            keys = {"recombination": {"rate": 1e-8}, "output": tmp_path / path.name / name, "phased": True}
            with contextlib.suppress(InputError):
                outcomes.add((name, len(run(job(path, analysis) | keys).table) > 0))
    assert {("loci", True), ("ages", True)} <= outcomes
