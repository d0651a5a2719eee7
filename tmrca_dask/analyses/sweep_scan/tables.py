"""The result tables of `kind: sweep_scan`."""

import pyarrow as pa

from tmrca_dask.analyses.contract import Column, Table

EXTREME = 2.0
"""Standard deviations."""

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
_SMALL = Column(
    "small_genome", pa.bool_(), "Too little was scanned to standardise on, so the candidates are less sure"
)

CANDIDATES = Table(
    "candidates",
    "candidate sweep and population",
    [
        Column("variant", pa.string(), "`contig:position:allele`, as `variants` takes it"),
        _CONTIG,
        _POSITION,
        Column("allele", pa.string(), "The allele that seems selected"),
        _POPULATION,
        Column("rank", pa.int32(), "By `score`, within the population. The best is 1"),
        Column("score", pa.float32(), "That of the peak's highest window"),
        _FREQUENCY,
        _DERIVED,
        *_STANDARDISED,
        *_GARUD,
        Column("site_probability", pa.float32(), "That this very site is the selected one, given a sweep"),
        Column("site_low", pa.int64(), "The first position of the site's 95% interval"),
        Column("site_high", pa.int64(), "Its last position"),
        Column(
            "tract_bp", pa.int64(), "The median length over which carriers match their ancestor's haplotype"
        ),
        _SMALL,
    ],
)

WINDOWS = Table(
    "windows",
    "window that has SNPs, and population",
    [
        _CONTIG,
        Column("start", pa.int64(), "0-based, as in BED"),
        Column("end", pa.int64(), "Exclusive, as in BED"),
        _POPULATION,
        Column("sites", pa.int32(), "SNPs with two alleles in the population"),
        Column("scored_sites", pa.int32(), "Those that reach `min_frequency`"),
        Column(
            "score", pa.float32(), "The mean square of iHS and nSL here and next door: about 1 if neutral"
        ),
        Column("ihs_extreme_share", pa.float32(), f"The share of iHS scores beyond {EXTREME:g} either way"),
        Column("nsl_extreme_share", pa.float32(), "Likewise, of nSL"),
        *_GARUD,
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
        Column("windows", pa.int64(), "Those with a score"),
        Column("min_score", pa.float32(), "The least score of a candidate, as the job has it"),
        Column("candidates", pa.int32(), "Its rows in `candidates`"),
        _SMALL,
        Column("crowded_genome", pa.bool_(), "Its sweeps widen its scale, so peaks use a neutral genome's"),
    ],
)

TABLES = (CANDIDATES, WINDOWS, SITES, POPULATIONS)
