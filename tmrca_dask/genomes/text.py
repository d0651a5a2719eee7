"""The text of a file that people type or save, and the words for talking about it."""

import difflib
import io
from collections.abc import Iterable, Sequence

import webencodings
from xopen import xopen

from tmrca_dask.core import storage
from tmrca_dask.core.errors import InputError

MAX_TEXT_BYTES = 1_000_000_000
"""Of one map, mask or table, once unpacked."""

SAMPLE = "{sample}"
"""In a mask's path, it stands for each genome's name."""
_CHUNK_BYTES = 1 << 24
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_text(url: str, limit_bytes: int = MAX_TEXT_BYTES, *, first_bytes: int | None = None) -> str:
    """A file's text, unpacked, with Unix line ends. With `first_bytes`, only the whole lines among those."""
    data = _read_bytes(url, (first_bytes or limit_bytes) + 1)
    if data.startswith(_WORKBOOKS):
        raise problem(
            url, "this is a workbook or a zip archive. Save the sheet as CSV, or unpack the archive."
        )
    if len(data) > limit_bytes:
        raise problem(url, f"it holds more than the limit of {limit_bytes:,} bytes of text. Split it.")
    text: str = webencodings.decode(data, "utf-8")[0]
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise problem(url, "it holds a NUL byte, so it is not plain text. Save it as UTF-8 text.", line)
    return text[: text.rfind("\n") + 1] if first_bytes and len(data) > first_bytes else text


def _read_bytes(url: str, most: int) -> bytes:
    system, path = storage.filesystem(url)
    chunks = []
    try:
        with system.open(path, "rb") as packed:
            # Without a name, xopen goes by content. Browsers unpack a download and keep its `.gz`.
            packed.name = ""
            with xopen(io.BufferedReader(packed), "rb", threads=0) as file:
                while most > 0 and (chunk := file.read(min(most, _CHUNK_BYTES))):
                    chunks.append(chunk)
                    most -= len(chunk)
    except FileNotFoundError:
        raise problem(url, "name one file here, not a pattern." if "*" in url else "no such file.") from None
    except IsADirectoryError:
        raise problem(url, "this is a folder. Name a file in it, or several with `*`.") from None
    except OSError as error:
        raise problem(url, f"it cannot be read ({error.strerror or error}).") from error
    except Exception as error:  # Each decompressor has an error class of its own.
        raise problem(url, f"it is cut off or damaged ({error}). Download it again.") from error
    return b"".join(chunks)


def problem(url: str, message: str, line: int | None = None) -> InputError:
    return InputError(storage.redact(f"{url}, line {line}: {message}" if line else f"{url}: {message}"))


def file_name(url: str) -> str:
    """The last part of a path or URL, without any query."""
    return (url if storage.is_local(url) else url.partition("?")[0]).rpartition("/")[2]


def quoted(value: object) -> str:
    """Users' text within a message: short, and with its control characters spelled out."""
    text = str(value)
    # The middle goes, as a path's end is what names the file.
    return repr(text if len(text) <= 60 else f"{text[:22]}...{text[-35:]}")


def listed(names: Sequence[str], most: int = 6) -> str:
    shown = ", ".join(
        name if name.isprintable() and len(name) < 80 else quoted(name) for name in names[:most]
    )
    return shown if len(names) <= most else f"{shown} and {len(names) - most:,} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known word, with a space before it. Empty if none is near."""
    folded = {name.casefold(): name for name in known}
    nearest = difflib.get_close_matches(word.casefold()[:100], folded, n=1)
    return f" Did you mean {quoted(folded[nearest[0]])}?" if nearest else ""
