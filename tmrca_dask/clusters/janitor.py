"""A process that outlives the driver by a moment, to cancel its jobs and delete its keys.

Every ending takes this one path, so a `kill -9` is cleaned up like any other.
"""

import contextlib
import logging
import pickle
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from typing import Any, Self

from tmrca_dask.clusters import processes

logger = logging.getLogger(__name__)


class Janitor:
    def __enter__(self) -> Self:
        self._process = processes.start_tethered(__name__, subprocess.DEVNULL)
        self._lock = threading.Lock()
        return self

    def __exit__(self, *error: object) -> None:
        self._process.communicate()
        if self._process.returncode:
            logger.warning("Could not clean up after the cluster. Check that none of its jobs is left.")

    def assign(self, chore: str, function: Callable[..., object] | None, *arguments: Any) -> None:
        """Have a call made at the end, in place of any of the same name. None withdraws it."""
        with self._lock, contextlib.suppress(BrokenPipeError):  # Reported at the end.
            call = pickle.dumps((function, arguments)) if function else None
            pickle.dump((chore, call), self._process.stdin)


def main() -> int:
    # A batch scheduler ends a driver's job by signalling all of its processes.
    for ending in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(ending, signal.SIG_IGN)
    chores = {}
    with contextlib.suppress(EOFError, pickle.UnpicklingError):
        while True:
            chore, call = pickle.load(sys.stdin.buffer)
            chores[chore] = call
    failed = False
    for call in filter(None, chores.values()):
        try:
            function, arguments = pickle.loads(call)
            function(*arguments)
        except Exception:
            failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
