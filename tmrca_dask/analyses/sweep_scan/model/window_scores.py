"""From one population's raw iHS and nSL to each window's `score`."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np

from tmrca_dask.analyses.contract import Result
from tmrca_dask.analyses.sweep_scan.model.blocks import sums_by_window
from tmrca_dask.analyses.sweep_scan.model.standardise import (
    POOLED_SITES,
    Scale,
    neutral_moments,
    standardised,
)

ENOUGH_WINDOWS = 200
"""With fewer that hold scored sites, one sweep distorts the scale on which it is measured."""
ENOUGH_CONTIG_WINDOWS = 30
"""Shorter contigs are regions or scaffolds, whose ends cut off the haplotypes of a sweep."""
CROWDED_RATIO = 2.2
"""Of the windows' mean score to their lower quartile. In a neutral genome it is under 1.4."""
CROWDED_WINDOW_SITES = 50
"""Sparser windows vary too much by chance for that ratio to tell."""
QUIET_SCORE = 1.8
"""The most that the lower quartile of a crowded genome may score."""
STEADYING_SCORES = 20
"""Added to a mean's count, so that a window with a handful of sites makes no peak."""
NEAR_WINDOWS = 3
PEAK_WINDOWS = 5
SHOULDER_WINDOWS = 25
SHOULDER_SHARE = 0.5


def site_scores(moments: np.ndarray, block: Result) -> np.ndarray:
    return standardised(moments, block["raw"], block["frequency"], block["polarised"])


def window_sums(block: Result, values: np.ndarray) -> np.ndarray:
    return sums_by_window(block["position"], block["window_edges"], values)


class _Squares:
    """The squares of one kind of standardised score, summed by window."""

    def __init__(self) -> None:
        self._sums: dict[str, list[np.ndarray]] = {}

    def add(self, contig: str, block: Result, moments: np.ndarray) -> None:
        squares = site_scores(moments, block) ** 2
        sums = window_sums(block, np.array([np.nansum(squares, axis=0), np.isfinite(squares).sum(axis=0)]))
        self._sums.setdefault(contig, []).append(sums.astype(np.float32))

    @cached_property
    def means(self) -> dict[str, np.ndarray]:
        """By contig, over each window and its two neighbours."""
        means = {}
        for contig, blocks in self._sums.items():
            own = np.concatenate(blocks, axis=1)
            padded = np.pad(own, ((0, 0), (1, 1)))
            squares, count = padded[:, :-2] + own + padded[:, 2:]
            means[contig] = np.where(own[1] > 0, squares / (count + STEADYING_SCORES), np.nan)
        self._sums = {}
        return means


class WindowScores:
    """One population along the genome. Give it every block in order with `scale`, then again with `add`.

    Sweeps widen the scale on which they are measured. So in a genome that is small, or crowded with them,
    windows are scored on a borrowed scale, that of a typical neutral genome.
    """

    def __init__(self, window_bp: int) -> None:
        self.window_bp = window_bp
        self._scale = Scale()
        self._own, self._borrowed = _Squares(), _Squares()
        self._cross = np.zeros((3, 2))
        self._starts: dict[str, int] = {}

    def scale(self, contig: str, block: Result) -> None:
        self._scale.add(block["raw"], block["frequency"], block["polarised"])
        self._borrowed.add(contig, block, neutral_moments())
        if "cross_sums" in block:
            self._cross += block["cross_sums"].sum(axis=-1)
        self._starts.setdefault(contig, int(block["window_edges"][0]))

    def add(self, contig: str, block: Result) -> None:
        self._own.add(contig, block, self.moments)

    @property
    def has_scale(self) -> bool:
        return self._scale.sites >= POOLED_SITES

    @cached_property
    def moments(self) -> np.ndarray:
        return self._scale.moments()

    def cross_standardised(self, raw: np.ndarray) -> np.ndarray:
        """XP-EHH and XP-nSL, [2, sites], in standard deviations from the genome's mean."""
        count, total, squares = self._cross[..., None]
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray((raw - total / count) / np.sqrt(squares / count - (total / count) ** 2))

    @cached_property
    def _borrowed_values(self) -> list[np.ndarray]:
        return [values[np.isfinite(values)] for values in self._borrowed.means.values()]

    @property
    def windows(self) -> int:
        """Those with a score."""
        return sum(map(len, self._borrowed_values))

    @cached_property
    def is_small(self) -> bool:
        return self.windows < ENOUGH_WINDOWS or max(map(len, self._borrowed_values)) < ENOUGH_CONTIG_WINDOWS

    @cached_property
    def _quartile(self) -> float:
        return float(np.quantile(np.concatenate(self._borrowed_values), 0.25))

    @cached_property
    def is_crowded(self) -> bool:
        if self.is_small or self._scale.sites < CROWDED_WINDOW_SITES * self.windows:
            return False
        return bool(np.concatenate(self._borrowed_values).mean() > CROWDED_RATIO * self._quartile)

    @property
    def borrows(self) -> bool:
        return self.has_scale and (self.is_small or self.is_crowded)

    @cached_property
    def scores(self) -> dict[str, np.ndarray]:
        """By contig and window."""
        if not self.borrows:
            return self._own.means
        unit = max(1.0, self._quartile / QUIET_SCORE) if self.is_crowded else 1.0
        return {contig: values / unit for contig, values in self._borrowed.means.items()}

    def block_scores(self, contig: str, block: Result) -> np.ndarray:
        first, last = (block["window_edges"][[0, -1]] - self._starts[contig]) // self.window_bp
        return self.scores[contig][first:last]

    def score_near(self, contig: str, position: int) -> float:
        """The highest within NEAR_WINDOWS."""
        index = (position - self._starts[contig]) // self.window_bp
        return float(
            np.fmax.reduce(self.scores[contig][max(index - NEAR_WINDOWS, 0) : index + NEAR_WINDOWS + 1])
        )

    def peaks(self, min_score: float) -> Iterator[tuple[str, int, float]]:
        """The contig, middle and score of each, in the genome's order."""
        for contig, values in self.scores.items():
            for index, score in summits(np.nan_to_num(values), min_score):
                yield contig, self._starts[contig] + index * self.window_bp + self.window_bp // 2, score


def summits(values: np.ndarray, min_score: float) -> Iterator[tuple[int, float]]:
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
