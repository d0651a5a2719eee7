"""The two passes over one population's SNPs in one block of a contig."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tmrca_dask.analyses.contract import Result
from tmrca_dask.analyses.sweep_scan.model.scores import (
    GapRules,
    GarudH,
    Matches,
    arriving,
    cross_scores,
    log_ratio,
)
from tmrca_dask.analyses.sweep_scan.model.sites import (
    UNPHASED,
    SiteDesign,
    Sites,
    allele_counts,
    genotypes,
    is_common,
    plain,
)
from tmrca_dask.genotypes.window import MISSING

Pieces = Sequence[Callable[[], Sites]]
"""A block in order, as readers of parts that each fit in memory."""


@dataclass(frozen=True)
class Scoring:
    """The job's keys for one population, with the defaults that its data sets."""

    design: SiteDesign
    window_bp: int
    min_frequency: float
    rules: GapRules

    def compared(self, sites: Sites) -> np.ndarray:
        """What the statistics compare: haplotypes, or without phase, genotypes."""
        if self.design.unphased:
            return genotypes(sites.alleles)
        if sites.alleles.max(initial=0) < UNPHASED:
            return sites.alleles
        return np.where(sites.alleles == UNPHASED, np.int8(MISSING), sites.alleles)


class Comparison(NamedTuple):
    """A population and then each of its references, at the SNPs of them all together."""

    sites: Sites
    bounds: Sequence[int]
    """Of their columns."""

    @property
    def pair(self) -> tuple[Sites, Sites]:
        """The population, and its references as one."""
        return self.sites.of(slice(self.bounds[1])), self.sites.of(slice(self.bounds[1], None))


def edges(pieces: Pieces, scoring: Scoring) -> Result:
    """The block as those after it and those before it see it."""
    result = {}
    for name, way in (("rightwards", 1), ("leftwards", -1)):
        matches = None
        for read in pieces[::way]:
            calls = scoring.compared(sites := read())
            matches = matches or Matches.blank(calls.shape[1])
            matches = matches.walk(
                calls[::way], sites.places[::way], np.zeros(len(calls), bool), scoring.rules
            )[0]
        result[name] = list(matches or ())
    return result


def score_block(
    pieces: Pieces,
    window_edges: np.ndarray,
    scoring: Scoring,
    before: Iterable[Result] = (),
    after: Iterable[Result] = (),
) -> Result:
    """Raw iHS and nSL of the common sites, and Garud's H. `before` and `after` are `edges`, nearest first."""
    columns, scored, lengths, haplotypes, rules = [], [], [], 0, scoring.rules
    for index, read in enumerate(pieces):
        calls, counts = scoring.compared(sites := read()), allele_counts(plain(sites.alleles))
        if not index:
            matches = arriving((Matches(*each["rightwards"]) for each in before), calls.shape[1], rules)
            garud = GarudH(window_edges, calls.shape[1])
        called = counts[:, 0] + counts[:, 1]
        scored.append(rows := np.minimum(counts[:, 0], counts[:, 1]) / called >= scoring.min_frequency)
        frequency = (counts[:, 1] / called).astype(np.float32)
        columns.append([each[rows] for each in (sites.position, sites.bases, sites.polarised, frequency)])
        haplotypes = max(haplotypes, called.max(initial=0))
        garud.add(calls, sites.position)
        matches, found = matches.walk(calls, sites.places, rows, rules)
        lengths.append(found)
    matches = arriving((Matches(*each["leftwards"]) for each in after), calls.shape[1], rules)
    for index in reversed(range(len(pieces))):
        if index < len(pieces) - 1:
            calls = scoring.compared(sites := pieces[index]())
        matches, found = matches.walk(calls[::-1], sites.places[::-1], scored[index][::-1], rules)
        lengths[index] += found[..., ::-1]
    total = np.concatenate(lengths, axis=-1)
    names = "position", "bases", "polarised", "frequency"
    return {
        **dict(zip(names, map(np.concatenate, zip(*columns, strict=True)), strict=True)),
        "raw": log_ratio(total[:, 1], total[:, 0]).astype(np.float32),
        "window_edges": window_edges,
        "window_sites": garud.sites,
        "garud": garud.values,
        "haplotypes": haplotypes,
    }


def compare_block(joint: Comparison, block: Result, scoring: Scoring) -> Result:
    """Raw XP-EHH and XP-nSL at the block's scored sites, their sums by window, and each window's Fst and PBS.

    `joint` reaches a flank beyond the block, and haplotypes are followed no further.
    """
    import allel

    position, window_edges = joint.sites.position, block["window_edges"]
    inside = (position > window_edges[0]) & (position <= window_edges[-1])
    scored = inside & (
        is_common(allele_counts(plain(joint.sites.alleles))) | np.isin(position, block["position"])
    )
    own, reference = (each._replace(alleles=scoring.compared(each)) for each in joint.pair)
    raw = cross_scores(own, reference, scored, scoring.rules)
    at_sites = np.full((2, len(block["position"])), np.nan, np.float32)
    at_sites[:, np.isin(block["position"], position[scored])] = raw[
        :, np.isin(position[scored], block["position"])
    ]

    def sums(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return sums_by_window(position[rows], window_edges, values)

    def fst(first: slice, second: slice) -> np.ndarray:
        counts = (allele_counts(plain(joint.sites.alleles[inside, each])) for each in (first, second))
        with np.errstate(divide="ignore", invalid="ignore"):
            terms = np.array(allel.hudson_fst(*counts)) if inside.any() else np.empty((2, 0))
            return np.asarray(np.divide(*sums(np.where(np.isfinite(terms[0]), terms, 0), inside)))

    groups = [slice(*joint.bounds[index : index + 2]) for index in range(len(joint.bounds) - 1)]
    pbs = np.full(len(window_edges) - 1, np.nan)
    if len(groups) > 2:
        pairs = (groups[0], groups[1]), (groups[0], groups[2]), (groups[1], groups[2])
        pbs = np.array([0.5, 0.5, -0.5]) @ -np.log1p(-np.clip([fst(*pair) for pair in pairs], 0, 0.99999))
    return {
        "cross_raw": at_sites,
        "cross_sums": sums(np.array([np.isfinite(raw), raw, raw**2]), scored),
        "fst": fst(groups[0], slice(joint.bounds[1], None)),
        "pbs": pbs,
    }


def sums_by_window(position: np.ndarray, window_edges: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Of values[..., sites]. NaN counts as zero."""
    totals = np.insert(np.nancumsum(values, axis=-1, dtype=float), 0, 0, axis=-1)
    return np.diff(totals[..., np.searchsorted(position, window_edges, "right")], axis=-1)
