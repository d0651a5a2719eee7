"""Dask's scheduler and worker, with no web server unless asked, and with retirement that loses no work.

`start_http_server` is not public, so distributed's version is bounded and tests count the open ports.
"""

import asyncio
import pickle
import time
from typing import Any

import dask
import distributed
from distributed.core import Status

from tmrca_dask.clusters import versions
from tmrca_dask.clusters.processes import RETIRING

VALUES_TOPIC = "tmrca-values"
SETTINGS = {
    "distributed.admin.low-level-log-length": 10,  # Tasks' values pass through this log.
    "distributed.admin.system-monitor.interval": "5s",
    "distributed.nanny.pre-spawn-environ": {},
    "distributed.worker.profile.enabled": False,
    "distributed.worker.http.routes": [],
    # Dask would pause or kill a worker over memory that it cannot free, and that a job's workers can share.
    **{f"distributed.worker.memory.{step}": False for step in ("target", "spill", "pause", "terminate")},
}


class Scheduler(distributed.Scheduler):
    def start_http_server(self, routes: Any, dashboard_address: Any, *others: Any, **options: Any) -> None:
        if dashboard_address:
            super().start_http_server(routes, dashboard_address, *others, **options)


class Worker(distributed.Worker):
    def __init__(self, *arguments: Any, lifetime: str | None = None, **options: Any) -> None:
        # Dask would count from now, but this worker may replace one that died late in its job.
        spent = time.time() - dask.config.get("tmrca.started")
        left = max(dask.utils.parse_timedelta(lifetime) - spent, 1) if lifetime else None
        options["dashboard"] = False
        super().__init__(*arguments, lifetime=left, **options)

    def start_http_server(self, *arguments: Any, **options: Any) -> None:
        pass

    async def close_gracefully(self, *arguments: Any, **options: Any) -> None:
        """Finish the running task, which Dask would abandon, and take no other."""
        self.status = Status.paused
        RETIRING.set()
        while self.state.executing_count or self.data:
            await asyncio.sleep(0.1)
        await super().close_gracefully(*arguments, **options)


def call_and_send(*arguments: Any) -> None:
    """Send a call's value over the worker's own connection.

    Dask would connect to the worker for it, which a firewall may forbid and a lost node makes slow.
    """
    worker, value = distributed.get_worker(), versions.call_if_same(*arguments)
    worker.log_event(VALUES_TOPIC, {worker.get_current_task(): pickle.dumps(value)})
