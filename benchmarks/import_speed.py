"""`tmrca import` against bio2zarr, each as a command on the same cores, on one file at a time."""

import os
import shutil
import tempfile
from pathlib import Path

from benchmarks import cohort, harness

CASES = {
    "2,504 samples, 3 Mb": {"samples": 2_504, "populations": 26, "contig_bp": 3_000_000},
    "100 samples, 20 Mb": {"samples": 100, "populations": 2, "contig_bp": 20_000_000},
}


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--workers", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("files", type=Path, nargs="*", help="VCFs or BCFs to use instead of simulated ones")
    options = parser.parse_args()
    peer = options.peers / "bin" / "vcf2zarr" if options.peers else shutil.which("vcf2zarr")
    if not peer or not shutil.which("bcftools"):
        parser.error(
            "needs bio2zarr (--peers), and bcftools to make the index by which bio2zarr splits a file"
        )
    rows, notes = [], []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        files = {path.name: path for path in options.files} or _simulate(folder)
        for number, (label, path) in enumerate(files.items()):
            ours = (*harness.TMRCA, "import", path, "--workers", options.workers, "-o")
            # The first run after installing compiles the kernels.
            runs = [harness.watch(*ours, folder / f"ours-{number}-{run}.vcz") for run in range(2)]
            best = min(runs, key=lambda usage: usage.seconds)
            theirs = harness.watch(
                peer, "convert", "-Q", "-p", options.workers, path, folder / f"peer-{number}.vcz"
            )
            rows.append((f"Import, {label}", best.seconds, "bio2zarr", theirs.seconds))
            notes.append(
                f"{label}: {best.cpu_seconds:.1f} CPU seconds against {theirs.cpu_seconds:.1f}; "
                f"our largest process {max(best.driver_bytes, best.worker_bytes) / 1e6:,.0f} MB"
            )
    harness.report(rows)
    print("", *notes, sep="\n")


def _simulate(folder: Path) -> dict[str, Path]:
    files = {}
    for label, size in CASES.items():
        (files[f"bgzipped VCF, {label}"],) = cohort.make(folder / str(size["samples"]), contigs=1, **size)
    harness.command("bcftools", "view", "-Ob", "-o", folder / "large.bcf", next(iter(files.values())))
    files[f"BCF, {next(iter(CASES))}"] = folder / "large.bcf"
    for path in files.values():
        harness.command("bcftools", "index", path)
    return files


if __name__ == "__main__":
    main()
