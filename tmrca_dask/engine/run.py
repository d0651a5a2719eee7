"""Runs a job: validates, imports, computes what storage lacks, and collects."""

from collections.abc import Mapping
from itertools import chain, islice

from tmrca_dask.analyses.study import Study
from tmrca_dask.core import storage
from tmrca_dask.core.outages import patiently
from tmrca_dask.engine.census import Census
from tmrca_dask.engine.drive import PoolMap, drive
from tmrca_dask.engine.inputs import JobInputs, understood
from tmrca_dask.engine.observer import Observer
from tmrca_dask.engine.pool import Pool
from tmrca_dask.engine.status import job_digest, resolved
from tmrca_dask.engine.venue import Venue
from tmrca_dask.results.draft import open_draft
from tmrca_dask.results.parts import DamagedPart
from tmrca_dask.results.provenance import Provenance, read_provenance
from tmrca_dask.results.roster import Roster
from tmrca_dask.spec.job import Job


def run_job(job: Job, venue: Venue, pool: Pool, observer: Observer) -> None:
    # Not retried: a mistyped endpoint must fail at once.
    inputs = JobInputs(job)
    inputs.layout.check_writable()
    while True:
        try:
            return patiently(lambda: _attempt(inputs, venue, pool, observer))
        except DamagedPart:
            # Reading the part removed it, so the next attempt computes its units again.
            continue


def _attempt(inputs: JobInputs, venue: Venue, pool: Pool, observer: Observer) -> None:
    pool.discard()
    study = inputs.study(PoolMap(pool, observer))
    # Checked first, so that a fault in the last analysis does not wait for the first to be computed.
    ready = {
        name: _AnalysisRun(inputs, study, name)
        for name, params in inputs.job.analyses.items()
        if not params.upstream()
    }
    observer.understood("Inputs", understood(study))
    for name, run in ready.items():
        observer.understood(name, run.understood)
    for name in inputs.job.analyses:
        if name not in ready:
            ready[name] = _AnalysisRun(inputs, study, name)
            observer.understood(name, ready[name].understood)
        run = ready.pop(name)
        run.collect(run.compute(pool, observer), venue)


class _AnalysisRun:
    def __init__(self, inputs: JobInputs, study: Study, name: str) -> None:
        self._job, self._layout, self._study, self._name = inputs.job, inputs.layout, study, name
        self._analysis = inputs.analysis(name, study)
        self._roster = Roster(job_digest(inputs.job, name))
        censuses = inputs.censuses(name, self._analysis)
        # Listing the first stage's units reads the maps and masks that they use, and may refuse them.
        self._censuses = chain(list(islice(censuses, 1)), censuses)
        self.understood = self._analysis.understood()

    def compute(self, pool: Pool, observer: Observer) -> dict[str, Census]:
        censuses = {}
        for census in self._censuses:
            stage = census.stage.name
            censuses[stage] = census
            self._roster.stages[stage] = census.identities
            self._roster.publish(self._layout.roster(self._name))
            pending = census.pending()
            with observer.progress(f"{self._name}: {stage}", len(pending), int((~pending).sum())) as advance:
                if pending.any():
                    seconds = float(census.seconds[pending].sum())
                    census.ledger.add(drive(pool, census.recipe, census.pending_units(), seconds, advance))
        if not censuses:
            self._roster.publish(self._layout.roster(self._name))
        return censuses

    def collect(self, censuses: Mapping[str, Census], venue: Venue) -> None:
        url = self._layout.provenance(self._name)
        with open_draft(self._layout, self._job.generation_years) as draft:
            self._analysis.collect(censuses, draft)
            provenance = Provenance(
                analysis=self._name,
                kind=self._analysis.params.kind,
                seed=self._job.seed,
                job=resolved(self._job),
                cluster=venue.record(),
                understood={**understood(self._study), **self.understood},
                stages=[census.record() for census in censuses.values()],
                notes=draft.notes,
                files=draft.entries,
                roster_digest=self._roster.digest,
            )
            earlier = read_provenance(url)
            tables = [
                table.name + suffix for table in self._analysis.tables for suffix in (".parquet", ".tsv")
            ]
            # An earlier run's report would pass for that of the new tables.
            storage.remove(self._layout.report)
            storage.remove(url)
            draft.publish(self._layout.folder(self._name), [*tables, *(earlier.files if earlier else ())])
        provenance.publish(url)
