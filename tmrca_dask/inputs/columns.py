"""Finds a table's columns from its first lines: the separator, the header, and the rows that hold no data."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Collection, Container, Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile

CONTIG_NAMES = "chr|chro?m|chromosome(name)?|contig|scaffold|seqnames?|chrname|chrid"
SPACES = " "
"""As a separator, it stands for any run of spaces and tabs."""

_QUOTED = re.compile(r'"[^"]*"')
_THOUSANDS = re.compile(r"(?<=[\w][\s:])\d{1,3}(,\d{3})+(?=[\s:]|$)")
_NUMBER = re.compile(r"[+-]?[.,]?\d[\d.,'\s]*([eE][+-]?\d+)?")
_PLAIN_UNIT = "|bp|b|bases?|basepairs?|nt|0based|units?|none|na|text|id|name|number"
_UNIT = f"{_PLAIN_UNIT}|1based|[km]bp?|(cm|m|(centi)?morgans?)((per)?(mb|bp|base))?|per(bp|base)"
_TOTAL = re.compile(r"(?i)(grand |sub)?(totals?|sum|count|mean|average)(\s*[:=(].*| .*\d.*|)")

Row = Sequence[str]


@dataclass(frozen=True)
class Vocabulary:
    """What the columns of one kind of file may be called."""

    roles: Mapping[str, Sequence[str]]
    """For each role, patterns for its name in lower case without punctuation, best first."""
    enough: Callable[[Collection[str]], bool]
    """Whether a line that names these roles is the header."""
    data_words: Container[str] = ()
    """Cells that show that the data has begun, even if they look like a column's name."""

    def find(self, names: Row) -> dict[str, int]:
        keys = [name_key(name) for name in names]
        found: dict[str, int] = {}
        for role, patterns in self.roles.items():
            for pattern in reversed(patterns):
                matches = [index for index, key in enumerate(keys) if re.fullmatch(pattern, key)]
                if matches:
                    found[role] = matches[0]
        return found

    def is_data(self, row: Row) -> bool:
        return any(cell in self.data_words for cell in row)


def name_key(name: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


def filled(row: Row) -> Row:
    """Without its last cells, if they are empty."""
    return row[: next((count for count in range(len(row), 0, -1) if row[count - 1]), 0)]


def find_separator(lines: Sequence[str]) -> str:
    """The mark that cuts most lines into the same number of cells."""
    lines = [_THOUSANDS.sub("0", _QUOTED.sub("x", line)) for line in lines]

    def agreement(counts: Sequence[int]) -> int:
        return max(Counter(count for count in counts if count).values(), default=0)

    scores = {
        mark: max(
            agreement([line.count(mark) for line in lines]),
            agreement([line.rstrip(mark).count(mark) for line in lines]),
        )
        for mark in "\t;,|"
        if 2 * sum(mark in line for line in lines) > len(lines) or (mark in lines[-1] and len(lines) == 2)
    }
    best = max(scores, key=scores.__getitem__, default=SPACES)
    if best == "\t" and agreement([len(line.split()) - 1 for line in lines if "\t" in line]) > scores[best]:
        return SPACES
    return best


def find_header(candidates: Mapping[int, Row], width: int, vocabulary: Vocabulary) -> tuple[int, Row]:
    """Of these numbered lines, the one that names the most roles. Or -1, and no names."""
    best, best_score = -1, (0, False)
    for number, cells in candidates.items():
        roles = vocabulary.find(cells)
        is_data = 2 * sum(cell[:1].isdigit() for cell in cells) >= len(cells) or (
            len(roles) == 1 and any(re.fullmatch(r"(rs)?[\d.]+|.+:\d+.*", cell) for cell in cells)
        )
        score = (len(roles), len(cells) == width)
        if score > best_score and vocabulary.enough(roles) and not is_data:
            best, best_score = number, score
    return best, candidates.get(best, [])


def count_titles(rows: Sequence[Row], vocabulary: Vocabulary) -> int:
    """The first rows of a table with no header that are words, and of another shape than the rest."""
    last = filled(rows[-1])
    numeric = [column for column, cell in enumerate(last) if _NUMBER.fullmatch(cell)]

    def is_title(row: Row, below: Sequence[Row]) -> bool:
        words = " ".join(row).split()
        is_prose = 2 * sum(word.strip(":,()").isalpha() for word in words) >= len(words) > 0
        if not is_prose or vocabulary.is_data(row) or len(row) == len(last) > 1:
            return False
        if not numeric:
            return len(words) > 1 and words[0].rstrip(":,").isalpha()
        is_broken_row = len(row) > 1 and any(row[0] == other[0] for other in below)
        return not is_broken_row and not all(at < len(row) and _NUMBER.fullmatch(row[at]) for at in numeric)

    titles = (is_title(filled(row), rows[at + 1 :]) for at, row in enumerate(rows[:-1]))
    return len(list(takewhile(bool, titles)))


def with_units(header: Row, row: Row, vocabulary: Vocabulary) -> Row | None:
    """If the row below the header gives its units, the header with those that could change a meaning."""
    if vocabulary.is_data(row) or not all(re.fullmatch(_UNIT, name_key(cell)) for cell in row):
        return None
    named = list(header)
    for column, (name, cell) in enumerate(zip(header, row, strict=False)):
        unit = name_key(cell)
        if not re.fullmatch(_PLAIN_UNIT, unit) and not re.search(f"(?<!c){unit}$", name_key(name)):
            named[column] = f"{name} ({cell})"
    return named


def is_total(row: Row, vocabulary: Vocabulary) -> bool:
    return bool(_TOTAL.fullmatch(next(filter(None, row), ""))) and not vocabulary.is_data(row)


def has_row_names(header: Row, rows: Sequence[Row], in_quotes: bool) -> bool:
    """R writes a row's number before it, and no name for that column."""
    numbered = all(
        row[0].isdecimal() if in_quotes else row[0] == str(number) for number, row in enumerate(rows, 1)
    )
    return numbered and all(len(filled(row)) == len(header) + 1 for row in rows)
