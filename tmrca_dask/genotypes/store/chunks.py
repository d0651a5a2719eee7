"""Reading part of a Blosc chunk.

Blosc compresses a chunk in blocks, each shuffled into 8 bit planes. Undoing the shuffle takes five times as
long as decompressing, and calls are most useful as bits anyway, so only the blocks needed are decompressed,
and their planes are read as they are.
"""

import struct
import threading
from functools import lru_cache
from itertools import accumulate

import numpy as np

from tmrca_dask.core.packing import blosc
from tmrca_dask.genotypes.store import kernels

_HEADER = struct.Struct("<BBBBIII")
_STORED, _BIT_SHUFFLED = 2, 4
_SCRATCH_BYTES = 1 << 20
_scratch = threading.local()


@lru_cache(maxsize=8)
def constant_chunk(size: int, value: int) -> bytes:
    """What stands in for a chunk that its writer was right to leave out."""
    return bytes(blosc().compress(np.full(size, value, np.int8), b"lz4", 1, blosc().BITSHUFFLE))


class Columns:
    """The columns wanted from a chunk, and where each goes."""

    def __init__(self, width: int, columns: np.ndarray, out_columns: np.ndarray) -> None:
        self.width = width
        self.span = width, int(columns.min()), int(columns.max())
        self.out_columns = np.zeros(width, np.int64)
        self.out_columns[columns] = out_columns
        self.pairs = columns, out_columns
        bits = np.zeros(64 * (width // 64 + 2), np.bool_)
        bits[columns] = True
        words = np.packbits(bits, bitorder="little").view(np.uint64)
        shifts = np.arange(64, dtype=np.uint64)[:, None]
        self.wanted = words << shifts | np.roll(words, 1) >> np.uint64(1) >> np.uint64(63) - shifts


class Chunk:
    """One-byte values in rows. With `flip`, they are booleans and are read negated."""

    def __init__(self, data: bytes, flip: bool) -> None:
        self._data, self._flip = data, np.uint64(2**64 - 1 if flip else 0)
        _, _, flags, item_bytes, self._size, self._block_bytes, _ = _HEADER.unpack_from(data)
        self._has_planes = flags & 7 == _BIT_SHUFFLED and item_bytes == 1
        if flags & _STORED or self._block_bytes % 64:
            self._block_bytes = -(-self._size // 64) * 64
        self._decoded = np.zeros(-(-self._size // self._block_bytes), np.bool_)
        self._nonzero = np.empty(-(-self._size // 64), np.uint64)
        self._slots = np.empty(len(self._nonzero), np.int32)
        self._rare = np.empty((0, 8), np.uint64)
        self._lock = threading.Lock()

    @property
    def nbytes(self) -> int:
        return len(self._data) + self._nonzero.nbytes + self._slots.nbytes + self._rare.nbytes

    def copy(self, rows: np.ndarray, out_rows: np.ndarray, columns: Columns, out: np.ndarray) -> None:
        """Write the nonzero values of these rising rows into `out`."""
        with self._lock:
            lacking = kernels.blocks_lacking(rows, columns.width, self._block_bytes, self._decoded)
            if len(lacking):
                self._decode(lacking)
        kernels.scatter(
            self._nonzero, self._slots, self._rare, columns.span, rows, out_rows,
            columns.wanted, columns.out_columns, out,
        )  # fmt: skip

    def _decode(self, blocks: np.ndarray) -> None:
        step = max(_SCRATCH_BYTES // self._block_bytes, 1)
        words = step * self._block_bytes // 8
        if len(getattr(_scratch, "words", ())) < 2 * words:
            _scratch.words = np.empty(2 * words, np.uint64)
        spare = _scratch.words[words : 2 * words].reshape(-1, 8)
        rare, slot = [self._rare], len(self._rare)
        for first in range(0, len(blocks), step):
            some = blocks[first : first + step]
            count = kernels.pack_planes(
                self._planes(some.tolist()), some, self._block_bytes // 64, self._flip,
                self._nonzero, self._slots, spare, slot,
            )  # fmt: skip
            if count:
                rare.append(spare[:count].copy())
                slot += count
        if len(rare) > 1:
            self._rare = np.concatenate(rare)
        self._decoded[blocks] = True

    def _planes(self, blocks: list[int]) -> np.ndarray:
        """The bit planes of these blocks, one block after another."""
        size = sum(min(self._block_bytes, self._size - block * self._block_bytes) for block in blocks)
        as_planes = (
            self._has_planes and size % 64 == 0 and self._block_bytes == _HEADER.unpack_from(self._data)[5]
        )
        out = _scratch.words[: -(-size // 64) * 8]
        blosc().decompress(self._frame(blocks, size, as_planes), out)
        if not as_planes:
            values = out.view(np.uint8)
            for start in range(0, len(values), self._block_bytes):
                block = values[start : start + self._block_bytes]
                block[size - start :] = 0
                block[:] = np.packbits([block >> plane & 1 for plane in range(8)], bitorder="little")
        return out

    def _frame(self, blocks: list[int], size: int, as_planes: bool) -> bytes:
        """A Blosc frame of some blocks alone: its header, each block's offset, and the blocks."""
        version, codec, flags, item_bytes, _, block_bytes, _ = _HEADER.unpack_from(self._data)
        if len(self._decoded) == 1 and not as_planes:
            return self._data
        # Blosc refuses a frame that is shorter than its block size, and a short last block is never split.
        if size < block_bytes:
            block_bytes, flags = size, flags | 0x10
        starts = np.frombuffer(self._data, "<u4", len(self._decoded), _HEADER.size).tolist()
        # Threads write blocks in any order.
        ordered = sorted(starts)
        ends = dict(zip(ordered, [*ordered[1:], len(self._data)], strict=True))
        pieces = [self._data[starts[block] : ends[starts[block]]] for block in blocks]
        offsets = list(accumulate(map(len, pieces), initial=_HEADER.size + 4 * len(blocks)))
        flags &= ~_BIT_SHUFFLED if as_planes else 0xFF
        header = _HEADER.pack(version, codec, flags, item_bytes, size, block_bytes, offsets.pop())
        return b"".join([header, struct.pack(f"<{len(blocks)}I", *offsets), *pieces])
