"""The job keys of `kind: sweep_scan`."""

from typing import Any, Literal

from pydantic import Field, model_validator

from tmrca_dask.analyses.contract import Params
from tmrca_dask.core.model import OneOrMore, Whole


class SweepScanParams(Params):
    """Sweeps, under way or finished, and their likeliest sites, with iHS, nSL and Garud's H."""

    kind: Literal["sweep_scan"] = "sweep_scan"
    populations: OneOrMore[str] | None = None
    """Labels from the samples file, each scanned alone. By default, every population."""
    contigs: OneOrMore[str] | None = None
    """Scan, and standardise on, only these. By default, all."""
    reference: OneOrMore[str] | None = None
    """Populations to compare with, by XP-EHH, XP-nSL and Fst, and by PBS if there are two or more."""
    q_value: float | None = Field(0.05, gt=0, le=1)
    """The false discovery rate: the share of a population's candidates that may be no sweep at all."""
    min_score: float | None = Field(None, gt=0)
    """The least `score` of a candidate. Without `q_value`, it alone chooses them, at no known error rate."""
    window_bp: Whole | None = Field(None, ge=1_000, le=10_000_000)
    """The rows of `windows`. By default it follows the density of SNPs, and is 100,000 in human genomes."""
    min_frequency: float = Field(0.05, ge=0.01, lt=0.5)
    """Sites with a rarer minor allele get no iHS or nSL, but still end shared haplotypes."""
    max_gap_bp: Whole | None = Field(None, ge=1, le=10**12)
    """A site has no iHS if its haplotypes reach a longer gap. By default 200,000, or more on arrays."""
    gap_scale_bp: Whole | None = Field(None, ge=1, le=10**12)
    """With no mask, iHS counts a longer gap as this long. By default 20,000, or more on arrays."""

    def with_first_defaults(self) -> "SweepScanParams":
        first = {"q_value": None, "min_score": 4.0, "window_bp": 100_000}
        first |= {"max_gap_bp": 200_000, "gap_scale_bp": 20_000}
        return self.model_copy(update={key: first[key] for key in first.keys() - self.model_fields_set})

    @model_validator(mode="before")
    @classmethod
    def _choose_by(cls, keys: Any) -> Any:
        if isinstance(keys, dict) and keys.get("q_value") is None:
            keys = {name: value for name, value in keys.items() if name != "q_value"}
            return keys if keys.get("min_score") is None else keys | {"q_value": None}
        return keys
