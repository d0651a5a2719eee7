"""Scores and candidates as tables."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from tmrca_dask.analyses.contract import Outcome, Output, Result
from tmrca_dask.analyses.sweep_scan.model.peaks import (
    ENOUGH_CONTIG_WINDOWS,
    ENOUGH_WINDOWS,
    Peak,
    Profile,
    site_scores,
    window_sums,
)
from tmrca_dask.analyses.sweep_scan.model.scores import GARUD
from tmrca_dask.analyses.sweep_scan.model.standardise import POOLED_SITES
from tmrca_dask.analyses.sweep_scan.params import SweepScanParams
from tmrca_dask.analyses.sweep_scan.tables import CANDIDATES, EXTREME, POPULATIONS, SITES, WINDOWS
from tmrca_dask.core.arrow import to_arrow, to_texts
from tmrca_dask.core.messages import listed

_FEW_HAPLOTYPES = 40
_LETTERS = to_texts([chr(code) for code in range(128)])


class Collector:
    """Writes the tables in the order of its methods. `profiles` has the populations with every block."""

    def __init__(self, params: SweepScanParams, profiles: Mapping[str, Profile], output: Output) -> None:
        self._params, self._profiles, self._output = params, profiles, output
        self._totals: dict[str, Counter[str]] = {name: Counter() for name in profiles}

    def write_scores(self, blocks: Iterable[tuple[str, str, Outcome]]) -> None:
        with self._output.table(SITES) as sites, self._output.table(WINDOWS) as windows:
            for population, contig, outcome in blocks:
                block, total = outcome.load(), self._totals[population]
                columns = block_columns(self._profiles[population], contig, block)
                for writer, values in zip((sites, windows), columns, strict=True):
                    writer.add_columns({"population": population, **values})
                total["haplotypes"] = max(total["haplotypes"], block["haplotypes"])
                total["scored_sites"] += len(block["position"])
                total["polarised_sites"] += int(block["polarised"].sum())

    def write_candidates(
        self, found: Mapping[str, Sequence[tuple[Peak, Result]]], contigs: Sequence[str]
    ) -> None:
        rows = []
        for name, profile in self._profiles.items():
            own = candidate_rows(profile, found.get(name, ()))
            self._totals[name]["candidates"] = len(own)
            rows += [{"population": name, **row} for row in own]
        order = {contig: index for index, contig in enumerate(contigs)}
        with self._output.table(CANDIDATES) as writer:
            for row in sorted(rows, key=lambda row: (order[row["contig"]], row["position"])):
                writer.add_row(row)

    def write_populations(self, names: Sequence[str], failures: Mapping[str, str]) -> None:
        rows = [self._population(name, failures.get(name)) for name in names]
        with self._output.table(POPULATIONS) as writer:
            for row in rows:
                writer.add_row(row)
        for note in _notes(rows, self._params.window_bp):
            self._output.note(note)

    def _population(self, name: str, failure: str | None) -> dict[str, Any]:
        row: dict[str, Any] = {"population": name, "status": "done", "min_score": self._params.min_score}
        if profile := self._profiles.get(name):
            row |= {"windows": profile.windows, **self._totals[name]}
            row |= {"small_genome": profile.is_small, "crowded_genome": profile.is_crowded}
            if not profile.has_scale:
                row |= {
                    "status": "skipped",
                    "reason": f"Standardising takes {POOLED_SITES} scored SNPs or more.",
                }
        return row | {"status": "failed", "reason": failure} if failure else row


def _notes(populations: Sequence[Mapping[str, Any]], window_bp: int) -> Iterator[str]:
    def names(status: str, column: str = "status") -> str:
        return listed([row["population"] for row in populations if row["status"] == status and row[column]])

    if small := names("done", "small_genome"):
        yield (
            f"The genome is too small to standardise on in {small}: that takes "
            f"{ENOUGH_WINDOWS * window_bp / 1e6:g} Mb, with a contig of "
            f"{ENOUGH_CONTIG_WINDOWS * window_bp / 1e6:g} Mb. So `ihs` and `nsl` only rank its own sites, "
            "and peaks are judged against a typical neutral genome."
        )
    if crowded := names("done", "crowded_genome"):
        yield (
            f"Sweeps or other long haplotypes fill so much of the genome in {crowded} that they shrink `ihs` "
            "and `nsl`, so peaks are judged against a typical neutral genome."
        )
    if skipped := names("skipped"):
        yield (
            f"The genome is too small to standardise on in {skipped}, with under {POOLED_SITES} scored SNPs, "
            "so there are raw scores but no candidates."
        )
    if failed := names("failed"):
        yield f"The scan failed in {failed}, so candidates are missing: the `populations` table says why."
    done = [row for row in populations if row["status"] == "done"]
    if few := listed([row["population"] for row in done if row["haplotypes"] < _FEW_HAPLOTYPES]):
        yield f"With under {_FEW_HAPLOTYPES} haplotypes in {few}, the scan misses more sweeps there."


def block_columns(profile: Profile, contig: str, block: Result) -> tuple[dict[str, Any], dict[str, Any]]:
    """A block's part of `sites`, and of `windows`."""
    scores = site_scores(profile.moments, block)
    sites = {
        "contig": contig,
        "position": block["position"],
        "allele": _LETTERS.take(to_arrow(block["bases"][:, 1].view(np.uint8))),
        "derived": to_arrow(block["polarised"], block["polarised"]),
        "frequency": block["frequency"],
        **dict(zip(("ihs", "nsl"), scores.astype(np.float32), strict=True)),
        **dict(zip(("ihs_raw", "nsl_raw"), block["raw"], strict=True)),
    }
    with np.errstate(invalid="ignore"):
        shares = window_sums(block, np.abs(scores) > EXTREME) / window_sums(block, np.isfinite(scores))
    windows = {
        "start": block["window_edges"][:-1],
        "end": block["window_edges"][1:],
        "sites": block["window_sites"],
        "scored_sites": window_sums(block, np.ones(len(block["position"]))).astype(np.int32),
        "score": profile.block_scores(contig, block),
        **dict(zip(("ihs_extreme_share", "nsl_extreme_share"), shares, strict=True)),
        **dict(zip(GARUD, block["garud"], strict=True)),
    }
    filled = block["window_sites"] > 0
    return sites, {"contig": contig, **{name: values[filled] for name, values in windows.items()}}


def candidate_rows(profile: Profile, found: Iterable[tuple[Peak, Result]]) -> list[dict[str, Any]]:
    """One population's, the best first. Two peaks that lead to one site make one row."""
    rows: dict[tuple[str, int], dict[str, Any]] = {}
    for peak, result in sorted(found, key=lambda pair: -pair[0].score):
        rows.setdefault(
            (peak.contig, result["position"]),
            {
                "variant": f"{peak.contig}:{result['position']}:{result['allele']}",
                "contig": peak.contig,
                "rank": len(rows) + 1,
                "score": peak.score,
                "small_genome": profile.is_small,
                **result,
            },
        )
    return list(rows.values())
