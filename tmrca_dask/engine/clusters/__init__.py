"""Workers from wherever a profile says. Nothing here imports Dask until a cluster is first used."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from tmrca_dask.engine.clusters.base import Cluster, ClusterError

if TYPE_CHECKING:
    from tmrca_dask.spec.profile import Profile

__all__ = ["Cluster", "ClusterError", "job_script", "open_cluster", "submit_driver"]


def open_cluster(profile: Profile, workers: int | None, folder: str, preload: Sequence[str] = ()) -> Cluster:
    """A context manager. Entering is instant, and asks nothing of a queue until `client` is first used.

    `folder` is the job's output, beside which logs are kept. Local workers start to import the modules in
    `preload` at once, so enter early.
    """
    from tmrca_dask.engine.clusters.local import LocalCluster

    return LocalCluster(profile, workers, preload)


def job_script(profile: Profile) -> str | None:
    return None


def submit_driver(profile: Profile, job_url: str) -> str:
    raise NotImplementedError
