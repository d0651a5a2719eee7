"""Mends the phase switches that cut tracts short.

A switch moves the rest of a tract to the person's other haplotype. Given the ancestor, each person's tract is
followed through both of their haplotypes (Viterbi), and the tails are swapped where it changes over.
"""

from typing import NamedTuple

import numpy as np

from tmrca_dask.analyses.allele_age.model.hmm.sides import Region, Side
from tmrca_dask.core.jit import kernel

# A new allele is about as probable on a tract as off it. This settles ties, and cannot pay for two switches.
NEW_ALLELE_NATS = 1.0
# A tract that has fallen this far from its best has ended.
ENDED_NATS = 40.0
# Two switches fewer heterozygous sites apart than this only step round a mismatch, and are not made.
SHORTEST_STRETCH = 10
NO_PARTNER = -1
AS_CARRIER = -1


class People(NamedTuple):
    """For each column of a region."""

    partner: np.ndarray
    """The column of the same person's other haplotype, or NO_PARTNER."""
    non_carrier: np.ndarray
    """Whether it is known to lack the selected allele."""


def mend_side(
    region: Region,
    rows: np.ndarray,
    side: Side,
    ancestor: np.ndarray,
    gain_nats: np.ndarray,
    mismatch_nats: np.ndarray,
    switch_nats: float,
    carriers: np.ndarray,
    people: People,
) -> int:
    """Swap tails in the region's own calls, whose `rows` run outwards. Returns the number of switches.

    The three arrays cover the side's first sites: the ancestor's allele, what a tract gains by keeping the
    site, and what it loses by differing there.
    """
    if not len(ancestor):
        return 0
    modelled = np.abs(side.rows[: len(ancestor)] - rows[0])
    codes = np.full(modelled[-1] + 1, AS_CARRIER, np.int8)
    gain, mismatch = np.zeros(len(codes)), np.full(len(codes), NEW_ALLELE_NATS)
    codes[modelled] = side.codes[np.arange(len(ancestor)), ancestor]
    gain[modelled], mismatch[modelled] = gain_nats, mismatch_nats
    return _mend(region.calls, rows, codes, gain, mismatch, switch_nats, carriers, people)


@kernel
def _mend(
    calls: np.ndarray,
    rows: np.ndarray,
    ancestor: np.ndarray,
    gain: np.ndarray,
    mismatch: np.ndarray,
    switch_nats: float,
    carriers: np.ndarray,
    people: People,
) -> int:
    seen = np.zeros(calls.shape[1], np.bool_)
    # Whether the best path to each of the two haplotypes changed over just before each site.
    changed = np.zeros((len(ancestor), 2), np.bool_)
    swap = np.zeros(len(ancestor), np.bool_)
    switches = 0
    for own in carriers:
        other = people.partner[own]
        if other == NO_PARTNER or seen[own]:
            continue
        seen[other] = True
        on_own, on_other = 0.0, -np.inf if people.non_carrier[other] else 0.0
        best, end, ends_on = 0.0, -1, 0
        for j in range(len(ancestor)):
            first, second = calls[rows[j], own], calls[rows[j], other]
            changed[j, 0] = changed[j, 1] = False
            if first != second and first >= 0 and second >= 0:
                changed[j, 0], changed[j, 1] = (
                    on_other - switch_nats > on_own,
                    on_own - switch_nats > on_other,
                )
                on_own, on_other = max(on_own, on_other - switch_nats), max(on_other, on_own - switch_nats)
            expected = first if ancestor[j] == AS_CARRIER else ancestor[j]
            on_own += gain[j] - (mismatch[j] if first != expected and first >= 0 else 0.0)
            on_other += gain[j] - (mismatch[j] if second != expected and second >= 0 else 0.0)
            if max(on_own, on_other) > best:
                best, end, ends_on = max(on_own, on_other), j, 1 if on_other > on_own else 0
            elif max(on_own, on_other) < best - ENDED_NATS:
                break
        nearest, further, heterozygous = len(rows), -1, 0
        for j in range(end, -1, -1):
            heterozygous += calls[rows[j], own] != calls[rows[j], other]
            swap[j] = changed[j, ends_on]
            if not swap[j]:
                continue
            ends_on, nearest = 1 - ends_on, j
            if further >= 0 and heterozygous < SHORTEST_STRETCH:
                swap[j] = swap[further] = False
                further, switches = -1, switches - 1
            else:
                further, heterozygous, switches = j, 0, switches + 1
        swapping = False
        for j in range(nearest, len(rows)):
            swapping ^= j <= end and swap[j]
            if swapping:
                calls[rows[j], own], calls[rows[j], other] = calls[rows[j], other], calls[rows[j], own]
    return switches
