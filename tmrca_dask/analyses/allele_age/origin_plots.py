"""The plots behind one row of `origins`. All of a variant's origins share them."""

from collections.abc import Callable, Iterator

import numpy as np
from matplotlib.figure import Figure

from tmrca_dask.analyses import drawing
from tmrca_dask.analyses.allele_age.lookup import RowArrays
from tmrca_dask.analyses.drawing import GREY, PALETTE, broken
from tmrca_dask.analyses.section import Chart, Columns, Evidence, Layer, Panel, Stored, select, time_unit
from tmrca_dask.core.errors import InputError
from tmrca_dask.core.messages import listed, quoted

_UNASSIGNED = 0


class OriginPlots:
    def __init__(self, stored: Stored) -> None:
        self._stored, self._unit = stored, time_unit(stored.job)
        self._variants = stored.columns("origins", ["variant"])["variant"]
        members = stored.columns("origin_members", ("variant", "origin", "population"))
        self._members = members | {"origin": np.nan_to_num(members["origin"], nan=_UNASSIGNED).astype(int)}
        self._ages = stored.columns("ages", ("variant", "population", "position", "frequency"))

    def evidence(self) -> list[Evidence]:
        return [
            Evidence(
                "A sample of the carriers",
                "Each row is a haplotype, marked where it differs from the carriers' commonest allele. The "
                "line is the variant.",
                self._of_trees(self._haplotypes),
            ),
            Evidence(
                "Their genealogy",
                "The same haplotypes in the same order, joined at their estimated times.",
                self._of_trees(self._tree),
            ),
            Evidence(
                "Origins by population",
                "The share of each population's haplotypes that descends from each origin.",
                lambda rows: map(self._shares, self._variants[rows]),
            ),
        ]

    def chart(self) -> Chart:
        names, counts = np.unique(self._variants, return_counts=True)
        featured = names[counts.argmax()]

        def draw(figure: Figure, variant: str = featured) -> None:
            rows = np.flatnonzero(self._variants == variant)[:1]
            if not rows.size:
                raise InputError(f"{quoted(variant)} has no origins. These have: {listed(list(names))}.")
            titled = [(it.title, panel) for it in self.evidence() for panel in it.panels(rows) if panel]
            drawing.draw_panels(figure, titled)

        caption = (
            f"For {featured}. Each haplotype is marked where it differs from the carriers' commonest allele, "
            "and the tree has them in the same order."
            + " Open a row of the table for another variant."
            * (names.size > 1)
        )
        return Chart("origins", "The carriers' origins", caption, draw)

    def _of_trees(
        self, panel: Callable[[str, Columns], Panel]
    ) -> Callable[[np.ndarray], Iterator[Panel | None]]:
        def panels(rows: np.ndarray) -> Iterator[Panel | None]:
            trees = RowArrays(self._stored).genealogies(list(self._variants[rows]))
            drawn = {name: panel(name, tree) for name, tree in trees.items() if tree["leaf_member"].size > 1}
            return map(drawn.get, self._variants[rows])

        return panels

    def _haplotypes(self, variant: str, tree: Columns) -> Panel:
        origins, places = self._members["origin"][tree["leaf_member"]], _places(tree)
        sites = tree["site_position"][known := tree["site_position"] > 0]
        # Neighbouring differences are drawn as one stroke.
        edges = np.diff((tree["haplotype"][:, known] == 1).astype(int), prepend=0, append=0)
        (leaves, starts), (_, ends) = np.nonzero(edges > 0), np.nonzero(edges < 0)
        x, y = np.column_stack([starts, ends]), np.column_stack([places[leaves]] * 2)
        thickness = float(np.clip(100 / origins.size, 1, 6))
        frame = Layer(
            "line", np.array([0, 0, sites.size]), np.array([0, *[origins.size + 1] * 2]), GREY, size=0
        )
        layers = [frame, *_by_origin(x, y, origins[leaves], np.unique(origins), thickness)]
        position = self._ages["position"][np.argmax(self._ages["variant"] == variant)]
        along = f"SNPs, over {(sites.max(initial=0) - sites.min(initial=position)) / 1e3:,.0f} kb"
        return Panel(along, "", layers, rule=float(np.searchsorted(sites, position)), downward=True)

    def _tree(self, _: str, tree: Columns) -> Panel:
        leaves, places = tree["leaf_member"].size, _places(tree)
        joins = np.maximum(tree["join_generations"][:-1], 1) * self._unit.per_generation
        times = np.append(np.full(leaves, joins.min() / 1.5), joins)
        origins = list(self._members["origin"][tree["leaf_member"]])
        children = np.column_stack([tree["join_left"], tree["join_right"]])[:-1]
        for left, right in children:
            origins.append(origins[left] if origins[left] == origins[right] else _UNASSIGNED)
        child, parent = children.ravel(), np.repeat(np.arange(leaves, times.size), 2)
        x = np.column_stack([times[child], times[parent], times[parent]])
        y = np.column_stack([places[child], places[child], places[parent]])
        frame = Layer("line", times[[0, 0]], np.array([0, leaves + 1]), GREY, size=0)
        layers = _by_origin(x, y, np.array(origins)[child], np.unique(origins), 0.8)
        return Panel(f"Time ({self._unit.name})", "", [frame, *layers], log_x=True, downward=True)

    def _shares(self, variant: str) -> Panel | None:
        members = select(self._members, self._members["variant"] == variant)
        ages = select(self._ages, self._ages["variant"] == variant)
        frequencies = dict(zip(ages["population"], ages["frequency"], strict=True))
        names = sorted(
            set(members["population"]) & frequencies.keys(), key=lambda name: (-frequencies[name], name)
        )
        if not names:
            return None
        origins = np.unique(members["origin"])
        counts = np.array(
            [(members["origin"][members["population"] == name, None] == origins).sum(0) for name in names]
        )
        widths = counts / counts.sum(1, keepdims=True) * np.array([[frequencies[name]] for name in names])
        ends, (rows, columns) = np.cumsum(widths, axis=1), np.nonzero(counts)
        x = np.column_stack([(ends - widths)[rows, columns], ends[rows, columns]])
        thickness = float(np.clip(80 / len(names), 6.5, 14))
        layers = _by_origin(x, np.column_stack([rows, rows]), origins[columns], origins, thickness)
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


def _by_origin(
    x: np.ndarray, y: np.ndarray, origins: np.ndarray, every: np.ndarray, size: float
) -> list[Layer]:
    """[lines, points], each line in its origin's colour."""
    layers = []
    for origin in every.tolist():
        colour, name = (PALETTE[(origin - 1) % len(PALETTE)], f"Origin {origin}") if origin else (GREY, "")
        layers.append(Layer("line", *broken(x[origins == origin], y[origins == origin]), colour, name, size))
    return layers
