"""Sweeps from SLiM, for what our coalescent cannot simulate. It shares none of our assumptions."""

import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

import msprime
import numpy as np
import tskit

from tmrca_dask.simulate import Scenario, Simulated, Truth

SCALE = 4
"""The population is so many times smaller than it stands for, and everything happens that much faster."""
HARM = 0.005
"""Of each harmful mutation, per copy."""
SPLIT_GENERATIONS = 2_000


@dataclass(frozen=True)
class Forces:
    demes: int = 1
    """In a chain. They share the scenario's size, and the first is sampled."""
    migrants: float = 0.0
    """4 N m between neighbours. With none, the demes split SPLIT_GENERATIONS before the allele arose."""
    from_abroad: bool = False
    """The allele arises in the last deme."""
    pooled: bool = False
    """All demes are sampled."""
    admixture: float = 0.0
    """The last deme's share in a pulse into the first, once the allele has reached its frequency there."""
    conversions: float = 0.0
    """Gene conversions of 300 bases for each crossover."""
    selfing: float = 0.0
    harmful_share: float = 0.0
    """Harmful mutations for each neutral one."""


def simulate_forward(scenario: Scenario, forces: Forces, seed: int) -> Simulated:
    (population,), length_bp, rng = scenario.populations, scenario.length_bp, np.random.default_rng(seed)
    site, size = length_bp // 2, round(scenario.history[0].size / SCALE / forces.demes)
    rate, migration = scenario.recombination_rate * SCALE, forces.migrants / (4 * size)
    with tempfile.TemporaryDirectory() as folder:
        constants = {
            "OUTPUT": f"'{folder}/sweep.trees'",
            "SIZE": size,
            "LENGTH": length_bp,
            "SITE": site,
            "RATE": rate,
            "ADVANTAGE": np.expm1(population.sweep.advantage * SCALE),
            "FREQUENCY": population.sweep.frequency,
            "MIGRATION": migration,
            "DEMES": forces.demes,
            "ORIGIN": (forces.demes - 1) * forces.from_abroad,
            "POOLED": int(forces.pooled),
            "ADMIXTURE": forces.admixture,
            "CONVERSION_SHARE": forces.conversions / (1 + forces.conversions),
            "SELFING": forces.selfing,
            "HARM": 2 * HARM * SCALE,
            "HARMFUL_RATE": forces.harmful_share * scenario.mutation_rate * SCALE,
            # Long enough for harmful mutations to reach their balance.
            "START": round(4 / HARM / SCALE) if forces.harmful_share else 0,
        }
        defined = [word for name, value in constants.items() for word in ("-d", f"{name}={value}")]
        script = Path(__file__).with_name("sweep.slim")
        subprocess.run(
            ["slim", "-s", str(rng.integers(2**31)), *defined, script], check=True, capture_output=True
        )
        trees = tskit.load(f"{folder}/sweep.trees")

    people = rng.choice(
        trees.samples(None if forces.pooled else 1).reshape(-1, 2), population.haplotypes // 2, replace=False
    )
    trees = trees.simplify(people.ravel(), keep_input_roots=True, filter_populations=False)
    (variant,) = trees.variants(left=site, right=site + 1)
    carriers = np.flatnonzero(variant.genotypes)
    tmrca, age = trees.at(site).tmrca(*carriers.tolist()), variant.site.mutations[0].time
    truth = Truth(
        population.name,
        site + 1,
        len(carriers) / population.haplotypes,
        SCALE * tmrca,
        SCALE * age,
        population.sweep.advantage,
    )

    # Before the sweep, selfing acts as fewer individuals and fewer crossovers.
    inbreeding = forces.selfing / (2 - forces.selfing)
    demography = msprime.Demography.from_tree_sequence(trees, initial_size=size / (1 + inbreeding))
    for deme in range(1, forces.demes):
        demography.set_symmetric_migration_rate([deme, deme + 1], migration)
        if not migration:
            split = trees.max_root_time + SPLIT_GENERATIONS / SCALE
            demography.add_mass_migration(split, source=deme + 1, dest=1, proportion=1)
    seeds = rng.integers(1, 2**31, 2)
    trees = msprime.sim_ancestry(
        initial_state=trees.delete_sites(range(trees.num_sites)),
        demography=demography,
        recombination_rate=rate * (1 - inbreeding),
        random_seed=seeds[0],
    )
    trees = msprime.sim_mutations(trees, scenario.mutation_rate * SCALE, model="binary", random_seed=seeds[1])
    position, calls = trees.sites_position.astype(np.int64) + 1, trees.genotype_matrix().astype(np.int8)
    row, elsewhere = np.searchsorted(position, truth.position), position != truth.position
    return Simulated(
        np.insert(position[elsewhere], row, truth.position),
        np.insert(calls[elsewhere], row, variant.genotypes > 0, axis=0),
        np.full(population.haplotypes, population.name),
        np.array([0.0, length_bp]),
        np.array([0.0, length_bp * scenario.recombination_rate]),
        (truth,),
    )
