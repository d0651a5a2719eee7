"""Columns of text in Arrow."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray


def rows_by_value(cells: pa.StringArray) -> dict[str, NDArray[np.int64]]:
    coded = pc.dictionary_encode(cells)
    codes = np.asarray(coded.indices)
    pieces = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    return dict(zip(coded.dictionary.to_pylist(), pieces, strict=False))


def matches(cells: pa.StringArray, pattern: str) -> NDArray[np.bool_]:
    return np.asarray(pc.match_substring_regex(cells, f"^(?:{pattern})$"))


def floats(cells: pa.StringArray) -> NDArray[np.float64] | None:
    try:
        return np.asarray(pc.cast(cells, pa.float64()))
    except pa.ArrowInvalid:
        return None
