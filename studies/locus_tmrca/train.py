"""Train the two networks that date the root of a sample's tree, on simulations of varied populations."""

import argparse
from collections.abc import Iterator
from pathlib import Path

import msprime
import numpy as np

from studies.learning.trainer import fit_network
from studies.locus_tmrca.genealogies import draw_trees
from studies.locus_tmrca.genomes import MUTATION_RATE, root_times
from tmrca_dask.analyses.locus_tmrca.clades import Clades, tang_partition
from tmrca_dask.analyses.locus_tmrca.in_memory import contig_stretch, pair_sequences
from tmrca_dask.analyses.locus_tmrca.mixture import TooFewLoci
from tmrca_dask.analyses.locus_tmrca.model import roots
from tmrca_dask.analyses.locus_tmrca.model.linked import Lattices, Rates, decode_pairs, fit_linked
from tmrca_dask.analyses.locus_tmrca.population import population_tmrca
from tmrca_dask.coalescent.fitting import Smoothness
from tmrca_dask.core.identity import generator
from tmrca_dask.core.intervals import Intervals

_SIZE = 10_000
_PAIR_DIFFERENCES = 1_800
_ROWS = 700
_FITTED_PAIRS = 6
_SMOOTHNESS = Smoothness(0.06, 1.0)
"""Fixed here, so that the weights outlast a change to the history's prior, which barely moves the times."""

Example = tuple[str, np.ndarray]
"""A network's name, and rows of the true time over the guess, followed by the summaries."""


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def random_population(rng: np.random.Generator) -> tuple[msprime.Demography, int, float]:
    """Haploid, with changes of size and often structure. Also its sample's size and mean time of a pair."""
    demography = msprime.Demography()
    growth = log_uniform(rng, 0.1, 10) / _SIZE if rng.random() < 0.15 else 0
    demography.add_population(name="sampled", initial_size=_SIZE, growth_rate=growth)
    time = log_uniform(rng, 0.01, 0.3) * _SIZE
    for _ in range(0 if growth or rng.random() < 0.25 else rng.integers(1, 5)):
        size = _SIZE * log_uniform(rng, 0.07, 3)
        demography.add_population_parameters_change(time, initial_size=size, population="sampled")
        time *= log_uniform(rng, 1.5, 6)
    if rng.random() < 0.25:
        demography.add_population_parameters_change(time, initial_size=_SIZE, population="sampled")
    if rng.random() < 0.45:
        demography.add_population(
            name="other", initial_size=_SIZE * log_uniform(rng, 0.3, 2), growth_rate=growth
        )
        mixed, split = log_uniform(rng, 1e-4, 0.05) * _SIZE, log_uniform(rng, 0.3, 8) * _SIZE
        demography.add_mass_migration(
            mixed, source="sampled", dest="other", proportion=rng.uniform(0.02, 0.5)
        )
        demography.add_mass_migration(split, source="other", dest="sampled", proportion=1)
        if growth:
            demography.add_population_parameters_change(split / 8, growth_rate=0)
    demography.sort_events()
    pairs = draw_trees(demography, 2, 200, int(rng.integers(1, 2**31)))
    return (
        demography,
        int(log_uniform(rng, 3, 40 if rng.random() < 0.6 else 200)),
        float(pairs.heights.mean()),
    )


def recombining_examples(rng: np.random.Generator) -> Iterator[Example]:
    demography, haplotypes, pair_time = random_population(rng)
    ratio, diversity = log_uniform(rng, 0.1, 5), 2 * MUTATION_RATE * pair_time
    length = int(_PAIR_DIFFERENCES / diversity / max(ratio, 1) ** 0.5)
    edges, heat = np.linspace(0, length, 1_001).round(), np.ones(1_000)
    if rng.random() < 0.4:
        peaks = (rng.random(heat.size) < 0.05) * rng.exponential(size=heat.size)
        heat = 0.25 + 0.75 * peaks / peaks.mean()
    trees = msprime.sim_ancestry(
        {"sampled": haplotypes},
        ploidy=1,
        demography=demography,
        recombination_rate=msprime.RateMap(position=edges, rate=heat * ratio * MUTATION_RATE),
        random_seed=rng.integers(1, 2**31),
    )
    trees = msprime.sim_mutations(trees, MUTATION_RATE, model="binary", random_seed=rng.integers(1, 2**31))
    bases = Intervals(0, length)
    if rng.random() < 0.35:
        spacing = log_uniform(rng, 0.3, 10) / diversity
        holes = rng.integers(0, length, int(length / spacing))
        bases -= Intervals(holes, holes + rng.exponential(rng.uniform(0.1, 0.8) * spacing, holes.size))
    position = trees.sites_position.astype(np.int64) + 1
    seen = bases.contains(position)
    calls, position = trees.genotype_matrix().astype(np.int8)[seen], position[seen]
    pairs, model = pair_sequences(calls, position, rng), None
    for low, high in ((0.05, 1), (0.3, 3), (3, 100)):
        locus_bp = max(int(log_uniform(rng, low, high) / diversity), 1)
        starts = np.arange(0, length - locus_bp, max(locus_bp, length // 2_000))
        open_bp = bases.bases_up_to(starts + locus_bp) - bases.bases_up_to(starts)
        starts, open_bp = starts[open_bp > 0], open_bp[open_bp > 0]
        truth = root_times(trees, starts, starts + locus_bp)
        lattices = Lattices([contig_stretch(bases, starts, starts + locus_bp)])
        model = model or fit_linked(lattices, [pairs[:_FITTED_PAIRS]], Rates(MUTATION_RATE), _SMOOTHNESS)
        if model is None:
            return
        ((*_, decoded),) = decode_pairs(model, lattices, [pairs])
        lengths = np.full(starts.size, locus_bp)
        yield "linked", _rows(roots.summarise_pairs(decoded, model, lengths, haplotypes), truth, rng)
        if high == 3 or (high == 100 and rng.random() < 0.5):
            sites = (position.searchsorted(each, "right") for each in (starts, starts + locus_bp))
            yield from _without_flanks(
                tang_partition(calls, *sites, seed=rng), 2 * MUTATION_RATE * open_bp, truth, rng
            )


def unlinked_examples(rng: np.random.Generator) -> Iterator[Example]:
    demography, haplotypes, pair_time = random_population(rng)
    loci = int(log_uniform(rng, 600, 2_500))
    trees = draw_trees(demography, min(haplotypes, 120), loci, int(rng.integers(1, 2**31)))
    for low, high in ((0.1, 1), (0.7, 12)):
        exposure = log_uniform(rng, low, high) / pair_time
        truth, clades = trees.samples(loci, exposure, rng)
        yield from _without_flanks(clades, np.full(loci, exposure), truth, rng)


def _without_flanks(
    clades: Clades, exposure: np.ndarray, truth: np.ndarray, rng: np.random.Generator
) -> Iterator[Example]:
    try:
        fit = population_tmrca(clades, exposure)
    except TooFewLoci:
        return
    yield (
        "unlinked",
        _rows(roots.summarise_clades(clades, exposure, np.array([fit.mean, fit.low, fit.high])), truth, rng),
    )


def _rows(summaries: roots.Summaries, truth: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.column_stack([truth / summaries.guess, summaries.values])[rng.permutation(truth.size)[:_ROWS]]


def train(rows: np.ndarray, name: str, rng: np.random.Generator) -> dict[str, np.ndarray]:
    ratio = rows[:, 0]

    def gradient(outputs: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """Poisson deviance for the mean, which leaves it unbiased, and the pinball loss for the two ends."""
        ends = (outputs[:, 1:] > np.log(ratio[chosen, None])) - np.array([0.025, 0.975])
        return np.column_stack([np.exp(outputs[:, 0]) - ratio[chosen], 2 * ends])

    network = fit_network(
        rows[:, 1:].astype(np.float32), 3, gradient, rng, hidden=(24, 24), epochs=20, decay=0.3
    )
    return network.arrays(f"{name}_")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--populations", type=int, default=160, help="with recombination, and as many without"
    )
    parser.add_argument("--seed", type=int, default=7)
    parser.add_argument("--cache", type=Path, default=Path("build/locus-training"))
    parser.add_argument("--output", type=Path, default=roots.WEIGHTS)
    options = parser.parse_args()
    options.cache.mkdir(parents=True, exist_ok=True)
    found: dict[str, list[np.ndarray]] = {"linked": [], "unlinked": []}
    for number in range(options.populations):
        path = options.cache / f"{options.seed}-{number}.npz"
        if not path.exists():
            rng = generator(options.seed, "training", number)
            examples = [*recombining_examples(rng), *unlinked_examples(rng)]
            np.savez(path, **{f"{name} {index}": rows for index, (name, rows) in enumerate(examples)})
        with np.load(path) as stored:
            for key, rows in stored.items():
                found[key.split()[0]].append(rows)
    arrays = {}
    for name, pieces in found.items():
        print(f"{name}: {len(pieces):,} data sets, {sum(map(len, pieces)):,} loci")
        arrays |= train(np.vstack(pieces), name, generator(options.seed, name))
    np.savez(options.output, **arrays)


if __name__ == "__main__":
    main()
