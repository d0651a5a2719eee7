"""Reading a genetic map of 300,000 rows, against msprime's reader and a bare table parse."""

import gzip
import tempfile
import time
from pathlib import Path

import msprime
import numpy as np
import pandas as pd

from benchmarks.harness import best_seconds, report
from tmrca_dask.genotypes.sources import Survey
from tmrca_dask.inputs.maps import GeneticMap

ROWS = 300_000


def write_map(path: Path) -> None:
    random = np.random.default_rng(1)
    positions = np.cumsum(random.integers(1, 1600, ROWS))
    rates = np.append(random.exponential(1.0, ROWS - 1), 0)
    centimorgans = np.append(0, np.cumsum(rates[:-1] * np.diff(positions) / 1e6))
    rows = (
        f"chr2\t{at}\t{rate:.6f}\t{cm:.6f}\n"
        for at, rate, cm in zip(positions, rates, centimorgans, strict=True)
    )
    path.write_bytes(
        gzip.compress(("Chromosome\tPosition(bp)\tRate(cM/Mb)\tMap(cM)\n" + "".join(rows)).encode(), 6)
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "map.txt.gz")
        write_map(path)
        readers = {
            "ours": lambda: GeneticMap([str(path)], Survey((), {})).window("2", 10**8, 10**8 + 10**6),
            "msprime.RateMap.read_hapmap": lambda: msprime.RateMap.read_hapmap(path),
            "pandas.read_csv, with no checks": lambda: pd.read_csv(path, sep="\t"),
        }
        seconds = {name: best_seconds(read, 5, time.process_time) for name, read in readers.items()}
    ours = seconds.pop("ours")
    report([(f"A gzipped map of {ROWS:,} rows", ours, peer, theirs) for peer, theirs in seconds.items()])


if __name__ == "__main__":
    main()
