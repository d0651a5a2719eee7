"""What is recorded of a job and its inputs, to tell later whether its results are still those of the job."""

import json
import posixpath
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from tmrca_dask.core import storage
from tmrca_dask.core.errors import InputError
from tmrca_dask.core.identity import digest
from tmrca_dask.core.text import SAMPLE
from tmrca_dask.results.paths import OutputPaths, check_format
from tmrca_dask.results.provenance import read_provenance
from tmrca_dask.spec.job import Job, parse_job

FORMAT_VERSION = 1


def resolved(job: Job) -> dict[str, Any]:
    return job.model_dump(mode="json", by_alias=True, exclude_none=True)


def job_digest(job: Job, name: str) -> str:
    """Stands for what the job says of one analysis, and stays the same when its whole folder moves."""
    return digest(_with_paths(_share(job, name), lambda url: _relative(url, job.output)))


def says_the_same(job: Job, name: str, recorded: Mapping[str, Any]) -> bool:
    """Whether a recorded job asks the same of an analysis, though a later version has added keys since."""
    fields = _redacted(job)
    if recorded == fields:
        return True
    # The output may have moved with its inputs, or alone.
    forms = (moved(form, job.output) for form in (recorded, {**recorded, "output": job.output}))
    wanted = job_digest(moved(fields, job.output) or job, name)
    return any(form and name in form.analyses and job_digest(form, name) == wanted for form in forms)


def moved(recorded: Mapping[str, Any], output: str) -> Job | None:
    """A recorded job, as if it had moved to `output` with its inputs. None if it is no longer valid."""
    fields = _with_paths(recorded, lambda url: storage.resolve(_relative(url, recorded["output"]), output))
    try:
        return parse_job(fields | {"output": output}, output, check_files=False)
    except InputError:
        return None


def input_patterns(job: Job, name: str) -> dict[str, str]:
    """Each path or glob that an analysis may read, by its place in the job."""

    def walk(value: Any, place: str) -> Iterator[tuple[str, str]]:
        if isinstance(value, dict | list):
            for key, item in value.items() if isinstance(value, dict) else enumerate(value):
                yield from walk(item, f"{place}/{key}")
        elif _is_path(value):
            yield place[1:], value.replace(SAMPLE, "*")

    return dict(walk(_share(job, name) | {"output": None}, ""))


def record_last_job(job: Job) -> None:
    content = json.dumps({"format_version": FORMAT_VERSION, "job": _redacted(job)}).encode()
    storage.update(OutputPaths(job.output).last_job, content)


def last_job(paths: OutputPaths, names: list[str]) -> Mapping[str, Any] | None:
    """The job that last ran into a folder, which holds these analyses."""
    try:
        record = json.loads(storage.read_bytes(paths.last_job))
    except (FileNotFoundError, ValueError):
        finished = filter(None, (read_provenance(paths.provenance(name)) for name in names))
        newest = max(finished, key=lambda provenance: provenance.finished, default=None)
        return newest.job if newest else None
    check_format(paths.last_job, record["format_version"], FORMAT_VERSION)
    return dict(record["job"])


def _share(job: Job, name: str) -> dict[str, Any]:
    fields = resolved(job)
    return fields | {"analyses": fields["analyses"][name]}


def _redacted(job: Job) -> dict[str, Any]:
    return dict(_with_paths(resolved(job), storage.redact))


def _relative(url: str, output: str) -> str:
    return posixpath.relpath(url, output) if url.startswith("/") and output.startswith("/") else url


def _is_path(value: Any) -> bool:
    return isinstance(value, str) and (value.startswith("/") or not storage.is_local(value))


def _with_paths(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, Mapping):
        return {key: _with_paths(item, change) for key, item in value.items()}
    if isinstance(value, list):
        return [_with_paths(item, change) for item in value]
    return change(value) if _is_path(value) else value
