"""The units that the latest run of an analysis set out to compute, so that `status` needs no inputs."""

from dataclasses import dataclass, field

import numpy as np

from tmrca_dask.core import storage
from tmrca_dask.core.identity import digest
from tmrca_dask.core.packing import pack, unpack
from tmrca_dask.results.paths import check_format

FORMAT_VERSION = 1


@dataclass
class Roster:
    job_digest: str
    stages: dict[str, np.ndarray] = field(default_factory=dict)
    """The identities of the units, for each stage reached so far."""

    @property
    def digest(self) -> str:
        return digest(self.job_digest, *self.stages.values())

    def publish(self, url: str) -> None:
        storage.update(url, pack({"format_version": FORMAT_VERSION, **vars(self)}))


def read_roster(url: str) -> Roster | None:
    """None if no run has begun. A damaged roster counts as none: the next run writes it anew."""
    try:
        fields = unpack(storage.read_bytes(url))
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
    check_format(url, fields.pop("format_version"), FORMAT_VERSION)
    return Roster(**fields)
