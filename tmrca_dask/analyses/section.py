"""All that the report knows of an analysis: its `plots.py` has `section(stored: Stored) -> Section`.

A stored table that the section does not declare is shown all the same, with every column. The page reads
meaning from columns' names: `X_low` and `X_high` are the interval of `X`, `*_generations` is shown in the
job's unit of time, and `contig` with `position`, or with `start` and `end`, is a place on the genome.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol

import numpy as np

if TYPE_CHECKING:
    import pyarrow.parquet as pq
    import zarr

Columns = dict[str, np.ndarray]
"""A table by column. An empty number is NaN, and empty text is ""."""

RATES = {
    "mutation_rate": "mutation rate",
    "recombination": "recombination rate",
    "generation_years": "generation time",
}
SPELLINGS = {
    "tmrca": "TMRCA",
    "ess": "ESS",
    "rhat": "R\N{NON-BREAKING HYPHEN}hat",
    "ihs": "iHS",
    "nsl": "nSL",
    "xpehh": "XP-EHH",
    "xpnsl": "XP-nSL",
    "pbs": "PBS",
    "h2_h1": "H2/H1",
    "cm_per_mb": "cM/Mb",
    "q_value": "q value",
    "non_carriers": "Non-carriers",
    "bp": "(bp)",
}
"""For headings that are made from columns' names."""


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

    @property
    def provenance(self) -> Any:
        """The record of their run."""

    def row_count(self, table: str) -> int: ...

    def columns(
        self, table: str, names: Sequence[str] | None = None, rows: np.ndarray | None = None
    ) -> Columns:
        """Those of `names` that the table has. Given rising `rows`, it reads only the stretches with them."""

    def parquet(self, table: str) -> AbstractContextManager[pq.ParquetFile]:
        """For streaming a table that may not fit in memory."""

    def arrays(self, name: str) -> zarr.Group: ...

    def readers(self) -> Sequence[Stored]:
        """The finished analyses that were made from this one's tables."""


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
class Glossary:
    title: str
    entries: Mapping[str, str]


class Layer(NamedTuple):
    """Marks of one kind. NaN in `y` breaks a line."""

    kind: Literal["points", "line", "area"]
    x: np.ndarray
    y: np.ndarray
    colour: str
    name: str = ""
    """For the legend."""
    size: float = 1.0
    """Of a line's width or a point's diameter, against the usual."""


@dataclass(frozen=True)
class Panel:
    """A small plot as data, so that a page can hold hundreds. The browser and matplotlib both draw it."""

    x_label: str
    y_label: str
    """With none, there is no y axis."""
    layers: Sequence[Layer]
    log_x: bool = False
    log_y: bool = False
    rule: float | None = None
    """The x of a vertical line."""
    band: tuple[float, float] | None = None
    """A shaded stretch of x."""
    downward: bool = False
    """Whether y counts from the top."""
    y_names: Sequence[str] = ()
    """For y = 0, 1, 2, ..., in place of numbers."""
    x_names: Sequence[tuple[float, str]] = ()
    """Places on x and their names, in place of numbers."""
    large: bool = False
    """It takes the whole width, and more height."""


@dataclass(frozen=True)
class Evidence:
    """A plot that each row of a table has."""

    title: str
    caption: str
    panels: Callable[[np.ndarray], Iterable[Panel | None]]
    """Given rising row numbers of the stored table, one for each. None for a row with nothing to draw."""


class Link(NamedTuple):
    """Leads from a row to the rows of another table that agree with it."""

    table: str
    on: Mapping[str, str]
    """Each column here, and its name there."""
    analysis: str = ""
    """The other table's, if it is not this one."""


class Flags(NamedTuple):
    """What the words in a table's `flags` column mean."""

    meanings: Mapping[str, str]
    unsound: Sequence[str] = ()
    """Those with which a row must not be quoted."""

    def allow(self, raised: str) -> bool:
        return set(self.unsound).isdisjoint(raised.split(","))

    def sound(self, column: np.ndarray) -> np.ndarray:
        allowed = {raised: self.allow(raised) for raised in set(column)}
        return np.fromiter(map(allowed.get, column), bool, column.size)


@dataclass(frozen=True)
class TableView:
    """A stored table that readers can search, filter and sort, and whose rows open."""

    table: str
    title: str
    caption: str
    headings: Mapping[str, str]
    """The columns to list. An open row shows the rest too. Those that are absent or empty are left out."""
    key: Sequence[str]
    """The columns that name a row. It leads to the rows of the analysis's tables that have them all."""
    filters: Sequence[str] = ()
    """Columns of text whose values are offered in a menu."""
    order: str = ""
    """The column to sort by at first, with `-` before it for the highest first."""
    extremes: str = ""
    """Of a table that does not fit, the page holds the lowest and highest rows by this column."""
    within: str = ""
    """It does so for each value of this column."""
    folded: bool = False
    """For supporting detail: it is listed last and closed, and the page holds fewer of its rows."""
    flags: Flags | None = None
    links: Sequence[Link] = ()
    evidence: Sequence[Evidence] = ()
    derived: Callable[[np.ndarray], Columns] | None = None
    """Further columns, given rising row numbers."""
    meanings: Mapping[str, str] = field(default_factory=dict)
    """Of those further columns."""


@dataclass(frozen=True)
class ContigTrack:
    """A stored table's values along each contig, to zoom. Any open row with a place shows its stretch."""

    table: str
    title: str
    caption: str
    value: str
    heading: str
    within: str
    """The column, such as `population`, that tells one track from another."""
    log: bool = False
    marks: str = ""
    """A table with a `TableView`, whose rows are marked at their own `value`."""


Block = Chart | TableView | ContigTrack | Glossary


@dataclass(frozen=True)
class Section:
    """All of its text is plain, and is escaped by the page."""

    title: str
    findings: Sequence[str]
    """A few plain sentences with numbers and units, with which the page opens."""
    blocks: Sequence[Block]
    methods: str
    """A paragraph for a paper, with this run's settings."""
    references: Sequence[str]

    @property
    def views(self) -> dict[str, TableView]:
        return {block.table: block for block in self.blocks if isinstance(block, TableView)}

    def flags(self, table: str) -> Flags | None:
        """A table that is not declared shares those of the first that is."""
        view = self.views.get(table) or next(iter(self.views.values()), None)
        return view.flags if view else None


def rounded(value: float) -> str:
    """To three figures, as no estimate here deserves more. Empty for NaN."""
    if value != value:
        return ""
    near = float(f"{value:.3g}")
    return f"{near:#.3g}" if 0 < abs(near) < 100 else f"{near:,.0f}"


def span(values: np.ndarray, *, whole: bool = False) -> str:
    """From the least to the greatest, or one number if they round alike."""
    written = "{:,.0f}".format if whole else rounded
    return " to ".join(dict.fromkeys(map(written, (values.min(), values.max())))) if values.size else ""


class TimeUnit(NamedTuple):
    name: str
    per_generation: float


def time_unit(job: Mapping[str, Any]) -> TimeUnit:
    years = job.get("generation_years")
    return TimeUnit("years", years) if years else TimeUnit("generations", 1.0)


def time_of(columns: Mapping[str, Any], stem: str, unit: TimeUnit) -> Any:
    """From `STEM_years` where that is stored, since its interval may allow for the generation time too."""
    name = f"{stem}_{unit.name}"
    return columns[name] if name in columns else columns[f"{stem}_generations"] * unit.per_generation


def estimate(row: Mapping[str, Any], stem: str, unit: TimeUnit) -> str:
    """A time with its unit and interval, for a sentence."""
    value, low, high = (rounded(time_of(row, stem + end, unit)) for end in ("", "_low", "_high"))
    return f"{value} {unit.name}" + f" (95% interval {low} to {high})" * bool(low)


def has_table(stored: Stored, table: str) -> bool:
    """Whether it is stored, and has rows. Earlier versions stored fewer."""
    return f"{table}.parquet" in stored.provenance.files and stored.row_count(table) > 0


def one_row(stored: Stored, table: str, row: int) -> dict[str, Any]:
    return {name: values[0] for name, values in stored.columns(table, rows=np.array([row])).items()}


def select(columns: Columns, rows: np.ndarray) -> Columns:
    return {name: values[rows] for name, values in columns.items()}


def scientific(rate: float) -> str:
    """As a paper writes it."""
    digits, _, power = f"{rate:e}".partition("e")
    raised = str(int(power)).translate(str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹"))
    return f"{float(digits):g} \N{MULTIPLICATION SIGN} 10{raised}"


def rates_sentence(job: Mapping[str, Any], used: Collection[str] = ()) -> str:
    """`used` has the keys of `uncertainty` that the analysis's intervals allow for."""
    years = f", and {job['generation_years']:g} years a generation" if "generation_years" in job else ""
    doubts = [
        f"{factor:g} for the {RATES[name]}"
        for name, factor in job.get("uncertainty", {}).items()
        if factor and factor > 1 and name in used and (name != "generation_years" or years)
    ]
    allowed = f" Intervals allow for errors of up to a factor of {', and '.join(doubts)}." * bool(doubts)
    return f"We assumed {scientific(job['mutation_rate'])} mutations per base per generation{years}.{allowed}"


def mask_sentence(job: Mapping[str, Any]) -> str:
    return " Bases that a mask marked as not callable were left out." if job.get("mask") else ""
