"""Columns of text in Arrow. Its own conversions import pandas, which takes longer than reading a map."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray


def rows_by_value(cells: pa.StringArray) -> dict[str, NDArray[np.int64]]:
    coded = pc.dictionary_encode(cells)
    codes = to_numpy(coded.indices)
    pieces = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    return dict(zip(coded.dictionary.to_pylist(), pieces, strict=False))


def matches(cells: pa.StringArray, pattern: str) -> NDArray[np.bool_]:
    return to_flags(pc.match_substring_regex(cells, f"^(?:{pattern})$"))


def to_numpy(array: pa.Array) -> np.ndarray:
    return np.from_dlpack(array)


def to_arrow(array: np.ndarray) -> pa.Array:
    buffers = [None, pa.py_buffer(np.ascontiguousarray(array))]
    return pa.Array.from_buffers(pa.from_numpy_dtype(array.dtype), len(array), buffers)


def to_flags(array: pa.BooleanArray) -> NDArray[np.bool_]:
    return to_numpy(pc.cast(array, pa.uint8())).view(bool)


def split_lines(text: str) -> pa.StringArray:
    data = text.encode()
    offsets = pa.py_buffer(np.array([0, len(data)], np.int32))
    return pc.split_pattern(pa.StringArray.from_buffers(1, offsets, pa.py_buffer(data)), "\n").values


def to_mask(flags: NDArray[np.bool_]) -> pa.BooleanArray:
    return pc.cast(to_arrow(flags.view(np.uint8)), pa.bool_())
