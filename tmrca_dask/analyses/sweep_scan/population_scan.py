"""One population's scan, as it grows from stage to stage, and as rows of the tables."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from tmrca_dask.analyses.contract import Result
from tmrca_dask.analyses.sweep_scan.model.blocks import Scoring
from tmrca_dask.analyses.sweep_scan.model.detection import Peak, Search
from tmrca_dask.analyses.sweep_scan.model.scores import GARUD, GapRules
from tmrca_dask.analyses.sweep_scan.model.sites import SiteDesign
from tmrca_dask.analyses.sweep_scan.model.window_scores import WindowScores, site_scores, window_sums
from tmrca_dask.analyses.sweep_scan.params import SweepScanParams
from tmrca_dask.analyses.sweep_scan.tables import CROSS, EXTREME

Columns = dict[str, Any]
_LEAST_MAX_GAP_BP = 200_000
"""scikit-allel's and selscan's default, which is two windows of human sequence."""
_LETTERS = np.array([chr(code) for code in range(128)], object)


def scoring_of(params: SweepScanParams, design: SiteDesign, masked: bool) -> Scoring:
    max_gap_bp = max(_LEAST_MAX_GAP_BP, 2 * design.scale_bp)
    rules = GapRules(
        params.max_gap_bp or max_gap_bp, None if masked else params.gap_scale_bp or max_gap_bp // 10
    )
    return Scoring(design, params.window_bp or design.scale_bp, params.min_frequency, rules)


@dataclass
class PopulationScan:
    scoring: Scoring
    window_scores: WindowScores
    search: Search
    candidates: list[Columns] = field(default_factory=list)
    """Rows of `candidates`, each with the columns of its `candidate_sites` under `sites`."""

    def chosen(self, params: SweepScanParams) -> Iterator[tuple[Peak, float]]:
        """The peaks that make candidates, each with its `score`."""
        cell_bp = self.scoring.design.cell_bp
        if params.q_value is None:
            for contig, middle, score in self.window_scores.peaks(params.min_score or 0):
                if peak := self.search.peak_near(contig, middle // cell_bp):
                    yield peak, score
            return
        for peak in self.search.peaks:
            if peak.q_value <= params.q_value:
                score = self.window_scores.score_near(peak.contig, peak.cell * cell_bp + cell_bp // 2)
                if params.min_score is None or score >= params.min_score:
                    yield peak, score

    def set_candidates(self, found: list[tuple[Peak, float, Result]]) -> None:
        """The best first. Two peaks that lead to one place make one row."""
        rows: dict[tuple[str, int], Columns] = {}
        for peak, score, result in sorted(found, key=lambda each: -each[0].log_odds):
            sites: Columns = {name: np.array(values) for name, values in result["sites"].items()}
            sites["allele"] = _LETTERS[sites.pop("base").view(np.uint8)]
            names = [
                f"{peak.contig}:{at}:{base}"
                for at, base in zip(sites["position"], sites["allele"], strict=True)
            ]
            row: Columns = {"variant": f"{peak.contig}:{result['position']}", "frequency": 1.0}
            if not result["finished"]:
                own = int(np.flatnonzero(sites["position"] == result["position"])[0])
                row = {name: sites[name][own] for name in ("allele", "derived", "frequency")}
                row |= {
                    "variant": names[own],
                    "derived": None if np.isnan(row["derived"]) else bool(row["derived"]),
                }
            sites |= {"variant": names, "rank": np.arange(1, len(names) + 1)}
            row |= result | {
                "contig": peak.contig,
                "rank": len(rows) + 1,
                "q_value": peak.q_value,
                "log_odds": peak.log_odds,
                "score": score,
                "set_size": int(sites["in_set"].sum()),
                "small_genome": self.window_scores.is_small,
                "sites": sites,
            }
            rows.setdefault((peak.contig, result["position"]), row)
        self.candidates = list(rows.values())

    def block_columns(self, contig: str, block: Result) -> tuple[Columns, Columns]:
        """A block's part of `sites` and of `windows`. Its candidates take their statistics from these."""
        scores, window_edges = site_scores(self.window_scores.moments, block), block["window_edges"]
        sites = {
            "position": block["position"],
            "allele": pa.array(_LETTERS, pa.string()).take(block["bases"][:, 1].view(np.uint8)),
            "derived": pa.array(block["polarised"], mask=~block["polarised"]),
            "frequency": block["frequency"],
            **dict(zip(("ihs", "nsl"), scores.astype(np.float32), strict=True)),
            **dict(zip(("ihs_raw", "nsl_raw"), block["raw"], strict=True)),
        }
        with np.errstate(invalid="ignore"):
            shares = window_sums(block, np.abs(scores) > EXTREME) / window_sums(block, np.isfinite(scores))
        windows = {
            "start": window_edges[:-1],
            "end": window_edges[1:],
            "sites": block["window_sites"],
            "scored_sites": window_sums(block, np.ones(len(block["position"]))).astype(np.int32),
            "log_odds": self.search.highest(contig, window_edges, self.scoring.design.cell_bp),
            "score": self.window_scores.block_scores(contig, block),
            **dict(zip(("ihs_extreme_share", "nsl_extreme_share"), shares, strict=True)),
            **dict(zip(GARUD, block["garud"], strict=True)),
        }
        if "cross_raw" in block:
            with np.errstate(invalid="ignore"):
                means = block["cross_sums"][1] / block["cross_sums"][0]
            for columns, raw in ((sites, block["cross_raw"]), (windows, means)):
                columns |= dict(zip(CROSS[:2], self.window_scores.cross_standardised(raw), strict=True))
            sites |= dict(zip(("xpehh_raw", "xpnsl_raw"), block["cross_raw"], strict=True))
            windows |= {"fst": block["fst"], "pbs": block["pbs"]}
        for row in self.candidates:
            if row["contig"] == contig:
                _describe(row, block, sites, windows)
        filled = (block["window_sites"] > 0) | np.isfinite(windows["log_odds"])
        return sites | {"contig": contig}, {name: each[filled] for name, each in windows.items()} | {
            "contig": contig
        }


def _describe(row: Columns, block: Result, sites: Columns, windows: Columns) -> None:
    """The block has the frequencies in every sample, of which a large population's search saw some."""
    own, position = row["sites"], block["position"]
    for index in np.flatnonzero(
        (own["position"] > windows["start"][0]) & (own["position"] <= windows["end"][-1])
    ):
        site = np.searchsorted(position, own["position"][index])
        if site < len(position) and position[site] == own["position"][index]:
            sign = 1 if block["bases"][site, 1].decode() == own["allele"][index] else -1
            own["frequency"][index] = block["frequency"][site] if sign > 0 else 1 - block["frequency"][site]
            if own["variant"][index] == row["variant"]:
                row |= {name: sign * sites[name][site] for name in ("ihs", "nsl")}
                row["frequency"] = own["frequency"][index]
    if windows["start"][0] < row["position"] <= windows["end"][-1]:
        window = np.searchsorted(windows["start"], row["position"]) - 1
        row |= {name: windows[name][window] for name in (*GARUD, *CROSS) if name in windows}


def site_columns(row: Columns) -> Columns:
    """A candidate's part of `candidate_sites`."""
    derived = row["sites"]["derived"]
    named = {"candidate": row["variant"], "contig": row["contig"]}
    return named | row["sites"] | {"derived": pa.array(derived == 1, mask=np.isnan(derived))}
