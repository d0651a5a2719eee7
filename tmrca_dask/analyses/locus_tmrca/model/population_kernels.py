"""Kernels for samples of more than two haplotypes, other than the partition."""

import numpy as np

from tmrca_dask.core.jit import kernel


@kernel
def chances_of_varying(calls: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """[sites, sizes]: the chance that so many of a site's calls, drawn at random, are not all alike.

    `sizes` rise from 2. The chances are zero at a site with fewer calls than the last.
    """
    chances = np.zeros((calls.shape[0], sizes.size))
    copies = np.empty(4, np.int64)
    for site in range(calls.shape[0]):
        row = calls[site]
        copies[:] = 0
        called = 0
        for allele in range(4):
            count = np.int32(0)
            for haplotype in range(row.size):
                count = np.int32(count + np.int32(row[haplotype] == np.int8(allele)))
            copies[allele] = count
            called += int(count)
            if called == row.size:
                break
        if called < sizes[-1] or called in (copies[0], copies[1], copies[2], copies[3]):
            continue
        chances[site] = 1
        for allele in range(4):
            alike, ways, drawn = 1.0, 1.0, 0
            for column in range(sizes.size):
                while drawn < sizes[column]:
                    alike, ways, drawn = alike * (copies[allele] - drawn), ways * (called - drawn), drawn + 1
                chances[site, column] -= alike / ways
    return chances


@kernel
def draw_tables(
    offsets: np.ndarray, between: np.ndarray, kept: np.ndarray, tables: np.ndarray, rng: np.random.Generator
) -> None:
    """Steps 2 and 3: `tables[t, k]` counts the loci whose pair in table t differs at k sites.

    A locus's pairs are dealt to the tables evenly, from a random start. Each difference survives the cut to a
    common length with probability `kept[locus]`, and loci with `kept` above 1 are too short to take part.
    """
    count = tables.shape[0]
    for locus in range(kept.size):
        if kept[locus] > 1:
            continue
        histogram = between[offsets[locus] : offsets[locus + 1]]
        spacing = histogram.sum() / count
        table, rank = int(rng.random() * count), rng.random() * spacing
        distance, passed = 0, histogram[0]
        for _ in range(count):
            while passed <= rank and distance + 1 < histogram.size:
                distance += 1
                passed += histogram[distance]
            survivors = distance
            if kept[locus] < 1:
                for _ in range(distance):
                    survivors -= rng.random() >= kept[locus]
            tables[table, survivors] += 1
            table = table + 1 if table + 1 < count else 0
            rank += spacing


@kernel
def simulate_trees(split: float, rng: np.random.Generator, ranks: np.ndarray, times: np.ndarray) -> None:
    """Coalescent trees for tips drawn evenly from two demes that parted at time `split`.

    With the tips in a row, each merger closes a gap between neighbours, and `ranks[i, gap]` counts the
    mergers above it in tree i. `times[i]` gets the times of the mergers, youngest first.
    """
    tips = ranks.shape[1] + 1
    gaps = np.empty(tips - 1, np.int64)
    for tree in range(len(times)):
        first = 0
        for _ in range(tips if split else 0):
            first += rng.random() < 0.5
        first %= tips
        # The open gaps: the first deme's, then the one between the demes, then the second deme's.
        for gap in range(tips - 1):
            gaps[gap] = gap
        second, time = tips - first, 0.0
        for lineages in range(tips, 1, -1):
            first_rate, second_rate = first * (first - 1) / 2, second * (second - 1) / 2
            wait = rng.standard_exponential() / (first_rate + second_rate)
            if first and second and time + wait > split:
                first, second, time = 0, lineages, split
                first_rate, second_rate = 0.0, lineages * (lineages - 1) / 2
                wait = rng.standard_exponential() / second_rate
            time += wait
            if first_rate and rng.random() * (first_rate + second_rate) < first_rate:
                chosen = int(rng.random() * (first - 1))
                first -= 1
                gaps[chosen], gaps[first - 1] = gaps[first - 1], gaps[chosen]
                gaps[first - 1], gaps[first], chosen = gaps[first], gaps[first - 1], first
            else:
                chosen = first + int(rng.random() * (second - 1))
                second -= 1
            ranks[tree, gaps[chosen]] = lineages - 2
            gaps[chosen] = gaps[lineages - 2]
            times[tree, tips - lineages] = time


@kernel
def mutate_trees(
    ranks: np.ndarray,
    lengths: np.ndarray,
    mutations: np.ndarray,
    call_rate: float,
    rng: np.random.Generator,
    calls: np.ndarray,
) -> None:
    """Fill `calls[sites, tips]` with `mutations[i]` sites for each tree i in turn.

    `lengths[i, j]` is the length of its branches from the tips up to merger j.
    """
    tips = calls.shape[1]
    site = 0
    for tree in range(mutations.size):
        for _ in range(mutations[tree]):
            target, lineages = rng.random() * lengths[tree, -1], tips
            while lengths[tree, tips - lineages] < target:
                lineages -= 1
            lineage = int(rng.random() * lineages)
            for tip in range(tips):
                calls[site, tip] = lineage == 0
                lineage -= tip + 1 < tips and ranks[tree, tip] < lineages - 1
            for tip in range(tips if call_rate < 1 else 0):
                if rng.random() > call_rate:
                    calls[site, tip] = -1
            site += 1
