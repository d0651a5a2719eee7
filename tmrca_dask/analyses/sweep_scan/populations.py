"""Whom the scan reads for each population: all of its samples, those searched for sweeps, and references."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tmrca_dask.analyses.study import Settings
from tmrca_dask.analyses.sweep_scan.model.sites import MOST_HAPLOTYPES, spread
from tmrca_dask.analyses.sweep_scan.params import SweepScanParams
from tmrca_dask.core.errors import InputError

_MOST_GENOMES = MOST_HAPLOTYPES // 2


class ScannedSamples(NamedTuple):
    members: np.ndarray
    references: dict[str, np.ndarray]
    """Some of each one's samples, and none of the population's own."""

    @property
    def searched(self) -> np.ndarray:
        return self.members[spread(len(self.members), _MOST_GENOMES)]

    @property
    def joint(self) -> Sequence[np.ndarray]:
        return [self.searched, *self.references.values()]


def populations(params: SweepScanParams, settings: Settings) -> dict[str, ScannedSamples]:
    members = settings.samples.members
    references = {label: members(label) for label in params.reference or ()}
    found = {}
    for label in params.populations or settings.samples.finest_populations:
        others = {name: np.setdiff1d(samples, members(label)) for name, samples in references.items()}
        others = {name: samples for name, samples in others.items() if len(samples)}
        most = max(_MOST_GENOMES // max(len(others), 1), 1)
        found[label] = ScannedSamples(
            members(label), {name: each[spread(len(each), most)] for name, each in others.items()}
        )
    if references and not any(population.references for population in found.values()):
        raise InputError(
            "`reference` has no sample outside the population that is scanned. Name another population."
        )
    return found
