"""The scan of haplotypes in memory, with no files or cluster."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike

from tmrca_dask.analyses.contract import Result
from tmrca_dask.analyses.sweep_scan.blocks import Sites, score_block
from tmrca_dask.analyses.sweep_scan.candidates import Surroundings, candidate, reach, scored_sites
from tmrca_dask.analyses.sweep_scan.collect import block_columns, candidate_rows
from tmrca_dask.analyses.sweep_scan.model.kernels import MOST_HAPLOTYPES
from tmrca_dask.analyses.sweep_scan.model.peaks import Peak, Profile
from tmrca_dask.analyses.sweep_scan.model.scores import GapRules
from tmrca_dask.analyses.sweep_scan.model.standardise import POOLED_SITES
from tmrca_dask.analyses.sweep_scan.params import SweepScanParams
from tmrca_dask.analyses.sweep_scan.tables import CANDIDATES
from tmrca_dask.core.errors import InputError
from tmrca_dask.genotypes.window import MISSING
from tmrca_dask.genotypes.window_kernels import allele_counts

if TYPE_CHECKING:
    import pandas as pd


class Scan(NamedTuple):
    """The tables of `kind: sweep_scan`, without `population`. Alleles are "0" and "1"."""

    candidates: "pd.DataFrame"
    windows: "pd.DataFrame"
    sites: "pd.DataFrame"


class ScoredContig(NamedTuple):
    sites: Sites
    """Only those with scores."""
    block: Result

    def surroundings(self, peak: Peak) -> Surroundings:
        rows = slice(*np.searchsorted(self.sites.position, reach(peak), "right"))
        return Surroundings(peak, [self.sites.select(rows)], [self.block])


def scan_haplotypes(
    haplotypes: ArrayLike,
    positions: ArrayLike,
    morgans: ArrayLike | None = None,
    *,
    polarised: bool = False,
    contig: str = "1",
    seed: int = 1,
    **settings: Any,
) -> Scan:
    """Scan one population on one contig, and standardise on that contig alone.

    `haplotypes` is [sites, haplotypes], as in scikit-allel: 0, 1, or negative for a missing call. Set
    `polarised` if 1 is the derived allele. `positions` are 1-based, `morgans` is the genetic map at each,
    and `settings` are keys of `kind: sweep_scan`, such as `window_bp`.
    """
    params = SweepScanParams.of(**settings)
    scored = score_contig(haplotypes, positions, morgans, polarised, params)
    profile = profile_of({contig: scored}, params)
    if not profile.has_scale:
        raise InputError(f"Too few common SNPs to standardise on: that takes {POOLED_SITES} at the least.")
    rows = find_candidates({contig: scored}, profile, profile.peaks(params.min_score), seed)
    names = [column.name for column in CANDIDATES.columns if column.name != "population"]
    sites, windows = block_columns(profile, contig, scored.block)
    return Scan(*map(_frame, ({name: [row[name] for row in rows] for name in names}, windows, sites)))


def score_contig(
    haplotypes: ArrayLike,
    positions: ArrayLike,
    morgans: ArrayLike | None,
    polarised: bool,
    params: SweepScanParams,
) -> ScoredContig:
    calls, position = np.asarray(haplotypes), np.asarray(positions, np.int64)
    distance = position if morgans is None else np.asarray(morgans, float)
    if (
        calls.ndim != 2
        or not calls.size
        or position.shape != calls.shape[:1]
        or distance.shape != position.shape
    ):
        raise InputError(
            "`haplotypes` must be [sites, haplotypes], with a position and any Morgans for each site."
        )
    if calls.shape[1] > MOST_HAPLOTYPES:
        raise InputError(f"`haplotypes` has over {MOST_HAPLOTYPES:,} columns. Sites go down its rows.")
    if calls.dtype.kind not in "biu" or calls.max() > 1:
        raise InputError("`haplotypes` must hold the integers 0 and 1, and negative ones for missing calls.")
    if position[0] < 1 or (np.diff(position) <= 0).any() or not (np.diff(distance) >= 0).all():
        raise InputError("`positions` must be 1-based and strictly rising, and `morgans` must never fall.")
    alleles = np.ascontiguousarray(np.maximum(calls, np.int8(MISSING)), np.int8)
    sites = Sites(
        position,
        alleles,
        np.tile(np.array([b"0", b"1"]), (len(position), 1)),
        np.full(len(position), polarised),
        np.column_stack([position, distance, position]).astype(float),
    ).select(allele_counts(alleles).min(axis=1) > 0)
    step = params.window_bp
    edges = np.arange((position[0] - 1) // step * step, position[-1] + step, step)
    block = score_block(sites, edges, GapRules(params.max_gap_bp, params.gap_scale_bp), params.min_frequency)
    return ScoredContig(scored_sites(sites, block), block)


def profile_of(contigs: Mapping[str, ScoredContig], params: SweepScanParams) -> Profile:
    profile = Profile(params.window_bp)
    for name, scored in contigs.items():
        profile.scale(name, scored.block)
    for name, scored in contigs.items():
        profile.add(name, scored.block)
    return profile


def find_candidates(
    contigs: Mapping[str, ScoredContig], profile: Profile, peaks: Iterable[Peak], seed: int
) -> list[dict[str, Any]]:
    random = np.random.default_rng(seed)
    scales = profile.moments, profile.peak_moments
    found = [(peak, candidate(contigs[peak.contig].surroundings(peak), *scales, random)) for peak in peaks]
    return candidate_rows(profile, found)


def _frame(columns: Mapping[str, Any]) -> "pd.DataFrame":
    import pandas as pd

    return pd.DataFrame(
        {
            name: values.to_pandas() if isinstance(values, pa.Array) else values
            for name, values in columns.items()
        }
    )
