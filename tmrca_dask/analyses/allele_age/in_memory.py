"""Dating an allele from arrays, with no files and no cluster."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tmrca_dask.analyses.allele_age.estimate import Locus, Rates, date_replicate
from tmrca_dask.analyses.allele_age.model.hmm.phase import NO_PARTNER
from tmrca_dask.analyses.allele_age.model.hmm.sides import Region
from tmrca_dask.analyses.allele_age.params import Method
from tmrca_dask.analyses.allele_age.pooling import pool, pooled_draws
from tmrca_dask.core.errors import InputError, Skip
from tmrca_dask.core.identity import generator
from tmrca_dask.core.model import Model
from tmrca_dask.genotypes.window_kernels import segregating
from tmrca_dask.inputs.rates import MAX_RATE, EffectiveSize, MutationRate, RecombinationRate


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
    ess: float
    rhat: float
    selection_coefficient: float | None = None
    selection_coefficient_low: float | None = None
    selection_coefficient_high: float | None = None
    mutation_age_generations: float | None = None
    mutation_age_low_generations: float | None = None
    mutation_age_high_generations: float | None = None
    star_generations: float
    recombination_clock_generations: float | None
    mutation_clock_generations: float | None
    effective_size: float
    cm_per_mb: float
    draws: np.ndarray = field(repr=False)
    """Sorted draws of the TMRCA, from which its interval comes."""
    replicates: Sequence[Mapping[str, Any]] = field(repr=False)
    """For each: `star` (t by chain and draw) and `tracts`; for the first, `ancestor` and `mutations` too."""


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
    site_uncertain: bool = False,
    seed: int = 1,
    **method: Any,
) -> AlleleAgeEstimate:
    """The age of `allele` at `position`, among phased haplotypes of one population.

    haplotypes: [sites, haplotypes], or genotypes as [sites, samples, 2]. Negative codes are missing calls.
    positions: of the sites, strictly rising. `position` is one of them.
    recombination_rate: Morgans per base. Or give `morgans`, each site's place on a genetic map.
    reference: other haplotypes at the same sites, from which to take the non-carriers.
    callable_bp: the callable bases up to each site. By default, all of them.
    paired: whether columns 2i and 2i + 1 are one person, so that `calibrated` can mend their phase.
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
    region = Region(
        calls[rows], where[rows] - position, on_map[rows] - on_map[centre], bases[rows] - bases[centre]
    )
    in_population = np.arange(calls.shape[1]) < groups[0].shape[1]
    partner = np.full(calls.shape[1], NO_PARTNER)
    if paired and groups[0].shape[1] % 2 == 0:
        partner[in_population] = np.flatnonzero(in_population) ^ 1
    try:
        locus = Locus(
            lambda reach: region.within(*reach),
            (int(position - where[0]), int(where[-1] - position)),
            np.where(calls[centre] < 0, -1, calls[centre] == allele),
            in_population,
            in_population if reference is None else ~in_population,
            partner,
            options,
            Rates(mutation_rate, effective_size),
            site_uncertain,
        )
        replicates = [
            date_replicate(locus, index, generator(seed, index)) for index in range(options.replicates)
        ]
    except Skip as skip:
        raise InputError(f"The allele at {position} cannot be dated: {skip}.") from None
    row = pool(replicates)
    row["flags"] = tuple(filter(None, row["flags"].split(",")))
    return AlleleAgeEstimate(
        **row,
        frequency=locus.frequency,
        effective_size=locus.model.effective_size,
        draws=pooled_draws(replicates, "tmrca_generations"),
        replicates=replicates,
    )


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
