"""Sets of bases on one contig."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray

from tmrca_dask.core.identity import digest

_FAR = 2**62

MAX_POSITION = 10**12


class Intervals:
    """Sorted ranges that neither touch nor overlap, 0-based and half-open as in BED.

    Methods that take positions take them 1-based, as in VCF: p lies in a range when start < p <= end.
    """

    def __init__(self, starts: ArrayLike = (), ends: ArrayLike = ()) -> None:
        """The union of any ranges, in any order. Empty ones are dropped."""
        first = np.atleast_1d(np.asarray(starts, np.int64))
        last = np.atleast_1d(np.asarray(ends, np.int64))
        filled = last > first
        first, last = first[filled], last[filled]
        if (first[1:] <= last[:-1]).any():
            order = np.argsort(first, kind="stable")
            first, reach = first[order], np.maximum.accumulate(last[order])
            apart = first[1:] > reach[:-1]
            first, last = first[np.append(True, apart)], reach[np.append(apart, True)]
        self.starts: NDArray[np.int64] = first
        self.ends: NDArray[np.int64] = last

    def __len__(self) -> int:
        return len(self.starts)

    def __iter__(self) -> Iterator[tuple[int, int]]:
        return zip(self.starts.tolist(), self.ends.tolist(), strict=True)

    def __repr__(self) -> str:
        return f"Intervals({self.starts}, {self.ends})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Intervals) and self.fingerprint == other.fingerprint

    def __hash__(self) -> int:
        return hash(self.fingerprint)

    def __or__(self, other: "Intervals") -> "Intervals":
        return Intervals(np.append(self.starts, other.starts), np.append(self.ends, other.ends))

    def __and__(self, other: "Intervals") -> "Intervals":
        first = np.searchsorted(other.ends, self.starts, "right")
        counts = np.searchsorted(other.starts, self.ends, "left") - first
        mine = np.repeat(np.arange(len(self)), counts)
        theirs = np.arange(len(mine)) + (first - np.cumsum(counts) + counts)[mine]
        return Intervals(
            np.maximum(self.starts[mine], other.starts[theirs]),
            np.minimum(self.ends[mine], other.ends[theirs]),
        )

    def __sub__(self, other: "Intervals") -> "Intervals":
        if not len(other):
            return self
        return self & Intervals(np.append(-_FAR, other.ends), np.append(other.starts, _FAR))

    @property
    def total_bp(self) -> int:
        return int(self._cumulative_bp[-1])

    @cached_property
    def fingerprint(self) -> str:
        return digest(self.starts, self.ends)

    def clip(self, start: int, end: int) -> "Intervals":
        """The part within one range, in time that depends on that part alone."""
        inside = slice(np.searchsorted(self.ends, start, "right"), np.searchsorted(self.starts, end, "left"))
        return Intervals(np.maximum(self.starts[inside], start), np.minimum(self.ends[inside], end))

    def contains(self, positions: ArrayLike) -> NDArray[np.bool_]:
        positions = np.asarray(positions, np.int64)
        return np.searchsorted(self.starts, positions) > np.searchsorted(self.ends, positions)

    def bases_up_to(self, positions: ArrayLike) -> NDArray[np.int64]:
        """How many of the bases lie at or before each position. A BED range holds f(end) - f(start)."""
        positions = np.asarray(positions, np.int64)
        if not len(self):
            return np.zeros_like(positions)
        begun = np.searchsorted(self.starts, positions)
        beyond = np.maximum(self.ends[begun - 1] - positions, 0)
        return np.where(begun > 0, self._cumulative_bp[begun] - beyond, 0)

    @cached_property
    def _cumulative_bp(self) -> NDArray[np.int64]:
        return np.append(0, np.cumsum(self.ends - self.starts))
