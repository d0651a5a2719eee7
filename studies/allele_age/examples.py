"""Simulated alleles as pairs of summaries and truths, for the default model to learn from."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from studies.allele_age.observation import Flaws, Window, draw_flaws, draw_window, spoil
from studies.allele_age.prior import MOST_PEOPLE, SWEEP_SHARE, Allele, Chance, draw_allele
from studies.learning.regions import Neutral, Simulation, neutral_haplotypes, simulate_region
from tmrca_dask.analyses.allele_age.model.summaries.focus import Focus
from tmrca_dask.analyses.allele_age.model.summaries.vector import (
    MOST_CARRIERS,
    MOST_NON_CARRIERS,
    Stated,
    choose_people,
    summarise,
    trusted_sites,
)
from tmrca_dask.analyses.allele_age.origins import FEWEST_IN_ORIGIN
from tmrca_dask.coalescent.bits import pack
from tmrca_dask.coalescent.site import Flank

VIEWS = 2
"""Each simulation is seen so many times, with other flaws."""
# With this F_ST or more, a sample counts as pooled, and a reference as diverged.
POOLED_DRIFT, DIVERGED_DRIFT = 0.03, 0.1


def simulate_examples(seed: int, batch: int, alleles: int) -> dict[str, np.ndarray]:
    rng = np.random.default_rng([seed, batch])
    chance, neutral = Chance(rng), neutral_haplotypes(min(alleles // 20 + 1, 30), rng)
    drawn = (draw_allele(chance, chance(SWEEP_SHARE)) for _ in range(alleles))
    return _columns([row for allele in drawn for row in _views(chance, allele, neutral)])


def simulate_origins(seed: int, batch: int, alleles: int) -> dict[str, np.ndarray]:
    """Single origins of alleles that arose several times."""
    rng = np.random.default_rng([seed, batch, 2])
    chance, neutral = Chance(rng), neutral_haplotypes(min(alleles // 20 + 1, 30), rng)
    drawn = (draw_allele(chance, is_sweep=True, recurs=True) for _ in range(alleles))
    return _columns([row for allele in drawn for row in _origin_views(chance, allele, neutral)])


def _columns(rows: list[dict[str, object]]) -> dict[str, np.ndarray]:
    found = {
        name: np.array(np.broadcast_arrays(*(row[name] for row in rows)), np.float32) for name in rows[0]
    }
    return found | {name: found[name].astype(np.float16) for name in ("genotypes", "haplotypes")}


class Simulated(NamedTuple):
    simulation: Simulation
    window: Window
    dated: np.ndarray
    """Which haplotypes count as carriers."""
    frequency: float
    centre: float
    """Where the allele is taken to be, in the true mutability."""
    is_finished: bool
    arose_once: bool
    old_generations: float
    """A mutation this old may be shared with another population."""

    @classmethod
    def draw(cls, chance: Chance, allele: Allele, neutral: Neutral) -> "Simulated | None":
        dated, population, selection = (
            allele.derived ^ allele.is_ancestral,
            allele.population,
            allele.selection,
        )
        frequency, alleles = float(dated[allele.in_population].mean()), dated.astype(np.int8)
        if population.reference >= 0:
            carrying = np.repeat(dated.reshape(-1, 2).any(axis=1), 2)
            alleles[carrying != allele.in_population] = -1
        if len(alleles) > 2 * MOST_PEOPLE:
            alleles = choose_people(
                alleles, min(MOST_CARRIERS, round(170 * (1 + frequency))), MOST_NON_CARRIERS
            )
        kept = np.flatnonzero(alleles >= 0)[: 2 * MOST_PEOPLE]
        dated, window, rng = dated[kept], draw_window(chance, allele), chance.rng
        simulation = simulate_region(
            population.demography,
            allele.trajectory,
            allele.deme[kept],
            allele.derived[kept],
            dated,
            window.sequence,
            neutral,
            rng,
            selection.recurrence if selection else 0.0,
        )
        if simulation is None or dated.sum() < 3:
            return None
        old = population.size * chance.between(0.05, 0.4)
        arose_once = simulation.origin[dated].max() == 0 and not allele.is_ancestral
        if not (allele.is_sweep and population.reference < 0 and ((~dated).sum() < 2 or frequency > 0.975)):
            return (
                None
                if dated.all()
                else cls(simulation, window, dated, frequency, 0.0, False, arose_once, old)
            )
        # As a scan reports a finished sweep: everyone counts as a carrier, and the centre is a little off.
        off = 0.2 * rng.random() * rng.standard_normal() / simulation.tmrca_generations[1]
        off = np.clip(off, *window.stated_morgans[[0, -1]] / 3)
        centre = float(np.interp(off, window.stated_morgans, window.sequence.mutability))
        return cls(simulation, window, np.ones_like(dated), 1.0, centre, True, arose_once, old)

    def focus(self, flaws: Flaws, rng: np.random.Generator, stated_error: float = 0.0) -> Focus | None:
        simulation, true_places = self.simulation, self.window.sequence.mutability
        calls, listed = spoil(
            simulation.calls,
            self.dated,
            simulation.site_generations > self.old_generations,
            np.searchsorted(simulation.mutability, 0),
            flaws,
            rng,
        )
        trusted = np.zeros(len(calls), bool)
        trusted[trusted_sites(calls, stated_error)] = True
        listed &= trusted
        if listed.sum() < 4:
            return None
        stated = self.window.stated_morgans, self.window.stated_mutability
        morgans, mutability = (each - np.interp(self.centre, true_places, each) for each in stated)
        places = simulation.mutability[listed]
        packed = pack(
            calls[listed], *(np.interp(places, true_places, each) for each in (morgans, mutability))
        )
        middle = int(np.count_nonzero(places < self.centre))
        flanks = (
            Flank(middle - 1, -1, -1, 0.0, 0.0, -morgans[0], -mutability[0]),
            Flank(middle, len(places), 1, 0.0, 0.0, morgans[-1], mutability[-1]),
        )
        return Focus(packed, flanks, self.dated.astype(np.int8), self.frequency)


def _views(chance: Chance, allele: Allele, neutral: Neutral) -> Iterator[dict[str, object]]:
    if not (simulated := Simulated.draw(chance, allele, neutral)):
        return
    population, selection, tmrca = allele.population, allele.selection, simulated.simulation.tmrca_generations
    for _ in range(VIEWS):
        flaws = draw_flaws(chance, len(allele.derived) // 2)
        error = flaws.error * chance.near(0.5) if flaws.error and chance(0.5) else 1e-4
        error = chance.between(1e-3, 0.05) if chance(0.01) else error
        if not (focus := simulated.focus(flaws, chance.rng, error)):
            continue
        carriers = round(chance.between(4, MOST_CARRIERS)) if chance(0.05) else MOST_CARRIERS
        non_carriers = round(chance.between(4, MOST_NON_CARRIERS)) if chance(0.05) else MOST_NON_CARRIERS
        focus = replace(focus, alleles=choose_people(focus.alleles, carriers, non_carriers))
        stated = Stated(
            error,
            _stated_size(allele) * chance.near(0.35) if chance(0.2) else None,
            allele.is_ancestral and chance(0.6),
            population.reference >= 0,
        )
        summaries, pilot = summarise(focus, stated, phased=not simulated.is_finished), focus.pilot_generations
        answers = _answers(allele, simulated, flaws)
        yield {
            "genotypes": summaries.genotypes,
            "haplotypes": np.nan if simulated.is_finished else summaries.haplotypes,
            "tmrca": np.log(tmrca[int(not allele.is_ancestral)] / pilot),
            "mutation_age": np.log(allele.trajectory.end_generations[-1] / pilot)
            if simulated.arose_once
            else np.nan,
            "selection": np.log(selection.advantage[0] * pilot)
            if allele.is_plain and not answers["pooled"]
            else np.nan,
            **answers,
        }


def _origin_views(chance: Chance, allele: Allele, neutral: Neutral) -> Iterator[dict[str, object]]:
    if (
        allele.is_ancestral
        or allele.population.reference >= 0
        or not (simulated := Simulated.draw(chance, allele, neutral))
    ):
        return
    simulation, flaws = simulated.simulation, draw_flaws(chance, len(allele.derived) // 2)
    sizes = np.bincount(simulation.origin[simulation.origin >= 0])
    if len(sizes) < 2 or not (whole := simulated.focus(flaws, chance.rng)):
        return
    for origin in chance.rng.permutation(
        np.flatnonzero((sizes >= FEWEST_IN_ORIGIN) & (sizes < len(whole.alleles) - 2))
    )[:3]:
        frequency = whole.frequency * sizes[origin] / sizes.sum()
        alleles = choose_people(
            (simulation.origin == origin).astype(np.int8), MOST_CARRIERS, MOST_NON_CARRIERS
        )
        focus = replace(whole, alleles=alleles, frequency=frequency)
        summaries = summarise(focus, Stated(other_origins=whole.frequency - frequency), phased=True)
        tmrca, mutation_age = np.log(simulation.origin_generations[origin] / focus.pilot_generations)
        yield {
            "genotypes": summaries.genotypes,
            "haplotypes": summaries.haplotypes,
            "tmrca": tmrca,
            "mutation_age": mutation_age,
            "selection": np.nan,
            **_answers(allele, simulated, flaws),
        }


def _answers(allele: Allele, simulated: Simulated, flaws: Flaws) -> dict[str, bool]:
    population = allele.population
    return {
        "sweep": allele.is_sweep,
        "rare_variants_missing": flaws.least_frequency * len(simulated.dated) >= 1,
        "clocks_disagree": simulated.window.clocks_disagree,
        "diverged_panel": population.reference >= 0 and population.drift > DIVERGED_DRIFT,
        "pooled": population.reference < 0 and population.drift > POOLED_DRIFT,
    }


def _stated_size(allele: Allele) -> float:
    """The harmonic mean over the last N generations, as a user might have it from another study."""
    demography = allele.population.demography
    ago = np.linspace(0, allele.population.size, 50)
    return float(
        1 / np.mean(1 / demography.size[np.searchsorted(demography.start_generations, ago, "right") - 1, 0])
    )
