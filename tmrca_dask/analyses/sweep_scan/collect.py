"""Scores and candidates as the columns of their tables."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from tmrca_dask.analyses.contract import Result
from tmrca_dask.analyses.sweep_scan.peaks import Peak, Profile, site_scores, window_sums
from tmrca_dask.analyses.sweep_scan.scores import GARUD
from tmrca_dask.analyses.sweep_scan.tables import EXTREME


def block_columns(profile: Profile, contig: str, block: Result) -> tuple[dict[str, Any], dict[str, Any]]:
    """A block's part of `sites`, and of `windows`."""
    scores = site_scores(profile.moments, block)
    sites = {
        "contig": contig,
        "position": block["position"],
        "allele": pa.array(block["bases"][:, 1], pa.binary()),
        "derived": pa.array(block["polarised"], mask=~block["polarised"]),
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
