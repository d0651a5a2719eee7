"""The methods paragraph of a run of `allele_age`. It has only the steps that gave a result."""

from tmrca_dask.analyses.allele_age.overview import Overview
from tmrca_dask.analyses.section import mask_sentence, rates_sentence, scientific, span

_SMITH = (
    "Smith J, Coop G, Stephens M, Novembre J (2018). Estimating time to the common ancestor for a "
    "beneficial allele. Molecular Biology and Evolution 35:1003-1017."
)
_LI = (
    "Li N, Stephens M (2003). Modeling linkage disequilibrium and identifying recombination hotspots using "
    "single-nucleotide polymorphism data. Genetics 165:2213-2233."
)


def references(ages: Overview) -> list[str]:
    return [_SMITH, _LI] if ages.done.size else []


def methods(ages: Overview) -> str:
    if not ages.done.size:
        return "No allele was dated."
    job, params = ages.stored.job, ages.stored.params
    return (
        "We estimated the time to the most recent common ancestor (TMRCA) of each allele's carriers with "
        "the hidden Markov model of Smith et al. (2018), in which a carrier keeps an ancestral haplotype up "
        f"to a breakpoint and copies from non-carriers beyond it (Li and Stephens 2003). {_model(ages)} "
        f"{_data(ages)}{mask_sentence(job)} {_recombination(ages)} {rates_sentence(job)}{_size(ages)} "
        f"The prior on the model's age was uniform from {params.min_generations:,.10g} to "
        f"{params.max_generations:,.10g} generations. Chains were started apart, and an age was flagged "
        "unless it reached an effective sample size of 400 and an R-hat of at most 1.05."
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
    ends = ages.known("window_end") - ages.known("window_start")
    limit = f"were allowed up to {2 * params.flank_bp / 1e6:g} Mb" + " as the tracts needed" * params.widens
    used = ages.stored.columns("replicates", ("carriers", "panel"))
    carriers, panel = (span(values[values > 0], whole=True) for values in used.values())
    source = f"from {', '.join(params.reference)}" if params.reference else "from the same population"
    return (
        f"Windows {limit}, and spanned {span(ends / 1e6)} Mb of data. Each fit used {carriers} carrier "
        f"haplotypes and {panel} non-carriers {source}"
        + f", in each of {params.replicates} replicates whose draws were pooled" * (params.replicates > 1)
        + "."
    )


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
