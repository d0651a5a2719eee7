"""The last stage: every estimator for each group of a cohort, over all loci that are fitted together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from tmrca_dask.analyses.contract import Outcome, Result
from tmrca_dask.analyses.locus_tmrca.clades import Clades
from tmrca_dask.analyses.locus_tmrca.estimators import RobbinsTable, common_exposure, robbins_table
from tmrca_dask.analyses.locus_tmrca.mixture import MixtureFit, TooFewLoci, distinct_rows, mixture_tmrca
from tmrca_dask.analyses.locus_tmrca.population import population_tmrca
from tmrca_dask.analyses.locus_tmrca.tasks.decoding import DecodeTask, decode_cohort, decode_population
from tmrca_dask.core.identity import generator


@dataclass(frozen=True)
class FitTask:
    groups: Sequence[str]
    blocks: Sequence[Outcome]
    rates: np.ndarray
    mutation_rate: float
    variance_cutoff: float
    robbins_bp: int | None
    seed: int
    linked: DecodeTask | None
    """None under `model: king2016`."""


Robbins = Callable[[np.ndarray], tuple[RobbinsTable, np.ndarray]]
"""From the share of each locus that is kept to the table, and to each locus's differences in that share."""


def fit_pairs(task: FitTask, rng: np.random.Generator) -> Result:
    """`groups` has a result for each, as `_fit_group` gives it, with what `decode_cohort` adds."""
    blocks = [block.load() for block in task.blocks]
    differences, callable_bp = (
        np.hstack([block[name] for block in blocks]) for name in ("differences", "callable_bp")
    )
    groups = [_fit_pair(task, *pair) for pair in zip(task.groups, differences, callable_bp, strict=True)]
    if task.linked:
        exposures = (2 * task.mutation_rate * task.rates * each for each in callable_bp)
        for group, more in zip(groups, decode_cohort(task.linked, differences, exposures), strict=True):
            group |= more
    return {"groups": groups}


def fit_population(task: FitTask, rng: np.random.Generator) -> Result:
    blocks = [block.load() for block in task.blocks]
    callable_bp, open_bp = (
        np.hstack([block[name] for block in blocks]) for name in ("callable_bp", "open_bp")
    )
    seen = callable_bp > 0
    clades = Clades.join([Clades(**block["clades"]) for block in blocks]).select(seen)
    # A pair sees a site when both of its haplotypes do.
    call_rate = np.sqrt(callable_bp.sum() / max(open_bp[seen].sum(), 1))

    def robbins(kept: np.ndarray) -> tuple[RobbinsTable, np.ndarray]:
        return clades.robbins_table(task.variance_cutoff, kept=kept, seed=rng), clades.differences * kept

    mixture = partial(population_tmrca, clades, call_rate=call_rate)
    own = {"haplotypes": clades.haplotypes, "four_gamete_failed": clades.recombined}
    group = _fit_group(task, clades.differences, callable_bp, mixture, robbins, own)
    if task.linked and seen.any():
        group |= decode_population(task.linked, clades, seen, group["columns"])
    return {"groups": [group]}


def _fit_pair(task: FitTask, name: str, differences: np.ndarray, callable_bp: np.ndarray) -> Result:
    counts = differences[callable_bp > 0].astype(np.int64)

    def robbins(kept: np.ndarray) -> tuple[RobbinsTable, np.ndarray]:
        # Not the unit's stream, so that a group's numbers do not depend on who shares its unit.
        cut = generator(task.seed, name).binomial(counts, np.minimum(kept, 1))
        return robbins_table(np.bincount(cut[kept <= 1], minlength=1), task.variance_cutoff), cut

    return _fit_group(task, counts, callable_bp, partial(mixture_tmrca, counts), robbins, {})


def _fit_group(
    task: FitTask,
    differences: np.ndarray,
    callable_bp: np.ndarray,
    mixture: Callable[[np.ndarray], MixtureFit],
    robbins: Robbins,
    own_columns: dict[str, np.ndarray],
) -> Result:
    """`callable_bp` is for all loci, and the other arrays for those at which it is above zero."""
    seen = callable_bp > 0
    lengths = callable_bp[seen] * task.rates[seen]
    exposure = 2 * task.mutation_rate * lengths
    columns = {
        "differences": differences,
        "callable_bp": callable_bp[seen],
        "exposure": exposure,
        **own_columns,
    }
    keys = [differences, callable_bp[seen], exposure]
    try:
        fit = mixture(exposure)
    except TooFewLoci as error:
        result: Result = {"reason": str(error)}
    else:
        common_bp = task.robbins_bp or common_exposure(lengths)
        kept = common_bp / lengths
        table, cut = robbins(kept)
        cut = np.where(kept <= 1, cut, np.nan)
        common = 2 * task.mutation_rate * common_bp
        columns |= {
            "mixture_generations": fit.mean,
            "mixture_low_generations": fit.low,
            "mixture_high_generations": fit.high,
            "robbins_differences": cut,
            "robbins_generations": table.at(np.nan_to_num(cut, nan=table.loci.size)) / common,
        }
        keys.append(np.nan_to_num(cut, nan=-1))
        result = {
            "reason": None,
            "edges": fit.edges,
            "probability": fit.probability,
            "robbins": vars(table),
            "robbins_bp": common_bp,
            "robbins_exposure": common,
        }
    # Thousands of genomes share few distinct rows each, so a locus stores only the number of its row.
    # A population's rows nearly all differ.
    example, row_of_locus = (np.arange(exposure.size),) * 2 if own_columns else distinct_rows(*keys)
    return result | {
        "seen": np.packbits(seen),
        "row": row_of_locus.astype(np.min_scalar_type(example.size)),
        "columns": {name: values[example] for name, values in columns.items()},
    }
