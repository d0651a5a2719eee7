"""The program that runs the workers of one machine or batch job.

It imports once and forks a worker for each core, where Dask's nannies import again for each worker and after
each crash. Arguments that it does not know go to `dask worker`.
"""

import argparse
import contextlib
import gc
import importlib
import json
import multiprocessing
import os
import shutil
import sys
import threading
import time
import traceback
from collections.abc import Sequence
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from typing import Any

DISMISSED = 75
"""The exit status of a worker that must not be replaced: it retired, or has no scheduler."""
_SINGLE_THREADED = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
)


def main() -> None:
    started = time.monotonic()
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--name", default="worker")
    parser.add_argument("--nworkers", type=int, default=1)
    parser.add_argument("--lifetime", help="when to retire, from the start of this program")
    parser.add_argument("--import", dest="modules", action="append", default=[], help="default: all analyses")
    parser.add_argument(
        "--scratch", help="read more arguments from stdin; when it closes, remove this and end"
    )
    options, arguments = parser.parse_known_args()

    os.environ.update(dict.fromkeys(_SINGLE_THREADED, "1"))
    _import(options.modules)
    from dask.utils import parse_timedelta

    lifelines = []
    if options.scratch:
        lifelines.append(sys.stdin.fileno())
        options, arguments = parser.parse_known_args(json.loads(sys.stdin.readline() or "[]"), options)
    retire_at = started + parse_timedelta(options.lifetime) if options.lifetime else None
    names = [f"{options.name}-{index}" for index in range(options.nworkers)]
    if not arguments or _supervise(names, arguments, retire_at, lifelines):
        shutil.rmtree(options.scratch, ignore_errors=True)


def _import(modules: Sequence[str]) -> None:
    # Collecting during imports frees nothing, and collecting after a fork would copy every page.
    gc.disable()
    from numba.core.registry import cpu_target

    from tmrca_dask.analyses.registry import analysis_module, params_types

    servers = ("tmrca_dask.clusters.servers", "distributed.cli.dask_worker")
    for module in (*servers, *(modules or map(analysis_module, params_types()))):
        importlib.import_module(module)
    cpu_target.target_context.refresh()  # Else each worker does this before its first kernel.
    gc.freeze()
    gc.enable()


def _supervise(names: list[str], arguments: list[str], retire_at: float | None, lifelines: list[int]) -> bool:
    """Replace workers that die, until all are dismissed. True if a lifeline closed first."""
    workers: dict[Any, BaseProcess] = {}

    def start(name: str) -> None:
        remaining = (
            [] if retire_at is None else ["--lifetime", f"{max(retire_at - time.monotonic(), 1):.1f}s"]
        )
        worker = multiprocessing.get_context("fork").Process(
            target=_work, name=name, args=([*arguments, *remaining], name)
        )
        worker.start()
        workers[worker.sentinel] = worker

    try:
        for name in names:
            start(name)
        while workers:
            for ended in wait([*workers, *lifelines]):
                if ended in lifelines:
                    return True
                worker = workers.pop(ended)
                worker.join()
                if worker.exitcode != DISMISSED:
                    print(f"{worker.name} ended with status {worker.exitcode}", file=sys.stderr, flush=True)
                    time.sleep(0.1)
                    start(worker.name)
        return False
    finally:
        for worker in workers.values():
            worker.kill()
            worker.join()


def _work(arguments: list[str], name: str) -> None:
    from distributed.cli.dask_worker import main as dask_worker

    from tmrca_dask.clusters import servers

    threading.Thread(target=_end_with_parent, daemon=True).start()
    servers.configure()
    # The scheduler refuses a name that it still holds for a dead worker.
    own = ["--name", f"{name}-{os.getpid()}", "--no-nanny", "--no-dashboard"]
    try:
        dask_worker(
            [*arguments, *own, "--worker-class", f"{servers.__name__}.PoolWorker"], standalone_mode=False
        )
    except (Exception, SystemExit):
        with contextlib.suppress(OSError):
            traceback.print_exc()
        os._exit(DISMISSED)
    os._exit(0)


def _end_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(DISMISSED)


if __name__ == "__main__":
    main()
