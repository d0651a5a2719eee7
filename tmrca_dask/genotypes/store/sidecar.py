"""Small files of arrays and plain values, with a version and a checksum."""

from typing import Any

import msgpack
import numpy as np
from isal.isal_zlib import crc32

from tmrca_dask.core import storage

VERSION = 2
"""Of the notes and of what an import makes of a source. Caches of other versions are left unused."""
_MAGIC = b"tmrca-genomes-%d\n" % VERSION


class Damaged(Exception):
    """A stored file is missing, or is not as it was written. The argument says which."""


def blosc() -> Any:
    from numcodecs import blosc

    # Threads would make the order of blocks, and so the bytes of a chunk, differ between two writers.
    blosc.use_threads = False
    return blosc


def fetch(url: str) -> bytes:
    try:
        return storage.read_bytes(url)
    except FileNotFoundError as error:
        raise Damaged(f"{storage.redact(url)} is missing") from error


def sidecar_bytes(value: Any) -> bytes:
    body = msgpack.packb(value, default=_pack_array)
    return b"".join([_MAGIC, crc32(body).to_bytes(4, "little"), body])


def load_sidecar(url: str) -> Any:
    """Sequences come back as tuples."""
    data = fetch(url)
    body = memoryview(data)[len(_MAGIC) + 4 :]
    if not data.startswith(_MAGIC + crc32(body).to_bytes(4, "little")):
        raise Damaged(f"{storage.redact(url)} is corrupt, or from another version of tmrca")
    return msgpack.unpackb(body, ext_hook=_unpack_array, use_list=False, strict_map_key=False)


def compress_lines(lines: list[str]) -> bytes:
    """Text that stays compressed until `decompress_text` is called."""
    return bytes(blosc().compress("\n".join([*lines, ""]).encode(), b"zstd", 1, 0))


def decompress_text(data: bytes) -> str:
    return str(blosc().decompress(data), "utf-8")


def _pack_array(array: np.ndarray) -> msgpack.ExtType:
    array = np.ascontiguousarray(array)
    data = blosc().compress(array, b"lz4", 5, 1) if array.size else b""
    return msgpack.ExtType(0, msgpack.packb([array.dtype.str, array.shape, data]))


def _unpack_array(code: int, packed: bytes) -> np.ndarray:
    dtype, shape, data = msgpack.unpackb(packed)
    array = np.empty(shape, dtype)
    if array.size:
        blosc().decompress(data, array)
    return array
