"""The figures of ages. Each method fills one figure."""

from collections.abc import Callable, Iterable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from tmrca_dask.analyses import drawing
from tmrca_dask.analyses.allele_age.evidence import log_density
from tmrca_dask.analyses.allele_age.lookup import RowArrays, dated_rows
from tmrca_dask.analyses.allele_age.overview import Overview, full_name
from tmrca_dask.analyses.drawing import BLUE, GREY, INK, PALE, PALETTE, label
from tmrca_dask.analyses.section import Panel, time_of
from tmrca_dask.core.errors import InputError

_MOST_POINTS = 40_000
_MOST_VIOLINS = 60
_YOUNGEST_VIOLINS = 30
_FEATURED_ROWS = 4
_NAMED_POINTS = 26
_UNSOUND_NAME = "Do not quote"


class AgeCharts:
    """Of a long table it draws the youngest rows and an even sample. `rows` here count within those."""

    def __init__(self, overview: Overview) -> None:
        self.stored, self.unit, self.flags = overview.stored, overview.unit, overview.flags
        done = overview.done
        youngest = done[np.lexsort((overview.generations[done], ~overview.sound[done]))[:_YOUNGEST_VIOLINS]]
        self.stored_rows = np.union1d(done[:: -(-done.size // _MOST_POINTS)], youngest)
        self.ages = ages = self.stored.columns("ages", rows=self.stored_rows)
        self.sound = overview.sound[self.stored_rows]
        self.every = self.shown = np.arange(self.stored_rows.size)
        self.variants = list(dict.fromkeys(ages["variant"]))
        self.populations = list(dict.fromkeys(ages["population"]))
        self.few_variants = len(self.variants) <= len(PALETTE)
        if done.size > _MOST_VIOLINS or not self.few_variants:
            self.shown = np.searchsorted(self.stored_rows, youngest)
        self.with_clocks = np.flatnonzero(
            ages["mutation_clock_generations"] * ages["recombination_clock_generations"] > 0
        )

    def featured(self, variant: str | None = None, population: str | None = None) -> np.ndarray:
        """Sound rows of `ages` with chains and the most carriers, of different variants if possible."""
        chosen = variant or population
        rows = (
            dated_rows(self.stored, variant, population) if chosen else np.sort(self.stored_rows[self.shown])
        )
        ages = self.stored.columns("ages", ("variant", "carriers", "flags", "ess"), rows)
        order = np.lexsort((-ages["carriers"], ~self.flags.sound(ages["flags"]), np.isnan(ages["ess"])))
        leaders = order[np.sort(np.unique(ages["variant"][order], return_index=True)[1])]
        return np.sort(rows[list(dict.fromkeys([*leaders, *order]))[:_FEATURED_ROWS]])

    def of_rows(self, panels: Callable[[np.ndarray], Iterable[Panel | None]]) -> Callable[..., None]:
        """A figure of one kind of evidence, for the featured rows or for those that a caller names."""

        def draw(figure: Figure, variant: str | None = None, population: str | None = None) -> None:
            rows = self.featured(variant, population)
            ages = self.stored.columns("ages", ("variant", "population", "flags"), rows)
            titles = [
                full_name(name, group) + f". {_UNSOUND_NAME}" * (not self.flags.allow(flags))
                for name, group, flags in zip(*ages.values(), strict=True)
            ]
            titled = [(title, panel) for title, panel in zip(titles, panels(rows), strict=True) if panel]
            if not titled:
                raise InputError(f"{titles[0]} has no such figure.")
            drawing.draw_panels(figure, titled)

        return draw

    def name(self, row: int) -> str:
        return label(full_name(self.ages["variant"][row], self.ages["population"][row]), 40)

    def time(self, stem: str, rows: np.ndarray) -> np.ndarray:
        return np.asarray(time_of(self.ages, stem, self.unit))[rows]

    def posteriors(self, figure: Figure) -> None:
        rows = self.shown
        # Lanes tell variants apart by colour, which an unsound row does not have.
        by_population = (
            self.few_variants
            and 1 < len(self.populations) < rows.size
            and len(self.variants) > 1
            and self.sound[rows].all()
        )
        if by_population:
            lanes = np.array([self.populations.index(name) for name in self.ages["population"][rows]])
            rows, sizes = rows[np.argsort(lanes, kind="stable")], np.bincount(lanes)
            names = [label(self.populations[lane]) for lane in np.flatnonzero(sizes)]
            sizes = sizes[sizes > 0]
        elif len(self.variants) == 1 and rows.size > 1:
            rows = rows[np.lexsort((self.time("tmrca", rows), ~self.sound[rows]))]
            names = [label(name) for name in self.ages["population"][rows]]
        else:
            names = [self.name(row) for row in rows.tolist()]
        entries = self._key(rows, by_variant=by_population or len(self.variants) == 1 < rows.size)
        height = max(0.9, rows.size * float(np.interp(rows.size, (4, 12, 60), (0.42, 0.26, 0.14))))
        top = 0.1 + 0.22 * -(-len(entries) // drawing.LEGEND_COLUMNS)
        (axes,) = drawing.panels(figure, height=height, left=drawing.label_inches(names), top=top)
        quantiles = RowArrays(self.stored).quantiles(self.stored_rows[rows]) * self.unit.per_generation
        outlines = [drawing.violin(*log_density(draws), place, 0.92) for place, draws in enumerate(quantiles)]
        colours = self._colours(rows, by_variant=by_population)
        axes.add_collection(PolyCollection(outlines, facecolors=colours, alpha=0.55, linewidths=0))
        axes.hlines(
            range(rows.size), self.time("tmrca_low", rows), self.time("tmrca_high", rows), INK, lw=0.9
        )
        axes.plot(self.time("tmrca", rows), range(rows.size), "o", color=INK, markersize=3.5)
        drawing.named_rows(axes, names if not by_population else [""] * rows.size)
        if by_population:
            ends = np.cumsum(sizes) - 0.5
            axes.set_yticks(ends - sizes / 2, names)
            axes.hlines(ends[:-1], 0, 1, PALE, lw=0.8, transform=axes.get_yaxis_transform(), zorder=0)
        # An unsound row's tail would squeeze all the others.
        spans = quantiles[self.sound[rows] | ~self.sound[rows].any()]
        reach = np.append(spans[:, [1, -2]], self.time("tmrca", rows))
        drawing.log_axis(axes, "x", reach.min(), reach.max())
        axes.set_xlabel(f"Time to the carriers' common ancestor ({self.unit.name})")
        drawing.legend(figure, entries)

    def clocks(self, figure: Figure) -> None:
        rows = self.with_clocks
        x, y = self.time("recombination_clock", rows), self.time("mutation_clock", rows)
        (axes,) = drawing.panels(figure, height=2.0 if rows.size < 5 else 3.0, top=0.15)
        axes.set_position(axes.get_position().shrunk(0.6, 1))
        low, high = min(x.min(), y.min()) / 1.5, max(x.max(), y.max()) * 1.5
        (diagonal,) = axes.plot((low, high), (low, high), color=GREY, linewidth=0.8, linestyle="--")
        drawing.log_axis(axes, "x", low, high, 6)
        drawing.log_axis(axes, "y", low, high, 5)
        self._scatter(axes, rows, x, y)
        axes.set(
            xlabel=f"Recombination clock ({self.unit.name})", ylabel=f"Mutation clock ({self.unit.name})"
        )
        entries = {"The clocks agree": diagonal, **self._key(rows, by_variant=self.few_variants)}
        axes.legend(
            list(entries.values()), list(map(label, entries)), loc="upper left", bbox_to_anchor=(1.06, 1)
        )

    def frequencies(self, figure: Figure) -> None:
        (axes,) = drawing.panels(figure, height=2.8, top=0.45)
        times = self.time("tmrca", self.every)
        drawing.log_axis(axes, "y", times.min(), times.max(), 6)
        axes.set(xlim=(0, 1.02), xlabel="Frequency of the allele", ylabel=f"TMRCA ({self.unit.name})")
        self._scatter(axes, self.every, self.ages["frequency"], times)
        axes.grid(axis="y")
        drawing.legend(figure, self._key(self.every, by_variant=self.few_variants))

    def _scatter(self, axes: Axes, rows: np.ndarray, x: np.ndarray, y: np.ndarray) -> None:
        colours = self._colours(rows, by_variant=self.few_variants)
        for colour in (GREY, *PALETTE):
            if (own := colours == colour).any():
                drawing.points(axes, x[own], y[own], colour, size=6 if rows.size < 200 else 3.5)
        if len(self.variants) == 1 < rows.size <= _NAMED_POINTS:
            drawing.name_points(axes, x, y, [label(name, 12) for name in self.ages["population"][rows]])

    def _colours(self, rows: np.ndarray, *, by_variant: bool) -> np.ndarray:
        of_variant = dict(zip(self.variants, PALETTE, strict=False)) if by_variant else {}
        return np.where(
            self.sound[rows], [of_variant.get(name, BLUE) for name in self.ages["variant"][rows]], GREY
        )

    def _key(self, rows: np.ndarray, *, by_variant: bool) -> dict[str, Patch]:
        present = set(self.ages["variant"][rows[self.sound[rows]]]) if by_variant else ()
        colours = {
            name: colour for name, colour in zip(self.variants, PALETTE, strict=False) if name in present
        }
        colours |= {} if self.sound[rows].all() else {_UNSOUND_NAME: GREY}
        return {name: Patch(color=colour, alpha=0.7, linewidth=0) for name, colour in colours.items()}
