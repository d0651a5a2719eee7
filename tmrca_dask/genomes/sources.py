"""From the files that a job names to its genomes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from tmrca_dask.core.errors import TmrcaError
from tmrca_dask.core.tasks import TaskMap
from tmrca_dask.genomes.store import Genomes


@dataclass(frozen=True)
class Needs:
    """What an analysis will read."""

    regions: Sequence[tuple[str, int, int]] = ()
    ids: Sequence[str] = ()
    id_flank_bp: int = 0
    everything: bool = False
    phase: bool = False

    def __or__(self, other: "Needs") -> "Needs":
        return Needs(
            (*self.regions, *other.regions),
            (*self.ids, *other.ids),
            max(self.id_flank_bp, other.id_flank_bp),
            self.everything or other.everything,
            self.phase or other.phase,
        )


@dataclass(frozen=True)
class Survey:
    samples: tuple[str, ...]
    contigs: Mapping[str, int | None]
    size_bytes: int = 0
    build: str | None = None


class ImportNeeded(TmrcaError):
    def __init__(self, size_bytes: int, seconds: float) -> None:
        super().__init__(size_bytes, seconds)
        self.size_bytes = size_bytes
        self.seconds = seconds


def survey(urls: Sequence[str], *, phased: bool = False, build: str | None = None) -> Survey:
    raise NotImplementedError


def open_genomes(survey: Survey, needs: Needs, cache_url: str, run: TaskMap | None) -> Genomes:
    raise NotImplementedError


def import_store(survey: Survey, store_url: str, run: TaskMap) -> None:
    raise NotImplementedError
