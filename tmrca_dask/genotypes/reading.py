"""What a job's genomes are, decided once. Every analysis consults this, and none guesses for itself."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Literal

from tmrca_dask.core.errors import InputError

Sites = Literal["variants", "all_sites", "gvcf", "targeted"]
Ascertainment = Literal["none", "frequency", "array", "thinned"]
Ploidy = Literal["as_written", "inbred", "pseudo_haploid"]
Phase = Literal["phased", "sets", "unphased"]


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


NO_HAPLOTYPES = (Limit.UNPHASED, Limit.PHASE_SETS, Limit.PSEUDO_HAPLOID)


@dataclass(frozen=True)
class Reading:
    sites: Sites = "variants"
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

    def refuse(self, *limits: Limit) -> None:
        """Raises if the data has any of these limits."""
        for limit in limits:
            if limit in self.limits:
                raise InputError(self.limits[limit])

    def input_summary(self) -> Mapping[str, str]:
        return self.summary
