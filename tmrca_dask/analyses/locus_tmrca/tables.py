"""The result tables of `kind: locus_tmrca`."""

import pyarrow as pa

from tmrca_dask.analyses.contract import Column, Table


def _time(name: str, meaning: str) -> list[Column]:
    return [
        Column(f"{name}_generations", pa.float64(), meaning),
        Column(f"{name}_years", pa.float64(), f"`{name}_generations` in years"),
    ]


_GROUP = Column("group", pa.string(), "A sample's name, or a population's")
_CHROMOSOMES = Column(
    "chromosomes", pa.string(), "The loci fitted together: `autosomes`, or one contig such as X"
)

LOCI = Table(
    "loci",
    "locus and group, where the group has a callable base",
    [
        Column("contig", pa.string(), "Spelled as in the genomes"),
        Column("start", pa.int64(), "0-based, as in BED"),
        Column("end", pa.int64(), "Exclusive, as in BED"),
        _GROUP,
        Column("callable_bp", pa.int64(), "The bases at which a pair of haplotypes could show a difference"),
        Column(
            "differences", pa.float64(), "Heterozygous sites, or the mean distance between Tang's two clades"
        ),
        *_time("tmrca", "The mixture estimator's posterior mean. Empty where the group has too few loci"),
        *_time("tmrca_low", "The lower end of its 95% interval"),
        *_time("tmrca_high", "The upper end of its 95% interval"),
        Column("tang_generations", pa.float64(), "Tang's estimate (King and Wakeley's equation 1)"),
        Column(
            "robbins_generations", pa.float64(), "Robbins' estimate, where its variance is under the cutoff"
        ),
        Column("bayes_generations", pa.float64(), "Equation 2: for two haplotypes, given `effective_size`"),
        Column(
            "robbins_differences", pa.float64(), "The differences left when the locus is cut to `robbins_bp`"
        ),
        Column("haplotypes", pa.int32(), "How many the group has at this locus"),
        Column("four_gamete_failed", pa.bool_(), "No single tree fits the locus. For populations only"),
    ],
)

GROUPS = Table(
    "groups",
    "group and set of chromosomes, skipped and failed ones too",
    [
        _GROUP,
        _CHROMOSOMES,
        Column("population", pa.string(), "A sample's population, or the group itself"),
        Column("status", pa.string(), "`done`, `skipped` or `failed`"),
        Column("reason", pa.string(), "Why it is not done"),
        Column("haplotypes", pa.int32(), "The most that it has at a locus"),
        Column("loci", pa.int64(), "Those with a callable base"),
        Column("callable_bp", pa.int64(), "Summed over its loci"),
        Column("differences", pa.float64(), "Summed over its loci"),
        *_time("mean", "The mean TMRCA of its loci, weighted by exposure"),
        *_time("mean_low", "The lower end of the mean's 95% interval"),
        *_time("mean_high", "The upper end of the mean's 95% interval"),
        *_time("median", "The median of the fitted distribution"),
        Column(
            "robbins_bp", pa.float64(), "The common length for Robbins' estimator, at a relative rate of 1"
        ),
        Column("four_gamete_failed_loci", pa.int64(), "Loci that no single tree fits. For populations only"),
    ],
)

CALIBRATION = Table(
    "calibration",
    "fitted group, set of chromosomes and count of differences",
    [
        _GROUP,
        _CHROMOSOMES,
        Column("differences", pa.int64(), "The count"),
        Column(
            "loci", pa.float64(), "Loci with this count once cut to `robbins_bp`; a mean over tables if n > 2"
        ),
        Column("robbins", pa.float64(), "Robbins' estimate after the isotonic fit, in expected differences"),
        Column("variance", pa.float64(), "Its variance before that fit (equation 4)"),
        *_time("robbins", "Robbins' estimate as a time"),
        *_time("tang", "Tang's estimate for this count in `robbins_bp` bases"),
        Column("whole_loci", pa.int64(), "Loci whose own `differences`, uncut, round to this count"),
        *_time("tmrca", "The mean of the mixture estimator over those loci"),
        *_time("tmrca_low", "The mean lower end of their intervals"),
        *_time("tmrca_high", "The mean upper end"),
    ],
)

DISTRIBUTION = Table(
    "distribution",
    "fitted group, set of chromosomes and bin of time",
    [
        _GROUP,
        _CHROMOSOMES,
        *_time("start", "The bin's young end"),
        *_time("end", "The bin's old end"),
        Column("probability", pa.float64(), "The fitted share of loci whose TMRCA lies in the bin"),
    ],
)

COMPARISON = Table(
    "comparison",
    "pair of fitted groups and set of chromosomes",
    [
        _GROUP,
        Column("other", pa.string(), "The group that it is compared with"),
        _CHROMOSOMES,
        Column("shared_loci", pa.int64(), "Loci with a callable base in both. Under 100, the rest is empty"),
        *_time("mean", "The group's mean TMRCA on those loci"),
        *_time("other_mean", "The other's"),
        Column("ratio", pa.float64(), "The first mean over the second"),
        Column("ratio_low", pa.float64(), "The lower end of its 95% interval"),
        Column("ratio_high", pa.float64(), "The upper end of its 95% interval"),
    ],
)

TABLES = (LOCI, GROUPS, CALIBRATION, DISTRIBUTION, COMPARISON)
