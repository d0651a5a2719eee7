"""From one population's raw scores to its peaks."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from tmrca_dask.analyses.contract import Result
from tmrca_dask.analyses.sweep_scan.standardise import Scale, standardised

ENOUGH_WINDOWS = 200
"""With fewer that hold scored sites, one sweep distorts the scale on which it is measured."""
STEADYING_SITES = 10
"""Added to a mean's count, so that a window with a handful of sites makes no peak."""
NEUTRAL_QUARTILE = 0.6
"""Just under the lower quartile of the windows' mean squares in a neutral genome."""
PEAK_WINDOWS = 5
SHOULDER_WINDOWS = 25
SHOULDER_SHARE = 0.5


class Peak(NamedTuple):
    contig: str
    start: int
    """Of its highest window."""
    end: int
    score: float


def site_scores(moments: np.ndarray, block: Result) -> np.ndarray:
    return standardised(moments, block["raw"], block["frequency"], block["polarised"])


def window_sums(block: Result, values: np.ndarray) -> np.ndarray:
    """Of values[..., sites] over each window. NaN counts as zero."""
    bounds = np.searchsorted(block["position"], block["window_edges"], "right")
    totals = np.insert(np.nancumsum(values, axis=-1, dtype=float), 0, 0, axis=-1)
    return np.diff(totals[..., bounds], axis=-1)


@dataclass
class Profile:
    """One population along the genome. Give it every block with `scale`, then each in order with `add`."""

    window_bp: int
    frequencies: Scale = field(default_factory=Scale)
    _sums: dict[str, list[np.ndarray]] = field(default_factory=dict)
    _starts: dict[str, int] = field(default_factory=dict)

    def scale(self, block: Result) -> None:
        self.frequencies.add(block["raw"], block["frequency"], block["polarised"])

    @cached_property
    def moments(self) -> np.ndarray:
        return self.frequencies.moments()

    def add(self, contig: str, block: Result) -> None:
        squares = site_scores(self.moments, block) ** 2
        sums = window_sums(block, np.array([np.nansum(squares, axis=0), np.isfinite(squares).sum(axis=0)]))
        self._sums.setdefault(contig, []).append(sums.astype(np.float32))
        self._starts.setdefault(contig, int(block["window_edges"][0]))

    @cached_property
    def scores(self) -> dict[str, np.ndarray]:
        """By contig, the mean square of iHS and nSL in each window and its two neighbours.

        Where sweeps fill much of the genome they widen the scale, and its quiet part then sets the unit.
        """
        means = {}
        for contig, blocks in self._sums.items():
            own = np.concatenate(blocks, axis=1)
            padded = np.pad(own, ((0, 0), (1, 1)))
            squares, count = padded[:, :-2] + own + padded[:, 2:]
            means[contig] = np.where(own[1] > 0, squares / (count + 2 * STEADYING_SITES), np.nan)
        known = np.concatenate([values[values > 0] for values in means.values()] or [np.empty(0)])
        unit = min(1.0, float(np.quantile(known, 0.25)) / NEUTRAL_QUARTILE) if len(known) else 1.0
        return {contig: values / unit for contig, values in means.items()}

    @cached_property
    def windows(self) -> int:
        """Those with a score."""
        return sum(int(np.isfinite(values).sum()) for values in self.scores.values())

    @property
    def is_small(self) -> bool:
        return self.windows < ENOUGH_WINDOWS

    def block_scores(self, contig: str, block: Result) -> np.ndarray:
        first, last = (block["window_edges"][[0, -1]] - self._starts[contig]) // self.window_bp
        return self.scores[contig][first:last]

    def peaks(self, min_score: float) -> list[Peak]:
        """In the genome's order. A genome too small to judge by gives its highest peak, however low."""
        if self.is_small and self.windows:
            highest = max(np.nanmax(values, initial=0) for values in self.scores.values())
            min_score = min(min_score, highest)
        return [
            Peak(
                contig, start := self._starts[contig] + index * self.window_bp, start + self.window_bp, score
            )
            for contig, values in self.scores.items()
            for index, score in _summits(np.nan_to_num(values), min_score)
        ]


def _summits(values: np.ndarray, min_score: float) -> Iterator[tuple[int, float]]:
    """The highest window in its surroundings, unless it lies on the shoulder of a higher one."""
    for index in np.flatnonzero(values >= min_score).tolist():
        near = max(index - PEAK_WINDOWS, 0)
        if near + values[near : index + PEAK_WINDOWS + 1].argmax() != index:
            continue
        sides = values[index::-1][: SHOULDER_WINDOWS + 1], values[index:][: SHOULDER_WINDOWS + 1]
        if not any(_is_shoulder(side) for side in sides):
            yield index, float(values[index])


def _is_shoulder(side: np.ndarray) -> bool:
    """Whether `side[0]` is far below a later value, or joined to a higher one with no deep valley between."""
    top = int(side.argmax())
    return top > 0 and bool(
        side[0] < SHOULDER_SHARE * side[top] or side[:top].min() > SHOULDER_SHARE * side[0]
    )
