"""Where a genome shows sweeps, and how many such peaks it would show without any.

A network, fitted to simulations, sets the `Cells` round each place against the genome's typical ones.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.ndimage import convolve1d, maximum_filter1d
from scipy.special import expit, log_expit

from tmrca_dask.analyses.sweep_scan.model import fitted
from tmrca_dask.analyses.sweep_scan.model.sites import CELLS_IN_WINDOW, SiteDesign
from tmrca_dask.analyses.sweep_scan.model.summaries import GROUP_SHARES, Cells, joined
from tmrca_dask.core.network import Network

RINGS = ((1, 1), (2, 3), (4, 7), (8, 15), (16, 31))
"""The network sees a cell, and on each side the mean of the cells that lie so far from it."""
LEAST_CONTIG_CELLS = 8
"""A shorter contig is not searched: it cannot show haplotypes end."""
PEAK_CELLS = 6 * CELLS_IN_WINDOW
NEAR_CELLS = CELLS_IN_WINDOW
SHOULDER_CELLS, SHOULDERED_LOG_ODDS, DISTINCT_CHANCE = 30 * CELLS_IN_WINDOW, 4.0, 0.6
"""So near a better peak that is so high, a peak needs this chance of a selected site of its own."""
LEAST_LOG_ODDS = -4.0
_MIDDLING_LOG_ODDS = -1.0, 2.0
_TRUSTED_PEAKS = 4
"""The simulations' rate of neutral peaks weighs as much as so many in the genome itself."""
_SURE_CELLS = 400
"""With so many, a genome's typical values are as good as known."""
_LEAST_SPREAD = 0.2
_PADDING = RINGS[-1][1] + 1
_GROUPS = len(GROUP_SHARES) + 1
_BALANCED = [2, 4, 7, _GROUPS + 2, _GROUPS + 4, _GROUPS + 7, 2 * _GROUPS, -6, -1]
"""Those whose difference between the two sides is shown: some reaches, the map, diversity and coverage."""
_BATCH_CELLS = 8_192


class Odds(NamedTuple):
    """Along one contig. NaN where a cell was not searched."""

    first_cell: int
    log_odds: np.ndarray
    """That a selected site lies within a window of each cell, against no sweep at all."""
    location: np.ndarray
    """The log odds that it lies in that very cell, given a sweep in the region."""
    neutral_rate: float
    """For each cell of a genome like this one with no sweep, the peaks whose log odds are over 0."""

    def between(self, first: int, last: int) -> "Odds":
        first = max(first, self.first_cell)
        cells = slice(first - self.first_cell, last - self.first_cell)
        return Odds(first, self.log_odds[cells], self.location[cells], self.neutral_rate)


class Peak(NamedTuple):
    contig: str
    cell: int
    """The likeliest centre."""
    log_odds: float
    q_value: float


class Surroundings:
    """The network's inputs for one population's genome."""

    def __init__(
        self,
        contigs: Mapping[str, tuple[int, Cells]],
        design: SiteDesign,
        mapped: bool,
        genome: Cells | None = None,
    ) -> None:
        """`contigs` has each one's first cell, and its cells. They are the `genome`, unless that is given."""
        # Where only targets were sequenced, as in an exome, a well-covered cell counts as whole.
        seen = np.concatenate([np.empty(0), *(own.seen[own.seen > 0] for _, own in contigs.values())])
        whole = np.float32(np.quantile(seen, 0.8) if len(seen) else 1)
        genome = genome and genome._replace(seen=genome.seen / whole)
        contigs = {
            name: (first, own._replace(seen=own.seen / whole))
            for name, (first, own) in contigs.items()
            if np.minimum(own.seen / whole, 1).sum() >= LEAST_CONTIG_CELLS
        }
        self.spans: dict[str, tuple[int, slice]] = {}
        """Each contig's first cell, and its rows when all are laid end to end, with padding between."""
        end = 0
        for name, (first, own) in contigs.items():
            self.spans[name] = first, slice(end + _PADDING, end := end + _PADDING + len(own.seen))
        self.searched = np.zeros(end + _PADDING, bool)
        if not contigs:
            return
        rows = np.concatenate([np.arange(span.start, span.stop) for _, span in self.spans.values()])
        cells = joined([own for _, own in contigs.values()])
        genome = genome or cells
        self.searched[rows] = cells.seen > 0
        counts, (means, typical, self._reach_scale) = _counts(cells), _against_genome(cells, genome)
        self._typical = np.append(typical, [design.unphased, mapped]).astype(np.float32)
        self._own = np.zeros((len(self.searched), 2), np.float32)
        self._own[rows] = np.column_stack([np.log(np.maximum(cells.haplotypes, 1) / 100), cells.polarised])
        self.context = np.append(self._typical, self._own[self.searched].mean(axis=0))
        """What the genome and the sample are like."""
        self._means = means.shape[1]
        self._usual_counts = (_counts(genome).sum(axis=0, dtype=float) / genome.seen.sum()).astype(np.float32)
        self._totals = np.zeros((len(self.searched) + 1, self._means + counts.shape[1] + 1))
        self._totals[rows + 1] = np.column_stack([means * cells.seen[:, None], counts, cells.seen])
        self._totals.cumsum(axis=0, out=self._totals)

    def inputs(self, rows: np.ndarray) -> np.ndarray:
        """float32[rows, inputs]. They are the same on either strand."""
        offsets = np.array([*((-far, -near) for near, far in RINGS), *RINGS, (0, 0)])
        places = rows[:, None, None] + offsets
        sums = (self._totals[places[..., 1] + 1] - self._totals[places[..., 0]]).astype(np.float32)
        seen = np.maximum(sums[..., -1:], 0)
        sums[..., : self._means] /= seen + 0.01
        counts = sums[..., self._means : -1]
        counts[:] = np.log((np.maximum(counts, 0) + 0.3) / (seen * self._usual_counts + 0.3))
        sums[..., -1] /= np.diff(offsets)[:, 0] + 1
        # Near a sweep, haplotypes reach further towards it than away from it.
        lean, level = sums[..., :_GROUPS], sums[..., _GROUPS:]
        left, right = slice(len(RINGS)), slice(len(RINGS), -1)
        balanced = level[..., _BALANCED]
        # A sweep may fill a small genome, and then only the lengths themselves show it.
        middle, spread = self._reach_scale
        reach = middle + spread * level[..., : 2 * _GROUPS]
        columns = (
            reach[:, -1],
            (reach[:, left] + reach[:, right])[:, 1:3],
            level[:, -1],
            level[:, left] + level[:, right],
            lean[:, left] - lean[:, right],
            np.abs(lean[:, -1]),
            np.abs(lean[:, left] + lean[:, right])[:, :2],
            np.abs(balanced[:, left] - balanced[:, right]),
            self._own[rows],
            np.broadcast_to(self._typical, (len(rows), len(self._typical))),
        )
        return np.hstack([each.reshape(len(rows), -1) for each in columns])

    def tracks(self, network: Network | None = None) -> dict[str, Odds]:
        """With the shipped networks. Another for detection has no neutral rate."""
        if not self.spans:
            return {}
        rate = np.nan if network else float(np.exp(fitted.network("neutral")(self.context[None])[0, 0]))
        network, rows = network or fitted.network("detection"), np.flatnonzero(self.searched)
        found = np.full((2, len(self.searched)), np.nan, np.float32)
        for first in range(0, len(rows), _BATCH_CELLS):
            batch = rows[first : first + _BATCH_CELLS]
            found[:, batch] = network(self.inputs(batch)).T
        return {
            name: Odds(first, found[0, span], found[1, span], rate)
            for name, (first, span) in self.spans.items()
        }


def _counts(cells: Cells) -> np.ndarray:
    return np.column_stack([cells.diversity, cells.divergence])


def _logs(cells: Cells, cell_morgans: float) -> np.ndarray:
    """Of the reach both ways, the rate of recombination and the reference's reach. Distances are in cells."""
    unit, floor = np.array([[1, cell_morgans], [1, 0.1]], np.float32)
    reach = np.log(cells.reach.sum(axis=1) / unit[:, None] + floor[:, None]).reshape(-1, 2 * _GROUPS)
    rate = np.log((cells.morgans / cell_morgans + 0.02) / (cells.seen + 0.02))
    return np.column_stack([reach, rate, np.log(cells.reference_reach / unit + floor)])


def _against_genome(cells: Cells, genome: Cells) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each cell's lean to the right and its lengths on the genome's scale, what the genome is like, and
    the middle and spread of that scale for each reach."""
    length = genome.seen.sum(dtype=float)
    cell_morgans = genome.morgans.sum(dtype=float) / length
    usual = genome.seen >= np.median(genome.seen[genome.seen > 0]) / 2
    low, middle, high = np.quantile(_logs(genome, cell_morgans)[usual], [0.15, 0.5, 0.8], axis=0)
    # Sweeps lengthen haplotypes, so the lower half of the genome has the greater say.
    spread = np.sqrt((0.65 * (middle - low) + 0.35 * (high - middle)) ** 2 + _LEAST_SPREAD**2)
    snps = genome.diversity[usual, :4].sum(axis=1) / genome.seen[usual]
    typical = [
        *(each[[0, 2, 4, 7, 8, 10, 12, 15, 16, 17]] for each in (middle, np.log(spread))),
        (high - middle)[[2, 4, 7, 10, 12, 15]],
        np.log(_counts(genome).sum(axis=0, dtype=float)[:8] / length + 0.01),
        np.log([(snps.var() + 1) / (snps.mean() + 1), snps.std() / (snps.mean() + 1) + 0.1]),
        [np.log(min(length, _SURE_CELLS) / _SURE_CELLS)],
    ]
    sides = np.log(cells.reach[:, :, 1] / cell_morgans + 0.1) + np.log1p(cells.reach[:, :, 0])
    scores = (_logs(cells, cell_morgans) - middle) / spread
    scale = np.array([middle, spread], np.float32)[:, : 2 * _GROUPS]
    return np.column_stack([sides[:, 1] - sides[:, 0], scores]), np.concatenate(typical), scale


def summits(track: Odds) -> Iterator[tuple[int, float]]:
    """The centre and height of each peak that is the best round it, and no shoulder of a better one."""
    height = np.nan_to_num(track.log_odds, nan=-np.inf)
    chance = np.nan_to_num(expit(track.location))
    near = convolve1d(chance, np.hanning(2 * NEAR_CELLS + 5), mode="constant")
    # A strong sweep has high odds far and wide, and then its location tells where it is.
    merit = np.log(near + 1e-9) + log_expit(height - 2) + 0.1 * height
    tops = np.flatnonzero(merit == maximum_filter1d(merit, 2 * PEAK_CELLS + 1, mode="nearest"))
    height = maximum_filter1d(height, 2 * NEAR_CELLS + 1, mode="nearest")
    tops = tops[(height[tops] >= LEAST_LOG_ODDS) & np.isfinite(merit[tops])]
    for index in tops.tolist():
        rivals = tops[(np.abs(tops - index) <= SHOULDER_CELLS) & (merit[tops] > merit[index])]
        if near[index] >= DISTINCT_CHANCE or not (height[rivals] > SHOULDERED_LOG_ODDS).any():
            yield track.first_cell + index, float(height[index])


@dataclass(frozen=True)
class Search:
    """One population's."""

    tracks: Mapping[str, Odds]

    @cached_property
    def cells(self) -> int:
        return sum(int(np.isfinite(track.log_odds).sum()) for track in self.tracks.values())

    @cached_property
    def peaks(self) -> list[Peak]:
        """In the genome's order."""
        found = [(name, *summit) for name, track in self.tracks.items() for summit in summits(track)]
        log_odds = np.array([height for *_, height in found])
        over_zero = sum(np.isfinite(each.log_odds).sum() * each.neutral_rate for each in self.tracks.values())
        # More middling peaks than the simulations foretell show a genome that is rougher than they were.
        low, high = _MIDDLING_LOG_ODDS
        foretold = over_zero * (fitted.neutral_tail(low) - fitted.neutral_tail(high))
        excess = (_TRUSTED_PEAKS + np.count_nonzero((low < log_odds) & (log_odds <= high))) / (
            _TRUSTED_PEAKS + foretold
        )
        q = q_values(max(float(excess), 1) * over_zero * fitted.neutral_tail(log_odds))
        return [Peak(*each, float(value)) for each, value in zip(found, q, strict=True)]

    def peak_near(self, contig: str, cell: int) -> Peak | None:
        """The highest peak round a cell or with a shoulder there, or else the cell. None if not searched."""
        own = [each for each in self.peaks if each.contig == contig]
        high = [each for each in own if each.log_odds > SHOULDERED_LOG_ODDS]
        near = [each for each in own if abs(each.cell - cell) <= PEAK_CELLS]
        near += [each for each in high if abs(each.cell - cell) <= 2 * PEAK_CELLS]
        if near or contig not in self.tracks:
            return max(near, key=lambda peak: peak.log_odds, default=None)
        track = self.tracks[contig].between(cell - CELLS_IN_WINDOW, cell + CELLS_IN_WINDOW + 1)
        if np.isnan(track.log_odds).all():
            return None
        return Peak(
            contig,
            track.first_cell + int(np.nanargmax(track.log_odds)),
            float(np.nanmax(track.log_odds)),
            1.0,
        )

    def highest(self, contig: str, window_edges: np.ndarray, cell_bp: int) -> np.ndarray:
        """The greatest log odds among the cells that each window touches."""
        if contig not in self.tracks:
            return np.full(len(window_edges) - 1, np.nan)
        track = self.tracks[contig]
        values = np.pad(track.log_odds, (1, 2), constant_values=np.nan)
        ends = np.column_stack([window_edges[:-1] // cell_bp, -(-window_edges[1:] // cell_bp)])
        ends = np.clip(ends - track.first_cell + 1, 0, len(values) - 1)
        return np.fmax.reduceat(values, ends.ravel())[::2]


def q_values(expected: np.ndarray) -> np.ndarray:
    """Benjamini and Hochberg's, given how many peaks as high as each a genome with no sweep would have."""
    order = np.argsort(expected, kind="stable")
    rates = expected[order] / np.arange(1, len(order) + 1)
    return np.minimum(np.minimum.accumulate(rates[::-1])[::-1], 1)[np.argsort(order)]
