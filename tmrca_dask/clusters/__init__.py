"""Workers from wherever a profile says. Nothing here imports Dask until a cluster is first used."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from tmrca_dask.clusters.base import Cluster, ClusterError
from tmrca_dask.core.errors import InputError

if TYPE_CHECKING:
    from distributed import Client

    from tmrca_dask.spec.profile import Profile

__all__ = ["Cluster", "ClusterError", "borrow_client", "job_script", "open_cluster", "submit_driver"]


def open_cluster(profile: Profile, workers: int | None, folder: str, preload: Sequence[str] = ()) -> Cluster:
    """A context manager. Entering is instant, and asks nothing of a queue until `client` is first used.

    `folder` is the job's output, which gets a queue's logs. Local workers start to import the modules in
    `preload` at once, so enter early.
    """
    if profile.kind == "local":
        from tmrca_dask.clusters.local import ThisMachine

        return ThisMachine(profile, workers, preload)
    if profile.kind == "kubernetes":
        from tmrca_dask.clusters.kubernetes import KubernetesCluster

        return KubernetesCluster(profile, workers)
    if profile.is_batch:
        from tmrca_dask.clusters.jobqueue import BatchCluster

        return BatchCluster(profile, workers, folder)
    from tmrca_dask.clusters.remote import CustomCluster, ExistingCluster, GatewayCluster

    remote: dict[str, Callable[[Profile, int | None], Cluster]] = {
        "existing": ExistingCluster,
        "gateway": GatewayCluster,
        "custom": CustomCluster,
    }
    return remote[profile.kind](profile, workers)


def borrow_client(client: Client) -> Cluster:
    """Like `open_cluster`, on the caller's own client, which is left open."""
    from tmrca_dask.clusters.remote import BorrowedCluster

    return BorrowedCluster(client)


def job_script(profile: Profile, folder: str, workers: int | None = None) -> str | None:
    """What a queue would be given for each job of workers, without credentials. None if there is no queue."""
    return open_cluster(profile, workers, folder).job_script()


def submit_driver(
    profile: Profile, job_url: str, profile_url: str, folder: str, workers: int | None = None
) -> str:
    """Hand `tmrca run` itself to the batch system. Returns what to tell the user."""
    from tmrca_dask.clusters.jobqueue import BatchCluster

    if not profile.is_batch:
        raise InputError(
            f"`tmrca submit` needs a batch system, and the profile's `kind` is {profile.kind}. "
            "Use `tmrca run`, or on Kubernetes the manifests in deploy/kubernetes."
        )
    arguments = ["run", job_url, "--cluster", profile_url, *(["--workers", str(workers)] if workers else [])]
    return BatchCluster(profile, workers, folder).submit_driver(arguments)
