"""The report's section on loci. Of the `loci` table, it reads only a few groups' rows."""

from functools import cached_property

import numpy as np
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from scipy.interpolate import PchipInterpolator

from tmrca_dask.analyses import drawing
from tmrca_dask.analyses.drawing import GREY, INK, PALETTE, label
from tmrca_dask.analyses.locus_tmrca.findings import findings
from tmrca_dask.analyses.locus_tmrca.history_plot import history_chart
from tmrca_dask.analyses.locus_tmrca.methods import methods
from tmrca_dask.analyses.locus_tmrca.views import group_views, history_views, locus_views
from tmrca_dask.analyses.section import (
    Block,
    Chart,
    Columns,
    Section,
    Stored,
    select,
    time_unit,
)
from tmrca_dask.inputs.samples import ALL

_FEATURED_GROUPS = 4
_DRAWN_LOCI = 40_000
_MOST_POPULATIONS = 60
_TRACK_BINS = 200
_FEWEST_TO_AVERAGE = 5
_COUNT_NAMES = {
    "individual": "Heterozygous sites",
    "pairs": "Differences between the two haplotypes",
    "population": "Mean differences between the two clades",
}
_VISIBLE_GAP = 1e-3
"""Of the plot's width: about a pixel."""


def section(stored: Stored) -> Section:
    loci = _Loci(stored)
    paragraph, references = methods(stored, robbins=loci.has_robbins)
    return Section("The TMRCA of each locus", findings(stored), loci.blocks(), paragraph, references)


class _Loci:
    def __init__(self, stored: Stored) -> None:
        self.stored = stored
        self.unit = time_unit(stored.job)
        self.groups = groups = stored.columns("groups")
        self.sizes = np.nan_to_num(groups["loci"]).astype(int)
        done = groups["status"] == "done"
        # The charts show the first set of chromosomes that was fitted: the autosomes, if there are any.
        self.chromosomes = groups["chromosomes"][done.argmax()]
        self.fitted = np.flatnonzero(done & (groups["chromosomes"] == self.chromosomes))
        self.populations = groups["population"].astype(object)
        if "other_population" in groups:
            between = groups["other_population"] != ""
            self.populations[between] += "/" + groups["other_population"][between].astype(object)
        leaders = np.sort(np.unique(self.populations[self.fitted], return_index=True)[1])
        spread = leaders[np.linspace(0, leaders.size - 1, min(leaders.size, _FEATURED_GROUPS)).astype(int)]
        alone = leaders.size == 1 or self.fitted.size <= _FEATURED_GROUPS
        self.featured = list(self.fitted[:_FEATURED_GROUPS] if alone else self.fitted[spread])

    def blocks(self) -> list[Block]:
        some = (
            f" Shown for {len(self.featured)} of the {self.fitted.size:,} groups, on {self.chromosomes}. "
            "Open a group's row for its own."
            if self.fitted.size > len(self.featured)
            else ""
        )
        thinned = f" At most {_DRAWN_LOCI:,} evenly spaced loci are drawn." * int(
            self.sizes.max() > _DRAWN_LOCI
        )
        robbins = " Robbins' estimate stops where its variance passes the cutoff." * self.has_robbins
        charts = [
            Chart(
                "distributions",
                "Fitted distributions of times",
                f"The share of loci by the logarithm of their TMRCA, on {self.chromosomes}. Points mark the "
                "means."
                + " Each population's groups are averaged." * (self.fitted.size > len(PALETTE))
                + f" Only the first {_MOST_POPULATIONS} are drawn."
                * (len(set(self.populations)) > _MOST_POPULATIONS),
                self.distributions,
            ),
            Chart(
                "counts",
                "Differences at a locus",
                "How many loci show each count, as in King and Wakeley's figure 9. The highest 1% are left "
                f"out.{some}",
                self.counts,
            ),
            Chart(
                "calibration",
                "From a count to a time",
                "As in King and Wakeley's figure 10. The solid line is the mean estimate of the loci with "
                "each count. Unlike Tang's, it allows that high counts are partly luck, and that a locus "
                f"with none still has an age.{robbins}{some}",
                self.calibration,
            ),
            Chart(
                "genome",
                "Times along the genome",
                "Each point is a locus's posterior mean, and the line is their local "
                f"average, which stops at gaps.{some}{thinned}",
                self.along_genome,
            ),
        ]
        if not self.featured:
            return [*group_views(self.stored), *locus_views()]
        first, *by_count, genome = charts
        history = [*history_chart(self.stored, self.chromosomes), *history_views()]
        return [first, *group_views(self.stored), genome, *locus_views(), *history, *by_count]

    @cached_property
    def has_robbins(self) -> bool:
        times = self.stored.columns("calibration", ["robbins_generations"])["robbins_generations"]
        return bool(np.isfinite(times).any())

    def name(self, group: int) -> str:
        name, population = self.groups["group"][group], self.populations[group]
        return name if population in ("", ALL, name) else f"{name} ({population})"

    def distributions(self, figure: Figure) -> None:
        table = self.stored.columns("distribution")
        table = select(table, table["chromosomes"] == self.chromosomes)
        by_group = self.fitted.size <= len(PALETTE)
        ends = table["end_generations"]
        edges = np.geomspace(ends[ends > 0].min(), ends.max(), 241)
        firsts = np.flatnonzero(np.append(True, table["group"][1:] != table["group"][:-1]))
        members: dict[str, list[tuple[np.ndarray, float]]] = {}
        for group, rows in zip(self.fitted.tolist(), np.split(np.arange(ends.size), firsts[1:]), strict=True):
            smooth = PchipInterpolator(np.append(0, ends[rows]), np.cumsum([0, *table["probability"][rows]]))
            below = smooth(np.minimum(edges, ends[rows[-1]]))
            key = self.name(group) if by_group else self.populations[group] or "unlabelled"
            members.setdefault(key, []).append((np.diff(below), self.groups["mean_generations"][group]))
        names = list(members)[:_MOST_POPULATIONS]
        shares = np.array([np.mean([share for share, _ in members[name]], axis=0) for name in names])
        means = [np.mean([mean for _, mean in members[name]]) * self.unit.per_generation for name in names]
        times = np.sqrt(edges[1:] * edges[:-1]) * self.unit.per_generation
        if len(names) <= len(PALETTE):
            (axes,) = drawing.panels(figure, height=2.4, top=0.45)
            lines = {}
            for name, share, mean, colour in zip(names, shares, means, PALETTE, strict=False):
                density = share / np.log10(edges[1] / edges[0])
                (lines[name],) = axes.plot(times, density, color=colour, linewidth=1.6)
                axes.plot(mean, np.interp(mean, times, density), "o", color=colour, markersize=5)
            drawing.legend(figure, lines)
            drawing.linear_axis(axes, "y", 4)
            axes.set(ylim=(0, None), ylabel="Density")
        else:
            names = list(map(label, names))
            (axes,) = drawing.panels(
                figure, height=0.24 * len(names), top=0.1, left=drawing.label_inches(names)
            )
            outlines = [drawing.violin(times, share, row, 0.9) for row, share in enumerate(shares)]
            axes.add_collection(PolyCollection(outlines, facecolor=drawing.BLUE, alpha=0.45, linewidth=0))
            axes.plot(means, range(len(names)), "o", color=INK, markersize=3.5)
            drawing.named_rows(axes, names)
        visible = times[shares.max(axis=0) > 0.01 * shares.max()]
        drawing.log_axis(axes, "x", visible[0], visible[-1])
        axes.set_xlabel(f"TMRCA ({self.unit.name})")

    @cached_property
    def tables(self) -> list[Columns]:
        """Each featured group's rows of `calibration`, without the last percent of its loci."""
        table = self.stored.columns("calibration")
        found = []
        for group in self.featured:
            own = select(
                table,
                (table["group"] == self.groups["group"][group]) & (table["chromosomes"] == self.chromosomes),
            )
            beyond = np.cumsum(own["whole_loci"][::-1])[::-1]
            found.append(select(own, beyond >= 0.01 * beyond[0]))
        return found

    def counts(self, figure: Figure) -> None:
        (axes,) = drawing.panels(figure, height=2.2)
        width, bars = 0.8 / len(self.featured), {}
        for index, (group, own) in enumerate(zip(self.featured, self.tables, strict=True)):
            left, top = own["differences"] - 0.4 + index * width, own["whole_loci"]
            bars[self.name(group)] = axes.add_collection(
                drawing.boxes(left, left + width, 0 * top, top, PALETTE[index])
            )
        axes.autoscale_view()
        axes.set(ylim=(0, None), ylabel="Loci", xlabel=self.count_name)
        drawing.linear_axis(axes, "x", 12, whole=True)
        drawing.linear_axis(axes, "y", 4)
        drawing.legend(figure, bars)

    @property
    def count_name(self) -> str:
        return _COUNT_NAMES[self.stored.params.within]

    def calibration(self, figure: Figure) -> None:
        (axes,) = drawing.panels(figure, height=2.7, top=0.55, left=1.0)
        styles: dict[str, tuple[str, dict]] = {
            "Mean TMRCA": ("tmrca", {"linewidth": 1.6}),
            "Robbins": (
                "robbins",
                {"linestyle": "", "marker": "o", "markersize": 5, "markerfacecolor": "white"},
            ),
            "Tang": ("tang", {"linestyle": ":", "linewidth": 1.2}),
        }
        if not self.has_robbins:
            del styles["Robbins"]
        entries = {}
        for group, own, colour in zip(self.featured, self.tables, PALETTE, strict=False):
            entries[self.name(group)] = Line2D([], [], color=colour, linewidth=5)
            for column, style in styles.values():
                times = own[f"{column}_generations"] * self.unit.per_generation
                known = np.isfinite(times) & (own["whole_loci"] >= _FEWEST_TO_AVERAGE * (column == "tmrca"))
                axes.plot(own["differences"][known], times[known], color=colour, **style)
        entries |= {name: Line2D([], [], color=INK, **style) for name, (_, style) in styles.items()}
        axes.set(ylim=(0, None), xlabel=self.count_name, ylabel=f"TMRCA ({self.unit.name})")
        axes.grid(axis="y")
        drawing.linear_axis(axes, "x", 12, whole=True)
        drawing.linear_axis(axes, "y")
        drawing.legend(figure, entries)

    def rows_of(self, group: int) -> np.ndarray:
        """Those of its loci that are drawn. `loci` lists its groups in the order of `groups`."""
        size = self.sizes[group]
        return self.sizes[:group].sum() + np.arange(0, size, -(-size // _DRAWN_LOCI))

    def along_genome(self, figure: Figure) -> None:
        names = ("contig", "start", "tmrca_generations")
        tracks = [self.stored.columns("loci", names, self.rows_of(group)) for group in self.featured]
        genome = drawing.GenomeAxis(
            *(np.concatenate([track[name] for track in tracks]) for name in names[:2])
        )
        every = np.concatenate([track["tmrca_generations"] for track in tracks]) * self.unit.per_generation
        rows = drawing.panels(figure, len(tracks), height=1.15, left=1.0, top=0.25, gap=(0, 0.32))
        for axes, group, track, colour in zip(rows, self.featured, tracks, PALETTE, strict=False):
            x, contig = genome.megabases(track["contig"], track["start"]), genome.index(track["contig"])
            times = track["tmrca_generations"] * self.unit.per_generation
            for parity, shade in enumerate((colour, GREY)):
                own = contig % 2 == parity
                drawing.points(axes, x[own], times[own], shade, size=2.5)
            axes.plot(*_local_means(x, times, contig), color=INK, linewidth=1)
            axes.set(title=label(self.name(group), 60), ylabel=self.unit.name.capitalize())
            drawing.log_axis(axes, "y", every.min(), every.max(), 4)
            genome.mark(axes, named=axes is rows[-1])


def _local_means(x: np.ndarray, values: np.ndarray, contig: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Over runs of neighbouring loci, with a break between contigs and at gaps."""
    order = np.argsort(x, kind="stable")
    run = max(10, x.size // _TRACK_BINS)
    points = []
    steps = np.diff(x[order])
    gap = max(3 * np.median(steps), _VISIBLE_GAP * np.ptp(x)) if steps.size else 0
    for own in np.split(order, np.flatnonzero((np.diff(contig[order]) != 0) | (steps > gap)) + 1):
        if own.size >= 2 * _FEWEST_TO_AVERAGE:
            runs = np.array_split(own, max(own.size // run, 2))
            points += [*((x[rows].mean(), values[rows].mean()) for rows in runs), (np.nan, np.nan)]
    along, means = np.reshape(points, (-1, 2)).T
    return along, means
