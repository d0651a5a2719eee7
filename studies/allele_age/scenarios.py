"""Every condition of the study. Run i of a condition is fixed by its name and the study's seed."""

import zlib
from collections.abc import Callable, Mapping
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

    def draw(self, run: int, seed: int) -> tuple[Scenario, Simulated]:
        scenario = self.cells[run % len(self.cells)]
        seed = (seed << 52) + (zlib.crc32((self.twin or self.name).encode()) << 20) + run
        if self.forces:
            return scenario, simulate_forward(scenario, self.forces, seed)
        make: Callable[..., Simulated] = simulate if scenario.populations[0].sweep else simulate_neutral
        return scenario, make(scenario, seed)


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
DIVERGED = tuple(Condition(f"panel split {share} N ago", sweeps(split=share * SIZE)) for share in (0.5, 1))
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
    *DIVERGED,
)
RECURRENT = Condition("recurrent mutation", sweeps(STRONG, (0.4, 0.8), sweep={"recurrent_theta": 0.5}))
NEUTRAL = Condition("neutral", (Scenario(),))
BEYOND = (
    Condition("recessive", sweeps((0.02, 0.05), sweep={"dominance": 0})),
    Condition("standing variation at 2%", sweeps(STRONG, (0.4, 0.8), sweep={"standing_frequency": 0.02})),
    RECURRENT,
    NEUTRAL,
    Condition("neutral, growth after a bottleneck", (Scenario(history=GROWTH),)),
    Condition("neutral, recent crash", (Scenario(history=CRASH),)),
)
FORWARD = tuple(
    Condition(f"SLiM, {name}", sweeps(STRONG, (0.4, 0.8)), forces=forces)
    for name, forces in {
        "no other force": Forces(),
        "two demes, 4Nm = 20": Forces(migrants=20),
        "arrived by migration, 4Nm = 2": Forces(migrants=2, from_abroad=True),
        "5 gene conversions a crossover": Forces(conversions=5),
        "background selection": Forces(harmful_share=0.2),
        "half selfing": Forces(selfing=0.5),
    }.items()
)
IMPERFECT = tuple(
    Condition(name, GRID.cells, flaws, twin=GRID.name)
    for name, flaws in {
        "switch errors 0.5%": Flaws(switch_rate=0.005),
        "genotype errors 1e-4": Flaws(error_rate=1e-4),
        "20% missing": Flaws(missing_rate=0.2),
        "5% frequency filter": Flaws(minimum_frequency=0.05),
        "genotyping array": Flaws(minimum_frequency=0.05, listed_share=0.2),
        "1% frequency filter": Flaws(minimum_frequency=0.01),
    }.items()
)
MISSTATED = tuple(
    Condition(f"mu x {mu}, r x {r}", GRID.cells, stated_mutation=mu, stated_recombination=r, twin=GRID.name)
    for mu, r in product((0.5, 1, 2), repeat=2)
    if (mu, r) != (1, 1)
)
