"""To and from Arrow. Its own conversions import pandas, which takes longer than a small job's work."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray


def to_numpy(array: pa.Array) -> np.ndarray:
    return np.from_dlpack(array)


def to_flags(array: pa.BooleanArray) -> NDArray[np.bool_]:
    return to_numpy(pc.cast(array, pa.uint8())).view(bool)


def to_arrow(array: np.ndarray, present: NDArray[np.bool_] | None = None) -> pa.Array:
    """Numbers or flags, which are null where not `present`."""
    data = _bits(array) if array.dtype == bool else pa.py_buffer(np.ascontiguousarray(array))
    return pa.Array.from_buffers(pa.from_numpy_dtype(array.dtype), len(array), [_bits(present), data])


def to_bytes(values: Sequence[str | bytes | None]) -> pa.LargeBinaryArray:
    pieces = [value.encode() if isinstance(value, str) else value or b"" for value in values]
    buffers = [
        _bits(np.array([value is not None for value in values], bool)),
        pa.py_buffer(np.cumsum([0, *map(len, pieces)], dtype=np.int64)),
        pa.py_buffer(b"".join(pieces)),
    ]
    return pa.Array.from_buffers(pa.large_binary(), len(values), buffers)


def to_texts(values: Sequence[str | bytes | None]) -> pa.StringArray:
    return to_bytes(values).cast(pa.string())


def _bits(flags: NDArray[np.bool_] | None) -> pa.Buffer | None:
    return None if flags is None else pa.py_buffer(np.packbits(flags, bitorder="little"))
