"""The density of sites. Mutations fall almost evenly, so sites that huddle or keep apart were selected."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from tmrca_dask.core.intervals import Intervals

# Nearer than 10 bases, one event often changes several.
_NEAR_BP = 10, 100
_FAR_BP = 1_000, 5_000
_FARTHER_BP = 15_000, 40_000
_PAIRS_IN_A_BLOCK, _MOST_BLOCKS = 40, 15
_FEWEST_PAIRS, _FEWEST_HUDDLED = 12, 6
_COHORT = 8
_SHORT_HOLE_BP = 3


class SoughtSnps(NamedTuple):
    """The SNPs of one stretch."""

    contig: str
    position: np.ndarray
    bases: Intervals
    """Those in which they were sought."""

    def within(self, bases: Intervals) -> "SoughtSnps":
        return SoughtSnps(self.contig, self.position[bases.contains(self.position)], self.bases & bases)


def clustering(stretches: Iterable[SoughtSnps], genomes: int) -> float:
    """How many times denser sites are beside a site than far from it, if no genealogy explains it. Else 1.

    Old and young loci make up to 2.2 in one admixed genome, and 1.5 in a cohort, whose branches average out.
    """
    stretches = list(stretches)
    # Targets of some kilobases show only from farther off, where one genome's own history shows too.
    limits = {_FAR_BP: 2.5, _FARTHER_BP: 3.5} if genomes >= _COHORT else {_FAR_BP: 3.5}
    ratios = [1.0]
    for band, limit in limits.items():
        near, even = _neighbours(stretches, band)
        by_chance = 2 * even.sum()
        if np.count_nonzero(near) < _FEWEST_HUDDLED or near.sum() < by_chance + 4 * np.sqrt(by_chance):
            continue
        # The median of blocks, as one very diverse gene may hold most of the close pairs.
        blocks = int(np.clip((near.sum() + even.sum()) // _PAIRS_IN_A_BLOCK, 1, _MOST_BLOCKS))
        pairs = zip(np.array_split(near, blocks), np.array_split(even, blocks), strict=True)
        ratio = float(np.median([found.sum() / max(expected.sum(), 0.5) for found, expected in pairs]))
        ratios += [ratio] * (ratio > limit)
    return max(ratios)


def are_targets(inside: Sequence[SoughtSnps], stretches: Sequence[SoughtSnps], genomes: int) -> bool:
    """Whether the part `inside` of these huddled stretches holds the sites, and explains the huddling."""
    (sites, bases), (all_sites, all_bases) = (
        (sum(len(each.position) for each in found), sum(each.bases.total_bp for each in found))
        for found in (inside, stretches)
    )
    # Independent loci differ in age as no neighbouring stretches do, so they may huddle more.
    if sites > 0.9 * all_sites and bases < 0.5 * all_bases:
        return clustering(inside, 1) < 6
    return sites * all_bases > 2 * all_sites * bases and clustering(inside, genomes) == 1


def keeps_apart(stretches: Iterable[SoughtSnps]) -> bool:
    """Whether close sites are lacking, as when one SNP is kept for each tag or each kilobase."""
    near, even = _neighbours(stretches, _FARTHER_BP)
    return bool(even.sum() >= _FEWEST_PAIRS and near.sum() < 0.25 * even.sum() - 2)


def _neighbours(stretches: Iterable[SoughtSnps], band_bp: tuple[int, int]) -> tuple[np.ndarray, np.ndarray]:
    """For each site, its near neighbours, and as many as the density in a farther band would give."""
    near, far = [np.empty(0, np.int64)], [np.empty(0, np.int64)]
    for _, position, bases in stretches:
        along = bases.bases_up_to(position)
        inner = along[along + band_bp[1] <= bases.total_bp]
        for counts, (low, high) in ((near, _NEAR_BP), (far, band_bp)):
            counts.append(along.searchsorted(inner + high) - along.searchsorted(inner + low))
    return np.concatenate(near), np.concatenate(far) * (_NEAR_BP[1] - _NEAR_BP[0]) / (band_bp[1] - band_bp[0])


def dropped_invariants(stretches: Iterable[SoughtSnps]) -> float:
    """The share of an all-sites file's invariant records that a filter seems to have dropped.

    Reads cover runs of bases, variable or not. A filter on records leaves holes of a base or two or, if it
    goes by depth and spares variants, SNPs with no record beside them.
    """
    covered_bp = hole_bp = lone_bp = snps = lone_snps = 0
    for _, position, covered in stretches:
        holes = covered.starts[1:] - covered.ends[:-1]
        lone = covered.ends[covered.ends - covered.starts == 1]
        covered_bp, hole_bp = covered_bp + covered.total_bp, hole_bp + holes[holes <= _SHORT_HOLE_BP].sum()
        lone_bp, snps, lone_snps = (
            lone_bp + len(lone),
            snps + len(position),
            lone_snps + np.isin(position, lone).sum(),
        )
    if snps < 20:
        return 0.0
    return float(max(hole_bp / (covered_bp + hole_bp), lone_snps / snps - lone_bp / covered_bp))
