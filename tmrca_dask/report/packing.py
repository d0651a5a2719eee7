"""What the page's script is given, and how the blocks share a page that can be mailed."""

import base64
import gzip
import json
from collections.abc import Sequence
from typing import Any, Protocol


class Packed(Protocol):
    @property
    def size_bytes(self) -> int: ...

    def shrink(self, share: float) -> bool:
        """To about this share of its size. False if it can be no smaller."""


def pack(value: Any) -> str:
    """As JSON, gzipped, in base 64, in which no text of a user's can end its element."""
    text = json.dumps(value, separators=(",", ":"), allow_nan=False)
    return base64.b64encode(gzip.compress(text.encode(), compresslevel=5, mtime=0)).decode()


def fit(blocks: Sequence[Packed], room_bytes: int) -> None:
    """Share out the room. Small blocks stay whole, and what they leave goes to the large ones."""
    for index, block in enumerate(sorted(blocks, key=lambda block: block.size_bytes)):
        allowed = max(room_bytes, 0) / (len(blocks) - index)
        while block.size_bytes > allowed and block.shrink(0.97 * allowed / block.size_bytes):
            pass
        room_bytes -= block.size_bytes
