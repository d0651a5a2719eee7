"""Dask's `Adaptive`, counting in jobs, and told what the queue knows of them.

Left alone, it sizes a cluster by task durations that it has yet to learn, and waits for ever on a job that is
cancelled in the queue, fails there or dies on starting.
"""

import asyncio
import logging
import math
from collections.abc import Collection
from time import monotonic
from typing import Any, NamedTuple, Protocol

from distributed import Adaptive, SpecCluster
from distributed.core import Status
from distributed.deploy.spec import ProcessInterface

from tmrca_dask.clusters.base import ClusterError
from tmrca_dask.clusters.processes import CommandError
from tmrca_dask.core.errors import InputError

logger = logging.getLogger(__name__)

STEP_SECONDS = 0.5
IDLE_SECONDS = 60
_SILENT_SECONDS = 60
_POLL_SECONDS = (2, 30)
_RETRY_SECONDS = 30
_NOTICE_SECONDS = 30
_MOST_FALSE_STARTS = 3
_MOST_SUBMISSIONS_A_STEP = 10


class Obstacle(NamedTuple):
    """Why a job is not merely waiting its turn, in the queue's own words."""

    reason: str
    fatal: bool


class Queue(Protocol):
    """Somewhere to run jobs of workers. Its commands raise `CommandError`."""

    most_jobs: int
    workers_per_job: int

    def request(self, job: Any) -> str:
        """Returns the job's id."""

    def cancel(self, job_id: str) -> None: ...

    def unfinished(self, ids: Collection[str]) -> dict[str, Obstacle | None]:
        """Those of these jobs that are still listed."""

    def where_to_look(self) -> str: ...


class QueuedJob(ProcessInterface):
    """Its workers' names are its own, with or without a dash and a number."""

    queue: Queue
    name: str
    job_id = refusal = ""
    arrived = False

    async def start(self) -> None:
        try:
            self.job_id = await asyncio.to_thread(self.queue.request, self)
        except (CommandError, OSError) as error:
            self.refusal = str(error)
        self.heard_at = monotonic()
        await ProcessInterface.start(self)

    async def close(self) -> None:
        if self.job_id:
            await asyncio.to_thread(self.queue.cancel, self.job_id)
        await ProcessInterface.close(self)


class Watchdog(Adaptive):
    cluster: Any
    failure: Exception | None = None
    """For the driver to raise."""

    def __init__(self, cluster: Any, queue: Queue, **options: Any) -> None:
        self._queue, self.dask_scheduler = queue, cluster.scheduler
        self._accepted_any = False
        self._false_starts = 0
        self._polled_at = self._submit_after = -math.inf
        self.notices: dict[str, str] = {}
        """What the user has been told, by its reason."""
        super().__init__(cluster, **options)

    async def adapt(self) -> None:
        try:
            await super().adapt()
        except Exception as error:  # Dask would log it and go on.
            self.failure = error
            self.stop()

    def _connected(self) -> dict[Any, list[Any]]:
        """The workers that the scheduler sees, under the cluster's key for their job."""
        keys = {job.name: key for key, job in self.cluster.workers.items()}
        found: dict[Any, list[Any]] = {}
        for worker in self.dask_scheduler.workers.values():
            if (name := str(worker.name).partition("-")[0]) in keys:
                found.setdefault(keys[name], []).append(worker)
        return found

    @property
    def observed(self) -> set[Any]:
        return set(self._connected())

    async def target(self) -> int:
        await self._drop_lost_jobs()
        scheduler = self.dask_scheduler
        tasks = len(scheduler.queued) + len(scheduler.unrunnable)
        tasks += sum(len(worker.processing) for worker in scheduler.workers.values())
        wanted = min(self._queue.most_jobs, math.ceil(tasks / self._queue.workers_per_job))
        # A retiring job's successor starts to queue at once.
        wanted += sum(any(one.status == Status.paused for one in job) for job in self._connected().values())
        return min(wanted, len(self.plan) + _MOST_SUBMISSIONS_A_STEP * (monotonic() >= self._submit_after))

    async def workers_to_close(self, target: int) -> list[Any]:
        connected = self._connected()
        idle = [key for key, workers in connected.items() if not any(worker.processing for worker in workers)]
        return idle[: max(len(connected) - target, 0)]

    async def scale_up(self, n: Any) -> None:
        SpecCluster.scale(self.cluster, n)  # dask-jobqueue's own counts in workers.

    async def _drop_lost_jobs(self) -> None:
        now, jobs, connected = monotonic(), dict(self.cluster.workers), self.observed
        self._accepted_any |= any(job.job_id for job in jobs.values())
        for key in connected:
            self._false_starts *= jobs[key].arrived
            jobs[key].arrived, jobs[key].heard_at = True, now
        lost = [key for key, job in jobs.items() if job.refusal]
        if lost and not self._accepted_any:
            refusal = jobs[lost[0]].refusal
            raise InputError(f"The profile's job was refused. {refusal}\n{self._queue.where_to_look()}")
        if lost:  # The same job was accepted before, so this is a limit on jobs or a busy server.
            self._submit_after = now + _RETRY_SECONDS
            if len(lost) == len(jobs):
                logger.warning("%s Trying again soon.", jobs[lost[0]].refusal)
        absent = {key: job for key, job in jobs.items() if job.job_id and key not in connected}
        ended = await self._ended(now, absent)
        if not all(jobs[key].arrived for key in ended):
            self._false_starts += 1  # Once for all, as one `scancel` can take many.
            if self._false_starts >= _MOST_FALSE_STARTS:
                self._submit_after = now + _RETRY_SECONDS
        if self._false_starts >= _MOST_FALSE_STARTS and not connected:
            raise ClusterError(f"Jobs end before their workers arrive.\n{self._queue.where_to_look()}")
        for key, job in absent.items():
            if job.arrived and now - job.heard_at > _SILENT_SECONDS:
                lost.append(key)
            elif not (job.arrived or connected or self.notices) and now - job.heard_at > _NOTICE_SECONDS:
                self._notice("", f"Waiting for the queue to start job {job.job_id}.")
        if lost or ended:
            await self.cluster.scale_down([*lost, *ended])

    async def _ended(self, now: float, absent: dict[Any, QueuedJob]) -> list[Any]:
        # Ask less often as the wait grows, since the server has other users. A new job may not be listed yet.
        soonest, latest = _POLL_SECONDS
        due = {key: job for key, job in absent.items() if now - job.heard_at >= soonest}
        silence = min((now - job.heard_at for job in due.values()), default=0)
        if not due or now - self._polled_at < min(max(silence / 4, soonest), latest):
            return []
        self._polled_at = now
        try:
            listed = await asyncio.to_thread(self._queue.unfinished, [job.job_id for job in due.values()])
        except CommandError as error:
            logger.debug("%s", error)
            return []
        ended = []
        for key, job in due.items():
            if obstacle := listed.get(job.job_id):
                verb = "failed in the queue" if obstacle.fatal else "cannot start"
                self._notice(obstacle.reason, f"Job {job.job_id} {verb}: {obstacle.reason}")
            if job.job_id not in listed or (obstacle and obstacle.fatal):
                ended.append(key)
        return ended

    def _notice(self, reason: str, message: str) -> None:
        if reason not in self.notices:
            self.notices[reason] = message
            logger.warning("%s", message)
