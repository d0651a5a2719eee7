"""Whose times are estimated, and which of them are counted and fitted in one unit."""

from dataclasses import dataclass

import numpy as np

from tmrca_dask.analyses.locus_tmrca.params import LocusTmrcaParams
from tmrca_dask.core.errors import InputError
from tmrca_dask.inputs.samples import ALL, Samples

_MOST_GENOMES = 128
_MOST_COUNTS = 6_000_000


@dataclass(frozen=True)
class Cohort:
    """A population, or some genomes of one population that are each a group."""

    key: str
    population: str | None
    samples: np.ndarray
    groups: tuple[str, ...]


def cohorts(params: LocusTmrcaParams, samples: Samples, loci: int = 1) -> list[Cohort]:
    """Cohorts never span populations, so that adding one leaves the units of the others as they were."""
    named = np.sort(samples.named(params.individuals or ()))
    if params.within == "population":
        labels = dict.fromkeys(params.populations or (() if named.size else samples.finest_populations))
        if named.size and "individuals" in labels:
            raise InputError(
                "A population is named `individuals`, as the group of `individuals` is. Rename it."
            )
        found = [Cohort(label, label, samples.members(label), (label,)) for label in labels]
        return [*found, Cohort("individuals", None, named, ("individuals",))] if named.size else found

    members = [
        samples.members(label, keep_children=True)
        for label in params.populations or ([] if named.size else [ALL])
    ]
    by_population: dict[str | None, list[int]] = {}
    for index in np.unique(np.concatenate([named, *members])).tolist():
        by_population.setdefault(samples.population_of(index), []).append(index)
    # A power of two changes seldom as loci are added.
    size = min(_MOST_GENOMES, 2 ** int(np.log2(max(_MOST_COUNTS / loci, 1))))
    found = []
    for population, indices in by_population.items():
        for start in range(0, len(indices), size):
            chosen = indices[start : start + size]
            names = tuple(samples.names[index] for index in chosen)
            found.append(
                Cohort(
                    f"{population or '(no population)'} {start // size + 1}",
                    population,
                    np.array(chosen),
                    names,
                )
            )
    return found
