"""Runs a job: validates, imports, computes what storage lacks, and collects."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import chain, islice

from tmrca_dask.analyses.registry import analysis_type
from tmrca_dask.analyses.study import Study
from tmrca_dask.core import storage
from tmrca_dask.core.blas import one_blas_thread
from tmrca_dask.core.errors import InputError
from tmrca_dask.core.identity import digest, source_digest
from tmrca_dask.core.outages import retry_on_outage
from tmrca_dask.engine.drive import PoolMap, drive
from tmrca_dask.engine.executor import Pool
from tmrca_dask.engine.inputs import JobInputs, input_summary
from tmrca_dask.engine.job_record import input_patterns, job_digest, record_last_job, resolved
from tmrca_dask.engine.observer import Observer
from tmrca_dask.engine.placement import Placement
from tmrca_dask.engine.stage_state import Stages
from tmrca_dask.results.draft import open_draft
from tmrca_dask.results.folder import ResultFolder
from tmrca_dask.results.parts import DamagedPart
from tmrca_dask.results.paths import OutputPaths
from tmrca_dask.results.provenance import Provenance, library_versions, read_provenance
from tmrca_dask.results.roster import Roster
from tmrca_dask.results.stamps import Stamp, stamp
from tmrca_dask.spec.job import Job


@one_blas_thread()
def run_job(job: Job, placement: Placement, pool: Pool, observer: Observer) -> None:
    # Before anything is read, so that a file that changes during the run is seen to have changed.
    patterns = {pattern for name in job.analyses for pattern in input_patterns(job, name).values()}
    stamps = {pattern: found for pattern in patterns if (found := stamp(pattern))}
    check_output(job)
    # Not retried: a mistyped endpoint must fail at once.
    inputs = JobInputs(job)
    inputs.paths.check_writable()
    while True:
        # Reading a damaged part removes it, so the next attempt computes its units again.
        with suppress(DamagedPart):
            return retry_on_outage(lambda: _attempt(inputs, stamps, placement, pool, observer))


def check_output(job: Job) -> None:
    """Refuses a job whose tables would replace a file that we did not write, or their own input."""
    for name, params in job.analyses.items():
        tables = analysis_type(params.kind).tables
        names = [table.name + suffix for table in tables for suffix in (".parquet", ".tsv")]
        ResultFolder(OutputPaths(job.output), name).check_free(names, _local_inputs(job, name))


def _local_inputs(job: Job, name: str) -> list[str]:
    """Those that the analysis must leave alone. Another analysis may read its tables as it wrote them."""
    edited = ResultFolder(OutputPaths(job.output), name).edited()
    urls = []
    for reader in job.analyses if edited else [name]:
        for pattern in filter(storage.is_local, input_patterns(job, reader).values()):
            with suppress(InputError):
                urls += [
                    url for url in storage.expand(pattern) if reader == name or url.endswith(tuple(edited))
                ]
    return urls


def _attempt(
    inputs: JobInputs, stamps: Mapping[str, Stamp], placement: Placement, pool: Pool, observer: Observer
) -> None:
    pool.discard()
    study = inputs.study(PoolMap(pool, observer))
    # Checked first, so that a fault in the last analysis does not wait for the first to be computed.
    ready = {
        name: _AnalysisRun(inputs, study, name)
        for name, params in inputs.job.analyses.items()
        if not params.upstream()
    }
    record_last_job(inputs.job)
    observer.input_summary("Inputs", input_summary(study))
    for name, run in ready.items():
        observer.input_summary(name, run.input_summary)
    for name in inputs.job.analyses:
        if name not in ready:
            ready[name] = _AnalysisRun(inputs, study, name)
            observer.input_summary(name, ready[name].input_summary)
        run = ready.pop(name)
        computed_any = run.compute(pool, observer)
        run.collect(stamps, placement, rebuild=computed_any)


class _AnalysisRun:
    def __init__(self, inputs: JobInputs, study: Study, name: str) -> None:
        self._job, self._paths, self._study, self._name = inputs.job, inputs.paths, study, name
        self._analysis = inputs.analysis(name, study)
        self._roster = Roster(job_digest(inputs.job, name))
        self._stages = Stages(name, self._analysis, inputs.job.seed, inputs.paths)
        # Listing the first stage's units reads the maps and masks that they use, and may refuse them.
        self._first_stage = list(islice(self._stages, 1))
        self.input_summary = self._analysis.input_summary()

    def compute(self, pool: Pool, observer: Observer) -> bool:
        """Whether any unit had to be computed."""
        computed_any = False
        for state in chain(self._first_stage, self._stages):
            stage, pending = state.stage.name, state.pending()
            self._roster.stages[stage] = state.identities
            with observer.progress(f"{self._name}: {stage}", len(pending), int((~pending).sum())) as advance:
                if pending.any():
                    computed_any = True
                    self._roster.publish(self._paths.roster(self._name))
                    seconds = float(state.seconds[pending].sum())
                    if pending.sum() > 1:
                        pool.expect(seconds)
                    state.ledger.add(drive(pool, state.recipe, state.pending_units(), seconds, advance))
        self._roster.publish(self._paths.roster(self._name))
        return computed_any

    def collect(self, stamps: Mapping[str, Stamp], placement: Placement, *, rebuild: bool) -> None:
        """Build the tables, unless those that are there were built from the very same."""
        folder = ResultFolder(self._paths, self._name)
        now, before = self._provenance(stamps, placement), folder.provenance
        if before and not rebuild and _same_sources(before, now) and folder.is_intact():
            now = replace(before, job=now.job, input_stamps=now.input_stamps)
        else:
            years_log_sd = self._job.uncertainty.generation_years_log_sd
            with open_draft(self._paths, self._job.generation_years, years_log_sd) as draft:
                self._analysis.collect(self._stages.computed, draft)
                now = replace(now, notes=draft.notes, files=draft.entries)
                now = replace(now, file_stamps=folder.publish(draft))
        now.publish(self._paths.provenance(self._name))

    def _provenance(self, stamps: Mapping[str, Stamp], placement: Placement) -> Provenance:
        """All but what `collect` adds."""
        stages = [state.record() for state in self._stages.reached.values()]
        sources = {name: read_provenance(self._paths.provenance(name)) for name in self._analysis.upstream}
        upstream = {name: source.content_digest for name, source in sources.items() if source}
        patterns = input_patterns(self._job, self._name)
        counts = [(stage.done, stage.skipped, stage.failed) for stage in stages]
        return Provenance(
            analysis=self._name,
            kind=self._analysis.params.kind,
            seed=self._job.seed,
            job=resolved(self._job),
            cluster=placement.record(),
            understood={**input_summary(self._study), **self.input_summary},
            stages=stages,
            notes=[],
            files=[],
            roster_digest=self._roster.digest,
            input_stamps={place: stamps[pattern] for place, pattern in patterns.items() if pattern in stamps},
            upstream=upstream,
            content_digest=digest(self._roster.digest, counts, upstream, source_digest(), library_versions()),
        )


def _same_sources(before: Provenance, now: Provenance) -> bool:
    return (
        before.content_digest == now.content_digest
        and before.input_stamps.keys() == now.input_stamps.keys()
        and all(found.same_as(now.input_stamps[place]) for place, found in before.input_stamps.items())
    )
