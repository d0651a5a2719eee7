"""A job's progress and failures, and whether its results are still current. It opens no input."""

from dataclasses import dataclass, field

import numpy as np

from tmrca_dask import __version__
from tmrca_dask.core import storage
from tmrca_dask.engine.job_record import input_patterns, job_digest, says_the_same
from tmrca_dask.results.ledger import ABSENT, FAILED, Ledger
from tmrca_dask.results.paths import OutputPaths
from tmrca_dask.results.provenance import Provenance, read_provenance
from tmrca_dask.results.roster import read_roster
from tmrca_dask.spec.job import Job

_LISTED_FAILURES = 20
_JOB_CHANGED = "the job has changed"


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
    change: str = ""
    """What has changed since its last run: the job, an input, or an analysis that it reads."""
    earlier_version: bool = False
    """Whether another release made the tables, so that a run might give other numbers."""
    collected: bool = False
    """Whether the tables are those of the last run."""
    stages: dict[str, StageStatus] = field(default_factory=dict)
    failures: list[Failure] = field(default_factory=list)
    """The first few."""

    @property
    def outdated(self) -> bool:
        return bool(self.change)

    @property
    def failed_units(self) -> int:
        return sum(stage.failed for stage in self.stages.values())

    @property
    def complete(self) -> bool:
        return self.collected and not self.outdated and not self.failed_units

    @property
    def state(self) -> str:
        """In a sentence, for the terminal."""
        if not self.started:
            return "not started."
        if self.change:
            return f"{self.change} since its last run. `tmrca plan` shows what would be computed."
        if not self.collected:
            return "unfinished. Its tables are not yet those of this run."
        if self.failed_units:
            return "finished, with failures."
        return "complete." + self.earlier_version * (
            " Another version of tmrca-dask made these results: `tmrca plan` shows what this one would redo."
        )


def analysis_status(job: Job, name: str, *, remote_inputs: bool = True) -> AnalysisStatus:
    """Without `remote_inputs`, no server is asked about an input."""
    paths = OutputPaths(job.output)
    roster = read_roster(paths.roster(name))
    provenance = read_provenance(paths.provenance(name))
    status = AnalysisStatus(started=bool(roster or provenance))
    if provenance and (roster is None or provenance.roster_digest == roster.digest):
        status.collected = True
        status.change = _change(job, name, provenance, remote_inputs)
        status.earlier_version = (
            provenance.versions["tmrca-dask"] != __version__ or not provenance.content_digest
        )
        for record in provenance.stages:  # For results that were copied without their parts.
            status.stages[record.name] = StageStatus(record.done, record.skipped, record.failed, 0)
    elif roster and roster.job_digest != job_digest(job, name):
        status.change = _JOB_CHANGED
    for stage, identities in roster.stages.items() if roster else ():
        ledger = Ledger(paths.parts(name, stage))
        statuses = ledger.statuses(identities)
        status.stages[stage] = StageStatus(*np.bincount(statuses, minlength=ABSENT + 1).tolist())
        for identity in identities[statuses == FAILED][: _LISTED_FAILURES - len(status.failures)]:
            outcome = ledger.outcome(identity.decode())
            status.failures.append(Failure(outcome.key, outcome.reason, outcome.load().get("traceback", "")))
    status.failures.sort(key=lambda failure: failure.unit)
    return status


def _change(job: Job, name: str, provenance: Provenance, remote_inputs: bool) -> str:
    if not provenance.content_digest:  # Release 0.1.0 wrote none.
        analyses = {**job.analyses, name: job.analyses[name].with_first_defaults()}
        job = job.model_copy(update={"analyses": analyses})
    if not says_the_same(job, name, provenance.job):
        return _JOB_CHANGED
    for place, pattern in input_patterns(job, name).items():
        before = provenance.input_stamps.get(place)
        if before and (remote_inputs or storage.is_local(pattern)) and before.differs(pattern):
            return f"its input {storage.redact(pattern)} has changed"
    for source in job.analyses[name].upstream():
        now = read_provenance(OutputPaths(job.output).provenance(source))
        if now and (
            now.content_digest != provenance.upstream.get(source, "")
            or _change(job, source, now, remote_inputs)
        ):
            return f"{source}, which it reads, has changed"
    return ""
