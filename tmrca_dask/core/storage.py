"""Files by path or fsspec URL, published whole or not at all."""

import contextlib
import glob
import itertools
import os
import posixpath
import re
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path

import fsspec
from fsspec import AbstractFileSystem

from tmrca_dask.core.errors import InputError

_URL_TAIL = re.compile(r"://[^\s'\"]+")
_URL_SECRETS = re.compile(r"(?<=://)[^/]+(?=@)|([?&][\w.-]+=)[^&]+")


def is_local(url: str) -> bool:
    return "://" not in url


def resolve(url: str, base: str) -> str:
    """`url` made absolute against the folder `base`, which may itself be a URL."""
    url = url.removeprefix("file://")
    if not is_local(url):
        return url.rstrip("/")
    url = os.path.expanduser(url)
    if os.path.isabs(url) or is_local(base):
        return os.path.abspath(os.path.join(base, url))
    protocol, _, folder = base.partition("://")
    return f"{protocol}://{posixpath.normpath(posixpath.join(folder, url))}"


def join(url: str, *names: str) -> str:
    return posixpath.join(url, *names)


def redact(text: str) -> str:
    """`text` without the passwords and signatures that URLs may carry."""
    return _URL_TAIL.sub(lambda url: _URL_SECRETS.sub(r"\1***", url[0]), text)


def filesystem(url: str) -> tuple[AbstractFileSystem, str]:
    """The file system and the path within it. Listings are never cached: other processes write here."""
    if is_local(url):
        return fsspec.filesystem("file"), url
    try:
        return fsspec.url_to_fs(url, use_listings_cache=False)
    except (ImportError, ValueError) as error:
        raise InputError(f"{redact(url)}: {error}") from error


def expand(pattern: str) -> list[str]:
    """What a path or glob names, with chr2 before chr10. Refuses one that names nothing."""
    system, path = filesystem(pattern)
    if system.exists(path):
        return [pattern]
    matches = system.glob(_escape_folders(system, path)) if glob.has_magic(path) else []
    if not matches:
        raise InputError(f"{redact(pattern)}: no such file. Relative paths start from the job file's folder.")
    prefix = pattern.removesuffix(path) if pattern.endswith(path) else system.unstrip_protocol("")
    return sorted((prefix + match for match in matches), key=natural_order)


def _escape_folders(system: AbstractFileSystem, pattern: str) -> str:
    """A job that lies in a folder such as `run [1]` did not mean that as a pattern."""
    folder = posixpath.dirname(pattern)
    while glob.has_magic(folder) and not system.isdir(folder):
        folder = posixpath.dirname(folder)
    return glob.escape(folder) + pattern.removeprefix(folder)


def natural_order(text: str) -> list[str]:
    return [piece.zfill(20) if piece.isdigit() else piece for piece in re.split(r"(\d+)", text)]


def exists(url: str) -> bool:
    system, path = filesystem(url)
    return bool(system.exists(path))


def read_bytes(url: str) -> bytes:
    if is_local(url):  # Three times as fast, for the many small files of a store.
        return Path(url).read_bytes()
    system, path = filesystem(url)
    return bytes(system.cat_file(path))


def read_start(url: str, size_bytes: int) -> bytes | None:
    """A file's first bytes. None if there is no such file."""
    system, path = filesystem(url)
    try:
        with system.open(path) as file:  # Object stores may refuse a range that passes a file's end.
            return bytes(file.read(size_bytes))
    except (FileNotFoundError, IsADirectoryError, NotADirectoryError):
        return None


def numbered(stem: str, suffix: str = "") -> Iterator[str]:
    """Names to try in turn: `a.txt`, `a-2.txt`, `a-3.txt`."""
    return (f"{stem}-{count}{suffix}" if count > 1 else stem + suffix for count in itertools.count(1))


def first_free(urls: Iterator[str], mark: bytes, within_bytes: int) -> str:
    """The first that is absent, or is a file with our `mark` near its start."""
    return next(url for url in urls if mark in (read_start(url, within_bytes) or b"") or not exists(url))


def list_files(url: str) -> list[str]:
    """Every published file below a folder, relative to it. None if there is no such folder."""
    system, path = filesystem(url)
    names = (posixpath.relpath(found, path) for found in system.find(path))
    return sorted(name for name in names if not name.endswith(".partial"))


def remove(url: str) -> None:
    system, path = filesystem(url)
    with contextlib.suppress(FileNotFoundError):
        system.rm_file(path)


def publish(url: str, data: bytes) -> None:
    """Write a file so that readers see all of it or none: fsync and rename on POSIX, else one upload."""
    if not is_local(url):
        _upload(url, lambda system, path: system.pipe_file(path, data))
        return
    draft = Path(f"{url}.{uuid.uuid4().hex}.partial")
    draft.parent.mkdir(parents=True, exist_ok=True)
    try:
        draft.write_bytes(data)
        publish_file(url, draft)
    finally:
        draft.unlink(missing_ok=True)


def update(url: str, data: bytes) -> None:
    """Like `publish`, but a file that already holds this is left as it is."""
    if read_start(url, len(data) + 1) != data:
        publish(url, data)


def publish_file(url: str, draft: Path) -> None:
    """Like `publish`, from a finished local file. For a local `url`, it must be on the same file system."""
    if not is_local(url):
        _upload(url, lambda system, path: system.put_file(str(draft), path))
        return
    with draft.open("rb") as file:
        os.fsync(file.fileno())
    Path(url).parent.mkdir(parents=True, exist_ok=True)
    draft.replace(url)


def _upload(url: str, write: Callable[[AbstractFileSystem, str], object]) -> None:
    system, path = filesystem(url)
    # fsspec's object stores are the asynchronous ones. The rest, such as SFTP and HDFS, have real folders
    # and show a file while it grows.
    if system.async_impl:
        write(system, path)
        return
    draft = f"{path}.{uuid.uuid4().hex}.partial"
    system.makedirs(posixpath.dirname(path), exist_ok=True)
    write(system, draft)
    system.mv(draft, path)
