"""The second stage: every estimator for each group of a cohort, over all loci that are fitted together."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from tmrca_dask.analyses.contract import Outcome, Result
from tmrca_dask.analyses.locus_tmrca.clades import Clades
from tmrca_dask.analyses.locus_tmrca.estimators import RobbinsTable, common_exposure, robbins_table
from tmrca_dask.analyses.locus_tmrca.mixture import MixtureFit, TooFewLoci, distinct_rows, mixture_tmrca
from tmrca_dask.analyses.locus_tmrca.population import population_tmrca
from tmrca_dask.core.identity import generator


@dataclass(frozen=True)
class FitTask:
    groups: Sequence[str]
    blocks: Sequence[Outcome]
    rates: np.ndarray
    mutation_rate: float
    variance_cutoff: float
    robbins_bp: int | None


Robbins = Callable[[np.ndarray], tuple[RobbinsTable, np.ndarray]]
"""From the share of each locus that is kept to the table, and to each locus's differences in that share."""


def fit_individuals(task: FitTask, rng: np.random.Generator) -> Result:
    blocks = [block.load() for block in task.blocks]
    differences, callable_bp = (
        np.hstack([block[name] for block in blocks]) for name in ("differences", "callable_bp")
    )
    return {
        "groups": [
            _fit_genome(task, *genome) for genome in zip(task.groups, differences, callable_bp, strict=True)
        ]
    }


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
    return {"groups": [_fit_group(task, clades.differences, callable_bp, mixture, robbins, own)]}


def _fit_genome(task: FitTask, name: str, differences: np.ndarray, callable_bp: np.ndarray) -> Result:
    counts = differences[callable_bp > 0].astype(np.int64)

    def robbins(kept: np.ndarray) -> tuple[RobbinsTable, np.ndarray]:
        # Seeded by the genome alone, so that its numbers do not depend on who shares its unit.
        cut = generator(0, name).binomial(counts, np.minimum(kept, 1))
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
            "tmrca_generations": fit.mean,
            "tmrca_low_generations": fit.low,
            "tmrca_high_generations": fit.high,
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
