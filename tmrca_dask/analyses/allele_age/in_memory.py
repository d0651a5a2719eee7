"""Dating an allele from arrays, with no files and no cluster."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tmrca_dask.analyses.allele_age.dating.interface import TMRCA, dating_model
from tmrca_dask.analyses.allele_age.locus import Conditions, Locus, Reach
from tmrca_dask.analyses.allele_age.model.hmm.sides import Region
from tmrca_dask.analyses.allele_age.origins import Origins, date_origin, find_origins, with_origin_flags
from tmrca_dask.analyses.allele_age.params import Method
from tmrca_dask.analyses.allele_age.pooling import pool, pooled_draws
from tmrca_dask.core.errors import InputError, Skip
from tmrca_dask.core.identity import generator
from tmrca_dask.core.model import Model
from tmrca_dask.genotypes.window_kernels import segregating
from tmrca_dask.inputs.rates import MAX_RATE, EffectiveSize, MutationRate, RecombinationRate
from tmrca_dask.inputs.uncertainty import Uncertainty


class _Rates(Model):
    mutation_rate: MutationRate
    recombination_rate: RecombinationRate | None
    effective_size: EffectiveSize | None


@dataclass(frozen=True, kw_only=True)
class AlleleAgeEstimate:
    """The fields are those of the `ages` table. A value that does not exist is None."""

    tmrca_generations: float
    tmrca_low_generations: float
    tmrca_high_generations: float
    flags: tuple[str, ...]
    frequency: float
    ess: float | None = None
    rhat: float | None = None
    sweep_probability: float | None = None
    selection_coefficient: float | None = None
    selection_coefficient_low: float | None = None
    selection_coefficient_high: float | None = None
    mutation_age_generations: float | None = None
    mutation_age_low_generations: float | None = None
    mutation_age_high_generations: float | None = None
    star_generations: float | None = None
    recombination_clock_generations: float | None = None
    mutation_clock_generations: float | None = None
    effective_size: float
    cm_per_mb: float
    draws: np.ndarray = field(repr=False)
    """Sorted draws of the TMRCA, from which its interval comes."""
    replicates: Sequence[Mapping[str, Any]] = field(repr=False)
    """For each: `star` (t by chain and draw) and `tracts`; for the first, `ancestor` and `mutations` too.

    Without phase there are none of these.
    """
    origin: np.ndarray | None = field(default=None, repr=False)
    """For each haplotype, its origin from 1, or 0 if it lacks the allele or cannot be placed."""
    origin_ages: Sequence[Mapping[str, Any]] = field(default=(), repr=False)
    """Each origin's times and flags, if there are several."""


def date_haplotypes(
    haplotypes: ArrayLike,
    positions: ArrayLike,
    position: int,
    *,
    mutation_rate: float,
    recombination_rate: float | None = None,
    morgans: ArrayLike | None = None,
    allele: int = 1,
    reference: ArrayLike | None = None,
    callable_bp: ArrayLike | None = None,
    effective_size: float | None = None,
    paired: bool = True,
    phased: bool = True,
    is_ancestral: bool = False,
    origins: bool = True,
    uncertainty: Mapping[str, float] | None = None,
    site_uncertain: bool = False,
    seed: int = 1,
    **method: Any,
) -> AlleleAgeEstimate:
    """The age of `allele` at `position`, in one population.

    haplotypes: [sites, haplotypes], or genotypes as [sites, samples, 2]. Negative codes are missing calls.
    positions: of the sites, strictly rising. `position` is one of them.
    recombination_rate: Morgans per base. Or give `morgans`, each site's place on a genetic map.
    reference: other haplotypes at the same sites, from which to take the non-carriers.
    callable_bp: the callable bases up to each site. By default, all of them.
    paired: whether columns 2i and 2i + 1 are one person, so that `calibrated` can mend their phase.
    phased: False for genotypes whose two alleles are in no order.
    is_ancestral: whether `allele` is known to be the one that the mutation replaced.
    origins: whether to look for several origins, and flag them.
    uncertainty: as in a job.
    method: `model`, `window_bp`, `carriers`, `panel`, `replicates` and the other keys of a job's analysis.

    Raises InputError, also where no age exists, as for an allele with too few carriers.
    """
    options = Method.of(**method)
    _Rates.of(
        mutation_rate=mutation_rate, recombination_rate=recombination_rate, effective_size=effective_size
    )
    where = _along_sites("positions", positions, len(np.asarray(positions))).astype(np.int64)
    if np.any(np.diff(where) == 0):
        raise InputError("`positions` must rise strictly: keep one site at each position.")
    if position not in where:
        raise InputError(f"`positions` does not include {position}, the site to date.")
    if morgans is None and recombination_rate is not None:
        morgans = where * recombination_rate
    elif morgans is None or recombination_rate is not None:
        raise InputError("Give either `recombination_rate` or `morgans`.")

    groups = [_calls(values, len(where)) for values in (haplotypes, reference) if values is not None]
    calls = np.hstack(groups) if len(groups) > 1 else groups[0]
    centre = int(np.searchsorted(where, position))
    rows = segregating(calls)
    rows = rows[rows != centre]
    on_map = _along_sites("morgans", morgans, len(where))
    if not 0 < np.ptp(on_map) < MAX_RATE * np.ptp(where):
        raise InputError("`morgans` must rise along the sites, in Morgans: divide centimorgans by 100.")
    bases = _along_sites("callable_bp", where if callable_bp is None else callable_bp, len(where))
    places = where[rows] - position, on_map[rows] - on_map[centre], bases[rows] - bases[centre]
    columns = _two_to_a_person([group.shape[1] for group in groups], paired)
    in_population = np.repeat(columns[:, 0] < groups[0].shape[1], 2)

    def read(people: np.ndarray, reach: Reach) -> Region:
        near, own = slice(*np.searchsorted(places[0], [-reach[0], reach[1] + 1])), columns[people].ravel()
        found = calls[rows[near]].take(own, axis=1)
        found[:, own < 0] = -1
        offset_bp, near_morgans, near_bp = (values[near] for values in places)
        return Region(found, offset_bp, near_morgans, near_bp)

    model = dating_model(options.model)
    if model.needs_phase and not phased:
        raise InputError(f"`{options.model}` needs phased haplotypes.")
    doubt = Uncertainty.of(**(uncertainty or {}))
    at_site = np.where(calls[centre] < 0, -1, calls[centre] == allele)
    locus = Locus(
        Conditions(options, mutation_rate, effective_size, doubt, phased, site_uncertain),
        read,
        (int(position - where[0]), int(where[-1] - position)),
        np.where(columns < 0, -1, at_site[columns]).astype(np.int8).ravel(),
        in_population,
        in_population if reference is None else ~in_population,
        is_ancestral=is_ancestral,
    )
    try:
        locus.check_counts()
        replicates = [model.date(locus, index, generator(seed, index)) for index in range(options.replicates)]
        row, grouped = pool(replicates, model), {}
        if origins and phased and not options.published:
            origins_found = find_origins(locus)
            grouped = _origins(locus, origins_found, columns.ravel(), groups[0].shape[1])
            row = with_origin_flags(row, origins_found["origin"], origins_found["is_doubtful"])
    except Skip as skip:
        raise InputError(f"The allele at {position} cannot be dated: {skip}.") from None
    for found in replicates:
        if evidence := found["evidence"]:
            evidence["tracts"]["column"] = columns.ravel()[evidence["tracts"]["column"]]
    row["flags"] = tuple(filter(None, row["flags"].split(",")))
    return AlleleAgeEstimate(
        **row,
        **grouped,
        frequency=locus.frequency,
        effective_size=replicates[0]["effective_size"],
        draws=pooled_draws(replicates, TMRCA),
        replicates=[dict(found) | dict(found["evidence"] or {}) for found in replicates],
    )


def _two_to_a_person(sizes: Sequence[int], paired: bool) -> np.ndarray:
    """[people, 2]: the columns of each group of haplotypes in turn, with -1 where one has no partner."""
    people = []
    for first, size in zip(np.cumsum([0, *sizes]), sizes, strict=False):
        own = np.arange(first, first + size)
        people.append(
            own.reshape(-1, 2) if paired and size % 2 == 0 else np.column_stack([own, np.full(size, -1)])
        )
    return np.concatenate(people)


def _origins(locus: Locus, found: Origins, columns: np.ndarray, haplotypes: int) -> dict[str, Any]:
    origin = np.zeros(haplotypes, int)
    origin[columns[found["column"]]] = found["origin"] + 1
    count, population = origin.max(), np.where(locus.in_population, 0, -1)
    dated = [date_origin(locus, found, number, population) for number in range(count if count > 1 else 0)]
    ages = [pool([each], dating_model("calibrated")) if each else {} for each in dated]
    return {"origin": origin, "origin_ages": ages}


def _calls(values: ArrayLike, sites: int) -> np.ndarray:
    calls = np.asarray(values)
    if calls.ndim not in (2, 3) or len(calls) != sites or calls.dtype.kind not in "biu" or not calls.size:
        raise InputError(
            f"Haplotypes are whole numbers, with a row for each of the {sites:,} positions. "
            f"These are {calls.dtype} with the shape {calls.shape}."
        )
    if calls.dtype != np.int8 and not -128 <= int(calls.min()) <= int(calls.max()) < 127:
        raise InputError("Allele codes count from 0, and a missing call is -1.")
    return np.require(calls.reshape(sites, -1), np.int8, ["C", "W"])


def _along_sites(name: str, values: ArrayLike, sites: int) -> np.ndarray:
    array = np.asarray(values, float)
    if array.shape != (sites,) or not np.all(np.isfinite(array)) or np.any(np.diff(array) < 0):
        raise InputError(f"`{name}` needs one number for each site, in order along the contig.")
    return array
