"""One model for all the pairs of a population, or for all those between two."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

import numpy as np

from tmrca_dask.analyses.contract import Outcome, Result
from tmrca_dask.analyses.locus_tmrca.model.lattice import Stretch
from tmrca_dask.analyses.locus_tmrca.model.linked import Lattices, Rates, fit_linked
from tmrca_dask.analyses.locus_tmrca.tasks.differences import load_sequences


@dataclass(frozen=True)
class HistoryTask:
    stretches: Sequence[Outcome]
    differences: Sequence[Outcome]
    """One cohort's for each stretch."""
    pairs: int
    """How many of them to take from each."""
    rates: Rates


def fit_history(task: HistoryTask, rng: np.random.Generator) -> Result:
    """`model` has the fields of a `LinkedModel`, or is None."""
    sequences = []
    for outcome in task.differences:
        every = load_sequences(outcome.load())
        sequences.append([every[index] for index in rng.permutation(len(every))[: task.pairs]])
    model = fit_linked(load_lattices(task.stretches), sequences, task.rates)
    return {"model": model and asdict(model), "pairs": max(map(len, sequences))}


def load_lattices(stretches: Sequence[Outcome]) -> Lattices:
    return Lattices([Stretch(**outcome.load()) for outcome in stretches])
