"""What the scan's networks are fitted to: random species and histories, as varied studies see them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from studies.learning.ancestry import Sequence
from studies.learning.regions import Neutral, simulate_region
from studies.learning.trajectories import Demography, Selection, Trajectory, selected_trajectory
from tmrca_dask.analyses.sweep_scan.model.sites import (
    UNPHASED,
    Ruler,
    SiteDesign,
    Sites,
    allele_counts,
    scale_of,
)
from tmrca_dask.analyses.sweep_scan.model.summaries import Cells, haplotypes_of, summarise

NEUTRAL_CONTIGS, NEUTRAL_WINDOWS = 3, 45
SWEEP_CONTIGS, SWEEP_WINDOWS = 6, 24
KNOTS_IN_WINDOW = 25
TARGET_SHARE = 0.03
DESERT_RATE = 0.02
"""Clusters of long holes in a window, as segmental duplications leave."""
OWN, OTHER, REFERENCE = range(3)
"""The demes: the population, one that is mixed with it, and its reference."""


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


@dataclass(frozen=True)
class World:
    demography: Demography
    deme: np.ndarray
    """Of each sampled haplotype. The reference's come last."""
    size: float
    mutation_rate: float
    """Of the mutations that are typed, which on an array are few."""
    recombination_rate: float
    is_array: bool
    window_bp: float
    roughness: tuple[float, float, float, float]
    """The spread of log recombination, the share of it in hotspots, and the spreads of log mutation and N."""
    conversions: float
    patchiness: float
    """Of the targets, where only some are sequenced, as in an exome. Zero for whole genomes and arrays."""

    @property
    def haplotypes(self) -> int:
        return int((self.deme != REFERENCE).sum())


class Contig(NamedTuple):
    position: np.ndarray
    calls: np.ndarray
    knots_bp: np.ndarray
    morgans: np.ndarray
    targeted: np.ndarray
    """Between each two knots, the sequenced bases as a multiple of the usual number."""
    site: int
    """Of the sweep, or 0."""


def draw_world(rng: np.random.Generator) -> World:
    low, high = [(6e3, 2.5e4), (500, 6e3), (2.5e4, 2e5)][rng.choice(3, p=[0.62, 0.26, 0.12])]
    size = log_uniform(rng, low, high)
    recombination_rate = 1e-8 * np.exp(rng.normal(0, 0.35))
    mutation_rate = 1.1e-8 * np.exp(rng.normal(0, 0.35))
    is_array = rng.random() < (0.6 if size < 6e3 else 0.1)
    if is_array:
        mutation_rate = min(
            mutation_rate, 1 / (12 * size * log_uniform(rng, *((8e3, 9e4) if size < 6e3 else (2e3, 1e4))))
        )
    patchiness = log_uniform(rng, 0.3, 8) * (not is_array and size < 2.5e4 and rng.random() < 0.1)
    if patchiness:
        mutation_rate /= log_uniform(rng, 4, 40)
    window_bp = 1e5 * np.sqrt(1 / (10 * size * mutation_rate) / 650)
    count = 2 * int(np.clip(log_uniform(rng, 4, 330), 4, 200))
    has_reference = rng.random() < 0.25
    demography, mixed = _history(rng, size, has_reference)
    deme = np.where(rng.random(count // 2) < mixed, OTHER, OWN).repeat(2)
    if has_reference:
        deme = np.append(deme[:280], np.full(2 * int(log_uniform(rng, 8, 85)), REFERENCE))
    rough = rng.random() < 0.65
    roughness = rng.uniform([0.1, 0, 0.03, 0], [1.1, 0.85, 0.35, 0.2]) * rough
    conversions = (
        rough * rng.uniform(0, 0.5) * recombination_rate / mutation_rate * (not is_array and not patchiness)
    )
    rates = mutation_rate, recombination_rate
    return World(
        demography, deme, size, *rates, is_array, window_bp, tuple(roughness), conversions, patchiness
    )


def _history(rng: np.random.Generator, size: float, has_reference: bool) -> tuple[Demography, float]:
    """Also returns the share of the sample that comes from the other deme."""
    unit = min(size, 1.2e4)
    kind = rng.choice(["constant", "bottleneck", "decline", "growth"], p=[0.3, 0.42, 0.16, 0.12])
    times, sizes = [0.0], [size]
    if kind == "bottleneck":
        end, narrow = unit * log_uniform(rng, 0.004, 0.2), size * log_uniform(rng, 0.02, 0.4)
        length = min(2 * narrow * log_uniform(rng, 0.03, 0.6), 0.3 * unit)
        recent = size * log_uniform(rng, 0.5, 10)
        grown = np.geomspace(recent, narrow if rng.random() < 0.6 else recent, 5)[:4]
        times, sizes = [*(end * np.arange(5) / 4), end + length], [*grown, narrow, size]
    elif kind != "constant":
        recent = size * (log_uniform(rng, 0.05, 0.5) if kind == "decline" else log_uniform(rng, 2, 20))
        times = list(unit * log_uniform(rng, 0.01, 0.2) * np.array([0, 0.1, 0.25, 0.5, 1]))
        sizes = list(np.geomspace(recent, size, 5))
    structure = rng.choice(["none", "pooled", "admixed"], p=[0.8, 0.1, 0.1])
    parted, apart = unit * log_uniform(rng, 0.02, 0.3), unit * log_uniform(rng, 0.03, 0.4)
    mixing = min(log_uniform(rng, 5, 150), parted / 2)
    events = [parted] * (structure != "none") + [mixing] * (structure == "admixed") + [apart] * has_reference
    starts = np.unique(np.ceil([*times, *events]))
    demes = 3 if has_reference else 1 + (structure != "none")
    table = np.full((len(starts), demes), size)
    table[:, OWN] = np.array(sizes)[np.searchsorted(np.ceil(times), starts, "right") - 1]
    ancestry = np.tile(np.eye(demes), (len(starts), 1, 1))
    for deme, time in (
        (OTHER, parted if structure != "none" else 0),
        (REFERENCE, apart if has_reference else 0),
    ):
        if time:
            ancestry[starts.searchsorted(np.ceil(time)), deme] = np.eye(demes)[OWN]
    if structure == "admixed":
        share = rng.uniform(0.05, 0.5)
        ancestry[starts.searchsorted(np.ceil(mixing)), OWN, :2] = 1 - share, share
    demography = Demography(starts, np.maximum(table, 50), np.zeros((len(starts), demes, demes)), ancestry)
    return demography, rng.uniform(0.05, 0.5) * (structure == "pooled")


def draw_contig(world: World, swept: bool, neutral: Neutral, rng: np.random.Generator) -> Contig | None:
    """None where the allele never rose, or the ancestry was too large."""
    windows = SWEEP_WINDOWS if swept else NEUTRAL_WINDOWS
    knots_bp = np.round(np.linspace(0, windows * world.window_bp, windows * KNOTS_IN_WINDOW + 1))
    spread, hot_share, mutation_spread, size_spread = world.roughness
    steps = np.diff(knots_bp)
    hot = rng.exponential(size=len(steps)) * (rng.random(len(steps)) < (chance := min(steps[0] / 4e4, 1)))
    rate = _field(rng, len(steps), spread, (2, 10)) * (1 - hot_share + hot_share * hot / chance)
    morgans = np.append(0, np.cumsum(world.recombination_rate * rate * steps))
    mutability = _field(rng, len(steps), mutation_spread, (0.3, 3)) * world.mutation_rate * steps
    targeted = np.ones(len(steps))
    if world.patchiness:
        targeted = rng.gamma(1 / world.patchiness, world.patchiness, len(steps)) + 1e-3
        targeted *= _field(rng, len(steps), 0.3 * np.sqrt(world.patchiness), (0.3, 3))
    mutability = np.append(0, np.cumsum(mutability * targeted))
    site = int(rng.uniform(0.35, 0.65) * knots_bp[-1])
    demography = world.demography._replace(size=world.demography.size * np.exp(rng.normal(0, size_spread)))
    demes = demography.size.shape[1]
    trajectory = Trajectory(np.array([1.0]), np.zeros((1, demes)), np.zeros(1, np.int64), 0.0)
    if swept:
        trajectory = _sweep(world, demography, rng)
        if not len(trajectory.epoch):
            return None
    carries = rng.random(len(world.deme)) < trajectory.frequency[0, world.deme]
    centred = [each - np.interp(site, knots_bp, each) for each in (morgans, mutability)]
    sequence = Sequence(centred[0], centred[1], world.conversions, 300 * world.mutation_rate)
    found = simulate_region(
        demography, trajectory, world.deme, carries, carries & False, sequence, neutral, rng
    )
    if found is None:
        return None
    position = np.ceil(np.interp(found.mutability, centred[1], knots_bp)).astype(np.int64)
    position, rows = np.unique(np.append(site, np.maximum(position, 1)), return_index=True)
    calls = np.vstack([carries.astype(np.int8), found.calls])[rows]
    return Contig(position, calls, knots_bp, morgans, targeted, site * swept)


def _field(rng: np.random.Generator, count: int, spread: float, windows: tuple[float, float]) -> np.ndarray:
    """Log-normal with a mean of 1, and correlated over each of two distances."""
    places = np.arange(count) / KNOTS_IN_WINDOW
    total = np.zeros(count)
    for distance in windows:
        knots = np.arange(-rng.random(), places[-1] / distance + 1) * distance
        total += np.interp(places, knots, rng.normal(size=len(knots)))
    return np.asarray(np.exp(total * spread * np.sqrt(3 / 4) - spread**2 / 2))


def _sweep(world: World, demography: Demography, rng: np.random.Generator) -> Trajectory:
    weakest = np.clip(80 / world.size, 0.004, 0.04)
    advantage, finished = log_uniform(rng, weakest, min(12 * weakest, 0.3)), rng.random() < 0.28
    stalled = rng.uniform(0, min(0.12 * world.size, 2_000)) if finished else 0.0
    if not finished and rng.random() < 0.1:
        stalled = rng.uniform(0, 3 / advantage)
    demes = demography.size.shape[1]
    selection = Selection(
        advantage * (np.arange(demes) != REFERENCE),
        0.5 if rng.random() < 0.8 else rng.uniform(0.2, 0.9),
        0.0 if rng.random() < 0.9 else min(log_uniform(rng, 10, 150) / world.size, 0.03),
        0.0,
        1.0 if finished else rng.uniform(0.1, 0.97),
        stalled,
        False,
    )
    # The allele sets the date of sampling. Of a few tries, the one that moves the history least stands.
    age, tries = np.log(4 * world.size * advantage) / advantage * (1 + finished) + stalled, []
    for _ in range(3):
        tries.append(found := selected_trajectory(demography, selection, OWN, age, np.eye(demes)[OWN], rng))
        if not len(found.epoch) or len(demography.size) == 1 or abs(found.shift_generations) < 0.1 * age:
            return found
        age = found.end_generations[-1]
    return min(tries, key=lambda each: abs(each.shift_generations))


class Study(NamedTuple):
    """How a world was sequenced and prepared."""

    haplotypes: int
    uses_reference: bool
    unphased: bool
    ancestral_error: float
    """NaN with no ancestral alleles."""
    map_error: float
    """NaN with no map."""
    min_frequency: float
    error_rate: float
    switch_rate: float
    missing_rate: float
    hole_rate: float
    masked_share: float
    """Of the holes. If any are masked, so are the bases between targets."""
    relatives: float
    """For each genome, the number of long stretches that it has from a recent ancestor of another."""


def draw_study(world: World, rng: np.random.Generator, whole: bool) -> Study:
    def sometimes(chance: float, low: float, high: float) -> float:
        return log_uniform(rng, low, high) * (rng.random() < chance)

    rough = world.roughness[0] > 0
    return Study(
        world.haplotypes
        if whole
        else 2 * int(log_uniform(rng, 4, world.haplotypes / 2 + 1))
        if rng.random() < 0.4
        else world.haplotypes,
        whole and REFERENCE in world.deme,
        rng.random() < 0.25,
        sometimes(0.6, 0.003, 0.05) if rng.random() < 0.55 else np.nan,
        rng.uniform(0, 0.6) * rough if rng.random() < (0.5 if rough else 0.15) else np.nan,
        rng.choice([0.01, 0.03, 0.05, 0.05]) if world.is_array or rng.random() < 0.15 else 0.0,
        sometimes(0.6 if rough else 0.15, 2e-5, 1e-3),
        sometimes(0.6 if rough else 0.15, 5e-4, 0.02),
        sometimes(0.15, 0.002, 0.06),
        sometimes(0.75 if rough else 0.05, 0.03, 1),
        rng.choice([0, 0, 0.8, 1]),
        sometimes(0.3, 0.02, 0.7),
    )


class Seen(NamedTuple):
    """One contig as a study has it."""

    sites: Sites
    ruler: Ruler
    joint: tuple[Sites, Sites] | None
    site: int
    frequency: float


def _holes(rate: float, start: int, end: int, window_bp: float, rng: np.random.Generator) -> np.ndarray:
    """[first or last base, holes]: where reads do not map. Most are short, and a few long ones cluster."""
    windows = (end - start) / window_bp
    middles = rng.uniform(0, windows, rng.poisson(rate * windows))
    lengths = np.minimum(rng.lognormal(-2.8, 1.4, len(middles)), 5)
    for centre in rng.uniform(0, windows, rng.poisson(DESERT_RATE * windows * (rate > 0))):
        width, count = log_uniform(rng, 0.7, 6), rng.integers(1, 6)
        middles = np.append(middles, centre + width * rng.normal(0, 0.4, count))
        lengths = np.append(lengths, width * rng.uniform(0.2, 1, count))
    return np.asarray(start + window_bp * (middles + np.outer([-0.5, 0.5], lengths)))


def observe(
    world: World, study: Study, contig: Contig, span: tuple[int, int], rng: np.random.Generator
) -> Seen:
    columns = np.arange(study.haplotypes)
    if study.uses_reference:
        columns = np.arange(len(world.deme))
    start, end = span
    first, last = _holes(study.hole_rate, start, end, world.window_bp, rng)
    holes = len(first)
    knots = np.unique(np.clip(np.concatenate([contig.knots_bp, first, last]), start, end))
    middles = (knots[1:] + knots[:-1]) / 2
    within = (middles[:, None] > first) & (middles[:, None] < last)
    masked = within[:, rng.random(holes) < study.masked_share].any(axis=1)
    # An unmasked hole may keep some of its SNPs.
    listed = (1 - within * np.minimum(rng.uniform(0.5, 1.5, holes), 1)).prod(axis=1) * ~masked
    steps = np.diff(knots) * 1e-8
    if np.isfinite(study.map_error):
        steps = np.diff(np.interp(knots, contig.knots_bp, contig.morgans))
        steps *= _field(rng, len(steps), study.map_error, (0.2, 2))
    callable_bp = np.diff(knots) * ~masked
    if world.patchiness and study.masked_share:
        callable_bp *= np.minimum(
            TARGET_SHARE * contig.targeted[contig.knots_bp.searchsorted(middles) - 1], 1
        )
    places = np.column_stack([knots, np.append(0, steps.cumsum()), np.append(0, callable_bp.cumsum())])
    ruler = Ruler(places)

    position = contig.position
    chance = np.concatenate([[0], listed, [0]])[np.searchsorted(knots, position)]
    chance[position == contig.site] *= 0.15 if world.is_array else 0.93
    frequency = contig.calls[np.searchsorted(position, contig.site), : study.haplotypes].mean()
    rows = np.flatnonzero(rng.random(len(position)) < chance)
    position, calls = position[rows], np.ascontiguousarray(contig.calls[rows, : len(columns)])
    for _ in range(rng.poisson(study.relatives * study.haplotypes / 2)):
        half = world.window_bp * rng.exponential(40)
        shared = slice(*position.searchsorted(rng.uniform(start, end) + np.array([-half, half])))
        calls[shared, rng.integers(study.haplotypes)] = calls[shared, rng.integers(study.haplotypes)]
    counts = allele_counts(calls)
    kept = np.minimum(counts[:, 0], counts[:, 1]) >= max(study.min_frequency * len(columns), 1)
    position, calls = position[kept], calls[kept]
    calls.ravel()[rng.integers(max(calls.size, 1), size=rng.poisson(study.error_rate * calls.size))] ^= 1
    polarised = np.isfinite(study.ancestral_error)
    calls[rng.random(len(calls)) < (study.ancestral_error if polarised else 0.3)] ^= 1
    pairs = calls.view(np.int16)
    heterozygous = (pairs == 1) | (pairs == 256)
    if study.unphased:
        pairs[heterozygous] = UNPHASED * 257
    elif study.switch_rate:
        switches = np.zeros(pairs.shape, bool)
        switches.ravel()[
            rng.integers(max(pairs.size, 1), size=rng.poisson(study.switch_rate * pairs.size))
        ] = True
        pairs ^= (np.logical_xor.accumulate(switches & heterozygous) & heterozygous) * np.int16(257)
    pairs.ravel()[rng.integers(max(pairs.size, 1), size=rng.poisson(study.missing_rate * pairs.size))] = -1
    places = np.column_stack([position, ruler.at(position, 1), position])
    sites = Sites(position, calls, np.zeros((len(calls), 2), "S1"), np.full(len(calls), polarised), places)
    own = sites.of(slice(study.haplotypes))
    joint = (own, sites.of(slice(study.haplotypes, None))) if study.uses_reference else None
    return Seen(own, ruler, joint, contig.site, float(frequency))


class Region(NamedTuple):
    """A sweep's complete haplotypes, packed."""

    position: np.ndarray
    bits: np.ndarray
    morgans: np.ndarray
    reference: np.ndarray
    haplotypes: int
    polarised: bool

    def sites(self) -> Sites:
        position, count = self.position.astype(np.int64), len(self.position)
        alleles = np.unpackbits(self.bits, axis=1, count=self.haplotypes).view(np.int8)
        places = np.column_stack([position, self.morgans, position]).astype(float)
        return Sites(position, alleles, np.zeros((count, 2), "S1"), np.full(count, self.polarised), places)


class Case(NamedTuple):
    first_cell: int
    cells: Cells
    site: int
    frequency: float
    region: Region | None


class Genome(NamedTuple):
    world: World
    study: Study
    design: SiteDesign
    background: str
    """What its contigs are set against: `neutral` ones, `all` of each other, or each `alone`."""
    cases: list[Case]


def draw_genomes(neutral: Neutral, rng: np.random.Generator, sweeps: int = SWEEP_CONTIGS) -> list[Genome]:
    """Two studies of one world, or none."""
    world, contigs = draw_world(rng), []
    for swept in [False] * NEUTRAL_CONTIGS + [True] * sweeps:
        if contig := draw_contig(world, swept, neutral, rng):
            contigs.append(contig)
        elif not swept:
            return []
    return [_genome(world, draw_study(world, rng, whole), contigs, rng) for whole in (True, False)]


def _genome(world: World, study: Study, contigs: list[Contig], rng: np.random.Generator) -> Genome:
    background = str(rng.choice(["neutral", "all", "alone"], p=[0.6, 0.15, 0.25]))
    seen = []
    for contig in contigs:
        start, end = 0, int(contig.knots_bp[-1])
        if rng.random() < (0.7 if background == "alone" else 0.12):
            length = world.window_bp * log_uniform(rng, 2.5, 30)
            left = (contig.site or end // 2) - length * rng.uniform(0.1, 0.9)
            start, end = max(int(left), 0), min(int(left + length), end)
        seen.append(observe(world, study, contig, (start, end), rng))
    design = SiteDesign(scale_of(each.sites for each in seen[:NEUTRAL_CONTIGS]), study.unphased)
    cases = []
    for each in seen:
        start, end = each.ruler.places[[0, -1], 0].astype(int)
        cells, sites = range(start // design.cell_bp, -(-end // design.cell_bp)), haplotypes_of(each.sites)
        region = None
        if each.site:
            reference = np.full(len(sites.position), np.nan)
            if each.joint:
                counts = allele_counts(each.joint[1].alleles)[
                    each.joint[1].position.searchsorted(sites.position)
                ]
                reference = counts[:, 1] / np.maximum(counts.sum(axis=1), 1)
            bits, count = np.packbits(sites.alleles, axis=1), sites.alleles.shape[1]
            morgans, reference = np.array([sites.places[:, 1], reference], np.float32)
            polarised = bool(np.isfinite(study.ancestral_error))
            region = Region(sites.position.astype(np.int32), bits, morgans, reference, count, polarised)
        summary = summarise(sites, each.ruler, cells, design, each.joint)
        cases.append(Case(cells.start, summary, each.site, each.frequency, region))
    return Genome(world, study, design, background, cases)
