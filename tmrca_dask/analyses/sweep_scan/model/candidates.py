"""From a peak to its likeliest sites, and to the one place that stands for it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from tmrca_dask.analyses.contract import Result
from tmrca_dask.analyses.sweep_scan.model import fitted
from tmrca_dask.analyses.sweep_scan.model.detection import Odds
from tmrca_dask.analyses.sweep_scan.model.fine_mapping import FIXED, LISTED, SEARCH_CELLS, UNLISTED, options
from tmrca_dask.analyses.sweep_scan.model.sites import SiteDesign, Sites, allele_counts, plain
from tmrca_dask.analyses.sweep_scan.model.summaries import haplotypes_of

SET_SHARE, LISTED_SHARE, INTERVAL_SHARE = 0.9, 0.99, 0.95
MOST_LISTED, LEAST_LISTED = 200, 1e-4


class Alleles(NamedTuple):
    position: np.ndarray
    base: np.ndarray
    derived: np.ndarray
    """1, 0 or NaN."""
    frequency: np.ndarray
    reference_frequency: np.ndarray


def reach(cell: int, design: SiteDesign) -> tuple[int, int]:
    """The bases that `candidate` looks at."""
    flank_bp = SEARCH_CELLS * design.cell_bp + design.flank_bp
    return cell * design.cell_bp - flank_bp, (cell + 1) * design.cell_bp + flank_bp


def candidate(
    sites: Sites,
    reference: Sites | None,
    fixed_alleles: Callable[[], Alleles],
    cell: int,
    track: Odds,
    design: SiteDesign,
) -> Result:
    """The columns of `candidates` that describe its place and, under `sites`, those of `candidate_sites`."""
    sites = haplotypes_of(sites)
    found = options(sites, reference_frequency(sites, reference), cell, track, design)
    chance = softmax(fitted.network("site")(found.inputs)[:, 0].astype(float))
    listed, shares = np.flatnonzero(found.kind == LISTED), np.bincount(found.kind, chance, 3)
    rows, allele = found.row[listed], found.allele[listed]
    frequency = (sites.alleles[rows] == allele[:, None]).mean(axis=1)
    finished = shares[FIXED] > 0.5 or not len(listed)
    nearby = (
        np.exp(-0.5 * (np.subtract.outer(found.position, found.position) / (0.5 * design.scale_bp)) ** 2)
        @ chance
    )
    unseen = np.flatnonzero(found.kind == FIXED)
    if finished:
        best = unseen[nearby[unseen].argmax()]
    else:
        # Where the selected allele is probably not in the file, a SNP near it serves best.
        best = listed[(chance * (nearby**4 if shares[LISTED] < 0.5 else 1))[listed].argmax()]
    derived = np.where(sites.polarised[rows], allele, np.nan)
    alleles = Alleles(sites.position[rows], sites.bases[rows, allele], derived, frequency, frequency)
    weight, total = chance[listed], shares[LISTED]
    if finished or shares[FIXED] > (1 - LISTED_SHARE) * total:
        fixed = fixed_alleles()
        density = np.interp(fixed.position, found.position[unseen], chance[unseen], 0, 0)
        density *= (1 - np.nan_to_num(fixed.reference_frequency)) ** 2 + 0.01
        total += shares[FIXED] * (finished or density.any())
        density *= shares[FIXED] / (density.sum() or 1)
        # An allele that nearly everyone has is of both kinds.
        both = [np.concatenate(each) for each in zip(alleles, fixed, strict=True)]
        _, first, same = np.unique(both[0], return_index=True, return_inverse=True)
        alleles, weight = (
            Alleles(*(each[first] for each in both)),
            np.bincount(same, np.append(weight, density)),
        )

    order = np.argsort(-weight, kind="stable")
    probability = weight[order] / total
    before = probability.cumsum() - probability
    position = int(found.position[best])
    kept = (before < LISTED_SHARE) & (probability >= LEAST_LISTED) & (np.arange(len(order)) < MOST_LISTED)
    kept |= (alleles.position[order] == position) & (not finished)
    table = {name: values[order[kept]] for name, values in zip(Alleles._fields[:4], alleles, strict=False)}
    table |= {"probability": probability[kept], "in_set": before[kept] < SET_SHARE}

    # An unseen site lies anywhere in its cell.
    half = (found.kind != LISTED) * (design.cell_bp // 2)
    low = _quantile(found.position - half, chance, (1 - INTERVAL_SHARE) / 2)
    high = _quantile(found.position + half, chance, (1 + INTERVAL_SHARE) / 2)
    return {
        "position": position,
        "finished": bool(finished),
        "finished_probability": float(shares[FIXED]),
        "unlisted_probability": float(shares[UNLISTED]),
        "site_probability": None if finished else float(chance[best]),
        "site_low": max(min(low, position), 1),
        "site_high": max(high, position),
        "tract_bp": round(found.tract_bp[best]),
        "sites": table,
    }


def reference_frequency(sites: Sites, reference: Sites | None) -> np.ndarray:
    """Of each site's allele 1, or NaN."""
    frequency = np.full(len(sites.position), np.nan)
    if reference is not None:
        _, rows, theirs = np.intersect1d(sites.position, reference.position, True, return_indices=True)
        counts = allele_counts(plain(reference.alleles))[theirs]
        with np.errstate(invalid="ignore"):
            frequency[rows] = (counts * (reference.bases[theirs] == sites.bases[rows, 1:])).sum(
                axis=1
            ) / counts.sum(axis=1)
    return frequency


def _quantile(position: np.ndarray, chance: np.ndarray, share: float) -> int:
    order = np.argsort(position, kind="stable")
    return int(position[order[np.searchsorted(chance[order].cumsum(), share)]])
