"""One replicate's estimate of an allele's age, under either model, from haplotypes in memory."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from tmrca_dask.analyses.allele_age import flags
from tmrca_dask.analyses.allele_age.calibration import Background, calibrate, survey_background
from tmrca_dask.analyses.allele_age.calibration.background import FEW_SINGLETONS
from tmrca_dask.analyses.allele_age.model.hmm.diagnostics import ENOUGH_ESS
from tmrca_dask.analyses.allele_age.model.hmm.fit import StarFit, StarModel, fit_published, tract_ends
from tmrca_dask.analyses.allele_age.model.hmm.phase import People
from tmrca_dask.analyses.allele_age.model.hmm.sides import Region
from tmrca_dask.analyses.allele_age.params import FEWEST_CARRIERS, FEWEST_NON_CARRIERS, Method
from tmrca_dask.analyses.allele_age.priced import Reading, fit_priced, mend_phase, read_sides
from tmrca_dask.core.errors import Skip

PUBLISHED_EFFECTIVE_SIZE = 10_000.0
# The first replicate alone reaches ENOUGH_ESS, so that no replicate depends on how many there are.
LATER_ESS = 100
FIRST_FLANK_BP = 500_000
# A side is widened while more than this share of its tracts run off it, to hold this many mean tracts.
WIDEN_SHARE = 0.15
MEAN_TRACTS = 3.0
_SURVEYED_SITES = 600
_NO_SITES = "the window has no other SNP that varies among these haplotypes"

Reach = tuple[int, int]
"""Bases to the left and to the right of the selected site."""


@dataclass(frozen=True)
class Rates:
    mutation_rate: float
    effective_size: float | None


class Locus:
    """A selected allele in one population, and what all of its replicates share."""

    def __init__(
        self,
        read: Callable[[Reach], Region],
        extent: Reach,
        alleles: np.ndarray,
        in_population: np.ndarray,
        in_reference: np.ndarray,
        partner: np.ndarray,
        method: Method,
        rates: Rates,
        site_uncertain: bool = False,
    ) -> None:
        """`read` gives the haplotypes, which go no further than `extent`. The arrays describe its columns.

        `alleles` is 1 for a carrier, 0 for a non-carrier and negative for no call.
        """
        self.read = lru_cache(maxsize=1)(read)
        self.method = method
        self.rates = rates
        self.site_uncertain = site_uncertain
        self.limit = (min(extent[0], method.flank_bp), min(extent[1], method.flank_bp))
        flank_bp = min(FIRST_FLANK_BP, method.flank_bp) if method.widens else method.flank_bp
        self.first_reach = (flank_bp, flank_bp)
        self.carriers = np.flatnonzero((alleles == 1) & in_population)
        self.non_carriers = np.flatnonzero((alleles == 0) & in_reference)
        self.people = People(partner.astype(np.int64), alleles == 0)
        called = int(np.count_nonzero((alleles >= 0) & in_population))
        self.frequency = len(self.carriers) / max(called, 1)
        self._check_counts(called, is_local=np.array_equal(in_population, in_reference))

    @cached_property
    def background(self) -> Background:
        region = self.read(self.first_reach)
        if not len(region.calls):
            raise Skip(_NO_SITES)
        # The published model asks only whether rare variants are missing, which some of the sites can tell.
        step = max(len(region.calls) // _SURVEYED_SITES, 1) if self.method.published else 1
        return survey_background(
            region.calls[::step].take(self.carriers, axis=1),
            region.calls[::step].take(self.non_carriers, axis=1),
            region.morgans[::step],
            float(max(region.callable_bp[-1], 0) - min(region.callable_bp[0], 0)),
            self.rates.mutation_rate,
        )

    @cached_property
    def model(self) -> StarModel:
        method, background = self.method, self.background
        assumed_size = PUBLISHED_EFFECTIVE_SIZE if method.published else background.effective_size
        has_clock = method.published or not background.rare_variants_missing
        return StarModel(
            mutation_rate=self.rates.mutation_rate if has_clock else 0.0,
            effective_size=self.rates.effective_size or assumed_size,
            bounds=(float(method.min_generations), float(method.max_generations)),
            free_ancestor=method.ancestor == "free",
            genotype_error=method.genotype_error,
        )

    def _check_counts(self, called: int, is_local: bool) -> None:
        carriers, others = len(self.carriers), len(self.non_carriers)
        if carriers < FEWEST_CARRIERS:
            raise Skip(
                f"too few carriers: {carriers} of {called} haplotypes, and dating needs {FEWEST_CARRIERS}"
            )
        if others < FEWEST_NON_CARRIERS and is_local:
            raise Skip(
                f"the allele is {'nearly ' if others else ''}fixed ({carriers} of {called} haplotypes): "
                "give a `reference` population that has non-carriers"
            )
        if others < FEWEST_NON_CARRIERS:
            raise Skip(f"the `reference` has too few non-carriers ({others}): name another population")


def date_replicate(locus: Locus, replicate: int, rng: np.random.Generator) -> dict[str, Any]:
    """Resample carriers and a panel, fit them, and return plain arrays and numbers. Offsets are in bases."""
    model, method = locus.model, locus.method
    carriers = np.sort(rng.permutation(locus.carriers)[: method.carriers])
    panel = np.sort(rng.permutation(locus.non_carriers)[: method.panel])
    wanted_ess = LATER_ESS if replicate else ENOUGH_ESS
    reach, calibrated = locus.first_reach, dict[str, Any](flags=[])
    if method.published:
        fit = fit_published(locus.read(reach), carriers, panel, model, rng, wanted_ess)
        _check_sites(fit)
    else:
        reach, fit, calibrated = _fit_calibrated(locus, carriers, panel, model, rng, wanted_ess)
        if model.mutation_rate and "rare_variants_missing" in calibrated["flags"]:
            model = replace(model, mutation_rate=0.0)
            reach, fit, calibrated = _fit_calibrated(locus, carriers, panel, model, rng, wanted_ess)
    region = locus.read(reach)
    result = {
        "frequency": locus.frequency,
        "all_carriers": len(locus.carriers),
        "all_non_carriers": len(locus.non_carriers),
        "panel": len(panel),
        "effective_size": model.effective_size,
        "reach": [min(bases, most) for bases, most in zip(reach, locus.limit, strict=True)],
        "star": fit.draws.astype(np.float32),
        "star_generations": fit.draws.mean(),
        "ess": fit.ess,
        "rhat": fit.rhat,
        "flags": _flags(locus, fit, len(carriers), len(panel)) + calibrated["flags"],
        **_totals(fit, region, model),
        "tracts": _tracts(fit, region, carriers),
    }
    if replicate == 0:
        result |= {"ancestor": _ancestor(fit, region), "mutations": _mutations(fit, region)}
    return calibrated | result


def _check_sites(fit: StarFit) -> None:
    if not any(side.reach for side in fit.sides):
        raise Skip(_NO_SITES)


def _fit_calibrated(
    locus: Locus,
    carriers: np.ndarray,
    panel: np.ndarray,
    model: StarModel,
    rng: np.random.Generator,
    wanted_ess: float,
) -> tuple[Reach, StarFit, dict[str, Any]]:
    reach, reading = _read_widely(locus, carriers, panel, model)
    fit = fit_priced(reading, model, rng, wanted_ess)
    _check_sites(fit)
    background = locus.background
    if given := locus.rates.effective_size:
        background = replace(background, effective_size=given, recent_size=given)
    found = calibrate(
        reading.sides, reading.clades, fit.draws, locus.frequency, background, locus.site_uncertain, rng
    )
    parts = {
        "switches": reading.switches,
        "flags": list(found.flags),
        "statistics": dict(found.statistics),
        "estimates": {name: float(value) for name, value in found.estimates.items()},
        "calibrated": {name: draws.astype(np.float32) for name, draws in found.draws.items()},
    }
    return reach, fit, parts


def _read_widely(
    locus: Locus, carriers: np.ndarray, panel: np.ndarray, model: StarModel
) -> tuple[Reach, Reading]:
    """Widen the window until the tracts fit. Mending phase lengthens them, so look again after it."""
    reach = locus.first_reach
    while True:
        region = locus.read(reach)
        reading = read_sides(region, carriers, panel, model)
        if _widened(reach, locus.limit, reading) == reach:
            reading = mend_phase(reading, region, carriers, panel, locus.people, model)
        reach, before = _widened(reach, locus.limit, reading), reach
        if reach == before:
            return reach, reading


def _widened(reach: Reach, limit: Reach, reading: Reading) -> Reach:
    wider = list(reach)
    for index, side in enumerate(reading.sides):
        if reach[index] < limit[index] and reading.runs_off(index) > WIDEN_SHARE:
            mean_tracts = reading.generations * side.morgans.max(initial=1e-12)
            factor = min(max(MEAN_TRACTS / mean_tracts, 1.5), 6)
            wider[index] = min(round(reach[index] * factor), limit[index])
    return wider[0], wider[1]


def _flags(locus: Locus, fit: StarFit, carriers: int, panel: int) -> list[str]:
    logs = np.log(fit.draws)
    room = np.abs(np.log(locus.model.bounds) - logs.mean()).min()
    runs_off = max(side.censored.mean() * (side.reach == len(side.side.rows)) for side in fit.sides)
    raised = {
        "prior_bound": room < flags.BOUND_DEVIATIONS * logs.std(),
        "truncated": runs_off > flags.TRUNCATED_SHARE,
        "few_carriers": carriers < flags.FEW_CARRIERS,
        "small_panel": panel < flags.SMALL_PANEL,
        # `calibrate` weighs the carriers' own mutations too. The published model has only the spectrum.
        "rare_variants_missing": locus.method.published and locus.background.singleton_ratio < FEW_SINGLETONS,
        "site_uncertain": locus.site_uncertain,
    }
    return [flag for flag, holds in raised.items() if holds]


def _totals(fit: StarFit, region: Region, model: StarModel) -> dict[str, float]:
    """What the simple estimators need. A censored tract adds its length, but no break."""
    tract_bp = sum(side.tract_bp.sum() for side in fit.sides)
    span_bp = max(region.offset_bp[-1], 0) - min(region.offset_bp[0], 0)
    return {
        "sites": sum(len(side.side.rows) for side in fit.sides),
        "breaks": sum((1 - side.censored).sum() for side in fit.sides),
        "tract_morgans": sum(side.tract_morgans.sum() for side in fit.sides),
        "mutation_count": sum(side.mutation_probability.sum() for side in fit.sides),
        "tract_mutability": model.mutation_rate * tract_bp,
        "morgans_per_bp": (max(region.morgans[-1], 0) - min(region.morgans[0], 0)) / max(span_bp, 1),
    }


def _tracts(fit: StarFit, region: Region, carriers: np.ndarray) -> dict[str, np.ndarray]:
    tracts = {"column": carriers.astype(np.int32)}
    for name, side in zip(("left", "right"), fit.sides, strict=True):
        ends = tract_ends(region.offset_bp[side.side.rows[: side.reach]])
        tracts[f"{name}_offset"] = np.rint(ends[side.kept].mean(axis=0)).astype(np.int32)
        tracts[f"{name}_censored"] = side.censored.astype(np.float16)
    return tracts | {"mutations": (fit.sides[0].mutations + fit.sides[1].mutations).astype(np.float16)}


def _ancestor(fit: StarFit, region: Region) -> dict[str, np.ndarray]:
    """At each site that some tract may cover, from left to right: the likelier allele's code."""
    halves = []
    for side, step in zip(fit.sides, (-1, 1), strict=True):
        sites = np.flatnonzero(side.covered > 0)[::step]
        ones = side.ancestor[sites]
        halves.append(
            {
                "offset": region.offset_bp[side.side.rows[sites]].astype(np.int32),
                "code": side.side.codes[sites, (ones > 0.5).astype(int)],
                "probability": np.maximum(ones, 1 - ones).astype(np.float16),
                "covered": side.covered[sites].astype(np.float16),
            }
        )
    return _joined(halves)


def _mutations(fit: StarFit, region: Region) -> dict[str, np.ndarray]:
    return _joined(
        [
            {
                "offset": region.offset_bp[side.side.rows[side.mutation_site]].astype(np.int32),
                "carrier": side.mutation_carrier.astype(np.int32),
                "probability": side.mutation_probability.astype(np.float16),
            }
            for side in fit.sides
        ]
    )


def _joined(halves: list[dict[str, np.ndarray]]) -> dict[str, np.ndarray]:
    return {name: np.concatenate([half[name] for half in halves]) for name in halves[0]}
