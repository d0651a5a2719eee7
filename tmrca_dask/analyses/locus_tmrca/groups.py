"""Whose times are estimated, and which of them are counted and fitted in one unit."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations, product

import numpy as np

from tmrca_dask.analyses.locus_tmrca.params import LocusTmrcaParams
from tmrca_dask.core.errors import InputError
from tmrca_dask.core.identity import generator
from tmrca_dask.inputs.samples import ALL, Samples

_MOST_GENOMES = 128
_MOST_COUNTS = 6_000_000
_MOST_DECODED_BP = 32e9

Haplotypes = Callable[[np.ndarray], np.ndarray]
"""From some samples to the haplotypes that they have, each numbered 2 x its sample + 0 or 1."""


@dataclass(frozen=True)
class Cohort:
    """A population, or some genomes or pairs of haplotypes that are each a group."""

    key: str
    population: str | None
    samples: np.ndarray
    groups: tuple[str, ...]
    pairs: np.ndarray | None = None
    """[groups, 2] haplotypes. None where each group is a genome, or the population."""
    other_population: str | None = None
    """That of each pair's second haplotype, where it differs."""

    @property
    def pool(self) -> str | None:
        """The name under which the cohorts of a population, or between two, share a history."""
        return f"{self.population}/{self.other_population}" if self.other_population else self.population


def both_haplotypes(samples: np.ndarray) -> np.ndarray:
    return (2 * samples[:, None] + np.arange(2)).ravel()


def cohorts(
    params: LocusTmrcaParams,
    samples: Samples,
    loci: int = 1,
    decoded_bp: int = 0,
    seed: int = 0,
    haplotypes: Haplotypes = both_haplotypes,
) -> list[Cohort]:
    """Cohorts never span populations, so that adding one leaves the units of the others as they were."""
    named = np.sort(samples.named(params.individuals or ()))
    # A power of two changes seldom as loci are added.
    most = min(_MOST_GENOMES, _MOST_COUNTS / loci, _MOST_DECODED_BP / max(decoded_bp, 1))
    size = 2 ** int(np.log2(max(most, 1)))
    if params.within == "individual":
        return list(_genomes(params, samples, named, size))

    labels = dict.fromkeys(params.populations or (() if named.size else samples.finest_populations))
    if named.size and "individuals" in labels:
        raise InputError("A population is named `individuals`, as the group of `individuals` is. Rename it.")
    members = {label: samples.members(label) for label in labels} | (
        {"individuals": named} if named.size else {}
    )
    if params.within == "population":
        return [Cohort(label, label, each, (label,)) for label, each in members.items()]
    own = {label: haplotypes(each) for label, each in members.items()}
    if not (found := list(_pairs(own, samples, params.pairs, seed, size))):
        raise InputError("`within: pairs` needs two haplotypes, and the samples chosen have fewer.")
    return found


def _genomes(params: LocusTmrcaParams, samples: Samples, named: np.ndarray, size: int) -> Iterator[Cohort]:
    members = [
        samples.members(label, keep_children=True)
        for label in params.populations or ([] if named.size else [ALL])
    ]
    by_population: dict[str | None, list[int]] = {}
    for index in np.unique(np.concatenate([named, *members])).tolist():
        by_population.setdefault(samples.population_of(index), []).append(index)
    for population, indices in by_population.items():
        for start in range(0, len(indices), size):
            chosen = indices[start : start + size]
            names = tuple(samples.names[index] for index in chosen)
            key = f"{population or '(no population)'} {start // size + 1}"
            yield Cohort(key, population, np.array(chosen), names)


def _pairs(
    haplotypes: dict[str, np.ndarray], samples: Samples, count: int, seed: int, size: int
) -> Iterator[Cohort]:
    taken: set[str] = set()
    labels = sorted(haplotypes)
    for label, other in [*((label, None) for label in haplotypes), *combinations(labels, 2)]:
        rng = generator(seed, "pairs", label, other)
        drawn = draw_pairs(haplotypes[label], None if other is None else haplotypes[other], count, rng)
        by_name = {
            "/".join(f"{samples.names[each // 2]}:{each % 2}" for each in pair): pair
            for pair in drawn.tolist()
        }
        # Populations may overlap, as a continent's does with its own.
        names = [name for name in by_name if name not in taken]
        taken.update(names)
        for start in range(0, len(names), size):
            groups = tuple(names[start : start + size])
            pairs = np.array([by_name[name] for name in groups])
            key = f"{label} {other or '(itself)'} {start // size + 1}"
            yield Cohort(key, label, np.unique(pairs // 2), groups, pairs, other)


def draw_pairs(one: np.ndarray, other: np.ndarray | None, count: int, rng: np.random.Generator) -> np.ndarray:
    """[pairs, 2]: distinct pairs within `one`, or across to `other`, that use all haplotypes about equally.

    If there are more than `count`, none is of a genome's own two copies, which may be inbred.
    """
    if (one.size * (one.size - 1) // 2 if other is None else one.size * other.size) <= count:
        every = combinations(one.tolist(), 2) if other is None else product(one.tolist(), other.tolist())
        return np.array([pair for pair in every if pair[0] != pair[1]], np.int64).reshape(-1, 2)
    left = rng.permutation(one)
    if other is None:
        # Neighbours in a shuffled ring, every other one first, then those two apart, and so on.
        order = np.r_[0 : left.size : 2, 1 : left.size : 2]
        rounds = (
            np.sort([left[order], np.roll(left, -apart)[order]], axis=0) for apart in range(1, left.size)
        )
    else:
        right, longer = rng.permutation(other), np.arange(max(one.size, other.size))
        rounds = (
            np.array([left[(longer + turn) % left.size], right[longer % right.size]])
            if left.size < right.size
            else np.array([left[longer % left.size], right[(longer + turn) % right.size]])
            for turn in range(min(one.size, other.size))
        )
    found: dict[tuple[int, int], None] = {}
    for first, second in rounds:
        apart = first // 2 != second // 2
        found |= dict.fromkeys(zip(first[apart].tolist(), second[apart].tolist(), strict=True))
        if len(found) >= count:
            break
    return np.array(sorted(list(found)[:count]), np.int64).reshape(-1, 2)
