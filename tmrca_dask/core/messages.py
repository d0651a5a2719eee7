"""The words of messages about users' files and values."""

import difflib
from collections.abc import Iterable, Sequence

from tmrca_dask.core import storage
from tmrca_dask.core.errors import InputError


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
