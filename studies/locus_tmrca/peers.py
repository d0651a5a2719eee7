"""Runs PSMC and Gamma-SMC on simulated genomes, and reads their posteriors at loci that tile the contigs.

A locus gets the mean of its ten positions' posteriors, as a distribution over time.
"""

import json
import re
import resource
import subprocess
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy.special import gammaincinv

from studies.locus_tmrca.genomes import CONTIG_BP, MUTATION_RATE, RECOMBINATION_RATE, Contig, write_vcf

LOCUS_BP, _BIN_BP = 1_000, 100
_PSMC_PATTERN = "4+12*2+4"


class Decoding(NamedTuple):
    times: np.ndarray
    """[3, genomes, loci]: the mean and the 95% interval, in generations."""
    decode_seconds: float
    """CPU time."""
    fit_seconds: float = 0.0


def psmc(program: Path, contigs: Sequence[Contig], genome: int, folder: Path) -> Decoding:
    """A bin is missing if more than half of it is masked, which leaves the mean rate about right."""
    edges = np.arange(0, CONTIG_BP + 1, _BIN_BP)
    with (folder / "genome.psmcfa").open("w") as file:
        for contig in contigs:
            letters = np.full(edges.size - 1, "T")
            differs = contig.haplotypes[:, 2 * genome] != contig.haplotypes[:, 2 * genome + 1]
            letters[(contig.position[differs] - 1) // _BIN_BP] = "K"
            letters[np.diff(contig.callable.bases_up_to(edges)) < _BIN_BP / 2] = "N"
            file.write(f">{contig.name}\n{''.join(letters)}\n")
    ratio = f"-r{MUTATION_RATE / RECOMBINATION_RATE}"
    fitted, fit_seconds = _run(program, "-N20", "-t15", ratio, "-p", _PSMC_PATTERN, folder / "genome.psmcfa")
    (folder / "parameters").write_text(re.findall(r"^PA\t(.*)$", fitted, re.MULTILINE)[-1])
    decoded, seconds = _run(program, "-N0", "-i", folder / "parameters", "-d", "-D", folder / "genome.psmcfa")
    bins = np.loadtxt(re.findall(r"^TC\t(.*)$", decoded, re.MULTILINE)) / (2 * MUTATION_RATE * _BIN_BP)
    shares = np.loadtxt(re.findall(r"^DF\t(.*)$", decoded, re.MULTILINE), np.float32)[:, 2:]
    shares = shares.reshape(-1, LOCUS_BP // _BIN_BP, len(bins)).mean(axis=1)
    below = np.cumsum(shares, axis=1) / shares.sum(axis=1, keepdims=True)
    ends = np.append(bins[:, 1], 2 * bins[-1, 2] - bins[-1, 1])
    low, high = np.array([np.interp([0.025, 0.975], np.append(0, row), ends) for row in below]).T
    return Decoding(np.array([shares @ bins[:, 2], low, high])[:, None], seconds, fit_seconds)


def gamma_smc(program: Path, contigs: Sequence[Contig], folder: Path) -> Decoding:
    """Each genome's own pair. Its time leaves out start-up, input and output, as its own report does."""
    printed = _run_gamma_smc(program, contigs, folder, "-w", "-s", _BIN_BP)
    meta = json.loads((folder / "posteriors.zst.meta").read_text())
    with pa.CompressedInputStream(str(folder / "posteriors.zst"), "zstd") as stream:
        values = np.frombuffer(stream.read(), np.float32).reshape(
            -1, 2, meta["sequence_length"], meta["chunk_size"]
        )
    shape, rate = values.transpose(1, 0, 3, 2).reshape(2, -1, meta["sequence_length"])[:, : meta["num_pairs"]]
    mean = shape / rate * meta["scaled_mutation_rate"] / (2 * MUTATION_RATE)
    locus = np.array(meta["output_positions"]) // LOCUS_BP
    first, second = (
        pd.DataFrame(each.T)
        .groupby(locus)
        .mean()
        .reindex(range(len(contigs) * CONTIG_BP // LOCUS_BP))
        .ffill()
        .to_numpy()
        .T
        for each in (mean.astype(float), mean.astype(float) ** 2 * (1 + 1 / shape))
    )
    pooled = first**2 / (second - first**2)
    ends = [first * gammaincinv(pooled, share) / pooled for share in (0.025, 0.975)]
    return Decoding(
        np.array([first, *ends]), _seconds_per_gb(printed) * len(first) * len(contigs) * CONTIG_BP / 1e9
    )


def gamma_smc_at_its_fastest(program: Path, contigs: Sequence[Contig], folder: Path) -> float:
    """Seconds for each pair and Gb: on all pairs, which fill its vectors, with one output for each locus."""
    return _seconds_per_gb(_run_gamma_smc(program, contigs, folder, "-s", LOCUS_BP))


def _run_gamma_smc(program: Path, contigs: Sequence[Contig], folder: Path, *options: object) -> str:
    """On the contigs end to end, since it takes one at a time and needs seconds to start."""
    shifts = CONTIG_BP * np.arange(len(contigs))
    position = np.concatenate([each.position + shift for each, shift in zip(contigs, shifts, strict=True)])
    joined = replace(
        contigs[0], position=position, haplotypes=np.vstack([each.haplotypes for each in contigs])
    )
    vcf = write_vcf(folder / "joined.vcf.gz", [joined], len(contigs) * CONTIG_BP)
    rows = (
        f"1\t{a + shift}\t{b + shift}\n"
        for each, shift in zip(contigs, shifts, strict=True)
        for a, b in each.callable
    )
    (folder / "joined.bed").write_text("".join(rows))
    mask = ("-a", folder / "joined.bed") if len(contigs[0].callable) > 1 else ()
    fixed = (
        "-t",
        RECOMBINATION_RATE / MUTATION_RATE,
        "--output_at_hets=false",
        "-o",
        folder / "posteriors.zst",
    )
    return _run(program, "-i", vcf, *mask, *fixed, *options)[0]


def _seconds_per_gb(printed: str) -> float:
    return float(re.findall(r"Time per Gbp per pair\s+([\d.]+)", printed)[0])


def _run(*arguments: object) -> tuple[str, float]:
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    printed = subprocess.run(list(map(str, arguments)), capture_output=True, text=True, check=True).stdout
    return printed, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
