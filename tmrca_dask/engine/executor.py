"""Where tasks run: on a Dask cluster, or in this process for debugging."""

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

    def submit(self, function: Callable[[Any], Any], argument: Any) -> None: ...

    def wait(self) -> Finished:
        """The next task to end. Raises what it raised."""

    def discard(self) -> None:
        """Drop what is in flight, to start over or to leave a cluster that outlives the run."""


class SerialPool:
    slots = 1

    def __init__(self) -> None:
        self._calls: deque[tuple[Callable[[Any], Any], Any]] = deque()

    @property
    def in_flight(self) -> int:
        return len(self._calls)

    def submit(self, function: Callable[[Any], Any], argument: Any) -> None:
        self._calls.append((function, argument))

    def wait(self) -> Finished:
        call = self._calls.popleft()
        # Pickled like any other task, so that what works here works on a cluster.
        function, argument = pickle.loads(pickle.dumps(call))
        return Finished(call[1], function(argument))

    def discard(self) -> None:
        self._calls.clear()


class DaskPool:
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
