"""Reference values for the per-locus estimators, and small jobs of them."""

import json

import pandas as pd

from tests.support.vcf import write_vcf
from tmrca_dask import api

REFERENCE_TABLES = {
    "Bantu": (
        [21756, 9400, 3211, 1006, 319, 86, 27, 10, 3, 1],
        [0.4320647, 0.6831915, 0.9398941, 1.2683897, 1.3479624],
    ),
    "European": (
        [16437, 4355, 1441, 428, 128, 41, 13, 5, 2],
        [0.2649510, 0.6617681, 0.8910479, 1.1962617, 1.6015625],
    ),
    "Han": (
        [26887, 7091, 2427, 764, 264, 66, 38, 5, 7, 1],
        [0.2637334, 0.6845297, 0.9443758, 1.3494694, 1.3494694],
    ),
}
"""King and Wakeley's loci with 0, 1, 2, ... heterozygous sites, and their estimates for 0 to 4."""

RATE = 1e-8
TILES = {"length_bp": 1000, "gap_bp": 1000}
LOCI = 400
NAMES = [f"s{index:04d}" for index in range(6)]


class Job:
    def __init__(self, folder):
        self.folder = folder

    def spec(self, genomes="g.vcf", top=None, **params):
        analysis = {"kind": "locus_tmrca", "loci": TILES, **params}
        job = {
            "genomes": str(self.folder / genomes),
            "output": str(self.folder / "out"),
            "mutation_rate": RATE,
        }
        return {**job, **(top or {}), "analyses": {"a": analysis}}

    def run(self, *arguments, report=False, **params):
        self.results = api.run(self.spec(*arguments, **params), workers=0, report=report)
        return self.table("loci")

    def table(self, name):
        return pd.read_parquet(self.folder / "out" / "a" / f"{name}.parquet")

    def write(self, name, rows):
        (self.folder / name).write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
        return str(self.folder / name)

    def vcf(self, position, calls, name="g.vcf", **fields):
        write_vcf(self.folder / name, position, calls, length=2000 * LOCI, **fields)

    def populations(self):
        rows = [(name, "AB"[index // 3]) for index, name in enumerate(NAMES)]
        return {"samples": self.write("samples.tsv", [("sample", "population"), *rows])}

    def notes(self):
        return " ".join(json.loads((self.folder / "out/a/provenance.json").read_text())["notes"])

    def parts(self):
        return set((self.folder / "out").rglob("v*-*.parquet"))
