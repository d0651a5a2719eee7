"""Keeps work from workers whose software could give other numbers. Dask's own check covers none of it.

Drivers of every version call these functions by name, so their names and arguments must not change.
"""

import pickle
import socket
import sys
from collections.abc import Mapping
from functools import cache
from importlib import metadata
from typing import Any

import tmrca_dask

# How many parts of each version must agree. Random streams, fits and compiled sums may change with a feature
# release. Zarr is lossless, so only its major version matters.
_VERSION_PARTS = {"numpy": 2, "numba": 2, "scipy": 2, "zarr": 1}


@cache
def software() -> dict[str, str]:
    from tmrca_dask.core.identity import source_digest  # It imports NumPy, which would delay local workers.

    found = {"tmrca-dask": tmrca_dask.__version__, "Python": "{}.{}".format(*sys.version_info)}
    for name, parts in _VERSION_PARTS.items():
        try:
            found[name] = ".".join(metadata.version(name).split(".")[:parts])
        except metadata.PackageNotFoundError:
            found[name] = "missing"
    return found | {"tmrca-dask source": source_digest()[:12]}


def refusal(expected: Mapping[str, str]) -> str:
    """Why this process must not compute for a driver with the `expected` software. Empty if it may."""
    found = software() if expected else {}
    for name, version in expected.items():
        if found.get(name) != version:
            return (
                f"The cluster has another version of {name}: {found.get(name)} in {sys.executable} on "
                f"{socket.gethostname()}, where the driver has {version}. Install the same on both."
            )
    return ""


def call_if_same(expected: Mapping[str, str], call: bytes) -> tuple[str, Any]:
    """A refusal, or the call's value. It comes pickled, as another version may not understand it."""
    if reason := refusal(expected):
        return reason, None
    function, arguments = pickle.loads(call)
    return "", function(*arguments)
