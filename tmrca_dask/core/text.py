"""The text of a file that people type or save."""

import io

import webencodings
from xopen import xopen

from tmrca_dask.core import storage
from tmrca_dask.core.messages import problem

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
    text: str = webencodings.decode(data, "utf-8")[0].replace("\r\n", "\n").replace("\r", "\n")
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise problem(url, "it holds a NUL byte, so it is not plain text. Save it as UTF-8 text.", line)
    return text[: text.rfind("\n") + 1] if first_bytes and len(data) > first_bytes else text


def check_decoded(cell: str, url: str, line: int | None = None) -> None:
    """For a cell that is put to use. Elsewhere in a file, another encoding does no harm."""
    if "\N{REPLACEMENT CHARACTER}" in cell:
        raise problem(url, "this is not UTF-8. Save the file as UTF-8.", line)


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
