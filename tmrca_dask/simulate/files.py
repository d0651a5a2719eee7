"""Simulations as the files that users bring, with a table of the truth."""

import csv
import gzip
import json
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import fields
from pathlib import Path

import numpy as np
import yaml

from tmrca_dask import __version__
from tmrca_dask.core.errors import InputError
from tmrca_dask.simulate.scenario import REFERENCE, Scenario, Simulated, Truth

ANCESTRAL, DERIVED = "A", "G"
RECORD, JOB = "simulation.json", "job.yaml"
ROWS_AT_ONCE = 2_000
TRUTH_COLUMNS = [field.name for field in fields(Truth) if not field.name.startswith("origin_")]
HEADERS = {
    "samples.tsv": ("sample", "population"),
    "map.txt": ("Chromosome", "Position(bp)", "Rate(cM/Mb)", "Map(cM)"),
    "variants.tsv": ("variant", "population"),
    "truth.tsv": ("variant", "contig", *TRUTH_COLUMNS),
    "truth_loci.tsv": ("contig", "start", "end", "group", "tmrca_generations"),
}


def write_inputs(
    folder: Path, contigs: Iterable[tuple[str, Simulated]], origin: Mapping[str, object] | None = None
) -> None:
    """Write CONTIG.vcf.gz for each contig, samples.tsv and map.txt, and whatever has a true time.

    Alleles go in variants.tsv and truth.tsv, and loci in loci.bed and truth_loci.tsv. The contigs must have
    the same populations. They are taken one at a time, so a generator saves memory.
    """
    _claim(folder)
    record = {"format": 1, "version": __version__, **(origin or {}), "contigs": (written := list[str]())}
    tables: dict[str, list[tuple[object, ...]]] = defaultdict(list)
    for contig, simulated in contigs:
        written.append(contig)
        (folder / RECORD).write_text(json.dumps(record, indent=2), encoding="utf-8")
        write_vcf(folder / f"{contig}.vcf.gz", contig, simulated)
        names = sample_names(simulated)
        tables["samples.tsv"] = list(zip(names, simulated.population[::2], strict=True))
        rates = np.append(np.diff(simulated.map_morgans) / np.diff(simulated.map_bp) * 1e8, 0)
        for position, rate, morgans in zip(simulated.map_bp, rates, simulated.map_morgans, strict=True):
            tables["map.txt"].append((contig, max(1, int(position)), f"{rate:.6g}", f"{100 * morgans:.9f}"))
        for truth in simulated.truths:
            variant = f"{contig}:{truth.position}:{DERIVED}"
            tables["variants.tsv"].append((variant, truth.population))
            known = (getattr(truth, name) for name in TRUTH_COLUMNS)
            values = (round(value, 4) if isinstance(value, float) else value for value in known)
            tables["truth.tsv"].append((variant, contig, *values))
        if loci := simulated.loci:
            for start, end, times in zip(
                loci.starts, loci.ends, loci.tmrca_generations.round(1), strict=True
            ):
                tables["loci.bed"].append((contig, start, end))
                tables["truth_loci.tsv"] += [
                    (contig, start, end, *pair) for pair in zip(names, times, strict=True)
                ]
    for name, rows in tables.items():
        with (folder / name).open("w", newline="", encoding="utf-8") as file:
            header = [HEADERS[name]] if name in HEADERS else []
            csv.writer(file, delimiter="\t", lineterminator="\n").writerows([*header, *rows])


def _claim(folder: Path) -> None:
    """Clear away an earlier simulation's inputs, and nobody else's: these are ordinary names."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a new folder.")
    folder.mkdir(parents=True, exist_ok=True)
    names = [*HEADERS, "loci.bed", JOB]
    if (folder / RECORD).exists():
        for name in names + _contig_files(folder):
            (folder / name).unlink(missing_ok=True)
    elif any((folder / name).exists() for name in names) or any(folder.glob("*.vcf.gz")):
        raise InputError(
            f"{folder} holds inputs that were not simulated, and could lose them. Name a new folder."
        )


def _contig_files(folder: Path) -> list[str]:
    contigs = json.loads((folder / RECORD).read_text(encoding="utf-8"))["contigs"]
    return [f"{Path(contig).name}.vcf.gz" for contig in contigs]


def write_job(folder: Path, scenario: Scenario) -> Path:
    """A job that estimates every true time in a folder of inputs."""
    analyses: dict[str, dict[str, object]] = {}
    if (folder / "variants.tsv").exists():
        analyses["ages"] = {"kind": "allele_age", "variants": "variants.tsv"}
        if scenario.populations[-1].name == REFERENCE:
            analyses["ages"]["reference"] = [REFERENCE]
    if (folder / "loci.bed").exists():
        analyses["loci"] = {"kind": "locus_tmrca", "loci": {"bed": "loci.bed"}, "within": "individual"}
    job = {
        "genomes": _contig_files(folder),
        "samples": "samples.tsv",
        "output": "results",
        "mutation_rate": scenario.mutation_rate,
        "recombination": {"map": "map.txt"},
        "analyses": analyses,
    }
    (folder / JOB).write_text(yaml.safe_dump(job, sort_keys=False), encoding="utf-8")
    return folder / JOB


def sample_names(simulated: Simulated) -> list[str]:
    return [f"{population}_{index:05d}" for index, population in enumerate(simulated.population[::2])]


def write_vcf(path: Path, contig: str, simulated: Simulated) -> None:
    """A phased VCF in which REF is the ancestral allele."""
    columns = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT"]
    header = [
        "##fileformat=VCFv4.2",
        "##source=tmrca simulate",
        f"##contig=<ID={contig},length={simulated.length_bp}>",
        '##INFO=<ID=AA,Number=1,Type=String,Description="Ancestral allele">',
        '##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">',
        "\t".join(columns + sample_names(simulated)),
    ]
    fixed = f"\t.\t{ANCESTRAL}\t{DERIVED}\t.\tPASS\tAA={ANCESTRAL}\tGT\t"
    with gzip.GzipFile(path, "wb", compresslevel=1, mtime=0) as file:
        file.write("\n".join([*header, ""]).encode())
        for first in range(0, len(simulated.position), ROWS_AT_ONCE):
            calls = simulated.haplotypes[first : first + ROWS_AT_ONCE]
            text = np.empty((len(calls), 2 * calls.shape[1]), np.uint8)
            text[:, ::2] = np.frombuffer(b"01.", np.uint8)[calls]
            text[:, 1::4], text[:, 3::4], text[:, -1] = ord("|"), ord("\t"), ord("\n")
            rows = zip(simulated.position[first:], text, strict=False)
            file.write(b"".join(f"{contig}\t{p}{fixed}".encode() + row.tobytes() for p, row in rows))
