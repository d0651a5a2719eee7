"""From a peak to one variant and allele."""

from collections.abc import Sequence

import numpy as np

from tmrca_dask.analyses.contract import Result
from tmrca_dask.analyses.sweep_scan.blocks import Sites
from tmrca_dask.analyses.sweep_scan.model.choose import Neighbourhood, choose_site
from tmrca_dask.analyses.sweep_scan.model.peaks import Peak, site_scores
from tmrca_dask.analyses.sweep_scan.model.scores import GARUD

READ_WINDOWS = 15
SEARCH_WINDOWS = 6
GUESS_WINDOWS = 2
SAMPLED_HAPLOTYPES = 1_000
CREDIBLE_SHARE = 0.95


def reach(peak: Peak, windows: int = READ_WINDOWS) -> tuple[int, int]:
    flank = windows * (peak.end - peak.start)
    return max(peak.start - flank, 0), peak.end + flank


def scored_sites(sites: Sites, block: Result) -> Sites:
    return sites.select(np.isin(sites.position, block["position"]))


class Surroundings:
    """The scored sites round a peak."""

    def __init__(self, peak: Peak, parts: Sequence[Sites], blocks: Sequence[Result]) -> None:
        """`parts` are the `scored_sites` of each of `blocks`, within `reach` of the peak."""
        self.peak, self.blocks = peak, blocks
        self.sites = Sites(*map(np.concatenate, zip(*parts, strict=True)))
        self._rows = np.searchsorted(self.joined("position"), self.sites.position)

    def joined(self, name: str) -> np.ndarray:
        return np.concatenate([block[name] for block in self.blocks], axis=-1)

    def scores(self, moments: np.ndarray) -> np.ndarray:
        return np.concatenate([site_scores(moments, block) for block in self.blocks], axis=1)[:, self._rows]

    def frequency(self, row: int) -> float:
        return float(self.joined("frequency")[self._rows[row]])

    def first_guess(self, peak_moments: np.ndarray) -> tuple[int, int]:
        """The row and allele with the most extreme scores."""
        rows = self._near(GUESS_WINDOWS)
        scores = self.scores(peak_moments)[:, rows]
        strength = np.nansum(scores, axis=0) / np.maximum(np.isfinite(scores).sum(axis=0), 1)
        best = np.abs(strength).argmax()
        return int(rows[best]), int(strength[best] > 0)

    def neighbourhood(self, guess: tuple[int, int], random: np.random.Generator) -> Neighbourhood:
        sites = self.sites
        columns = np.flatnonzero(sites.alleles.max(axis=0) >= 0)
        if len(columns) > SAMPLED_HAPLOTYPES:
            # Evenly through the alleles at the guess, so that its carriers cannot all be lost.
            columns = random.permutation(columns)
            columns = columns[np.argsort(sites.alleles[guess[0], columns] != guess[1], kind="stable")]
            columns = columns[np.arange(SAMPLED_HAPLOTYPES) * len(columns) // SAMPLED_HAPLOTYPES]
        return Neighbourhood(
            sites.alleles.take(columns, axis=1),
            sites.position,
            sites.places[:, 1],
            sites.polarised,
            self._near(SEARCH_WINDOWS),
            self.peak.end - self.peak.start,
        )

    def _near(self, windows: int) -> np.ndarray:
        return np.arange(*np.searchsorted(self.sites.position, reach(self.peak, windows), "right"))


def candidate(
    around: Surroundings, moments: np.ndarray, peak_moments: np.ndarray, random: np.random.Generator
) -> Result:
    """Those columns of `candidates` that describe the chosen site."""
    guess = around.first_guess(peak_moments)
    choice = choose_site(around.neighbourhood(guess, random), *guess)
    sites, position, blocks = around.sites, around.sites.position, around.blocks
    row, allele = choice.row, choice.allele
    tail = (1 - CREDIBLE_SHARE) / 2
    low, high = np.searchsorted(choice.probabilities.cumsum(), [tail, 1 - tail])
    ihs, nsl = around.scores(moments)[:, row] * (1 if allele else -1)
    starts = np.concatenate([block["window_edges"][:-1] for block in blocks])
    garud = around.joined("garud")
    return {
        "position": int(position[row]),
        "allele": sites.bases[row, allele].decode(),
        "derived": bool(allele) if sites.polarised[row] else None,
        "frequency": around.frequency(row) if allele else 1 - around.frequency(row),
        "ihs": float(ihs),
        "nsl": float(nsl),
        **dict(zip(GARUD, garud[:, np.searchsorted(starts, position[row]) - 1].tolist(), strict=True)),
        "site_probability": float(choice.probabilities[row]),
        "site_low": int(position[min(low, row)]),
        "site_high": int(position[max(high, row)]),
        "tract_bp": round(choice.tract_bp),
    }
