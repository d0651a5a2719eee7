"""One population's SNPs in one block, and the two passes over them."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tmrca_dask.analyses.contract import Result
from tmrca_dask.analyses.sweep_scan.model.scores import (
    GapRules,
    Stretch,
    all_pairs,
    garud_h,
    haplotype_scores,
)
from tmrca_dask.core.intervals import Intervals
from tmrca_dask.genotypes.genomes import ABSENT, MISSING, Genomes
from tmrca_dask.genotypes.window_kernels import allele_counts
from tmrca_dask.inputs.maps import MapWindow


class Sites(NamedTuple):
    """SNPs with two alleles in the population. Allele 1 is the derived one, or else the ALT."""

    position: np.ndarray
    alleles: np.ndarray
    """int8[sites, haplotypes]: 0, 1, MISSING or ABSENT."""
    bases: np.ndarray
    """S1[sites, 2]."""
    polarised: np.ndarray
    """Where the ancestral allele is known."""
    places: np.ndarray
    """As in `Stretch`."""

    def select(self, rows: np.ndarray | slice) -> "Sites":
        return Sites(*(column[rows] for column in self))

    def stretch(self, rules: GapRules) -> Stretch:
        return Stretch(self.alleles, self.places, rules.steps(self.places))


@dataclass(frozen=True, eq=False)
class Block:
    """A whole number of windows of a contig."""

    genomes: Genomes
    contig: str
    start: int
    end: int
    map: MapWindow
    callable: Intervals
    morgans_before: float
    callable_before_bp: int
    records: int
    """Roughly how many the genomes have here."""


@dataclass(frozen=True, eq=False)
class Source:
    """A block of one population."""

    block: Block
    samples: np.ndarray
    own_masks: list[Intervals] | None
    """Each sample's callable bases, where they differ."""

    def read(self, start: int = 0, end: int = 2**62) -> Sites:
        """The block's sites, or those of them in a range."""
        block = self.block
        start, end = max(start, block.start), min(end, block.end)
        masked = block.callable.total_bp < block.end - block.start
        within = block.callable.clip(start, end) if masked else None
        window = block.genomes.read(block.contig, start, end, self.samples, within)
        if self.own_masks:
            seen = np.column_stack([mask.contains(window.position) for mask in self.own_masks])
            hidden = ~seen.repeat(2, axis=1) & (window.calls != ABSENT)
            window = replace(window, calls=np.where(hidden, np.int8(MISSING), window.calls))
        rows, position, bases, ancestral, alleles = window.biallelic()
        complete = alleles.min(initial=0) >= 0
        flipped = np.flatnonzero(ancestral == 1)
        alleles[flipped] ^= alleles[flipped] >= 0
        bases[flipped] = bases[flipped, ::-1]
        if not complete:
            alleles[window.calls[rows] == ABSENT] = ABSENT
        morgans = block.morgans_before + block.map.morgans(position)
        callable_bp = block.callable_before_bp + block.callable.bases_up_to(position)
        return Sites(
            position, alleles, bases, ancestral >= 0, np.column_stack([position, morgans, callable_bp])
        )


def edges(sites: Sites, rules: GapRules) -> Result:
    """The block as the blocks before it and after it see it."""
    whole, count = sites.stretch(rules), sites.alleles.shape[1]
    return {
        "from start": list(whole.thinned(all_pairs(count), from_end=False)),
        "from end": list(whole.thinned(all_pairs(count), from_end=True)),
    }


def score_block(
    sites: Sites,
    window_edges: np.ndarray,
    rules: GapRules,
    min_frequency: float,
    before: Iterable[Result] = (),
    after: Iterable[Result] = (),
) -> Result:
    """Raw scores of the common sites, and Garud's H. `before` and `after` are `edges`, nearest first."""
    counts = allele_counts(sites.alleles)
    called = counts.sum(axis=1)
    scored = counts.min(axis=1) / called >= min_frequency
    raw = haplotype_scores(
        sites.stretch(rules),
        scored,
        rules,
        (Stretch(*result["from end"]) for result in before),
        (Stretch(*result["from start"]) for result in after),
    )
    bounds = np.searchsorted(sites.position, window_edges, "right")
    return {
        "position": sites.position[scored],
        "bases": sites.bases[scored],
        "polarised": sites.polarised[scored],
        "frequency": (counts[:, 1] / called)[scored].astype(np.float32),
        "raw": raw.astype(np.float32),
        "window_edges": window_edges,
        "window_sites": np.diff(bounds),
        "garud": garud_h(sites.alleles, bounds),
        "haplotypes": called.max(initial=0),
    }
