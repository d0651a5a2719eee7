"""Arrays and plain values as MessagePack. Not pickle: opening someone's results must not run their code."""

from functools import partial
from typing import Any

import msgpack
import numpy as np

# Extension codes, which stored files fix.
_COMPRESSED_ARRAY, _ARRAY = 0, 1


def pack(value: Any, *, compress: bool = False) -> bytes:
    """`compress` is for arrays that nothing else will compress."""
    return bytes(msgpack.packb(value, default=partial(_pack_numpy, compress=compress)))


def unpack(data: bytes | memoryview, *, tuples: bool = False) -> Any:
    """Sequences come back as lists, or as `tuples`. Arrays that were not compressed are read-only."""
    return msgpack.unpackb(data, ext_hook=_unpack_array, use_list=not tuples, strict_map_key=False)


def blosc() -> Any:
    from numcodecs import blosc

    # Threads would make the order of blocks, and so the bytes, differ between two writers.
    blosc.use_threads = False
    return blosc


def _pack_numpy(value: Any, compress: bool) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if not isinstance(value, np.ndarray) or value.dtype.hasobject or value.dtype.names:
        raise TypeError(f"A stored value cannot hold {value!r:.80}")
    if compress:
        content = blosc().compress(np.ascontiguousarray(value), b"lz4", 5, 1) if value.size else b""
    else:
        content = value.tobytes()
    return msgpack.ExtType(
        _COMPRESSED_ARRAY if compress else _ARRAY, pack((value.dtype.str, value.shape, content))
    )


def _unpack_array(code: int, data: bytes) -> np.ndarray:
    dtype, shape, content = unpack(data)
    if code == _ARRAY:
        return np.frombuffer(content, dtype).reshape(shape)
    array = np.empty(shape, dtype)
    if array.dtype.hasobject:
        raise ValueError("A stored array cannot hold objects")
    if array.size:
        blosc().decompress(content, array)
    return array
