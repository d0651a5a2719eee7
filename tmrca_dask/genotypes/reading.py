"""What a job's genomes are, decided once. Every analysis consults this, and none guesses for itself."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Literal

from tmrca_dask.core.errors import InputError
from tmrca_dask.core.intervals import Intervals
from tmrca_dask.core.model import Model
from tmrca_dask.genotypes.checks import density

Listing = Literal["variants", "all_sites", "gvcf", "targeted"]
Ascertainment = Literal["none", "frequency", "array", "thinned"]
Ploidy = Literal["as_written", "inbred", "pseudo_haploid"]
Phase = Literal["phased", "partial", "sets", "unphased"]
"""`partial` is enough for analyses that need haplotypes, but the others do better on genotypes alone."""


class Limit(Enum):
    """Something that the data lacks, and that some analyses can do without."""

    UNPHASED = auto()
    PHASE_SETS = auto()
    """Phase holds only within short blocks."""
    PSEUDO_HAPLOID = auto()
    """Each call is one of a genome's two alleles, drawn at random."""
    COMMON_ONLY = auto()
    """Rare variants were filtered out, or never typed."""
    THINNED = auto()
    """Variants were dropped by linkage or by distance."""
    UNKNOWN_COVERAGE = auto()
    """Most bases were not sequenced, and nothing says which."""
    UNKNOWN_LENGTHS = auto()
    """The contigs are short, and nothing says how short."""


NO_HAPLOTYPES = (Limit.UNPHASED, Limit.PHASE_SETS, Limit.PSEUDO_HAPLOID)


class ReadAs(Model):
    """What the genomes are, where a run reads them wrongly or cannot tell."""

    sites: Literal["variants", "all_sites"] | None = None
    """Whether a base with no record is invariant (`variants`), or was not called (`all_sites`)."""
    missing: Literal["uncalled", "reference"] | None = None
    """What `./.` means. After `bcftools merge` of files of variants, it is reference."""
    ploidy: Ploidy | None = None
    """`inbred` takes one haplotype from each sample, and `as_written` never does, even from a male's X."""
    ascertainment: Ascertainment | None = None
    """How variants were chosen: not at all, by frequency, for an array, or by pruning or thinning."""
    repeats: Literal["masked", "kept"] = "masked"
    """Stretches in which nearly every genome is heterozygous, as in collapsed repeats."""
    sex_contigs: dict[str, Literal["X", "Y", "Z", "W", "MT"]] | None = None
    """All the contigs that are not autosomes, such as `{NC_000023.11: X}`. By default, those so named."""


@dataclass(frozen=True)
class Reading:
    sites: Listing = "variants"
    ascertainment: Ascertainment = "none"
    min_frequency: float = 0.0
    """The minor allele frequency under which variants are missing."""
    ploidy: Ploidy = "as_written"
    phase: Phase = "phased"
    missing_rate: float = 0.0
    """Of the calls at SNPs, in the samples that the job uses."""
    sex_contigs: Mapping[str, str] = field(default_factory=dict)
    """X, Y, Z, W or MT for each contig that is one, by the genomes' spelling."""
    limits: Mapping[Limit, str] = field(default_factory=dict)
    """Each with its evidence and its mend, in full sentences."""
    summary: Mapping[str, str] = field(default_factory=dict)
    huddled: Sequence[density.SoughtSnps] = ()
    """The evidence for UNKNOWN_COVERAGE."""
    genome_count: int = 0

    def within(self, bases: Callable[[str], Intervals]) -> "Reading":
        """For an analysis of only these bases of each contig. If they are the targets, coverage is known."""
        inside = [each.within(bases(each.contig)) for each in self.huddled]
        if not inside or not density.are_targets(inside, self.huddled, self.genome_count):
            return self
        limits = dict(self.limits)
        limits.pop(Limit.UNKNOWN_COVERAGE, None)
        return replace(self, limits=limits)

    def refuse(self, *limits: Limit) -> None:
        """Raises if the data has any of these limits."""
        for limit in limits:
            if limit in self.limits:
                raise InputError(self.limits[limit])

    def input_summary(self) -> Mapping[str, str]:
        return self.summary
