"""What a run would do, without computing or writing anything."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from tmrca_dask.analyses.registry import analysis_type
from tmrca_dask.analyses.study import Study
from tmrca_dask.clusters import job_script
from tmrca_dask.engine.inputs import JobInputs, input_summary
from tmrca_dask.engine.run import check_output
from tmrca_dask.engine.stage_state import Stages
from tmrca_dask.engine.status import analysis_status
from tmrca_dask.genotypes.sources import ImportNeeded
from tmrca_dask.spec.job import Job
from tmrca_dask.spec.profile import Profile

# Starting the driver and its workers, and drawing the report.
_OVERHEAD_SECONDS = 4.0


@dataclass
class AnalysisPlan:
    stored_units: int = 0
    pending_units: int = 0
    reasons: dict[str, int] = field(default_factory=dict)
    """How many of the pending units would run for each reason."""
    cpu_seconds: float = 0.0
    memory_bytes: int = 0
    """The most that one unit needs."""
    rough: bool = False
    """Whether some units cannot be listed until earlier work is done."""


@dataclass(frozen=True)
class Plan:
    import_bytes: int
    import_cpu_seconds: float
    understood: Mapping[str, str]
    analyses: Mapping[str, AnalysisPlan]
    job_script: str | None
    """What a batch scheduler would be given for each worker."""

    @property
    def cpu_seconds(self) -> float:
        return (
            _OVERHEAD_SECONDS
            + self.import_cpu_seconds
            + sum(plan.cpu_seconds for plan in self.analyses.values())
        )


def plan_job(job: Job, profile: Profile, workers: int | None) -> Plan:
    check_output(job)
    inputs = JobInputs(job)
    script = job_script(profile, job.output, workers)
    try:
        study = inputs.study(None)
    except ImportNeeded as needed:
        plans = {name: _unlisted(inputs, name, "the genotypes are new or changed") for name in job.analyses}
        return Plan(needed.size_bytes, needed.seconds, {}, plans, script)
    plans = {}
    for name in job.analyses:
        waits_for = [
            source
            for source in job.analyses[name].upstream()
            if plans[source].pending_units or not analysis_status(job, source).complete
        ]
        plans[name] = (
            _unlisted(inputs, name, f"waits for {waits_for[0]}")
            if waits_for
            else _listed(inputs, name, study)
        )
    return Plan(0, 0.0, input_summary(study), plans, script)


def _listed(inputs: JobInputs, name: str, study: Study) -> AnalysisPlan:
    analysis = inputs.analysis(name, study)
    whole = analysis.forecast(analysis.params, inputs.settings, inputs.survey)
    plan = AnalysisPlan(cpu_seconds=whole.collect_seconds)
    listed_seconds = 0.0
    for state in Stages(name, analysis, inputs.job.seed, inputs.paths):
        pending = state.pending()
        listed_seconds += state.seconds.sum()
        plan.stored_units += int((~pending).sum())
        if not pending.any():
            continue
        plan.pending_units = int(pending.sum())
        plan.reasons = dict(state.why_pending().most_common())
        plan.cpu_seconds += float(state.seconds[pending].sum())
        plan.memory_bytes = state.memory_bytes
        if not state.stage.final:
            plan.cpu_seconds += max(0.0, whole.seconds - listed_seconds) * pending.mean()
            plan.rough = True
        break
    return plan


def _unlisted(inputs: JobInputs, name: str, reason: str) -> AnalysisPlan:
    params = inputs.job.analyses[name]
    whole = analysis_type(params.kind).forecast(params, inputs.settings, inputs.survey)
    seconds = whole.seconds + whole.collect_seconds
    return AnalysisPlan(0, whole.units, {reason: whole.units}, seconds, whole.memory_bytes, rough=True)
