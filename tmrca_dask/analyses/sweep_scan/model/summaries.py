"""What the search for sweeps sees of each cell, a quarter of a window: haplotypes' reach, and diversity."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tmrca_dask.analyses.sweep_scan.model import sorting
from tmrca_dask.analyses.sweep_scan.model.blocks import sums_by_window
from tmrca_dask.analyses.sweep_scan.model.sites import (
    UNPHASED,
    Ruler,
    SiteDesign,
    Sites,
    allele_counts,
    is_common,
    plain,
)

GROUP_SHARES = np.array([0.05, 0.1, 0.18, 0.32, 0.55, 0.8, 0.97])
"""Of the haplotypes. For each, a cell has the length of the longest haplotype that so many share."""
LEAST_CALLED_SHARE = 0.75
"""Of a haplotype's sites and of a site's haplotypes. Imputing more would invent long matches."""
LEAST_HAPLOTYPES = 8
HOLE_WINDOWS = 3
"""A longer stretch with no SNP at all is a hole in the data, and no sweep."""
_MAP_FLOOR = 1e-9
"""Morgans added to each base, since a map's cold stretches are seldom as cold as it says."""


class Cells(NamedTuple):
    """The first axis of each array is the cell's."""

    reach: np.ndarray
    """[cells, leftwards or rightwards, common SNPs or Morgans, GROUP_SHARES and then a typical pair]."""
    diversity: np.ndarray
    """[cells, 6]: singletons, other rare SNPs, SNPs up to a minor frequency of 0.2, commoner ones, derived
    alleles over 0.8, and the sum of heterozygosity."""
    seen: np.ndarray
    """The share of the cell that is callable and within the data."""
    morgans: np.ndarray
    haplotypes: np.ndarray
    polarised: np.ndarray
    """The share of SNPs about it that have an ancestral allele."""
    reference_reach: np.ndarray
    """[cells, SNPs or Morgans]: of the reference's typical pair, both ways together. Zero with none."""
    divergence: np.ndarray
    """[cells, 4]: the reference's heterozygosity, and the difference in frequency to the powers 2, 4, 10."""


def joined(parts: Sequence[Cells]) -> Cells:
    return Cells(*map(np.concatenate, zip(*parts, strict=True)))


def haplotypes_of(sites: Sites) -> Sites:
    """The well-called sites and haplotypes, phased and imputed where they need it."""
    alleles = sites.alleles
    if alleles.min(initial=0) < 0:
        called = alleles >= 0
        # A site that nearly everyone lacks says nothing against any one haplotype.
        shares = called[called.mean(axis=1) >= np.median(called.mean(axis=1))].mean(axis=0)
        kept = shares >= LEAST_CALLED_SHARE
        lone = np.flatnonzero(kept[:-1:2] != kept[1::2])
        sites = sites.of(kept)
        # Half of an unphased genome is no haplotype.
        for column in (kept.cumsum() - 1)[2 * lone + kept[2 * lone + 1]]:
            sites.alleles[sites.alleles[:, column] == UNPHASED, column] = -1
        sites = sites.select((sites.alleles >= 0).sum(axis=1) >= LEAST_CALLED_SHARE * kept.sum())
    counts = allele_counts(plain(sites.alleles))
    if not (varies := (counts[:, 0] > 0) & (counts[:, 1] > 0)).all():
        sites, counts = sites.select(varies), counts[varies]
    if sites.alleles.view(np.uint8).max(initial=0) > 1:
        sites = sites._replace(alleles=sorting.completed(plain(sites.alleles), is_common(counts)))
    return sites


def summarise(
    sites: Sites, ruler: Ruler, cells: range, design: SiteDesign, joint: tuple[Sites, Sites] | None = None
) -> Cells:
    """The sites reach a flank beyond the cells, where the contig does.

    `joint` is the population and its reference, at the SNPs of the two together.
    """
    edges = np.arange(cells.start, cells.stop + 1) * design.cell_bp
    sites = haplotypes_of(sites)
    count, counts = sites.alleles.shape[1], allele_counts(plain(sites.alleles))
    common, frequency = is_common(counts), counts[:, 1] / max(count, 1)
    minor = np.minimum(counts[:, 0], counts[:, 1])
    classes = [
        (minor == 1) & ~common,
        (minor > 1) & ~common,
        common & (minor <= 0.2 * count),
        common & (minor > 0.2 * count),
        sites.polarised & (frequency > 0.8),
        2 * frequency * (1 - frequency),
    ]
    distance = _Distance(ruler, sites.position, design)
    reference_reach, divergence = np.zeros((len(cells), 2)), np.zeros((len(cells), 4))
    if joint:
        own, other = (allele_counts(plain(each.alleles)) for each in joint)
        called = (own.sum(axis=1) > 0) & (other.sum(axis=1) > 0)
        here, there = (each[called, 1] / each[called].sum(axis=1) for each in (own, other))
        terms = [2 * there * (1 - there), *((here - there) ** power for power in (2, 4, 10))]
        divergence = sums_by_window(joint[0].position[called], edges, np.array(terms)).T
        panel = haplotypes_of(joint[1])
        panel = panel.select(is_common(allele_counts(plain(panel.alleles))))
        reference_reach = _reach(panel, edges, distance, design)[..., -1].sum(axis=1)
    seen = np.diff(distance.seen_bp(edges)) / design.cell_bp
    arrays = (
        _reach(sites.select(common), edges, distance, design),
        sums_by_window(sites.position, edges, np.array(classes)).T,
        seen * (count >= LEAST_HAPLOTYPES),
        np.diff(distance.morgans(edges)),
        np.full(len(cells), count),
        np.full(len(cells), sites.polarised.mean() if len(counts) else 0),
        reference_reach,
        divergence,
    )
    return Cells(*(array.astype(np.float32) for array in arrays))


class _Distance:
    """Along the bases in which a SNP could have been seen."""

    def __init__(self, ruler: Ruler, position: np.ndarray, design: SiteDesign) -> None:
        bounds = np.concatenate([ruler.places[:1, 0], position, ruler.places[-1:, 0]])
        holes = np.flatnonzero(np.diff(bounds) > HOLE_WINDOWS * design.scale_bp)
        self._knots = np.unique(np.concatenate([ruler.places[:, 0], bounds[holes], bounds[holes + 1]]))
        bases = np.diff(self._knots)
        seen = np.diff(ruler.at(self._knots, 2))
        seen[np.isin(np.searchsorted(bounds, self._knots[:-1], "right") - 1, holes)] = 0
        morgans = (np.diff(ruler.at(self._knots, 1)) + _MAP_FLOOR * bases) * seen / bases
        self._seen, self._morgans = np.append(0, seen.cumsum()), np.append(0, morgans.cumsum())

    def seen_bp(self, position: np.ndarray) -> np.ndarray:
        return np.interp(position, self._knots, self._seen)

    def morgans(self, position: np.ndarray) -> np.ndarray:
        return np.interp(position, self._knots, self._morgans)


def _reach(sites: Sites, edges: np.ndarray, distance: _Distance, design: SiteDesign) -> np.ndarray:
    count, middles = sites.alleles.shape[1], (edges[:-1] + edges[1:]) / 2 + 0.25
    result = np.zeros((len(middles), 2, 2, len(GROUP_SHARES) + 1), np.float32)
    if count < 2:
        return result
    groups = np.clip(np.round(GROUP_SHARES * count), 2, count).astype(np.int64)
    for side, sign in enumerate((1, -1)):
        position, at = sign * sites.position[::sign], sign * middles[::sign]
        furthest = sign * distance.morgans(sign * (at - design.flank_bp))
        here = sign * distance.morgans(sign * at)
        found = sorting.reaches(
            plain(sites.alleles[::sign]),
            np.append(furthest[:1], sign * distance.morgans(sign * position)),
            np.searchsorted(position, at),
            np.searchsorted(position, at - design.flank_bp),
            here,
            furthest,
            groups,
        )
        result[:, side] = found[::sign]
    return result
