"""Seeded batches of simulated genomes, kept on disk."""

import pickle
from pathlib import Path

from studies.learning.regions import neutral_haplotypes
from studies.sweep_scan.worlds import SWEEP_CONTIGS, Genome, draw_genomes
from tmrca_dask.core.identity import generator

WORLDS_IN_BATCH = 50


def batch(folder: Path, number: int, sweeps: int = SWEEP_CONTIGS) -> list[Genome]:
    path = folder / f"worlds-{number}-{sweeps}.pickle"
    if not path.exists():
        rng = generator(number, "worlds", sweeps)
        neutral = neutral_haplotypes(100, rng)
        genomes = [genome for _ in range(WORLDS_IN_BATCH) for genome in draw_genomes(neutral, rng, sweeps)]
        folder.mkdir(parents=True, exist_ok=True)
        path.with_suffix(".part").write_bytes(pickle.dumps(genomes))
        path.with_suffix(".part").rename(path)
    return list(pickle.loads(path.read_bytes()))
