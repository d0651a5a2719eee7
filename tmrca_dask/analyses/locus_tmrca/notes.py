"""What the user must be told beside the tables."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from tmrca_dask.analyses.locus_tmrca.mixture import MIN_LOCI, MIN_VARIABLE_LOCI
from tmrca_dask.analyses.locus_tmrca.tiling import AUTOSOMES
from tmrca_dask.core.contigs import contig_key
from tmrca_dask.core.messages import listed

_LEAST_DIVERSITY = 1e-4
"""Differences for each base between two haplotypes. Human genomes have seven times as many, or more."""

Row = Mapping[str, Any]


def group_notes(rows: Sequence[Row], effective_size: float | None, model: str) -> Iterator[str]:
    """From the rows of the `groups` table."""
    done = [row for row in rows if row["status"] == "done"]
    autosomal = {row["group"]: row["mean_generations"] for row in done if row["chromosomes"] == AUTOSOMES}

    def thinned(row: Row) -> bool:
        # The root of a large sample is about twice as old as a pair's.
        scale = 2 - 2 / row["haplotypes"]
        if effective_size:
            return bool(row["mean_generations"] < scale * 2 * effective_size / 4)
        return bool(row["differences"] < scale * _LEAST_DIVERSITY * row["callable_bp"])

    if names := _names([row for row in rows if row["status"] == "failed"]):
        yield f"Incomplete: work failed for {names}, so the tables lack those loci. Run the job again."
    if names := _names([row for row in rows if row["status"] == "skipped"]):
        yield (
            f"Too few loci for empirical Bayes in {names}: it needs {MIN_LOCI} that are callable in two "
            f"haplotypes or more, {MIN_VARIABLE_LOCI} of them with a difference. Only Tang's and the "
            "constant-size estimates are given. Add data, or lower `gap_bp`."
        )
    if model == "linked" and (names := _names([row for row in done if not row["flanks_used"]])):
        yield (
            f"The flanks add nothing in {names}, so each locus is dated by its own differences. That is "
            "to be expected where only the loci were sequenced, or they are unlinked or very long."
        )
    alone = [row for row in done if not row["flanks_used"]]
    if names := _names([row for row in alone if 4 * (row["four_gamete_failed_loci"] or 0) > row["loci"]]):
        yield (
            f"Over a quarter of loci fail the four-gamete test in {names}. Such a locus has several trees, "
            "and its time lies among theirs. Shorter loci fail less often."
        )
    if names := _names(
        [row for row in done if contig_key(row["chromosomes"]) not in ("Y", "W", "MT") and thinned(row)]
    ):
        yield (
            f"There are very few differences in {names}. If the file holds only some of the variants, as "
            "from an array or an exome without a mask, the times are far too young."
        )
    pairs = [row for row in done if row["haplotypes"] == 2]
    if names := _names(
        [row for row in pairs if 5 * row["mean_generations"] < autosomal.get(row["group"], 0)]
    ):
        yield (
            f"Times are under a fifth of the autosomes' in {names}. If the file writes haploid calls as "
            "homozygous, they mean nothing: leave that contig out with `contigs`."
        )


def _names(rows: Sequence[Row]) -> str:
    return listed(
        [
            row["group"] + ("" if row["chromosomes"] == AUTOSOMES else f" on {row['chromosomes']}")
            for row in rows
        ]
    )
