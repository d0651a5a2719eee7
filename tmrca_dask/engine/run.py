"""Runs a job: validates, imports, computes what storage lacks, and collects."""

from itertools import chain, islice

from tmrca_dask.analyses.study import Study
from tmrca_dask.core import storage
from tmrca_dask.core.blas import one_blas_thread
from tmrca_dask.core.outages import retry_on_outage
from tmrca_dask.engine.drive import PoolMap, drive
from tmrca_dask.engine.executor import Pool
from tmrca_dask.engine.inputs import JobInputs, input_summary
from tmrca_dask.engine.observer import Observer
from tmrca_dask.engine.placement import Placement
from tmrca_dask.engine.stage_state import Stages
from tmrca_dask.engine.status import job_digest, resolved
from tmrca_dask.results.draft import open_draft
from tmrca_dask.results.parts import DamagedPart
from tmrca_dask.results.provenance import Provenance, read_provenance
from tmrca_dask.results.roster import Roster
from tmrca_dask.spec.job import Job


@one_blas_thread()
def run_job(job: Job, placement: Placement, pool: Pool, observer: Observer) -> None:
    # Not retried: a mistyped endpoint must fail at once.
    inputs = JobInputs(job)
    inputs.paths.check_writable()
    while True:
        try:
            return retry_on_outage(lambda: _attempt(inputs, placement, pool, observer))
        except DamagedPart:
            # Reading the part removed it, so the next attempt computes its units again.
            continue


def _attempt(inputs: JobInputs, placement: Placement, pool: Pool, observer: Observer) -> None:
    pool.discard()
    study = inputs.study(PoolMap(pool, observer))
    # Checked first, so that a fault in the last analysis does not wait for the first to be computed.
    ready = {
        name: _AnalysisRun(inputs, study, name)
        for name, params in inputs.job.analyses.items()
        if not params.upstream()
    }
    observer.input_summary("Inputs", input_summary(study))
    for name, run in ready.items():
        observer.input_summary(name, run.understood)
    for name in inputs.job.analyses:
        if name not in ready:
            ready[name] = _AnalysisRun(inputs, study, name)
            observer.input_summary(name, ready[name].understood)
        run = ready.pop(name)
        run.compute(pool, observer)
        run.collect(placement)


class _AnalysisRun:
    def __init__(self, inputs: JobInputs, study: Study, name: str) -> None:
        self._job, self._paths, self._study, self._name = inputs.job, inputs.paths, study, name
        self._analysis = inputs.analysis(name, study)
        self._roster = Roster(job_digest(inputs.job, name))
        self._stages = Stages(name, self._analysis, inputs.job.seed, inputs.paths)
        # Listing the first stage's units reads the maps and masks that they use, and may refuse them.
        self._first_stage = list(islice(self._stages, 1))
        self.understood = self._analysis.input_summary()

    def compute(self, pool: Pool, observer: Observer) -> None:
        for state in chain(self._first_stage, self._stages):
            stage = state.stage.name
            self._roster.stages[stage] = state.identities
            self._roster.publish(self._paths.roster(self._name))
            pending = state.pending()
            with observer.progress(f"{self._name}: {stage}", len(pending), int((~pending).sum())) as advance:
                if pending.any():
                    seconds = float(state.seconds[pending].sum())
                    if pending.sum() > 1:
                        pool.expect(seconds)
                    state.ledger.add(drive(pool, state.recipe, state.pending_units(), seconds, advance))
        if not self._first_stage:
            self._roster.publish(self._paths.roster(self._name))

    def collect(self, placement: Placement) -> None:
        url = self._paths.provenance(self._name)
        with open_draft(self._paths, self._job.generation_years) as draft:
            self._analysis.collect(self._stages.computed, draft)
            provenance = Provenance(
                analysis=self._name,
                kind=self._analysis.params.kind,
                seed=self._job.seed,
                job=resolved(self._job),
                cluster=placement.record(),
                understood={**input_summary(self._study), **self.understood},
                stages=[state.record() for state in self._stages.reached.values()],
                notes=draft.notes,
                files=draft.entries,
                roster_digest=self._roster.digest,
            )
            earlier = read_provenance(url)
            tables = [
                table.name + suffix for table in self._analysis.tables for suffix in (".parquet", ".tsv")
            ]
            # An earlier run's report would pass for that of the new tables.
            storage.remove(self._paths.report)
            storage.remove(url)
            draft.publish(self._paths.folder(self._name), [*tables, *(earlier.files if earlier else ())])
        provenance.publish(url)
