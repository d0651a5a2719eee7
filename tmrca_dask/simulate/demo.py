"""The genomes that jobs/demo.yaml analyses."""

from collections.abc import Iterator

from tmrca_dask.simulate.genomes import simulate, simulate_neutral
from tmrca_dask.simulate.scenario import Population, Scenario, Simulated, Sweep

HAPLOTYPES = 120
SWEEPS = {
    "1": {"NORTH": Sweep(0.05, 0.7), "SOUTH": Sweep(0.02, 0.4), "EAST": Sweep(0.01, 0.6)},
    "2": {"NORTH": Sweep(0.01, 0.3), "SOUTH": Sweep(0.03, 0.8), "EAST": Sweep(0.02, 0.5)},
    "3": {"NORTH": Sweep(0.02, 0.8), "SOUTH": Sweep(0.005, 0.6), "EAST": Sweep(0.04, 0.3)},
}


def demo_contigs(seed: int) -> Iterator[tuple[str, Simulated]]:
    for contig, sweeps in SWEEPS.items():
        populations = tuple(Population(name, HAPLOTYPES, sweep) for name, sweep in sweeps.items())
        scenario = Scenario(populations, length_bp=2_000_000, hotspot_share=0.5)
        yield contig, simulate(scenario, 4 * seed + int(contig))
    neutral = Scenario(populations, length_bp=3_000_000)
    yield "4", simulate_neutral(neutral, 4 * seed + 4, alleles=0, locus_bp=2_000, gap_bp=3_000)
