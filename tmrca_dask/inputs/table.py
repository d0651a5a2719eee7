"""The one reader under maps, BED files, sample tables and variant tables.

It keeps each row's line number for messages. Rows may differ in length, which Arrow's CSV reader refuses, so
Arrow only splits them. Millions of rows then cost no Python objects, unless quotation marks call for `csv`.
"""

import contextlib
import csv
import re
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tmrca_dask.core.errors import InputError
from tmrca_dask.core.intervals import MAX_POSITION
from tmrca_dask.core.messages import problem, quoted
from tmrca_dask.core.text import read_text
from tmrca_dask.inputs.cells import floats, matches, rows_by_value
from tmrca_dask.inputs.columns import (
    SPACES,
    Row,
    Vocabulary,
    count_titles,
    filled,
    find_header,
    find_separator,
    has_row_names,
    is_total,
    with_units,
)

MAX_LINES = 50_000_000
MAX_LINE_BYTES = 200_000

_HEAD_LINES = 200
_DELIMITER = "\x1f"
_BLANK = ' \t,;"\u00a0\ufeff\x1a'
_NO_ROW = f'^([{_BLANK}]*$|"?#|```|track[ \t]|browser[ \t])'
_TWO_POINTS = r"\d+(\.\d{3}){2,}"
_CONTIG = re.compile(r"(?!(NA|N/A|n/a|NaN|nan)$)[^\s<>#*][^\s<>]*")


@dataclass(frozen=True)
class TextTable:
    url: str
    preamble: str
    """Comments and titles above the data."""
    header: Sequence[str]
    """Empty if the file has none."""
    roles: Mapping[str, int]
    separator: str
    """Between the cells of the file."""
    delimiter: str
    """Between those of `rows`, which have no quotation marks."""
    rows: pa.StringArray
    lines: NDArray[np.int64]

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, rows: slice) -> "TextTable":
        return replace(self, rows=self.rows[rows], lines=self.lines[rows])

    def select(self, rows: NDArray[np.int64]) -> "TextTable":
        return replace(self, rows=self.rows.take(pa.array(rows)), lines=self.lines[rows])

    def blocks(self, rows: int = 250_000) -> Iterator["TextTable"]:
        """Parts small enough that their cells take little memory."""
        return (self[first : first + rows] for first in range(0, len(self), rows))

    def problem(self, row: int, message: str) -> InputError:
        return problem(self.url, message, int(self.lines[row]))

    def name(self, column: int) -> str:
        named = column < len(self.header) and self.header[column]
        return f"column {quoted(self.header[column])}" if named else f"column {column + 1}"

    @cached_property
    def head(self) -> list[Row]:
        """The cells of the first rows."""
        return [[cell.strip() for cell in row] for row in self[:_HEAD_LINES]._cells.to_pylist()]

    @cached_property
    def width(self) -> int:
        """The number of columns up to the last that is named, or filled in the first rows."""
        return max([len(self.header), *(len(filled(row)) for row in self.head)])

    @cached_property
    def widths(self) -> NDArray[np.int32]:
        return np.diff(np.asarray(self._cells.offsets))

    def cells(self, column: int) -> pa.StringArray:
        """One column without surrounding spaces. A row that is too short gives an empty cell."""
        present = self.widths > column
        cells = self._cells.values.take(pa.array((np.asarray(self._cells.offsets)[:-1] + column) * present))
        if not present.all():
            cells = pc.binary_repeat(cells, pa.array(present.astype(np.int64)))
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
        values = floats(cells)
        if values is None and self.separator != ",":
            values = floats(pc.replace_substring(cells, ",", "."))
        if values is None or not np.isfinite(values).all():
            point = r"\." if self.separator == "," else "[.,]"
            self._require(column, cells, rf"[+-]?(\d+{point}?\d*|{point}\d+)([eE][+-]?\d\d?)?", "a number")
        assert values is not None
        return values

    def positions(self, column: int) -> NDArray[np.int64]:
        """Whole numbers of bases, however a spreadsheet, R or pandas wrote them."""
        cells = self.cells(column)
        if not len(cells) or pc.all(pc.ascii_is_decimal(cells)).as_py():
            values = floats(cells)
        else:
            values = floats(self._without_grouping(column, cells))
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
        # 136.608 may be megabases, so points count as separators only where some number has two.
        has_two = matches(cells, _TWO_POINTS).any()
        if not has_two and (short := matches(cells, r"[1-9]\d{0,2}\.\d{3}")).any():
            has_two = matches(self.rows, rf"(.*[^\w.])?{_TWO_POINTS}([^\w.].*)?").any()
            if not has_two and not matches(cells, r"\d{4,}\.\d*").any():
                raise self._not_a(
                    column, cells, int(np.argmax(short)), "a position in whole bases, with no point"
                )
        marks = ", '\u00a0\u202f" + "." * bool(has_two)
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
            " If this line is a title, start it with #."
            if self.lines[row] == 1 and not any(map(str.isdecimal, self.head[0]))
            else ""
        )
        return self.problem(row, f"{self.name(column)} {found}, and should be {what}.{title}")

    @cached_property
    def _cells(self) -> pa.ListArray:
        if self.delimiter == SPACES:
            return pc.ascii_split_whitespace(pc.ascii_trim_whitespace(self.rows))
        return pc.split_pattern(self.rows, self.delimiter)


def read_table(url: str, vocabulary: Vocabulary, *, first_bytes: int | None = None) -> TextTable:
    """The data rows of a file, without comments, empty rows, titles, units, totals and repeated headers."""
    lines = _read_lines(url, first_bytes)
    numbers = np.flatnonzero(~_is_no_row(lines))
    if len(numbers) > 1 and re.fullmatch(r"sep=.", lines[numbers[0]].as_py()):
        numbers = numbers[1:]
    if not len(numbers):
        raise problem(url, "it has no rows.")
    top = lines[: numbers[:_HEAD_LINES][-1] + 1].to_pylist()
    separator = find_separator([top[number] for number in numbers[:_HEAD_LINES]])
    unbroken = numbers[-1] - numbers[0] + 1 == len(numbers)
    rows = lines[numbers[0] : numbers[-1] + 1] if unbroken else lines.take(numbers)
    table = TextTable(url, "", (), {}, separator, separator, rows, numbers + 1)
    if pc.any(pc.match_substring(rows, '"')).as_py():
        table = _unquoted(table)

    number, header = _header(table, top, vocabulary)
    if header:
        if first := int(table.lines.searchsorted(number + 1, "right")):
            table, is_new = table[first:], np.asarray(pc.not_equal(table.rows[first:], table.rows[first - 1]))
            table = table if is_new.all() else table.select(np.flatnonzero(is_new))
        if len(table) and (named := with_units(header, table.head[0], vocabulary)):
            for role, column in vocabulary.find(header).items():
                if role not in vocabulary.find(named):
                    raise table.problem(
                        0, f"{quoted(named[column])} is in a unit that is not read. Convert it."
                    )
            table, header = table[1:], named
    else:
        table = table[count_titles(table.head, vocabulary) :]
    if len(table) > 1 and is_total(table[-1:].head[0], vocabulary):
        table = table[:-1]
    if not len(table):
        raise problem(url, "it has a header but no rows.")
    if header and has_row_names(header, table.head, table.delimiter != separator):
        header = ["", *header]
    preamble = "\n".join(top[: table.lines[0] - 1])
    return replace(table, preamble=preamble, header=header, roles=vocabulary.find(header))


def _read_lines(url: str, first_bytes: int | None) -> pa.StringArray:
    text = read_text(url, first_bytes=first_bytes)
    if len(text) > MAX_LINES and text.count("\n") > MAX_LINES:
        raise problem(url, f"it has more than the limit of {MAX_LINES:,} lines. Split it.")
    lines = pc.split_pattern(pa.array([text]), "\n").values
    too_long = np.asarray(pc.binary_length(lines)) > MAX_LINE_BYTES
    if too_long.any():
        message = f"this line passes the limit of {MAX_LINE_BYTES:,} bytes. Is this the right file?"
        raise problem(url, message, int(np.argmax(too_long)) + 1)
    return lines


def _is_no_row(lines: pa.StringArray) -> NDArray[np.bool_]:
    """Empty lines and comments. A pattern that need not pass the first letter costs little."""
    return np.asarray(pc.match_substring_regex(lines, _NO_ROW))


def _unquoted(table: TextTable) -> TextTable:
    """With the cells that the `csv` module finds, which may hold the separator or span lines."""
    texts = table.rows
    if table.separator == SPACES:
        texts = pc.ascii_trim_whitespace(pc.replace_substring(texts, "\t", " "))
    # A last, empty line is read as a row of its own unless a quotation mark is still open.
    lines = (f"{text}\n" for text in [*texts.to_pylist(), ""])
    reader = csv.reader(lines, delimiter=table.separator, skipinitialspace=True)
    rows, ends = [], [0]
    with contextlib.suppress(csv.Error):
        for cells in reader:
            rows.append(_DELIMITER.join(cells).replace("\n", " "))
            ends.append(reader.line_num)
    if len(ends) < 2 or ends[-2] != len(table):
        first = ends[-2] if ends[-1] > len(table) else ends[-1]
        raise table.problem(first, "a quotation mark opens a cell and never closes it.")
    return replace(table, delimiter=_DELIMITER, rows=pa.array(rows[:-1]), lines=table.lines[ends[:-2]])


def _header(table: TextTable, top: Sequence[str], vocabulary: Vocabulary) -> tuple[int, Row]:
    """Its line's index, and its names. A comment counts only if it is as wide as the row below it."""

    def names(line: str) -> Row:
        # Over rows with tabs a header may have spaces, and in a name such as `Position (bp)` too.
        if table.separator == SPACES or (table.separator == "\t" and "\t" not in line):
            return [name.strip('"') for name in re.sub(r"(?<! ) +(?=[(\[])", "", line).split()]
        return filled([name.strip(' "') for name in line.split(table.separator)])

    candidates = {}
    for line, row in zip(table.lines[:30].tolist(), table.head, strict=False):
        if vocabulary.is_data(row):
            break
        candidates[line - 1] = filled(row) if '"' in top[line - 1] else names(top[line - 1])
    above = [number for number in range(table.lines[0] - 1) if top[number].strip(_BLANK)]
    if above and len(filled(table.head[0])) <= len(comment := names(top[above[-1]].lstrip('#"'))) <= len(
        table.head[0]
    ):
        candidates[above[-1]] = comment
    return find_header(candidates, len(filled(table.head[-1])), vocabulary)
