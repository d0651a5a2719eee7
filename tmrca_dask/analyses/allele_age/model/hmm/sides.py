"""From the haplotypes round a site to the two flanks that the kernels take."""

from dataclasses import dataclass, replace

import numpy as np

from tmrca_dask.analyses.allele_age.model.hmm.background import (
    background_gains,
    fill_missing,
    miscopy_probability,
)
from tmrca_dask.analyses.allele_age.model.hmm.tracts import NO_HINT, StarFlank
from tmrca_dask.core.jit import kernel

# A tract can break anywhere, however flat the map.
LEAST_GAP_MORGANS = 1e-14


@dataclass(frozen=True)
class Region:
    """The SNPs round a selected site, in order along the contig, without that site itself."""

    calls: np.ndarray
    """int8[sites, haplotypes], C-contiguous: allele codes from 0, negative for no call."""
    offset_bp: np.ndarray
    """Position less the selected site's."""
    morgans: np.ndarray
    """Genetic distance from the selected site, negative on its left."""
    callable_bp: np.ndarray
    """Callable bases between there and the selected site, negative on its left."""
    allows_for_missing: bool = False
    """Whether `callable_bp` already leaves out what the carriers' missing calls hide."""
    bases: np.ndarray | None = None
    """S1[sites, 4]: the base of each allele code, where it is known."""

    @property
    def morgans_per_bp(self) -> float:
        span_bp = max(self.offset_bp[-1], 0) - min(self.offset_bp[0], 0)
        return float((max(self.morgans[-1], 0) - min(self.morgans[0], 0)) / max(span_bp, 1))

    def at(self, rows: np.ndarray | slice) -> "Region":
        offset_bp, morgans, callable_bp = (
            each[rows] for each in (self.offset_bp, self.morgans, self.callable_bp)
        )
        bases = None if self.bases is None else self.bases[rows]
        return Region(self.calls[rows], offset_bp, morgans, callable_bp, self.allows_for_missing, bases)

    def take(self, columns: np.ndarray) -> "Region":
        return replace(self, calls=self.calls.take(columns, axis=1))

    def outwards(self, side: int) -> np.ndarray:
        """The rows on the left (0) or right (1), nearest first."""
        middle = int(np.searchsorted(self.offset_bp, 0))
        return np.arange(middle, len(self.offset_bp)) if side else np.arange(middle - 1, -1, -1)


@dataclass(frozen=True)
class Side:
    """The sites on one side at which a replicate's own haplotypes have two alleles, nearest first."""

    rows: np.ndarray
    """Their rows in the region."""
    codes: np.ndarray
    """int8[sites, 2]: the region's codes for alleles 0 and 1."""
    carriers: np.ndarray
    """int8[sites, carriers]: 0, 1 or -1."""
    panel: np.ndarray
    """int8[sites, panel]"""
    morgans: np.ndarray
    """Distance from the selected site."""
    callable_bp: np.ndarray
    """Bases out to each site at which a carrier's mutation would have been seen."""

    def take(self, sites: np.ndarray | slice) -> "Side":
        return Side(*(values[sites] for values in vars(self).values()))


def select_side(region: Region, side: int, carriers: np.ndarray, panel: np.ndarray) -> Side:
    rows, codes, carrier_calls, panel_calls, call_rate = _select(
        region.calls, region.outwards(side), carriers, panel
    )
    # A missing call hides a mutation, as a masked base does.
    seen_bp = np.cumsum(
        _gaps(np.abs(region.callable_bp[rows])) * (1 if region.allows_for_missing else call_rate)
    )
    return Side(rows, codes, carrier_calls, panel_calls, np.abs(region.morgans[rows]), seen_bp)


def published_flank(side: Side, mutation_rate: float, effective_size: float) -> StarFlank:
    """The flank under the model of Smith et al."""
    sites, size = side.panel.shape
    gaps = np.maximum(_gaps(side.morgans), LEAST_GAP_MORGANS)
    stay = np.exp(-4 * effective_size / size * np.concatenate([gaps[1:], [0.0]]))
    panel = fill_missing(side.panel) if side.panel.min(initial=0) < 0 else side.panel
    return StarFlank(
        alleles=side.carriers,
        gain=background_gains(side.carriers, panel, stay, miscopy_probability(size)),
        morgans=np.concatenate([[0.0], np.cumsum(gaps)]),
        mutability=np.concatenate([[0.0], mutation_rate * side.callable_bp]),
        error=np.zeros(sites),
        log_prior=np.full((sites, 2), np.log(0.5)),
        mutation_rate=float(mutation_rate),
        hint=np.full(sites, NO_HINT, np.int8),
    )


def _gaps(distance: np.ndarray) -> np.ndarray:
    gaps = distance.astype(float)
    gaps[1:] -= distance[:-1]
    return gaps


@kernel
def _select(
    calls: np.ndarray, rows: np.ndarray, carriers: np.ndarray, panel: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    # No call is the greatest as an unsigned byte and the least as a signed one. `outside` makes columns so.
    outside = np.full(calls.shape[1], -128, np.int8)
    for columns in (carriers, panel):
        for column in columns:
            outside[column] = 0
    kept = np.empty(len(rows), np.int64)
    codes = np.empty((len(rows), 2), np.int8)
    carrier_calls = np.empty((len(rows), len(carriers)), np.int8)
    panel_calls = np.empty((len(rows), len(panel)), np.int8)
    call_rate = np.empty(len(rows))
    site = 0
    for row in rows:
        low, high = np.uint8(127), np.int8(-1)
        for column in range(len(outside)):
            code = np.int8(calls[row, column] | outside[column])
            low, high = min(low, np.uint8(code)), max(high, code)
        if high <= low:
            continue
        between = np.int8(0)
        if high - low > 1:
            for column in range(len(outside)):
                code = np.int8(calls[row, column] | outside[column])
                between = max(between, np.int8((code > np.int8(low)) & (code < high)))
        if between:
            continue
        call_rate[site] = _gather(calls, row, carriers, high, carrier_calls, site) / len(carriers)
        _gather(calls, row, panel, high, panel_calls, site)
        kept[site], codes[site, 0], codes[site, 1] = row, low, high
        site += 1
    return kept[:site], codes[:site], carrier_calls[:site], panel_calls[:site], call_rate[:site]


@kernel(inline=True)
def _gather(
    calls: np.ndarray, row: int, columns: np.ndarray, high: np.int8, out: np.ndarray, site: int
) -> np.int32:
    for i in range(len(columns)):
        out[site, i] = calls[row, np.uint64(columns[i])]
    called = np.int32(0)
    for i in range(len(columns)):
        called = np.int32(called + (out[site, i] >= 0))
        out[site, i] = -1 if out[site, i] < 0 else out[site, i] == high
    return called
