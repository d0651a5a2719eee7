"""The genomes on which the scan is judged. They come from msprime, which had no part in fitting it."""

import pickle
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np

from tmrca_dask.analyses.sweep_scan.in_memory import ContigArrays, checked
from tmrca_dask.core.identity import digest, generator
from tmrca_dask.simulate import (
    REFERENCE,
    Epoch,
    Flaws,
    Population,
    Scenario,
    Simulated,
    Sweep,
    degrade,
    simulate,
)

CONSTANT = Scenario()
BOTTLENECK = Scenario(history=(Epoch(0, 40_000, 0.003), Epoch(1_000, 2_000), Epoch(2_000, 10_000)))
LIVESTOCK = Scenario(history=(Epoch(0, 1_000),))
TAG_BP = 300


def grid(
    advantages: tuple[float, ...], frequencies: tuple[float, ...], stalls: tuple[int, ...] = (0,)
) -> tuple[Sweep, ...]:
    return tuple(
        Sweep(s, f, stalled_generations=stall) for s, f, stall in product(advantages, frequencies, stalls)
    )


UNDER_WAY = grid((0.02, 0.05), (0.4, 0.6, 0.8))
FINISHED = grid((0.02, 0.05), (1.0,), (0, 500, 1_000))
RARE = grid((0.02, 0.05), (0.15,))


@dataclass(frozen=True)
class Setting:
    """Those that differ only in how the genomes are sampled and typed share their simulations."""

    sweeps: tuple[Sweep, ...] = UNDER_WAY
    genomes: int = 100
    scenario: Scenario = CONSTANT
    flaws: Flaws | None = None
    phased: bool = True
    polarised: bool = True
    mapped: bool = False
    reference: bool = False
    spacing_bp: int = 0
    """Only one common SNP in so many bases is typed."""
    tagged_share: float = 0.0
    """Only about this share of the bases is sequenced, in short tags, and no mask says which."""
    sweep_bp: int = 3_000_000
    neutral_bp: int = 10_000_000
    neutral_contigs: int = 10
    """With none, the whole genome is a third of a sweep's contig, round the site."""
    near_bp: int = 100_000
    sample: int | None = None
    """Neutral contigs are those of this one of ten disjoint samples, in place of the usual one."""

    def contig(self, folder: Path, seed: int, index: int, swept: bool) -> tuple[int, ContigArrays]:
        """With the position of its selected site, if it has one."""
        sweep = self.sweeps[index % len(self.sweeps)] if swept else None
        length_bp = self.sweep_bp if swept else self.neutral_bp
        sample = None if swept else self.sample
        own = Population("POP", max(2 * self.genomes, 200) * (1 if sample is None else 10), sweep)
        populations = (own, Population(REFERENCE, 100))[: 1 + self.reference]
        scenario = replace(self.scenario, populations=populations, length_bp=length_bp)
        rng = generator(seed, repr(scenario), index)
        site = int(rng.uniform(0.4, 0.6) * length_bp)
        simulated = _cached(folder, replace(scenario, site=site), int(rng.integers(2**31)))
        simulated = degrade(simulated, self.flaws, index) if self.flaws else simulated
        rows = self._typed(simulated, site, rng)
        calls = simulated.haplotypes[rows, 2 * self.genomes * (sample or 0) :]
        if not self.polarised:
            calls = np.where(calls < 0, calls, calls ^ (rng.random(len(calls)) < 0.3)[:, None])
        return site, checked(
            calls[:, : 2 * self.genomes],
            simulated.position[rows],
            simulated.morgans[rows] if self.mapped else None,
            self.polarised,
            self.phased,
            calls[:, own.haplotypes :] if self.reference else None,
        )

    def _typed(self, simulated: Simulated, site: int, rng: np.random.Generator) -> np.ndarray:
        position, length_bp = simulated.position, simulated.length_bp
        if self.spacing_bp:
            common = np.abs(simulated.haplotypes.mean(axis=1) - 0.5) <= 0.45
            rows = np.flatnonzero(common & (position != site))
            return np.sort(rng.choice(rows, min(length_bp // self.spacing_bp, len(rows)), replace=False))
        if self.tagged_share:
            # Tags cluster, as genes do.
            chance = self.tagged_share * rng.exponential(size=length_bp // 300_000 + 1)[position // 300_000]
            return np.flatnonzero(rng.random(length_bp // TAG_BP + 1)[position // TAG_BP] < chance)
        if not self.neutral_contigs:
            start = site - rng.uniform(0.4, 0.6) * length_bp / 3
            return np.flatnonzero((position > start) & (position <= start + length_bp / 3))
        return np.arange(len(position))


def _cached(folder: Path, scenario: Scenario, seed: int) -> Simulated:
    path = folder / f"{digest(repr(scenario), seed)}.pickle"
    if not path.exists():
        simulated = simulate(scenario, seed)
        bits = np.packbits(simulated.haplotypes, axis=1)
        path.write_bytes(pickle.dumps((replace(simulated, haplotypes=simulated.haplotypes[:0]), bits)))
    rest, bits = pickle.loads(path.read_bytes())
    return replace(rest, haplotypes=np.unpackbits(bits, axis=1, count=len(rest.population)).view(np.int8))


ALONE = Setting(neutral_contigs=0)
ARRAY = Setting(
    grid((0.05, 0.1), (0.6, 0.8)),
    scenario=LIVESTOCK,
    polarised=False,
    spacing_bp=50_000,
    sweep_bp=30_000_000,
    neutral_bp=50_000_000,
    near_bp=1_000_000,
)
NEUTRAL = {
    f"{genomes:,} genomes, {name}": Setting(genomes=genomes, scenario=scenario)
    for name, scenario in (("constant size", CONSTANT), ("bottleneck", BOTTLENECK))
    for genomes in (8, 20, 100, 1_000)
} | {"unphased": Setting(phased=False), "tags on 5%": Setting(tagged_share=0.05), "array": ARRAY}
MAIN = {
    "under way": Setting(),
    "finished": Setting(FINISHED),
    "frequency 0.15": Setting(RARE),
    "under way, 20 genomes": Setting(genomes=20),
    "finished, 20 genomes": Setting(FINISHED, 20),
    "under way, unphased": Setting(phased=False),
    "finished, unphased": Setting(FINISHED, phased=False),
    "under way, alone on 1 Mb": ALONE,
    "frequency 0.15, alone on 1 Mb": replace(ALONE, sweeps=RARE),
}
_SHORT = Setting(neutral_contigs=3)
OTHERS = {
    "array, N = 1,000": ARRAY,
    "after a bottleneck": Setting(scenario=BOTTLENECK),
    "no ancestral alleles": replace(_SHORT, polarised=False),
    "errors and missing calls": replace(_SHORT, flaws=Flaws(0.005, 1e-4, 0.02)),
    "common SNPs only": replace(_SHORT, flaws=Flaws(minimum_frequency=0.05)),
    "hotspots, with a map": replace(_SHORT, scenario=Scenario(hotspot_share=0.7), mapped=True),
    "hotspots, no map": replace(_SHORT, scenario=Scenario(hotspot_share=0.7)),
    "finished, with a reference": replace(
        _SHORT, sweeps=FINISHED, scenario=Scenario(split_generations=3_000), reference=True
    ),
}
