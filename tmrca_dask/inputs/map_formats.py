"""The layouts of genetic map files, each reduced to positions and the Morgans between them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tmrca_dask.core.errors import InputError
from tmrca_dask.core.messages import listed, problem
from tmrca_dask.inputs.cells import matches
from tmrca_dask.inputs.columns import CONTIG_NAMES, Vocabulary, name_key
from tmrca_dask.inputs.rates import CM_PER_MB, MAX_RATE
from tmrca_dask.inputs.table import TextTable

Format = Literal[
    "hapmap", "impute", "eagle", "shapeit4", "plink", "decode2010", "decode2019", "pyrho", "startmrca",
    "interpolated", "bedgraph",
]  # fmt: skip
Unit = Literal["cM", "M", "cM/Mb", "per_base"]
XMap = Literal["female", "sex_averaged"]

MIN_MAP_RATE = 0.05 * CM_PER_MB
"""Morgans taken for centimorgans make most species' maps fall below this."""

_MORGANS = {"cM": 0.01, "M": 1.0, "cM/Mb": CM_PER_MB, "per_base": 1.0}
_BIN_BP = 10_000
_WHOLE = r"\d+(\.0+)?|[\d.]+[eE]\+\d+|[1-9]\d{0,2}([,.' \x{a0}\x{202f}]\d{3})+"
_BP = "(bp)?(b3[678]|hg1[89]|hg38|grch3[78])?"
_DISTANCE = "(genetic|gen|g|cumulative|cum)?(map|pos|position|dist|distance)"
_RATE = "(combined|mean|r|re|rec|recom|recomb|recombination)?rate"

VOCABULARY = Vocabulary(
    {
        "contig": [CONTIG_NAMES],
        "position": [f"(p|phys|physical|bp)?(pos|position){_BP}|bp|basepairs?(position)?"],
        "start": [f"(chrom|bin|window)?(start|begin|left)(pos|position)?{_BP}"],
        "end": [f"(chrom|bin|window)?(end|stop|right)(pos|position)?{_BP}"],
        "cumulative": [
            f"((sex)?(avg|averaged?))?({_DISTANCE}|cumulative|cum)?(cm|centimorgans?)(pos|position)?",
            f"({_DISTANCE})?morgans?|(genetic)?mapm",
            "(genetic|gen|g)(map|pos|position|dist|distance)|map",
        ],
        "rate": [".*cm(per)?mb", f"{_RATE}(per(bp|base))?|r"],
        "relative": ["stdrate"],
        "sequenced": ["seqbin"],
        "id": ["id|rs|rsid|snp|snpid|marker|name"],
    },
    enough=lambda roles: len(roles) >= 2,
)

_COLUMNS: Mapping[str, tuple[str, ...]] = {
    "hapmap": ("contig", "position", "rate", "cumulative"),
    "impute": ("position", "rate", "cumulative"),
    "eagle": ("contig", "position", "rate", "cumulative"),
    "shapeit4": ("position", "contig", "cumulative"),
    "plink": ("contig", "id", "cumulative", "position"),
    "decode2010": ("contig", "position", "sequenced", "relative"),
    "decode2019": ("contig", "start", "end", "rate", "cumulative"),
    "pyrho": ("start", "end", "rate"),
    "startmrca": ("contig", "position", "rate"),
    "interpolated": ("contig", "position", "cumulative"),
    "bedgraph": ("contig", "start", "end", "rate"),
}


@dataclass(frozen=True)
class MapOptions:
    """What a job may say to settle what a map's file can't."""

    format: Format | None = None
    unit: Unit | None = None
    mean_rate: float | None = None
    contig: str | None = None
    build: str | None = None
    x_map: XMap | None = None


class MapColumns(NamedTuple):
    format: str
    columns: Mapping[str, int]
    unit: Unit | None
    """Of the cumulative column if there is one, else of the rate. None for a relative rate."""
    first_row: int = 0


class MapSteps(NamedTuple):
    """A stretch of map."""

    positions: NDArray[np.int64]
    """Strictly rising."""
    morgans: NDArray[np.float64]
    """Between each position and the next. NaN where the map says nothing."""

    @property
    def mean_rate(self) -> float:
        known = ~np.isnan(self.morgans)
        return float(self.morgans[known].sum() / max(np.diff(self.positions)[known].sum(), 1))


def find_columns(table: TextTable, options: MapOptions) -> MapColumns:
    first_row = 0
    if _is_complete(table.roles):
        columns = dict(table.roles)
        name = _name_of(columns, table)
    elif options.format:
        name = options.format
        columns = {role: index for index, role in enumerate(_COLUMNS[name])}
        if name == "pyrho" and table.width > 3:
            columns = {role: index for index, role in enumerate(_COLUMNS["bedgraph"])}
        if table.width < len(columns):
            message = f"a {name} map has the columns {', '.join(columns)}, but this has only {table.width}."
            raise table.problem(0, f"{message} Check `recombination.format`.")
        first_row = int(not table.header and not re.search(r"(?<![\w.])\d", table.rows[0].as_py()))
    elif table.header:
        raise problem(
            table.url,
            f"the columns {listed(table.header, 10)} do not name a position in bases and a distance in cM. "
            "Call them `position` and `cM`, or give `recombination.format`.",
        )
    else:
        name, columns = _guess_columns(table)
    return MapColumns(name, columns, _find_unit(table, name, columns, options), first_row)


def is_undecided(table: TextTable, layout: MapColumns) -> bool:
    """Whether these first rows, taken for small rates, could as well begin a cumulative column."""
    return layout.format == "startmrca" and bool((np.diff(table.numbers(layout.columns["rate"])) >= 0).all())


def _is_complete(roles: Mapping[str, int]) -> bool:
    placed = "position" in roles or "start" in roles
    return placed and any(role in roles for role in ("cumulative", "rate", "relative"))


def _name_of(columns: Mapping[str, int], table: TextTable) -> str:
    order = tuple(sorted(columns, key=columns.__getitem__))
    if order == _COLUMNS["eagle"] and "combined" in name_key(table.header[columns["rate"]]):
        return "eagle"
    if "relative" in columns:
        return "decode2010"
    return next((name for name, known in _COLUMNS.items() if known == order), "table")


def _guess_columns(table: TextTable) -> tuple[str, dict[str, int]]:
    """The one format without a header that the first rows fit."""
    head = next(table.blocks(1000))

    def mostly(column: int, pattern: str) -> bool:
        return bool(matches(head.cells(column), pattern).mean() > 0.6)

    def varies(column: int) -> bool:
        return sum(before != after for before, after in pairwise(head.texts(column))) > 0.6 * (len(head) - 1)

    def is_position(column: int) -> bool:
        return mostly(column, _WHOLE) and varies(column)

    def is_range(column: int) -> bool:
        whole = matches(head.cells(column), _WHOLE) & matches(head.cells(column + 1), _WHOLE)
        if whole.mean() <= 0.6:
            return False
        try:
            starts, ends = (head.select(np.flatnonzero(whole)).positions(at) for at in (column, column + 1))
        except InputError:
            return False
        joined = len(starts) == 1 or np.mean(np.abs(starts[1:] - ends[:-1]) <= 1) > 0.3
        return bool((ends > starts).all() and joined)

    def is_small(column: int) -> bool:
        return bool(table.numbers(column).max() < 1e-3)

    name = None
    if table.width == 3:
        if is_range(0):
            name = "pyrho"
        elif is_position(1) and varies(0) and not is_position(0):
            return "interpolated", {"id": 0, "position": 1, "cumulative": 2}
        elif is_position(0):
            name = "shapeit4" if mostly(1, r"[1-9]\d?|[A-Za-z].*") and not varies(1) else "impute"
        elif is_position(1):
            name = "startmrca" if is_small(2) else "interpolated"
    elif table.width >= 4:
        if is_range(1) and not (is_position(3) and head.texts(3) in (head.texts(1), head.texts(2))):
            name = "decode2019" if table.width == 5 else "pyrho" if is_small(3) else "bedgraph"
            if name == "pyrho":
                return name, {role: index for index, role in enumerate(_COLUMNS["bedgraph"])}
        elif is_position(3) and (not is_position(1) or not mostly(3, r"\d{1,3}([.,]\d+)?")):
            name = "plink"
        elif is_position(1) and table.width == 4:
            name = "decode2010" if (np.diff(head.positions(1)) == _BIN_BP).all() else "hapmap"
    if name is None or name in ("bedgraph", "decode2010"):
        raise table.problem(
            0,
            "this map has no header that names its columns, and they fit no one format. Add a header, or "
            f"give `recombination.format`: {'perhaps ' + name if name else 'one of ' + ', '.join(_COLUMNS)}.",
        )
    return name, {role: index for index, role in enumerate(_COLUMNS[name])}


def _find_unit(table: TextTable, name: str, columns: Mapping[str, int], options: MapOptions) -> Unit | None:
    cumulative = "cumulative" in columns
    if options.unit and cumulative != (options.unit in ("cM", "M")):
        held, units = ("cumulative distances", "cM or M") if cumulative else ("rates", "cM/Mb or per_base")
        raise problem(table.url, f"this map holds {held}, so `recombination.unit` must be {units}.")
    if not cumulative and "rate" not in columns:
        if options.mean_rate is None:
            raise problem(
                table.url,
                "this map's rates are relative to the genome's mean. Give that mean as "
                "`recombination.mean_rate`, per base per generation: about 1.2e-8 in humans.",
            )
        return None
    if options.unit:
        return options.unit
    column = columns["cumulative" if cumulative else "rate"]
    title = name_key(table.header[column]) if column < len(table.header) else ""
    if cumulative:
        return "M" if re.search("(?<!centi)morgan|mapm$", title) else "cM"
    return "cM/Mb" if "cm" in title or (name == "bedgraph" and not title) else "per_base"


def read_steps(table: TextTable, layout: MapColumns, options: MapOptions) -> MapSteps:
    """The rows of one contig. Rates are integrated here, so that all later work interpolates distances."""
    columns = layout.columns
    role = next(role for role in ("cumulative", "rate", "relative") if role in columns)
    values = table.numbers(columns[role])
    if role != "cumulative" and (values < 0).any():
        raise table.problem(int(np.argmax(values < 0)), "a recombination rate cannot be negative.")
    scale = _MORGANS[layout.unit] if layout.unit else options.mean_rate or 0.0
    starts = table.positions(columns["position" if "position" in columns else "start"])
    order = np.lexsort((values, starts)) if (np.diff(starts) < 0).any() else np.arange(len(starts))
    starts, values = starts[order], values[order]
    ends = table.positions(columns["end"])[order] if "end" in columns and "start" in columns else None
    if role == "cumulative":
        _check_rising(table, order, values, layout)
        if ends is not None:
            length = (
                table.numbers(columns["rate"])[order[0]] * (ends[0] - starts[0]) if "rate" in columns else 0
            )
            before = values[0] - length * CM_PER_MB / scale if length else 0.0
            starts, values = np.append(starts[0], ends), np.append(min(before, values[0]), values)
        last = np.append(starts[1:] > starts[:-1], True)
        return MapSteps(starts[last], np.diff(values[last]) * scale)
    if role == "relative":
        starts, ends = np.maximum(starts - _BIN_BP // 2, 0), starts + _BIN_BP // 2
        if "sequenced" in columns:
            values = np.where(table.numbers(columns["sequenced"])[order] == 0, np.nan, values)
    if ends is None:
        ends = np.append(starts[1:], starts[-1])
    wrong = (ends < starts) | (ends > np.append(starts[1:], ends[-1]))
    if wrong.any():
        message = "this stretch ends before it starts, or overlaps the next. A map gives each base one rate."
        raise table.problem(int(order[np.argmax(wrong)]), message)
    edges = np.column_stack([starts, ends]).ravel()
    rates = np.column_stack([values, np.full(len(values), np.nan)]).ravel()[:-1]
    lengths = np.diff(edges)
    return MapSteps(np.append(edges[0], edges[1:][lengths > 0]), (rates * lengths * scale)[lengths > 0])


def _check_rising(
    table: TextTable, order: NDArray[np.int64], values: NDArray[np.float64], layout: MapColumns
) -> None:
    falls = np.flatnonzero(np.diff(values) < 0)
    if len(falls):
        before, after = values[falls[0] : falls[0] + 2]
        mend = "Remove the rows that are out of order, as a liftover leaves them."
        if layout.format == "interpolated" and len(falls) > len(values) / 10:
            mend = (
                "If that column holds rates, say `format: startmrca` and `unit: cM/Mb` under `recombination`."
            )
        raise table.problem(
            int(order[falls[0] + 1]),
            f"the map decreases from {before:.10g} to {after:.10g} {layout.unit} as the position rises. "
            f"{mend}",
        )


def check_rate(url: str, contig: str, rate: float, layout: MapColumns, options: MapOptions) -> None:
    """Refuses a map whose mean rate, in Morgans per base, shows that its unit is not the one assumed."""
    if rate == 0:
        raise problem(
            url,
            f"the map of contig {contig} is zero throughout, as PLINK writes it when it was given none. "
            "Use a real map, or a uniform `recombination.rate`.",
        )
    if options.mean_rate or (rate <= MAX_RATE and (options.unit or rate >= MIN_MAP_RATE)):
        return
    other = {"cM": "M", "M": "cM", "cM/Mb": "per_base", "per_base": "cM/Mb"}[layout.unit or "cM"]
    other_rate = rate * _MORGANS[other] / _MORGANS[layout.unit or "cM"]
    mends = []
    if MIN_MAP_RATE <= other_rate <= MAX_RATE:
        mends.append(f"`unit: {other}` makes it {other_rate / CM_PER_MB:.3g} cM/Mb")
    if rate < MIN_MAP_RATE:
        mends.append(f"`unit: {layout.unit}` says that it really is so low")
    mends.append("`mean_rate` scales a relative or population-scaled map to a rate that you give")
    raise problem(
        url,
        f"read as {layout.unit}, the map of contig {contig} averages {rate / CM_PER_MB:.3g} cM/Mb, which "
        f"suggests another unit. Under `recombination`, {'; '.join(mends)}.",
    )
