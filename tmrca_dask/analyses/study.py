"""What a job gives all of its analyses: rates, side files and genomes."""

from dataclasses import dataclass

import numpy as np

from tmrca_dask.core.intervals import Intervals
from tmrca_dask.genotypes.coverage import Coverage
from tmrca_dask.genotypes.genomes import Genomes
from tmrca_dask.genotypes.reading import Reading
from tmrca_dask.genotypes.sources import Needs, Survey
from tmrca_dask.inputs.maps import Recombination
from tmrca_dask.inputs.masks import Mask
from tmrca_dask.inputs.samples import Samples
from tmrca_dask.inputs.uncertainty import Uncertainty

__all__ = ["Needs", "Settings", "Study", "Survey"]


@dataclass(frozen=True)
class Settings:
    """Known before any genotype is read."""

    mutation_rate: float
    generation_years: float | None
    effective_size: float | None
    recombination: Recombination | None
    average_recombination: bool | None
    """None leaves it to the analysis."""
    samples: Samples
    mask: Mask
    uncertainty: Uncertainty
    seed: int


@dataclass(frozen=True)
class Study:
    settings: Settings
    reading: Reading
    coverage: Coverage

    @property
    def genomes(self) -> Genomes:
        return self.coverage.genomes

    def callable(self, contig: str, start: int, end: int, targets: Intervals | None = None) -> Intervals:
        """The bases of a range that the shared masks allow and the data covers.

        `targets` are a contig's regions that the user listed. They vouch for bases just past its records.
        """
        return self.coverage.callable(contig, start, end, targets)

    def span(self, contig: str) -> tuple[int, int]:
        """From the first base that the data covers to the last."""
        return self.coverage.span(contig)

    def own_masks(self, contig: str, start: int, end: int, samples: np.ndarray) -> list[Intervals] | None:
        """For `Genomes.read`: each sample's callable bases, if every genome has a mask of its own."""
        mask, names = self.settings.mask, self.genomes.samples
        return (
            [mask.callable(contig, start, end, names[each]) for each in samples] if mask.per_sample else None
        )
