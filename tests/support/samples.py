"""Small samples of varied species, as calls[sites, samples, 2], and what a job makes of them."""

from functools import cache
from typing import NamedTuple

import msprime
import numpy as np

from tests.support.vcf import write_lines
from tmrca_dask.core.tasks import serial_map
from tmrca_dask.engine.inputs import JobInputs
from tmrca_dask.spec.job import parse_job

_CELLS = np.array(
    [[f"{a}{bar}{b}" if b else a for b in ("", *".01")] for bar in "/|" for a in "..01"], object
)


class Sample(NamedTuple):
    position: np.ndarray
    calls: np.ndarray

    def at(self, rows):
        return Sample(self.position[rows], self.calls[rows])

    def of(self, samples):
        """As a file of these samples alone."""
        return Sample(self.position, self.calls[:, samples]).at((self.calls[:, samples] > 0).any(axis=(1, 2)))

    def but(self, calls):
        return Sample(self.position, np.asarray(calls, np.int8))

    def lines(self, contig="1", phased=True):
        codes = self.calls + 2
        cells = _CELLS[codes[..., 0] + 4 * np.asarray(phased), codes[..., 1]]
        for position, row, varies in zip(
            self.position, cells, (self.calls > 0).any(axis=(1, 2)), strict=True
        ):
            yield "\t".join(
                [contig, str(position), ".", "A", "G" if varies else ".", ".", ".", ".", "GT", *row]
            )


@cache
def neutral(genomes, length_bp, sizes=(10_000,), rate=1e-8, *, outgroup=0, seed=1):
    """`sizes` is today's, then each earlier time and its size. An outgroup's genomes come last."""
    history = msprime.Demography()
    history.add_population(name="own", initial_size=sizes[0], initially_active=True)
    for time, size in zip(sizes[1::2], sizes[2::2], strict=True):
        history.add_population_parameters_change(time, initial_size=size, population="own")
    history.add_population(name="other", initial_size=sizes[-1])
    history.add_population_split(16 * sizes[-1], derived=["other"], ancestral="own")
    trees = msprime.sim_ancestry(
        {"own": genomes, "other": outgroup},
        demography=history,
        sequence_length=length_bp,
        recombination_rate=rate,
        model="smc_prime",
        random_seed=seed,
    )
    trees = msprime.sim_mutations(trees, 1.25e-8, model="binary", random_seed=seed)
    calls = trees.genotype_matrix().astype(np.int8).reshape(trees.num_sites, -1, 2)
    return Sample(trees.sites_position.astype(int) + 1, calls).of(slice(None))


def names(count):
    return [f"s{index:03d}" for index in range(count)]


def job_of(folder, lines, lengths=None, **keys):
    """By default, of every genome's loci."""
    lines = list(lines.lines() if isinstance(lines, Sample) else lines)
    number = len(list(folder.glob("*.vcf")))
    path = write_lines(folder / f"{number}.vcf", lines, names(lines[0].count("\t") - 8), lengths=lengths)
    usual = {"mutation_rate": 1.25e-8, "analyses": {"a": {"kind": "locus_tmrca"}}}
    return {"genomes": path, "output": str(folder / f"output{number}"), **usual, **keys}


def study_of(folder, lines, lengths=None, **keys):
    return JobInputs(parse_job(job_of(folder, lines, lengths, **keys), str(folder))).study(serial_map)


def pruned(sample, most):
    """As PLINK's `--indep-pairwise 50` leaves it."""
    scores = sample.calls.sum(axis=2) - sample.calls.sum(axis=2).mean(axis=1, keepdims=True)
    scores /= np.maximum(np.linalg.norm(scores, axis=1, keepdims=True), 1e-9)
    kept = np.zeros(len(scores), bool)
    for row in range(len(scores)):
        before = slice(max(row - 50, 0), row)
        kept[row] = not np.any((scores[before][kept[before]] @ scores[row]) ** 2 > most)
    return sample.at(kept)


def common(sample, least):
    return sample.at(np.abs(sample.calls.mean(axis=(1, 2)) - 0.5) <= 0.5 - least)


def in_targets(sample, width_bp, spacing_bp, seed=0):
    """With the targets' starts."""
    steps = width_bp + np.random.default_rng(seed).exponential(spacing_bp, sample.position[-1] // spacing_bp)
    starts = np.cumsum(steps).astype(int)
    starts = starts[starts + width_bp < sample.position[-1]]
    offset = sample.position - starts[np.searchsorted(starts, sample.position) - 1]
    return sample.at((offset > 0) & (offset <= width_bp)), starts


def pseudo_haploid(sample, seed=0):
    drawn = np.random.default_rng(seed).integers(0, 2, (*sample.calls.shape[:2], 1))
    return sample.but(np.take_along_axis(sample.calls, drawn, axis=2).repeat(2, axis=2))


def with_missing(sample, share, seed=0):
    lost = np.random.default_rng(seed).random((*sample.calls.shape[:2], 1)) < share
    return sample.but(np.where(lost, -1, sample.calls))


def merged_from(sample, firsts):
    """As `bcftools merge` writes files of variants that begin at these samples."""
    parts = np.split(sample.calls, firsts, axis=1)
    return sample.but(np.hstack([np.where(part.any(axis=(1, 2), keepdims=True), part, -1) for part in parts]))


def haploid(sample):
    return sample.but(np.stack([sample.calls[..., 0], np.full(sample.calls.shape[:2], -2)], axis=2))


def miscalled(sample, share):
    """As at low depth: this share of the heterozygotes is called homozygous."""
    wrong = np.random.default_rng(1).random((*sample.calls.shape[:2], 1)) < share
    return sample.but(np.where(wrong, pseudo_haploid(sample).calls, sample.calls))


def family(sample, seed=0):
    """The first two become the parents of the rest. Every 1,000 sites stand for another chromosome."""
    sites, genomes, _ = sample.calls.shape
    inherited = np.random.default_rng(seed).integers(0, 2, (sites // 1_000 + 1, genomes - 2, 2))
    inherited = inherited.repeat(1_000, axis=0)[:sites]
    children = sample.calls[np.arange(sites)[:, None, None], np.arange(2), inherited]
    return sample.but(np.hstack([sample.calls[:, :2], children]))
