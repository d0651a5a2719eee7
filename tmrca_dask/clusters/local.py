"""Dask's `LocalCluster`, on loopback, in a helper process that ends with the driver.

In the driver itself it would run a caller's script again in each worker, and change the caller's environment.
"""

from __future__ import annotations

import os
import pickle
import shutil
import signal
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from tmrca_dask.clusters import processes
from tmrca_dask.clusters.base import LOST_SCHEDULER, Cluster, ClusterError
from tmrca_dask.clusters.worker import prepare_workers

if TYPE_CHECKING:
    from distributed import Client

    from tmrca_dask.spec.profile import Profile


class ThisMachine(Cluster):
    def __init__(self, profile: Profile, workers: int | None, preload: Sequence[str]) -> None:
        super().__init__(profile)
        self._workers, self._preload = workers or profile.workers, preload

    def __enter__(self) -> Self:
        scratch = self._exits.enter_context(
            tempfile.TemporaryDirectory(prefix="tmrca-", ignore_cleanup_errors=True)
        )
        self._log = Path(scratch, "workers.log")
        with self._log.open("ab") as log:
            self._helper = self._exits.enter_context(processes.start_tethered(__name__, log))
        self._exits.callback(self._stop)
        settings = (scratch, self._preload, self._workers, self.profile.tls, self.profile.dashboard)
        pickle.dump(settings, self._helper.stdin)
        return self

    @cached_property
    def slots(self) -> int:
        from dask.system import cpu_count  # It heeds affinity and cgroup quotas.

        return self._workers or int(cpu_count())

    @cached_property
    def _software(self) -> dict[str, str]:
        return {}  # These workers run the driver's own interpreter and files.

    def _connect(self) -> Client:
        from distributed import Client

        try:
            address, security = pickle.loads(self._helper.stdout.read())
        except (EOFError, pickle.UnpicklingError):
            raise ClusterError(f"The local workers do not start.\n{self.where_to_look()}") from None
        return self._own(Client(address, security=security, set_as_default=False, timeout=120))

    def _tend(self) -> int:
        if self._helper.poll() is None:
            with suppress(OSError):
                return len(self.client.nthreads())
        raise ClusterError(LOST_SCHEDULER)

    def _stop(self) -> None:
        with suppress(ProcessLookupError):
            os.killpg(self._helper.pid, signal.SIGTERM)

    def where_to_look(self) -> str:
        lines = self._log.read_text(errors="replace").splitlines()
        return "\n".join(["Their log ends:", *lines[-10:], "`--workers 0` computes without them."])


def main() -> None:
    scratch, preload, workers, tls, dashboard = pickle.load(sys.stdin.buffer)
    reply = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)
    tempfile.tempdir = scratch
    try:
        prepare_workers(preload)
        from distributed import LocalCluster, SpecCluster

        from tmrca_dask.clusters import servers

        class WithOurServers(SpecCluster):
            def __init__(self, scheduler: Any, worker: Any, **options: Any) -> None:
                worker["options"]["worker_class"] = servers.Worker
                super().__init__(scheduler=scheduler | {"cls": servers.Scheduler}, worker=worker, **options)

        class Local(LocalCluster, WithOurServers):
            """`LocalCluster` has no argument for the class of its scheduler, or of a nanny's worker."""

        options = {"host": "127.0.0.1", "security": tls or None, "dashboard_address": dashboard}
        cluster = Local(n_workers=workers, threads_per_worker=1, memory_limit=0, **options)
        with suppress(BrokenPipeError), reply:
            pickle.dump((cluster.scheduler_address, cluster.security), reply)
        sys.stdin.buffer.read()
    except Exception:
        sys.excepthook(*sys.exc_info())
    else:
        shutil.rmtree(scratch, ignore_errors=True)
    os.killpg(0, signal.SIGTERM)  # Not SIGKILL, so that multiprocessing frees its semaphores.


if __name__ == "__main__":
    main()
