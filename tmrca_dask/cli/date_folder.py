"""Gives each `tmrca date` command a folder of its own, so that none prints or erases another's answer."""

import contextlib
import os
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

from tmrca_dask.api.results import analyses_in
from tmrca_dask.core import storage
from tmrca_dask.core.errors import InputError
from tmrca_dask.engine.job_record import job_digest, says_the_same
from tmrca_dask.engine.status import analysis_status
from tmrca_dask.results.paths import OutputPaths
from tmrca_dask.results.provenance import read_provenance
from tmrca_dask.spec.job import Job


@contextlib.contextmanager
def numbered_folder(job: Job) -> Iterator[Job]:
    """The job, in the folder where it has run before, or else the first free one of NAME, NAME-2, ..."""

    def at(output: str) -> Job:
        return job.model_copy(update={"output": output})

    (name,) = job.analyses
    existing = map(at, takewhile(os.path.exists, storage.numbered(job.output)))
    own = [
        found for found in existing if (status := analysis_status(found, name)).started and not status.change
    ]
    for candidates in (own, map(at, storage.numbered(job.output))):
        for candidate in candidates:
            if os.path.isfile(candidate.output):
                continue
            with _claim(candidate) as claimed:
                status = analysis_status(candidate, name)
                if claimed and not status.change and analyses_in(candidate.output) in ([], [name]):
                    yield candidate
                    return


@contextlib.contextmanager
def named_folder(job: Job, *, replace: bool) -> Iterator[Job]:
    """Refuses a folder that holds another command's results, or that another is writing to."""
    paths, folder = OutputPaths(job.output), storage.redact(job.output)
    with _claim(job, take_over=replace) as claimed:
        if not claimed:
            raise InputError(
                f"--output: another command is writing to {folder}. Name another folder, or add --replace if "
                "that command was killed."
            )
        for name in () if replace else analyses_in(job.output) or ():
            found = read_provenance(paths.provenance(name))
            if found and not (name in job.analyses and says_the_same(job, name, found.job)):
                raise InputError(
                    f"--output: {folder} holds the results of another command. Name another folder, or add "
                    "--replace to overwrite them."
                )
        yield job


@contextlib.contextmanager
def _claim(job: Job, *, take_over: bool = False) -> Iterator[bool]:
    """Whether no other command is running there. Creating a file is atomic even between a cluster's nodes."""
    if not storage.is_local(job.output):
        yield True
        return
    path = Path(OutputPaths(job.output).scratch, "running-command")
    ours = job_digest(job, *job.analyses)
    new_folders = [folder for folder in path.parents[:2] if not folder.exists()]
    try:
        while not _create(path, ours, "w" if take_over else "x"):
            with contextlib.suppress(FileNotFoundError):
                claimed = path.read_text() == ours
                break
        else:
            claimed = True
    except OSError as error:
        raise InputError(
            f"--output: cannot write to {job.output} ({error.strerror}). Name another folder."
        ) from error
    try:
        yield claimed
    finally:
        if claimed:
            path.unlink(missing_ok=True)
            for folder in new_folders:  # A command that was refused leaves nothing behind.
                with contextlib.suppress(OSError):
                    folder.rmdir()


def _create(path: Path, text: str, mode: str) -> bool:
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open(mode) as file:
            file.write(text)
    except (FileExistsError, FileNotFoundError):
        return False
    return True
