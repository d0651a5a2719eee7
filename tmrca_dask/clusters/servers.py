"""Dask's scheduler and worker, without the web servers that they open even with the dashboard off."""

import asyncio
import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import dask
from distributed import Client, Scheduler, Worker
from distributed.core import Status
from distributed.http.routing import RoutingApplication
from distributed.utils import LoopRunner, sync
from tornado.httpserver import HTTPServer

from tmrca_dask.clusters import keys
from tmrca_dask.clusters.pool import DISMISSED
from tmrca_dask.clusters.processes import RETIRING
from tmrca_dask.core.errors import InputError

_SETTINGS = {
    "distributed.worker.profile.enabled": False,
    "distributed.worker.http.routes": [],
    "distributed.admin.system-monitor.interval": "5s",
    # Dask would pause a worker for ever over memory that it cannot free. Tasks return only a few bytes.
    "distributed.worker.memory.target": False,
    "distributed.worker.memory.spill": False,
    "distributed.worker.memory.pause": False,
}
_FETCH_SECONDS = 5


def configure() -> dask.config.set:
    return dask.config.set(_SETTINGS)


class _NoWebServer:
    def start_http_server(self, *arguments: Any, **options: Any) -> None:
        self.http_application = RoutingApplication([])
        self.http_server = HTTPServer(self.http_application)


class _QuietScheduler(_NoWebServer, Scheduler):
    pass


class PoolWorker(_NoWebServer, Worker):
    async def handle_scheduler(self, comm: Any) -> None:
        # Dask would first wait for the running task, on an allocation that nobody is watching.
        try:
            await self.handle_stream(comm)
        finally:
            os._exit(DISMISSED)

    async def close_gracefully(self, *arguments: Any, **options: Any) -> None:
        """Finish the running task, which Dask would abandon, and take no other."""
        self.status = Status.paused
        RETIRING.set()
        while self.state.executing_count:
            await asyncio.sleep(0.1)
        for _ in range(10 * _FETCH_SECONDS):
            if self.data:
                await asyncio.sleep(0.1)
        await super().close_gracefully(*arguments, **options)


@contextmanager
def serve(
    key_file: Path | None, dashboard: str | None, options: Mapping[str, Any]
) -> Iterator[tuple[Scheduler, Client]]:
    """A scheduler on a thread of this process, and its client. `options` go to `Scheduler`."""
    security = keys.security(key_file) if key_file else None
    options = {"port": 0, "protocol": "tls" if security else "tcp", "security": security, **options}
    if dashboard:
        options["dashboard_address"] = dashboard

    async def start() -> Scheduler:
        try:
            if options.get("dashboard_address"):
                return await Scheduler(**options)
            with dask.config.set({"distributed.scheduler.http.routes": []}):
                return await _QuietScheduler(**options)
        except (TypeError, ValueError, RuntimeError) as error:
            raise InputError(
                f"The Dask scheduler does not start: {error.__cause__ or error}. "
                "Check any `interface` and `scheduler_options` in the profile."
            ) from error

    async def stop(scheduler: Scheduler, clients: list[Client]) -> None:
        # Together, as a client alone lingers. Dask can fail here if it is still calling a dead worker, which
        # must not hide how the run ended.
        await asyncio.gather(
            *(client.close() for client in clients), scheduler.close(), return_exceptions=True
        )
        scheduler.stop()

    with configure(), ExitStack() as exits:
        runner = LoopRunner()
        runner.start()
        exits.callback(runner.stop)
        clients: list[Client] = []
        scheduler = sync(runner.loop, start)
        exits.callback(sync, runner.loop, stop, scheduler, clients)
        clients.append(
            Client(scheduler.address, loop=runner.loop, security=security, set_as_default=False, timeout=120)
        )
        yield scheduler, clients[0]
