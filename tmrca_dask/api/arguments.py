"""The forms in which callers name a job or a file."""

import os
from collections.abc import Mapping
from typing import Any

from tmrca_dask.core import storage
from tmrca_dask.spec.job import Job, load_job, parse_job

PathLike = str | os.PathLike[str]
JobSource = Job | Mapping[str, Any] | PathLike
"""A job file, or a mapping with the same keys, whose relative paths start from the working folder."""


def as_job(job: JobSource, *, check_files: bool = True) -> Job:
    if isinstance(job, Job):
        return job
    if isinstance(job, Mapping):
        return parse_job(job, os.getcwd(), check_files=check_files)
    return load_job(absolute(job), check_files=check_files)


def absolute(path: PathLike) -> str:
    return storage.resolve(os.fspath(path), os.getcwd())
