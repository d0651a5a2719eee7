"""What workers run, one function for each stage."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tmrca_dask.analyses.contract import Outcome, Result
from tmrca_dask.analyses.sweep_scan.model.blocks import Scoring, compare_block, edges, score_block
from tmrca_dask.analyses.sweep_scan.model.candidates import candidate
from tmrca_dask.analyses.sweep_scan.model.detection import Odds, Surroundings
from tmrca_dask.analyses.sweep_scan.model.sites import SiteDesign, scale_of
from tmrca_dask.analyses.sweep_scan.model.summaries import Cells, joined, summarise
from tmrca_dask.analyses.sweep_scan.snp_reader import SnpReader


@dataclass(frozen=True)
class EdgesTask:
    source: SnpReader
    scoring: Scoring


@dataclass(frozen=True)
class ScoresTask:
    source: SnpReader | None
    """The block of every sample. None if `flanked` has them all."""
    flanked: SnpReader
    """The block and its flanks, of those samples in which sweeps are sought."""
    joint: SnpReader | None
    """The same, with the references."""
    start: int
    end: int
    cells: range
    scoring: Scoring
    edges: Sequence[Outcome]
    """Of each block of the contig. Empty if it has only this one."""
    index: int


@dataclass(frozen=True)
class EvidenceTask:
    scores: Mapping[str, Sequence[Outcome]]
    """By contig."""
    design: SiteDesign
    mapped: bool


@dataclass(frozen=True)
class CandidateTask:
    source: SnpReader
    joint: SnpReader | None
    cell: int
    track: Odds
    design: SiteDesign


def find_scale(sources: Sequence[SnpReader], random: np.random.Generator) -> Result:
    return {"scale_bp": scale_of(source.read() for source in sources)}


def find_edges(task: EdgesTask, random: np.random.Generator) -> Result:
    return edges(task.source.pieces(), task.scoring)


def find_scores(task: ScoresTask, random: np.random.Generator) -> Result:
    sites, joint, scoring = task.flanked.read(), task.joint.joint() if task.joint else None, task.scoring
    block = score_block(
        task.source.pieces() if task.source else [lambda: sites.between(task.start, task.end)],
        np.arange(task.start, task.end + 1, scoring.window_bp),
        scoring,
        (outcome.load() for outcome in reversed(task.edges[: task.index])),
        (outcome.load() for outcome in task.edges[task.index + 1 :]),
    )
    if joint:
        block |= compare_block(joint, block, scoring)
    if task.cells:
        pair = joint.pair if joint else None
        cells = summarise(sites, task.flanked.segment.ruler, task.cells, scoring.design, pair)
        block |= {"first_cell": task.cells.start, "cells": list(cells)}
    return block


def find_evidence(task: EvidenceTask, random: np.random.Generator) -> Result:
    contigs = {}
    for contig, outcomes in task.scores.items():
        blocks = (outcome.load() for outcome in outcomes)
        if parts := {block["first_cell"]: Cells(*block["cells"]) for block in blocks if "cells" in block}:
            contigs[contig] = min(parts), joined(list(parts.values()))
    tracks = Surroundings(contigs, task.design, task.mapped).tracks()
    return {name: list(track) for name, track in tracks.items()}


def find_candidate(task: CandidateTask, random: np.random.Generator) -> Result:
    reference = task.joint.joint().pair[1] if task.joint else None
    fixed_alleles = (task.joint or task.source).fixed_alleles
    return candidate(task.source.read(), reference, fixed_alleles, task.cell, task.track, task.design)
