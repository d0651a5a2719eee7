"""Timing and reporting, shared by the benchmarks."""

import argparse
import contextlib
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import NamedTuple

import psutil
import yaml

TMRCA = (sys.executable, "-m", "tmrca_dask")
_SAMPLE_SECONDS = 0.2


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


class Usage(NamedTuple):
    seconds: float
    cpu_seconds: float
    driver_bytes: int
    worker_bytes: int
    """The peak of the largest descendant."""


def watch(*arguments: object) -> Usage:
    """Run a program, sampling the CPU time and resident memory of it and of all that it starts."""
    peak_bytes: dict[int, int] = {}
    cpu_seconds: dict[int, float] = {}
    start = time.perf_counter()
    with ThreadPoolExecutor(1) as waiter, tempfile.TemporaryFile("w+") as log:
        driver = subprocess.Popen(list(map(str, arguments)), stdout=log, stderr=log)
        root = psutil.Process(driver.pid)
        ended = waiter.submit(lambda: (driver.wait(), time.perf_counter()))
        while not wait([ended], _SAMPLE_SECONDS).done:
            with contextlib.suppress(psutil.Error):
                for process in (root, *root.children(recursive=True)):
                    peak_bytes[process.pid] = max(peak_bytes.get(process.pid, 0), process.memory_info().rss)
                    cpu_seconds[process.pid] = sum(process.cpu_times()[:2])
        status, end = ended.result()
        if status:
            log.seek(0)
            raise RuntimeError(f"{arguments} ended with status {status}:\n{log.read()}")
    driver_bytes = peak_bytes.pop(driver.pid, 0)
    return Usage(end - start, sum(cpu_seconds.values()), driver_bytes, max(peak_bytes.values(), default=0))
