"""`model: smith2018`: the star genealogy, as published."""

import numpy as np

from tmrca_dask.analyses.allele_age import flags
from tmrca_dask.analyses.allele_age.dating.interface import (
    TMRCA,
    DatingModel,
    Estimate,
    Replicate,
    StarEvidence,
)
from tmrca_dask.analyses.allele_age.dating.star_fit import star_evidence, wanted_ess
from tmrca_dask.analyses.allele_age.locus import NO_SITES, Locus
from tmrca_dask.analyses.allele_age.model.hmm.fit import StarModel, fit_published
from tmrca_dask.core.errors import Skip
from tmrca_dask.inputs.uncertainty import Uncertainty

PUBLISHED_EFFECTIVE_SIZE = 10_000.0
# Up to this many people are read once for all replicates. From more, each reads only those that it samples.
SHARED_PEOPLE = 3_000
SURVEYED_SITES = 600
# Singletons over pairwise differences. It is 1 at a constant size, and about 0.2 after a tenfold crash.
FEW_SINGLETONS = 0.5
NOTE = (
    "The `smith2018` interval treats the carriers as independent, and leaves out the chance of their shared "
    "genealogy. In simulation it holds the true age about a third of the time, and ages read a fifth young. "
    "Quote `model: calibrated` unless you are reproducing the paper."
)


def date(locus: Locus, replicate: int, rng: np.random.Generator) -> Replicate:
    conditions, method = locus.conditions, locus.conditions.method
    if locus.is_finished:
        raise Skip("`smith2018` needs non-carriers, and this sweep has finished: use `model: calibrated`")
    carriers = np.sort(rng.permutation(locus.carriers)[: method.carriers])
    panel = np.sort(rng.permutation(locus.non_carriers)[: method.panel])
    people = np.arange(len(locus.alleles) // 2)
    if len(people) > SHARED_PEOPLE:
        people = np.unique(np.concatenate([carriers, panel]) // 2)
    columns = (2 * people[:, None] + np.arange(2)).ravel()
    region = locus.read(people, locus.first_reach)
    model = StarModel(
        conditions.mutation_rate,
        conditions.effective_size or PUBLISHED_EFFECTIVE_SIZE,
        (float(method.min_generations), float(method.max_generations)),
        free_ancestor=method.ancestor == "free",
    )
    if not len(region.calls):
        raise Skip(NO_SITES)
    own_carriers, own_panel = np.searchsorted(columns, carriers), np.searchsorted(columns, panel)
    fit = fit_published(region, own_carriers, own_panel, model, rng, wanted_ess(replicate))
    if not any(side.reach for side in fit.sides):
        raise Skip(NO_SITES)

    logs = np.log(fit.draws)
    runs_off = max(side.censored.mean() * (side.reach == len(side.side.rows)) for side in fit.sides)
    surveyed = np.isin(columns, np.concatenate([locus.carriers, locus.non_carriers]))
    some_sites = region.calls[:: max(len(region.calls) // SURVEYED_SITES, 1)]
    raised = {
        "prior_bound": np.abs(np.log(model.bounds) - logs.mean()).min() < flags.BOUND_DEVIATIONS * logs.std(),
        "truncated": runs_off > flags.TRUNCATED_SHARE,
        "few_carriers": len(carriers) < flags.FEW_CARRIERS,
        "small_panel": len(panel) < flags.SMALL_PANEL,
        "rare_variants_missing": _singleton_ratio(some_sites[:, surveyed]) < FEW_SINGLETONS,
        "site_uncertain": conditions.site_uncertain,
    }
    evidence = star_evidence(fit, region, carriers, model.mutation_rate, replicate)
    draws = np.sort(_widened(fit.draws, evidence, conditions.uncertainty).astype(np.float32), None)
    return Replicate(
        posterior={TMRCA: Estimate(value=fit.draws.mean(), draws=draws)},
        sweep_probability=None,
        flags=[flag for flag, holds in raised.items() if holds],
        effective_size=model.effective_size,
        reach=list(map(min, locus.first_reach, locus.limit)),
        morgans_per_bp=region.morgans_per_bp,
        carriers=len(carriers),
        panel=len(panel),
        sites=sum(len(side.side.rows) for side in fit.sides),
        phase_switches=None,
        evidence=evidence,
    )


def _widened(draws: np.ndarray, evidence: StarEvidence, doubt: Uncertainty) -> np.ndarray:
    """For doubt about the rates. An age is events over exposure, so each rate counts by its share of that."""
    share = evidence["tract_mutability"] / ((evidence["tract_mutability"] + evidence["tract_morgans"]) or 1)
    log_sd = doubt.time_log_sd(share)
    logs = np.log(draws)
    if not (log_sd and logs.std()):
        return draws
    return np.exp(logs.mean() + (logs - logs.mean()) * np.hypot(1, log_sd / logs.std()))


def _singleton_ratio(calls: np.ndarray) -> float:
    called = np.count_nonzero(calls >= 0, axis=1)
    copies = np.count_nonzero(calls == calls.max(axis=1, keepdims=True, initial=0), axis=1)
    diversity = np.sum(2 * copies * (called - copies) / np.maximum(called * (called - 1), 1))
    # With no ancestral alleles, a lone ancestral copy counts too.
    expected = diversity * calls.shape[1] / (calls.shape[1] - 1)
    return float((np.count_nonzero(np.minimum(copies, called - copies) == 1) + 1) / (expected + 1))


MODEL = DatingModel(date, needs_phase=True, rests_on_chains=True, note=NOTE)
