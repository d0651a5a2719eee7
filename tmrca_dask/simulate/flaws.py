"""What sequencing and phasing do to true haplotypes. The alleles being dated stay as they are."""

from dataclasses import dataclass, replace

import numpy as np

from tmrca_dask.simulate.scenario import Simulated


@dataclass(frozen=True)
class Flaws:
    switch_rate: float = 0.0
    """The chance that phase switches at each heterozygous site."""
    error_rate: float = 0.0
    """The chance that each allele at a listed site is miscalled."""
    missing_rate: float = 0.0
    """The chance that each genotype is missing."""
    minimum_frequency: float = 0.0
    """Sites whose minor allele is rarer in the whole sample are left out."""
    listed_share: float = 1.0
    """The share of the other sites that is listed, as on a genotyping array."""
    lost_heterozygotes: float = 0.0
    """The chance that a heterozygote is called homozygous, as at low depth."""


def degrade(simulated: Simulated, flaws: Flaws, seed: int) -> Simulated:
    if flaws == Flaws():
        return simulated
    random = np.random.default_rng(seed)
    calls = simulated.haplotypes.reshape(len(simulated.position), -1, 2).copy()
    ordinary = ~np.isin(simulated.position, [truth.position for truth in simulated.truths])

    def chance(rate: float, shape: tuple[int, ...]) -> np.ndarray:
        return random.random(shape, np.float32) < rate

    if flaws.error_rate:
        calls ^= chance(flaws.error_rate, calls.shape) & ordinary[:, None, None]
    if flaws.lost_heterozygotes:
        lost = chance(flaws.lost_heterozygotes, calls.shape[:2]) & ordinary[:, None]
        calls[lost] = random.permuted(calls[lost], axis=1)[:, :1]
    if flaws.switch_rate:
        switches = (calls[..., 0] != calls[..., 1]) & chance(flaws.switch_rate, calls.shape[:2])
        swapped = np.logical_xor.accumulate(switches, axis=0)
        calls[swapped] = calls[swapped][:, ::-1]
    frequency = calls.mean(axis=(1, 2))
    is_common = np.minimum(frequency, 1 - frequency) >= flaws.minimum_frequency
    kept = ~ordinary | (is_common & chance(flaws.listed_share, ordinary.shape))
    if flaws.missing_rate:
        calls[chance(flaws.missing_rate, calls.shape[:2]) & ordinary[:, None]] = -1
    return replace(
        simulated, position=simulated.position[kept], haplotypes=calls[kept].reshape(kept.sum(), -1)
    )
