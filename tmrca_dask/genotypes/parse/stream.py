"""The uncompressed bytes of a plain, gzip or BGZF file, from any address."""

import contextlib
import re
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, TypeVar

from isal import igzip, isal_zlib

from tmrca_dask.core import storage
from tmrca_dask.core.errors import InputError
from tmrca_dask.core.identity import digest
from tmrca_dask.genotypes.parse.records import Address

Item = TypeVar("Item")
Value = TypeVar("Value")

SLAB_BYTES = 1 << 21
_READ_BYTES = 1 << 22
_BLOCK_BYTES = 1 << 16
_MAX_UNRANGED_BYTES = 1 << 25
_BGZF_START = re.compile(rb"\x1f\x8b\x08\x04.{6}\x06\x00BC\x02\x00", re.DOTALL)
_BGZF_END = bytes.fromhex("1b0003000000000000000000")
_OTHER_ARCHIVES = {b"PK\x03\x04": "zip", b"BZh": "bzip2", b"\xfd7zXZ": "xz", b"\x28\xb5\x2f\xfd": "zstd"}
_VERSION_KEYS = frozenset(
    {"etag", "generation", "mtime", "created", "ino", "lastmodified", "last_modified", "last-modified"}
)


class Slab(NamedTuple):
    address: Address
    pieces: list[bytes]
    next_offset: int


def version_of(info: Mapping[str, Any]) -> dict[str, str]:
    """What a file system tells of a file that changes when the file does."""
    return {key.lower(): str(value) for key, value in info.items() if key.lower() in _VERSION_KEYS and value}


def changed(url: str) -> InputError:
    return InputError(f"{storage.redact(url)} changed while it was being read. Run again.")


@dataclass(frozen=True)
class Stream:
    url: str
    size_bytes: int
    version: Mapping[str, str]
    stamp: str
    compression: Literal["none", "gzip", "bgzf"]

    @staticmethod
    def open(url: str, info: Mapping[str, Any]) -> "Stream":
        system, path = storage.filesystem(url)
        size, version, name = int(info["size"] or 0), version_of(info), storage.redact(url)
        if not size:
            raise InputError(f"{name} is empty. Copy or download it again.")
        head = system.cat_file(path, start=0, end=min(size, 18))
        for magic, archive in _OTHER_ARCHIVES.items():
            if head.startswith(magic):
                raise InputError(f"{name} is a {archive} archive. Unpack it. Only gzip and bgzip are read.")
        # With no sign of a version, the content is checked at every run.
        stamp = digest(url, size, version or uuid.uuid4().hex)
        if not _BGZF_START.match(head):
            return Stream(url, size, version, stamp, "gzip" if head.startswith(b"\x1f\x8b") else "none")
        stream = Stream(url, size, version, stamp, "bgzf")
        if not stream.read(max(size - 28, 0), size).endswith(_BGZF_END):
            raise stream.damaged("is cut off: it lacks bgzip's end-of-file marker")
        return stream

    def damaged(self, how: str) -> InputError:
        return InputError(f"{storage.redact(self.url)} {how}. Copy or download it again.")

    def read(self, start: int, end: int) -> bytes:
        system, path = storage.filesystem(self.url)
        end = min(end, self.size_bytes)
        data: bytes = system.cat_file(path, start=start, end=end) if start < end else b""
        if len(data) == self.size_bytes <= _MAX_UNRANGED_BYTES:
            # Simple web servers send the whole file, whatever part is asked for.
            return data[start:end]
        if len(data) != max(end - start, 0):
            self.check_unchanged()
            raise InputError(f"{storage.redact(self.url)} can't be read in parts. Download it first.")
        return data

    def check_unchanged(self) -> None:
        system, path = storage.filesystem(self.url)
        info = system.info(path)
        # Two machines may number one shared file's inode differently.
        before, now = ({**version, "ino": ""} for version in (self.version, version_of(info)))
        # An upload that is retried gives an object a new date, but the same tag.
        keys = {"etag"} & before.keys() & now.keys() or before.keys() & now.keys()
        if info["size"] != self.size_bytes or any(before[key] != now[key] for key in keys):
            raise changed(self.url)

    def seek_point(self, offset: int) -> int:
        """The first offset from this one on at which reading can start."""
        if self.compression == "none":
            return offset
        block = _BGZF_START.search(self.read(offset, offset + _BLOCK_BYTES + 18))
        return offset + block.start() if block else self.size_bytes

    def sample(self) -> tuple[bytes, float]:
        """Some uncompressed bytes, from the middle where that can be reached, and their share of the file."""
        if self.compression == "gzip":
            data, inflater = self.read(0, _READ_BYTES // 8), isal_zlib.decompressobj(31)
            with contextlib.suppress(isal_zlib.error):  # type: ignore[arg-type]  # Its stub is wrong.
                text = inflater.decompress(data, 32 * SLAB_BYTES)
                used = len(data) - len(inflater.unconsumed_tail) - len(inflater.unused_data)
                return text, used / self.size_bytes
            return b"", 1.0
        offset = self.seek_point(self.size_bytes // 2) if self.size_bytes > 4 * _BLOCK_BYTES else 0
        for slab in self.slabs(Address(offset, 0)):
            return b"".join(slab.pieces), (slab.next_offset - offset) / self.size_bytes
        return b"", 1.0

    def slabs(self, start: Address, stop: Address | None = None, size: int = SLAB_BYTES) -> Iterator[Slab]:
        """The bytes between two addresses, about `size` at a time."""
        read = {"none": self._plain, "gzip": self._gzip, "bgzf": self._bgzf}[self.compression]
        skip, left = start.skip, None
        try:
            for address, pieces, next_offset in read(start.offset, stop.offset if stop else -1, size):
                length = sum(map(len, pieces))
                if stop and address.offset == stop.offset:
                    left = stop.skip
                if skip or left is not None:
                    pieces = [b"".join(pieces)[skip:left]] if skip < length else []
                if pieces:
                    yield Slab(Address(address.offset, address.skip + skip), pieces, next_offset)
                skip = max(skip - length, 0)
                if left is not None and (left := left - length) <= 0:
                    return
        except EOFError as error:
            raise self.damaged("is cut off: its compressed data ends early") from error
        except (isal_zlib.error, igzip.BadGzipFile) as error:  # type: ignore[misc]
            raise self.damaged(f"is damaged: {error}") from error

    def _plain(self, offset: int, pause: int, size: int) -> Iterator[Slab]:
        while offset < self.size_bytes:
            end = min(offset + size, pause if pause > offset else self.size_bytes)
            yield Slab(Address(offset, 0), [self.read(offset, end)], end)
            offset = end

    def _gzip(self, offset: int, pause: int, size: int) -> Iterator[Slab]:
        system, path = storage.filesystem(self.url)
        with system.open(path, "rb", block_size=_READ_BYTES) as raw, igzip.IGzipFile(fileobj=raw) as file:
            done = 0
            while data := file.read(size):
                yield Slab(Address(0, done), [data], self.size_bytes)
                done += len(data)

    def _bgzf(self, offset: int, pause: int, size: int) -> Iterator[Slab]:
        """A slab starts at `pause`, so that the caller can count from there."""
        held, held_offset = memoryview(b""), offset
        while offset < self.size_bytes:
            pieces: list[bytes] = []
            address, length = Address(offset, 0), 0
            while length < size and offset < self.size_bytes and not (pieces and offset == pause):
                held_end = held_offset + len(held)
                if offset + _BLOCK_BYTES > held_end and held_end < self.size_bytes:
                    more = min(2 * max(len(held), _BLOCK_BYTES), _READ_BYTES)
                    held, held_offset = memoryview(self.read(offset, offset + more)), offset
                at = offset - held_offset
                if not _BGZF_START.match(held, at) or at + 18 > len(held):
                    raise self.damaged(f"is damaged at byte {offset:,}")
                block_bytes = held[at + 16] + 256 * held[at + 17] + 1
                pieces.append(isal_zlib.decompress(held[at : at + block_bytes], 31, _BLOCK_BYTES + 1))
                length += len(pieces[-1])
                offset += block_bytes
            yield Slab(address, pieces, offset)


def concurrently(url: str, function: Callable[[Item], Value], items: Iterable[Item]) -> list[Value]:
    """Many small requests to one place. They overlap where each waits on a network."""
    if storage.is_local(url):
        return list(map(function, items))
    with ThreadPoolExecutor(16) as threads:
        return list(threads.map(function, items))
