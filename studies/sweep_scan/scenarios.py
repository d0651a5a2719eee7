"""The genomes on which the scan is judged. They come from msprime, which had no part in fitting it."""

import pickle
from dataclasses import dataclass, field, replace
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

NEUTRAL_CONTIGS = 10
CONSTANT = Scenario()
BOTTLENECK = Scenario(history=(Epoch(0, 40_000, 0.003), Epoch(1_000, 2_000), Epoch(2_000, 10_000)))
LIVESTOCK = Scenario(history=(Epoch(0, 1_000),))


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
    name: str
    sweeps: tuple[Sweep, ...] = UNDER_WAY
    genomes: int = 100
    scenario: Scenario = CONSTANT
    flaws: Flaws = field(default_factory=Flaws)
    phased: bool = True
    polarised: bool = True
    mapped: bool = False
    reference: bool = False
    spacing_bp: int = 0
    """Only one common SNP in so many bases is typed."""
    sweep_bp: int = 3_000_000
    neutral_bp: int = 10_000_000
    """Of each neutral contig. With none, each sweep's contig is the whole genome."""
    near_bp: int = 100_000

    def contig(self, folder: Path, seed: int, index: int, swept: bool) -> tuple[Simulated, ContigArrays]:
        """Settings that differ only in how the genomes are sampled and typed share their simulations."""
        sweep = self.sweeps[index % len(self.sweeps)] if swept else None
        length_bp = self.sweep_bp if swept else self.neutral_bp
        own = Population("POP", max(2 * self.genomes, 200), sweep)
        scenario = replace(
            self.scenario,
            populations=(own, Population(REFERENCE, 100))[: 1 + self.reference],
            length_bp=length_bp,
        )
        rng = generator(seed, repr(scenario), index)
        scenario = replace(scenario, site=int(rng.uniform(0.4, 0.6) * length_bp))
        simulated = degrade(_cached(folder, scenario, int(rng.integers(2**31))), self.flaws, index)
        calls, rows = simulated.haplotypes, np.arange(len(simulated.position))
        if self.spacing_bp:
            # An array's SNPs were common before the sweep, and the selected site is not among them.
            common = np.flatnonzero(
                (np.abs(calls.mean(axis=1) - 0.5) <= 0.45) & (simulated.position != scenario.site)
            )
            rows = np.sort(rng.choice(common, min(length_bp // self.spacing_bp, len(common)), replace=False))
        if not self.polarised:
            calls = np.where(calls < 0, calls, calls ^ (rng.random(len(calls)) < 0.3)[:, None])
        reference = calls[rows, own.haplotypes :] if self.reference else None
        morgans = simulated.morgans[rows] if self.mapped else None
        calls = calls[rows, : 2 * self.genomes]
        return simulated, checked(
            calls, simulated.position[rows], morgans, self.polarised, self.phased, reference
        )


def _cached(folder: Path, scenario: Scenario, seed: int) -> Simulated:
    path = folder / f"{digest(repr(scenario), seed)}.pickle"
    if not path.exists():
        simulated = simulate(scenario, seed)
        bits = np.packbits(simulated.haplotypes, axis=1)
        path.write_bytes(pickle.dumps((replace(simulated, haplotypes=simulated.haplotypes[:0]), bits)))
    rest, bits = pickle.loads(path.read_bytes())
    return replace(rest, haplotypes=np.unpackbits(bits, axis=1, count=len(rest.population)).view(np.int8))


_HOTSPOTS = Scenario(hotspot_share=0.7)
_SPLIT = Scenario(split_generations=3_000)
ALONE = Setting("each alone on 1 Mb", sweep_bp=1_000_000, neutral_bp=0)
RARE_ALONE = replace(ALONE, name="frequency 0.15, each alone on 1 Mb", sweeps=RARE)
NEUTRAL = tuple(
    Setting(f"{genomes:,} genomes, {name}", genomes=genomes, scenario=scenario)
    for name, scenario in (("constant size", CONSTANT), ("bottleneck", BOTTLENECK))
    for genomes in (8, 20, 100, 1_000)
)
MAIN = (
    Setting("under way"),
    Setting("under way, 20 genomes", genomes=20),
    Setting("under way, unphased", phased=False),
    Setting("finished", FINISHED),
    Setting("finished, 20 genomes", FINISHED, 20),
    Setting("finished, unphased", FINISHED, phased=False),
    Setting("frequency 0.15", RARE),
    ALONE,
    RARE_ALONE,
    Setting(
        "array, N = 1,000",
        grid((0.05, 0.1), (0.6, 0.8)),
        scenario=LIVESTOCK,
        polarised=False,
        spacing_bp=50_000,
        sweep_bp=30_000_000,
        neutral_bp=50_000_000,
        near_bp=1_000_000,
    ),
)
OTHERS = (
    Setting("no ancestral alleles", polarised=False),
    Setting("phase, genotype and missing-call errors", flaws=Flaws(0.005, 1e-4, 0.02)),
    Setting("common SNPs only", flaws=Flaws(minimum_frequency=0.05)),
    Setting("hotspots, with a map", scenario=_HOTSPOTS, mapped=True),
    Setting("hotspots, no map", scenario=_HOTSPOTS),
    Setting("after a bottleneck", scenario=BOTTLENECK),
    Setting("advantage 0.01", grid((0.01,), (0.4, 0.6, 0.8))),
    Setting("finished, with a reference", FINISHED, scenario=_SPLIT, reference=True),
)
