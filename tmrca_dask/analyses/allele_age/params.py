"""The keys of `kind: allele_age`."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, ConfigDict, Discriminator, Field, Tag, model_validator

from tmrca_dask.analyses.contract import Params
from tmrca_dask.core.model import JobPath, Model, OneOrMore, Whole
from tmrca_dask.inputs.region_spellings import RegionText
from tmrca_dask.inputs.variant_spellings import VariantText

ModelName = Literal["calibrated", "smith2018"]
FEWEST_CARRIERS = 3
FEWEST_NON_CARRIERS = 2

_DEFAULTS = {
    "smith2018": {"window_bp": 1_000_000, "carriers": 100, "panel": 20, "replicates": 5},
    "calibrated": {"carriers": 200, "panel": 100, "replicates": 1},
}
_ONLY_FOR = {"ancestor": "smith2018", "max_window_bp": "calibrated", "genotype_error": "calibrated"}


class Method(Model):
    """How to date an allele, whatever the data."""

    model: ModelName = "calibrated"
    """`calibrated` dates any allele, phased or not, with honest intervals. `smith2018` is the model of a
    sweep as published."""
    window_bp: Annotated[Whole, Field(ge=1_000)] | None = None
    """The window's whole width. By default 1,000,000 for `smith2018`, and as wide as the tracts need for
    `calibrated`."""
    max_window_bp: Annotated[Whole, Field(ge=1_000)] = 6_000_000
    """How wide `calibrated` may make the window when `window_bp` is not given."""
    carriers: Annotated[Whole, Field(ge=FEWEST_CARRIERS)] = 200
    """The most carrier haplotypes in one replicate. By default 100 for `smith2018`."""
    panel: Annotated[Whole, Field(ge=FEWEST_NON_CARRIERS)] = 100
    """The most non-carrier haplotypes in one replicate. By default 20 for `smith2018`."""
    replicates: Annotated[Whole, Field(ge=1, le=10_000)] = 1
    """How many times to resample the carriers and the panel. By default 5 for `smith2018`."""
    min_generations: Annotated[float, Field(gt=0)] = 1.0
    """The lower bound of the uniform prior on the star genealogy's age, and of the TMRCA."""
    max_generations: Annotated[float, Field(gt=0, le=1e8)] = 100_000.0
    """The upper bound. The default does not limit the TMRCA under `calibrated`."""
    ancestor: Literal["consensus", "free"] = "consensus"
    """For `smith2018`. `consensus` holds the ancestral haplotype where several tracts agree on it, as the
    paper's sampler does in practice. `free` holds nothing, and on real data reads older than the paper."""
    genotype_error: Annotated[float, Field(gt=0, le=0.05)] = 1e-4
    """For `calibrated`: the probability that an allele is miscalled at a known SNP. The model judges low
    rates from the data. From about 0.002, SNPs so rare that wrong calls could make them are left out."""

    @model_validator(mode="before")
    @classmethod
    def _with_defaults(cls, values: Any) -> Any:
        if not isinstance(values, Mapping):
            return values
        return {**_DEFAULTS.get(str(values.get("model", "calibrated")), {}), **values}

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.min_generations >= self.max_generations:
            raise ValueError("`min_generations` must be less than `max_generations`")
        for key, model in _ONLY_FOR.items():
            if self.model != model and getattr(self, key) != Method.model_fields[key].default:
                raise ValueError(f"`{key}` applies only to `model: {model}`")
        return self

    @property
    def published(self) -> bool:
        return self.model == "smith2018"

    @property
    def widens(self) -> bool:
        return self.window_bp is None and not self.published

    @property
    def flank_bp(self) -> int:
        """The furthest that a window may reach on each side."""
        return (self.max_window_bp if self.widens else self.window_bp or 1_000_000) // 2


class FromScan(Model):
    scan: str = Field(alias="from")
    """The name of a `sweep_scan` in this job."""

    model_config = ConfigDict(serialize_by_alias=True)


class InRegion(Model):
    region: OneOrMore[RegionText]
    """A contig, or a range such as `21:40000000-41000000`. Every SNP there is dated: its derived allele where
    INFO/AA tells, and otherwise ALT."""
    min_frequency: Annotated[float, Field(ge=0, le=0.5)] = 0.05
    """A SNP is dated in each population where the rarer of its alleles is at least this frequent."""


def _lone_variant_as_list(value: Any) -> Any:
    is_variant = isinstance(value, str) and re.fullmatch(
        r"rs\d+(:\w+)?|[^/\\]+:[\d,]+(:[^./\\]+)?", value, re.I
    )
    return [value] if is_variant else value


def _form(value: Any) -> str:
    if isinstance(value, InRegion) or (
        isinstance(value, Mapping) and {"region", "min_frequency"} & set(value)
    ):
        return "<region>"
    return (
        "<file>"
        if isinstance(value, str)
        else "<scan>"
        if isinstance(value, Mapping | FromScan)
        else "<list>"
    )


Variants = Annotated[
    Annotated[list[VariantText], Field(min_length=1), Tag("<list>")]
    | Annotated[JobPath, Tag("<file>")]
    | Annotated[FromScan, Tag("<scan>")]
    | Annotated[InRegion, Tag("<region>")],
    Discriminator(_form),
    BeforeValidator(_lone_variant_as_list),
]


class AlleleAgeParams(Method, Params):
    """Dates alleles by the lengths of the haplotypes round them, and the mutations on those."""

    requires = ("recombination",)

    kind: Literal["allele_age"]
    variants: Variants
    """A list such as `["2:136608646:A", "rs3827760:G"]`, in which the last field is the allele to date; a
    file of them; `{from: NAME}` for the candidates of a `sweep_scan`; or `{region: ...}` for every SNP
    there."""
    populations: OneOrMore[str] | None = None
    """Labels from the samples file. By default, every population at its finest level. A variant whose own
    row names populations is dated in those. With `{from: NAME}`, it selects among the candidates."""
    reference: OneOrMore[str] | None = None
    """Take the non-carriers from these populations, rather than from the carriers' own."""
    origins: bool | None = None
    """Whether to group each variant's carriers, over all the populations, by the mutation that they descend
    from. It needs `calibrated` and phase. By default it is done for listed variants, and not for a
    `region`."""

    @model_validator(mode="after")
    def _check_origins(self) -> Self:
        if self.origins and self.published:
            raise ValueError("`origins` applies only to `model: calibrated`")
        return self

    def upstream(self) -> Mapping[str, str]:
        return {self.variants.scan: "sweep_scan"} if isinstance(self.variants, FromScan) else {}
