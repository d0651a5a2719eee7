"""A job's genomes, read by range."""

from collections.abc import Mapping, Sequence

import numpy as np

from tmrca_dask.genomes.intervals import Intervals
from tmrca_dask.genomes.window import ABSENT, MISSING, Biallelic, Record, Window

__all__ = ["ABSENT", "MISSING", "Biallelic", "Genomes", "Record", "Window"]


class Genomes:
    """Ranges are 0-based and half-open, positions 1-based. Contigs may be spelled any way that matches."""

    samples: tuple[str, ...]
    contigs: Mapping[str, int | None]

    def extent(self, contig: str) -> tuple[int, int]:
        raise NotImplementedError

    def uncovered(self, contig: str, start: int, end: int) -> Intervals:
        raise NotImplementedError

    def fingerprint(self, contig: str, start: int, end: int) -> str:
        raise NotImplementedError

    def site_count(self, contig: str, start: int, end: int) -> int:
        raise NotImplementedError

    def find(self, contig: str, position: int) -> list[Record]:
        raise NotImplementedError

    def find_ids(self, ids: Sequence[str]) -> dict[str, list[Record]]:
        """The records of each ID that has any."""
        raise NotImplementedError

    def carriers(self, contig: str, position: int, allele: str, samples: np.ndarray) -> np.ndarray:
        raise NotImplementedError

    def read(self, contig: str, start: int, end: int, samples: np.ndarray) -> Window:
        raise NotImplementedError

    def understood(self) -> Mapping[str, str]:
        raise NotImplementedError
