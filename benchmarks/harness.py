"""Timing and reporting, shared by the benchmarks."""

import argparse
import os
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import yaml

TMRCA = (sys.executable, "-m", "tmrca_dask")


def parser(description: str | None) -> argparse.ArgumentParser:
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument(
        "--peers",
        type=Path,
        default=os.environ.get("TMRCA_PEERS"),
        help="a virtual environment with tsinfer, tsdate and bio2zarr (default: $TMRCA_PEERS)",
    )
    return arguments


def best_seconds(
    work: Callable[[], object], repeats: int = 3, clock: Callable[[], float] = time.perf_counter
) -> float:
    """The quickest of several runs, which other load on the machine disturbs least."""
    timings = []
    for _ in range(repeats):
        start = clock()
        work()
        timings.append(clock() - start)
    return min(timings)


def command(*arguments: object) -> str:
    """Run a program, and give what it printed."""
    ended = subprocess.run(list(map(str, arguments)), capture_output=True, text=True)
    if ended.returncode:
        raise RuntimeError(f"{arguments} ended with status {ended.returncode}:\n{ended.stderr}")
    return ended.stdout


def write_job(path: Path, **job: object) -> Path:
    path.write_text(yaml.safe_dump(job))
    return path


def report(rows: Sequence[tuple[str, float, str, float]]) -> None:
    """Print a Markdown table from rows of: what was timed, our seconds, the peer, and its seconds."""
    print("| Work | Ours (s) | Peer | Peer (s) | Times faster |\n|---|---|---|---|---|")
    for work, ours, peer, theirs in rows:
        print(f"| {work} | {ours:.3g} | {peer} | {theirs:.3g} | {theirs / ours:,.1f} |")
