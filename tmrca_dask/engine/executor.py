"""Where tasks run: on a Dask cluster, or in this process."""

import pickle
import queue
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

from tmrca_dask.clusters import Cluster

if TYPE_CHECKING:
    from distributed import Future

_CHECK_SECONDS = 1.0
# Starting a local cluster takes about half of this, and a second worker saves at most half.
SMALL_JOB_SECONDS = 5.0


class Finished(NamedTuple):
    argument: Any
    value: Any = None
    killed_workers: bool = False


class Pool(Protocol):
    @property
    def slots(self) -> int:
        """How many tasks could run at once."""

    @property
    def in_flight(self) -> int: ...

    def expect(self, seconds: float) -> None:
        """Told the estimated CPU time of a stage before its first task."""
        return

    def submit(self, function: Callable[[Any], Any], argument: Any) -> None: ...

    def wait(self) -> Finished:
        """The next task to end. Raises what it raised."""

    def discard(self) -> None:
        """Drop what is in flight, to start over or to leave a cluster that outlives the run."""


class SerialPool(Pool):
    def __init__(self) -> None:
        self.calls: deque[tuple[Callable[[Any], Any], Any]] = deque()

    @property
    def slots(self) -> int:
        return 1

    @property
    def in_flight(self) -> int:
        return len(self.calls)

    def submit(self, function: Callable[[Any], Any], argument: Any) -> None:
        self.calls.append((function, argument))

    def wait(self) -> Finished:
        call = self.calls.popleft()
        # Pickled like any other task, so that what works here works on a cluster.
        function, argument = pickle.loads(pickle.dumps(call))
        return Finished(call[1], function(argument))

    def discard(self) -> None:
        self.calls.clear()


class DaskPool(Pool):
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self._next_check = 0.0
        self._arguments: dict[Future, Any] = {}
        self._ended: queue.SimpleQueue[Future] = queue.SimpleQueue()

    @property
    def slots(self) -> int:
        return max(1, self._cluster.slots)

    @property
    def in_flight(self) -> int:
        return len(self._arguments)

    def submit(self, function: Callable[[Any], Any], argument: Any) -> None:
        future = self._cluster.submit(function, argument)
        self._arguments[future] = argument
        future.add_done_callback(self._ended.put)

    def wait(self) -> Finished:
        from distributed import KilledWorker

        future = self._next_ended()
        argument = self._arguments.pop(future)
        try:
            return Finished(argument, self._cluster.result(future))
        except KilledWorker:
            return Finished(argument, killed_workers=True)

    def discard(self) -> None:
        for future in self._arguments:
            future.release()
        self._arguments, self._ended = {}, queue.SimpleQueue()

    def _next_ended(self) -> "Future":
        while True:
            if time.monotonic() >= self._next_check:
                self._cluster.check()
                self._next_check = time.monotonic() + _CHECK_SECONDS
            with suppress(queue.Empty):
                return self._ended.get(timeout=_CHECK_SECONDS)


class OnDemandPool(Pool):
    """Computes in this process until the work is estimated, or seen, to repay starting a cluster."""

    def __init__(self, start_cluster: Callable[[], Pool]) -> None:
        self._start_cluster = start_cluster
        self._serial = SerialPool()
        self._pool: Pool = self._serial
        self._spent_seconds = 0.0

    @property
    def slots(self) -> int:
        return self._pool.slots

    @property
    def in_flight(self) -> int:
        return self._pool.in_flight

    def expect(self, seconds: float) -> None:
        if seconds > SMALL_JOB_SECONDS:
            self._move_to_cluster()

    def submit(self, function: Callable[[Any], Any], argument: Any) -> None:
        self._pool.submit(function, argument)

    def wait(self) -> Finished:
        from numba.core.event import install_timer

        if self._spent_seconds > SMALL_JOB_SECONDS and self.in_flight > 1:
            self._move_to_cluster()
        # Workers would not shorten compiling, so it does not count.
        compiling_seconds = [0.0]
        start = time.monotonic()
        with install_timer("numba:compiler_lock", compiling_seconds.append):
            finished = self._pool.wait()
        self._spent_seconds += time.monotonic() - start - compiling_seconds[-1]
        return finished

    def discard(self) -> None:
        self._pool.discard()

    def _move_to_cluster(self) -> None:
        if self._pool is self._serial:
            self._pool = self._start_cluster()
            while self._serial.calls:
                self._pool.submit(*self._serial.calls.popleft())
