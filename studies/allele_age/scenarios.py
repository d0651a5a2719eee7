"""Every condition of the study. Run i of a condition is fixed by its name and the study's seed."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import product
from typing import Any

from studies.allele_age.forward import Forces, simulate_forward
from tmrca_dask.simulate import (
    REFERENCE,
    Epoch,
    Flaws,
    Population,
    Scenario,
    Simulated,
    Sweep,
    simulate,
    simulate_neutral,
)

ADVANTAGES = (0.005, 0.01, 0.02, 0.05)
FREQUENCIES = (0.15, 0.4, 0.8)
SIZE = 10_000
GROWTH = (Epoch(0, 100_000, 0.0045), Epoch(900, 1_800), Epoch(2_000, SIZE))
"""Roughly a European history: a bottleneck, then 900 generations of growth."""
CRASH = (Epoch(0, 2_000), Epoch(1_500, 20_000))


@dataclass(frozen=True, eq=False)
class Condition:
    name: str
    cells: tuple[Scenario, ...]
    """Runs take these in turn."""
    flaws: Flaws = field(default_factory=Flaws)
    stated_mutation: float = 1.0
    """The rate that the model is told, over the true one."""
    stated_recombination: float = 1.0
    options: Mapping[str, Any] = field(default_factory=dict)
    """Keys of the analysis."""
    twin: str = ""
    """The condition whose genomes this one shares, so that the two differ only in what is being tested."""
    forces: Forces | None = None
    """With these, SLiM makes the genomes."""

    alleles: int = 1
    """Neutral ones, dated in each run."""
    min_frequency: float = 0.15
    phase: str = "true"
    """Or `none`, or `shapeit4`."""
    doubt: float = 1.0
    """Each stated rate is wrong by a random factor, which the model is told is within this."""

    def draw(self, run: int, seed: int) -> tuple[Scenario, Simulated]:
        scenario = self.cells[run % len(self.cells)]
        seed = (seed << 52) + (zlib.crc32((self.twin or self.name).encode()) << 20) + run
        if self.forces:
            return scenario, simulate_forward(scenario, self.forces, seed)
        if scenario.populations[0].sweep:
            return scenario, simulate(scenario, seed)
        return scenario, simulate_neutral(
            scenario, seed, alleles=self.alleles, min_frequency=self.min_frequency
        )


def sweeps(
    advantages: tuple[float, ...] = ADVANTAGES,
    frequencies: tuple[float, ...] = FREQUENCIES,
    *,
    haplotypes: int = 300,
    carriers: int | None = None,
    sweep: dict[str, float] | None = None,
    split: float = 0,
    **settings: Any,
) -> tuple[Scenario, ...]:
    cells = []
    for advantage, frequency in product(advantages, frequencies):
        selected = replace(Sweep(advantage, frequency), **(sweep or {}))
        populations = (Population("POP", haplotypes, selected, carriers),)
        outside = (Population(REFERENCE, 100),) if split else ()
        cells.append(Scenario(populations + outside, split_generations=split, **settings))
    return tuple(cells)


STRONG = ADVANTAGES[1:]
GRID = Condition("standard grid", sweeps())
OFF_GRID = (
    Condition("N = 2,000", sweeps(STRONG, history=(Epoch(0, 2_000),))),
    Condition("N = 100,000", sweeps((0.001, 0.005, 0.02), history=(Epoch(0, 100_000),), length_bp=500_000)),
    Condition("mu / r = 0.2", sweeps(mutation_rate=4e-9, recombination_rate=2e-8)),
    Condition("mu / r = 5", sweeps(mutation_rate=2e-8, recombination_rate=4e-9)),
    Condition("hotspots", sweeps(hotspot_share=0.8)),
    Condition("growth after a bottleneck", sweeps(history=GROWTH)),
    Condition("recent crash", sweeps(STRONG, history=CRASH)),
    Condition("dominant", sweeps(sweep={"dominance": 1})),
    Condition("stalled 300 generations", sweeps(STRONG, sweep={"stalled_generations": 300})),
    Condition("stalled 1,000 generations", sweeps(STRONG, sweep={"stalled_generations": 1_000})),
    Condition("10 carriers", sweeps(), options={"carriers": 10}),
    Condition("30 haplotypes in all", sweeps(frequencies=(0.4,), haplotypes=30)),
    Condition("1,000 carriers", sweeps(frequencies=(0.4, 0.8), carriers=1_000, haplotypes=1_500)),
    Condition("frequency 0.05", sweeps(STRONG, (0.05,), haplotypes=600)),
    Condition("frequency 0.95", sweeps(frequencies=(0.95,))),
    Condition("advantage 0.1, 4 Mb", sweeps((0.1,), length_bp=4_000_000)),
    Condition("fixed, panel split 0.1 N ago", sweeps((0.02, 0.05), (1,), haplotypes=200, split=0.1 * SIZE)),
    Condition("fixed, panel split N ago", sweeps(frequencies=(1,), haplotypes=200, split=SIZE)),
    Condition(
        "fixed 1,000 generations ago, panel split 0.5 N ago",
        sweeps(STRONG, (1,), haplotypes=200, split=0.5 * SIZE, sweep={"stalled_generations": 1_000}),
    ),
    Condition("panel split 1 N ago", sweeps(split=SIZE)),
)
FOUNDERS = (Epoch(0, SIZE), Epoch(70, 300), Epoch(100, SIZE))
"""300 people for 30 generations."""
NEUTRAL = tuple(
    Condition(name, (scenario,), alleles=4, min_frequency=least)
    for name, scenario, least in (
        ("neutral", Scenario(), 0.15),
        (
            "neutral, r / mu = 2.5, 42 genomes",
            Scenario((Population("POP", 84),), recombination_rate=2.5e-8),
            0.15,
        ),
        ("neutral, 3% or more, after a founder event", Scenario(history=FOUNDERS), 0.03),
        ("neutral, growth after a bottleneck", Scenario(history=GROWTH), 0.15),
        ("neutral, recent crash", Scenario(history=CRASH), 0.15),
    )
)
SLOW_STARTS = (
    Condition("recessive", sweeps((0.02, 0.05), sweep={"dominance": 0})),
    Condition("standing variation at 2%", sweeps(STRONG, (0.4, 0.8), sweep={"standing_frequency": 0.02})),
)
FORWARD = tuple(
    Condition(f"SLiM, {name}", sweeps(STRONG, (0.4, 0.8)), forces=forces)
    for name, forces in {
        "far end of a chain of four demes, 4Nm = 4": Forces(4, migrants=4, from_abroad=True),
        "admixed, half from abroad": Forces(2, from_abroad=True, admixture=0.5),
        "two demes pooled, 4Nm = 4": Forces(2, migrants=4, pooled=True),
        "5 gene conversions a crossover": Forces(conversions=5),
        "half selfing": Forces(selfing=0.5),
    }.items()
)
PHASED = Condition(
    "40 to 60 genomes, phased by SHAPEIT4",
    sweeps(frequencies=(0.4, 0.8), haplotypes=80) + sweeps(haplotypes=120),
    phase="shapeit4",
)
RECURRENT = Condition("recurrent mutation", sweeps(STRONG, (0.4, 0.8), sweep={"recurrent_theta": 0.5}))
ORIGINS = (
    Condition("one deme, human-like", sweeps((0.03, 0.06), (0.5, 0.8), sweep={"recurrent_theta": 0.8})),
    Condition(
        "one deme, insect-like, 60 kb",
        sweeps(
            (0.005, 0.02),
            (0.5, 0.8),
            sweep={"recurrent_theta": 0.8},
            history=(Epoch(0, 400_000),),
            length_bp=60_000,
        ),
    ),
    Condition(
        "an origin in each of 2 to 5 demes",
        tuple(
            Scenario(
                tuple(Population(f"P{deme}", 60, Sweep(0.03, 0.5)) for deme in range(demes)),
                split_generations=1_000,
            )
            for demes in range(2, 6)
        ),
    ),
)
IMPERFECT = (
    *(
        Condition(name, GRID.cells, flaws, twin=GRID.name)
        for name, flaws in {
            "switch errors 0.5%": Flaws(switch_rate=0.005),
            "genotype errors 1e-4": Flaws(error_rate=1e-4),
            "20% missing": Flaws(missing_rate=0.2),
            "3% of heterozygotes lost": Flaws(lost_heterozygotes=0.03),
            "5% frequency filter": Flaws(minimum_frequency=0.05),
            "genotyping array": Flaws(minimum_frequency=0.05, listed_share=0.2),
        }.items()
    ),
    Condition("unphased", GRID.cells, twin=GRID.name, phase="none"),
    Condition("60 kb of data", GRID.cells, twin=GRID.name, options={"window_bp": 60_000}),
    Condition("rates within a stated twofold", GRID.cells, twin=GRID.name, doubt=2),
)
MISSTATED = tuple(
    Condition(f"mu x {mu}, r x {r}", GRID.cells, stated_mutation=mu, stated_recombination=r, twin=GRID.name)
    for mu, r in ((2, 1), (1, 2), (2, 0.5))
)
