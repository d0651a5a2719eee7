"""The job keys of `kind: locus_tmrca`."""

from typing import Literal, Self

from pydantic import Field, model_validator

from tmrca_dask.analyses.contract import Params
from tmrca_dask.core.model import JobPath, Model, OneOrMore, Whole

MAX_LOCUS_BP = 10_000_000
DEFAULT_PAIRS = 32


class LociParams(Model):
    length_bp: Whole = Field(1_000, ge=1, le=MAX_LOCUS_BP)
    """The length of each locus, when loci are tiled along each contig."""
    gap_bp: Whole = Field(50_000, ge=0, le=10**12)
    """The bases between one tiled locus and the next."""
    bed: JobPath | None = None
    """A BED file with one locus a row, in place of tiling."""
    rate_column: str | None = None
    """The number or name of a column of `bed` with each locus's rate, as a multiple of `mutation_rate`."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.bed and self.model_dump(include={"length_bp", "gap_bp"}, exclude_defaults=True):
            raise ValueError("give either `bed`, or `length_bp` and `gap_bp`, but not both")
        if self.rate_column and not self.bed:
            raise ValueError("`rate_column` names a column of `bed`, so give that too")
        return self


class LocusTmrcaParams(Params):
    """The TMRCA of each of many loci, by empirical Bayes (King and Wakeley 2016)."""

    kind: Literal["locus_tmrca"]
    loci: LociParams = LociParams()
    """Where the loci lie."""
    within: Literal["individual", "pairs", "population"] = "individual"
    """Whose TMRCA: each genome's two copies, which needs no phase; pairs of haplotypes, within each
    population and between every two; or all haplotypes of each population."""
    model: Literal["linked", "king2016"] = "linked"
    """`linked` dates a locus from its flanks too. `king2016` takes loci as independent, as the paper does."""
    pairs: Whole = Field(DEFAULT_PAIRS, ge=1, le=1_000_000)
    """Under `within: pairs`, how many are drawn within each population, and between every two."""
    populations: OneOrMore[str] | None = None
    """Labels from the samples file. With no `individuals` either, every population."""
    individuals: OneOrMore[str] | None = None
    """Sample names. Unless `within` is `individual`, they form one population, named `individuals`."""
    contigs: OneOrMore[str] | None = None
    """Only the loci of these contigs. By default, all."""
    fit_apart: list[str] | None = None
    """Contigs that each have a distribution of times of their own. By default X, Y, Z, W and MT."""
    variance_cutoff: float = Field(0.1, gt=0)
    """Robbins' estimate is reported for counts at which its variance is below this."""
    robbins_bp: Whole | None = Field(None, ge=1, le=MAX_LOCUS_BP)
    """The callable length to which Robbins' estimator cuts loci. By default, that which keeps most bases."""
    accept_filtered: bool = False
    """Go on with genomes that list only their common variants, although their times are then too young."""
    compare_with: OneOrMore[str] | None = None
    """Groups against which to compare every other. By default all of up to 50 groups, and else the first.
    Pairs are compared only if this names some."""

    @model_validator(mode="after")
    def _pairs_need_their_mode(self) -> Self:
        if self.pairs != DEFAULT_PAIRS and self.within != "pairs":
            raise ValueError("`pairs` counts the pairs of `within: pairs`, so set that too")
        return self
