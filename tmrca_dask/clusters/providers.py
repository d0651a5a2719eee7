"""Imports the libraries that provide clusters."""

import importlib
import signal
from typing import Any

from tmrca_dask.core.errors import InputError


def provider(name: str, advice: str) -> Any:
    """The class with this dotted name. `advice` tells the user how to get it."""
    module, _, attribute = name.rpartition(".")
    # Importing dask-jobqueue makes Ctrl-C exit with status 0, and for that reason needs the main thread.
    on_interrupt = signal.getsignal(signal.SIGINT)
    try:
        return getattr(importlib.import_module(module), attribute)
    except (ImportError, AttributeError) as error:
        raise InputError(f"Could not import {name}: {error}. {advice}") from error
    except ValueError as error:
        raise InputError(
            f"Could not import {name}: {error}. Import {module} before starting threads."
        ) from error
    finally:
        if signal.getsignal(signal.SIGINT) != on_interrupt:
            signal.signal(signal.SIGINT, on_interrupt)
