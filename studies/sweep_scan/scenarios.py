"""The genomes of the study. Each is neutral but for one contig with a sweep."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import cycle, islice, product

from tmrca_dask.analyses.sweep_scan.in_memory import ScoredContig, score_contig
from tmrca_dask.analyses.sweep_scan.params import SweepScanParams
from tmrca_dask.core.identity import generator
from tmrca_dask.simulate import Epoch, Flaws, Population, Scenario, Simulated, Sweep, degrade, simulate

PARAMS = SweepScanParams()
NEUTRAL_BP = 10_000_000


@dataclass(frozen=True)
class Setting:
    name: str
    haplotypes: int = 200
    advantages: tuple[float, ...] = (0.02, 0.05)
    frequencies: tuple[float, ...] = (0.4, 0.6, 0.8)
    scenario: Scenario = field(default_factory=Scenario)
    flaws: Flaws = field(default_factory=Flaws)
    polarised: bool = True
    mapped: bool = True
    sweep_bp: int = 4_000_000
    alone: bool = False
    """The contig with the sweep is the whole genome."""

    def neutral(self, seed: int, megabases: int) -> Iterator[Simulated]:
        for index in range(megabases * 1_000_000 // NEUTRAL_BP):
            yield self._contig(None, NEUTRAL_BP, seed, index)

    def sweeps(self, seed: int, runs: int) -> Iterator[Simulated]:
        """They go through the grid in turn."""
        for index, cell in enumerate(islice(cycle(product(self.advantages, self.frequencies)), runs)):
            yield self._contig(Sweep(*cell), self.sweep_bp, seed, index)

    def scored(self, contig: Simulated) -> ScoredContig:
        morgans = contig.morgans if self.mapped else None
        return score_contig(contig.haplotypes, contig.position, morgans, self.polarised, PARAMS)

    def _contig(self, sweep: Sweep | None, length_bp: int, seed: int, index: int) -> Simulated:
        random = generator(seed, self.name, sweep is None, index)
        scenario = replace(
            self.scenario,
            populations=(Population("POP", self.haplotypes, sweep),),
            length_bp=length_bp,
            site=int(random.uniform(0.4, 0.6) * length_bp),
        )
        ancestry_seed, flaws_seed = random.integers(2**31, size=2).tolist()
        return degrade(simulate(scenario, ancestry_seed), self.flaws, flaws_seed)


STANDARD = Setting("standard")
_HOTSPOTS = Scenario(hotspot_share=0.7)
_BOTTLENECK = Scenario(history=(Epoch(0, 40_000, 0.003), Epoch(1_000, 2_000), Epoch(2_000, 10_000)))
OTHERS = (
    Setting("no ancestral alleles", polarised=False),
    Setting("hotspots", scenario=_HOTSPOTS),
    Setting("hotspots, no map", scenario=_HOTSPOTS, mapped=False),
    Setting("growth after a bottleneck", scenario=_BOTTLENECK),
    Setting("50 haplotypes", haplotypes=50),
    Setting("phase and genotype errors", flaws=Flaws(switch_rate=0.005, error_rate=1e-4)),
    Setting("advantage 0.01", advantages=(0.01,)),
    Setting("frequency 0.2", frequencies=(0.2,)),
    Setting("frequency 0.95", frequencies=(0.95,)),
    Setting("a genome of 1 Mb", sweep_bp=1_000_000, alone=True),
)
FITTED_ON = (STANDARD, OTHERS[1], OTHERS[6])
