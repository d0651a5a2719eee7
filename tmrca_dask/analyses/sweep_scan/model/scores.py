"""Raw iHS, nSL, XP-EHH, XP-nSL and Garud's H.

Two haplotypes may match for tens of megabases, so no fixed overlap between blocks gives exact scores. But all
that lies before a block acts through the haplotypes' sorted order and the starts of their matches. These take
a few numbers for each haplotype, and those of two neighbouring stretches can be joined.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tmrca_dask.analyses.sweep_scan.model import sorting
from tmrca_dask.analyses.sweep_scan.model.sites import Sites, plain

GARUD = ("h1", "h12", "h123", "h2_h1")


@dataclass(frozen=True)
class GapRules:
    max_gap_bp: int
    gap_scale_bp: int | None
    """None under a mask, where a gap counts by its callable share."""

    def steps(self, places: np.ndarray) -> np.ndarray:
        """[3, sites - 1]: from each site to the next, one site, the distance, and a gap too long to cross."""
        bases, morgans, callable_bp = np.abs(np.diff(places, axis=0)).T
        counted = callable_bp if self.gap_scale_bp is None else np.minimum(bases, self.gap_scale_bp)
        return np.array([np.ones(len(bases)), morgans * counted / bases, bases > self.max_gap_bp])


class Matches(NamedTuple):
    """Which haplotypes match, and since where, after a walk along some sites in either direction."""

    order: np.ndarray
    starts: np.ndarray
    """As in `sorting`. They point into `totals`."""
    totals: np.ndarray
    """float64[3, rows]: the sums of `GapRules.steps` from the walk's first site, at the sites that matter."""
    ends: np.ndarray
    """The places of its first and last sites. Empty if it has met none."""

    @classmethod
    def blank(cls, count: int) -> "Matches":
        return cls(
            np.arange(count, dtype=np.uint32), np.zeros(count, np.uint32), np.empty((3, 0)), np.empty((0, 3))
        )

    @property
    def unparted(self) -> bool:
        """Whether some pair has matched all the way."""
        return not self.starts[1:].all()

    def walk(
        self,
        alleles: np.ndarray,
        places: np.ndarray,
        scored: np.ndarray,
        rules: GapRules,
        by_allele: bool = True,
    ) -> tuple["Matches", np.ndarray]:
        """Go on along more sites. Also returns the `shared_lengths` of those that are scored."""
        if not len(places):
            return self, np.empty((2, 2, 0))
        own = np.insert(rules.steps(places), 0, 0, axis=1).cumsum(axis=1)
        totals, ends = self._continued(own, places[[0, -1]], rules)
        order, starts = self.order.copy(), self.starts.copy()
        beyond = np.column_stack([totals, totals[:, -1] + (1, 0, 0)])
        lengths = sorting.shared_lengths(
            plain(alleles), plain(scored), order, starts, plain(beyond), by_allele
        )
        return Matches(order, starts, totals, ends)._pruned(), lengths

    def then(self, later: "Matches", rules: GapRules) -> "Matches":
        """This walk followed by another, which began blank."""
        if not len(self.ends) or not len(later.ends):
            return self if len(self.ends) else later
        # Haplotypes that match all along the later walk keep the order and the starts of this one.
        parted = later.starts > 0
        rank = np.argsort(self.order)[later.order]
        sorter = np.lexsort((rank, parted.cumsum()))
        rank, within = rank[sorter], np.flatnonzero(~parted)
        starts = later.starts + np.uint32(self.totals.shape[1])
        starts[within] = _range_maxima(self.starts, rank[within - 1] + 1, rank[within] + 1)
        return Matches(
            later.order[sorter], starts, *self._continued(later.totals, later.ends, rules)
        )._pruned()

    def _continued(
        self, totals: np.ndarray, ends: np.ndarray, rules: GapRules
    ) -> tuple[np.ndarray, np.ndarray]:
        if not len(self.ends):
            return totals, ends
        between = self.totals[:, -1:] + rules.steps(np.array([self.ends[1], ends[0]]))
        return np.hstack([self.totals, totals + between]), np.array([self.ends[0], ends[1]])

    def _pruned(self) -> "Matches":
        """With only the first and last sites, those at which a match starts, and the one before each."""
        kept = np.zeros(self.totals.shape[1] + 1, bool)
        kept[self.starts] = True
        kept[:-1] |= kept[1:]
        kept[[0, -2]] = True
        starts = (kept.cumsum() - 1)[self.starts].astype(np.uint32)
        return self._replace(starts=starts, totals=self.totals[:, kept[:-1]])


def _range_maxima(values: np.ndarray, first: np.ndarray, last: np.ndarray) -> np.ndarray:
    """Of each values[first:last], as that of two overlapping spans whose length is a power of two."""
    result = np.zeros(len(first), values.dtype)
    powers = np.log2(last - first).astype(int)
    for power in range(powers.max(initial=-1) + 1):
        rows, width = powers == power, 2**power
        result[rows] = np.maximum(values[first[rows]], values[last[rows] - width])
        values = np.maximum(values[:-width], values[width:])
    return result


def arriving(others: Iterable[Matches], count: int, rules: GapRules) -> Matches:
    """The walk up to a block, from those along the other blocks, nearest first and drawn only as needed."""
    matches = Matches.blank(count)
    for other in others:
        matches = other.then(matches, rules)
        if not matches.unparted:
            break
    return matches


def log_ratio(above: np.ndarray, below: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore", invalid="ignore"):
        scores = np.log(above / below)
    # Where the map is flat, haplotypes may have no length at all.
    return np.where(np.isfinite(scores), scores, np.nan)


def cross_scores(own: Sites, reference: Sites, scored: np.ndarray, rules: GapRules) -> np.ndarray:
    """float64[2, scored sites]: XP-EHH and XP-nSL, positive where `own` has the longer haplotypes."""
    lengths = np.zeros((2, 2, scored.sum()))
    for total, sites in zip(lengths, (own, reference), strict=True):
        for way in (slice(None), slice(None, None, -1)):
            blank = Matches.blank(sites.alleles.shape[1])
            total += blank.walk(sites.alleles[way], sites.places[way], scored[way], rules, False)[1][
                :, 0, way
            ]
    return log_ratio(*lengths)


class GarudH:
    """H1, H12, H123 and H2/H1 in each window, from its sites in order.

    As in scikit-allel, a missing call counts as an allele. Haplotypes with no call in a window are left out.
    """

    def __init__(self, window_edges: np.ndarray, count: int) -> None:
        self._edges, self._window = window_edges, -1
        self._hashes, self._called = np.zeros(count, np.uint64), np.zeros(count, bool)
        self.values = np.full((len(GARUD), len(window_edges) - 1), np.nan)
        self.sites = np.zeros(len(window_edges) - 1, np.int64)

    def add(self, alleles: np.ndarray, position: np.ndarray) -> None:
        bounds = np.searchsorted(position, self._edges, "right")
        self.sites += np.diff(bounds)
        for window in np.flatnonzero(np.diff(bounds)).tolist():
            if window != self._window:
                self._window, self._hashes[:], self._called[:] = window, 0, False
            rows = plain(alleles[bounds[window] : bounds[window + 1]])
            sorting.add_fingerprints(rows, self._hashes)
            self._called |= rows.max(axis=0) >= 0
            counts = np.unique(self._hashes[self._called], return_counts=True)[1]
            if len(counts):
                shares = np.sort(counts)[::-1] / counts.sum()
                h1, h12, h123 = (shares[:top].sum() ** 2 + shares[top:] @ shares[top:] for top in (1, 2, 3))
                self.values[:, window] = h1, h12, h123, 1 - shares[0] ** 2 / h1
