"""What a job gives all of its analyses: rates, side files and genomes."""

from dataclasses import dataclass

from tmrca_dask.genomes.maps import Recombination
from tmrca_dask.genomes.masks import Mask
from tmrca_dask.genomes.samples import Samples
from tmrca_dask.genomes.sources import Needs, Survey
from tmrca_dask.genomes.store import Genomes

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


@dataclass(frozen=True)
class Study:
    settings: Settings
    genomes: Genomes
