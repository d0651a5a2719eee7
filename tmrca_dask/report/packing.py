"""What the page's script is given, and how the blocks share a page that can be mailed."""

import base64
import gzip
import json
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np

from tmrca_dask.report.fields import FieldCells


class PackedTable(Protocol):
    @property
    def size_bytes(self) -> int: ...

    def shrink(self, share: float) -> bool:
        """To about this share of its size. False if it can be no smaller."""


def as_json(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"), allow_nan=False)


def pack(value: Any, binary: bytes = b"") -> str:
    """A line of JSON and then the bytes, gzipped, in base 64, in which no user's text can end its element."""
    line = as_json(value).encode() + b"\n"
    return base64.b64encode(gzip.compress(line + binary, compresslevel=4, mtime=0)).decode()


def pack_columns(columns: Mapping[str, FieldCells], rows: np.ndarray) -> str:
    """Each code becomes a count: 0 if it is empty, and else 1, 2, 3, 4, ... for 0, -1, 1, -2, ... A column
    is stored as the lowest byte of each count, then the next, for as many planes as it needs."""
    described, planes = {}, []
    for name, whole in columns.items():
        cells = whole.of_rows(rows)
        known = ~np.isnan(cells.codes)
        numbers = cells.codes[known].astype(np.int64)
        steps = np.diff(numbers, prepend=0)
        # Sorted columns, such as positions, shrink severalfold as steps.
        if stepped := bool(numbers.size and np.median(abs(steps)) < numbers.std() / 4):
            numbers = steps
        counts = np.zeros(rows.size, "<u8")
        counts[known] = 2 * abs(numbers) + (numbers >= 0)
        depth = -(-int(counts.max(initial=0)).bit_length() // 8)
        planes.append(counts.view(np.uint8).reshape(-1, 8)[:, :depth].T.tobytes())
        described[name] = {
            "kind": cells.kind,
            "levels": list(cells.levels),
            "stepped": stepped,
            "planes": depth,
        }
    return pack({"rows": rows.size, "columns": described}, b"".join(planes))


def fit(blocks: Sequence[PackedTable], room_bytes: int) -> None:
    """Share out the room. Small blocks stay whole, and what they leave goes to the large ones."""
    for index, block in enumerate(sorted(blocks, key=lambda block: block.size_bytes)):
        allowed = max(room_bytes, 0) / (len(blocks) - index)
        while block.size_bytes > allowed and block.shrink(0.97 * allowed / block.size_bytes):
            pass
        room_bytes -= block.size_bytes
