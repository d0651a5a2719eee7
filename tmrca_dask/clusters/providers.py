"""Imports the libraries that provide clusters."""

import importlib
from typing import Any
from unittest import mock

from tmrca_dask.core.errors import InputError


def provider(name: str, advice: str) -> Any:
    """The class with this dotted name. `advice` tells the user how to get it."""
    module, _, attribute = name.rpartition(".")
    try:
        # Importing dask-jobqueue would make Ctrl-C exit with status 0, and would fail off the main thread.
        with mock.patch("signal.signal"):
            return getattr(importlib.import_module(module), attribute)
    except (ImportError, AttributeError) as error:
        raise InputError(f"Could not import {name}: {error}. {advice}") from error
