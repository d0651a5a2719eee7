"""A scheduler in the driver, with workers from a queue: a batch system or Kubernetes."""

import threading
import time
from abc import abstractmethod
from pathlib import Path

from distributed import Client
from distributed.core import Status

from tmrca_dask.clusters.base import Cluster
from tmrca_dask.clusters.fleet import Fleet, Presence, Queue
from tmrca_dask.clusters.janitor import Janitor
from tmrca_dask.clusters.servers import serve
from tmrca_dask.core.errors import TmrcaError
from tmrca_dask.spec.profile import Profile

_DEFAULT_JOBS = 10
_STEP_SECONDS = 0.5


class QueuedCluster(Cluster, Queue):
    """Subclasses are the `Queue`. Once connected, they may use `_address`, `_key_file` and `_janitor`."""

    scheduler_options: dict[str, object]

    def __init__(self, profile: Profile, workers: int | None, workers_per_job: int) -> None:
        super().__init__(profile)
        most_workers = workers or profile.workers or _DEFAULT_JOBS * workers_per_job
        self.workers_per_job = min(workers_per_job, most_workers)
        self._most_jobs = most_workers // self.workers_per_job
        self._failure: Exception | None = None

    @property
    def slots(self) -> int:
        return self._most_jobs * self.workers_per_job

    @abstractmethod
    def _prepare(self) -> Path | None:
        """Make what the jobs will need. Returns the driver's key file, with TLS."""

    def _connect(self) -> Client:
        self._janitor = self._exits.enter_context(Janitor())
        self._key_file = self._prepare()
        self._scheduler, client = self._exits.enter_context(
            serve(self._key_file, self.profile.dashboard, self.scheduler_options)
        )
        self._address = self._scheduler.contact_address or self._scheduler.address
        # On a thread, so that idle jobs are given back while the driver writes tables.
        closing = threading.Event()
        thread = threading.Thread(target=self._steer, args=(client, closing), daemon=True)
        thread.start()
        self._exits.callback(thread.join)
        self._exits.callback(closing.set)
        return client

    def _steer(self, client: Client, closing: threading.Event) -> None:
        fleet = Fleet(self, self._most_jobs)
        try:
            while not closing.wait(_STEP_SECONDS):
                fleet.step(time.monotonic(), *client.sync(self._observe))
        except Exception as error:
            self._failure = error

    async def _observe(self) -> tuple[int, dict[str, Presence]]:
        tasks = len(self._scheduler.queued) + len(self._scheduler.unrunnable)
        present: dict[str, Presence] = {}
        for worker in self._scheduler.workers.values():
            tasks += len(worker.processing)
            job = str(worker.name).partition("-")[0]
            busy, retiring = present.get(job, (False, False))
            present[job] = Presence(
                busy or bool(worker.processing),
                retiring or worker.status not in (Status.running, Status.init),
            )
        return tasks, present

    def _tend(self) -> int:
        if isinstance(self._failure, TmrcaError):
            raise type(self._failure)(self.profile.redact(str(self._failure))) from None
        if self._failure:
            raise self._failure
        return len(self._scheduler.workers)
