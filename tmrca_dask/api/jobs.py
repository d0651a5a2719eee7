"""The commands that take a job, as functions. Each imports the engine late, while workers are starting."""

from __future__ import annotations

import os
import posixpath
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from tmrca_dask.analyses.registry import analysis_module
from tmrca_dask.api.arguments import JobSource, PathLike, absolute, as_job
from tmrca_dask.api.report import Report
from tmrca_dask.api.results import Results, job_of
from tmrca_dask.core import storage
from tmrca_dask.engine.observer import Observer
from tmrca_dask.engine.placement import Placement
from tmrca_dask.engine.status import AnalysisStatus, analysis_status
from tmrca_dask.results.paths import OutputPaths
from tmrca_dask.spec.profile import Profile, load_profile

if TYPE_CHECKING:
    from distributed import Client

    from tmrca_dask.engine.plan import Plan


def run(
    job: JobSource,
    *,
    cluster: PathLike | None = None,
    workers: int | None = None,
    client: Client | None = None,
    observer: Observer | None = None,
    report: bool = True,
) -> Results:
    """Run or resume a job: on `client`, or the profile `cluster`, or this machine's cores.

    With none of those named, a small job runs in this process, as any does with `workers=0`.
    A bad job raises `InputError`; a failed unit raises nothing.
    `report=False` saves the second or so that drawing takes, and removes a report that is out of date.
    """
    job = as_job(job)
    placement = Placement(_profile(cluster) if cluster else None, workers, client)
    modules = {analysis_module(params.kind) for params in job.analyses.values()}
    with placement.pool(job.output, preload=["tmrca_dask.engine.drive", *modules]) as pool:
        from tmrca_dask.api.spare_cores import compiling_ahead
        from tmrca_dask.engine.run import run_job

        # A cluster's driver may be on a login node, whose cores are not ours to use.
        has_spare_cores = not (cluster or client or workers in (0, 1))
        with compiling_ahead(job.analyses.values() if has_spare_cores else ()):
            run_job(job, placement, pool, observer or Observer())
    results = Results(job.output, list(job.analyses), job)
    Report(OutputPaths(job.output), list(job.analyses), results.caveats).renew(draw=report)
    return results


def plan(job: JobSource, *, cluster: PathLike | None = None, workers: int | None = None) -> Plan:
    """What `run` would do, and why. Computes and writes nothing."""
    from tmrca_dask.engine.plan import plan_job

    return plan_job(as_job(job), _profile(cluster), workers)


def status(job: JobSource) -> dict[str, AnalysisStatus]:
    """Each analysis's progress and failures, and whether the job or an input has changed since."""
    job = as_job(job, check_files=False)
    return {name: analysis_status(job, name) for name in job.analyses}


def submit(job: PathLike, *, cluster: PathLike, workers: int | None = None) -> str:
    """Hand a job file's driver to the batch scheduler of the profile `cluster`, and say how to follow it."""
    from tmrca_dask.clusters import submit_driver
    from tmrca_dask.engine.inputs import JobInputs
    from tmrca_dask.engine.run import check_output

    profile, inputs = _profile(cluster), JobInputs(as_job(job))
    check_output(inputs.job)
    inputs.paths.check_writable()
    return submit_driver(profile, absolute(job), absolute(cluster), inputs.job.output, workers)


def import_genomes(
    genomes: PathLike | Sequence[PathLike],
    store: PathLike,
    *,
    cluster: PathLike | None = None,
    workers: int | None = None,
    client: Client | None = None,
    observer: Observer | None = None,
) -> Mapping[str, str]:
    """Convert VCF or BCF files to one VCF Zarr store, which many jobs can then name. Says what was kept."""
    patterns = [genomes] if isinstance(genomes, str | os.PathLike) else genomes
    store = absolute(store)
    placement = Placement(_profile(cluster) if cluster else None, workers, client)
    modules = ["tmrca_dask.engine.drive", "tmrca_dask.genotypes.sources"]
    with placement.pool(posixpath.dirname(store), preload=modules) as pool:
        from tmrca_dask.engine.drive import PoolMap
        from tmrca_dask.genotypes.sources import import_store, survey

        found = survey([url for pattern in patterns for url in storage.expand(absolute(pattern))])
        return import_store(found, store, PoolMap(pool, observer or Observer()))


def prune(*jobs: JobSource, everything: bool = False, dry_run: bool = False) -> int:
    """Remove from these jobs' output folders the imported genotypes that none of them uses, or `everything`.

    A folder stands for the job that last ran into it. Results stay. Returns the bytes freed.
    """
    from tmrca_dask.engine.inputs import JobInputs
    from tmrca_dask.genotypes.sources import Survey, prune_imports

    surveys: dict[str, list[Survey]] = {}
    for job in map(job_of, jobs):
        surveys.setdefault(job.output, []).extend([] if everything else [JobInputs(job).survey])
    return sum(
        prune_imports(used, OutputPaths(output).genomes, dry_run=dry_run) for output, used in surveys.items()
    )


def _profile(cluster: PathLike | None) -> Profile:
    return load_profile(None if cluster is None else absolute(cluster))
