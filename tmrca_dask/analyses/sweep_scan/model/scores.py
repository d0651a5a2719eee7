"""Raw iHS, nSL and Garud's H of one block, exactly as on the whole chromosome.

Two haplotypes may match for tens of megabases, so no fixed overlap between blocks would do. But all that
lies beyond a block acts through the sites at which some pair first differs, and there are fewer of those
than haplotypes. A block therefore overlaps the whole of its chromosome, thinned to these sites.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from tmrca_dask.analyses.sweep_scan.model import kernels

GARUD = ("h1", "h12", "h123", "h2_h1")


@dataclass(frozen=True)
class GapRules:
    max_gap_bp: int
    gap_scale_bp: int | None
    """None under a mask, where a gap counts by its callable share."""

    def steps(self, places: np.ndarray) -> np.ndarray:
        """From each site to the next: one site, the distance, and whether the gap is too long to cross."""
        bases, morgans, callable_bp = np.diff(places, axis=0).T
        counted = callable_bp if self.gap_scale_bp is None else np.minimum(bases, self.gap_scale_bp)
        return np.column_stack([np.ones(len(bases)), morgans * counted / bases, bases > self.max_gap_bp])


class Stretch(NamedTuple):
    """Some sites of a block, in order, among them its first and its last."""

    alleles: np.ndarray
    """int8[sites, haplotypes]."""
    places: np.ndarray
    """float64[sites, 3]: the bases, Morgans and callable bases from the contig's start."""
    steps: np.ndarray
    """float64[sites - 1, 3]: the sum of `GapRules.steps` from each of these sites to the next."""

    def thinned(self, matching: np.ndarray, *, from_end: bool) -> "Stretch":
        """The sites that part the pairs still `matching`, met from one end, and the one before each."""
        if not len(self.alleles):
            return self
        inwards = slice(None, None, -1 if from_end else 1)
        kept = kernels.parting_rows(_plain(self.alleles[inwards]), matching)
        kept[:-1] |= kept[1:]
        kept[[0, -1]] = True
        rows = np.flatnonzero(kept[inwards])
        return Stretch(self.alleles[rows], self.places[rows], np.add.reduceat(self.steps, rows[:-1], axis=0))


def all_pairs(count: int) -> np.ndarray:
    """The bits of `kernels.parting_rows`, for haplotypes not yet seen to differ."""
    everyone = np.packbits(np.arange(-(-count // 64) * 64) < count, bitorder="little").view(np.uint64)
    matching = np.tile(everyone, (count, 1))
    own = np.arange(count)
    matching[own, own // 64] ^= np.uint64(1) << (own % 64).astype(np.uint64)
    return matching


def haplotype_scores(
    block: Stretch,
    scored: np.ndarray,
    rules: GapRules,
    before: Iterable[Stretch] = (),
    after: Iterable[Stretch] = (),
) -> np.ndarray:
    """float64[2, scored sites]: iHS and nSL, unstandardised, positive where allele 1 has longer haplotypes.

    `before` and `after` are the other blocks, nearest first. They are drawn only while some pair matches.
    """
    if not scored.any():
        return np.empty((2, 0))
    columns = np.flatnonzero(block.alleles.max(axis=0) >= 0)
    block = _of_columns(block, columns)
    lengths = np.zeros((2, 2, scored.sum()))
    for others, step in ((before, 1), (after, -1)):
        matching = all_pairs(len(columns))
        flank = []
        for other in others:
            if len(other.alleles):
                flank.append(_of_columns(other, columns).thinned(matching, from_end=step == 1))
            if not matching.any():
                break
        stretches = [*flank[::-1], block][::step]
        alleles = _plain(np.concatenate([stretch.alleles for stretch in stretches])[::step])
        rank, distance, barriers = np.vstack([np.zeros(3), _steps(stretches, rules)[::step]]).cumsum(axis=0).T
        wanted = np.append(np.zeros(len(alleles) - len(scored), bool), scored[::step])
        measure = kernels.lengths_by_sorting if alleles.min() >= 0 else kernels.lengths_by_pairs
        found = measure(alleles, wanted, rank.astype(np.int64), distance.copy(), barriers.astype(np.int64))
        lengths += found[..., ::step]
    with np.errstate(divide="ignore", invalid="ignore"):
        scores = np.log(lengths[:, 1] / lengths[:, 0])
    # Where the map is flat, an allele's haplotypes may have no length at all.
    return np.where(np.isfinite(scores), scores, np.nan)


def garud_h(alleles: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """float64[4, windows]: H1, H12, H123 and H2/H1 of the rows between each two bounds.

    As in scikit-allel, a missing call counts as an allele. Haplotypes with no call in a window are left out.
    """
    result = np.full((len(GARUD), len(bounds) - 1), np.nan)
    for window, prints in enumerate(kernels.fingerprints(alleles, bounds)):
        if len(rows := alleles[bounds[window] : bounds[window + 1]]):
            counts = np.unique(prints[rows.max(axis=0) >= 0], return_counts=True)[1]
            shares = np.sort(counts)[::-1] / counts.sum()
            h1, h12, h123 = (shares[:top].sum() ** 2 + shares[top:] @ shares[top:] for top in (1, 2, 3))
            result[:, window] = h1, h12, h123, 1 - shares[0] ** 2 / h1
    return result


def _steps(stretches: Sequence[Stretch], rules: GapRules) -> np.ndarray:
    pieces = [stretches[0].steps]
    for left, right in pairwise(stretches):
        pieces += [rules.steps(np.array([left.places[-1], right.places[0]])), right.steps]
    return np.concatenate(pieces)


def _of_columns(stretch: Stretch, columns: np.ndarray) -> Stretch:
    if len(columns) == stretch.alleles.shape[1]:
        return stretch
    return stretch._replace(alleles=stretch.alleles.take(columns, axis=1))


def _plain(array: np.ndarray) -> np.ndarray:
    """Numba compiles a kernel anew for an array that is strided or read-only."""
    return np.require(array, requirements=("C", "W"))
