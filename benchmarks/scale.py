"""A cohort through import, scan, dating and both kinds of loci, at a tenth of its size and then whole.

The full size takes longer than the other benchmarks: several minutes, and three more to make the cohort.
"""

import tempfile
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from benchmarks import cohort
from benchmarks.harness import TMRCA, Usage, parser, watch, write_job
from tmrca_dask import api
from tmrca_dask.core.storage import expand

LOCI = {"kind": "locus_tmrca", "loci": {"length_bp": 1_000, "gap_bp": 9_000}}
ANALYSES = {
    "scan": {"kind": "sweep_scan"},
    "ages": {"kind": "allele_age", "variants": {"from": "scan"}},
    "individuals": LOCI | {"within": "individual"},
    "populations": LOCI | {"within": "population"},
}
NEAR_BP = 100_000


class Step(NamedTuple):
    usage: Usage
    planned_seconds: float
    files: int


class Run:
    def __init__(self, source: Path, vcfs: list[str], folder: Path, workers: int) -> None:
        self.source, self.vcfs, self.folder, self.workers = source, vcfs, folder, workers
        folder.mkdir(parents=True)
        self.store, self.output = folder / "genomes.vcz", folder / "out"

    def job(self, genomes: list[str], *names: str) -> Path:
        return write_job(
            self.folder / "job.yaml",
            genomes=genomes,
            samples=str(self.source / "samples.tsv"),
            output=str(self.output),
            mutation_rate=cohort.MUTATION_RATE,
            recombination={"map": str(self.source / "map.txt")},
            analyses={name: ANALYSES[name] for name in names},
        )

    def steps(self) -> dict[str, Step]:
        """Each analysis is planned just before it runs. `whole` is planned from the VCFs alone."""
        whole = api.plan(self.job(self.vcfs, *ANALYSES))
        usage = watch(*TMRCA, "import", *self.vcfs, "-o", self.store, "--workers", self.workers)
        steps = {"import": Step(usage, whole.import_cpu_seconds, count_files(self.store))}
        for name in ANALYSES:
            before = count_files(self.output)
            step = self.run(*(("scan", name) if name == "ages" else (name,)))
            steps[name] = step._replace(files=step.files - before)
        seconds, cpu_seconds, *peaks = zip(*(step.usage for step in steps.values()), strict=True)
        total = Usage(sum(seconds), sum(cpu_seconds), *map(max, peaks))
        steps["whole"] = Step(total, whole.cpu_seconds, sum(step.files for step in steps.values()))
        steps["resumed, with nothing to do"] = self.run(*ANALYSES)
        return steps

    def run(self, *names: str) -> Step:
        job = self.job([str(self.store)], *names)
        planned = api.plan(job).cpu_seconds
        return Step(watch(*TMRCA, "run", job, "--workers", self.workers), planned, count_files(self.output))

    def science(self) -> str:
        truth = pd.read_csv(self.source / "truth.tsv", sep="\t")
        truth = truth[truth.contig.isin([Path(vcf).name.removesuffix(".vcf.gz") for vcf in self.vcfs])]
        ages = pd.read_parquet(self.output / "ages/ages.parquet")
        pairs = truth.merge(ages, on=["contig", "population"], suffixes=("_true", ""))
        pairs["distance_bp"] = (pairs.position - pairs.position_true).abs()
        best = pairs.sort_values("distance_bp").drop_duplicates(["contig", "population"])
        holds = best.tmrca_generations_true.between(best.tmrca_low_generations, best.tmrca_high_generations)
        return (
            f"{len(truth)} sweeps and {len(ages)} candidates. {len(best)} sweeps have one on their contig, "
            f"{(best.distance_bp <= NEAR_BP).sum()} within {NEAR_BP:,} bases, and {holds.sum()} of those "
            f"{len(best)} intervals hold the true age."
        )


def count_files(folder: Path) -> int:
    return sum(path.is_file() for path in folder.rglob("*"))


def show(steps: dict[str, Step]) -> None:
    print("| Step | Seconds | CPU seconds | `plan` | Driver (MB) | Largest worker (MB) | Files |")
    print("|---" * 7 + "|")
    for name, (usage, planned, files) in steps.items():
        print(
            f"| {name} | {usage.seconds:.1f} | {usage.cpu_seconds:.1f} | {planned:.1f} | "
            f"{usage.driver_bytes / 1e6:,.0f} | {usage.worker_bytes / 1e6:,.0f} | {files:,} |"
        )


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--cohort", type=Path, help="a folder from benchmarks.cohort (default: make one)")
    arguments.add_argument("--keep", type=Path, help="a new folder in which to keep the results")
    arguments.add_argument("--sizes", nargs="+", choices=("tenth", "full"), default=("tenth", "full"))
    arguments.add_argument("--workers", type=int, default=2)
    options = arguments.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        source = (options.cohort or Path(temporary, "cohort")).resolve()
        if not options.cohort:
            cohort.make(source)
        vcfs = expand(str(source / "chr*.vcf.gz"))
        totals = {}
        for size in options.sizes:
            chosen = vcfs if size == "full" else vcfs[: max(len(vcfs) // 10, 1)]
            run = Run(source, chosen, Path(options.keep or temporary, size).resolve(), options.workers)
            print(f"\n{size}: {len(chosen)} of {len(vcfs)} contigs\n", flush=True)
            show(steps := run.steps())
            print(f"\n{run.science()}", flush=True)
            totals[size] = steps["whole"].usage
    if len(totals) == 2:
        seconds, cpu_seconds, driver, _ = (
            full / tenth for full, tenth in zip(totals["full"], totals["tenth"], strict=True)
        )
        print(
            f"\nFull over tenth: {seconds:.1f} in time, {cpu_seconds:.1f} in CPU, {driver:.2f} in driver MB"
        )


if __name__ == "__main__":
    main()
