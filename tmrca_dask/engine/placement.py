"""Where a run's work is done. None of it changes a result."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from threadpoolctl import threadpool_limits

from tmrca_dask import clusters
from tmrca_dask.engine.executor import DaskPool, Pool, SerialPool
from tmrca_dask.spec.profile import Profile

if TYPE_CHECKING:
    from distributed import Client


@dataclass(frozen=True)
class Placement:
    profile: Profile
    workers: int | None = None
    """0 runs everything in this process."""
    client: "Client | None" = None
    """The caller's own, in place of the profile."""

    @contextmanager
    def pool(self, output: str, preload: Sequence[str]) -> Iterator[Pool]:
        """Asks nothing of a queue until the first task, so a bad or finished job takes no allocation."""
        if self.workers == 0:
            with threadpool_limits(1):  # As on a worker, but only for the run.
                yield SerialPool()
            return
        if self.client is None:
            cluster = clusters.open_cluster(self.profile, self.workers, output, preload)
        else:
            cluster = clusters.borrow_client(self.client)
        with cluster:
            pool = DaskPool(cluster)
            try:
                yield pool
            finally:
                pool.discard()

    def record(self) -> dict[str, Any]:
        if self.workers == 0:
            return {"kind": "none"}
        return self.profile.recordable() if self.client is None else {"kind": "the caller's client"}
