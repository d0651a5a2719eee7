"""Clean samples of varied diversity, history, structure and size."""

from typing import NamedTuple

import msprime
import numpy as np

from tests.support.samples import Sample, family
from tmrca_dask.simulate import Epoch, Population, Scenario, Sweep, simulate

HISTORIES = ("constant", "growth", "bottleneck", "breed", "demes", "family", "sweep", "late sweep")
GENOMES = (1, 3, 6, 12, 25, 60, 150)
_DIFFERENCES = 800
"""Between two haplotypes, before any loss of diversity."""
_SIZE = 10_000


class Species(NamedTuple):
    history: str
    genomes: int
    diversity: float
    """4 N mu, for each base."""
    crossovers: float
    """For each mutation."""
    seed: int

    @staticmethod
    def draw(seed: int) -> "Species":
        rng = np.random.default_rng(seed)
        history = HISTORIES[seed % len(HISTORIES)]
        genomes = rng.choice(
            GENOMES[3:] if "sweep" in history else GENOMES[1:4] if history == "family" else GENOMES
        )
        diversity, crossovers = 10 ** rng.uniform((-3.7, -1), (-1.8, 0.6))
        return Species(history, int(genomes), float(diversity), float(crossovers), seed)

    def sample(self) -> Sample:
        """Its mutation rate varies by a third from one kilobase to the next."""
        length_bp, rate = int(_DIFFERENCES / self.diversity), self.diversity / (4 * _SIZE)
        rng = np.random.default_rng(self.seed)
        position, calls = (self._swept if "sweep" in self.history else self._neutral)(
            length_bp, 2 * rate, rng
        )
        local = rng.gamma(9, 1 / 9, length_bp // 1_000 + 1)
        kept = rng.random(len(position)) < local[position // 1_000] / 2
        sample = Sample(position, calls.astype(np.int8).reshape(len(position), -1, 2))
        if self.history == "family":
            sample = family(sample, self.seed)
        return sample.at(kept).of(slice(None))

    def _swept(self, length_bp: int, rate: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        frequency = rng.uniform(0.9, 0.99) if self.history == "late sweep" else rng.uniform(0.2, 0.8)
        population = Population("POP", 2 * self.genomes, Sweep(10 ** rng.uniform(-2, -1), frequency))
        scenario = Scenario(
            (population,),
            length_bp,
            history=(Epoch(0, _SIZE),),
            mutation_rate=rate,
            recombination_rate=rate * self.crossovers / 2,
        )
        found = simulate(scenario, self.seed)
        return found.position, found.haplotypes

    def _neutral(
        self, length_bp: int, rate: float, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        changes = {
            "growth": {0: 50 * _SIZE, rng.uniform(300, 3_000): _SIZE},
            "bottleneck": {0: _SIZE, 1_000: _SIZE / 20, rng.uniform(1_200, 2_500): _SIZE},
            "breed": {0: 100, rng.uniform(20, 150): _SIZE},
        }.get(self.history, {0: _SIZE})
        demes = 2 if self.history == "demes" else 1
        history = msprime.Demography.island_model([_SIZE / demes] * demes, 10 ** rng.uniform(-1, 0.5) / _SIZE)
        for time, size in changes.items():
            history.add_population_parameters_change(time, initial_size=size / demes)
        trees = msprime.sim_ancestry(
            {deme: len(some) for deme, some in enumerate(np.array_split(np.arange(self.genomes), demes))},
            demography=history,
            sequence_length=length_bp,
            recombination_rate=rate * self.crossovers / 2,
            model="smc_prime",
            random_seed=self.seed,
        )
        trees = msprime.sim_mutations(trees, rate, model="binary", random_seed=self.seed)
        return trees.sites_position.astype(int) + 1, trees.genotype_matrix()
