"""Recombining genomes from msprime's exact coalescent, with their true times. Times are in generations."""

import gzip
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msprime
import numpy as np
import tskit

from tmrca_dask.core.identity import generator
from tmrca_dask.core.intervals import Intervals

MUTATION_RATE = 1.25e-8
RECOMBINATION_RATE = 1e-8
CONTIG_BP = 5_000_000


@dataclass(frozen=True)
class Scenario:
    name: str
    sizes: Sequence[tuple[float, float]] = ((0, 10_000),)
    """From when, looking back, the population had each size."""
    minor_share: float = 0.0
    """The sample's ancestry from a second population, which was apart from 200 generations ago to `split`."""
    split: float = 20_000
    hotspots: bool = False
    masked: bool = False

    def demography(self) -> msprime.Demography:
        demography = msprime.Demography()
        demography.add_population(name="sampled", initial_size=self.sizes[0][1])
        for time, size in self.sizes[1:]:
            demography.add_population_parameters_change(time, initial_size=size, population="sampled")
        if self.minor_share:
            demography.add_population(name="other", initial_size=self.sizes[0][1])
            demography.add_mass_migration(200, source="sampled", dest="other", proportion=self.minor_share)
            demography.add_mass_migration(self.split, source="other", dest="sampled", proportion=1)
        demography.sort_events()
        return demography

    def recombination(self, rng: np.random.Generator) -> msprime.RateMap:
        """With hotspots, 80% of it falls in stretches of 2 kb that lie 50 kb apart on average."""
        edges = np.arange(0, CONTIG_BP + 1, 2_000 if self.hotspots else CONTIG_BP)
        rates = np.ones(edges.size - 1)
        if self.hotspots:
            heat = (rng.random(rates.size) < 0.04) * rng.exponential(size=rates.size)
            rates = 0.2 + 0.8 * heat / heat.mean()
        return msprime.RateMap(position=edges, rate=rates * RECOMBINATION_RATE)

    def callable_bases(self, rng: np.random.Generator) -> Intervals:
        """A mask hides a third of the bases, in stretches of 1 kb on average."""
        if not self.masked:
            return Intervals(0, CONTIG_BP)
        edges = np.cumsum(rng.exponential([2_000, 1_000], (CONTIG_BP // 2_000, 2))).astype(int)
        return Intervals(0, CONTIG_BP) - Intervals(edges[::2], edges[1::2])


BOTTLENECK = ((0, 40_000), (400, 15_000), (1_000, 2_500), (3_000, 12_000), (20_000, 20_000))
SCENARIOS = {
    scenario.name: scenario
    for scenario in (
        Scenario("constant"),
        Scenario("bottleneck", BOTTLENECK),
        Scenario("admixture", minor_share=0.5),
        Scenario("unequal admixture", minor_share=0.1, split=60_000),
        Scenario("hotspots", hotspots=True),
        Scenario("masked", masked=True),
        Scenario("zigzag", ((0, 20_000), (2_000, 6_000), (5_000, 18_000), (12_000, 6_000), (30_000, 15_000))),
    )
}


@dataclass(frozen=True)
class Contig:
    name: str
    trees: tskit.TreeSequence
    position: np.ndarray
    """1-based, and only where callable."""
    haplotypes: np.ndarray
    """int8[sites, haplotypes]"""
    callable: Intervals
    recombination: msprime.RateMap

    def pair_times(self, pairs: Sequence[tuple[int, int]], locus_bp: int) -> np.ndarray:
        """[pairs, loci]: the mean over each of the loci that tile the contig."""
        windows = np.arange(0, CONTIG_BP + 1, locus_bp)
        singles = [[node] for node in self.trees.samples()]
        return self.trees.divergence(singles, list(pairs), windows=windows, mode="branch").T / 2


def root_times(trees: tskit.TreeSequence, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """The mean height of the trees over each locus."""
    edges = trees.breakpoints(as_array=True)
    heights = trees.nodes_time[[tree.root for tree in trees.trees()]]
    area = np.append(0, np.cumsum(heights * np.diff(edges)))
    return (np.interp(ends, edges, area) - np.interp(starts, edges, area)) / (ends - starts)


def simulate(scenario: Scenario, contigs: int, seed: int, cache: Path, genomes: int = 10) -> list[Contig]:
    cache.mkdir(parents=True, exist_ok=True)
    found = []
    for number in range(1, contigs + 1):
        rng = generator(seed, scenario.name, number)
        recombination, bases = scenario.recombination(rng), scenario.callable_bases(rng)
        path = cache / f"{scenario.name}-{genomes}-{seed}-{number}.trees"
        if not path.exists():
            seeds = rng.integers(1, 2**31, 2)
            trees = msprime.sim_ancestry(
                {"sampled": genomes},
                demography=scenario.demography(),
                recombination_rate=recombination,
                random_seed=seeds[0],
            )
            msprime.sim_mutations(trees, MUTATION_RATE, model="binary", random_seed=seeds[1]).dump(path)
        trees = tskit.load(path)
        position = trees.sites_position.astype(np.int64) + 1
        seen = bases.contains(position)
        haplotypes = trees.genotype_matrix().astype(np.int8)[seen]
        found.append(Contig(str(number), trees, position[seen], haplotypes, bases, recombination))
    return found


def write_vcf(path: Path, contigs: Sequence[Contig], length_bp: int = CONTIG_BP) -> Path:
    """Phased, with samples S00, S01, ..."""
    names = "\t".join(f"S{index:02d}" for index in range(contigs[0].haplotypes.shape[1] // 2))
    with gzip.open(path, "wt", compresslevel=1) as file:
        file.write('##fileformat=VCFv4.2\n##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">\n')
        file.writelines(f"##contig=<ID={contig.name},length={length_bp}>\n" for contig in contigs)
        file.write(f"#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\t{names}\n")
        for contig in contigs:
            calls = np.array(["0|0", "0|1", "1|0", "1|1"])[
                2 * contig.haplotypes[:, ::2] + contig.haplotypes[:, 1::2]
            ]
            for position, row in zip(contig.position.tolist(), calls.tolist(), strict=True):
                file.write(f"{contig.name}\t{position}\t.\tA\tG\t.\t.\t.\tGT\t" + "\t".join(row) + "\n")
    return path
