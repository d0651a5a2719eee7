"""How long `tmrca date` keeps a user waiting, against importing the libraries that any such tool needs."""

import os
import resource
import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.harness import TMRCA, command, parser

LIBRARIES = (sys.executable, "-c", "import distributed, numba, pandas, zarr")
REPEATS = 3


def timed(*arguments):
    """Seconds on the clock, and of CPU with all that the program starts."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    command(*arguments)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return np.array([time.perf_counter() - start, sum(after[:2]) - sum(before[:2])])


def main():
    arguments = parser(__doc__)
    arguments.add_argument("--model", default="calibrated")
    arguments.add_argument("--warm", action="store_true", help="skip the first run, which compiles")
    options = arguments.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        command(*TMRCA, "simulate", "sweep", "-o", folder / "sim", "--individuals", 100)
        date = (*TMRCA, "date", folder / "sim/1.vcf.gz", "1:1000000:G", "--map", folder / "sim/map.txt")
        date += ("--mutation-rate", 1e-8, "--model", options.model, "-o", folder / "out")

        def afresh(*more):
            shutil.rmtree(folder / "out", ignore_errors=True)
            return timed(*date, *more)

        # In turns, as a shared machine's speed drifts.
        rows, libraries = {}, [timed(*LIBRARIES)]
        if not options.warm:
            os.environ["NUMBA_CACHE_DIR"] = str(folder / "kernels-alone")
            rows["A first `tmrca date --workers 0`, which compiles on one core"] = [afresh("--workers", 0)]
            os.environ["NUMBA_CACHE_DIR"] = str(folder / "kernels")
            rows["A first `tmrca date`, which compiles"] = [afresh()]
        for _ in range(REPEATS):
            libraries.append(timed(*LIBRARIES))
            rows.setdefault("A later one, with its import and report", []).append(afresh())
            rows.setdefault("The same command again", []).append(timed(*date))
            rows.setdefault("`tmrca --help`", []).append(timed(*TMRCA, "--help"))
    unit = np.min(libraries, axis=0)
    print(f"Importing the libraries: {unit[0]:.2f} s, and {unit[1]:.2f} s of CPU\n")
    print(
        "| Command | Seconds | Times the imports | CPU seconds | Times the imports |\n|---|---|---|---|---|"
    )
    for work, timings in rows.items():
        best = np.min(timings, axis=0)
        print(
            f"| {work} |",
            *(f"{ours:.2f} | {ours / theirs:.1f} |" for ours, theirs in zip(best, unit, strict=True)),
        )


if __name__ == "__main__":
    main()
