"""Simulations as the files that users bring, with a table of the truth."""

import csv
import gzip
from collections.abc import Iterable
from dataclasses import asdict, fields
from pathlib import Path

import numpy as np

from tmrca_dask.simulate.scenario import Simulated, Truth

ANCESTRAL, DERIVED = "A", "G"
ROWS_AT_ONCE = 2_000


def write_inputs(folder: Path, contigs: Iterable[tuple[str, Simulated]]) -> None:
    """Write CONTIG.vcf.gz for each contig, samples.tsv, map.txt, variants.tsv and truth.tsv.

    The contigs must have the same populations. They are taken one at a time, so a generator saves memory.
    """
    folder.mkdir(parents=True, exist_ok=True)
    genetic_map: list[tuple[object, ...]] = [("Chromosome", "Position(bp)", "Rate(cM/Mb)", "Map(cM)")]
    variants: list[tuple[object, ...]] = [("variant", "population")]
    truths: list[tuple[object, ...]] = [("variant", "contig", *(field.name for field in fields(Truth)))]
    for contig, simulated in contigs:
        write_vcf(folder / f"{contig}.vcf.gz", contig, simulated)
        samples = zip(sample_names(simulated), simulated.population[::2], strict=True)
        write_table(folder / "samples.tsv", [("sample", "population"), *samples])
        rates = np.append(np.diff(simulated.map_morgans) / np.diff(simulated.map_bp) * 1e8, 0)
        for position, rate, morgans in zip(simulated.map_bp, rates, simulated.map_morgans, strict=True):
            genetic_map.append((contig, max(1, int(position)), f"{rate:.6g}", f"{100 * morgans:.9f}"))
        for truth in simulated.truths:
            variant = f"{contig}:{truth.position}:{DERIVED}"
            variants.append((variant, truth.population))
            values = (round(v, 4) if isinstance(v, float) else v for v in asdict(truth).values())
            truths.append((variant, contig, *values))
    write_table(folder / "map.txt", genetic_map)
    if len(variants) > 1:
        write_table(folder / "variants.tsv", variants)
        write_table(folder / "truth.tsv", truths)


def sample_names(simulated: Simulated) -> list[str]:
    return [f"{population}_{index:05d}" for index, population in enumerate(simulated.population[::2])]


def write_table(path: Path, rows: Iterable[Iterable[object]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter="\t", lineterminator="\n").writerows(rows)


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
