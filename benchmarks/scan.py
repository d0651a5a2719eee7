"""The scan against scikit-allel and selscan, and its time and memory as samples grow."""

import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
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
IN_ONE_PROCESS = "import sys, tmrca_dask.api; tmrca_dask.api.run(sys.argv[1], workers=0, report=False)"
CASES = ((100, 1, 1), (100, 1, 10), (500, 5, 2), (500, 1, 1))
"""Samples, populations, and contigs of 5 Mb. The first shows what starting a cluster costs."""
PARTS = ("arrays", "growth", "memory", "jobs")


def _job(folder: Path) -> Path:
    return write_job(
        folder / "scan.yaml",
        genomes="chr*.vcf.gz",
        samples="samples.tsv",
        output="out",
        mutation_rate=cohort.MUTATION_RATE,
        analyses={"scan": {"kind": "sweep_scan"}},
    )


def whole_job(folder: Path, samples: int, populations: int, contigs: int) -> tuple[str, float, str, float]:
    """Ours also imports the VCFs, starts two workers, chooses sites and draws the report."""
    cohort.make(folder, samples, populations, contigs)
    job = _job(folder)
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


def against_selscan(folder: Path, selscan: str) -> Iterator[tuple[str, float, str, float]]:
    """In CPU time, from the same VCF, by each algorithm of selscan 3.2.

    Ours also starts Python, imports the VCF, standardises, finds sweeps and chooses sites.
    """
    (vcf,) = cohort.make(folder, 100, 1, 1, 10_000_000)
    ours = watch(sys.executable, "-c", IN_ONE_PROCESS, _job(folder)).cpu_seconds
    for algorithm in ("pbwt", "classic"):
        arguments = "--vcf", vcf, "--pmap", "--algorithm", algorithm, "--out", folder / "peer"
        theirs = sum(watch(selscan, each, *arguments).cpu_seconds for each in ("--ihs", "--nsl"))
        yield "A job, CPU time: 100 samples, 10 Mb", ours, f"selscan, {algorithm}", theirs


def _arrays(samples: int, length_bp: int, missing_rate: float) -> tuple[np.ndarray, np.ndarray]:
    simulated = simulate(Scenario((Population("POP", 2 * samples, Sweep(0.02, 0.6)),), length_bp), seed=1)
    simulated = degrade(simulated, Flaws(missing_rate=missing_rate), seed=1)
    return simulated.haplotypes, simulated.position


def in_memory(missing_rate: float) -> tuple[str, float, str, float]:
    import allel

    calls, position = _arrays(100, 3_000_000, missing_rate)
    ours = best_seconds(lambda: scan_haplotypes(calls, position), 3, time.process_time)
    theirs = best_seconds(lambda: (allel.ihs(calls, position), allel.nsl(calls)), 1, time.process_time)
    return f"Arrays, CPU time: 100 samples, 3 Mb, {missing_rate:.0%} missing", ours, PEER, theirs


def growth() -> None:
    earlier = np.nan
    for samples in (100, 1_000, 10_000):
        seconds = best_seconds(
            partial(scan_haplotypes, *_arrays(samples, 1_000_000, 0.02)), 2, time.process_time
        )
        print(
            f"{samples:,} samples, 1 Mb, 2% missing: {seconds:.3g} CPU seconds, "
            f"{seconds / earlier:.1f} times the last"
        )
        earlier = seconds


def memory(folder: Path) -> None:
    cohort.make(folder, 50_000, 1, 1, 400_000)
    usage = watch(sys.executable, "-c", IN_ONE_PROCESS, _job(folder))
    print(f"50,000 samples, 400 kb: {usage.cpu_seconds:.0f} CPU seconds, {usage.driver_bytes / 1e9:.2f} GB")


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--case", type=int, nargs=3, action="append", help="samples, populations, contigs")
    arguments.add_argument("--selscan", help="its program, to time that too")
    arguments.add_argument("--only", choices=PARTS, nargs="*", default=PARTS)
    options = arguments.parse_args()
    rows = [in_memory(0), in_memory(0.02)] if "arrays" in options.only else []
    if "growth" in options.only:
        growth()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        if "memory" in options.only:
            memory(folder / "memory")
        if options.selscan:
            rows += against_selscan(folder / "selscan", options.selscan)
        for index, case in enumerate((options.case or CASES) if "jobs" in options.only else ()):
            rows.append(whole_job(folder / str(index), *case))
    report(rows)


if __name__ == "__main__":
    main()
