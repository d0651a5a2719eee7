"""The plots behind one row of `origins`. All of a variant's origins share them."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure

from tmrca_dask.analyses import drawing
from tmrca_dask.analyses.allele_age.lookup import RowArrays, of_variants
from tmrca_dask.analyses.drawing import GREY, INK, PALETTE, broken
from tmrca_dask.analyses.section import (
    Chart,
    Columns,
    Evidence,
    Layer,
    Panel,
    Stored,
    rounded,
    select,
    time_of,
    time_unit,
)
from tmrca_dask.core.errors import InputError
from tmrca_dask.core.messages import listed, quoted

_UNPLACED = 0
# Across the panel, the tree ends at 0, and the SNPs run from there to 1.
_ROOT = -0.45
_TREE_CAPTION = (
    "Each row is one of a sample of the carrier haplotypes, in its origin's colour. The tree joins them by "
    "their estimated times, on a log scale. Beside it are the nearest SNPs at which several carriers differ, "
    "evenly spaced, and dark where a haplotype lacks the carriers' commonest allele."
)


class _Carriers(NamedTuple):
    """One variant's rows of the tables, and its genealogy."""

    origins: Columns
    members: Columns
    ages: Columns
    tree: Columns


class OriginPlots:
    def __init__(self, stored: Stored) -> None:
        self._stored, self._unit = stored, time_unit(stored.job)
        numbers = stored.columns("origins", ["origin"])["origin"]
        # Each variant's origins count from 1, and the genealogies are stored in the same order.
        self._starts = np.append(np.flatnonzero(numbers == 1), numbers.size)
        self._last_read: dict[int, _Carriers] = {}

    def evidence(self) -> list[Evidence]:
        return [
            Evidence("The carriers' tree and haplotypes", _TREE_CAPTION, self._of_rows(_genealogy)),
            Evidence(
                "Origins by population",
                "The share of each population's haplotypes that descends from each origin.",
                self._of_rows(_shares),
            ),
            Evidence(
                "The origins' ages",
                "The time to each origin's common ancestor, with its 95% interval.",
                self._of_rows(self._ages),
            ),
        ]

    def chart(self) -> Chart:
        most = self._starts[[np.diff(self._starts).argmax()]]
        (featured,) = self._stored.columns("origins", ["variant"], most)["variant"]

        def draw(figure: Figure, variant: str = featured) -> None:
            rows = most if variant == featured else self._first_row(variant)
            titled = [(it.title, panel) for it in self.evidence() for panel in it.panels(rows) if panel]
            titled[0] = f"{titled[0][0]}: {variant}", titled[0][1]
            drawing.draw_panels(figure, titled)

        others = " Open a row of the table for another variant." * (self._starts.size > 2)
        return Chart("origins", "The carriers' origins", _TREE_CAPTION + others, draw)

    def _first_row(self, variant: str) -> np.ndarray:
        names = self._stored.columns("origins", ["variant"])["variant"]
        if variant not in names:
            raise InputError(f"{quoted(variant)} has no origins. These have: {listed(sorted(set(names)))}.")
        return np.flatnonzero(names == variant)[:1]

    def _of_rows(
        self, panel: Callable[[_Carriers], Panel | None]
    ) -> Callable[[np.ndarray], Iterator[Panel | None]]:
        def panels(rows: np.ndarray) -> Iterator[Panel | None]:
            entries = (np.searchsorted(self._starts, rows, "right") - 1).tolist()
            if not self._last_read.keys() >= set(entries):
                self._last_read = self._read(np.unique(entries))
            drawn = {entry: panel(self._last_read[entry]) for entry in set(entries)}
            return map(drawn.get, entries)

        return panels

    def _read(self, entries: np.ndarray) -> dict[int, _Carriers]:
        stored, spans = self._stored, [np.arange(*self._starts[entry : entry + 2]) for entry in entries]
        rows = np.concatenate(spans)
        origins = stored.columns("origins", rows=rows)
        variants = list(origins["variant"])
        members = _by_variant(of_variants(stored, "origin_members", ("origin", "population"), variants))
        names = ("population", "position", "frequency", "carriers")
        ages = _by_variant(of_variants(stored, "ages", names, variants))
        trees = RowArrays(stored).genealogies(entries)
        leaves = np.unique(np.concatenate([tree["leaf_member"] for tree in trees]))
        numbers = _numbers(stored.columns("origin_members", ["origin"], leaves))
        found = {}
        for entry, span, tree in zip(entries.tolist(), spans, trees, strict=True):
            own = select(origins, np.searchsorted(rows, span))
            tree["origin"] = numbers[np.searchsorted(leaves, tree["leaf_member"])]
            found[entry] = _Carriers(own, members[own["variant"][0]], ages[own["variant"][0]], tree)
        return found

    def _ages(self, carriers: _Carriers) -> Panel | None:
        origins = select(carriers.origins, np.isfinite(carriers.origins["tmrca_generations"]))
        numbers, places = _numbers(origins), np.arange(origins["origin"].size)
        if carriers.origins["origin"].size < 2 or not places.size:
            return None
        age, *ends = (time_of(origins, f"tmrca{end}", self._unit) for end in ("", "_low", "_high"))
        lines = _by_origin(np.column_stack(ends), np.column_stack([places, places]), numbers, 3)
        layers = [*(line._replace(name="") for line in lines), Layer("points", age, places, INK, size=1.5)]
        names = [f"Origin {number}" for number in numbers]
        return Panel(f"TMRCA ({self._unit.name})", "", layers, log_x=True, downward=True, y_names=names)


def _by_variant(table: Columns) -> dict[str, Columns]:
    rows = defaultdict(list)
    for row, variant in enumerate(table["variant"]):
        rows[variant].append(row)
    return {variant: select(table, np.array(own)) for variant, own in rows.items()}


def _numbers(table: Columns) -> np.ndarray:
    return np.nan_to_num(table["origin"], nan=_UNPLACED).astype(int)


def _genealogy(carriers: _Carriers) -> Panel:
    tree, position = carriers.tree, carriers.ages["position"][0]
    origins, places = tree["origin"], _places(tree)
    sites = tree["site_position"][known := tree["site_position"] > 0]
    width, thickness = max(sites.size, 1), float(np.clip(190 / origins.size, 1, 14))
    rows = np.column_stack([places[: origins.size]] * 2)
    pale = _by_origin(np.tile([0.0, 1.0], (origins.size, 1)), rows, origins, thickness)
    # Neighbouring differences are drawn as one stroke.
    edges = np.diff((tree["haplotype"][:, known] == 1).astype(int), prepend=0, append=0)
    (leaves, starts), (_, ends) = np.nonzero(edges > 0), np.nonzero(edges < 0)
    dark = _by_origin(np.column_stack([starts, ends]) / width, rows[leaves], origins[leaves], thickness)
    layers = [
        *(layer._replace(colour=f"{layer.colour}38", name="") for layer in pale),
        *(layer._replace(name="") for layer in dark),
        *_branches(tree, places),
    ]
    middle = float(np.searchsorted(sites, position) / width) if sites.size else 0.5
    names = [(_ROOT, "Older"), (middle, "The variant")]
    names += [
        (end, f"{'+' * int(site > position)}{rounded((site - position) / 1e3)} kb")
        for end, site in zip((0.0, 1.0), [*sites[:1], *sites[-1:]], strict=False)
        if abs(end - middle) > 0.25
    ]
    return Panel("", "", layers, rule=middle, downward=True, x_names=sorted(names), large=True)


def _branches(tree: Columns, places: np.ndarray) -> list[Layer]:
    """With no axis of time, since the joins show a shape, and are no ages to quote."""
    leaves, origins = tree["origin"].size, list(tree["origin"])
    joins = np.log(np.maximum(tree["join_generations"][:-1], 1))
    heights = np.append(np.zeros(leaves), joins - joins.min() + 0.3)
    across = _ROOT * heights / heights.max()
    children = np.column_stack([tree["join_left"], tree["join_right"]])[:-1]
    # A branch has an origin's colour if all that lie below it, and were placed, are of that origin.
    mixed = -1
    for pair in children:
        below = {origins[node] for node in pair} - {_UNPLACED}
        origins.append(mixed if len(below) > 1 else max(below, default=_UNPLACED))
    child, parent = children.ravel(), np.repeat(np.arange(leaves, across.size), 2)
    x = np.column_stack([across[child], across[parent], across[parent]])
    y = np.column_stack([places[child], places[child], places[parent]])
    own = np.array(origins)[child]
    trunk = Layer("line", *broken(x[own == mixed], y[own == mixed]), INK, size=0.7)
    return [trunk, *_by_origin(x[own != mixed], y[own != mixed], own[own != mixed], 0.9)]


def _shares(carriers: _Carriers) -> Panel | None:
    ages, members = carriers.ages, carriers.members
    ages = select(ages, np.argsort(-ages["frequency"], kind="stable"))
    ages = select(ages, np.isin(ages["population"], list(set(members["population"]))))
    names, numbers = list(ages["population"]), _numbers(members)
    if not names or len(names) == carriers.origins["origin"].size == 1:
        return None
    origins = np.roll(np.unique(numbers), -int(_UNPLACED in numbers))
    counts = np.array([(numbers[members["population"] == name, None] == origins).sum(0) for name in names])
    # Where populations are nested, a carrier is a member of the smallest alone.
    widths = counts * (ages["frequency"] / np.fmax(ages["carriers"], counts.sum(1)))[:, None]
    ends, (rows, columns) = np.cumsum(widths, axis=1), np.nonzero(counts)
    x = np.column_stack([(ends - widths)[rows, columns], ends[rows, columns]])
    thickness = float(np.clip(80 / len(names), 6.5, 14))
    layers = _by_origin(x, np.column_stack([rows, rows]), origins[columns], thickness)
    return Panel("Frequency", "", layers, downward=True, y_names=names)


def _places(tree: Columns) -> np.ndarray:
    """Of each node down the page, such that no branches cross. Leaves lie at 1, 2, 3, ..."""
    below = [[leaf] for leaf in range(tree["leaf_member"].size)]
    children = list(zip(tree["join_left"][:-1], tree["join_right"][:-1], strict=True))
    for left, right in children:
        below.append(below[left] + below[right])
    places = list(np.argsort(below[-1]) + 1.0)
    for left, right in children:
        places.append((places[left] + places[right]) / 2)
    return np.array(places)


def _by_origin(x: np.ndarray, y: np.ndarray, origins: np.ndarray, size: float) -> list[Layer]:
    """[lines, points], each line in its origin's colour."""
    layers = []
    for origin in sorted(set(origins.tolist()), key=lambda origin: origin or np.inf):
        colour, name = (
            (PALETTE[(origin - 1) % len(PALETTE)], f"Origin {origin}") if origin else (GREY, "Not placed")
        )
        layers.append(Layer("line", *broken(x[origins == origin], y[origins == origin]), colour, name, size))
    return layers
