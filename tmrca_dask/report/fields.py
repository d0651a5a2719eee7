"""How a stored table's columns read: their headings, units and intervals, and their cells as text."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from tmrca_dask.analyses.section import SPELLINGS, Columns, Flags, rounded
from tmrca_dask.core.storage import redact

_END = re.compile(r"(.+)_low(_generations|_years)?")
_UNIT = re.compile(r"_(generations|years)$")
QUOTABLE, UNSOUND = "Can be quoted", "Do not quote"


@dataclass(frozen=True)
class FieldCells:
    """One column. Each distinct cell is written once, which makes it small, and quick to filter."""

    kind: Literal["text", "real", "whole"]
    codes: np.ndarray
    """Indices into `levels`, or the whole numbers themselves. NaN where empty."""
    levels: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> "FieldCells":
        if values.dtype.kind not in "iuf":
            index, distinct = pd.factorize(np.where(values == "", np.array(None), values))
            codes = np.where(index < 0, np.nan, index)
            texts = [redact(text) if "://" in text else text for text in distinct]
            return cls("text", codes, np.array(texts, object))
        numbers = np.where(np.isfinite(values), values, np.nan)
        # Positions and counts arrive as floats where some are empty, and must not be rounded.
        if np.array_equal(numbers, np.round(numbers), equal_nan=True):
            return cls("whole", numbers, np.array([], object))
        known = ~np.isnan(numbers)
        distinct, numbers[known] = np.unique(three_figures(numbers[known]), return_inverse=True)
        return cls("real", numbers, np.array([rounded(value) for value in distinct.tolist()], object))

    @property
    def empty(self) -> bool:
        return bool(np.isnan(self.codes).all())

    def text(self, row: int) -> str:
        if np.isnan(code := self.codes[row]):
            return ""
        return f"{int(code):,}" if self.kind == "whole" else self.levels[int(code)]

    def longest_word(self) -> int:
        if self.kind == "whole":
            return len(f"{np.nanmax(abs(self.codes), initial=0):,.0f}")
        return max(map(len, " ".join(self.levels).split()), default=0)

    def of_rows(self, rows: np.ndarray) -> "FieldCells":
        """With only the levels that they use."""
        codes = self.codes[rows]
        if self.kind == "whole":
            return FieldCells(self.kind, codes, self.levels)
        known = ~np.isnan(codes)
        used = np.bincount(codes[known].astype(int), minlength=self.levels.size) > 0
        codes[known] = (np.cumsum(used) - 1)[codes[known].astype(int)]
        return FieldCells(self.kind, codes, self.levels[used])


def three_figures(values: np.ndarray) -> np.ndarray:
    power = np.floor(np.log10(abs(values), out=np.zeros(values.shape), where=values != 0))
    scale = 10.0 ** np.clip(2 - power, -300, 300)
    return np.round(values * scale) / scale


@dataclass(frozen=True)
class Field:
    """What stands under one heading: a value, an interval, or both. Each names a column."""

    heading: str
    value: str = ""
    low: str = ""
    high: str = ""
    meaning: str = ""

    @property
    def columns(self) -> list[str]:
        return [name for name in (self.value, self.low, self.high) if name]

    def text(self, cells: Mapping[str, FieldCells], row: int) -> str:
        value = cells[self.value].text(row) if self.value else ""
        if not self.low or not (low := cells[self.low].text(row)):
            return value
        interval = f"{low} to {cells[self.high].text(row)}"
        return f"{value} ({interval})" if value else interval


def in_unit(name: str, present: Mapping[str, Any]) -> str:
    """The twin in years where that is stored, since its interval may allow for the generation time too."""
    years = re.sub("_generations$", "_years", name)
    return years if years in present else name


def in_years(columns: Columns, generation_years: float | None) -> Columns:
    """With each time once, and in years if the job has a generation time."""
    found = {}
    for name, values in columns.items():
        if not (generation_years and name.endswith("_generations")):
            found[name] = values
        elif (years := name.removesuffix("generations") + "years") not in columns:
            found[years] = values * generation_years
    return found


def with_unit(heading: str, name: str) -> str:
    unit = _UNIT.search(name)
    return f"{heading} ({unit[1]})" if unit else heading


def every_field(meanings: Mapping[str, str], headings: Mapping[str, str]) -> list[Field]:
    """One for each column of `meanings`, but that an interval joins its estimate."""
    intervals = {found[0]: found[1:] for name in meanings if (found := _interval(name, meanings))}
    estimates = {low: value for value, (low, _) in intervals.items()}
    joined = {name for value, pair in intervals.items() for name in pair[value not in meanings :]}
    fields = []
    for name in (name for name in meanings if name not in joined):
        stem = estimates.get(name, name)
        heading = with_unit(headings.get(name) or _spelled(_UNIT.sub("", stem)), name)
        low, high = intervals.get(stem, ("", ""))
        fields.append(Field(heading, name * (stem == name), low, high, meanings[name]))
    return fields


def _spelled(name: str) -> str:
    first, *others = [name] if name in SPELLINGS else name.split("_")
    return " ".join([SPELLINGS.get(first, first.capitalize()), *(SPELLINGS.get(it, it) for it in others)])


def listed_fields(meanings: Mapping[str, str], headings: Mapping[str, str]) -> list[Field]:
    """A heading for the low end of an interval stands over the whole interval."""
    return [
        Field(heading, "", *interval[1:])
        if (interval := _interval(name, meanings))
        else Field(with_unit(heading, name), name, meaning=meanings[name])
        for name, heading in headings.items()
        if name in meanings
    ]


def _interval(name: str, names: Mapping[str, str]) -> tuple[str, str, str] | None:
    """The estimate and both ends, if `name` is a low end."""
    if (end := _END.fullmatch(name)) and (high := end.expand(r"\1_high\2")) in names:
        return end.expand(r"\1\2"), name, high
    return None


def verdicts(columns: Columns, flags: Flags) -> Columns:
    """Whether each row may be quoted, and one remark that has that, its flags, and why it has no result."""
    size = columns["flags"].size
    status, reason = (
        columns.get(name, np.full(size, usual, object))
        for name, usual in (("status", "done"), ("reason", ""))
    )

    def judge(raised: str, state: str, why: str) -> tuple[str, str]:
        if state != "done":
            return state.capitalize(), f"{state.capitalize()}: {why.replace('`', '')}"
        if flags.allow(raised):
            return QUOTABLE, raised.replace(",", ", ")
        words = sorted(raised.split(","), key=flags.allow)
        return UNSOUND, f"{UNSOUND}: {', '.join(words)}"

    rows = list(zip(columns["flags"], status, reason, strict=True))
    judged = {row: judge(*row) for row in set(rows)}
    verdict, remark = np.array([judged[row] for row in rows], object).reshape(size, 2).T
    return {"_verdict": verdict, "_remark": remark}
