"""One small simulated cohort, and a job that runs both analyses on any rewriting of its files."""

from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd

from tests.support.vcf import vcf_lines, write_lines
from tmrca_dask import api
from tmrca_dask.simulate import Population, Scenario, Sweep, simulate

LENGTH_BP = 400_000
SITE = 200_000
SAMPLES = [f"{population}{index:02d}" for population, size in (("A", 30), ("B", 10)) for index in range(size)]
AGES = {"kind": "allele_age", "variants": [f"2:{SITE}:G"], "populations": ["A"], "window_bp": LENGTH_BP}
LOCI = {"kind": "locus_tmrca", "loci": {"length_bp": 1500, "gap_bp": 500}}
ANALYSES = {
    "calibrated": AGES,
    "published": AGES | {"model": "smith2018", "replicates": 1},
    "individuals": LOCI | {"individuals": ["A00", "B00"]},
    "population": LOCI | {"within": "population", "populations": ["B"]},
}


@cache
def cohort():
    populations = (Population("A", 60, Sweep(0.03, 0.6)), Population("B", 20))
    return simulate(Scenario(populations, LENGTH_BP, SITE, split_generations=2000), seed=5)


def records(calls=None, *, keep=slice(None), contig="2", **fields):
    """The cohort's records as lists of cells. REF is A and ancestral, ALT is G, and IDs follow positions."""
    position = cohort().position[keep]
    calls = (cohort().haplotypes if calls is None else calls)[keep]
    fields = {"ids": [f"rs{at}" for at in position], "ancestral": ["a|||"] * len(position)} | fields
    return [line.split("\t") for line in vcf_lines(position, calls, contig=contig, **fields)]


def selected(rows):
    return next(row for row in rows if row[1] == str(SITE))


def write_records(path, rows, samples=SAMPLES, **options):
    options.setdefault("lengths", {row[0]: LENGTH_BP for row in rows})
    return write_lines(path, map("\t".join, rows), samples, **options)


def job_in(folder, genomes=None, analyses=ANALYSES, **keys):
    """`analyses` is a mapping, or the names of some of the usual ones."""
    folder = Path(folder)
    (folder / "usual.txt").write_text("".join(f"{name} {name[0]}\n" for name in SAMPLES))
    return {
        "genomes": genomes or write_records(folder / "usual.vcf", records()),
        "samples": folder / "usual.txt",
        "output": folder / f"output{len(list(folder.glob('output*')))}",
        "mutation_rate": 1e-8,
        "recombination": {"rate": 1e-8},
        "analyses": analyses if isinstance(analyses, dict) else {name: ANALYSES[name] for name in analyses},
    } | keys


def run(job):
    """Each analysis's main table under its name, and what the run understood as one text."""
    results = api.run(job, workers=0, report=False)
    assert results.complete
    tables = {
        name: results[name].table("ages" if params["kind"] == "allele_age" else "loci")
        for name, params in job["analyses"].items()
    }
    understood = {text for name in tables for text in results[name].provenance.understood.values()}
    return SimpleNamespace(**tables, tables=tables, understood="\n".join(sorted(understood)))


def assert_same(found, expected, ignore=("variant", "contig", "allele"), rtol=1e-6):
    for name, table in found.tables.items():
        left, right = (
            each.drop(columns=list(ignore), errors="ignore") for each in (table, expected.tables[name])
        )
        pd.testing.assert_frame_equal(left, right, rtol=rtol, obj=name)


def log2_ratio(found, expected):
    return float(np.log2(found.tmrca_generations.mean() / expected.tmrca_generations.mean()))
