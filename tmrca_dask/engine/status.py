"""A job's progress and failures, from its output folder alone."""

import posixpath
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from tmrca_dask.core.identity import digest
from tmrca_dask.results.ledger import ABSENT, FAILED, Ledger
from tmrca_dask.results.paths import OutputPaths
from tmrca_dask.results.provenance import read_provenance
from tmrca_dask.results.roster import read_roster
from tmrca_dask.spec.job import Job

_LISTED_FAILURES = 20


@dataclass(frozen=True)
class Failure:
    unit: str
    reason: str
    traceback: str


@dataclass(frozen=True)
class StageStatus:
    done: int
    skipped: int
    failed: int
    to_do: int


@dataclass
class AnalysisStatus:
    started: bool = False
    outdated: bool = False
    """Whether the job has been edited since its last run."""
    collected: bool = False
    """Whether the tables are those of the last run."""
    stages: dict[str, StageStatus] = field(default_factory=dict)
    failures: list[Failure] = field(default_factory=list)
    """The first few."""

    @property
    def failed_units(self) -> int:
        return sum(stage.failed for stage in self.stages.values())

    @property
    def complete(self) -> bool:
        return self.collected and not self.outdated and not self.failed_units


def resolved(job: Job) -> dict[str, Any]:
    return job.model_dump(mode="json", by_alias=True, exclude_none=True)


def job_digest(job: Job, name: str) -> str:
    """Stands for what the job says of one analysis, and stays the same when its whole folder moves."""

    def portable(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: portable(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(portable, value))
        is_path = isinstance(value, str) and value.startswith("/") and job.output.startswith("/")
        return posixpath.relpath(value, job.output) if is_path else value

    fields = resolved(job)
    return digest(portable(fields | {"analyses": fields["analyses"][name]}))


def analysis_status(job: Job, name: str) -> AnalysisStatus:
    paths = OutputPaths(job.output)
    roster = read_roster(paths.roster(name))
    if roster is None:
        return AnalysisStatus()
    provenance = read_provenance(paths.provenance(name))
    status = AnalysisStatus(
        started=True,
        outdated=roster.job_digest != job_digest(job, name),
        collected=provenance is not None and provenance.roster_digest == roster.digest,
    )
    for stage, identities in roster.stages.items():
        ledger = Ledger(paths.parts(name, stage))
        statuses = ledger.statuses(identities)
        status.stages[stage] = StageStatus(*np.bincount(statuses, minlength=ABSENT + 1).tolist())
        for identity in identities[statuses == FAILED][: _LISTED_FAILURES - len(status.failures)]:
            outcome = ledger.outcome(identity.decode())
            status.failures.append(Failure(outcome.key, outcome.reason, outcome.load().get("traceback", "")))
    status.failures.sort(key=lambda failure: failure.unit)
    return status
