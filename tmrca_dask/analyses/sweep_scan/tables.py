"""The result tables of `kind: sweep_scan`."""

import pyarrow as pa

from tmrca_dask.analyses.contract import Column, Table

EXTREME = 2.0
"""Standard deviations."""

HEIGHTS = {"log_odds": "Log odds", "score": "Score"}
"""The two measures of a peak, with their headings."""
CROSS = ("xpehh", "xpnsl", "fst", "pbs")

_CONTIG = Column("contig", pa.string(), "Spelled as in the genomes")
_POSITION = Column("position", pa.int64(), "1-based, as in VCF")
_POPULATION = Column("population", pa.string(), "The population scanned")
_FREQUENCY = Column("frequency", pa.float32(), "Of `allele`, among the called haplotypes")
_DERIVED = Column("derived", pa.bool_(), "Whether `allele` is derived. Empty with no ancestral allele")
_STANDARDISED = [
    Column("ihs", pa.float32(), "Standardised iHS, positive where `allele` has the longer haplotypes"),
    Column("nsl", pa.float32(), "Standardised nSL, likewise"),
]
_GARUD = [
    Column("h1", pa.float32(), "Garud's H1 in the window: the homozygosity of its haplotypes"),
    Column("h12", pa.float32(), "H1 with the two commonest haplotypes as one"),
    Column("h123", pa.float32(), "H1 with the three commonest as one"),
    Column(
        "h2_h1", pa.float32(), "The share of H1 that is not the commonest haplotype's: low in a hard sweep"
    ),
]
_CROSS = [
    Column(
        "xpehh",
        pa.float32(),
        "The window's mean standardised XP-EHH, positive where `reference` has the shorter haplotypes",
    ),
    Column("xpnsl", pa.float32(), "Likewise, of XP-nSL"),
    Column("fst", pa.float32(), "Hudson's Fst in the window, with all of `reference` as one population"),
    Column(
        "pbs", pa.float32(), "The population branch statistic in the window, against the first two references"
    ),
]
_SMALL = Column("small_genome", pa.bool_(), "Too little was scanned to standardise `ihs` and `nsl` on")

CANDIDATES = Table(
    "candidates",
    "candidate sweep and population",
    [
        Column("variant", pa.string(), "`contig:position:allele`, or `contig:position` for a finished sweep"),
        _CONTIG,
        Column(
            "position",
            pa.int64(),
            "1-based. For a sweep whose allele is fixed or not in the file, at its centre",
        ),
        Column(
            "allele", pa.string(), "The allele that seems selected, or marks the sweep. Empty if finished"
        ),
        _POPULATION,
        Column("rank", pa.int32(), "By `log_odds`, within the population. The best is 1"),
        Column("q_value", pa.float64(), "The false discovery rate at which this candidate would be named"),
        Column("log_odds", pa.float32(), "The peak's height: the natural log of the odds for a sweep"),
        Column("score", pa.float32(), "The highest `score` of the windows round it"),
        Column("finished", pa.bool_(), "Nearly everyone has the selected allele, so no SNP stands for it"),
        Column("frequency", pa.float32(), "Of `allele`, among the called haplotypes. 1 if finished"),
        _DERIVED,
        *_STANDARDISED,
        *_GARUD,
        *_CROSS,
        Column("site_probability", pa.float32(), "That this very site is the selected one, given a sweep"),
        Column("finished_probability", pa.float32(), "That the sweep has finished"),
        Column("unlisted_probability", pa.float32(), "That it has not, and its allele is no SNP of the file"),
        Column("set_size", pa.int32(), "The sites of its 90% set, in `candidate_sites`"),
        Column("site_low", pa.int64(), "The first position of the site's 95% interval"),
        Column("site_high", pa.int64(), "Its last position"),
        Column(
            "tract_bp", pa.int64(), "The median length over which carriers match their ancestor's haplotype"
        ),
        _SMALL,
    ],
)

CANDIDATE_SITES = Table(
    "candidate_sites",
    "likely site of a candidate, until they hold 99% of the probability",
    [
        Column("candidate", pa.string(), "Its `variant` in `candidates`"),
        _POPULATION,
        Column("rank", pa.int32(), "By `probability`, within the candidate. The best is 1"),
        Column("variant", pa.string(), "`contig:position:allele`, as `variants` takes it"),
        _CONTIG,
        _POSITION,
        Column("allele", pa.string(), "The one on the haplotype that swept"),
        _DERIVED,
        _FREQUENCY,
        Column("probability", pa.float32(), "That it is the selected allele, if that is a SNP or has fixed"),
        Column("in_set", pa.bool_(), "It is among the fewest sites that together hold 90%"),
    ],
)

WINDOWS = Table(
    "windows",
    "window that has SNPs or was searched, and population",
    [
        _CONTIG,
        Column("start", pa.int64(), "0-based, as in BED"),
        Column("end", pa.int64(), "Exclusive, as in BED"),
        _POPULATION,
        Column("sites", pa.int32(), "SNPs with two alleles in the population"),
        Column("scored_sites", pa.int32(), "Those that reach `min_frequency`"),
        Column(
            "log_odds", pa.float32(), "The natural log of the odds for a sweep here, at the window's best"
        ),
        Column(
            "score", pa.float32(), "The mean square of iHS and nSL here and next door: about 1 if neutral"
        ),
        Column("ihs_extreme_share", pa.float32(), f"The share of iHS scores beyond {EXTREME:g} either way"),
        Column("nsl_extreme_share", pa.float32(), "Likewise, of nSL"),
        *_GARUD,
        *_CROSS,
    ],
)

SITES = Table(
    "sites",
    "SNP that reaches `min_frequency`, and population",
    [
        _CONTIG,
        _POSITION,
        _POPULATION,
        Column("allele", pa.string(), "The derived allele where that is known, and else the ALT"),
        _DERIVED,
        _FREQUENCY,
        *_STANDARDISED,
        Column("ihs_raw", pa.float32(), "As `allel.ihs` gives it. Empty near a contig's end or a long gap"),
        Column("nsl_raw", pa.float32(), "As `allel.nsl` gives it"),
        Column("xpehh", pa.float32(), "Standardised XP-EHH against `reference`"),
        Column("xpnsl", pa.float32(), "Standardised XP-nSL"),
        Column("xpehh_raw", pa.float32(), "As `allel.xpehh` gives it"),
        Column("xpnsl_raw", pa.float32(), "As `allel.xpnsl` gives it"),
    ],
)

POPULATIONS = Table(
    "populations",
    "population, skipped and failed ones too",
    [
        _POPULATION,
        Column("status", pa.string(), "`done`, `skipped` or `failed`"),
        Column("reason", pa.string(), "Why it is not done"),
        Column("haplotypes", pa.int32(), "The most that are called at a site"),
        Column("scored_sites", pa.int64(), "SNPs that reach `min_frequency`"),
        Column("polarised_sites", pa.int64(), "Those of them with an ancestral allele"),
        Column("unphased", pa.bool_(), "The statistics compare genotypes, and not haplotypes"),
        Column("reference", pa.string(), "The populations that it was compared with"),
        Column("window_bp", pa.int64(), "The length of its windows"),
        Column("windows", pa.int64(), "Those with a score"),
        Column("searched_bp", pa.int64(), "The bases in which a sweep could have been found"),
        Column("q_value", pa.float64(), "The greatest of a candidate, as the job has it"),
        Column("min_score", pa.float32(), "The least score of a candidate, as the job has it"),
        Column("candidates", pa.int32(), "Its rows in `candidates`"),
        _SMALL,
        Column(
            "crowded_genome", pa.bool_(), "Its sweeps widen its scale, so `score` uses a neutral genome's"
        ),
    ],
)

TABLES = (CANDIDATES, CANDIDATE_SITES, WINDOWS, SITES, POPULATIONS)
