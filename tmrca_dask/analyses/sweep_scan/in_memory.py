"""The scan of haplotypes in memory, with no files or cluster."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import ArrayLike

from tmrca_dask.analyses.contract import Result, Table
from tmrca_dask.analyses.sweep_scan.collect import too_little
from tmrca_dask.analyses.sweep_scan.model.blocks import Comparison, Scoring, compare_block, score_block
from tmrca_dask.analyses.sweep_scan.model.candidates import Alleles, candidate, reach
from tmrca_dask.analyses.sweep_scan.model.detection import Search, Surroundings
from tmrca_dask.analyses.sweep_scan.model.fine_mapping import FIXED_FREQUENCY
from tmrca_dask.analyses.sweep_scan.model.sites import (
    MOST_HAPLOTYPES,
    Ruler,
    SiteDesign,
    Sites,
    allele_counts,
    forget_phase,
    scale_of,
    spread,
)
from tmrca_dask.analyses.sweep_scan.model.summaries import summarise
from tmrca_dask.analyses.sweep_scan.model.window_scores import WindowScores
from tmrca_dask.analyses.sweep_scan.params import SweepScanParams
from tmrca_dask.analyses.sweep_scan.population_scan import Columns, PopulationScan, scoring_of, site_columns
from tmrca_dask.analyses.sweep_scan.tables import CANDIDATE_SITES, CANDIDATES
from tmrca_dask.core.blas import one_blas_thread
from tmrca_dask.core.errors import InputError
from tmrca_dask.genotypes.window import MISSING


@dataclass(frozen=True)
class Scan:
    """The tables of `kind: sweep_scan`, without `population`. Alleles are "0" and "1"."""

    candidates: pd.DataFrame
    windows: pd.DataFrame
    sites: pd.DataFrame
    candidate_sites: pd.DataFrame

    def __iter__(self) -> Any:
        """It unpacks as its first three tables."""
        return iter((self.candidates, self.windows, self.sites))


class ContigArrays(NamedTuple):
    """One contig."""

    sites: Sites
    """Those that vary, in every haplotype of the population."""
    searched: Sites
    """Every site, in the haplotypes that are searched and then in those of any reference."""
    own: int
    """How many of these are the population's."""

    def population(self, start: int = 0, end: int = 2**62) -> Sites:
        return _varying(self.searched.between(start, end).of(slice(self.own)))

    def joint(self, start: int = 0, end: int = 2**62) -> Comparison | None:
        count = self.searched.alleles.shape[1]
        return (
            Comparison(_varying(self.searched.between(start, end)), (0, self.own, count))
            if count > self.own
            else None
        )

    def fixed_alleles(self, start: int, end: int) -> Alleles:
        sites = self.searched.between(start, end)
        counts = (allele_counts(sites.of(each).alleles) for each in (slice(self.own), slice(self.own, None)))
        with np.errstate(invalid="ignore"):
            frequency, abroad = (each[:, 1] / each.sum(axis=1) for each in counts)
        found = sites.position, sites.bases[:, 1], np.where(sites.polarised, 1.0, np.nan), frequency, abroad
        return Alleles(*(each[frequency >= FIXED_FREQUENCY] for each in found))


def scan_haplotypes(
    haplotypes: ArrayLike,
    positions: ArrayLike,
    morgans: ArrayLike | None = None,
    *,
    polarised: bool = False,
    phased: bool = True,
    reference: ArrayLike | None = None,
    contig: str = "1",
    seed: int = 1,
    **settings: Any,
) -> Scan:
    """Scan one population on one contig, against that contig alone.

    `haplotypes` is [sites, haplotypes], as in scikit-allel: 0, 1, or negative for a missing call. Set
    `polarised` if 1 is the derived allele. Without `phased`, columns 2i and 2i + 1 are a genome's alleles in
    any order. `reference` is another population's calls at the same sites. `positions` are 1-based, `morgans`
    is the genetic map at each, and `settings` are keys of `kind: sweep_scan`, such as `q_value`. The scan
    draws no random numbers, so `seed` changes nothing.
    """
    params = SweepScanParams.of(**settings)
    arrays = checked(haplotypes, positions, morgans, polarised, phased, reference)
    scoring = scoring_of(params, SiteDesign(scale_of([arrays.population()]), not phased), masked=False)
    block = score_contig(arrays, scoring)
    scan = find_sweeps({contig: (arrays, block)}, scoring, params, morgans is not None)
    if not scan.search.cells:
        raise InputError(too_little(scan, block["haplotypes"]))
    sites, windows = map(_frame, scan.block_columns(contig, block))
    listed = [_frame(site_columns(row)) for row in scan.candidates]
    return Scan(
        pd.DataFrame(scan.candidates, columns=_names(CANDIDATES)),
        windows,
        sites,
        (pd.concat(listed, ignore_index=True) if listed else pd.DataFrame()).reindex(
            columns=_names(CANDIDATE_SITES)
        ),
    )


def checked(
    haplotypes: ArrayLike,
    positions: ArrayLike,
    morgans: ArrayLike | None,
    polarised: bool,
    phased: bool = True,
    reference: ArrayLike | None = None,
) -> ContigArrays:
    position = np.asarray(positions, np.int64)
    distance = 1e-8 * position if morgans is None else np.asarray(morgans, float)
    groups = []
    for name, given in (("haplotypes", haplotypes), ("reference", reference))[: 1 + (reference is not None)]:
        calls = np.asarray(given)
        if calls.ndim != 2 or not calls.size or not position.shape == distance.shape == calls.shape[:1]:
            raise InputError(
                f"`{name}` must be [sites, haplotypes], with a position and any Morgans for each site."
            )
        if calls.dtype.kind not in "biu" or calls.max() > 1:
            raise InputError(f"`{name}` must hold the integers 0 and 1, and negative ones for missing calls.")
        if not phased and calls.shape[1] % 2:
            raise InputError(f"Without phase, `{name}` must have two columns for each genome.")
        groups.append(np.ascontiguousarray(np.maximum(calls, np.int8(MISSING)), np.int8))
        if not phased:
            forget_phase(groups[-1])
    if position[0] < 1 or (np.diff(position) <= 0).any() or not (np.diff(distance) >= 0).all():
        raise InputError("`positions` must be 1-based and strictly rising, and `morgans` must never fall.")
    sites = Sites(
        position,
        groups[0],
        np.tile(np.array([b"0", b"1"]), (len(position), 1)),
        np.full(len(position), polarised),
        np.column_stack([position, distance, position]).astype(float),
    )
    for index, calls in enumerate(groups):
        if calls.shape[1] > MOST_HAPLOTYPES:
            genomes = spread(calls.shape[1] // 2, MOST_HAPLOTYPES // 2)
            groups[index] = calls.take(np.add.outer(2 * genomes, [0, 1]).ravel(), axis=1)
    return ContigArrays(_varying(sites), sites._replace(alleles=np.hstack(groups)), groups[0].shape[1])


def find_sweeps(
    contigs: Mapping[str, tuple[ContigArrays, Result]],
    scoring: Scoring,
    params: SweepScanParams,
    mapped: bool,
) -> PopulationScan:
    """What a job finds in one population, given each contig with its `score_contig`."""
    design, window_scores = scoring.design, WindowScores(scoring.window_bp)
    for step in (window_scores.scale, window_scores.add):
        for name, (_, block) in contigs.items():
            step(name, block)
    with one_blas_thread():
        cells = {name: block["cells"] for name, (_, block) in contigs.items()}
        scan = PopulationScan(scoring, window_scores, Search(Surroundings(cells, design, mapped).tracks()))
        found = []
        for peak, score in scan.chosen(params):
            arrays, around = contigs[peak.contig][0], reach(peak.cell, design)
            joint, track = arrays.joint(*around), scan.search.tracks[peak.contig]
            sources = (
                arrays.population(*around),
                joint.pair[1] if joint else None,
                partial(arrays.fixed_alleles, *around),
            )
            found.append((peak, score, candidate(*sources, peak.cell, track, design)))
    scan.set_candidates(found)
    return scan


def score_contig(arrays: ContigArrays, scoring: Scoring) -> Result:
    first, last = arrays.searched.position[[0, -1]].tolist()
    step, design, joint = scoring.window_bp, scoring.design, arrays.joint()
    block = score_block(
        [lambda: arrays.sites], np.arange((first - 1) // step * step, last + step, step), scoring
    )
    if joint:
        block |= compare_block(joint, block, scoring)
    cells = design.cells((first - 1) // design.cell_bp * design.cell_bp, last)
    summary = summarise(
        arrays.population(), Ruler(arrays.searched.places), cells, design, joint.pair if joint else None
    )
    return block | {"cells": (cells.start, summary)}


def _varying(sites: Sites) -> Sites:
    counts = allele_counts(sites.alleles)
    varies = (counts[:, 0] > 0) & (counts[:, 1] > 0)
    return sites if varies.all() else sites.select(varies)


def _names(table: Table) -> list[str]:
    return [column.name for column in table.columns if column.name != "population"]


def _frame(columns: Columns) -> pd.DataFrame:
    return pd.DataFrame(
        {name: each.to_pandas() if isinstance(each, pa.Array) else each for name, each in columns.items()}
    )
