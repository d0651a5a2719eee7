"""Waits for a remote store that has stopped answering, for longer than its own library would."""

import logging
import time
from collections.abc import Callable
from typing import TypeVar

from tmrca_dask.core import storage
from tmrca_dask.core.errors import TmrcaError

logger = logging.getLogger(__name__)
Value = TypeVar("Value")

PAUSES_SECONDS: tuple[float, ...] = (1, 2, 4, 8, 15, *[30] * 19)
# By name, as botocore, aiohttp and requests are optional and each has classes of its own.
_OUTAGE_TYPES = {
    "ConnectionError",
    "TimeoutError",
    "HTTPClientError",
    "IncompleteReadError",
    "ClientConnectionError",
    "ClientPayloadError",
}
_OUTAGE_STATUSES = (429, 500, 502, 503, 504)


class StorageDown(TmrcaError):
    """An outage outlasted the wait. No unit is to blame, so the run ends."""


def retry_on_outage(call: Callable[[], Value]) -> Value:
    """The value of a call that is safe to repeat, tried for about ten minutes while storage is away."""
    pauses = iter(PAUSES_SECONDS)
    while True:
        try:
            return call()
        except Exception as error:
            outage = _outage(error)
            if outage is None:
                raise
            reason = storage.redact(str(outage) or type(outage).__name__)
        pause_seconds = next(pauses, None)
        if pause_seconds is None:
            raise StorageDown(
                f"Storage does not answer: {reason}. Finished work is kept: run the same command again later."
            )
        logger.warning("Storage does not answer: %s. Trying again in %g s.", reason, pause_seconds)
        time.sleep(pause_seconds)


def _outage(error: BaseException | None) -> BaseException | None:
    """The error, or one of its causes, that says that a server is away. Libraries wrap each other's."""
    if isinstance(error, BrokenPipeError):  # Bare, it is our own terminal.
        return None
    while error is not None and not isinstance(error, StorageDown):
        response = getattr(error, "response", None)
        if isinstance(response, dict):
            status = response.get("ResponseMetadata", {}).get("HTTPStatusCode")
        else:
            status = getattr(error, "status", None) or getattr(error, "code", None)
        if status in _OUTAGE_STATUSES or _OUTAGE_TYPES & {kind.__name__ for kind in type(error).__mro__}:
            return error
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
    return None
