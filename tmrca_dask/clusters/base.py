"""What the driver sees of any cluster."""

from __future__ import annotations

import logging
import pickle
import time
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

from tmrca_dask.clusters import versions
from tmrca_dask.core.errors import TmrcaError

if TYPE_CHECKING:
    from distributed import Client, Future

    from tmrca_dask.spec.profile import Profile

logger = logging.getLogger(__name__)

CONNECT_SECONDS = 30
LOST_SCHEDULER = "Lost the Dask scheduler. Finished work is kept: run the same command again."


class ClusterError(TmrcaError):
    """The cluster cannot do the work. No unit is to blame, so the run ends."""


class Cluster(ABC):
    _task: Callable[..., Any] = staticmethod(versions.call_if_same)

    def __init__(self, profile: Profile) -> None:
        self.profile = profile
        self._exits = ExitStack()
        self._staffed_at = time.monotonic()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._exits.close()

    @property
    @abstractmethod
    def slots(self) -> int:
        """How many tasks could run at once at full scale."""

    @cached_property
    def client(self) -> Client:
        """Starts the cluster on first use, and does not wait for workers."""
        self._silence_dask()
        client = self._connect()
        self._staffed_at = time.monotonic()
        return client

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Future:
        """Run a call on a worker that has the driver's software. Read its value with `result`."""
        call = pickle.dumps((function, arguments), protocol=pickle.HIGHEST_PROTOCOL)
        return self.client.submit(self._task, self._software, call, pure=False)

    def result(self, future: Future) -> Any:
        """The value of a submitted call. Raises what it raised, or `KilledWorker`, or `ClusterError`."""
        if future.cancelled():
            raise ClusterError(LOST_SCHEDULER)
        refusal, value = self._fetch(future)
        if refusal:
            raise ClusterError(refusal)
        return value

    def check(self) -> None:
        """Raises `ClusterError` if waiting is of no use. Call it about once a second while tasks are out."""
        if self.client.status != "running":
            raise ClusterError(LOST_SCHEDULER)
        if self._tend():
            self._staffed_at = time.monotonic()
        elif time.monotonic() - self._staffed_at > self.profile.wait_seconds:
            raise ClusterError(
                f"No worker arrived in {self.profile.wait_seconds:g} s (`wait` in the profile).\n"
                + self.profile.redact(self.where_to_look())
            )

    def job_script(self) -> str | None:
        """What a queue is given for each job, safe to show."""
        return None

    @cached_property
    def _software(self) -> dict[str, str]:
        return versions.software()

    def _fetch(self, future: Future) -> Any:
        return future.result()

    def _own(self, client: Client) -> Client:
        @self._exits.callback
        def close() -> None:
            with suppress(Exception):  # A lost scheduler must not hide how the run ended.
                client.close(timeout=CONNECT_SECONDS)

        return client

    @abstractmethod
    def _connect(self) -> Client:
        """Start whatever is needed, and put its end on `_exits`."""

    @abstractmethod
    def _tend(self) -> int:
        """Mend or raise whatever is wrong, and count the workers."""

    @abstractmethod
    def where_to_look(self) -> str:
        """What helps a user to see why workers do not come."""

    def _silence_dask(self) -> None:
        """Dask logs a traceback for each lost worker, which the driver handles and reports by itself."""
        import distributed  # noqa: F401  It sets its loggers' levels on import.

        if logger.isEnabledFor(logging.DEBUG):
            return
        for name in ("distributed", "tornado", "asyncio", "dask_jobqueue", "bokeh"):
            noisy = logging.getLogger(name)
            self._exits.callback(noisy.setLevel, noisy.level)
            noisy.setLevel(logging.CRITICAL + 1)
        self._exits.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", module=r"distributed\b")
