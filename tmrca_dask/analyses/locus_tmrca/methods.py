"""A paragraph for a paper, which says only what this run did."""

import numpy as np

from tmrca_dask.analyses.section import RATES, Stored, mask_sentence, rates_sentence

_KING_WAKELEY = (
    "King L, Wakeley J (2016). Empirical Bayes estimation of coalescence times from nucleotide sequence "
    "data. Genetics 204:249-257."
)
_TANG = (
    "Tang H, Siegmund DO, Shen P, Oefner PJ, Feldman MW (2002). Frequentist estimation of coalescence times "
    "from nucleotide sequence data using a tree-based partition. Genetics 161:447-459."
)
_LINKED = (
    "Li H, Durbin R (2011). Inference of human population history from individual whole-genome sequences. "
    "Nature 475:493-496.",
    "Marjoram P, Wall JD (2006). Fast 'coalescent' simulation. BMC Genetics 7:16.",
)


def methods(stored: Stored, *, robbins: bool) -> tuple[str, tuple[str, ...]]:
    """And its references."""
    job, params, groups = stored.job, stored.params, stored.columns("groups")
    done = groups["status"] == "done"
    # Results of release 0.1.0 lack the column, and used no flanks.
    linked = groups.get("flanks_used", np.zeros(done.size)) == 1
    alone = done & ~linked
    sentences = [_counting(stored) + mask_sentence(job)]
    if linked.any():
        sentences += _linked(stored)
    if alone.any():
        where = (
            f"In {alone.sum():,} of the {done.sum():,} fits the flanks added nothing, and the"
            if linked.any()
            else "The"
        )
        sentences.append(
            f"{where} time to the most recent common ancestor (TMRCA) of each locus was estimated by "
            "empirical Bayes (King and Wakeley 2016): a smooth distribution of times was fitted to all loci "
            "of a group, each with its own callable length, and served as the prior for each locus's "
            "posterior mean and 95% interval."
        )
        if "flanks_used" in groups and params.model == "linked" and (groups["haplotypes"][alone] > 2).any():
            sentences.append(
                "These were corrected for the trees' shapes by a regression on simulated samples."
            )
    if not done.any():
        sentences.append(
            "No group had a distribution of times fitted, so each locus has only the estimate of Tang et al. "
            "(2002), which is proportional to its count."
        )
    if robbins:
        sentences.append(
            f"Robbins' estimator is given where its variance was under {params.variance_cutoff:g}."
        )
    sentences.append(rates_sentence(job, RATES if linked.any() else ("mutation_rate", "generation_years")))
    if params.loci.rate_column:
        sentences.append("The mutation rate was scaled by each locus's relative rate.")
    return " ".join(sentences), (_KING_WAKELEY, _TANG, *(_LINKED if linked.any() else ()))


def _counting(stored: Stored) -> str:
    params = stored.params
    where = (
        "at the loci of a supplied list"
        if params.loci.bed
        else f"at loci of {params.loci.length_bp:,} bp, tiled {params.loci.gap_bp:,} bp apart"
    )
    if params.within == "individual":
        return f"We counted each genome's heterozygous sites {where}."
    if params.within == "pairs":
        return (
            f"We drew up to {params.pairs:,} pairs of haplotypes within each population and between every "
            f"two, and counted their differences {where}."
        )
    return (
        f"We split each population's haplotypes into two clades (Tang et al. 2002) {where}, and took the "
        "mean number of differences between the clades."
    )


def _linked(stored: Stored) -> list[str]:
    within, given = stored.params.within, stored.job.get("recombination", {})
    source = "each genome's own sequence" if within == "individual" else "the pairs of each population"
    rate = "the recombination rate"
    if given.get("map") and not given.get("average"):
        rate = "the scale of the supplied genetic map"
    elif given:
        rate += ", starting from that supplied,"
    estimate = (
        "The TMRCA of the whole sample at each locus, and its 95% interval, were estimated from the oldest "
        "pairs' times by a regression on simulated samples."
        if within == "population"
        else "Each locus has the posterior mean and 95% interval of its TMRCA, averaged over its bases."
    )
    return [
        "The time to the most recent common ancestor (TMRCA) of a pair of haplotypes was decoded along each "
        "contig with a hidden Markov model in the manner of PSMC (Li and Durbin 2011), with SMC' transitions "
        f"(Marjoram and Wall 2006). The rates of coalescence through time and {rate} were fitted to "
        f"{source}, and served as an empirical Bayes prior (King and Wakeley 2016).",
        estimate,
    ]
