"""The report's section on a scan, with the ages of its candidates where the job dated them."""

from functools import cached_property

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from tmrca_dask.analyses import drawing
from tmrca_dask.analyses.drawing import BLUE, GREY, INK, RED, label
from tmrca_dask.analyses.section import (
    Block,
    Chart,
    Columns,
    Section,
    Stored,
    rounded,
    select,
    time_of,
    time_unit,
)
from tmrca_dask.analyses.sweep_scan.findings import findings, methods
from tmrca_dask.analyses.sweep_scan.tables import EXTREME, HEIGHTS
from tmrca_dask.analyses.sweep_scan.views import (
    candidate_views,
    height_column,
    population_view,
    with_ages,
)
from tmrca_dask.inputs.samples import ALL

_FEATURED_POPULATIONS = 4
_MOST_POPULATIONS = 60
_LABELLED_CANDIDATES = 8
_STATISTICS = {
    "ihs_extreme_share": f"Share of |iHS| over {EXTREME:g}",
    "nsl_extreme_share": f"Share of |nSL| over {EXTREME:g}",
    "h12": "Garud's H12",
}
_CAPTIONS = {
    "score": "The score is the local mean square of standardised iHS and nSL, which is about 1 without "
    "selection. The dashed line is the threshold.",
    "log_odds": "Each point is a window's evidence for a sweep, as the natural log of the odds.",
}
_CROSS_STATISTICS = {"xpehh": "Mean XP-EHH", "fst": "Fst", "pbs": "PBS"}


def section(stored: Stored) -> Section:
    scan = _Scan(stored)
    return Section(
        "A scan for sweeps",
        findings(stored, scan.candidates),
        scan.blocks(),
        *methods(stored, scan.candidates),
    )


class _Scan:
    def __init__(self, stored: Stored) -> None:
        self.stored = stored
        self.unit = time_unit(stored.job)
        self.populations = stored.columns("populations")
        self.scanned = list(self.populations["population"][self.populations["status"] == "done"])
        self.listed = candidates = with_ages(stored)
        self.height = height_column(stored, candidates)
        self.candidates = select(candidates, np.argsort(-candidates[self.height], kind="stable"))
        self.candidates["age"] = time_of(self.candidates, "tmrca", self.unit)
        strongest = list(dict.fromkeys([*self.candidates["population"], *self.scanned]))
        self.featured = strongest[:_FEATURED_POPULATIONS]

    def blocks(self) -> list[Block]:
        dated = np.isfinite(self.candidates["age"]).any()
        some = (
            f" Shown for the {len(self.featured)} of {len(self.scanned)} populations with the highest peaks."
        )
        blocks: list[Block] = []
        if self.featured:
            marks = (
                " Triangles mark candidates"
                + f", and the highest carry their ages in {self.unit.name}" * bool(dated)
            )
            caption = (
                _CAPTIONS[self.height]
                + f"{marks}." * bool(self.candidates["score"].size)
                + some * (len(self.scanned) > len(self.featured))
            )
            blocks.append(Chart("scores", f"{HEIGHTS[self.height]} along the genome", caption, self.scores))
        if len(self.scanned) > 1 and self.candidates["score"].size:
            caption = (
                "Larger points have higher peaks."
                + " Hollow ones have no age that can be quoted." * bool(dated)
            )
            caption += f" Only the first {_MOST_POPULATIONS} are drawn." * (
                len(self.scanned) > _MOST_POPULATIONS
            )
            blocks.append(Chart("candidates", "Candidates by population", caption, self.atlas))
        blocks += candidate_views(self.stored, self.listed)
        if self.featured:
            caption = "In each window" + f" of {self.featured[0]}" * (self.featured[0] != ALL)
            caption += ", but for those with under a fifth of the usual number of SNPs."
            blocks.append(Chart("statistics", "The statistics one by one", caption, self.statistics))
        return [*blocks, population_view()]

    @cached_property
    def windows(self) -> Columns:
        """Those of the featured populations."""
        populations = self.stored.columns("windows", ["population"])["population"]
        rows = np.flatnonzero([name in self.featured for name in populations])
        names = [
            "population",
            "contig",
            "start",
            "end",
            "sites",
            self.height,
            *_STATISTICS,
            *_CROSS_STATISTICS,
        ]
        windows = self.stored.columns("windows", names, rows)
        return windows | {"position": (windows["start"] + windows["end"]) / 2}

    @cached_property
    def genome(self) -> drawing.GenomeAxis:
        windows, candidates = self.windows, self.candidates
        return drawing.GenomeAxis(
            np.concatenate([windows["contig"], windows["contig"], candidates["contig"]]),
            np.concatenate([windows["start"], windows["end"], candidates["position"]]),
        )

    def track(self, axes: Axes, population: str, column: str, *, named: bool, least_share: float = 0) -> None:
        own = select(self.windows, self.windows["population"] == population)
        own = select(own, own["sites"] >= least_share * np.median(own["sites"]))
        x, contig = self.genome.megabases(own["contig"], own["position"]), self.genome.index(own["contig"])
        for parity, colour in enumerate((BLUE, GREY)):
            rows = contig % 2 == parity
            drawing.points(axes, x[rows], own[column][rows], colour, size=3, faint=False)
        if not (own[column] < 0).any():
            axes.set_ylim(0, None)
        drawing.linear_axis(axes, "y", 3)
        self.genome.mark(axes, named=named)

    def scores(self, figure: Figure) -> None:
        rows = drawing.panels(figure, len(self.featured), height=1.3, left=0.7, top=0.25, gap=(0, 0.32))
        for axes, population in zip(rows, self.featured, strict=True):
            self.track(axes, population, self.height, named=axes is rows[-1])
            own = select(self.candidates, self.candidates["population"] == population)
            bottom, top = axes.get_ylim()
            if self.height == "score":
                axes.axhline(
                    threshold := self.stored.params.min_score, color=GREY, linewidth=0.7, linestyle="--"
                )
                top = max(top, threshold)
            top += 0.3 * (top - bottom)
            x, y = (
                self.genome.megabases(own["contig"], own["position"]),
                own[self.height] + 0.07 * (top - bottom),
            )
            axes.plot(x, y, "v", color=RED, markersize=4.5, markeredgewidth=0)
            axes.set(title=label(population), ylabel=HEIGHTS[self.height], ylim=(bottom, top))
            dated = np.flatnonzero(np.isfinite(own["age"]))[:_LABELLED_CANDIDATES]
            drawing.name_points(axes, x[dated], y[dated], [rounded(age) for age in own["age"][dated]], size=8)

    def statistics(self, figure: Figure) -> None:
        own = select(self.windows, self.windows["population"] == self.featured[0])
        titles = _STATISTICS | {
            name: title
            for name, title in _CROSS_STATISTICS.items()
            if np.isfinite(own.get(name, np.nan)).any()
        }
        rows = drawing.panels(figure, len(titles), height=0.9, left=0.7, top=0.25, gap=(0, 0.32))
        for axes, (column, title) in zip(rows, titles.items(), strict=True):
            self.track(axes, self.featured[0], column, named=axes is rows[-1], least_share=0.2)
            axes.set_title(title)

    def atlas(self, figure: Figure) -> None:
        names = self.scanned[:_MOST_POPULATIONS]
        found = select(
            self.candidates, np.array([name in names for name in self.candidates["population"]], bool)
        )
        labels, dated = [label(name) for name in names], np.isfinite(found["age"])
        (axes,) = drawing.panels(
            figure,
            height=max(0.7, 0.2 * len(names)),
            left=drawing.label_inches(labels),
            top=0.6 if dated.any() else 0.1,
        )
        x = self.genome.megabases(found["contig"], found["position"])
        y = np.array([names.index(name) for name in found["population"]], int)
        sizes = np.clip(4 * found[self.height], 12, 90) * (0.4 if x.size > 1_000 else 1)
        dense = x.size > 1_000
        axes.scatter(
            x[~dated],
            y[~dated],
            sizes[~dated],
            "none",
            edgecolors=GREY if dated.any() else INK,
            linewidths=0.7,
            rasterized=dense,
        )
        if dated.any():
            ages = found["age"][dated]
            low, high = ages.min() / 1.1, ages.max() * 1.1
            dots = axes.scatter(
                x[dated],
                y[dated],
                sizes[dated],
                ages,
                norm=LogNorm(low, high),
                cmap="viridis",
                linewidths=0,
                rasterized=dense,
            )
            inch = 1 / figure.get_figheight()
            scale = figure.add_axes((0.6, 1 - 0.17 * inch, 0.36, 0.1 * inch))
            figure.colorbar(dots, scale, orientation="horizontal").outline.set_visible(False)
            drawing.log_axis(scale, "x", low * 1.15, high / 1.15, 5)
            figure.text(0.585, 1 - 0.17 * inch, f"TMRCA ({self.unit.name})", ha="right")
        drawing.named_rows(axes, labels)
        axes.grid(False, axis="x")
        axes.grid(axis="y")
        self.genome.mark(axes, named=True)
