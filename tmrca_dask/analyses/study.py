"""What a job gives all of its analyses: rates, side files and genomes."""

from dataclasses import dataclass

import numpy as np

from tmrca_dask.core.intervals import Intervals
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


@dataclass(frozen=True)
class Study:
    settings: Settings
    genomes: Genomes
    reading: Reading

    def callable(self, contig: str, start: int, end: int) -> Intervals:
        """The bases of a range that the shared masks allow and the data covers."""
        return self.settings.mask.callable(contig, start, end) - self.genomes.uncovered(contig, start, end)

    def span(self, contig: str) -> tuple[int, int]:
        """From the first base that the data covers to the last. Empty if it covers none."""
        end = max(self.genomes.contigs[contig] or 0, self.genomes.extent(contig)[1])
        covered = Intervals(0, end) - self.genomes.uncovered(contig, 0, end)
        return (int(covered.starts[0]), int(covered.ends[-1])) if len(covered) else (0, 0)

    def own_masks(self, contig: str, start: int, end: int, samples: np.ndarray) -> list[Intervals] | None:
        """For `Genomes.read`: each sample's callable bases, if every genome has a mask of its own."""
        mask, names = self.settings.mask, self.genomes.samples
        return (
            [mask.callable(contig, start, end, names[each]) for each in samples] if mask.per_sample else None
        )
