"""The one numba decorator."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast, overload

import numba
from numba.extending import is_jitted

from tmrca_dask.core.kernel_cache import KernelCache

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
    if is_jitted(compiled):  # Not under NUMBA_DISABLE_JIT.
        cast(Any, compiled)._cache = KernelCache(compiled)
    return compiled
