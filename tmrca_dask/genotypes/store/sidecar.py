"""Our own files beside a store's Zarr arrays: arrays and plain values, with a version and a checksum."""

from typing import Any

from isal.isal_zlib import crc32

from tmrca_dask.core import storage
from tmrca_dask.core.errors import InputError
from tmrca_dask.core.packing import blosc, pack, unpack

VERSION = 3
"""Of the sidecars and of what an import makes of a source. Caches of other versions are left unused."""
FOLDER = "tmrca"


class Damaged(Exception):
    """A stored file is missing, or is not as it was written. The argument says which."""

    def as_error(self, whole: bool) -> InputError:
        if not whole:
            return InputError(f"{self}, just after it was imported again. Check the disk, and run again.")
        return InputError(
            f"{self}. Copy the store again, or repeat `tmrca import`. If you edited it on purpose, "
            f"delete its `{FOLDER}` folder."
        )


def _magic(version: int) -> bytes:
    return b"tmrca-genomes-%d\n" % version


def fetch(url: str) -> bytes:
    try:
        return storage.read_bytes(url)
    except FileNotFoundError as error:
        raise Damaged(f"{storage.redact(url)} is missing") from error


def sidecar_bytes(value: Any) -> bytes:
    body = pack(value, compress=True)
    return b"".join([_magic(VERSION), crc32(body).to_bytes(4, "little"), body])


def load_sidecar(url: str, version: int = VERSION) -> Any:
    """Sequences come back as tuples."""
    data, magic = fetch(url), _magic(version)
    body = memoryview(data)[len(magic) + 4 :]
    if not data.startswith(magic + crc32(body).to_bytes(4, "little")):
        raise Damaged(f"{storage.redact(url)} is corrupt, or from another version of tmrca")
    return unpack(body, tuples=True)


def compress_lines(lines: list[str]) -> bytes:
    """Text that stays compressed until it is needed."""
    return bytes(blosc().compress("\n".join([*lines, ""]).encode(), b"zstd", 1, 0))


def decompress_text(data: bytes) -> str:
    return str(blosc().decompress(data), "utf-8")
