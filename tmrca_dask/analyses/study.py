"""What a job gives all of its analyses: rates, side files and genomes."""

from dataclasses import dataclass

from tmrca_dask.genotypes.genomes import Genomes
from tmrca_dask.genotypes.sources import Needs, Survey
from tmrca_dask.inputs.maps import Recombination
from tmrca_dask.inputs.masks import Mask
from tmrca_dask.inputs.samples import Samples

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
