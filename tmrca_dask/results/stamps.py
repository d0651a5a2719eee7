"""Tells whether files have changed, without reading large ones."""

import hashlib
import posixpath
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from fsspec import AbstractFileSystem

from tmrca_dask.core import storage
from tmrca_dask.core.identity import digest

_MOST_READ_BYTES = 64_000_000
# A store may have millions of chunks. Its metadata and first arrays stand for the rest.
_MOST_FILES = 5_000
_DATE_FIELDS = ("ETag", "etag", "mtime", "LastModified", "updated", "last_modified", "created")


class Stamp(NamedTuple):
    """Of a file, a folder or all that a glob matches."""

    size_bytes: int
    dates: str
    content: str
    """Empty for what is large or remote. With it, a copied or touched file is seen to be the same."""

    def differs(self, pattern: str) -> bool:
        """Whether the files are there and are not known to be as they were."""
        now = stamp(pattern, read=False)
        if now is None or now[:2] == self[:2]:
            return False
        if now.size_bytes != self.size_bytes or not self.content:
            return True
        return (stamp(pattern) or self).content != self.content

    def same_as(self, other: "Stamp") -> bool:
        return self[:2] == other[:2] or self.content == other.content != ""


def stamp(pattern: str, *, read: bool = True) -> Stamp | None:
    """None if nothing is there, or it cannot be reached."""
    try:
        system, _ = storage.filesystem(pattern)
        roots = (system.info(storage.filesystem(url)[1]) for url in storage.expand(pattern))
        files = list(islice(_files(system, roots), _MOST_FILES))
        size_bytes = sum(file["size"] or 0 for file in files)
        dates = [str(next(filter(None, map(file.get, _DATE_FIELDS)), "")) for file in files]
        content = ""
        if read and storage.is_local(pattern) and size_bytes <= _MOST_READ_BYTES:
            content = digest([hashlib.sha256(storage.read_bytes(file["name"])).hexdigest() for file in files])
    except Exception:  # Each remote file system has errors of its own.
        return None
    return Stamp(size_bytes, digest(dates), content) if files else None


def _files(system: AbstractFileSystem, entries: Iterable[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    folders: list[str] = []
    for entry in entries:
        if entry["type"] == "directory":
            folders.append(entry["name"])
        elif entry["type"] == "file":
            yield entry
    for folder in folders:
        inside = (entry for entry in system.ls(folder, detail=True) if entry["name"].rstrip("/") != folder)
        yield from _files(system, sorted(inside, key=lambda entry: posixpath.basename(entry["name"])))
