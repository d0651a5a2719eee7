"""Keeps as many jobs in a queue as there is work for.

Dask's `Adaptive` knows only the workers that connect. It waits for ever on a job that is cancelled in the
queue or dies on starting, and sizes a cluster by task durations that it has yet to learn.
"""

import itertools
import logging
import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from tmrca_dask.clusters.base import ClusterError
from tmrca_dask.clusters.processes import CommandError
from tmrca_dask.core.errors import InputError

logger = logging.getLogger(__name__)

_IDLE_SECONDS = 60
_SILENT_SECONDS = 60
_POLL_SECONDS = (2, 30)
_RETRY_SECONDS = 30
_NOTICE_SECONDS = 30
_MOST_FALSE_STARTS = 3
_MOST_SUBMISSIONS_A_STEP = 10


class Queue(Protocol):
    """Somewhere to run jobs, each a pool of workers. Its commands raise `CommandError`."""

    workers_per_job: int

    def request(self, name: str) -> str:
        """Ask for a job whose workers' names start with `name` and a dash. Returns its id."""

    def cancel(self, ids: Collection[str]) -> None: ...

    def still_there(self, ids: Collection[str]) -> set[str]:
        """Those that are waiting or running."""

    def where_to_look(self) -> str: ...


class Presence(NamedTuple):
    """What the scheduler sees of one job's workers."""

    busy: bool
    retiring: bool


@dataclass
class _Job:
    id: str
    heard_at: float
    needed_at: float
    arrived: bool = False


class Fleet:
    def __init__(self, queue: Queue, most_jobs: int) -> None:
        self._queue = queue
        self._most_jobs = most_jobs
        self._jobs: dict[str, _Job] = {}
        self._names = (f"job{number}" for number in itertools.count(1))
        self._accepted_any = False
        self._false_starts = 0
        self._polled_at = self._submit_after = -math.inf
        self._noticed = False

    def step(self, now: float, tasks: int, present: Mapping[str, Presence]) -> None:
        """Act on the number of unfinished tasks and on the jobs, by name, whose workers are connected."""
        for name in present.keys() & self._jobs.keys():
            job = self._jobs[name]
            if not job.arrived:
                self._false_starts = 0
            job.arrived, job.heard_at = True, now
        self._forget_lost(now, {name: job for name, job in self._jobs.items() if name not in present})
        if self._false_starts >= _MOST_FALSE_STARTS and not present:
            raise ClusterError(f"Jobs end before their workers arrive.\n{self._queue.where_to_look()}")

        # A retiring job's successor starts to queue at once.
        useful = [name for name in self._jobs if not (name in present and present[name].retiring)]
        wanted = min(self._most_jobs, math.ceil(tasks / self._queue.workers_per_job))
        useful.sort(key=lambda name: (name not in present, name in present and not present[name].busy))
        for rank, name in enumerate(useful):
            if rank < wanted or (name in present and present[name].busy):
                self._jobs[name].needed_at = now
        self._cancel([name for name in useful if now - self._jobs[name].needed_at > _IDLE_SECONDS])
        if now >= self._submit_after:
            self._submit(now, min(wanted - len(useful), _MOST_SUBMISSIONS_A_STEP))

        waited = max((now - job.heard_at for job in self._jobs.values() if not job.arrived), default=0)
        if not present and waited > _NOTICE_SECONDS and not self._noticed:
            self._noticed = True
            logger.warning("Waiting for the queue to start job %s.", next(iter(self._jobs.values())).id)

    def _forget_lost(self, now: float, absent: Mapping[str, _Job]) -> None:
        # Ask less often as the wait grows: a shared queue's server has other users.
        soonest, latest = _POLL_SECONDS
        silence = min((now - job.heard_at for job in absent.values()), default=0)
        if not absent or now - self._polled_at < min(max(silence / 4, soonest), latest):
            return
        self._polled_at = now
        # A job that was just submitted may not be listed yet.
        suspects = {job.id: name for name, job in absent.items() if now - job.heard_at >= soonest}
        try:
            there = self._queue.still_there(suspects) if suspects else set()
        except CommandError as error:
            logger.debug("%s", error)
            there = set(suspects)
        ended = [self._jobs.pop(name) for job_id, name in suspects.items() if job_id not in there]
        if not all(job.arrived for job in ended):
            self._false_starts += 1  # Once for all, as one `scancel` can take many.
            if self._false_starts >= _MOST_FALSE_STARTS:
                self._submit_after = now + _RETRY_SECONDS
        self._cancel(
            [name for name, job in self._jobs.items() if job.arrived and now - job.heard_at > _SILENT_SECONDS]
        )

    def _cancel(self, names: Collection[str]) -> None:
        if names:
            self._queue.cancel([self._jobs.pop(name).id for name in names])

    def _submit(self, now: float, count: int) -> None:
        for name in itertools.islice(self._names, max(count, 0)):
            try:
                self._jobs[name] = _Job(self._queue.request(name), heard_at=now, needed_at=now)
            except CommandError as error:
                if not self._accepted_any:
                    raise InputError(
                        f"The profile's job was refused. {error}\n{self._queue.where_to_look()}"
                    ) from error
                # The same job was accepted before, so this is a limit on jobs or a busy server.
                logger.log(logging.DEBUG if self._jobs else logging.WARNING, "%s Trying again soon.", error)
                self._submit_after = now + _RETRY_SECONDS
                return
            self._accepted_any = True
