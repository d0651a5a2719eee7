"""Compiled kernels on disk: one file for each kernel, signature and kind of processor.

Numba's own cache goes by the date of a kernel's file, so it misses a change in a kernel that it calls, and
numbers its files with no lock, so unlike nodes that share a folder can swap machine code. This one uses
numba's private members, which is why numba's version has an upper bound.
"""

import contextlib
import fcntl
import inspect
import os
import pickle
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from types import CodeType, ModuleType
from typing import IO, Any

import numba
import numpy as np
from numba.core import caching, compiler, serialize, types
from numba.extending import is_jitted

from tmrca_dask.core import storage
from tmrca_dask.core.identity import digest

_FORMAT = "0.1.0"
"""The release that last changed what these files hold."""
# A process that was suspended while it compiled must not hold up the others for good.
_LONGEST_WAIT_SECONDS = 180
_LIBRARIES = ("numba", "numpy", "llvmlite", *sys.stdlib_module_names)


class KernelCache(caching.NullCache):
    """Of the processes that share a folder, one compiles a kernel while the others wait to load it."""

    def __init__(self, kernel: Any) -> None:
        self._kernel = kernel
        self._lock: IO[bytes] | None = None

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        target_context.refresh()
        stored = self._read(sig)
        if stored is None:
            self._take_lock()
            stored = self._read(sig)
        if stored is None:
            return None
        self._drop_lock()
        return compiler.CompileResult._rebuild(target_context, *stored)

    def save_overload(self, sig: Any, cres: Any) -> None:
        # A home folder that is over its quota must cost time, and not the run.
        with contextlib.suppress(OSError):
            if (folder := _own_folder()) and not cres.library.has_dynamic_globals:
                storage.publish(str(folder / self._file_name(sig)), serialize.dumps(cres._reduce()))
        self._drop_lock()

    def _file_name(self, signature: Any) -> str:
        arguments = list(map(_describe_type, getattr(signature, "args", signature)))
        processor = self._kernel.targetctx.codegen().magic_tuple()
        software = (_FORMAT, numba.__version__, np.__version__, sys.version_info[:2])
        checks = (numba.config.BOUNDSCHECK, int(numba.config.OPT))  # type: ignore[attr-defined]
        key = digest(_kernel_digest(self._kernel), arguments, processor, software, checks)
        return f"{self._kernel.__name__}-{key}.nbc"

    def _read(self, signature: Any) -> Any:
        for folder in filter(None, (_own_folder(), _shipped_folder())):
            with contextlib.suppress(OSError, EOFError, pickle.UnpicklingError):
                return pickle.loads((folder / self._file_name(signature)).read_bytes())
        return None

    def _take_lock(self) -> None:
        """The system drops it if this process dies. Where a file system has no locks, each compiles."""
        self._drop_lock()
        if (folder := _own_folder()) is None:
            return
        deadline = time.monotonic() + _LONGEST_WAIT_SECONDS
        with contextlib.suppress(OSError):
            self._lock = (folder / f"{_kernel_digest(self._kernel)}.lock").open("ab")
            while time.monotonic() < deadline:
                with contextlib.suppress(BlockingIOError):
                    fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    return
                time.sleep(0.05)

    def _drop_lock(self) -> None:
        if self._lock:
            self._lock.close()
            self._lock = None


def is_writable() -> bool:
    return _own_folder() is not None


def cached_kernels() -> int:
    """How many there are, whichever process compiled them."""
    folder = _own_folder()
    return sum(1 for _ in folder.glob("*.nbc")) if folder else 0


@cache
def _kernel_digest(kernel: Any) -> str:
    """Stands for a kernel's code and options, and for those of all that it names, at any depth."""
    kernels, described = [kernel], []
    for found in kernels:
        function = found.py_func
        codes = list(_nested_code(function.__code__))
        names = list(dict.fromkeys(name for code in codes for name in code.co_names))
        named = [function.__globals__[name] for name in names if name in function.__globals__]
        modules = [value for value in named if isinstance(value, ModuleType) and not _is_library(value)]
        named += [vars(module)[name] for module in modules for name in names if name in vars(module)]
        named += [cell.cell_contents for cell in function.__closure__ or ()]
        kernels += [value for value in dict.fromkeys(filter(is_jitted, named)) if value not in kernels]
        facts = (function.__defaults__, sorted(found.targetoptions.items()), *codes, *named)
        described.append((_describe(found), _describe(facts)))
    return digest(described)


def _nested_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested_code(constant)


def _describe(value: Any) -> str:
    """Text that changes whenever the value would compile differently, and is the same in each process."""
    if is_jitted(value):
        return f"{value.py_func.__module__}.{value.py_func.__qualname__}"
    if isinstance(value, CodeType):
        return _describe((value.co_code, value.co_consts, value.co_names, value.co_varnames))
    if isinstance(value, np.ndarray):
        return digest(value)
    if isinstance(value, set | frozenset):
        return digest(sorted(map(_describe, value)))
    if isinstance(value, tuple | list):
        return digest(getattr(value, "_fields", ()), list(map(_describe, value)))
    if isinstance(value, ModuleType):
        return value.__name__
    if not callable(value):
        return repr(value)
    # A class, an intrinsic or an overloaded function may depend on anything in its file.
    module = inspect.getmodule(value)
    name = getattr(value, "__name__", None) or repr(value)
    if module is None or _is_library(module) or not getattr(module, "__file__", None):
        return name
    constants = [found for found in vars(module).values() if isinstance(found, int | float)]
    return digest(name, Path(str(module.__file__)).read_bytes(), constants)


def _describe_type(argument: Any) -> Any:
    if isinstance(argument, types.BaseTuple):
        return str(argument), getattr(argument, "fields", ()), list(map(_describe_type, argument.types))  # type: ignore[attr-defined]
    return str(argument)


def _is_library(module: ModuleType) -> bool:
    return module.__name__.partition(".")[0] in _LIBRARIES


def _named_folder() -> Path:
    home_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")
    return Path(os.environ.get("NUMBA_CACHE_DIR") or home_cache, "tmrca-dask")


@cache
def _own_folder() -> Path | None:
    """A writable folder of this user's own. Cached kernels are code, so nobody else's will do."""
    for folder in (_named_folder(), Path(tempfile.gettempdir(), f"tmrca-dask-{os.getuid()}")):
        with contextlib.suppress(OSError):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=folder).close()
            if folder.lstat().st_uid == os.getuid():
                return folder
    return None


@cache
def _shipped_folder() -> Path | None:
    """A read-only folder, as in a container image, that only root or this user could have filled."""
    with contextlib.suppress(OSError):
        status = _named_folder().lstat()
        if status.st_uid in (0, os.getuid()) and not status.st_mode & 0o022:
            return _named_folder()
    return None
