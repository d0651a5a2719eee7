"""The linked model's part of the last stage.

To a group's result it adds `model`, the fields of the `LinkedModel`, unless its loci refute that; `times`,
packed for each locus that the group has, where they better the mixture estimator's; and `flanks_used`.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass

import numpy as np

from tmrca_dask.analyses.contract import Outcome, Result
from tmrca_dask.analyses.locus_tmrca.clades import Clades
from tmrca_dask.analyses.locus_tmrca.model.linked import LinkedModel, Rates, date_pair, fit_linked
from tmrca_dask.analyses.locus_tmrca.model.roots import date_population, refine_roots
from tmrca_dask.analyses.locus_tmrca.tasks.differences import load_sequences
from tmrca_dask.analyses.locus_tmrca.tasks.histories import load_lattices

_CODES_PER_LOG, _CODE_OF_ONE = 2_000, 20_000
"""Times are stored to 1 part in 4,000, which makes the parts and the table several times smaller."""


@dataclass(frozen=True)
class DecodeTask:
    stretches: Sequence[Outcome]
    differences: Sequence[Outcome]
    history: Outcome | None
    """The model that the cohort's pairs share. Without it, each genome learns its own."""
    rates: Rates


def decode_cohort(
    task: DecodeTask, differences: np.ndarray, exposures: Iterable[np.ndarray]
) -> Iterator[Result]:
    """For each pair, given its counts and exposures at all the loci."""
    lattices, shared = load_lattices(task.stretches), _shared_model(task)
    every = [load_sequences(outcome.load()) for outcome in task.differences]
    for index, (counts, exposure) in enumerate(zip(differences, exposures, strict=True)):
        own = [[pairs[index]] for pairs in every]
        model = shared if task.history else fit_linked(lattices, own, task.rates)
        if model is None or not exposure.any():
            yield {}
        else:
            times, refuted = date_pair(model, lattices, own, counts, exposure)
            own_times = None if times is None else times[:, exposure > 0]
            yield _result(None if refuted else model, own_times) | {"flanks_used": times is not None}


def decode_population(
    task: DecodeTask, clades: Clades, seen: np.ndarray, columns: Mapping[str, np.ndarray]
) -> Result:
    """`clades` and the mixture's `columns` are for the loci that are `seen`."""
    model, times = _shared_model(task), None
    if model:
        sequences = (load_sequences(outcome.load()) for outcome in task.differences)
        haplotypes, lattices = int(np.median(clades.haplotypes)), load_lattices(task.stretches)
        times, refuted = date_population(model, lattices, sequences, haplotypes, clades.reach.size)
        model = None if refuted else model
    if times is not None:
        return _result(model, times[:, seen]) | {"flanks_used": True}
    if "mixture_generations" in columns and (clades.haplotypes > 2).any():
        mixture = np.array([columns[f"mixture{end}_generations"] for end in ("", "_low", "_high")])
        times = refine_roots(clades, columns["exposure"], mixture)
    return _result(model, times)


def unpack_times(codes: np.ndarray) -> np.ndarray:
    return np.exp((np.arange(2**16) - _CODE_OF_ONE) / _CODES_PER_LOG)[codes]


def _result(model: LinkedModel | None, times: np.ndarray | None) -> Result:
    result: Result = {"model": asdict(model)} if model else {}
    if times is not None:
        codes = np.rint(np.log(times) * _CODES_PER_LOG) + _CODE_OF_ONE
        result["times"] = np.clip(codes, 0, 2**16 - 1).astype(np.uint16)
    return result


def _shared_model(task: DecodeTask) -> LinkedModel | None:
    fields = task.history.load()["model"] if task.history else None
    return LinkedModel(**fields) if fields else None
