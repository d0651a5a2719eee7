"""The figures of ages. Each method fills one figure."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch

from tmrca_dask.analyses import drawing
from tmrca_dask.analyses.allele_age.flags import UNSOUND
from tmrca_dask.analyses.allele_age.lookup import RowArrays, dated_rows
from tmrca_dask.analyses.drawing import BLUE, GREY, INK, PALE, PALETTE, RED, label
from tmrca_dask.analyses.section import Columns, Stored, time_unit
from tmrca_dask.inputs.samples import ALL

_MOST_VIOLINS = 100
_YOUNGEST_VIOLINS = 30
_FEATURED_ROWS = 4
_MOST_TRACTS = 200
_TRACED_REPLICATES = 5
_NAMED_POINTS = 26
_UNSOUND_NAME = "Unsound: do not quote"


def is_sound(ages: Columns) -> np.ndarray:
    unsound = {flags: not set(UNSOUND).isdisjoint(flags.split(",")) for flags in set(ages["flags"])}
    return (ages["status"] == "done") & ~np.array([unsound[flags] for flags in ages["flags"]], bool)


class AgeCharts:
    def __init__(self, stored: Stored, ages: Columns) -> None:
        self.stored, self.ages, self.arrays = stored, ages, RowArrays(stored)
        self.unit = time_unit(stored.job)
        self.sound = is_sound(ages)
        self.done = done = np.flatnonzero(ages["status"] == "done")
        self.variants = list(dict.fromkeys(ages["variant"][done]))
        self.populations = list(dict.fromkeys(ages["population"][done]))
        self.shown = done
        if done.size > _MOST_VIOLINS or not self.few_variants:
            youngest = np.lexsort((ages["tmrca_generations"][done], ~self.sound[done]))
            self.shown = done[youngest[:_YOUNGEST_VIOLINS]]
        self.with_clocks = np.flatnonzero(
            np.isfinite(ages["mutation_clock_generations"] * ages["recombination_clock_generations"])
        )

    @property
    def few_variants(self) -> bool:
        return len(self.variants) <= len(PALETTE)

    def featured(self, variant: str | None = None, population: str | None = None) -> np.ndarray:
        """Sound rows with the most carriers, of different variants as far as possible."""
        rows = dated_rows(self.stored, variant, population) if variant or population else self.shown
        rows = rows[np.lexsort((-self.ages["carriers"][rows], ~self.sound[rows]))]
        leaders = np.sort(np.unique(self.ages["variant"][rows], return_index=True)[1])
        return np.sort(list(dict.fromkeys([*rows[leaders], *rows]))[:_FEATURED_ROWS])

    def full_name(self, row: int) -> str:
        variant, population = self.ages["variant"][row], self.ages["population"][row]
        return variant if population == ALL else f"{variant} in {population}"

    def name(self, row: int) -> str:
        return label(self.full_name(row), 40)

    def time(self, column: str, rows: np.ndarray) -> np.ndarray:
        return self.ages[f"{column}_generations"][rows] * self.unit.per_generation

    def posteriors(self, figure: Figure) -> None:
        rows = self.shown
        by_population = self.few_variants and len(self.populations) > 1 and len(self.variants) > 1
        if by_population:
            lanes = np.array([self.populations.index(name) for name in self.ages["population"][rows]])
            rows, sizes = rows[np.argsort(lanes, kind="stable")], np.bincount(lanes)
            names = [label(self.populations[lane]) for lane in np.flatnonzero(sizes)]
            sizes = sizes[sizes > 0]
        elif len(self.variants) == 1 and rows.size > 1:
            names = [label(name) for name in self.ages["population"][rows]]
        else:
            names = [self.name(row) for row in rows.tolist()]
        entries = self._key(rows, by_variant=by_population)
        height = max(0.9, rows.size * float(np.interp(rows.size, (4, 12, 60), (0.42, 0.26, 0.14))))
        top = 0.1 + 0.22 * -(-len(entries) // drawing.LEGEND_COLUMNS)
        (axes,) = drawing.panels(figure, height=height, left=drawing.label_inches(names), top=top)
        quantiles = self.arrays.quantiles(rows) * self.unit.per_generation
        outlines = [
            drawing.violin(*_log_density(draws), place, 0.92) for place, draws in enumerate(quantiles)
        ]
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

    def haplotypes(self, figure: Figure, variant: str | None = None, population: str | None = None) -> None:
        rows = self.featured(variant, population)
        panels = drawing.panels(
            figure, rows.size, across=2, height=2.6 if rows.size == 1 else 2.1, left=0.7, top=0.5
        )
        for axes, row in zip(panels, rows, strict=True):
            self._draw_tracts(axes, row)
        key = {
            "Tract": Patch(color=BLUE, alpha=0.55, linewidth=0),
            "Runs on beyond the window": Line2D([], [], color=INK, marker=">", markersize=3, linestyle=""),
            "Mutation": Line2D([], [], color=RED, marker="o", markersize=3.5, linestyle=""),
        }
        drawing.legend(figure, key)

    def _draw_tracts(self, axes: Axes, row: int) -> None:
        tracts, mutations = self.arrays.tracts(row)
        site = self.ages["position"][row]
        left, right = ((tracts[f"{side}_position"] - site) / 1e3 for side in ("left", "right"))
        order = np.argsort(left - right, kind="stable")[:: -(-left.size // _MOST_TRACTS)]
        places = np.full(left.size, np.nan)
        places[order] = np.arange(1, order.size + 1)
        axes.add_collection(
            drawing.boxes(left[order], right[order], places[order] - 0.42, places[order] + 0.42, BLUE, 0.55)
        )
        for side, ends, marker in (("left", left, "<"), ("right", right, ">")):
            runs_on = tracts[f"{side}_censored"] > 0.5
            axes.plot(ends[runs_on], places[runs_on], marker, color=INK, markersize=2.2, markeredgewidth=0)
        likely = np.flatnonzero(mutations["mutation_probability"] > 0.5)
        drawing.points(
            axes,
            (mutations["mutation_position"][likely] - site) / 1e3,
            places[mutations["mutation_tract"][likely]],
            RED,
            size=3,
        )
        axes.axvline(0, color=INK, linewidth=0.8)
        axes.set(
            title=self.name(row), xlabel="Distance from the selected site (kb)", ylabel="Carrier haplotypes"
        )
        axes.set_ylim(order.size + 1, 0)
        drawing.linear_axis(axes, "x", 6)
        drawing.linear_axis(axes, "y", 3, whole=True)

    def traces(self, figure: Figure, variant: str | None = None, population: str | None = None) -> None:
        rows = self.featured(variant, population)
        for axes, row in zip(drawing.panels(figure, rows.size, across=2, height=1.3), rows, strict=True):
            start = 0
            for chains in self.arrays.chains(row)[:_TRACED_REPLICATES]:
                if start:
                    axes.axvline(start - 0.5, color=GREY, linewidth=0.6)
                steps = np.arange(start, start := start + chains.shape[1])
                lines = [np.column_stack([steps, chain * self.unit.per_generation]) for chain in chains]
                axes.add_collection(LineCollection(lines, colors=PALETTE, linewidths=0.7, alpha=0.8))
            axes.autoscale_view()
            diagnostics = f"ESS {self.ages['ess'][row]:,.0f}, R-hat {self.ages['rhat'][row]:.3f}"
            axes.set(
                title=f"{self.name(row)}: {diagnostics}", xlim=(0, start), ylabel=self.unit.name.capitalize()
            )
            axes.set_xlabel(
                "Draw" if self.stored.params.replicates == 1 else "Draw, one replicate after another"
            )
            drawing.linear_axis(axes, "x", 5)
            drawing.linear_axis(axes, "y", 3)

    def clocks(self, figure: Figure) -> None:
        rows = self.with_clocks
        x, y = self.time("recombination_clock", rows), self.time("mutation_clock", rows)
        (axes,) = drawing.panels(figure, height=2.0 if rows.size < 5 else 3.0, top=0.15)
        axes.set_position(axes.get_position().shrunk(0.6, 1))
        low, high = min(x.min(), y.min()) / 1.5, max(x.max(), y.max()) * 1.5
        (diagonal,) = axes.plot((low, high), (low, high), color=GREY, linewidth=0.8, linestyle="--")
        self._scatter(axes, rows, x, y)
        drawing.log_axis(axes, "x", low, high, 6)
        drawing.log_axis(axes, "y", low, high, 5)
        axes.set(
            xlabel=f"Recombination clock ({self.unit.name})", ylabel=f"Mutation clock ({self.unit.name})"
        )
        entries = {"The clocks agree": diagonal, **self._key(rows, by_variant=self.few_variants)}
        axes.legend(
            list(entries.values()), list(map(label, entries)), loc="upper left", bbox_to_anchor=(1.06, 1)
        )

    def frequencies(self, figure: Figure) -> None:
        (axes,) = drawing.panels(figure, height=2.8, top=0.45)
        times = self.time("tmrca", self.done)
        self._scatter(axes, self.done, self.ages["frequency"][self.done], times)
        drawing.log_axis(axes, "y", times.min(), times.max(), 6)
        axes.set(
            xlim=(0, 1.02), xlabel="Frequency of the selected allele", ylabel=f"TMRCA ({self.unit.name})"
        )
        axes.grid(axis="y")
        drawing.legend(figure, self._key(self.done, by_variant=self.few_variants))

    def _scatter(self, axes: Axes, rows: np.ndarray, x: np.ndarray, y: np.ndarray) -> None:
        colours = self._colours(rows, by_variant=self.few_variants)
        for colour in (GREY, *PALETTE):
            if (own := colours == colour).any():
                drawing.points(axes, x[own], y[own], colour, size=6 if rows.size < 200 else 3.5)
        if len(self.variants) == 1 < rows.size <= _NAMED_POINTS:
            for name, *place in zip(self.ages["population"][rows], x, y, strict=True):
                axes.annotate(label(name, 12), tuple(place), (4, 2), textcoords="offset points", size=7.5)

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


def _log_density(quantiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Times, and the density of their logarithm, by a Gaussian kernel. scipy.stats is slow to import."""
    logs = np.log(quantiles)
    width = max(0.3 * logs.std(), 1e-3)
    grid = np.linspace(logs[0] - width, logs[-1] + width, 60)
    return np.exp(grid), np.exp(-0.5 * ((grid[:, None] - logs) / width) ** 2).sum(axis=1)
