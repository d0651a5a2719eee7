"""The one numba decorator."""

import contextlib
import os
import sys
import tempfile
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any, TypeVar, cast, overload

import numba
from numba.core.dispatcher import Dispatcher
from numba.core.registry import cpu_target

from tmrca_dask.core.identity import digest

Function = TypeVar("Function", bound=Callable[..., Any])


@overload
def kernel(function: Function, /) -> Function: ...
@overload
def kernel(
    *, reassociate: bool = False, inline: bool = False, allocates: bool = True
) -> Callable[[Function], Function]: ...
def kernel(
    function: Any = None, /, *, reassociate: bool = False, inline: bool = False, allocates: bool = True
) -> Any:
    """Compile on first call, cache on disk, and release the GIL so that a worker's heartbeat goes on.

    `reassociate` lets sums be reordered so that they vectorise. Infinities and NaNs keep their meaning.
    A kernel that `allocates` nothing is spared an atomic reference count for each array it is passed.
    """
    if function is None:
        return partial(kernel, reassociate=reassociate, inline=inline, allocates=allocates)
    compiled = cast(Any, numba).njit(
        nogil=True,
        no_cfunc_wrapper=True,
        error_model="numpy",
        fastmath={"reassoc"} if reassociate else False,
        inline="always" if inline else "never",
        _nrt=allocates,
    )(function)
    if isinstance(compiled, Dispatcher) and (root := _cache_root()):
        settings = cast(Any, numba.config)
        before = settings.CACHE_DIR
        settings.CACHE_DIR = str(root / _machine_digest() / _module_digest(function.__module__))
        try:
            compiled.enable_caching()
        finally:
            settings.CACHE_DIR = before
        # A home folder that is over its quota must cost time, and not the run.
        cast(Any, compiled)._cache._guard_against_spurious_io_errors = partial(contextlib.suppress, OSError)
    return compiled


@cache
def _machine_digest() -> str:
    """Numba numbers its files with no lock, so unlike nodes that share a folder can swap machine code."""
    target = cpu_target.target_context.codegen()
    return digest(numba.__version__, target.magic_tuple())


@cache
def _module_digest(name: str) -> str:
    """Numba checks only a kernel's own file, but imported kernels, constants and our options count too."""
    module = sys.modules[name]
    values = vars(module).values()
    imported = {value.py_func.__module__ for value in values if isinstance(value, Dispatcher)} - {name}
    constants = [value for value in values if isinstance(value, int | float)]
    source = Path(module.__file__).read_bytes() if getattr(module, "__file__", None) else b""  # type: ignore[arg-type]
    return digest(source, Path(__file__).read_bytes(), constants, sorted(map(_module_digest, imported)))


@cache
def _cache_root() -> Path | None:
    """A writable folder of this user's own. Cached kernels are code, so nobody else's will do."""
    home_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    for folder in (
        Path(os.environ.get("NUMBA_CACHE_DIR") or home_cache, "tmrca-dask"),
        Path(tempfile.gettempdir(), f"tmrca-dask-{os.getuid()}"),
    ):
        with contextlib.suppress(OSError):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            if folder.lstat().st_uid == os.getuid():
                return folder
    return None
