"""The figure of the table `history`."""

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from tmrca_dask.analyses import drawing
from tmrca_dask.analyses.drawing import GREY, PALETTE
from tmrca_dask.analyses.section import (
    Chart,
    Columns,
    Stored,
    TimeUnit,
    has_table,
    select,
    time_of,
    time_unit,
)

_MOST_FAINT = 200


def history_chart(stored: Stored, chromosomes: str) -> list[Chart]:
    if not has_table(stored, "history"):
        return []
    history = _History(stored, chromosomes)
    return [Chart("history", "Effective size through time", history.caption(), history.draw)] * bool(
        history.bold
    )


class _History:
    def __init__(self, stored: Stored, chromosomes: str) -> None:
        self.unit, self.chromosomes = time_unit(stored.job), chromosomes
        table = stored.columns("history")
        self.table = table = select(table, table["chromosomes"] == chromosomes)
        firsts = np.flatnonzero(np.diff(table["start_generations"], prepend=np.inf) < 0)
        curves = np.split(np.arange(table["group"].size), firsts[1:]) if firsts.size else []
        self.between = [rows for rows in curves if np.isfinite(table["relative_rate"][rows]).any()]
        within = [rows for rows in curves if not table["other_population"][rows[0]]]
        pooled = {table["group"][rows[0]] for rows in within if table["pairs"][rows[0]] > 1}
        # Populations lead, and stand for their own genomes.
        leading = sorted(within, key=lambda rows: table["pairs"][rows[0]] == 1)
        alone = [
            rows
            for rows in leading
            if table["pairs"][rows[0]] > 1 or table["population"][rows[0]] not in pooled
        ]
        self.bold = alone[: len(PALETTE)]
        named = {rows[0] for rows in self.bold}
        self.faint = [rows for rows in leading if rows[0] not in named]

    def caption(self) -> str:
        banded = any(np.isfinite(self.table["effective_size_low"][rows]).any() for rows in self.bold)
        return (
            f"The size that the rate of coalescence implies, on {self.chromosomes}. Structure raises it too."
            + " Bands are 95% intervals." * banded
            + " Faint lines are the other groups, such as single genomes." * bool(self.faint)
            + f" The first {_MOST_FAINT} of them are drawn." * (len(self.faint) > _MOST_FAINT)
            + " Below is the rate between two populations over the mean rate within them: near 1 while they "
            "were one, and 0 once they were apart." * bool(self.between)
        )

    def draw(self, figure: Figure) -> None:
        legend_rows = -(-len(self.bold) // drawing.LEGEND_COLUMNS)
        sizes, *below = drawing.panels(
            figure, 1 + bool(self.between), height=2.6, left=1.0, top=0.2 + 0.25 * legend_rows, gap=(0, 0.65)
        )
        entries: dict[str, Artist] = {}
        colours = {}
        for rows, colour in zip(self.bold, PALETTE, strict=False):
            own = select(self.table, rows)
            times, size = stairs(own, "effective_size", self.unit)
            (entries[own["group"][0]],) = sizes.plot(times, size, color=colour, linewidth=1.6)
            low, high = (stairs(own, f"effective_size_{end}", self.unit)[1] for end in ("low", "high"))
            sizes.fill_between(times, low, high, color=colour, alpha=0.12, linewidth=0)
            colours[own["group"][0]] = colour
        faint = [select(self.table, rows) for rows in self.faint[:_MOST_FAINT]]
        self._add_faint(
            sizes, faint, "effective_size", [colours.get(own["population"][0], GREY) for own in faint]
        )
        shown = select(self.table, np.concatenate(self.bold))
        drawing.log_axis(
            sizes, "y", shown["effective_size"].min() / 1.5, shown["effective_size"].max() * 1.5, 7
        )
        sizes.set_ylabel("Effective size")
        drawing.legend(figure, entries)
        if below:
            self._draw_between(below[0])
        for axes in (sizes, *below):
            drawing.log_axis(
                axes, "x", time_of(shown, "start", self.unit).min(), time_of(shown, "end", self.unit).max()
            )
            axes.set_xlabel(f"{self.unit.name.capitalize()} ago")
            axes.grid(axis="y")

    def _draw_between(self, axes: Axes) -> None:
        curves = [select(self.table, rows) for rows in self.between]
        lines: list[Line2D] = []
        for own, colour in zip(curves, PALETTE[::-1], strict=False):
            lines += axes.plot(*stairs(own, "relative_rate", self.unit), color=colour, linewidth=1.6)
        self._add_faint(axes, curves[len(lines) :][:_MOST_FAINT], "relative_rate", [GREY])
        axes.legend(
            lines,
            [drawing.label(own["group"][0]) for own in curves[: len(lines)]],
            loc="lower right",
            ncols=2,
        )
        axes.set(ylim=(0, 1.5), ylabel="Relative rate between")
        drawing.linear_axis(axes, "y", 4)

    def _add_faint(self, axes: Axes, curves: list[Columns], column: str, colours: list[str]) -> None:
        lines = [np.column_stack(stairs(own, column, self.unit)) for own in curves]
        alpha = float(np.interp(len(lines), (5, 100), (0.35, 0.1)))
        axes.add_collection(
            LineCollection(lines, colors=colours or None, linewidths=0.7, alpha=alpha, zorder=1)
        )


def stairs(spans: Columns, column: str, unit: TimeUnit) -> tuple[np.ndarray, np.ndarray]:
    times = np.column_stack([time_of(spans, end, unit) for end in ("start", "end")])
    return times.ravel(), spans[column].repeat(2)
