"""What lies between the true haplotypes and a file: maps, masks, misstated rates, errors, filters and
phasing."""

from typing import NamedTuple

import numpy as np

from studies.allele_age.prior import Allele, Chance
from studies.learning.ancestry import Sequence
from tmrca_dask.core.jit import kernel

CELL_BP, MOST_CELLS, CONVERSION_BP = 2_000, 1_000, 300
USUAL_RHO, MOST_RHO, MOST_THETA = 200.0, 2_000.0, 1_000.0
# The simulator's work grows as N times the square of the map's length times the depth of the demography.
MOST_WORK = 6e5


class Window(NamedTuple):
    sequence: Sequence
    """The truth."""
    stated_morgans: np.ndarray
    """At the same places, what the job would say."""
    stated_mutability: np.ndarray
    clocks_disagree: bool


class Flaws(NamedTuple):
    error: float = 0.0
    """The chance that an allele is miscalled."""
    lost_heterozygotes: float = 0.0
    lost_singletons: float = 0.0
    missing: float = 0.0
    switches: float = 0.0
    """At each heterozygous site."""
    carriers_switches: float = 0.0
    """A phaser does better on a haplotype that many people share."""
    rare_flips: float = 0.0
    """The chance that a doubleton is on the wrong haplotype. Above 0, singletons are not phased at all."""
    singletons_with_allele: float = 0.5
    """The chance that a phaser puts one on a heterozygote's carrier haplotype."""
    least_frequency: float = 0.0
    old_kept: float = 0.0
    """Where sites were chosen in other people, the chance that an old one is listed though it is rare
    here."""
    listed: float = 1.0
    unmerged: float = 0.0
    """The share of sites that one of two merged cohorts lacks, and has as the reference allele."""


def draw_window(chance: Chance, allele: Allele) -> Window:
    rng, size = chance.rng, allele.population.size
    mutation_rate = 1e-8 * chance.between(0.5, 1.7)
    ratio = 1.0 if chance(0.3) else np.clip(chance.near(0.95), 0.08, 12)
    usual = USUAL_RHO / (4 * size) * (1 if chance(0.4) else chance.between(0.6, 2.2) * np.sqrt(ratio))
    tracts = rng.uniform(2, 4.5) / allele.trajectory.end_generations[-1]
    kind = chance.pick(usual=45, wide=33, short=22) if size < 1e5 else chance.pick(wide=70, short=30)
    flank = {"usual": usual, "wide": max(usual, tracts)}.get(kind) or max(usual, tracts / 4) * chance.between(
        0.03, 1
    )
    depth = allele.population.demography.start_generations[-1] + 1
    flank = min(
        flank, min(MOST_RHO, MOST_THETA * ratio) / (4 * size), np.sqrt(MOST_WORK / (16 * size * depth))
    )
    flanks_bp = (
        flank / (ratio * mutation_rate) * np.array([1, chance.between(0.03, 1) if chance(0.15) else 1])
    )
    cell_bp = min(max(CELL_BP, flanks_bp.sum() / MOST_CELLS), flanks_bp.sum() / 20)
    left, right = rng.permutation(np.ceil(flanks_bp / cell_bp).astype(int))
    cells = left + right

    def patches(length_bp: float, log_sd: float) -> np.ndarray:
        patch = (np.arange(cells) * cell_bp / length_bp + rng.random()).astype(int)
        return np.exp(log_sd * rng.standard_normal(patch[-1] + 1) - log_sd**2 / 2)[patch]

    crossing = stated_crossing = np.ones(cells)
    if chance(0.55):
        share, spacing = rng.uniform(0.2, 0.88), max(50_000 / cell_bp, 2)
        heat = rng.exponential(spacing, cells) * (rng.random(cells) < 1 / spacing)
        crossing = ((1 - share) * patches(20_000, rng.uniform(0, 1)) + share * heat) * patches(
            3e5, rng.uniform(0, 0.8)
        )
        stated_crossing = {
            "exact": crossing,
            "rough": crossing * patches(cell_bp, 0.5) * patches(1e5, 0.25) + 0.03,
            "even": np.full(cells, crossing.mean() * chance.near(0.2)),
        }[chance.pick(exact=45, rough=38, even=17)]
    stated_mutating = np.ones(cells)
    if chance(0.3):
        stated_mutating = np.clip(rng.beta(2, 0.5, cells) * (patches(30_000, 1) < 3), 1e-3, 1)
    elif chance(0.04):
        stated_mutating *= chance.between(0.02, 0.3)
    mutating = stated_mutating.copy()
    if chance(0.4):
        mutating *= patches(cell_bp, 0.3) * patches(50_000, 0.2) * chance.near(0.12)
    if chance(0.15):
        # Bases that could not be called, with no mask to say so.
        mutating *= np.where(patches(chance.between(5_000, 150_000), 1) > chance.between(1.3, 4), 1e-3, 1)
    # Where the rates are wrong, they are as likely to be too high as too low.
    contrast = chance.between(1 / 6, 6) if chance(0.04) else 1.0

    def summed(rates: np.ndarray, rate: float) -> np.ndarray:
        total = np.append(0, np.cumsum(rates)) * rate * cell_bp
        return total - total[left]

    conversions = chance.between(0.5, 8) * ratio * chance(0.4) / max(stated_mutating.mean(), 0.3)
    sequence = Sequence(
        summed(crossing, ratio * mutation_rate),
        summed(mutating, mutation_rate),
        min(conversions, 10.0),
        CONVERSION_BP * mutation_rate * mutating.mean() * min(1e4 / size, 1) ** 0.5,
    )
    return Window(
        sequence,
        summed(stated_crossing, ratio * mutation_rate * contrast**0.5),
        summed(stated_mutating, mutation_rate / contrast**0.5),
        abs(np.log(contrast)) > np.log(2.5),
    )


def draw_flaws(chance: Chance, people: int) -> Flaws:
    if chance(0.3):
        return Flaws()

    def sometimes(probability: float, low: float, high: float) -> float:
        return chance.between(low, high) * chance(probability)

    phasing = chance.pick(perfect=30, switched=15, statistical=55)
    switches = chance.between(0.001, 0.03) * min((100 / people) ** 0.7, 3) * (phasing != "perfect")
    filtered = chance.pick(no=79, frequency=15, array=6)
    return Flaws(
        sometimes(0.3, 2e-5, 1e-3) + sometimes(0.04, 1e-3, 2e-2),
        sometimes(0.2, 0.003, 0.08),
        sometimes(0.15, 0.08, 0.6),
        sometimes(0.2, 0.003, 0.3),
        switches,
        switches * (chance.between(0.05, 1) if phasing == "statistical" else 1)
        if switches < 0.01
        else switches * chance.between(0.05, 0.7),
        chance.between(0.03, 0.35) * (phasing == "statistical"),
        0.5 if chance(0.7) else chance.rng.uniform(0.1, 0.8),
        chance.between(0.006, 0.12) * (filtered != "no"),
        sometimes(0.5, 0.03, 0.6),
        chance.between(0.04, 0.7) if filtered == "array" else 1.0,
        sometimes(0.04, 0.005, 0.05),
    )


@kernel
def spoil(
    calls: np.ndarray,
    dated: np.ndarray,
    is_old: np.ndarray,
    middle: int,
    flaws: Flaws,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """The calls as a file would have them, and which sites it would list. `middle` is the first on the
    right."""
    sites, haplotypes = calls.shape
    calls, listed = calls.copy(), np.zeros(sites, np.bool_)
    for side in range(2):
        swapped = np.zeros(haplotypes // 2, np.bool_)
        for site in range(middle, sites) if side else range(middle - 1, -1, -1):
            row, copies = calls[site], 0
            for i in range(haplotypes):
                copies += row[i]
            rarer = min(copies, haplotypes - copies)
            if rarer == 0 or rng.random() > flaws.listed or rng.random() < flaws.lost_singletons**rarer:
                continue
            if flaws.unmerged and rng.random() < 2 * flaws.unmerged:
                first = haplotypes // 4 * 2 * (rng.random() < 0.5)
                row[first : first + haplotypes // 4 * 2] = rng.random() < copies / haplotypes
            for _ in range(rng.poisson(flaws.error * haplotypes)):
                row[int(rng.random() * haplotypes)] ^= 1
            flips = flaws.rare_flips / (rarer - 1) ** 1.5 if rarer > 1 else 0.0
            for person in range(haplotypes // 2 if flaws.switches or flaws.lost_heterozygotes else 0):
                a, b = 2 * person, 2 * person + 1
                if row[a] == row[b]:
                    continue
                chance = rng.random()
                if chance > 1 - flaws.lost_heterozygotes:
                    row[a] = row[b] = rng.random() < 0.5
                    continue
                swapped[person] ^= chance < (
                    flaws.carriers_switches if dated[a] or dated[b] else flaws.switches
                )
                if rarer == 1 and flaws.rare_flips:
                    row[a] = (rng.random() < flaws.singletons_with_allele) == dated[a]
                    row[b] = 1 - row[a]
                elif swapped[person] != (0.3 < chance < 0.3 + flips):
                    row[a], row[b] = row[b], row[a]
            copies = 0
            for i in range(haplotypes):
                copies += row[i]
            rarer = min(copies, haplotypes - copies)
            listed[site] = rarer > flaws.least_frequency * haplotypes or (
                rarer > 0 and is_old[site] and rng.random() < flaws.old_kept * (1 - 0.6 / rarer)
            )
            if flaws.missing:
                person = rng.geometric(flaws.missing) - 1
                while 2 * person < haplotypes:
                    row[2 * person] = row[2 * person + 1] = -1
                    person += rng.geometric(flaws.missing)
    return calls, listed
