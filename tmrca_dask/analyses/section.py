"""All that the report knows of an analysis: its `plots.py` has `section(stored: Stored) -> Section`."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np

if TYPE_CHECKING:
    import zarr

Columns = dict[str, np.ndarray]
"""A table by column. An empty number is NaN, and empty text is ""."""


class Stored(Protocol):
    """One analysis's finished results."""

    @property
    def name(self) -> str: ...

    @property
    def job(self) -> Mapping[str, Any]:
        """The job that made them, with its defaults filled in."""

    @property
    def params(self) -> Any:
        """This analysis's own `Params`, from that job."""

    def row_count(self, table: str) -> int: ...

    def columns(
        self, table: str, names: Sequence[str] | None = None, rows: np.ndarray | None = None
    ) -> Columns:
        """Those of `names` that the table has. Given rising `rows`, it reads only the stretches with them."""

    def arrays(self, name: str) -> zarr.Group: ...

    def readers(self) -> Sequence[Stored]:
        """The finished analyses that were made from this one's tables."""


class Fact(NamedTuple):
    """A headline number."""

    value: str
    meaning: str


@dataclass(frozen=True)
class Chart:
    name: str
    """For its file, and for asking for it in Python."""
    title: str
    caption: str
    draw: Callable[..., None]
    """Reads what it needs and fills an empty figure, so that a fault costs this chart alone. Python callers
    may add keywords that choose what it shows."""


@dataclass(frozen=True)
class Listing:
    """A table that readers can sort and search. The page cuts one that is too long, and says so."""

    title: str
    caption: str
    columns: Columns
    """By heading. Those with no value are left out."""
    page_rows: int = 12


@dataclass(frozen=True)
class Glossary:
    title: str
    entries: Mapping[str, str]


Block = Chart | Listing | Glossary


@dataclass(frozen=True)
class Section:
    """All of its text is plain, and is escaped by the page."""

    title: str
    facts: Sequence[Fact]
    blocks: Sequence[Block]
    methods: str
    """A paragraph for a paper, with this run's settings."""
    references: Sequence[str]


def rounded(value: float) -> str:
    """To three figures, as no estimate here deserves more. Empty for NaN."""
    if value != value:
        return ""
    near = float(f"{value:.3g}")
    return f"{near:#.3g}" if 0 < abs(near) < 100 else f"{near:,.0f}"


def span(values: np.ndarray) -> str:
    """From the least to the greatest, or one number if they round alike."""
    return " to ".join(dict.fromkeys(map(rounded, (values.min(), values.max())))) if values.size else ""


class TimeUnit(NamedTuple):
    name: str
    per_generation: float


def time_unit(job: Mapping[str, Any]) -> TimeUnit:
    years = job.get("generation_years")
    return TimeUnit("years", years) if years else TimeUnit("generations", 1.0)


def select(columns: Columns, rows: np.ndarray) -> Columns:
    return {name: values[rows] for name, values in columns.items()}


def scientific(rate: float) -> str:
    """As a paper writes it."""
    digits, _, power = f"{rate:e}".partition("e")
    raised = str(int(power)).translate(str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"))
    return f"{float(digits):g} \N{MULTIPLICATION SIGN} 10{raised}"


def rates_sentence(job: Mapping[str, Any]) -> str:
    years = f", and {job['generation_years']:g} years a generation" if "generation_years" in job else ""
    return f"We assumed {scientific(job['mutation_rate'])} mutations per base per generation{years}."


def mask_sentence(job: Mapping[str, Any]) -> str:
    return " Bases that a mask marked as not callable were left out." if job.get("mask") else ""
