"""The report of large jobs: its size, the time and memory to write it, and its speed in Chromium.

python -m benchmarks.report
"""

import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import psutil

import tmrca_dask as td
from benchmarks.harness import TMRCA, parser, watch
from tests.support.browser import chromium, open_report
from tests.support.enlarging import many_ages, many_loci
from tmrca_dask.simulate import Population, Scenario, Sweep, simulate, write_inputs

CASES: dict[str, tuple[str, Callable[[Path], object]]] = {
    "100,000 ages": ("ages", lambda folder: many_ages(folder, 25_000, list("ABCD"), with_origins=True)),
    "2,000,000 ages": ("ages", lambda folder: many_ages(folder, 2_000_000)),
    "1,000,000 loci": ("loci", lambda folder: many_loci(folder, 20, 50_000)),
}
_FILTER = """
    const listing = document.querySelector(`[data-table="${arguments[0]}"]`);
    const input = listing.querySelector(`[aria-label="${arguments[1]}"]`);
    input.value = arguments[2];
    input.dispatchEvent(new Event("input", { bubbles: true }));
    input.value = "";
    return listing.offsetHeight;"""
_IDLE_SECONDS = 0.02
_TYPED = (("Search", "1234"), ("Search", "7:1-50,000,000"), ("from", "5,000"))


def small_results(folder: Path) -> Path:
    scenario = Scenario((Population("A", 100, Sweep(0.05, 0.6)),), length_bp=2_000_000)
    write_inputs(folder, [("1", simulate(scenario, seed=2))])
    loci = {"kind": "locus_tmrca", "loci": {"length_bp": 2_000, "gap_bp": 0}, "individuals": ["A_00001"]}
    job = {
        "genomes": folder / "1.vcf.gz",
        "output": folder / "small",
        "mutation_rate": 1e-8,
        "generation_years": 29,
        "recombination": {"rate": 1e-8},
        "analyses": {"ages": {"kind": "allele_age", "variants": ["1:1000000:G"]}, "loci": loci},
    }
    return Path(td.run(job, workers=0, report=False).output)


def in_browser(report: Path, table: str) -> tuple[float, float]:
    """To open, and for the slowest filter: the CPU seconds of all of the browser's processes, which other
    load on the machine disturbs little."""
    with tempfile.TemporaryDirectory() as profile, chromium(profile) as browser:
        driver = psutil.Process(browser.service.process.pid)

        def cost(work: Callable[..., object], *arguments: object) -> float:
            def spent() -> float:
                return sum(sum(process.cpu_times()[:2]) for process in driver.children(recursive=True))

            before = -1.0
            while (now := spent()) > before + _IDLE_SECONDS:
                before = now
                time.sleep(1)
            work(*arguments)
            return spent() - before

        opened = cost(open_report, browser, report)
        return opened, max(cost(browser.execute_script, _FILTER, table, *typed) for typed in _TYPED)


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--keep", type=Path, help="a folder for the results, which later runs reuse")
    arguments.add_argument("--case", choices=list(CASES), action="append")
    chosen = arguments.parse_args()
    print("| Job | Page (MB) | To write (CPU s) | Memory (GB) | To open (CPU s) | To filter (CPU s) |")
    print("|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        folder = chosen.keep or Path(scratch)
        small = folder / "small" if (folder / "small").exists() else small_results(folder)
        for case in chosen.case or CASES:
            name, enlarge = CASES[case]
            if not (output := folder / case.replace(" ", "-")).exists():
                enlarge(shutil.copytree(small / name, output / name))
            usage, report = watch(*TMRCA, "report", output), output / "report.html"
            sizes = report.stat().st_size / 1e6, usage.cpu_seconds, usage.driver_bytes / 1e9
            figures = " | ".join(f"{value:.2f}" for value in (*sizes, *in_browser(report, f"{name}/{name}")))
            print(f"| {case} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
