"""Writes the table `history`: each genome's own, and then each population's and that between every two."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tmrca_dask.analyses.contract import Outcome, TableWriter
from tmrca_dask.analyses.locus_tmrca.fitted import GroupFit
from tmrca_dask.analyses.locus_tmrca.groups import Cohort
from tmrca_dask.analyses.locus_tmrca.model.history import (
    SpanRates,
    linked_rates,
    mixture_rates,
    relative_rates,
)
from tmrca_dask.analyses.locus_tmrca.model.linked import LinkedModel
from tmrca_dask.core.bounds import Z_95


@dataclass
class _Pool:
    """What the groups of a population, or between two, have shown so far."""

    cohort: Cohort
    groups: int = 0
    linked: int = 0
    """How many of them bear the linked model out."""
    distributions: list[tuple[np.ndarray, np.ndarray]] = field(default_factory=list)
    """Those of the pairs that do not."""


class HistoryWriter:
    def __init__(self, writer: TableWriter, within: str, mutation_rate_log_sd: float) -> None:
        self._writer, self._of_genomes, self._rate_sd = writer, within == "individual", mutation_rate_log_sd
        self._pools: dict[tuple[str, str], _Pool] = {}

    def add(self, cohort: Cohort, group: str, chromosomes: str, fit: GroupFit) -> None:
        if fit.reason and not fit.model:
            return
        own = [fit.distribution()] if fit.are_pairs and not fit.model else []
        if self._of_genomes:
            label = {"group": group, "chromosomes": chromosomes, "population": cohort.population, "pairs": 1}
            self._write(label, linked_rates(fit.model) if fit.model else mixture_rates(own), fit.model)
        if cohort.pool:
            pool = self._pools.setdefault((cohort.pool, chromosomes), _Pool(cohort))
            pool.groups += 1
            pool.linked += fit.model is not None
            pool.distributions += own

    def write_pools(self, fitted: Mapping[tuple[str, str], Outcome]) -> None:
        found: dict[tuple[str, str], tuple[SpanRates, LinkedModel | None, int]] = {}
        for key, pool in self._pools.items():
            if self._of_genomes and pool.groups < 2:
                continue
            if 2 * pool.linked < pool.groups and pool.distributions:
                found[key] = mixture_rates(pool.distributions), None, len(pool.distributions)
            elif pool.linked and key in fitted and (stored := fitted[key].load())["model"]:
                shared = LinkedModel(**stored["model"])
                found[key] = linked_rates(shared), shared, stored["pairs"]
        for (name, chromosomes), (spans, model, pairs) in found.items():
            cohort = self._pools[name, chromosomes].cohort
            sides = {"population": cohort.population, "other_population": cohort.other_population}
            label: dict[str, Any] = {"group": name, "chromosomes": chromosomes, **sides, "pairs": pairs}
            within = [
                found[side, chromosomes][0]
                for side in sides.values()
                if side and (side, chromosomes) in found
            ]
            if len(within) == 2:
                label["relative_rate"] = relative_rates(spans, *within)
            self._write(label, spans, model)

    def _write(self, label: Mapping[str, Any], spans: SpanRates, model: LinkedModel | None) -> None:
        size, factor = 0.5 / spans.rates, np.exp(Z_95 * np.hypot(spans.log_sd, self._rate_sd))
        self._writer.add_columns(
            {
                **label,
                "start_generations": spans.edges[:-1],
                "end_generations": spans.edges[1:],
                "coalescence_rate": spans.rates,
                "effective_size": size,
                "effective_size_low": size / factor,
                "effective_size_high": size * factor,
                "recombination_rate": model.recombination_rate if model else None,
            }
        )
