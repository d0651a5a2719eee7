"""What the analyses' charts share. Margins are fixed, as matplotlib's own layout doubles a chart's cost."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from tmrca_dask.analyses.section import Panel
from tmrca_dask.core.storage import natural_order

WIDTH_INCHES = 9.0
INK, GREY, PALE = "#1d2733", "#8793a0", "#e3e8ed"
# Okabe and Ito's colours, which colour-blind readers can tell apart, and two more.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#6a3d9a", "#6b6b3a")
BLUE, RED = PALETTE[:2]

LEGEND_COLUMNS = 4

_LEGEND_CHARACTERS = 104
_LABEL_CHARACTERS = 30
_CHARACTER_INCHES = 0.08
_LARGE_INCHES = 3.4
_VECTOR_POINTS = 1_000
_DIRECTIONS = ((0, 1), (1, 0), (-1, 0), (1, 1), (-1, 1), (0, -1), (1, -1), (-1, -1))


def label(text: object, most: int = _LABEL_CHARACTERS) -> str:
    """Users' text, short, printable, and never read as mathtext."""
    plain = "".join(character if character.isprintable() else "?" for character in str(text))
    if len(plain) > most:
        plain = f"{plain[: most // 2]}…{plain[-((most - 1) // 2) :]}"
    return plain.replace("$", r"\$")


def label_inches(labels: Sequence[str]) -> float:
    return 0.25 + _CHARACTER_INCHES * max(map(len, labels), default=0)


def panels(
    figure: Figure,
    count: int = 1,
    *,
    across: int = 1,
    height: float,
    left: float = 0.85,
    top: float = 0.35,
    gap: tuple[float, float] = (0.95, 0.8),
) -> list[Axes]:
    """Size the figure for `count` axes, each `height` inches tall. `gap` is across, then down."""
    across = min(across, count)
    return _rows_of_axes(
        figure, [_Row(size, across, height) for size in _lengths(count, across)], left, top, gap
    )


class _Row(NamedTuple):
    axes: int
    places: int
    """How many axes would fill it."""
    height: float


def _lengths(count: int, across: int) -> list[int]:
    return [min(across, count - start) for start in range(0, count, across)]


def _rows_of_axes(
    figure: Figure, rows: Sequence[_Row], left: float, top: float, gap: tuple[float, float]
) -> list[Axes]:
    total = top + sum(row.height + gap[1] for row in rows) - gap[1] + 0.55
    figure.set_size_inches(WIDTH_INCHES, total)
    found, y = [], total - top
    for count, places, height in rows:
        width = (WIDTH_INCHES - left - 0.3 - (places - 1) * gap[0]) / places
        for x in left + np.arange(count) * (width + gap[0]):
            box = x / WIDTH_INCHES, (y - height) / total, width / WIDTH_INCHES, height / total
            found.append(figure.add_axes(box))
        y -= height + gap[1]
    return found


def legend(figure: Figure, entries: Mapping[str, Artist]) -> None:
    """Along the top edge. The names may be users' text."""
    if entries:
        names = [label(name, _LEGEND_CHARACTERS // min(LEGEND_COLUMNS, len(entries))) for name in entries]
        figure.legend(list(entries.values()), names, loc="upper right", ncols=LEGEND_COLUMNS)


def points(axes: Axes, x: np.ndarray, y: np.ndarray, colour: str, size: float, *, faint: bool = True) -> None:
    """A dense cloud is drawn as pixels, so that its file stays small, and faintly unless outliers matter."""
    dense = x.size > _VECTOR_POINTS
    alpha = float(np.interp(np.log10(max(x.size, 1)), (2, 5), (0.9, 0.1))) if faint else 0.9
    axes.plot(x, y, "o", color=colour, markersize=size, markeredgewidth=0, alpha=alpha, rasterized=dense)


def boxes(
    left: np.ndarray, right: np.ndarray, bottom: np.ndarray, top: np.ndarray, colour: str, alpha: float = 1
) -> PolyCollection:
    """One artist for them all, where `Axes.bar` would make one for each."""
    corners = np.array([[left, bottom], [left, top], [right, top], [right, bottom]]).transpose(2, 0, 1)
    return PolyCollection(list(corners), facecolor=colour, alpha=alpha, linewidth=0)


def _plain_number(value: float, _: object = None) -> str:
    for size, suffix in ((1e9, "G"), (1e6, "M")):
        if abs(value) >= size:
            return f"{value / size:.4g}{suffix}"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.7g}"


def linear_axis(axes: Axes, which: Literal["x", "y"], ticks: int = 5, *, whole: bool = False) -> None:
    axis = axes.xaxis if which == "x" else axes.yaxis
    axis.set_major_locator(MaxNLocator(ticks, steps=[1, 2, 5, 10], integer=whole))
    axis.set_major_formatter(FuncFormatter(_plain_number))


def log_axis(axes: Axes, which: Literal["x", "y"], low: float, high: float, ticks: int = 9) -> None:
    """With round numbers written out, since powers of ten need mathtext, which is slow to start."""
    low, high = low / 1.15, high * 1.15
    decades = 10.0 ** np.arange(np.floor(np.log10(low)), np.ceil(np.log10(high)) + 1)
    for steps in ((1, 1.2, 1.5, 2, 2.5, 3, 4, 5, 6, 7, 8, 9), (1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3), (1,)):
        places = np.outer(decades, steps).ravel()
        places = places[(low <= places) & (places <= high)]
        if len(places) <= ticks:
            break
    axes.set(**{f"{which}scale": "log"})
    axis = axes.xaxis if which == "x" else axes.yaxis
    axis.set_minor_locator(NullLocator())
    axis.set_major_formatter(FuncFormatter(_plain_number))
    axis.set_ticks(places[:: max(1, -(-len(places) // ticks))])
    axes.set(**{f"{which}lim": (low, high)})


class GenomeAxis:
    """Contigs laid end to end, each from its first position with data to its last."""

    def __init__(self, contig: np.ndarray, position: np.ndarray) -> None:
        self.names = sorted(set(contig), key=natural_order)
        index = self.index(contig)
        first, last = np.full(len(self.names), np.inf), np.zeros(len(self.names))
        np.minimum.at(first, index, position)
        np.maximum.at(last, index, position)
        spans = last - first + 1
        spans += spans.sum() * 0.1 / max(len(spans), 20)
        self._edges = first[0] + np.append(0, np.cumsum(spans))
        self._shifts = self._edges[:-1] - first + (spans - (last - first)) / 2 * (len(spans) > 1)

    def index(self, contig: np.ndarray) -> np.ndarray:
        numbers = {name: number for number, name in enumerate(self.names)}
        return np.array([numbers[name] for name in contig], int)

    def megabases(self, contig: np.ndarray, position: np.ndarray) -> np.ndarray:
        return (position + self._shifts[self.index(contig)]) / 1e6

    def mark(self, axes: Axes, *, named: bool) -> None:
        edges = self._edges / 1e6
        axes.set_xlim(edges[0], edges[-1])
        if not named:
            axes.set_xticks([])
        elif len(self.names) == 1:
            axes.set_xlabel(f"Position on contig {label(self.names[0])} (Mb)")
            axes.ticklabel_format(axis="x", useOffset=False, style="plain")
        else:
            per_character = _CHARACTER_INCHES / WIDTH_INCHES * (edges[-1] - edges[0])
            ticks, free = {}, -np.inf
            for name, middle in zip(self.names, (edges[1:] + edges[:-1]) / 2, strict=True):
                text = label(name.removeprefix("chr"), 12)
                if middle - (half := per_character * (len(text) + 1) / 2) >= free:
                    ticks[middle], free = text, middle + half
            axes.set_xticks(list(ticks), list(ticks.values()), fontsize=8)
            axes.tick_params(axis="x", length=0)
            axes.set_xlabel("Contig")


def name_points(axes: Axes, x: np.ndarray, y: np.ndarray, texts: Sequence[str], size: float = 7.5) -> None:
    """Each beside its point, or on a thread where that place is taken. The first have the first choice,
    and one with no room is left out. Call it once the axes have their limits."""
    to_points = 72 / axes.figure.dpi
    places = axes.transData.transform(np.column_stack([x, y])) * to_points
    left, bottom, right, top = np.array(axes.bbox.extents) * to_points
    taken = [(*place, 2.5, 2.5) for place in places]
    for text, data, (across, up) in zip(texts, zip(x, y, strict=True), places, strict=True):
        # Widths are estimated, generously, since measuring text is slow.
        wide, tall = 0.36 * size * len(text) + 1, 0.6 * size
        for reach, (sideways, upward) in itertools.product((4, 14, 26), _DIRECTIONS):
            shift = sideways * (wide + reach), upward * (tall + reach)
            a, b = across + shift[0], up + shift[1]
            inside = left + wide <= a <= right - wide and bottom + tall <= b <= top + tall
            if inside and all(abs(a - c) >= wide + w or abs(b - d) >= tall + t for c, d, w, t in taken):
                taken.append((a, b, wide, tall))
                style: Any = {"textcoords": "offset points", "size": size, "ha": "center", "va": "center"}
                thread = {"arrowstyle": "-", "color": GREY, "linewidth": 0.5, "shrinkA": 0}
                axes.annotate(text, data, shift, arrowprops=thread if reach > 4 else None, **style)
                break


def violin(grid: np.ndarray, density: np.ndarray, middle: float, thickness: float) -> np.ndarray:
    """The outline of a density that lies along x, without its invisible tails."""
    seen = np.flatnonzero(density > 0.01 * density.max())
    span = slice(seen[0], seen[-1] + 1)
    x, half = grid[span], density[span] / density.max() * thickness / 2
    return np.column_stack([np.append(x, x[::-1]), middle + np.append(half, -half[::-1])])


def named_rows(axes: Axes, labels: Sequence[str]) -> None:
    """Rows 0, 1, 2, ... from the top."""
    axes.set_yticks(range(len(labels)), labels)
    axes.set_ylim(len(labels) - 0.4, -0.6)
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="x")


def broken(x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """[lines, points] as one line with breaks."""
    breaks = np.full((len(x), 1), np.nan)
    return np.hstack([x, x[:, -1:]]).ravel(), np.hstack([y, breaks]).ravel()


def draw_panels(figure: Figure, titled: Sequence[tuple[str, Panel]], top: float = 0.55) -> None:
    """The large ones come first. A legend is left out if earlier ones have all of its names."""
    large, small = ([item for item in titled if item[1].large == size] for size in (True, False))
    across = 3 if len(small) == 3 else 2 if len(small) > 1 else 1
    height = max([2.6 if len(titled) == 1 else 2.0, *(0.14 * len(panel.y_names) for _, panel in small)])
    rows = [_Row(1, 1, _LARGE_INCHES)] * len(large)
    rows += [_Row(size, across, height) for size in _lengths(len(small), across)]
    named: set[str] = set()
    every = _rows_of_axes(figure, rows, left=0.95, top=top, gap=(0.95, 1.05))
    for axes, (title, panel) in zip(every, large + small, strict=True):
        sharing = 1 if panel.large else across
        draw_panel(axes, panel, (5, 4, 3)[sharing - 1])
        if not named.issuperset(key := axes.get_legend_handles_labels()[1]):
            named.update(key)
            style: Any = {"fontsize": 7.5, "borderpad": 0, "columnspacing": 0.8, "handletextpad": 0.3}
            shown = axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=len(key), **style)
            for line in shown.get_lines():
                line.set_linewidth(min(line.get_linewidth(), 4))
        axes.set_title(label(title, 108 // sharing), pad=17)


def draw_panel(axes: Axes, panel: Panel, x_ticks: int) -> None:
    layers = [layer for layer in panel.layers if layer.x.size]
    for layer in layers:
        style: Any = {"color": layer.colour, "label": label(layer.name) if layer.name else "_"}
        if layer.kind == "area":
            axes.fill_between(layer.x, layer.y, alpha=0.45, linewidth=0, **style)
        elif layer.kind == "line":
            vertices = np.column_stack([layer.x, layer.y])
            pieces = np.split(vertices, np.flatnonzero(np.isnan(layer.y)))
            lines = [line for piece in pieces if (line := piece[~np.isnan(piece[:, 1])]).size]
            axes.add_collection(LineCollection(lines, linewidth=1.1 * layer.size, **style))
        else:
            axes.plot(layer.x, layer.y, "o", markersize=3.5 * layer.size, markeredgewidth=0, **style)
    axes.autoscale_view()
    if panel.band:
        axes.axvspan(*panel.band, color=PALE, linewidth=0, zorder=0)
    if panel.rule is not None:
        axes.axvline(panel.rule, color=INK, linewidth=0.8)
    axes.set(xlabel=label(panel.x_label, 60), ylabel=label(panel.y_label, 40))
    scales: dict[Literal["x", "y"], tuple[bool, int]] = {"x": (panel.log_x, x_ticks), "y": (panel.log_y, 4)}
    for which, (log, ticks) in scales.items():
        values = np.concatenate([getattr(layer, which) for layer in layers])
        values = np.append(values, panel.band if which == "x" and panel.band else [])
        if log:
            log_axis(axes, which, values[values > 0].min(), np.nanmax(values), ticks + 1)
        else:
            linear_axis(axes, which, ticks)
    if panel.x_names:
        places, names = zip(*panel.x_names, strict=True)
        axes.set_xticks(places, list(map(label, names)))
    if panel.downward:
        axes.invert_yaxis()
    if panel.y_names:
        named_rows(axes, [label(name, 10) for name in panel.y_names])
    elif not panel.y_label:
        axes.set_yticks([])
        axes.spines["left"].set_visible(False)
