"""The methods paragraph of a run of `allele_age`. It has only the steps that gave a result."""

import numpy as np

from tmrca_dask.analyses.allele_age.overview import Overview
from tmrca_dask.analyses.allele_age.params import FromScan, InRegion, Method
from tmrca_dask.analyses.section import RATES, mask_sentence, rates_sentence, scientific, span
from tmrca_dask.core.messages import listed

_WORKS = {
    "Smith et al.": (
        "Smith J, Coop G, Stephens M, Novembre J (2018). Estimating time to the common ancestor for a "
        "beneficial allele. Molecular Biology and Evolution 35:1003-1017."
    ),
    "Li and Stephens": (
        "Li N, Stephens M (2003). Modeling linkage disequilibrium and identifying recombination hotspots "
        "using single-nucleotide polymorphism data. Genetics 165:2213-2233."
    ),
    "Li and Durbin": (
        "Li H, Durbin R (2011). Inference of human population history from individual whole-genome "
        "sequences. Nature 475:493-496."
    ),
    "Marjoram and Wall": "Marjoram P, Wall JD (2006). Fast 'coalescent' simulation. BMC Genetics 7:16.",
}
_ORIGINS = (
    "To count each allele's origins, a sample of its carriers was joined in an average-linkage tree of their "
    "pairwise times, and a second network judged which clades descend from different mutations. The other "
    "carriers were placed in the nearest origin, and each origin was dated as an allele of its own."
)


def methods(ages: Overview) -> tuple[str, list[str]]:
    """The paragraph, and the works that it cites."""
    if not ages.done.size:
        return "No allele was dated.", []
    job = ages.stored.job
    sentences = [
        "We estimated the time to the most recent common ancestor (TMRCA) of each allele's carriers",
        _network(ages) if ages.has_network else _haplotype_model(ages),
        _choice(ages),
        _data(ages) + mask_sentence(job),
        _recombination(ages),
        rates_sentence(job, RATES) + _size(ages),
        _bounds(ages) if ages.has_network else _chains(ages),
        _ORIGINS * ages.has_origins,
    ]
    text = " ".join(filter(None, sentences))
    return text, [work for citation, work in _WORKS.items() if citation in text]


def _network(ages: Overview) -> str:
    finished = _finished_sweeps(ages)
    haplotypes = (
        "the times of pairs of haplotypes under the pairwise coalescent (Li and Durbin 2011; Marjoram and "
        "Wall 2006), the carriers' ancestral tracts (Smith et al. 2018)"
    )
    genotypes = (
        "the times of homozygous carriers under the pairwise coalescent (Li and Durbin 2011; Marjoram and "
        "Wall 2006), the distances to carriers' opposite homozygotes"
    )
    unphased = ages.raised["unphased"] == ages.done.size
    return (
        "by simulation-based inference: a neural network, trained on coalescent simulations of neutral and "
        "selected alleles under varied demographies and data errors, mapped summaries of the surrounding "
        "variation to posterior quantiles. "
        + "The data was unphased, so the ages rest on genotypes alone. "
        * unphased
        + f"The summaries were {genotypes if unphased or finished == ages.done.size else haplotypes}, and "
        "the window's diversity and linkage. We report medians with 95% intervals, and the probability of "
        "a sweep at even prior odds against drift."
        + " Finished sweeps were dated from genotypes, with everyone taken for a carrier." * bool(finished)
        + " Selection coefficients assume a constant, additive advantage since a single origin."
        * bool(ages.known("selection_coefficient").size)
    )


def _finished_sweeps(ages: Overview) -> int:
    if not isinstance(ages.stored.params.variants, FromScan):
        return 0
    return int(np.count_nonzero(ages.stored.columns("ages", ["allele"], ages.done)["allele"] == ""))


def _choice(ages: Overview) -> str:
    variants = ages.stored.params.variants
    if isinstance(variants, InRegion):
        return (
            f"We took every SNP of {listed(variants.region)} with a minor allele frequency of at least "
            f"{variants.min_frequency:g}, and dated its derived allele where the file named the ancestral "
            "one, and otherwise its alternative allele."
        )
    if isinstance(variants, FromScan):
        doubt = ", and intervals allow for doubt about which site was selected" * ages.has_network
        return f"The alleles were the candidates of a scan for sweeps{doubt}."
    return ""


def _bounds(ages: Overview) -> str:
    params = ages.stored.params
    bounds = [
        f"{words} {getattr(params, key):,.10g}"
        for key, words in (("min_generations", "at least"), ("max_generations", "at most"))
        if getattr(params, key) != Method.model_fields[key].default
    ]
    return f"The TMRCA was held to {' and '.join(bounds)} generations." * bool(bounds)


def _chains(ages: Overview) -> str:
    params = ages.stored.params
    return (
        f"The prior on the star genealogy's age was uniform from {params.min_generations:,.10g} to "
        f"{params.max_generations:,.10g} generations. Chains were started apart, and an age was flagged "
        "unless it reached an effective sample size of 400 and an R-hat of at most 1.05."
    )


def _haplotype_model(ages: Overview) -> str:
    return (
        "with the hidden Markov model of Smith et al. (2018), in which a carrier keeps an ancestral "
        "haplotype up to a breakpoint and copies from non-carriers beyond it (Li and Stephens 2003). "
        + _model(ages)
    )


def _model(ages: Overview) -> str:
    if ages.stored.params.published:
        return (
            "We report the posterior mean and the central 95% interval, which treats carriers as "
            "independent and is therefore too narrow."
        )
    assumed = {
        "selection_coefficient": "selection coefficients",
        "mutation_age_generations": "mutations' ages",
    }
    given = " and ".join(words for column, words in assumed.items() if ages.known(column).size)
    return (
        "We used its calibrated form, which tolerates phase errors and genotype errors at a rate of "
        f"{ages.stored.params.genotype_error:g} and allows for the carriers' shared ancestry, and report "
        "medians with 95% intervals."
        + f" The {given} assume a constant, additive advantage since a single origin."
        * bool(given)
    )


def _data(ages: Overview) -> str:
    params = ages.stored.params
    spanned = span((ages.known("window_end") - ages.known("window_start")) / 1e6)
    windows = (
        f"Windows were allowed up to {2 * params.flank_bp / 1e6:g} Mb"
        + " as the data needed" * params.widens
        + f", and spanned {spanned} Mb" * bool(spanned)
    )
    used = ages.stored.columns("replicates", ("carriers", "panel"))
    carriers, panel = (span(values[values > 0], whole=True) for values in used.values())
    source = f"from {', '.join(params.reference)}" if params.reference else "from the same population"
    fits = (
        f" Each fit used {carriers} carrier haplotypes"
        + f" and {panel} non-carriers {source}" * bool(panel)
        + f", in each of {params.replicates} replicates whose draws were pooled" * (params.replicates > 1)
    )
    return f"{windows}." + f"{fits}." * bool(carriers)


def _recombination(ages: Overview) -> str:
    recombination = ages.stored.job["recombination"]
    if "rate" in recombination:
        return f"Recombination was uniform, at {scientific(recombination['rate'])} per base per generation."
    if recombination.get("average", ages.stored.params.published):
        return "Recombination was uniform within each window, at its mean rate in a genetic map."
    return "Recombination followed a genetic map."


def _size(ages: Overview) -> str:
    given = ages.stored.params.published or "effective_size" in ages.stored.job
    source = "taken to be" if given else "estimated from diversity, at"
    extent = span(ages.known("effective_size"))
    return f" The effective population size was {source} {extent}." * bool(extent)
