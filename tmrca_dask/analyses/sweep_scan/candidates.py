"""From a peak to one variant and allele."""

from collections.abc import Sequence

import numpy as np

from tmrca_dask.analyses.contract import Result
from tmrca_dask.analyses.sweep_scan.blocks import Sites
from tmrca_dask.analyses.sweep_scan.choose import Neighbourhood, choose_site
from tmrca_dask.analyses.sweep_scan.peaks import Peak, site_scores
from tmrca_dask.analyses.sweep_scan.scores import GARUD

READ_WINDOWS = 15
SEARCH_WINDOWS = 4
SEED_WINDOWS = 2
MOST_HAPLOTYPES = 1_000
CREDIBLE_SHARE = 0.95


def surroundings(peak: Peak, windows: int = READ_WINDOWS) -> tuple[int, int]:
    flank = windows * (peak.end - peak.start)
    return max(peak.start - flank, 0), peak.end + flank


def scored_sites(sites: Sites, block: Result) -> Sites:
    return sites.select(np.isin(sites.position, block["position"]))


def candidate(
    peak: Peak,
    parts: Sequence[Sites],
    blocks: Sequence[Result],
    moments: np.ndarray,
    random: np.random.Generator,
) -> Result:
    """The columns of `candidates`, from the `scored_sites` of the peak's `surroundings` and their blocks."""
    sites = Sites(*map(np.concatenate, zip(*parts, strict=True)))
    position = sites.position
    rows = np.searchsorted(np.concatenate([block["position"] for block in blocks]), position)
    scores = np.concatenate([site_scores(moments, block) for block in blocks], axis=1)[:, rows]
    frequency = np.concatenate([block["frequency"] for block in blocks])[rows]

    def near(windows: int) -> np.ndarray:
        start, end = surroundings(peak, windows)
        return np.asarray((position > start) & (position <= end))

    strength = np.nansum(scores, axis=0) / np.maximum(np.isfinite(scores).sum(axis=0), 1)
    seed = int(np.where(near(SEED_WINDOWS), np.abs(strength), -1).argmax())
    columns = np.flatnonzero(sites.alleles.max(axis=0) >= 0)
    if len(columns) > MOST_HAPLOTYPES:
        columns = np.sort(random.choice(columns, MOST_HAPLOTYPES, replace=False))
    region = Neighbourhood(
        sites.alleles.take(columns, axis=1),
        sites.places[:, 1].copy(),
        sites.polarised,
        near(SEARCH_WINDOWS),
        4e4,
    )
    choice = choose_site(region, seed, int(strength[seed] > 0), random)

    row, allele = choice.row, choice.allele
    tail = (1 - CREDIBLE_SHARE) / 2
    low, high = np.searchsorted(choice.probabilities.cumsum(), [tail, 1 - tail])
    ihs, nsl = scores[:, row] * (1 if allele else -1)
    starts = np.concatenate([block["window_edges"][:-1] for block in blocks])
    garud = np.concatenate([block["garud"] for block in blocks], axis=1)
    return {
        "position": int(position[row]),
        "allele": sites.bases[row, allele].decode(),
        "derived": bool(allele) if sites.polarised[row] else None,
        "frequency": float(frequency[row] if allele else 1 - frequency[row]),
        "ihs": float(ihs),
        "nsl": float(nsl),
        **dict(zip(GARUD, garud[:, np.searchsorted(starts, position[row]) - 1].tolist(), strict=True)),
        "site_probability": float(choice.probabilities[row]),
        "site_low": int(position[min(low, row)]),
        "site_high": int(position[max(high, row)]),
        "log_likelihood_ratio": choice.log_ratio,
    }
