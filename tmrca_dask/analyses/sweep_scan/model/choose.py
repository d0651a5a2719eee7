"""Which site under a peak is the selected one.

As in the haplotype model, every carrier of the selected allele lies on a tract of one ancestor's haplotype.
So each long tract that carries an allele speaks for it, and each short one against it: at any other site,
recombination has taken tracts from the carriers, or the allele is older than the sweep and has others too.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tmrca_dask.core.jit import kernel

WEIGHTS = (0.23, -0.29, 0.43, -3.12)
"""Of the `tract_terms`, in nats. `python -m studies.sweep_scan --fit --runs 120` fits them."""
WEIGHED_HAPLOTYPES = 200
SHORT_TRACT, SPANNING_TRACT = 0.1, 0.2
"""As shares of the carriers' median: a whole tract, and its shorter side."""
ANCESTRAL_ODDS = 0.02
"""The prior odds that an allele called ancestral is the selected one."""
LONE_SITES = 60
"""A mismatch with no other within this many common SNPs is a mutation or a wrong call, and ends no tract."""
ROUNDS = 2

_STAY, _MISMATCH, _MATCH = 0.997, 0.003, 1.15
"""At each common SNP: the chance that a tract goes on, and the likelihood ratios of being on it."""


@dataclass(frozen=True)
class Neighbourhood:
    """The common SNPs round a peak."""

    alleles: np.ndarray
    position: np.ndarray
    morgans: np.ndarray
    polarised: np.ndarray
    """Where allele 1 is known to be derived."""
    eligible: np.ndarray
    """The rows that may be chosen. The others only show the tracts."""
    near_bp: int
    """A choice this near the selected site is half as good as a hit."""


class Choice(NamedTuple):
    row: int
    allele: int
    tract_bp: float
    """The median among its carriers."""
    probabilities: np.ndarray
    """That each site is the selected one."""


def choose_site(region: Neighbourhood, row: int, allele: int) -> Choice:
    """`row` and `allele` are a first guess. Each round takes the ancestor from the last one's carriers."""
    rows = region.eligible
    for _ in range(ROUNDS):
        ancestor = ancestral_haplotype(region.alleles, row, allele)
        evidence = tract_terms(region, ancestor, row) @ WEIGHTS
        evidence += np.log(ANCESTRAL_ODDS) * (region.polarised & (ancestor == 0))[rows]
        probabilities = np.zeros(len(ancestor))
        probabilities[rows] = np.exp(evidence - evidence.max())
        probabilities /= probabilities.sum()
        reach = np.searchsorted(
            region.position, np.add.outer([-region.near_bp, region.near_bp], region.position)
        )
        nearby = np.diff(np.append(0, probabilities.cumsum())[reach], axis=0)[0]
        row = int(rows[(probabilities + nearby)[rows].argmax()])
        allele = int(ancestor[row])
    left, right = _tract_ends(region.alleles, ancestor, row, row + 1)[:, 0, region.alleles[row] == allele]
    return Choice(
        row, allele, float(np.median(region.position[right] - region.position[left])), probabilities
    )


def ancestral_haplotype(alleles: np.ndarray, row: int, allele: int) -> np.ndarray:
    carriers = alleles[row] == allele
    left, right = _follow(alleles[row::-1].copy(), carriers), _follow(alleles[row:], carriers)
    return np.concatenate([left[:0:-1], right])


def tract_terms(region: Neighbourhood, ancestor: np.ndarray, guess: int) -> np.ndarray:
    """float64[eligible, 4], about the ancestor's allele at each site.

    They count its carriers; those on a short tract; the other haplotypes with a tract on both sides, which
    are most common near the selected site; and, as a logarithm, the carriers with next to no tract.

    A tract ends by recombination and shows it at a SNP, so its length is the mean of three measures:
    Morgans, SNPs and bases, each over its median at `guess`.
    """
    first, last = region.eligible[0], region.eligible[-1] + 1
    left, right = _tract_ends(region.alleles, ancestor, first, last)
    carriers = region.alleles[guess] == ancestor[guess]
    measures = np.array([region.morgans, np.arange(len(ancestor)), region.position])
    medians = np.median(
        measures[:, right[guess - first, carriers]] - measures[:, left[guess - first, carriers]], axis=1
    )
    distance = (measures[medians > 0] / medians[medians > 0, None]).sum(axis=0) / max((medians > 0).sum(), 1)
    here = distance[first:last, None]
    leftwards, rightwards = here - distance[left], distance[right] - here
    short = SHORT_TRACT / (SHORT_TRACT + leftwards + rightwards)
    spanning = 1 - SPANNING_TRACT / (SPANNING_TRACT + np.minimum(leftwards, rightwards))
    calls = region.alleles[first:last]
    carries = np.where(calls < 0, (1 - short) ** 4, calls == ancestor[first:last, None])
    sums = np.array([carries, carries * short, (1 - carries) * spanning, carries * short**3]).sum(axis=2)
    # Haplotypes share ancestry, so a larger sample says less than its size suggests.
    sums *= np.sqrt(WEIGHED_HAPLOTYPES / calls.shape[1])
    return np.column_stack([*sums[:3], np.log1p(sums[3])])


@kernel(reassociate=True)
def _follow(alleles: np.ndarray, carriers: np.ndarray) -> np.ndarray:
    """The ancestor's allele at each row in turn: the vote of the carriers likely to be still on its tract."""
    ancestor = np.empty(len(alleles), np.int8)
    on_tract = carriers.astype(np.float64)
    for row in range(len(alleles)):
        vote = 0.0
        for j in range(len(on_tract)):
            vote += on_tract[j] * ((alleles[row, j] == 1) - (alleles[row, j] == 0))
        ancestor[row] = vote > 0
        for j in range(len(on_tract)):
            call, before = alleles[row, j], on_tract[j] * _STAY
            after = before * (1.0 if call < 0 else _MATCH if call == ancestor[row] else _MISMATCH)
            on_tract[j] = max(after / (after + 1 - before), 1e-30 * carriers[j])
    return ancestor


@kernel
def _tract_ends(alleles: np.ndarray, ancestor: np.ndarray, first: int, last: int) -> np.ndarray:
    """[left or right, rows `first` to `last`, haplotypes]: the nearest other row that ends a tract."""
    sites, count = alleles.shape
    breaks = np.zeros((sites, count), np.bool_)
    nearest = np.full(count, -LONE_SITES - 1, np.int32)
    for row in range(sites):
        for j in range(count):
            if alleles[row, j] == 1 - ancestor[row]:
                if row - nearest[j] <= LONE_SITES:
                    breaks[row, j] = breaks[nearest[j], j] = True
                nearest[j] = row
    ends = np.empty((2, last - first, count), np.int32)
    for side in range(2):
        start, stop, step = (sites - 1, first - 1, -1) if side else (0, last, 1)
        nearest[:] = start
        for row in range(start, stop, step):
            for j in range(count):
                if first <= row < last:
                    ends[side, row - first, j] = nearest[j]
                nearest[j] = row if breaks[row, j] else nearest[j]
    return ends
