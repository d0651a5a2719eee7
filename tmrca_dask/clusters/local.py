"""Workers on this machine's cores, listening on loopback only."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import tempfile
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Self

from tmrca_dask.clusters import keys, processes
from tmrca_dask.clusters.base import Cluster, ClusterError

if TYPE_CHECKING:
    from distributed import Client

    from tmrca_dask.spec.profile import Profile

_MOST_FALSE_STARTS = 3


class LocalCluster(Cluster):
    def __init__(self, profile: Profile, workers: int | None, preload: Sequence[str]) -> None:
        super().__init__(profile)
        self._workers = workers or profile.workers
        self._preload = preload
        self._false_starts = 0

    def __enter__(self) -> Self:
        scratch = tempfile.TemporaryDirectory(prefix="tmrca-", ignore_cleanup_errors=True)
        self._scratch = Path(self._exits.enter_context(scratch))
        self._start_pool()
        self._exits.callback(self._stop_pool)
        return self

    @cached_property
    def slots(self) -> int:
        if self._workers:
            return self._workers
        from dask.system import cpu_count  # It heeds affinity and cgroup quotas.

        return int(cpu_count())

    @cached_property
    def _software(self) -> dict[str, str]:
        return {}  # These workers run the driver's own interpreter and files.

    def _start_pool(self) -> None:
        arguments = ["--scratch", str(self._scratch), *(f"--import={module}" for module in self._preload)]
        with (self._scratch / "workers.log").open("ab") as log:
            self._pool = processes.start_tethered(processes.POOL_MODULE, arguments, log)

    def _stop_pool(self) -> None:
        with self._pool:
            if self._pool.poll() is None:
                os.killpg(self._pool.pid, signal.SIGKILL)

    def _connect(self) -> Client:
        from tmrca_dask.clusters.servers import serve

        self._key_file = keys.write_key(self._scratch) if self.profile.tls else None
        options = {"host": "127.0.0.1", "local_directory": str(self._scratch)}
        self._scheduler, client = self._exits.enter_context(
            serve(self._key_file, self.profile.dashboard, options)
        )
        self._exits.callback(self._stop_pool)  # Before the scheduler, which would wait for their goodbyes.
        self._direct_pool()
        return client

    def _direct_pool(self) -> None:
        arguments = [
            self._scheduler.address,
            *("--nworkers", str(self.slots), "--nthreads", "1", "--memory-limit", "0"),
            *("--host", "127.0.0.1", "--local-directory", str(self._scratch)),
            *keys.worker_arguments(self._key_file),
        ]
        assert self._pool.stdin is not None
        with contextlib.suppress(BrokenPipeError):  # `_tend` deals with a dead pool.
            self._pool.stdin.write(json.dumps(arguments).encode() + b"\n")

    def _tend(self) -> int:
        if self._pool.poll() is not None:
            self._false_starts += 1
            if self._false_starts >= _MOST_FALSE_STARTS:
                raise ClusterError(f"The local workers do not start.\n{self.where_to_look()}")
            self._stop_pool()
            self._start_pool()
            self._direct_pool()
        elif self._scheduler.workers:
            self._false_starts = 0
        return len(self._scheduler.workers)

    def where_to_look(self) -> str:
        lines = (self._scratch / "workers.log").read_text(errors="replace").splitlines()
        return "\n".join(["Their log ends:", *lines[-10:], "`--workers 0` computes without them."])
