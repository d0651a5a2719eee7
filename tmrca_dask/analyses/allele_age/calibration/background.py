"""What the haplotypes round a site say about the population, and about how its variants were called."""

from dataclasses import dataclass

import numpy as np

from tmrca_dask.core.jit import kernel

# Singletons over pairwise differences. It is 1 at a constant size, and about 0.2 after a tenfold crash.
NO_SINGLETONS = 0.08
FEW_SINGLETONS = 0.5
# So much of the logarithm of that ratio is taken for chance, and no more than this for a crash.
STEADY_LOG_CHANGE, DEEPEST_LOG_CHANGE = 0.25, -2.0
LEAST_EFFECTIVE_SIZE = 50.0
# Linkage is measured among so many common SNPs, in pairs this many Morgans apart.
LINKAGE_SITES = 300
LINKAGE_MORGANS = (1e-4, 1e-3)


@dataclass(frozen=True)
class Background:
    effective_size: float
    """Over the whole depth of the genealogy."""
    recent_size: float
    """Over the time that sweeps take."""
    singleton_ratio: float

    @property
    def rare_variants_missing(self) -> bool:
        """Plainly so. `calibrate` finds the subtler cases, from the carriers' own mutations."""
        return self.singleton_ratio < NO_SINGLETONS


def survey_background(
    carriers: np.ndarray,
    non_carriers: np.ndarray,
    morgans: np.ndarray,
    callable_bp: float,
    mutation_rate: float,
) -> Background:
    """Calls are int8[sites, haplotypes], negative where missing. `callable_bp` counts all of the window.

    N is from the non-carriers' diversity, which the sweep leaves nearly whole. A genotyping array lists only
    some of that diversity, so where rare variants are few and linkage says far more, N is from linkage.
    """
    diversity, own_singletons, pooled_diversity, singletons = _spectrum(
        np.ascontiguousarray(carriers), np.ascontiguousarray(non_carriers)
    )
    size = diversity / (4 * mutation_rate * max(callable_bp, 1))
    ratio = _singleton_ratio(singletons, pooled_diversity, carriers.shape[1] + non_carriers.shape[1])
    if ratio < FEW_SINGLETONS and (linked := size_from_linkage(non_carriers, morgans)) > 2 * size:
        size = linked
    size = max(size, LEAST_EFFECTIVE_SIZE)
    change = np.log(_singleton_ratio(own_singletons, diversity, non_carriers.shape[1]))
    change -= np.clip(change, -STEADY_LOG_CHANGE, STEADY_LOG_CHANGE)
    # Singletons reflect the size at their own age, and growth has gone on since.
    change = 2 * change if change > 0 else max(change, DEEPEST_LOG_CHANGE)
    return Background(size, size * float(np.exp(change)), ratio)


def _singleton_ratio(singletons: int, diversity: float, haplotypes: int) -> float:
    """Singletons are young, so this is about the recent size over the long-term one."""
    # With no ancestral alleles, a lone ancestral copy counts too.
    expected = diversity * (haplotypes / (haplotypes - 1) if haplotypes > 2 else 1)
    return (singletons + 1) / (expected + 1)


def size_from_linkage(calls: np.ndarray, morgans: np.ndarray) -> float:
    """The N at which r^2 averages 1 / (2 + 4 N c) + 1 / n, or 0 with too few SNPs."""
    called = calls >= 0
    is_first = calls == calls.max(axis=1, keepdims=True, initial=0)
    frequency = is_first.sum(axis=1) / np.maximum(called.sum(axis=1), 1)
    common = np.flatnonzero(np.abs(frequency - 0.5) <= 0.4)
    common = common[:: len(common) // LINKAGE_SITES + 1]
    apart = morgans[common, None] - morgans[common]
    pairs = (apart >= LINKAGE_MORGANS[0]) & (apart <= LINKAGE_MORGANS[1])
    if pairs.sum() < 100:
        return 0.0
    scores = (is_first[common] - frequency[common, None]) * called[common]
    scores /= np.linalg.norm(scores, axis=1, keepdims=True)
    excess = np.mean((scores @ scores.T)[pairs] ** 2) - 1 / calls.shape[1]
    # Less than this cannot be told from the sampling noise.
    excess = max(excess, 0.2 / calls.shape[1])
    sizes = np.geomspace(1e7, 10, 25)
    expected = np.mean(1 / (2 + 4 * sizes[:, None] * apart[pairs]), axis=1)
    return float(np.exp(np.interp(np.log(excess), np.log(expected), np.log(sizes))))


@kernel
def _spectrum(carriers: np.ndarray, non_carriers: np.ndarray) -> tuple[float, int, float, int]:
    """Pairwise differences and singletons among the non-carriers, then among all."""
    diversity, own_singletons, pooled, singletons = 0.0, 0, 0.0, 0
    for site in range(len(carriers)):
        highest = np.int8(0)
        for calls in (carriers[site], non_carriers[site]):
            for i in range(len(calls)):
                highest = max(highest, calls[i])
        high, called = _count(non_carriers[site], highest)
        diversity += _heterozygosity(high, called)
        own_singletons += min(high, called - high) == 1
        more_high, more_called = _count(carriers[site], highest)
        high, called = high + more_high, called + more_called
        singletons += min(high, called - high) == 1
        pooled += _heterozygosity(high, called)
    return diversity, own_singletons, pooled, singletons


@kernel(inline=True)
def _count(calls: np.ndarray, allele: np.int8) -> tuple[int, int]:
    matches = called = np.int32(0)
    for i in range(len(calls)):
        matches, called = np.int32(matches + (calls[i] == allele)), np.int32(called + (calls[i] >= 0))
    return int(matches), int(called)


@kernel(inline=True)
def _heterozygosity(copies: float, called: float) -> float:
    return 2.0 * copies * (called - copies) / max(called * (called - 1.0), 1.0)
