"""Fit the scan's two networks and the height of neutral peaks, and write the file that the package ships."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from scipy.special import expit, softmax

from studies.learning.trainer import fit_network
from studies.sweep_scan.worlds import Case, Genome
from tmrca_dask.analyses.sweep_scan.model import fine_mapping
from tmrca_dask.analyses.sweep_scan.model.candidates import FIXED_FREQUENCY
from tmrca_dask.analyses.sweep_scan.model.detection import (
    LEAST_CONTIG_CELLS,
    NEAR_CELLS,
    Odds,
    Surroundings,
    summits,
)
from tmrca_dask.analyses.sweep_scan.model.fine_mapping import FIXED, LISTED, UNLISTED
from tmrca_dask.analyses.sweep_scan.model.summaries import joined
from tmrca_dask.core.network import Network

BATCHES, HELD_BACK = 28, 5
"""Those held back from the first network measure its neutral peaks."""
FAR_CELLS = 16
LEAST_FREQUENCY, LEAST_LOG_ODDS = 0.08, 3.0
OPTIONS = fine_mapping.MOST_SITES + 2 * (2 * fine_mapping.SEARCH_CELLS + 1)


def searches(genomes: Iterable[Genome]) -> Iterator[tuple[Genome, dict[str, Case], Surroundings]]:
    for genome in genomes:
        cases = {
            str(index): case
            for index, case in enumerate(genome.cases)
            if np.count_nonzero(case.cells.seen) >= LEAST_CONTIG_CELLS
            and (not case.site or case.frequency >= LEAST_FREQUENCY)
        }
        neutral = [case.cells for case in cases.values() if not case.site]
        groups = [{name: case} for name, case in cases.items()] if genome.background == "alone" else [cases]
        if genome.background == "all" and len(genome.cases) % 2 == genome.study.haplotypes // 2 % 2:
            groups = [
                {name: case for name, case in cases.items() if bool(case.site) == swept} for swept in (0, 1)
            ]
        for group in filter(None, groups):
            contigs = {name: (case.first_cell, case.cells) for name, case in group.items()}
            background = joined(neutral) if genome.background == "neutral" and neutral else None
            yield (
                genome,
                group,
                Surroundings(contigs, genome.design, bool(np.isfinite(genome.study.map_error)), background),
            )


def detection_examples(genomes: Iterable[Genome], rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Some cells' inputs, each with its distance in cells from a selected allele, and its frequency."""
    inputs, truths = [], []
    for genome, cases, evidence in searches(genomes):
        distance, frequency = truth = np.full((2, len(evidence.searched)), np.inf)
        for name, (first, span) in evidence.spans.items():
            if site := cases[name].site:
                middles = first + np.arange(span.stop - span.start) + 0.5
                distance[span] = np.abs(middles - site / genome.design.cell_bp)
                frequency[span] = cases[name].frequency
        rows = np.flatnonzero(evidence.searched & (rng.random(len(distance)) < _sampled(distance)))
        if len(rows):
            inputs.append(evidence.inputs(rows))
            truths.append(truth[:, rows].T)
    return np.concatenate(inputs), np.concatenate(truths)


def _sampled(distance: np.ndarray) -> np.ndarray:
    return np.select(
        [distance <= NEAR_CELLS, distance <= FAR_CELLS, np.isfinite(distance)], [1, 0.3, 0.15], 0.3
    )


def fit_detection(
    inputs: np.ndarray, truth: np.ndarray, rng: np.random.Generator, **settings: Any
) -> Network:
    distance, frequency = truth.T
    # Young sweeps are the hardest to see, and get more of the network's attention.
    attention = np.where(frequency < 0.3, 0.5, 0.3)
    targets = np.column_stack([distance <= NEAR_CELLS, np.clip(1 - distance, 0, 1)])
    weights = np.column_stack(
        [
            np.select([distance <= NEAR_CELLS, np.isfinite(distance)], [attention, 0], 1),
            0.5 * np.isfinite(distance) / _sampled(distance),
        ]
    )

    def gradient(outputs: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return np.asarray(weights[rows] * (expit(outputs) - targets[rows]))

    settings = {"hidden": (96, 64), "epochs": 4, "rate": 2e-3, "decay": 0.4} | settings
    return fit_network(inputs, 2, gradient, rng, **settings)


def peaks(
    genomes: Iterable[Genome], network: Network
) -> Iterator[tuple[Genome, Case, Odds, list[tuple[int, float]]]]:
    for genome, cases, evidence in searches(genomes):
        for name, track in evidence.tracks(network).items():
            yield genome, cases[name], track, list(summits(track))


def site_examples(
    genomes: Iterable[Genome], network: Network
) -> Iterator[tuple[Genome, Case, fine_mapping.Options, np.ndarray]]:
    """The options under each sweep's peak, with the share of the truth that each has."""
    for genome, case, track, found in peaks(genomes, network):
        design = genome.design
        near = [
            each
            for each in found
            if abs(each[0] - case.site / design.cell_bp) < fine_mapping.SEARCH_CELLS - 1
        ]
        if (
            case.region is None
            or not near
            or (peak := max(near, key=lambda each: each[1]))[1] < LEAST_LOG_ODDS
        ):
            continue
        options = fine_mapping.options(case.region.sites(), case.region.reference, peak[0], track, design)
        truth = ((options.kind == LISTED) & (options.position == case.site)).astype(float)
        if not truth.any():
            unseen = options.kind == (FIXED if case.frequency >= FIXED_FREQUENCY else UNLISTED)
            truth = unseen * np.exp(-np.abs(options.position - case.site) / design.cell_bp * 3)
        yield genome, case, options, truth / truth.sum()


def fit_site(
    examples: Iterable[tuple[np.ndarray, np.ndarray]], rng: np.random.Generator, **settings: Any
) -> Network:
    """Each example has its options' inputs, and their shares of the truth."""
    examples = list(examples)
    inputs = np.zeros((len(examples), OPTIONS, examples[0][0].shape[1]), np.float16)
    truth, log_weight = np.zeros(inputs.shape[:2], np.float32), np.full(inputs.shape[:2], -np.inf, np.float32)
    for index, (own, shares) in enumerate(examples):
        rows = np.arange(OPTIONS) % len(own)
        inputs[index], truth[index, : len(own)], log_weight[index, : len(own)] = own[rows], shares, 0

    def gradient(outputs: np.ndarray, rows: np.ndarray) -> np.ndarray:
        chance = softmax(outputs.reshape(len(rows), -1) + log_weight[rows], axis=1)
        return np.asarray(chance - truth[rows]).reshape(-1, 1)

    settings = {"hidden": (64, 48), "epochs": 12, "batch": 16, "decay": 0.3} | settings
    return fit_network(inputs, 1, gradient, rng, **settings)
