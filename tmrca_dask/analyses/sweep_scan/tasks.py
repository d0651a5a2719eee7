"""What workers run, one function for each stage."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tmrca_dask.analyses.contract import Outcome, Result
from tmrca_dask.analyses.sweep_scan.blocks import Source, edges, score_block
from tmrca_dask.analyses.sweep_scan.candidates import Surroundings, candidate, reach, scored_sites
from tmrca_dask.analyses.sweep_scan.model.peaks import Peak
from tmrca_dask.analyses.sweep_scan.model.scores import GapRules


@dataclass(frozen=True)
class EdgesTask:
    source: Source
    rules: GapRules


@dataclass(frozen=True)
class ScoresTask:
    source: Source
    rules: GapRules
    window_bp: int
    min_frequency: float
    edges: Sequence[Outcome]
    """Of each block of the contig. Empty if it has only this one."""
    index: int


@dataclass(frozen=True)
class CandidateTask:
    peak: Peak
    sources: Sequence[Source]
    scores: Sequence[Outcome]
    moments: np.ndarray
    peak_moments: np.ndarray


def find_edges(task: EdgesTask, random: np.random.Generator) -> Result:
    return edges(task.source.read(), task.rules)


def find_scores(task: ScoresTask, random: np.random.Generator) -> Result:
    block = task.source.block
    return score_block(
        task.source.read(),
        np.arange(block.start, block.end + 1, task.window_bp),
        task.rules,
        task.min_frequency,
        (outcome.load() for outcome in reversed(task.edges[: task.index])),
        (outcome.load() for outcome in task.edges[task.index + 1 :]),
    )


def find_candidate(task: CandidateTask, random: np.random.Generator) -> Result:
    blocks = [outcome.load() for outcome in task.scores]
    parts = [
        scored_sites(source.read(*reach(task.peak)), block)
        for source, block in zip(task.sources, blocks, strict=True)
    ]
    return candidate(Surroundings(task.peak, parts, blocks), task.moments, task.peak_moments, random)
