"""The tables of loci as the report lists them, and the plots behind a group's row."""

from collections.abc import Callable, Iterator

import numpy as np

from tmrca_dask.analyses.drawing import BLUE, GREY, RED
from tmrca_dask.analyses.locus_tmrca.history_plot import stairs
from tmrca_dask.analyses.section import (
    Block,
    Columns,
    ContigTrack,
    Evidence,
    Layer,
    Link,
    Panel,
    Stored,
    TableView,
    TimeUnit,
    has_table,
    select,
    time_of,
    time_unit,
)

_GROUP = ("group", "chromosomes")
_OF_GROUP = Link("groups", {"group": "group"})


def group_views(stored: Stored) -> list[Block]:
    groups = {
        "group": "Group",
        "population": "Population",
        "other_population": "Other population",
        "chromosomes": "Chromosomes",
        "haplotypes": "Haplotypes",
        "loci": "Loci",
        "mean_generations": "Mean TMRCA",
        "mean_low_generations": "95% interval",
        "median_generations": "Median",
        "four_gamete_failed_loci": "Loci with several trees",
        "reason": "Why not fitted",
    }
    evidence = [
        Evidence(
            "Fitted distribution of times",
            "The share of loci by the logarithm of their TMRCA.",
            _by_group(stored, "distribution", _distribution),
        ),
        Evidence(
            "Differences at a locus",
            "How many loci show each count.",
            _by_group(stored, "calibration", _counts),
        ),
        Evidence(
            "From a count to a time",
            "The mean estimate of the loci with each count.",
            _by_group(stored, "calibration", _calibration),
        ),
    ]
    if has_table(stored, "history") and stored.params.within != "pairs":
        caption = "The size that the group's rate of coalescence implies."
        evidence.append(
            Evidence("Effective size through time", caption, _by_group(stored, "history", _history))
        )
    pairs = {
        "group": "Group",
        "other": "Other",
        "chromosomes": "Chromosomes",
        "shared_loci": "Shared loci",
        "mean_generations": "Mean TMRCA",
        "other_mean_generations": "The other's",
        "ratio": "Ratio",
        "ratio_low": "95% interval",
    }
    return [
        TableView(
            "groups", "Groups", "", groups, _GROUP, filters=("population", "chromosomes"), evidence=evidence
        ),
        TableView(
            "comparison",
            "Groups compared",
            "On the loci that both have.",
            pairs,
            (*_GROUP, "other"),
            filters=("group", "other", "chromosomes"),
        ),
    ]


def history_views() -> list[Block]:
    headings = {
        "group": "Group",
        "chromosomes": "Chromosomes",
        "pairs": "Pairs",
        "start_generations": "From",
        "end_generations": "To",
        "effective_size": "Effective size",
        "effective_size_low": "95% interval",
        "relative_rate": "Relative rate between",
    }
    key = (*_GROUP, "start_generations")
    return [
        TableView("history", "History", "", headings, key, _GROUP, extremes="effective_size", within="group")
    ]


def locus_views() -> list[Block]:
    headings = {
        "group": "Group",
        "contig": "Contig",
        "start": "Start",
        "end": "End",
        "callable_bp": "Callable bases",
        "differences": "Differences",
        "tmrca_generations": "TMRCA",
        "tmrca_low_generations": "95% interval",
        "tang_generations": "Tang",
    }
    caption = "Each point is a locus's posterior mean, and opens its row."
    return [
        ContigTrack("loci", "Times along a contig", caption, "tmrca_generations", "TMRCA", "group", log=True),
        TableView(
            "loci",
            "Loci",
            "",
            headings,
            ("group", "contig", "start", "end"),
            filters=("group", "contig"),
            extremes="tmrca_generations",
            within="group",
            links=[_OF_GROUP],
        ),
    ]


def _by_group(
    stored: Stored, table: str, panel: Callable[[Columns, TimeUnit], Panel | None]
) -> Callable[[np.ndarray], Iterator[Panel | None]]:
    """For each row of `groups`, a panel from its own rows of `table`."""

    def panels(rows: np.ndarray) -> Iterator[Panel | None]:
        columns = stored.columns(table)
        own: dict[tuple[str, ...], list[int]] = {}
        for row, key in enumerate(zip(*(columns[name] for name in _GROUP), strict=True)):
            own.setdefault(key, []).append(row)
        for key in zip(*stored.columns("groups", _GROUP, rows).values(), strict=True):
            yield panel(select(columns, np.array(own[key])), time_unit(stored.job)) if key in own else None

    return panels


def _distribution(bins: Columns, unit: TimeUnit) -> Panel:
    bins = select(bins, bins["start_generations"] > 0)
    start, end = time_of(bins, "start", unit), time_of(bins, "end", unit)
    density = bins["probability"] / np.log10(end / start)
    seen = np.flatnonzero(density > 0.002 * density.max())
    shown = slice(max(seen[0] - 1, 0), seen[-1] + 2)
    layer = Layer("area", np.sqrt(start * end)[shown], density[shown], BLUE)
    return Panel(f"TMRCA ({unit.name})", "", [layer], log_x=True)


def _history(table: Columns, unit: TimeUnit) -> Panel:
    layers = [Layer("line", *stairs(table, "effective_size", unit), BLUE)]
    if np.isfinite(table["effective_size_low"]).all():
        layers += [
            Layer("line", *stairs(table, f"effective_size_{end}", unit), GREY, size=0.6)
            for end in ("low", "high")
        ]
    return Panel(f"{unit.name.capitalize()} ago", "Effective size", layers, log_x=True, log_y=True)


def _counts(table: Columns, _: TimeUnit) -> Panel:
    sides = np.add.outer(table["differences"], (-0.5, 0.5)).ravel()
    return Panel("Differences", "Loci", [Layer("area", sides, np.repeat(table["whole_loci"], 2), BLUE)])


def _calibration(table: Columns, unit: TimeUnit) -> Panel:
    layers = []
    for kind, stem, colour, name in (
        ("line", "tang", GREY, "Tang"),
        ("points", "tmrca", BLUE, "Mean TMRCA"),
        ("points", "robbins", RED, "Robbins"),
    ):
        times = time_of(table, stem, unit)
        known = np.isfinite(times)
        if known.any():
            layers.append(Layer(kind, table["differences"][known], times[known], colour, name))  # type: ignore[arg-type]
    return Panel("Differences", f"TMRCA ({unit.name})", layers)
