"""BLAS sums in another order on several threads, so results are computed on one."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from threadpoolctl import threadpool_limits

_lock = threading.Lock()
_limit = ExitStack()
_users = 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """The limit is the whole process's, so the last thread to leave gives the caller's setting back."""
    global _users
    import scipy.linalg  # noqa: F401  SciPy has a BLAS of its own, which must be loaded to be limited.

    with _lock:
        if not _users:
            _limit.enter_context(threadpool_limits(1))
        _users += 1
    try:
        yield
    finally:
        with _lock:
            _users -= 1
            if not _users:
                _limit.close()
