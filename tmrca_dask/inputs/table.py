"""The one reader under maps, BED files, sample tables and variant tables.

It finds the separator and the header, and keeps each row's line number for messages. Cells stay in Arrow, so
millions of rows cost no Python objects.
"""

import csv
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import compress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tmrca_dask.core.errors import InputError
from tmrca_dask.core.intervals import MAX_POSITION
from tmrca_dask.core.messages import problem, quoted
from tmrca_dask.core.text import read_text
from tmrca_dask.inputs.cells import matches, rows_by_value

MAX_LINES = 50_000_000
MAX_LINE_BYTES = 200_000
CONTIG_NAMES = "chr|chro?m|chromosome(name)?|contig|scaffold|seqnames?|chrname|chrid"

_HEAD_LINES = 200
_SPACES = " "
"""Stands for any run of spaces and tabs."""
_HIDDEN = "\x01"
"""Stands for a separator within quotation marks."""
_BLANK = ' \t,;"\u00a0\ufeff\x1a'
_NO_ROW = f'[{_BLANK}]*|("?#|```|track[ \t]|browser[ \t]).*'
_DOUBTFUL_BYTES = np.isin(np.arange(256), list(f"{_BLANK}#`tb".encode()))
_CONTIG = re.compile(r"(?!(NA|N/A|n/a|NaN|nan)$)[^\s<>#*][^\s<>]*")
_QUOTED = re.compile(r'"[^"]*"')
_THOUSANDS = re.compile(r"(?<=[\w][\s:])\d{1,3}(,\d{3})+(?=[\s:]|$)")


@dataclass(frozen=True)
class Vocabulary:
    """What the columns of one kind of file may be called."""

    roles: Mapping[str, Sequence[str]]
    """For each role, patterns for its name in lower case without punctuation, best first."""
    enough: Callable[[Collection[str]], bool]
    """Whether a line that names these roles is the header."""
    data_words: Container[str] = ()
    """Cells that show that the data has begun, even if they look like a column's name."""

    def find(self, names: Sequence[str]) -> dict[str, int]:
        keys = [name_key(name) for name in names]
        found: dict[str, int] = {}
        for role, patterns in self.roles.items():
            for pattern in reversed(patterns):
                matches = [index for index, key in enumerate(keys) if re.fullmatch(pattern, key)]
                if matches:
                    found[role] = matches[0]
        return found


def name_key(name: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


@dataclass(frozen=True)
class Table:
    url: str
    preamble: str
    """Comments and titles above the data."""
    header: Sequence[str]
    """Empty if the file has none."""
    roles: Mapping[str, int]
    separator: str
    rows: pa.StringArray
    lines: NDArray[np.int64]
    has_quotes: bool

    def __len__(self) -> int:
        return len(self.rows)

    def select(self, rows: NDArray[np.int64]) -> "Table":
        return replace(self, rows=self.rows.take(pa.array(rows)), lines=self.lines[rows])

    def blocks(self, rows: int = 250_000) -> Iterator["Table"]:
        """Parts small enough that their cells take little memory."""
        for first in range(0, len(self), rows):
            yield replace(self, rows=self.rows[first : first + rows], lines=self.lines[first : first + rows])

    def problem(self, row: int, message: str) -> InputError:
        return problem(self.url, message, int(self.lines[row]))

    def name(self, column: int) -> str:
        named = column < len(self.header) and self.header[column]
        return f"column {quoted(self.header[column])}" if named else f"column {column + 1}"

    @cached_property
    def width(self) -> int:
        """The number of columns up to the last that is named, or filled in the first rows."""
        filled = (_filled(_split(row, self.separator)) for row in self.rows[:_HEAD_LINES].to_pylist())
        return max([len(self.header), *filled])

    @cached_property
    def widths(self) -> NDArray[np.int32]:
        return np.diff(np.asarray(self._cells.offsets))

    def cells(self, column: int) -> pa.StringArray:
        """One column without surrounding spaces. A row that is too short gives an empty cell."""
        present = self.widths > column
        cells = self._cells.values.take(pa.array((np.asarray(self._cells.offsets)[:-1] + column) * present))
        if not present.all():
            cells = pc.binary_repeat(cells, pa.array(present.astype(np.int64)))
        if self.has_quotes:
            cells = pc.replace_substring(pc.utf8_trim(cells, ' "'), _HIDDEN, self.separator)
        return pc.utf8_trim_whitespace(cells)

    def texts(self, column: int) -> list[str]:
        coded = pc.dictionary_encode(self.cells(column))
        distinct = [unicodedata.normalize("NFC", cell) for cell in coded.dictionary.to_pylist()]
        return [distinct[code] for code in np.asarray(coded.indices).tolist()]

    def groups(self, column: int) -> dict[str, NDArray[np.int64]]:
        """The rows of each contig that a column names, even if a spreadsheet made 2.0 of 2."""
        cells = (
            self.cells(column)
            if len(self) < 500_000
            else pa.concat_arrays([part.cells(column) for part in self.blocks()])
        )
        groups: dict[str, NDArray[np.int64]] = {}
        for cell, rows in rows_by_value(cells).items():
            name = unicodedata.normalize("NFKC", cell)
            if not name.isprintable() or not _CONTIG.fullmatch(name):
                raise self._not_a(column, cells, rows[0], "a contig")
            if re.fullmatch(r"\d\d?\.0|\d(\.\d+)?E\+0[01]", name):
                name = f"{float(name):g}"
            groups[name] = np.union1d(groups[name], rows) if name in groups else rows
        return groups

    def numbers(self, column: int) -> NDArray[np.float64]:
        cells = self.cells(column)
        values = _floats(cells)
        if values is None and self.separator != ",":
            values = _floats(pc.replace_substring(cells, ",", "."))
        if values is None or not np.isfinite(values).all():
            point = r"\." if self.separator == "," else "[.,]"
            self._require(column, cells, rf"[+-]?(\d+{point}?\d*|{point}\d+)([eE][+-]?\d\d?)?", "a number")
        assert values is not None
        return values

    def positions(self, column: int) -> NDArray[np.int64]:
        """Whole numbers of bases, however a spreadsheet, R or pandas wrote them."""
        cells = self.cells(column)
        if not len(cells) or pc.all(pc.ascii_is_decimal(cells)).as_py():
            values = _floats(cells)
        else:
            values = _floats(self._without_grouping(column, cells))
        assert values is not None
        wrong = (values != np.floor(values)) | (values > MAX_POSITION)
        if wrong.any():
            raise self._not_a(column, cells, int(np.argmax(wrong)), "a position in whole bases")
        return values.astype(np.int64)

    def _require(self, column: int, cells: pa.StringArray, pattern: str, what: str) -> None:
        good = matches(cells, pattern)
        if not good.all():
            raise self._not_a(column, cells, int(np.argmin(good)), what)

    def _without_grouping(self, column: int, cells: pa.StringArray) -> pa.StringArray:
        # 136.608 may be megabases, so points count as separators only where some cell has two.
        marks = ", '\u00a0\u202f" + ("." if matches(cells, r"\d+(\.\d{3}){2,}").any() else "")
        grouped = rf"\d{{1,3}}([{marks}]\d{{3}})+"
        rounded = matches(cells, r"\d([.,]\d{1,5})?E\+(0[6-9]|1\d)")
        if rounded.any():
            what = (
                "a position with all of its digits. Give the column a plain number format, and save it again"
            )
            raise self._not_a(column, cells, int(np.argmax(rounded)), what)
        plain = r"\d+" if "." in marks else r"\d+(\.\d*)?([eE]\+?\d\d?)?"
        self._require(column, cells, f"{plain}|{grouped}", "a position in whole bases")
        return pc.replace_substring_regex(cells, f"[{marks}]", "")

    def _not_a(self, column: int, cells: pa.StringArray, row: int, what: str) -> InputError:
        cell = cells[row].as_py()
        found = f"holds {quoted(cell)}" if cell else "is empty"
        title = (
            " If this line is a title, start it with #." if self.lines[row] == 1 and not self.header else ""
        )
        return self.problem(row, f"{self.name(column)} {found}, and should be {what}.{title}")

    @cached_property
    def _cells(self) -> pa.ListArray:
        if self.separator == _SPACES:
            return pc.ascii_split_whitespace(pc.ascii_trim_whitespace(self.rows))
        return pc.split_pattern(self.rows, self.separator)


def read_table(url: str, vocabulary: Vocabulary, *, first_bytes: int | None = None) -> Table:
    """The data rows of a file, without comments, empty rows, titles and repeats of the header."""
    lines, has_quotes = _read_lines(url, first_bytes)
    numbers = np.flatnonzero(~_is_no_row(lines))
    if not len(numbers):
        raise problem(url, "it has no rows.")
    top = lines[: numbers[:_HEAD_LINES][-1] + 1].to_pylist()
    separator = _find_separator([top[number] for number in numbers[:_HEAD_LINES]])
    numbers = numbers[1:] if re.fullmatch(r"sep=.", top[numbers[0]]) and len(numbers) > 1 else numbers
    header_number, header = _find_header(top, numbers[:_HEAD_LINES].tolist(), separator, vocabulary)
    if header:
        repeat = np.asarray(pc.equal(lines, lines[header_number]))
        numbers = numbers[(numbers > header_number) & ~repeat[numbers]]
        if not len(numbers):
            raise problem(url, "it has a header but no rows.")
    unbroken = numbers[-1] - numbers[0] + 1 == len(numbers)
    rows = lines[numbers[0] : numbers[-1] + 1] if unbroken else lines.take(pa.array(numbers))
    if has_quotes:
        rows, numbers = _settle_quotes(url, rows, numbers, separator)
    if header and _has_row_names(header, rows[:_HEAD_LINES].to_pylist(), separator):
        header = ["", *header]
    preamble = "\n".join(top[: numbers[0]])
    return Table(url, preamble, header, vocabulary.find(header), separator, rows, numbers + 1, has_quotes)


def _read_lines(url: str, first_bytes: int | None) -> tuple[pa.StringArray, bool]:
    text = read_text(url, first_bytes=first_bytes)
    if len(text) > MAX_LINES and text.count("\n") > MAX_LINES:
        raise problem(url, f"it has more than the limit of {MAX_LINES:,} lines. Split it.")
    lines = pc.split_pattern(pa.array([text]), "\n").values
    too_long = np.asarray(pc.binary_length(lines)) > MAX_LINE_BYTES
    if too_long.any():
        message = f"this line passes the limit of {MAX_LINE_BYTES:,} bytes. Is this the right file?"
        raise problem(url, message, int(np.argmax(too_long)) + 1)
    return lines, '"' in text


def _find_separator(head: Sequence[str]) -> str:
    """The mark that cuts most lines into the same number of cells."""
    head = [
        _THOUSANDS.sub("0", _QUOTED.sub("x", line)) if "," in line or '"' in line else line for line in head
    ]

    def agreement(counts: Sequence[int]) -> int:
        return max(Counter(count for count in counts if count).values(), default=0)

    scores = {
        mark: max(
            agreement([line.count(mark) for line in head]),
            agreement([line.rstrip(mark).count(mark) for line in head]),
        )
        for mark in "\t;,|"
        if 2 * sum(mark in line for line in head) > len(head)
    }
    best = max(scores, key=scores.__getitem__, default=_SPACES)
    if best == "\t" and agreement([len(line.split()) - 1 for line in head if "\t" in line]) > scores[best]:
        return _SPACES
    return best


def _find_header(
    top: Sequence[str], numbers: Sequence[int], separator: str, vocabulary: Vocabulary
) -> tuple[int, list[str]]:
    """The line that names the most roles. A comment counts only if it is as wide as the rows below it."""

    def names(line: str) -> list[str]:
        line = line.lstrip("#")
        if separator == _SPACES or (separator == "\t" and "\t" not in line):
            cells = _split(re.sub(r"(?<! ) +(?=[(\[])", "", line), _SPACES)
        else:
            cells = _split(line, separator)
        return cells[: _filled(cells)]

    candidates = {}
    for number in numbers[:30]:
        cells = names(top[number])
        if any(cell in vocabulary.data_words for cell in cells):
            break
        if 2 * sum(cell[:1].isdigit() for cell in cells) < len(cells):
            candidates[number] = cells
    above = next((number for number in reversed(range(numbers[0])) if top[number].strip(_BLANK)), None)
    if above is not None:
        first = _split(top[numbers[0]], separator)
        if _filled(first) <= len(names(top[above])) <= len(first):
            candidates[above] = names(top[above])
    width = _filled(_split(top[numbers[-1]], separator))
    best, best_score = -1, (0, False)
    for number, cells in candidates.items():
        roles = vocabulary.find(cells)
        is_data = len(roles) == 1 and any(re.fullmatch(r"(rs)?[\d.]+|.+:\d+.*", cell) for cell in cells)
        score = (len(roles), len(cells) == width)
        if score > best_score and vocabulary.enough(roles) and not is_data:
            best, best_score = number, score
    return best, candidates.get(best, [])


def _has_row_names(header: Sequence[str], head: Sequence[str], separator: str) -> bool:
    """R writes a row's number before it, and no name for that column."""
    rows = [_split(line, separator) for line in head]
    numbered = [row[0] for row in rows] == [str(number + 1) for number in range(len(rows))]
    in_quotes = all(re.match(r'"\d+"', line) for line in head)
    return all(_filled(row) == len(header) + 1 for row in rows) and (numbered or in_quotes)


def _settle_quotes(
    url: str, rows: pa.StringArray, numbers: NDArray[np.int64], separator: str
) -> tuple[pa.StringArray, NDArray[np.int64]]:
    """Hides the separators within quoted cells, and makes one row of the lines that such a cell spans."""
    mark = r"\s" if separator == _SPACES else re.escape(separator)
    awkward = np.flatnonzero(~matches(rows, rf'([^"]*"[^"{mark}]*")*[^"]*'))
    if not len(awkward):
        return rows, numbers
    cell = rf' *"([^"]|"")*"[^{mark}]*|( *[^" {mark}][^{mark}]*)? *'
    opens = matches(rows.take(pa.array(awkward)), rf'(({cell})[{mark}])* *"([^"]|"")*')
    texts = rows.to_pylist()
    kept = np.ones(len(texts), bool)
    for first, is_open in zip(awkward.tolist(), opens.tolist(), strict=True):
        last = first
        while is_open and kept[first]:
            last += 1
            if last == len(texts):
                raise problem(url, "a quotation mark opens a cell and never closes it.", numbers[first] + 1)
            kept[last], is_open = False, texts[last].count('"') % 2 == 0
        cells = _split(" ".join(texts[first : last + 1]), separator)
        texts[first] = separator.join(cell.replace(separator, _HIDDEN) or '""' for cell in cells)
    return pa.array(list(compress(texts, kept)), pa.string()), numbers[kept]


def _split(line: str, separator: str) -> list[str]:
    if separator == _SPACES:
        return [cell.strip('"') for cell in re.findall(r'"[^"]*"|[^ \t]+', line)]
    if '"' not in line or len(line) > csv.field_size_limit():
        return [cell.strip() for cell in line.split(separator)]
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def _filled(cells: Sequence[str]) -> int:
    return next((count for count in range(len(cells), 0, -1) if cells[count - 1]), 0)


def _is_no_row(lines: pa.StringArray) -> NDArray[np.bool_]:
    """Empty lines and comments. Their first byte picks out the few lines that are worth a closer look."""
    offsets = np.frombuffer(lines.buffers()[1], np.int32, len(lines) + 1)
    filled = offsets[1:] > offsets[:-1]
    doubtful = ~filled
    doubtful[filled] = _DOUBTFUL_BYTES[np.frombuffer(lines.buffers()[2], np.uint8)[offsets[:-1][filled]]]
    doubtful[doubtful] = matches(lines.take(pa.array(np.flatnonzero(doubtful))), _NO_ROW)
    return doubtful


def _floats(cells: pa.StringArray) -> NDArray[np.float64] | None:
    try:
        return np.asarray(pc.cast(cells, pa.float64()))
    except pa.ArrowInvalid:
        return None
