"""Which site under a peak is the selected one.

At the selected site, every carrier lies on a long tract of one ancestral haplotype, and nobody else does.
Farther off, recombination has put other haplotypes among the carriers, or taken tracts from them.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tmrca_dask.analyses.allele_age.hmm.background import background_gains, miscopy_probability
from tmrca_dask.analyses.sweep_scan.tracts import follow_ancestor, tract_factors

PANEL = 32
ROUNDS = 4
AGE_STEP = 2.0
NATS_PER_EVIDENCE = 4.0
"""Carriers share ancestry, so the star model counts each recombination several times."""
ANCESTRAL_ODDS = 0.02
"""The prior odds that an allele called ancestral is the selected one."""


@dataclass(frozen=True)
class Neighbourhood:
    """The common SNPs round a peak."""

    alleles: np.ndarray
    morgans: np.ndarray
    polarised: np.ndarray
    """Where allele 1 is known to be derived."""
    eligible: np.ndarray
    """The sites that may be chosen. The others only show the tracts."""
    population_rate: float
    """4 N, which turns Morgans into the background's recombination."""


class Choice(NamedTuple):
    row: int
    allele: int
    generations: float
    """A rough age, to within `AGE_STEP`."""
    log_ratio: float
    """Of the carriers' likelihood under the star model, to that as ordinary haplotypes."""
    probabilities: np.ndarray
    """That each site is the selected one."""


def choose_site(region: Neighbourhood, row: int, allele: int, random: np.random.Generator) -> Choice:
    """From a first guess, fit the ancestor, its age and a panel, move to the likeliest site, and repeat."""
    preference = random.permutation(region.alleles.shape[1])
    seen = set()
    for _ in range(ROUNDS):
        seen.add((region.alleles[row] == allele).tobytes())
        choice = _likeliest(region, row, allele, preference)
        row, allele = choice.row, choice.allele
        if (region.alleles[row] == allele).tobytes() in seen:
            break
    return choice


class _Side:
    """The region as seen looking one way."""

    def __init__(self, region: Neighbourhood, step: int, others: np.ndarray) -> None:
        self.step = step
        self.alleles = np.ascontiguousarray(region.alleles[::step])
        self.gaps = np.abs(np.diff(region.morgans[::step], prepend=region.morgans[::step][0]))
        self._redraws = region.population_rate * np.roll(self.gaps, -1)
        self.gains = self._gains(self.alleles, others[:PANEL])
        # A haplotype cannot copy itself, so each half of the panel copies from outside that half.
        for half in np.array_split(others[:PANEL], 2):
            rest = others[~np.isin(others, half)][:PANEL]
            if len(half) and len(rest):
                self.gains[:, half] = self._gains(self.alleles.take(half, axis=1), rest)

    def _gains(self, alleles: np.ndarray, panel: np.ndarray) -> np.ndarray:
        stay = np.exp(-self._redraws / len(panel))
        return background_gains(
            alleles, self.alleles.take(panel, axis=1), stay, miscopy_probability(len(panel))
        )

    def beyond(self, row: int) -> slice:
        return slice(row + 1 if self.step == 1 else len(self.alleles) - row, None)

    def stays(self, generations: float) -> np.ndarray:
        # Even where the map is flat, a tract may end.
        return np.minimum(np.exp(-generations * self.gaps), 1 - 1e-5)

    def follow(self, row: int, carriers: np.ndarray, generations: float) -> np.ndarray:
        rows = self.beyond(row)
        return follow_ancestor(self.alleles[rows], self.gains[rows], self.stays(generations)[rows], carriers)

    def log_factors(self, rows: slice, ancestor: np.ndarray, generations: float) -> np.ndarray:
        stays = self.stays(generations)[rows]
        return np.log(
            tract_factors(self.alleles[rows], self.gains[rows], stays, ancestor[:: self.step][rows])
        )


def _likeliest(region: Neighbourhood, row: int, allele: int, preference: np.ndarray) -> Choice:
    carriers = region.alleles[row] == allele
    others = preference[region.alleles[row, preference] == 1 - allele]
    left, right = sides = _Side(region, -1, others), _Side(region, 1, others)
    generations = 8 / max(np.ptp(region.morgans), 1e-9)
    ancestor = np.concatenate(
        [left.follow(row, carriers, generations)[::-1], [allele], right.follow(row, carriers, generations)]
    ).astype(np.int8)

    def fit(generations: float) -> float:
        totals = (side.log_factors(side.beyond(row), ancestor, generations).sum(axis=0) for side in sides)
        return sum(float(total[carriers].sum()) for total in totals)

    best = fit(generations)
    for step in (AGE_STEP, 1 / AGE_STEP):
        start = generations
        while (tried := fit(generations * step)) > best + 0.5:
            best, generations = tried, generations * step
        if generations != start:
            break

    # Each haplotype's log likelihood ratio as a carrier, with the selected site at each row.
    leftwards, rightwards = (side.log_factors(slice(None), ancestor, generations) for side in sides)
    left_terms = leftwards[::-1] - np.log(left.gains[::-1])
    own_terms = np.log(right.gains) - rightwards
    ratios = (left_terms + own_terms).cumsum(axis=0) - left_terms + rightwards.sum(axis=0)
    weights = np.where(region.alleles < 0, ratios > 0, region.alleles == ancestor[:, None])
    log_ratios = (ratios * weights).sum(axis=1, dtype=float)

    evidence = log_ratios / NATS_PER_EVIDENCE + np.log(ANCESTRAL_ODDS) * (region.polarised & (ancestor == 0))
    evidence[~region.eligible] = -np.inf
    row = int(evidence.argmax())
    odds = np.exp(evidence - evidence[row])
    return Choice(row, int(ancestor[row]), generations, float(log_ratios[row]), odds / odds.sum())
