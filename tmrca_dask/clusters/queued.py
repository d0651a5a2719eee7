"""A scheduler in the driver, with workers from a queue: a batch system or Kubernetes."""

import pickle
from abc import abstractmethod
from contextlib import suppress
from pathlib import Path
from typing import Any, cast

import dask
from distributed import Client, Future, SpecCluster

from tmrca_dask.clusters import keys, servers
from tmrca_dask.clusters.base import Cluster
from tmrca_dask.clusters.janitor import Janitor
from tmrca_dask.clusters.watchdog import IDLE_SECONDS, STEP_SECONDS, Queue, Watchdog
from tmrca_dask.core.errors import InputError, TmrcaError
from tmrca_dask.spec.profile import Profile

_DEFAULT_JOBS = 10


class QueuedCluster(Cluster, Queue):
    _task = staticmethod(servers.call_and_send)

    def __init__(self, profile: Profile, workers: int | None, workers_per_job: int) -> None:
        super().__init__(profile)
        most_workers = workers or profile.workers or _DEFAULT_JOBS * workers_per_job
        self._notices: dict[str, str] = {}
        self.workers_per_job = min(workers_per_job, most_workers)
        self.most_jobs = most_workers // self.workers_per_job

    @property
    def slots(self) -> int:
        return self.most_jobs * self.workers_per_job

    @abstractmethod
    def _prepare(self) -> Path | None:
        """Make what the jobs will need, and tell `_janitor` of it. Returns the key file, with TLS."""

    @abstractmethod
    def _start(self, scheduler_options: dict[str, Any]) -> SpecCluster:
        """With `servers.Scheduler`, and `watchdog.QueuedJob`s as its workers."""

    @abstractmethod
    def _diagnosis(self) -> str:
        """What a job is given, and what one has logged."""

    def where_to_look(self) -> str:
        return "\n".join([*(text for reason, text in self._notices.items() if reason), self._diagnosis()])

    def _connect(self) -> Client:
        self._exits.enter_context(dask.config.set(servers.SETTINGS))
        self._janitor = self._exits.enter_context(Janitor())
        self._key_file = self._prepare()
        security = keys.security(self._key_file) if self._key_file else None
        options = {"port": 0, "protocol": "tls" if security else "tcp", "security": security}
        try:
            self._dask: Any = self._start(options | {"dashboard_address": self.profile.dashboard})
        except (TypeError, ValueError, RuntimeError) as error:
            raise InputError(
                f"The Dask scheduler does not start: {error.__cause__ or error}. "
                "Check any `interface` and `scheduler_options` in the profile."
            ) from error
        self._exits.callback(self._stop)
        client = self._own(Client(self._dask, set_as_default=False, timeout=120))
        self._values: dict[object, bytes] = {}
        client.subscribe_topic(servers.VALUES_TOPIC, lambda event: self._values.update(event[1]))
        patience = round(IDLE_SECONDS / STEP_SECONDS)
        adaptive = self._dask.adapt(Adaptive=Watchdog, queue=self, interval=STEP_SECONDS, wait_count=patience)
        self._watchdog = cast(Watchdog, adaptive)
        self._notices = self._watchdog.notices
        return client

    def _fetch(self, future: Future) -> Any:
        if future.key not in self._values:
            return future.result()  # It raises.
        future.release()
        return pickle.loads(self._values.pop(future.key))

    def _stop(self) -> None:
        for job in list(self._dask.workers.values()):
            job.job_id = ""  # The janitor cancels them all with one command.
        with suppress(Exception):  # A dead worker must not hide how the run ended.
            self._dask.close()

    def _tend(self) -> int:
        if isinstance(failure := self._watchdog.failure, TmrcaError):
            raise type(failure)(self.profile.redact(str(failure))) from None
        if failure:
            raise failure
        return len(self._dask.scheduler.workers)
