"""Where a run's work is done. None of it changes a result."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tmrca_dask import clusters
from tmrca_dask.engine.executor import DaskPool, OnDemandPool, Pool, SerialPool
from tmrca_dask.spec.profile import Profile

if TYPE_CHECKING:
    from distributed import Client


@dataclass(frozen=True)
class Placement:
    profile: Profile | None = None
    """None where no cluster is named: this machine's cores, or this process alone for a small job."""
    workers: int | None = None
    """0 runs everything in this process."""
    client: "Client | None" = None
    """The caller's own, in place of the profile."""

    @contextmanager
    def pool(self, output: str, preload: Sequence[str]) -> Iterator[Pool]:
        """Asks nothing of a queue until the first task, so a bad or finished job takes no allocation."""
        with ExitStack() as exits:

            def start_cluster() -> Pool:
                if self.client is None:
                    cluster = clusters.open_cluster(self.profile or Profile(), self.workers, output, preload)
                else:
                    cluster = clusters.borrow_client(self.client)
                pool = DaskPool(exits.enter_context(cluster))
                exits.callback(pool.discard)
                return pool

            if self.workers == 0:
                yield SerialPool()
            elif self.profile is None and self.workers is None and self.client is None:
                yield OnDemandPool(start_cluster)
            else:
                yield start_cluster()

    def record(self) -> dict[str, Any]:
        if self.workers == 0:
            return {"kind": "none"}
        if self.client is not None:
            return {"kind": "the caller's client"}
        return (self.profile or Profile()).recordable()
