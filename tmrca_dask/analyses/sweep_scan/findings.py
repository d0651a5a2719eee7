"""What a scan says, in sentences."""

import numpy as np

from tmrca_dask.analyses.section import (
    Columns,
    Stored,
    estimate,
    mask_sentence,
    rounded,
    select,
    span,
    time_of,
    time_unit,
)
from tmrca_dask.core.messages import counted

_NAMED = 3
_REFERENCES = (
    (
        "Voight BF, Kudaravalli S, Wen X, Pritchard JK (2006). A map of recent positive selection in the "
        "human genome. PLoS Biology 4:e72."
    ),
    (
        "Ferrer-Admetlla A, Liang M, Korneliussen T, Nielsen R (2014). On detecting incomplete soft or hard "
        "selective sweeps using haplotype structure. Molecular Biology and Evolution 31:1275-1291."
    ),
    (
        "Garud NR, Messer PW, Buzbas EO, Petrov DA (2015). Recent selective sweeps in North American "
        "Drosophila melanogaster show signatures of soft sweeps. PLoS Genetics 11:e1005004."
    ),
    (
        "Sabeti PC, Varilly P, Fry B, et al. (2007). Genome-wide detection and characterization of positive "
        "selection in human populations. Nature 449:913-918."
    ),
    (
        "Szpiech ZA, Novak TE, Bailey NP, Stevison LS (2021). Application of a novel haplotype-based scan "
        "for local adaptation to study high-altitude adaptation in rhesus macaques. Evolution Letters "
        "5:408-421."
    ),
    (
        "Yi X, Liang Y, Huerta-Sanchez E, et al. (2010). Sequencing of 50 human exomes reveals adaptation "
        "to high altitude. Science 329:75-78."
    ),
    (
        "Benjamini Y, Hochberg Y (1995). Controlling the false discovery rate: a practical and powerful "
        "approach to multiple testing. Journal of the Royal Statistical Society B 57:289-300."
    ),
)


def findings(stored: Stored, candidates: Columns) -> list[str]:
    """`candidates` have their ages, and the strongest come first."""
    populations, unit = stored.columns("populations"), time_unit(stored.job)
    done = populations["status"] == "done"
    count, found = candidates["variant"].size, []
    if done.any():
        found.append(
            f"A scan of {span(populations['scored_sites'][done], whole=True)} SNPs in "
            f"{'each of ' * int(done.sum() > 1)}{counted(done.sum(), 'population')} found "
            f"{counted(count, 'candidate sweep') if count else 'no candidate sweep'}."
        )
    for index in range(min(count, _NAMED)):
        row = {name: values[index] for name, values in candidates.items()}
        finished = row.get("finished") == 1
        details = [
            f"a q value of {row['q_value']:.2g}"
            if "q_value" in row
            else f"a score of {rounded(row['score'])}"
        ]
        details += [f"a frequency of {rounded(row['frequency'])}"] * (not finished)
        found.append(
            f"{'Next' if index else 'The strongest'} is {'a finished sweep at ' * int(finished)}"
            f"{row['variant']} in {row['population']}, with "
            f"{' and '.join(details)}. "
            f"The site's 95% interval is {row['site_low']:,.0f} to {row['site_high']:,.0f}."
        )
        if np.isfinite(time_of(row, "tmrca", unit)):
            flags = f", flagged {row['age_flags']}" * bool(row["age_flags"])
            found[-1] += f" Its TMRCA is {estimate(row, 'tmrca', unit)}{flags}."
    if missed := int((~done).sum()):
        found.append(f"{counted(missed, 'population')} could not be scanned, and the table says why.")
    return found


def methods(stored: Stored, candidates: Columns) -> tuple[str, list[str]]:
    """The paragraph for a paper, and the works that it cites."""
    params, populations = stored.params, stored.columns("populations")
    populations = select(populations, populations["status"] == "done")
    if not populations["status"].size:
        return "No population was scanned.", []

    def ran(column: str) -> bool:
        return bool((populations.get(column, np.zeros(1)) == 1).any())

    windows_kb = span(populations.get("window_bp", np.array([params.window_bp])) / 1e3, whole=True)
    text = (
        "We computed iHS (Voight et al. 2006) and nSL (Ferrer-Admetlla et al. 2014) in each population"
        f"{', on unphased genotypes' * ran('unphased')}, at SNPs with a minor allele frequency of at least "
        f"{params.min_frequency:g}, and standardised them by allele frequency over all scanned contigs."
        f"{mask_sentence(stored.job)} Windows of {windows_kb} kb were scored by the mean square of both "
        "statistics in the window and its two neighbours, and described by H statistics (Garud et al. 2015)."
    )
    if ran("small_genome") or ran("crowded_genome"):
        text += " Where too little neutral genome was scanned, the score used nSL alone, on a fixed scale."
    references = [each.split(",") for each in populations.get("reference", ()) if each]
    if references:
        text += (
            f" Populations were compared with {' and '.join(params.reference)} by XP-EHH "
            "(Sabeti et al. 2007), XP-nSL (Szpiech et al. 2021) and Hudson's Fst"
            f"{', and by PBS (Yi et al. 2010)' * (max(map(len, references)) > 1)}."
        )
    if "q_value" not in candidates:
        least = f"{params.min_score:g}" + ", or a little less for the highest in a small genome" * ran(
            "small_genome"
        )
        text += f" A candidate needed a peak that scored {least}."
        text += " Each was reduced to the nearby allele whose carriers best fitted a sweep." * bool(
            candidates["score"].size
        )
    else:
        text += (
            " A neural network, fitted to simulations of many demographic histories, weighed the evidence "
            "for a sweep at each place, from the lengths of shared haplotypes and the frequency spectrum"
            f"{', and divergence from the reference' * bool(references)}, against the rest of the genome."
            f"{' For this, genotypes were phased by their longest matches.' * ran('unphased')}"
        )
        rules = (
            [f"a false discovery rate of {params.q_value:g} (Benjamini and Hochberg 1995)"]
            if params.q_value
            else []
        )
        rules += [f"a score of at least {params.min_score:g}"] if params.min_score else []
        text += f" Candidates were chosen at {' and '.join(rules)}."
        text += (
            " A second network gave each nearby site its probability, from the tracts of the swept haplotype "
            "on its carriers and on the others."
        ) * bool(candidates["score"].size)
    return text, [work for work in _REFERENCES if f"({work.split()[0]} " in text]
