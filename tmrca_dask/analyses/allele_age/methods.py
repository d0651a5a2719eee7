"""The methods paragraph of a run of `allele_age`. It has only the steps that gave a result."""

from tmrca_dask.analyses.allele_age.overview import Overview
from tmrca_dask.analyses.section import RATES, mask_sentence, rates_sentence, scientific, span

_SMITH = (
    "Smith J, Coop G, Stephens M, Novembre J (2018). Estimating time to the common ancestor for a "
    "beneficial allele. Molecular Biology and Evolution 35:1003-1017."
)
_LI = (
    "Li N, Stephens M (2003). Modeling linkage disequilibrium and identifying recombination hotspots using "
    "single-nucleotide polymorphism data. Genetics 165:2213-2233."
)
_DURBIN = (
    "Li H, Durbin R (2011). Inference of human population history from individual whole-genome sequences. "
    "Nature 475:493-496."
)


def references(ages: Overview) -> list[str]:
    if not ages.done.size:
        return []
    return [_DURBIN, *[_SMITH] * bool(ages.known("ess").size)] if ages.has_network else [_SMITH, _LI]


def methods(ages: Overview) -> str:
    if not ages.done.size:
        return "No allele was dated."
    job, params = ages.stored.job, ages.stored.params
    sentences = [
        "We estimated the time to the most recent common ancestor (TMRCA) of each allele's carriers",
        _network(ages) if ages.has_network else _haplotype_model(ages),
        _data(ages) + mask_sentence(job),
        _recombination(ages),
        rates_sentence(job, RATES) + _size(ages),
    ]
    if ages.known("ess").size:
        sentences.append(
            f"The prior on the star genealogy's age was uniform from {params.min_generations:,.10g} to "
            f"{params.max_generations:,.10g} generations. Chains were started apart, and an age was flagged "
            "unless it reached an effective sample size of 400 and an R-hat of at most 1.05."
        )
    if ages.origins:
        sentences.append("Carriers from all of the populations were grouped into origins by their genealogy.")
    return " ".join(sentences)


def _network(ages: Overview) -> str:
    unphased, done = ages.raised["unphased"], ages.done.size
    summaries = ["pairwise coalescence times under the SMC' (Li and Durbin 2011)"]
    summaries += ["the ancestral tracts of Smith et al. (2018)"] * bool(ages.known("ess").size)
    genotypes = (
        "The data was unphased, so ages" if unphased == done else f"Of the {done:,} ages, {unphased:,}"
    )
    return (
        "by simulation-based inference: a neural network, trained on coalescent simulations of neutral and "
        "selected alleles under varied demographies and data errors, mapped summaries of the surrounding "
        f"variation to posterior quantiles. The summaries were {', '.join(summaries)}, and the window's "
        "diversity and linkage. We report medians with 95% intervals."
        + f" {genotypes} rest on genotypes alone." * bool(unphased)
        + " The probability of a sweep is at even prior odds against drift."
        * bool(ages.known("sweep_probability").size)
        + " Selection coefficients assume a constant, additive advantage since a single origin."
        * bool(ages.known("selection_coefficient").size)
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
