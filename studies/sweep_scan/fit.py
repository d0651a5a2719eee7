"""Fit the scan's networks and the rate of neutral peaks, and write the file that the package ships."""

import argparse
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
from scipy.linalg import block_diag
from scipy.special import expit, softmax

from studies.learning.trainer import fit_network
from studies.sweep_scan.batches import batch
from studies.sweep_scan.worlds import SWEEP_CONTIGS, SWEEP_WINDOWS, Case, Genome
from tmrca_dask.analyses.sweep_scan.model import fine_mapping, fitted
from tmrca_dask.analyses.sweep_scan.model.detection import (
    LEAST_CONTIG_CELLS,
    NEAR_CELLS,
    Odds,
    Surroundings,
    summits,
)
from tmrca_dask.analyses.sweep_scan.model.fine_mapping import FIXED, FIXED_FREQUENCY, LISTED, UNLISTED
from tmrca_dask.analyses.sweep_scan.model.summaries import Cells, joined
from tmrca_dask.core.blas import one_blas_thread
from tmrca_dask.core.identity import generator
from tmrca_dask.core.network import Network

BATCHES, SITE_BATCHES, NEUTRAL_BATCHES = 16, 12, 6
"""The networks never see the neutral ones, which measure how often they are wrong."""
STAGES = ("detection", "neutral", "site")
DETECTION_MEMBERS = 3
ALSO_ALONE = 0.5
"""The share of the other genomes whose contigs also serve one by one, as small genomes."""
NEUTRAL_RIDGE = 30.0
FAR_CELLS = 16
LEAST_FREQUENCY, LEAST_LOG_ODDS = 0.08, 2.0
OPTIONS = fine_mapping.MOST_SITES + 2 * (2 * fine_mapping.SEARCH_CELLS + 1)


def searches(genomes: Iterable[Genome]) -> Iterator[tuple[Genome, dict[str, Case], Surroundings]]:
    for genome in genomes:
        mapped = bool(np.isfinite(genome.study.map_error))
        for group, background in _groups(genome):
            cases = {str(index): case for index, case in enumerate(group)}
            contigs = {name: (case.first_cell, case.cells) for name, case in cases.items()}
            whole = joined([case.cells for case in background or group])
            if np.count_nonzero(whole.seen) >= LEAST_CONTIG_CELLS:
                yield genome, cases, Surroundings(contigs, genome.design, mapped, whole)


def _groups(genome: Genome) -> Iterator[tuple[list[Case], list[Case]]]:
    """Contigs to search, with those that they are set against if these are others."""
    neutral = [case for case in genome.cases if not case.site]
    swept = [case for case in genome.cases if case.site and case.frequency >= LEAST_FREQUENCY]
    rng = generator(0, repr(genome.study))
    if genome.background == "neutral":
        yield neutral + swept, neutral
    elif genome.background == "all":
        yield from (
            (each, []) for each in ([neutral + swept] if rng.random() < 0.5 else [neutral, swept]) if each
        )
    if genome.background == "alone" or rng.random() < ALSO_ALONE:
        for case in neutral + swept:
            others = [each for each in neutral if each is not case][: rng.choice([0, 0, 0, 1, 2])]
            # Neutral contigs are the longer, and a genome's length must not give its sweeps away.
            count = len(case.cells.seen)
            is_long = count * genome.design.cell_bp > 1.3 * SWEEP_WINDOWS * genome.world.window_bp
            for start, end in pairwise([0, count // 2, count] if is_long else [0, count]):
                cells = Cells(*(each[start:end] for each in case.cells))
                part = case._replace(first_cell=case.first_cell + start, cells=cells)
                yield [part], [part, *others]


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


def fit_detection(inputs: np.ndarray, truth: np.ndarray, rng: np.random.Generator) -> Network:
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

    fit = partial(fit_network, inputs, 2, gradient, rng, hidden=(96, 64), epochs=4, rate=2e-3, decay=0.4)
    return averaged([fit() for _ in range(DETECTION_MEMBERS)])


def averaged(members: Sequence[Network]) -> Network:
    """One network that gives the mean output of several, which were fitted to the same inputs."""
    first, *middle, last = (np.array(each) for each in zip(*(one.weights for one in members), strict=True))
    weights = [
        np.hstack(list(first)),
        *(np.vstack([block_diag(*each[:, :-1]), each[:, -1].ravel()]) for each in middle),
        np.vstack([*last[:, :-1], last[:, -1].sum(axis=0)]) / len(members),
    ]
    return replace(members[0], weights=weights)


def fit_neutral(genomes: Iterable[Genome], network: Network) -> dict[str, np.ndarray]:
    """A Poisson regression of the peaks over 0 on what a genome is like, and the decay of their heights."""
    contexts, cells, heights = [], [], []
    for _, _, surroundings in searches(genomes):
        if tracks := surroundings.tracks(network):
            contexts.append(surroundings.context)
            cells.append(surroundings.searched.sum())
            heights.append([height for each in tracks.values() for _, height in summits(each) if height > 0])
    counts, context = np.array([len(each) for each in heights]), np.array(contexts, np.float32)
    model = Network(context.mean(axis=0), context.std(axis=0) + np.float32(1e-3), [])
    scores = np.column_stack([model.scores(context), np.ones(len(counts))])
    ridge = np.append(np.full(context.shape[1], NEUTRAL_RIDGE), 0)
    weights = np.append(np.zeros(context.shape[1]), np.log(counts.sum() / sum(cells)))
    for _ in range(20):  # Newton's method.
        expected = cells * np.exp(scores @ weights)
        slope = scores.T @ (counts - expected) - ridge * weights
        weights += np.linalg.solve((scores.T * expected) @ scores + np.diag(ridge), slope)
    decay = 1 / np.concatenate(heights).mean()
    print(f"{counts.sum()} neutral peaks in {sum(cells):,} cells, with a decay of {decay:.3f}")
    return replace(model, weights=[weights[:, None]]).arrays("neutral_") | {"neutral_decay": decay}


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


def fit_site(examples: Iterable[tuple[np.ndarray, np.ndarray]], rng: np.random.Generator) -> Network:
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

    return fit_network(inputs, 1, gradient, rng, hidden=(64, 48), epochs=8, batch=16, decay=0.3)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--folder", type=Path, default=Path("build/scan-fit"), help="keeps the simulations")
    parser.add_argument("--only", choices=STAGES, nargs="+", default=STAGES, help="and keep the others")
    options = parser.parse_args()

    def genomes(batches: int = BATCHES, sweeps: int = SWEEP_CONTIGS) -> Iterator[Genome]:
        return (genome for number in range(batches) for genome in batch(options.folder, number, sweeps))

    with np.load(fitted.PATH) as file:
        arrays = {name: values for name, values in file.items() if name.split("_")[0] not in options.only}
    with one_blas_thread():
        if "detection" in options.only:
            rng = generator(1, "detection")
            arrays |= fit_detection(*detection_examples(genomes(), rng), rng).arrays("detection_")
        detection = Network.from_arrays(arrays, "detection_")
        if "neutral" in options.only:
            arrays |= fit_neutral(genomes(NEUTRAL_BATCHES, 0), detection)
        if "site" in options.only:
            examples = (
                (each.inputs, truth) for *_, each, truth in site_examples(genomes(SITE_BATCHES), detection)
            )
            arrays |= fit_site(examples, generator(1, "site")).arrays("site_")
    np.savez_compressed(fitted.PATH, **dict(sorted(arrays.items())))


if __name__ == "__main__":
    main()
