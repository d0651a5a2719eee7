"""The job keys of `kind: sweep_scan`."""

from typing import Literal

from pydantic import Field

from tmrca_dask.analyses.contract import Params
from tmrca_dask.core.model import OneOrMore, Whole


class SweepScanParams(Params):
    """iHS, nSL and Garud's H along the genome, and the alleles that seem to be sweeping."""

    kind: Literal["sweep_scan"] = "sweep_scan"
    populations: OneOrMore[str] | None = None
    """Labels from the samples file, each scanned alone. By default, every population."""
    contigs: OneOrMore[str] | None = None
    """Scan, and standardise on, only these. By default, all."""
    window_bp: Whole = Field(100_000, ge=1_000, le=10_000_000)
    """The windows of Garud's H and of peaks. The default suits humans: aim for 100 to 300 common SNPs."""
    min_score: float = Field(4.0, gt=0)
    """The least `score` of a candidate. Lower it to find weaker sweeps, and more false ones."""
    min_frequency: float = Field(0.05, ge=0.01, lt=0.5)
    """Sites with a rarer minor allele get no score, but still end shared haplotypes."""
    max_gap_bp: Whole = Field(200_000, ge=1, le=10**12)
    """A site has no iHS if its haplotypes reach a longer gap between SNPs."""
    gap_scale_bp: Whole = Field(20_000, ge=1, le=10**12)
    """With no mask, iHS counts a longer gap as this long. With one, it counts a gap's callable share."""
