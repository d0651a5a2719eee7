"""On a first run, spare cores compile the kernels of dating while the driver compiles those of reading.

Numba compiles one kernel at a time, and learns its types only when it is called. So each helper runs the real
code on made-up data, and leaves its kernels in the cache. No result depends on a helper.
"""

import os
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from numba.core import event

from tmrca_dask.analyses.contract import Params
from tmrca_dask.core import kernel_cache

_WARM_UP = "tmrca_dask.analyses.allele_age.warm_up"
_ROUTES_OF_MODEL = {"calibrated": ["star", "genotypes"], "smith2018": ["star"]}


@contextmanager
def compiling_ahead(analyses: Iterable[Params]) -> Iterator[None]:
    """Starts nothing until this process has to compile a kernel itself."""
    models = (getattr(params, "model", "") for params in analyses)
    routes = dict.fromkeys(route for model in models for route in _ROUTES_OF_MODEL.get(model, ()))
    with ExitStack() as exits, event.install_listener("numba:compile", _FirstMiss(list(routes), exits)):
        yield


class _FirstMiss(event.Listener):
    def __init__(self, routes: list[str], exits: ExitStack) -> None:
        self._routes, self._exits = routes, exits

    def on_start(self, compiling: Any) -> None:
        if not self._routes or not compiling.data["dispatcher"].py_func.__module__.startswith("tmrca_dask."):
            return
        from dask.system import cpu_count  # It heeds affinity and cgroup quotas.

        routes, self._routes = self._routes, []
        if cpu_count() > 1 and kernel_cache.is_writable():
            with suppress(OSError):
                for route in routes:
                    self._start(route)

    def on_end(self, compiling: Any) -> None:
        pass

    def _start(self, route: str) -> None:
        helper = subprocess.Popen(
            [sys.executable, "-P", "-m", _WARM_UP, route],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
        )
        self._exits.enter_context(helper)
        self._exits.callback(helper.kill)
