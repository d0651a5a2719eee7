"""`model: calibrated`: a posterior that was learned from simulations, for any allele, phased or not."""

from typing import NamedTuple

import numpy as np

from tmrca_dask.analyses.allele_age import flags
from tmrca_dask.analyses.allele_age.dating.interface import (
    MUTATION_AGE,
    SELECTION,
    TMRCA,
    DatingModel,
    Estimate,
    Replicate,
    StarEvidence,
)
from tmrca_dask.analyses.allele_age.dating.sample import View, alleles_of, in_parts, sample_people, widened
from tmrca_dask.analyses.allele_age.dating.star_fit import star_evidence, wanted_ess
from tmrca_dask.analyses.allele_age.locus import Conditions, Locus, Reach
from tmrca_dask.analyses.allele_age.model import posterior
from tmrca_dask.analyses.allele_age.model.hmm.fit import StarModel
from tmrca_dask.analyses.allele_age.model.hmm.priced import fit_priced
from tmrca_dask.analyses.allele_age.model.posterior import MEDIAN, QUESTIONS, LearnedPosterior
from tmrca_dask.analyses.allele_age.model.summaries.focus import Focus
from tmrca_dask.analyses.allele_age.model.summaries.vector import (
    MOST_CARRIERS,
    MOST_NON_CARRIERS,
    TOLERATED_WRONG_CALLS,
    AlleleSummaries,
    Stated,
    choose_people,
    summarise,
)
from tmrca_dask.analyses.allele_age.params import FEWEST_CARRIERS, FEWEST_NON_CARRIERS, Method
from tmrca_dask.core.errors import Skip

SWEEP_PROBABILITY = 0.9
"""An allele passes for a sweep from here up. Far more alleles are neutral than swept, so even odds will not
do."""
# The error, in natural logarithms, for a selected site that is not among a scan's likeliest.
SITE_LOG_SD = 0.1
RATE_STEP = 1.5


class Subject(NamedTuple):
    """An allele in a view."""

    view: View
    alleles: np.ndarray
    frequency: float
    reach: Reach
    stated: Stated
    phased: bool
    row: int | None = None

    def summarised(self) -> tuple[Focus, AlleleSummaries]:
        focus = self.view.focus(self.alleles, self.frequency, self.reach, self.row)
        return focus, summarise(focus, self.stated, self.phased)


def date(locus: Locus, replicate: int, rng: np.random.Generator, with_evidence: bool = True) -> Replicate:
    conditions, method = locus.conditions, locus.conditions.method
    # The first replicate's people are the same under every seed, and so are its age and flags.
    people = sample_people(
        locus, method.carriers, method.panel, rng if replicate else np.random.default_rng(0)
    )
    alleles, reach = alleles_of(locus, people), locus.first_reach
    if alleles.all() and not locus.is_finished:
        raise Skip(
            "nobody in the `reference` lacks the allele on both haplotypes, and without phase that is needed"
        )
    stated = Stated(
        method.genotype_error,
        conditions.effective_size,
        locus.is_ancestral,
        locus.has_reference,
        locus.other_origins,
    )
    while True:
        view = View.read(locus, people.ravel(), reach)
        phased = conditions.phased and not locus.is_finished
        sites = [Subject(view, part, locus.frequency, reach, stated, phased) for part in in_parts(alleles)]
        focus, summaries = sites[0].summarised()
        reach, before = widened(reach, locus.limit, focus, summaries.running_off), reach
        if reach == before:
            break
    parts = [infer(sites[0], focus, summaries, conditions)]
    parts += [infer(site, *site.summarised(), conditions) for site in sites[1:]]
    found = _with_rivals(posterior.averaged(parts), sites[0], locus)
    result = describe(found, sites[0], focus, summaries, conditions, locus.extent, locus.is_pooled)
    result["carriers"] = int(alleles.sum())
    if with_evidence and phased:
        is_trimmed = method.genotype_error * people.size >= TOLERATED_WRONG_CALLS
        has_clock = "rare_variants_missing" not in result["flags"] and not is_trimmed
        result["evidence"] = _evidence(
            locus, people.ravel(), view, focus, summaries, has_clock, replicate, rng
        )
    return result


def infer(
    site: Subject, focus: Focus, summaries: AlleleSummaries, conditions: Conditions
) -> LearnedPosterior:
    """With the interval widened for strange data, and for doubt about the rates."""
    found = posterior.infer(focus, summaries)
    doubt = conditions.uncertainty
    if not (doubt.mutation_rate_log_sd or doubt.recombination_log_sd):
        return found
    # Scaling both rates divides every time, so the two rates' shares in an age add up to 1.
    slower, faster = (
        posterior.infer(*site._replace(view=site.view.rescaled(factor)).summarised()).log_quantiles[0, MEDIAN]
        for factor in (1 / RATE_STEP, RATE_STEP)
    )
    share = np.clip((slower - faster) / (2 * np.log(RATE_STEP)), 0, 1)
    return found.widened(doubt.time_log_sd(share))


def describe(
    found: LearnedPosterior,
    site: Subject,
    focus: Focus,
    summaries: AlleleSummaries,
    conditions: Conditions,
    extent: Reach,
    is_pooled: bool,
) -> Replicate:
    method, answers = conditions.method, dict(zip(QUESTIONS, found.probabilities.tolist(), strict=True))
    carriers, others = (int(np.count_nonzero(focus.alleles == allele)) for allele in (1, 0))
    is_cut = [share > flags.TRUNCATED_SHARE for share in summaries.running_off]
    tmrca, mutation_age, selection = found.draws()
    low, high = _given_bounds(method)
    raised = {
        "prior_bound": not low < tmrca[10] <= tmrca[-11] < high,
        "truncated": any(is_cut),
        "window_too_narrow": any(
            cut and reach < most for cut, reach, most in zip(is_cut, site.reach, extent, strict=True)
        ),
        "few_carriers": carriers < flags.FEW_CARRIERS,
        "small_panel": 0 < others < flags.SMALL_PANEL,
        "unphased": not conditions.phased,
        "rare_variants_missing": answers["rare_variants_missing"] > 0.5,
        "clocks_disagree": answers["clocks_disagree"] > 0.5,
        "diverged_panel": site.stated.has_reference and answers["diverged_panel"] > 0.5,
        "pooled": is_pooled or answers["pooled"] > 0.8,
        "unlike_simulations": found.strangeness > 1,
        "site_uncertain": conditions.site_uncertain,
        "not_a_sweep": answers["sweep"] < SWEEP_PROBABILITY,
    }
    draws = {TMRCA: tmrca.clip(low, high)}
    if not site.stated.is_ancestral:
        draws[MUTATION_AGE] = np.maximum(mutation_age, draws[TMRCA])
    if not (raised["not_a_sweep"] or raised["pooled"]) and site.frequency < 1:
        draws[SELECTION] = selection
    return Replicate(
        posterior={
            name: Estimate(value=float(each[len(each) // 2]), draws=each) for name, each in draws.items()
        },
        sweep_probability=answers["sweep"],
        flags=[flag for flag, holds in raised.items() if holds],
        effective_size=conditions.effective_size or focus.effective_size,
        reach=list(map(min, site.reach, extent)),
        morgans_per_bp=_morgans_per_bp(site.view, focus),
        carriers=carriers,
        panel=min(others, method.panel),
        sites=int(np.count_nonzero(focus.copies)),
        phase_switches=sum(len(walk.switches) for walk in summaries.walks) if site.phased else None,
        evidence=None,
    )


def _morgans_per_bp(view: View, focus: Focus) -> float:
    first, last = focus.flanks[0].stop + 1, focus.flanks[1].stop - 1
    span_bp = view.region.offset_bp[last] - view.region.offset_bp[first]
    return float((view.region.morgans[last] - view.region.morgans[first]) / max(span_bp, 1))


def _given_bounds(method: Method) -> tuple[float, float]:
    """The default upper bound is for the sampler. Neutral alleles in large populations are far older."""
    is_default = method.max_generations == Method.model_fields["max_generations"].default
    return method.min_generations, np.inf if is_default else method.max_generations


def _with_rivals(found: LearnedPosterior, site: Subject, locus: Locus) -> LearnedPosterior:
    """Mixes in the ages that the allele would have, were one of a scan's other sites the selected one."""
    if not locus.conditions.site_uncertain:
        return found
    region, parts, weights = site.view.region, [], []
    for rival in locus.rivals:
        for row in np.flatnonzero(region.offset_bp == rival.offset_bp):
            calls = region.calls[row]
            commonest = np.bincount(calls[(site.alleles == 1) & (calls >= 0)], minlength=1).argmax()
            alleles = np.where((site.alleles < 0) | (calls < 0), -1, calls == commonest)
            alleles = choose_people(alleles, MOST_CARRIERS, MOST_NON_CARRIERS)
            carriers, others = np.count_nonzero(alleles == 1), np.count_nonzero(alleles == 0)
            if carriers >= FEWEST_CARRIERS and others >= FEWEST_NON_CARRIERS:
                frequency = min(site.frequency * carriers / np.count_nonzero(site.alleles == 1), 0.99)
                other = site._replace(alleles=alleles, frequency=frequency, row=int(row))
                parts.append(infer(other, *other.summarised(), locus.conditions))
                weights.append(rival.probability)
    return posterior.mixed([found, *parts], [1 - sum(weights), *weights]).widened(SITE_LOG_SD)


def _evidence(
    locus: Locus,
    columns: np.ndarray,
    view: View,
    focus: Focus,
    summaries: AlleleSummaries,
    has_clock: bool,
    replicate: int,
    rng: np.random.Generator,
) -> StarEvidence:
    conditions, method = locus.conditions, locus.conditions.method
    carriers = np.flatnonzero(focus.alleles == 1)
    carriers = carriers[np.argsort(columns[carriers])]
    panel = np.flatnonzero((focus.alleles == 0) & (columns >= 0))
    panel = panel[np.argsort(~locus.in_reference[columns[panel]], kind="stable")][: method.panel]
    model = StarModel(
        conditions.mutation_rate * has_clock,
        conditions.effective_size or focus.effective_size,
        (float(method.min_generations), float(method.max_generations)),
        genotype_error=method.genotype_error,
    )
    major_code, ess = view.packed.major_code, wanted_ess(replicate)
    fit = fit_priced(view.region, major_code, summaries.walks, carriers, panel, model, rng, ess)
    return star_evidence(fit, view.region, columns[carriers], model.mutation_rate, replicate)


MODEL = DatingModel(date, needs_phase=False, rests_on_chains=False)
