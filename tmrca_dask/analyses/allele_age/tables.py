"""The result tables."""

import pyarrow as pa

from tmrca_dask.analyses.contract import Column, Table

_TEXT, _WHOLE, _REAL = pa.string(), pa.int64(), pa.float64()


def _times(stem: str, meaning: str) -> list[Column]:
    parts = {"": meaning, "_low": "The lower end of its 95% interval", "_high": "The upper end"}
    return [
        Column(f"{stem}{part}_{unit}", _REAL, f"{text}, in {unit}.")
        for unit in ("generations", "years")
        for part, text in parts.items()
    ]


_WHICH = [
    Column("variant", _TEXT, "As the job spells it."),
    Column("contig", _TEXT, "As the genomes spell it."),
    Column("position", _WHOLE, "Counted from 1."),
    Column("allele", _TEXT, "The allele that was dated. Empty for a scan's finished sweep."),
    Column("population", _TEXT, "Whose carriers were dated."),
]
_OUTCOME = [
    Column("status", _TEXT, "`done`, `skipped` (no answer exists) or `failed` (the next run tries again)."),
    Column("reason", _TEXT, "Why it was skipped or failed."),
    Column("flags", _TEXT, "Warnings about the age, separated by commas."),
]
_TMRCA = _times(
    "tmrca",
    "The time to the carriers' most recent common ancestor: the posterior median for `calibrated`, and "
    "the posterior mean for `smith2018`",
)
_MUTATION_AGE = _times(
    "mutation_age", "The time since the mutation, for `calibrated` and a derived allele with one origin"
)
_CLOCKS = [
    Column(
        "star_generations",
        _REAL,
        "The star genealogy's posterior mean. Empty, as the clocks and the chains' diagnostics are, for "
        "unphased data and for a `region`.",
    ),
    Column(
        "recombination_clock_generations",
        _REAL,
        "Breaks over the tracts' summed length in Morgans. Tracts that run off the window are not broken.",
    ),
    Column(
        "mutation_clock_generations",
        _REAL,
        "Mutations on tracts over the mutation rate times their callable bases. Empty if none were seen.",
    ),
]
_WINDOW = [
    Column("window_start", _WHOLE, "The first position of the window, as far as the data goes."),
    Column("window_end", _WHOLE, "Its last position."),
    Column("cm_per_mb", _REAL, "The window's mean recombination rate."),
]

AGES = Table(
    "ages",
    "variant and population, skipped and failed ones too",
    [
        *_WHICH,
        *_OUTCOME,
        Column("frequency", _REAL, "Of the allele, among the population's called haplotypes."),
        *_TMRCA,
        Column(
            "ess", _REAL, "The effective sample size of the star genealogy's chains, summed over replicates."
        ),
        Column("rhat", _REAL, "The worst of the replicates' R-hats."),
        Column(
            "sweep_probability",
            _REAL,
            "That the allele rose by selection and not by drift, at even prior odds. For `calibrated`.",
        ),
        Column(
            "selection_coefficient",
            _REAL,
            "The advantage per copy. Empty for `smith2018`, for a fixed allele, and with `not_a_sweep`, "
            "`multiple_origins` or "
            "`pooled`.",
        ),
        Column("selection_coefficient_low", _REAL, "The lower end of its 95% interval."),
        Column("selection_coefficient_high", _REAL, "The upper end."),
        *_MUTATION_AGE,
        Column("origins", _TEXT, "Those to which these carriers belong, by their numbers in `origins`."),
        *_CLOCKS,
        Column("model", _TEXT, "`calibrated` or `smith2018`."),
        Column("carriers", _WHOLE, "Haplotypes in the population that carry the allele."),
        Column("non_carriers", _WHOLE, "Haplotypes from which the panel was drawn."),
        Column(
            "effective_size", _REAL, "As given, as assumed by `smith2018`, or as estimated from diversity."
        ),
        *_WINDOW,
    ],
)

REPLICATES = Table(
    "replicates",
    "variant, population and replicate, except where a `region` is dated in one pass",
    [
        *_WHICH,
        Column("replicate", _WHOLE, "Counted from 0."),
        *_OUTCOME,
        *_TMRCA,
        Column("ess", _REAL, "The bulk effective sample size of its chains."),
        Column("rhat", _REAL, "Their rank-normalised split R-hat."),
        Column("draws", _WHOLE, "Iterations kept, in all of its chains."),
        *_CLOCKS,
        Column("carriers", _WHOLE, "Carrier haplotypes in this replicate."),
        Column("panel", _WHOLE, "Non-carrier haplotypes in it."),
        Column("sites", _WHOLE, "SNPs that vary among them."),
        Column("phase_switches", _WHOLE, "Switch errors that `calibrated` mended."),
        *_WINDOW,
    ],
)

ORIGINS = Table(
    "origins",
    "variant and origin, over all of the analysis's populations",
    [
        _WHICH[0],
        Column("origin", _WHOLE, "Counted from 1, the one with the most carriers first."),
        Column("carriers", _WHOLE, "Haplotypes that descend from this mutation."),
        Column("populations", _TEXT, "Those in which it is found, separated by commas."),
        *_times("tmrca", "The time to these carriers' most recent common ancestor"),
        *_times("mutation_age", "The time since this mutation"),
        _OUTCOME[2],
    ],
)

ORIGIN_MEMBERS = Table(
    "origin_members",
    "carrier haplotype",
    [
        _WHICH[0],
        Column("origin", _WHOLE, "Empty for a carrier that cannot be placed."),
        Column("population", _TEXT, "The smallest of the analysis's populations that holds the sample."),
        Column("sample", _TEXT, "As the genomes spell it."),
        Column("haplotype", _WHOLE, "Which of its haplotypes, 0 or 1."),
    ],
)
