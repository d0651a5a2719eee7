"""Results as bytes. Not pickle: opening someone's results must not run their code."""

from typing import Any

import msgpack
import numpy as np

_ARRAY = 1


def pack(value: Any) -> bytes:
    return bytes(msgpack.packb(value, default=_pack_numpy))


def unpack(data: bytes | memoryview) -> Any:
    return msgpack.unpackb(data, ext_hook=_unpack_array, strict_map_key=False)


def _pack_numpy(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, np.ndarray) and not value.dtype.hasobject and value.dtype.names is None:
        return msgpack.ExtType(_ARRAY, pack((value.dtype.str, value.shape, value.tobytes())))
    raise TypeError(f"A result cannot hold {value!r:.80}")


def _unpack_array(code: int, data: bytes) -> np.ndarray:
    dtype, shape, content = unpack(data)
    return np.frombuffer(content, dtype).reshape(shape)
