"""The calibrated model's HMM: the published one, on mended phase, with a price for each kind of mismatch."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tmrca_dask.analyses.allele_age.calibration.clades import Clades, read_clades, star_generations
from tmrca_dask.analyses.allele_age.model.hmm.fit import StarFit, StarModel, fit_flanks
from tmrca_dask.analyses.allele_age.model.hmm.phase import NEW_ALLELE_NATS, People, mend_side
from tmrca_dask.analyses.allele_age.model.hmm.sides import Region, Side, published_flank, select_side
from tmrca_dask.analyses.allele_age.model.hmm.tracts import Flank

# The background of the last tracts is judged on this many sites beyond the ancestor's end.
MARGIN_SITES = 100
# What a switch costs in each round of mending. Mending lengthens the ancestor, along which more then show.
SWITCH_NATS = (5.0, 2.0, 2.0)
# So many switches for each carrier turn up in correctly phased data, and are left alone.
CHANCE_SWITCHES = 0.05
NO_GAIN = 1e-20
# The sweep leaks the ancestor into the panel, and long copies of it would explain tracts away.
SHORTER_COPIES = 4.0


@dataclass(frozen=True)
class Reading:
    """A replicate's two sides, with the ancestor and the mutations that the carriers' clades show."""

    sides: Sequence[Side]
    clades: Sequence[Clades]
    switches: int = 0

    @property
    def generations(self) -> float:
        return star_generations(self.clades)

    def runs_off(self, side: int) -> float:
        """The share of the tracts that reach a side's last site."""
        return float(np.mean(self.clades[side].kept == len(self.sides[side].rows)))


def read_sides(region: Region, carriers: np.ndarray, panel: np.ndarray, model: StarModel) -> Reading:
    sides = [select_side(region, side, carriers, panel) for side in range(2)]
    return Reading(sides, [read_clades(side, model.mutation_rate) for side in sides])


def mend_phase(
    reading: Reading,
    region: Region,
    carriers: np.ndarray,
    panel: np.ndarray,
    people: People,
    model: StarModel,
) -> Reading:
    region, switches = replace(region, calls=region.calls.copy()), 0
    for switch_nats in SWITCH_NATS:
        found = 0
        for index, (side, clades) in enumerate(zip(reading.sides, reading.clades, strict=True)):
            prices = _ancestor_prices(side, clades, reading.generations, model)
            rows = region.outwards(index)
            found += mend_side(region, rows, side, clades.ancestor, *prices, switch_nats, carriers, people)
        if found <= CHANCE_SWITCHES * len(carriers):
            break
        reading, switches = read_sides(region, carriers, panel, model), switches + found
    return replace(reading, switches=switches)


def _ancestor_prices(
    side: Side, clades: Clades, generations: float, model: StarModel
) -> tuple[np.ndarray, np.ndarray]:
    """In nats, by site: what a copy of the ancestor gains from a tract, and what a mismatch costs."""
    alone = replace(side.take(slice(len(clades.ancestor))), carriers=clades.ancestor[:, None].copy())
    flank = published_flank(alone, 0.0, model.effective_size)
    gain = np.log(flank.gain[:, 0]) - generations * np.diff(flank.morgans)
    is_new = ~np.any(alone.panel == 1 - alone.carriers, axis=1)
    return gain, np.where(
        is_new | clades.mutated | clades.ignored, NEW_ALLELE_NATS, -np.log(model.genotype_error)
    )


def fit_priced(reading: Reading, model: StarModel, rng: np.random.Generator, wanted_ess: float) -> StarFit:
    generations = min(max(reading.generations, model.bounds[0]), model.bounds[1])
    flanks = [
        _priced_flank(side, clades, generations, model)
        for side, clades in zip(reading.sides, reading.clades, strict=True)
    ]
    return fit_flanks(reading.sides, flanks, generations, model.bounds, rng, wanted_ess)


def _priced_flank(side: Side, clades: Clades, generations: float, model: StarModel) -> Flank:
    """The flank as far as the ancestor goes. Tracts that get there are censored.

    At the rough t, a mutation costs the same on a tract and off it, so it dates the tract without ending it.
    Any other mismatch on a tract is a genotype error.
    """
    reach = len(clades.ancestor)
    size = SHORTER_COPIES * model.effective_size
    whole = published_flank(side.take(slice(reach + MARGIN_SITES)), model.mutation_rate, size)
    alleles, gain, mutability = whole.alleles[:reach], whole.gain[:reach], whole.mutability[: reach + 1]
    gain[clades.ignored] = 1
    if clades.mutated.any():
        has_mutation = alleles[clades.mutated] == 1 - clades.ancestor[clades.mutated, None]
        gain[clades.mutated] = np.where(has_mutation, 1 / np.expm1(generations * model.mutation_rate), 1)
    gain *= np.exp(np.minimum(generations * np.diff(mutability), 30), dtype=np.float32)[:, None]
    # A carrier that returns to the ancestor further out has still left it, whatever it would gain by staying.
    np.putmask(gain, np.arange(reach)[:, None] >= clades.kept, NO_GAIN)
    return Flank(
        alleles=alleles,
        gain=gain,
        morgans=whole.morgans[: reach + 1],
        mutability=mutability,
        error=np.select([clades.mutated, clades.ignored], [0.0, 1.0], model.genotype_error),
        log_prior=np.where(clades.ancestor[:, None] == np.arange(2), 0.0, -np.inf),
        mutation_rate=whole.mutation_rate,
        hint=whole.hint[:reach],
    )
