"""The scan against a plain scikit-allel script, from a VCF to standardised scores on disk."""

import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import cohort
from benchmarks.harness import TMRCA, best_seconds, parser, report, watch, write_job
from tmrca_dask.analyses.sweep_scan.in_memory import scan_haplotypes
from tmrca_dask.simulate import Flaws, Population, Scenario, Sweep, degrade, simulate

PEER = "scikit-allel"
SCRIPT = """
import pathlib, sys
import allel, numpy as np

folder = pathlib.Path(sys.argv[1])
population = np.loadtxt(folder / "samples.tsv", str, skiprows=1)[:, 1]
raw = {name: [] for name in np.unique(population)}
garud = []
for path in sorted(folder.glob("chr*.vcf.gz")):
    vcf = allel.read_vcf(str(path), fields=["POS", "GT"])
    for name in raw:
        calls = allel.GenotypeArray(vcf["calldata/GT"]).compress(population == name, axis=1).to_haplotypes()
        counts = calls.count_alleles()
        varies = counts.is_segregating()
        calls, position = calls.compress(varies, axis=0), vcf["variants/POS"][varies]
        raw[name].append([counts[varies, 1], allel.ihs(calls, position), allel.nsl(calls)])
        windows = {"size": 100_000, "start": 1, "fill": [np.nan] * 4}
        garud.append(allel.windowed_statistic(position, calls, allel.garud_h, **windows)[0])
for name, contigs in raw.items():
    count, ihs, nsl = np.concatenate(contigs, axis=1)
    bins = {"n_bins": 20, "diagnostics": False}
    scaled = [allel.standardize_by_allele_count(each, count, **bins)[0] for each in (ihs, nsl)]
    np.save(folder / name, [count, ihs, nsl, *scaled])
np.save(folder / "garud", np.concatenate(garud))
"""
CASES = ((100, 1, 1), (100, 1, 10), (500, 5, 2), (500, 1, 1))
"""Samples, populations, and contigs of 5 Mb. The first shows what starting a cluster costs."""


def whole_job(folder: Path, samples: int, populations: int, contigs: int) -> tuple[str, float, str, float]:
    """Ours also imports the VCFs, starts two workers, chooses sites and draws the report."""
    cohort.make(folder, samples, populations, contigs)
    job = write_job(
        folder / "scan.yaml",
        genomes="chr*.vcf.gz",
        samples="samples.tsv",
        output="out",
        mutation_rate=cohort.MUTATION_RATE,
        analyses={"scan": {"kind": "sweep_scan"}},
    )
    runs = []
    for _ in range(2):
        shutil.rmtree(folder / "out", ignore_errors=True)
        runs.append(watch(*TMRCA, "run", job, "--workers", 2))
    ours, theirs = min(runs), watch(sys.executable, "-c", SCRIPT, folder)

    sites = pd.read_parquet(folder / "out/scan/sites.parquet").sort_values(["contig", "position"])
    for name, rows in sites.groupby("population"):
        _, ihs, nsl, *_ = peer = np.load(folder / f"{name}.npy")
        haplotypes = 2 * samples // populations
        common = np.minimum(peer[0], haplotypes - peer[0]) / haplotypes >= 0.05
        np.testing.assert_allclose(rows[["ihs_raw", "nsl_raw"]].T, [ihs[common], nsl[common]], atol=1e-5)
    work = f"`tmrca run`: {populations} x {samples // populations} samples, {5 * contigs} Mb"
    print(
        f"{work}: the same scores. CPU seconds {ours.cpu_seconds:.1f} against {theirs.cpu_seconds:.1f}; "
        f"largest process {max(ours[2:]) / 1e6:.0f} MB against {theirs.driver_bytes / 1e6:.0f}",
        flush=True,
    )
    return work, ours.seconds, PEER, theirs.seconds


def in_memory(missing_rate: float) -> tuple[str, float, str, float]:
    import allel

    simulated = simulate(Scenario((Population("POP", 200, Sweep(0.02, 0.6)),), 3_000_000), seed=1)
    simulated = degrade(simulated, Flaws(missing_rate=missing_rate), seed=1)
    calls, position = simulated.haplotypes, simulated.position
    ours = best_seconds(lambda: scan_haplotypes(calls, position), 3, time.process_time)
    theirs = best_seconds(lambda: (allel.ihs(calls, position), allel.nsl(calls)), 1, time.process_time)
    return f"Arrays, CPU time: 100 samples, 3 Mb, {missing_rate:.0%} missing", ours, PEER, theirs


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--case", type=int, nargs=3, action="append", help="samples, populations, contigs")
    options = arguments.parse_args()
    rows = [in_memory(0), in_memory(0.02)]
    for case in options.case or CASES:
        with tempfile.TemporaryDirectory() as folder:
            rows.append(whole_job(Path(folder), *case))
    report(rows)


if __name__ == "__main__":
    main()
