"""How many workers the driver keeps busy, with idle stand-in units on a real Dask cluster.

Each stand-in worker is a thread that sleeps, so the scheduler holds two connections and not a thousand.
"""

import argparse
import tempfile
import time

import dask
import numpy as np
from distributed import Client, LocalCluster

from tmrca_dask.analyses.contract import Stage, Unit
from tmrca_dask.engine.drive import drive
from tmrca_dask.engine.placement import Placement
from tmrca_dask.engine.stage_state import StageState
from tmrca_dask.spec.profile import load_profile


def idle(seconds, rng):
    start = time.time()
    time.sleep(seconds)
    return {"start": start, "end": time.time()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, default=1000)
    parser.add_argument("--unit-seconds", type=float, default=1.0)
    parser.add_argument("--seconds", type=float, default=80, help="of work for each worker")
    options = parser.parse_args()
    count = round(options.workers * options.seconds / options.unit_seconds)
    # By its module's name, so that workers can import it.
    from benchmarks.driver import idle as compute

    def units():
        return (Unit(str(index), {}, options.unit_seconds, options.unit_seconds) for index in range(count))

    loopback = {"host": "127.0.0.1", "protocol": "tcp://", "dashboard_address": "127.0.0.1:0"}
    with (
        # Dask's profiler samples every thread, and with hundreds would take the driver's cores.
        dask.config.set({"distributed.worker.profile.enabled": False}),
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(n_workers=2, threads_per_worker=options.workers // 2, **loopback) as cluster,
        Client(cluster) as client,
        Placement(load_profile(None), client=client).pool(folder, ()) as pool,
    ):
        state = StageState("idle", Stage("idle", 1, units, compute), 1, folder)
        cpu_start = time.process_time()
        receipts = drive(pool, state.recipe, units(), state.seconds.sum(), lambda *_: None)
        cpu_seconds = time.process_time() - cpu_start
        state.ledger.add(receipts)
        spans = np.array([list(state[unit].load().values()) for unit in units()])

    starts, ends = np.sort(spans, axis=0).T
    moments = np.linspace(starts[0], ends[-1], 1000)
    busy = starts.searchsorted(moments) - ends.searchsorted(moments)
    print(f"{count:,} units of {options.unit_seconds:g} s in {len(receipts):,} batches")
    print(f"Busy of {options.workers:,} workers: median {np.median(busy):.0f}, mean {busy.mean():.0f}")
    print(f"Driver and scheduler: {cpu_seconds / (ends[-1] - starts[0]):.0%} of one core")


if __name__ == "__main__":
    main()
