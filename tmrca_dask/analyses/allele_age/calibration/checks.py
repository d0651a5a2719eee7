"""Signs that the model of one hard sweep does not describe an allele.

`python -m studies.allele_age refit` finds the first two thresholds again.
"""

from collections.abc import Sequence

import numpy as np

from tmrca_dask.analyses.allele_age.calibration.clades import Clades
from tmrca_dask.analyses.allele_age.model.hmm.sides import Side

NEUTRAL_AGE_SHARE = 0.044
SHORTEST_TRACTS = 0.085
# A neutral allele's deep clades look like origins, so with those a lesser age is enough to call it neutral.
NEUTRAL_AGE_SHARE_IF_MIXED = 0.025
# The least share of the carriers that counts as another origin. A site next to the selected one has a few
# carriers that the sweep never reached, so it takes more if the site is uncertain.
ORIGIN_SHARE, ORIGIN_SHARE_IF_UNCERTAIN = 0.05, 0.35
# About what a split N / 10 generations ago gives.
DIVERGED_NOVELTY = 0.04


def neutral_age(frequency: float, effective_size: float) -> float:
    """The mean age of a neutral allele at this frequency."""
    x = min(frequency, 1 - 1e-9)
    return float(-4 * effective_size * x * np.log(x) / (1 - x))


def shortest_tracts(
    sides: Sequence[Side], clades: Sequence[Clades], star_generations: float, share: float
) -> float:
    """The crossovers expected over a carrier's two tracts, at this quantile of their summed length.

    One origin leaves nearly every carrier a fair tract on one side at least. Another origin leaves none.
    """
    morgans = sum(
        np.append(side.morgans, np.inf)[np.where(found.kept < len(found.ancestor), found.kept, -1)]
        for side, found in zip(sides, clades, strict=True)
    )
    return float(star_generations * np.quantile(morgans, share, method="higher"))


def excess_novelty(
    clades: Sequence[Clades], star_generations: float, effective_size: float, panel: int
) -> float:
    """A carrier's alleles that the panel lacks, and a local one would not, per pairwise difference."""
    novel, private, differences = np.sum([side.novelty for side in clades], axis=0)
    # The ancestor is one haplotype, and may well have a few times its share of private alleles.
    return float(
        (novel - private) / max(differences, 1) - star_generations / (4 * effective_size) - 2 / panel
    )
