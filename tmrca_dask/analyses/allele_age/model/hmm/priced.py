"""The HMM as the default model shows it: on mended phase, with each mismatch already judged by the walk."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from tmrca_dask.analyses.allele_age.model.hmm.fit import StarFit, StarModel, fit_flanks
from tmrca_dask.analyses.allele_age.model.hmm.sides import Region, Side, published_flank, select_side
from tmrca_dask.analyses.allele_age.model.hmm.tracts import StarFlank
from tmrca_dask.analyses.allele_age.model.summaries.haplotype_tracts import (
    IGNORED,
    MUTATED,
    Walk,
    star_generations,
)

# The background of the last tracts is judged on this many sites beyond the ancestor's end.
MARGIN_SITES = 100
NO_GAIN = 1e-20
# The sweep leaks the ancestor into the panel, and long copies of it would explain tracts away.
SHORTER_COPIES = 4.0


def fit_priced(
    region: Region,
    major_code: np.ndarray,
    walks: Sequence[Walk],
    carriers: np.ndarray,
    panel: np.ndarray,
    model: StarModel,
    rng: np.random.Generator,
    wanted_ess: float,
) -> StarFit:
    """`walks` went over this region's rows and columns, of which `major_code` is the commoner allele."""
    calls = region.calls.copy()
    for walk, step in zip(walks, (-1, 1), strict=True):
        for person, site in walk.switches:
            tail = calls[site::step, 2 * person : 2 * person + 2]
            tail[:] = tail[:, ::-1].copy()
    sides = [select_side(replace(region, calls=calls), side, carriers, panel) for side in range(2)]
    generations = float(np.clip(star_generations(walks), *model.bounds))
    flanks = [
        _priced_flank(side, step, walk, major_code, walk.left_at[carriers], generations, model)
        for side, step, walk in zip(sides, (-1, 1), walks, strict=True)
    ]
    return fit_flanks(sides, flanks, generations, model.bounds, rng, wanted_ess)


def _priced_flank(
    side: Side,
    step: int,
    walk: Walk,
    major_code: np.ndarray,
    left_at: np.ndarray,
    generations: float,
    model: StarModel,
) -> StarFlank:
    """The flank as far as the ancestor goes. Tracts that get there are censored.

    At the rough t, a mutation costs the same on a tract and off it, so it dates the tract without ending it.
    Any other mismatch on a tract is a genotype error.
    """
    reach, kept = (np.searchsorted(step * side.rows, step * end) for end in (walk.stop, left_at))
    rows = side.rows[:reach]
    ancestor = walk.ancestor[rows] ^ (side.codes[:reach, 1] == major_code[rows])
    mutated = (walk.verdict[rows] == MUTATED) & bool(model.mutation_rate)
    ignored = np.isin(walk.verdict[rows], (MUTATED, IGNORED)) & ~mutated
    size = SHORTER_COPIES * model.effective_size
    whole = published_flank(side.take(slice(reach + MARGIN_SITES)), model.mutation_rate, size)
    alleles, gain, mutability = whole.alleles[:reach], whole.gain[:reach], whole.mutability[: reach + 1]
    gain[ignored] = 1
    if mutated.any():
        has_mutation = alleles[mutated] == 1 - ancestor[mutated, None]
        gain[mutated] = np.where(has_mutation, 1 / np.expm1(generations * model.mutation_rate), 1)
    gain *= np.exp(np.minimum(generations * np.diff(mutability), 30), dtype=np.float32)[:, None]
    # A carrier that returns to the ancestor further out has still left it, whatever it would gain by staying.
    np.putmask(gain, np.arange(reach)[:, None] >= kept, NO_GAIN)
    return StarFlank(
        alleles=alleles,
        gain=gain,
        morgans=whole.morgans[: reach + 1],
        mutability=mutability,
        error=np.select([mutated, ignored], [0.0, 1.0], model.genotype_error),
        log_prior=np.where(ancestor[:, None] == np.arange(2), 0.0, -np.inf),
        mutation_rate=whole.mutation_rate,
        hint=whole.hint[:reach],
    )
