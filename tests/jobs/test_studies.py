"""Each job in jobs/, unchanged, on simulated files with the names and formats of its real ones."""

import json
import shutil
from pathlib import Path

import jsonschema
import numpy as np
import pytest
import yaml

import tmrca_dask as td
from tests.support.vcf import write_vcf
from tmrca_dask.simulate import Population, Scenario, Sweep, simulate
from tmrca_dask.spec.job import load_job

JOBS = Path(__file__).parents[2] / "jobs"
CONTINENTS = {
    "AFR": ["ESN", "GWD", "LWK", "MSL", "YRI"],
    "EAS": ["CDX", "CHB", "CHS", "JPT", "KHV"],
    "EUR": ["CEU", "FIN", "GBR", "IBS", "TSI"],
    "SAS": ["BEB", "GIH", "ITU", "PJL", "STU"],
    "AMR": ["PEL"],
}
POPULATIONS = [(name, continent) for continent, names in CONTINENTS.items() for name in names]
# Contig, GRCh37 position, GRCh38 position, ID, and the other allele before the selected one.
SITES = [
    ("2", 109513601, 108897145, "rs3827760", "AG"),
    ("2", 136608646, 135851076, "rs4988235", "GA"),
    ("4", 100244319, 99323162, "rs3811801", "GA"),
    ("12", 89299746, 88905969, "rs642742", "TC"),
    ("15", 28197037, 27951891, "rs1800414", "TC"),
]
PHASE_3 = "ALL.chr{}.phase3_shapeit2_mvncall_integrated_v5b.20130502.genotypes.vcf.gz"
HIGH_COVERAGE = "1kGP_high_coverage_Illumina.chr{}.filtered.SNV_INDEL_SV_phased_panel.vcf.gz"


def sweep(haplotypes, length_bp):
    return simulate(Scenario((Population("POP", haplotypes, Sweep(0.05, 0.6)),), length_bp=length_bp), seed=3)


def write_rows(path, rows, separator="\t"):
    path.write_text("".join(separator.join(map(str, row)) + "\n" for row in rows))


def write_phase_3_sides(data, people, contigs):
    panel = [(name, population, continent, "female") for name, (population, continent) in people.items()]
    header = ("sample", "pop", "super_pop", "gender", "", "")
    write_rows(data / "integrated_call_samples_v3.20130502.ALL.panel", [header, *panel])
    for contig in contigs:
        rows = [
            (f"chr{contig}", megabase * 10**6 + 1, 1.0, megabase)
            for megabase in range(140 if contig == "2" else 102)
        ]
        header = ("Chromosome", "Position(bp)", "Rate(cM/Mb)", "Map(cM)")
        write_rows(data / f"genetic_map_GRCh37_chr{contig}.txt", [header, *rows])
    for mask in ("pilot", "strict"):
        rows = [
            (f"chr{contig}", start, start + 95_000, mask)
            for contig in contigs
            for start in range(0, 10**7, 10**5)
        ]
        write_rows(data / f"20141020.{mask}_mask.whole_genome.bed", rows)


def run(name, folder):
    results = td.run(shutil.copy(JOBS / name, folder), workers=0)
    assert results.complete
    assert "could not be drawn" not in Path(results.report).read_text("utf-8")
    return results


def data_folder(tmp_path, name):
    (tmp_path / "data" / name).mkdir(parents=True)
    return tmp_path / "data" / name


@pytest.mark.parametrize("path", sorted(JOBS.glob("*.yaml")), ids=lambda path: path.name)
def test_it_is_valid_and_fits_the_shipped_schema(path):
    assert load_job(str(path), check_files=False).output == str(JOBS / "results" / path.stem)
    jsonschema.validate(yaml.safe_load(path.read_text()), json.loads((JOBS / "job.schema.json").read_text()))


@pytest.mark.parametrize("build", ["grch37", "grch38"])
def test_smith(build, tmp_path):
    data, old = data_folder(tmp_path, build), build == "grch37"
    people = {
        f"HG{index:05d}": POPULATIONS[index % len(POPULATIONS)] for index in range(12 * len(POPULATIONS))
    }
    simulated = sweep(2 * len(people), 100_000)
    site = simulated.row(simulated.truths[0].position)
    calls = simulated.haplotypes[:, np.random.default_rng(1).permutation(2 * len(people))]
    # As with the real alleles, most populations have no carriers.
    calls[site] *= np.repeat([population in ("FIN", "CHB") for population, _ in people.values()], 2)
    contigs = dict.fromkeys(contig for contig, *_ in SITES)
    for contig in contigs:
        own = [found for found in SITES if found[0] == contig]
        shifts = [found[1 if old else 2] - simulated.position[site] for found in own]
        write_vcf(
            data / (PHASE_3 if old else HIGH_COVERAGE).format(contig),
            np.concatenate([simulated.position + shift for shift in shifts]),
            np.tile(calls, (len(own), 1)),
            samples=list(people),
            contig=contig if old else f"chr{contig}",
            alleles=[found[4] for found in own for _ in calls],
            ids=[found[3] if old and row == site else "." for found in own for row in range(len(calls))],
        )
    if old:
        write_phase_3_sides(data, people, contigs)
    else:
        header = ("FamilyID", "SampleID", "FatherID", "MotherID", "Sex", "Population", "Superpopulation")
        rows = [(name, name, 0, 0, 2, *labels) for name, labels in people.items()]
        write_rows(data / "20130606_g1k_3202_samples_ped_population.txt", [header, *rows], " ")
        (data / "no_chr_in_chrom_field").mkdir()
        for contig in contigs:
            rows = [
                (contig, ".", float(megabase), megabase * 10**6 + 1)
                for megabase in range(140 if contig == "2" else 101)
            ]
            write_rows(data / "no_chr_in_chrom_field" / f"plink.chr{contig}.GRCh38.map", rows, " ")

    for analysis in run(f"smith2018-{build}.yaml", tmp_path).values():
        ages = analysis.table("ages")
        assert len(ages) == 100
        assert sorted(ages.population[ages.tmrca_years > 0]) == ["CHB"] * 5 + ["FIN"] * 5


def test_king_and_wakeley(tmp_path):
    data = data_folder(tmp_path, "grch37")
    people = {f"NA{19017 + index}": ("LWK", "AFR") for index in range(3)}
    people |= {f"NA{12878 + index}": ("CEU", "EUR") for index in range(3)}
    simulated = simulate(Scenario((Population("POP", 2 * len(people)),), length_bp=4_000_000), seed=1)
    for contig in "12":
        write_vcf(
            data / PHASE_3.format(contig),
            simulated.position,
            simulated.haplotypes,
            samples=list(people),
            contig=contig,
        )
    write_phase_3_sides(data, people, "12")

    results = run("king-wakeley2016.yaml", tmp_path)
    for name, groups in {"genomes": {"NA19017", "NA12878"}, "populations": {"LWK", "CEU"}}.items():
        loci = results[name].table("loci")
        assert set(loci.group) == groups
        assert loci.tmrca_years.notna().all()


def test_atlas(tmp_path):
    data, simulated = data_folder(tmp_path, "grch37"), sweep(200, 3_000_000)
    # One population is large enough to scan, and the other twenty are there by name.
    people = {
        f"HG{index:05d}": POPULATIONS[index] if index < len(POPULATIONS) else ("FIN", "EUR")
        for index in range(100)
    }
    calls = simulated.haplotypes[:, np.random.default_rng(1).permutation(200)]
    write_vcf(
        data / PHASE_3.format(2),
        simulated.position,
        calls,
        samples=list(people),
        contig="2",
        ancestral="A" * len(calls),
    )
    write_phase_3_sides(data, people, "2")

    ages = run("atlas.yaml", tmp_path)["atlas"].table("ages", population="FIN", status="done")
    assert (ages.position - 1_500_000).abs().min() < 300_000


def test_anopheles(tmp_path):
    data, simulated = data_folder(tmp_path, "anopheles"), sweep(200, 2_000_000)
    names = [f"AB{index:04d}-C" for index in range(100)]
    calls = simulated.haplotypes[:, np.random.default_rng(1).permutation(200)]
    for arm in ("3L", "3R"):
        write_vcf(
            data / f"{arm}.vcf.gz",
            simulated.position // 5 + np.arange(len(calls)),
            calls,
            samples=names,
            contig=arm,
        )
    rows = [
        (name, name, ("BFgam", "UGgam")[index % 2], ("Burkina Faso", "Uganda")[index % 2])
        for index, name in enumerate(names)
    ]
    write_rows(data / "samples.meta.txt", [("ox_code", "src_code", "population", "country"), *rows])

    ages = run("anopheles.yaml", tmp_path)["sweeps"].table("ages", status="done")
    assert set(ages.population) == {"BFgam", "UGgam"}
    assert ages["flags"].str.contains("site_uncertain").all()
