"""Haplotypes with known times: our structured coalescent through each sweep, and msprime before it."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tmrca_dask.core.errors import InputError
from tmrca_dask.simulate.kernels import rise, structured_ancestry
from tmrca_dask.simulate.scenario import Loci, Population, Scenario, Simulated, Sweep, Truth

Floats = NDArray[np.float64]
HOTSPOT_BP = 2_000
HOTSPOT_SPACING_BP = 50_000
COMMON_FREQUENCY = 0.15
TRAJECTORY_TRIES = 2_000


def simulate(scenario: Scenario, seed: int) -> Simulated:
    """One contig, with a truth for each population that has a sweep. Sweeps share the site, not an origin."""
    return _simulate(scenario, np.random.default_rng(seed))[0]


def simulate_neutral(
    scenario: Scenario,
    seed: int,
    *,
    alleles: int = 1,
    locus_bp: int = 0,
    gap_bp: int = 0,
    min_frequency: float = COMMON_FREQUENCY,
) -> Simulated:
    """A contig with no sweep, so many evenly spaced common alleles as its truths, and tiled loci."""
    random = np.random.default_rng(seed)
    populations = tuple(replace(population, sweep=None) for population in scenario.populations)
    simulated, trees = _simulate(replace(scenario, populations=populations), random)
    truths = _common_alleles(simulated, trees, alleles, min_frequency, random) if alleles else ()
    return replace(simulated, truths=truths, loci=_loci(trees, locus_bp, gap_bp) if locus_bp else None)


def _common_alleles(
    simulated: Simulated, trees: Any, count: int, min_frequency: float, random: np.random.Generator
) -> tuple[Truth, ...]:
    name = str(simulated.population[0])
    members = np.flatnonzero(simulated.population == name)
    copies = simulated.haplotypes[:, members].sum(axis=1)
    frequency = copies / len(members)
    arose_once = np.bincount(trees.mutations_site, minlength=trees.num_sites) == 1
    common = np.flatnonzero(arose_once & (copies > 1) & (np.abs(frequency - 0.5) <= 0.5 - min_frequency))
    if len(common) < count:
        raise InputError(
            f"The contig has only {len(common)} common alleles. Make it longer, or ask for fewer."
        )
    truths = []
    for target in (np.arange(count) + 0.5) * simulated.length_bp / count:
        # Not the very nearest, which would favour alleles in stretches with few others.
        row = random.choice(common[np.argsort(np.abs(simulated.position[common] - target))[:20]])
        common = common[common != row]
        position = int(simulated.position[row])
        tmrca = _tmrca(trees.at(position - 1), members[simulated.haplotypes[row, members] == 1])
        age = trees.site(row).mutations[0].time
        truths.append(Truth(name, position, float(frequency[row]), tmrca, age, 0.0))
    return tuple(truths)


def _loci(trees: Any, locus_bp: int, gap_bp: int) -> Loci:
    """A locus's true TMRCA is the mean over its bases."""
    starts = np.arange(0, int(trees.sequence_length) - locus_bp + 1, locus_bp + gap_bp)
    if not len(starts):
        raise InputError("A locus is longer than the contig. Make it shorter, or the contig longer.")
    edges = np.unique(np.concatenate([starts, starts + locus_bp, [trees.sequence_length]]))
    pairs = np.arange(trees.num_samples).reshape(-1, 2)
    times = trees.diversity(pairs.tolist(), windows=edges, mode="branch") / 2
    return Loci(starts, starts + locus_bp, times[np.searchsorted(edges, starts)])


def trajectory(scenario: Scenario, sweep: Sweep, random: np.random.Generator) -> Floats:
    """The allele's frequency in each generation, from the present back to its first copy."""
    stall = sweep.stalled_generations
    limit = scenario.split_generations if len(scenario.populations) > 1 else np.inf
    steady = len(scenario.history) == 1 and not scenario.history[0].growth
    assumed = longest = 1
    for _ in range(TRAJECTORY_TRIES):
        sizes = scenario.sizes(stall + assumed)[stall:][::-1].copy()
        path = rise(
            sizes,
            float(sweep.advantage),
            float(sweep.dominance),
            float(sweep.frequency),
            float(sweep.standing_frequency),
            _recurrence(scenario, sweep),
            random,
        )
        # Sizes count back from the present, so a path stands only if it lasts as long as they assumed.
        if (steady or abs(len(path) - assumed) <= 0.02 * assumed) and stall + len(path) < limit - 1:
            return np.concatenate([np.full(stall, path[-1]), path[::-1]])
        longest = max(longest, len(path))
        assumed = int(random.integers(1, int(1.2 * longest + 2)))
    raise InputError(
        f"A sweep with an advantage of {sweep.advantage} does not reach a frequency of {sweep.frequency} "
        "in the time since the populations split. Make the split older or the advantage larger."
    )


def _recurrence(scenario: Scenario, sweep: Sweep) -> float:
    return sweep.recurrent_theta / (4 * scenario.history[0].size)


def _msprime() -> Any:
    try:
        import msprime
    except ImportError as error:
        raise InputError("Simulation needs msprime: pip install 'tmrca-dask[simulate]'") from error
    return msprime


def _simulate(scenario: Scenario, random: np.random.Generator) -> tuple[Simulated, Any]:
    msprime = _msprime()
    import tskit

    site = scenario.site or scenario.length_bp // 2
    map_bp, map_morgans = genetic_map(scenario, random)
    demography = _demography(scenario)
    counts = [population.haplotypes for population in scenario.populations]
    labels = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
    tables = tskit.TableCollection(scenario.length_bp)
    tables.time_units = "generations"
    demography.insert_populations(tables)
    tables.nodes.append_columns(np.ones(len(labels), np.uint32), np.zeros(len(labels)), labels)

    carries = np.zeros(len(labels), bool)
    swept = []
    for index, population in enumerate(scenario.populations):
        if population.sweep:
            members = np.flatnonzero(labels == index)
            path = trajectory(scenario, population.sweep, random)
            carries[members] = _carriers(population, path[0], random)
            times, edges, origins = structured_ancestry(
                carries[members],
                path,
                scenario.sizes(len(path)),
                _recurrence(scenario, population.sweep),
                site - 1,
                map_bp,
                map_morgans,
                random,
            )
            node = _append_ancestry(tables, members, index, times, edges)
            swept.append((population, members[carries[members]], len(path), node[origins]))
    tables.sort()
    clades = []
    if swept:
        tree = tables.tree_sequence().at(site - 1)
        clades = [
            [below for node in origins if (below := tuple(sorted(tree.samples(node))))]
            for *_, origins in swept
        ]
        tables.simplify(keep_input_roots=True, filter_populations=False)

    ancestry_seed, mutation_seed = random.integers(1, 2**31, 2)
    trees = msprime.sim_ancestry(
        initial_state=tables,
        demography=demography,
        recombination_rate=msprime.RateMap(position=map_bp, rate=np.diff(map_morgans) / np.diff(map_bp)),
        model=msprime.SMCK(1),
        random_seed=ancestry_seed,
    ).simplify()
    model = msprime.MatrixMutationModel(["0", "1"], [1, 0], [[0, 1], [1, 0]])
    trees = msprime.sim_mutations(trees, scenario.mutation_rate, model=model, random_seed=mutation_seed)

    position = trees.sites_position.astype(np.int64) + 1
    haplotypes = np.empty((len(position), len(labels)), np.int8)
    for row, variant in enumerate(trees.variants(alleles=("0", "1"), copy=False)):
        haplotypes[row] = variant.genotypes
    truths = []
    if swept:
        elsewhere = position != site
        row = int(np.searchsorted(position[elsewhere], site))
        position = np.insert(position[elsewhere], row, site)
        haplotypes = np.insert(haplotypes[elsewhere], row, carries, axis=0)
        tree = trees.at(site - 1)
        for (population, carriers, age, _), own in zip(swept, clades, strict=True):
            assert population.sweep
            frequency = len(carriers) / population.haplotypes
            heights = tuple(_tmrca(tree, np.array(each)) if len(each) > 1 else 0.0 for each in own)
            origin = len(own), max(map(len, own)) / len(carriers), tuple(own), heights
            truths.append(
                Truth(
                    population.name,
                    site,
                    frequency,
                    _tmrca(tree, carriers),
                    float(age),
                    population.sweep.advantage,
                    *origin,
                )
            )
    names = np.array([population.name for population in scenario.populations])[labels]
    return Simulated(position, haplotypes, names, map_bp, map_morgans, tuple(truths)), trees


def genetic_map(scenario: Scenario, random: np.random.Generator) -> tuple[Floats, Floats]:
    """Positions, and cumulative Morgans at them. Hotspots differ in heat, and the mean rate is as asked."""
    length = scenario.length_bp
    morgans = scenario.recombination_rate * length
    if not scenario.hotspot_share or not morgans:
        return np.array([0.0, length]), np.array([0.0, morgans])
    edges = np.append(np.arange(0.0, length, HOTSPOT_BP), length)
    heat = np.zeros(len(edges) - 1)
    hot = random.choice(len(heat), max(1, length // HOTSPOT_SPACING_BP), replace=False)
    heat[hot] = random.exponential(size=len(hot))
    share = (
        scenario.hotspot_share * heat / heat.sum() + (1 - scenario.hotspot_share) * np.diff(edges) / length
    )
    needed = np.unique(np.concatenate([[0, len(heat)], hot, hot + 1]))
    return edges[needed], (morgans * np.append(0, np.cumsum(share)))[needed]


def _demography(scenario: Scenario) -> Any:
    demography = _msprime().Demography()
    names = [f"deme_{index}" for index in range(len(scenario.populations))]
    present = scenario.history[0]
    for name in names:
        demography.add_population(name=name, initial_size=present.size, growth_rate=present.growth)
    for epoch in scenario.history[1:]:
        demography.add_population_parameters_change(
            epoch.generations, initial_size=epoch.size, growth_rate=epoch.growth
        )
    for name in names[1:]:
        demography.add_mass_migration(scenario.split_generations, source=name, dest=names[0], proportion=1)
    demography.sort_events()
    return demography


def _carriers(population: Population, frequency: float, random: np.random.Generator) -> NDArray[np.bool_]:
    count = population.carriers or max(2, random.binomial(population.haplotypes, frequency))
    return random.permutation(population.haplotypes) < count


def _append_ancestry(
    tables: Any, samples: NDArray[np.intp], population: int, times: Floats, edges: NDArray[np.int64]
) -> NDArray[np.int32]:
    """Add one population's nodes and edges. Returns the tables' number for each of its nodes."""
    added = len(times) - len(samples)
    node = np.append(samples, len(tables.nodes) + np.arange(added)).astype(np.int32)
    flags, populations = np.zeros(added, np.uint32), np.full(added, population, np.int32)
    tables.nodes.append_columns(flags, times[len(samples) :], populations)
    left, right, parent, child = edges.T
    tables.edges.append_columns(left.astype(float), right.astype(float), node[parent], node[child])
    return node


def _tmrca(tree: Any, samples: NDArray[np.intp]) -> float:
    return float(tree.tmrca(*map(int, samples)))
