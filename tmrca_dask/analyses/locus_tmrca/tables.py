"""The result tables of `kind: locus_tmrca`."""

import numpy as np
import pyarrow as pa

from tmrca_dask.analyses.contract import Column, Dataset, Table, Variable


def _time(name: str, meaning: str) -> list[Column]:
    return [
        Column(f"{name}_generations", pa.float64(), meaning),
        Column(f"{name}_years", pa.float64(), f"`{name}_generations` in years"),
    ]


_GROUP = Column("group", pa.string(), "A sample's name, a population's, or a pair's as `SAMPLE:0/SAMPLE:1`")
_CHROMOSOMES = Column(
    "chromosomes", pa.string(), "The loci fitted together: `autosomes`, or one contig such as X"
)
_OTHER_POPULATION = Column("other_population", pa.string(), "For pairs between two populations, the second")
_RECOMBINATION = Column(
    "recombination_rate",
    pa.float64(),
    "Per base and generation, as fitted. Unmapped hotspots and structure lower it",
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
            "differences",
            pa.float64(),
            "Sites at which a pair differs, or the mean distance between Tang's two clades",
        ),
        *_time(
            "tmrca",
            "The posterior mean of its TMRCA, averaged over its bases. Empty unless the group is done",
        ),
        *_time("tmrca_low", "The lower end of its 95% interval"),
        *_time("tmrca_high", "The upper end of its 95% interval"),
        *_time("mixture", "The mixture estimator's posterior mean, which takes the loci as independent"),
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
        Column(
            "population", pa.string(), "A sample's population, that of a pair's first, or the group itself"
        ),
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
        Column(
            "flanks_used", pa.bool_(), "Its `tmrca_*` use the flanking sequence, and not each locus alone"
        ),
        _RECOMBINATION,
        _OTHER_POPULATION,
        Column("sample", pa.string(), "Under `within: pairs`, whose the first haplotype is"),
        Column("haplotype", pa.int8(), "Which of that sample's: 0 or 1, as written in its calls"),
        Column("other_sample", pa.string(), "Whose the second is"),
        Column("other_haplotype", pa.int8(), "Which of that sample's"),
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
        *_time("tmrca", "The mean of `tmrca_generations` over those loci"),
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

HISTORY = Table(
    "history",
    "genome, population or two populations, set of chromosomes and span of time",
    [
        Column("group", pa.string(), "A sample's name, a population's, or `A/B` for the pairs between two"),
        _CHROMOSOMES,
        Column("population", pa.string(), "A sample's population, the group itself, or the first of two"),
        _OTHER_POPULATION,
        Column("pairs", pa.int64(), "How many pairs of haplotypes it was learned from: 1 for a genome"),
        *_time("start", "The span's young end"),
        *_time("end", "The span's old end"),
        Column("coalescence_rate", pa.float64(), "Per generation, for a pair that has not met by then"),
        Column("effective_size", pa.float64(), "The diploid size that gives that rate: 1 / (2 x rate)"),
        Column(
            "effective_size_low", pa.float64(), "The lower end of its 95% interval. Empty for unlinked loci"
        ),
        Column("effective_size_high", pa.float64(), "The upper end of its 95% interval"),
        Column(
            "relative_rate",
            pa.float64(),
            "The rate between two populations over the mean of the rates within them: 1 before they parted",
        ),
        _RECOMBINATION,
    ],
)

TABLES = (LOCI, GROUPS, CALIBRATION, DISTRIBUTION, COMPARISON, HISTORY)

_PLACE = ("contig", "start", "end")
COUNTS = Dataset(
    "counts",
    1,
    {
        "contig": Variable(("locus",), str, "Spelled as in the genomes"),
        "start": Variable(("locus",), np.int64, "0-based, as in BED"),
        "end": Variable(("locus",), np.int64, "Exclusive, as in BED"),
        "group": Variable(("group",), str, "As in `groups`"),
        "differences": Variable(
            ("locus", "group"), np.float32, "As in `loci`. NaN with no callable base", _PLACE
        ),
        "callable_bp": Variable(("locus", "group"), np.int32, "As in `loci`", _PLACE),
    },
)
