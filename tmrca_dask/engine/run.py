"""Runs a job: validates, imports, computes what storage lacks, and collects."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from tmrca_dask.analyses.contract import Analysis
from tmrca_dask.analyses.registry import analysis_module
from tmrca_dask.core import storage
from tmrca_dask.engine.batch import run_batch
from tmrca_dask.engine.census import Census
from tmrca_dask.engine.drive import PoolMap, drive
from tmrca_dask.engine.inputs import JobInputs, understood
from tmrca_dask.engine.observer import Observer
from tmrca_dask.engine.pool import Pool
from tmrca_dask.engine.status import job_digest, resolved
from tmrca_dask.engine.venue import Venue
from tmrca_dask.results.draft import open_draft
from tmrca_dask.results.layout import Layout
from tmrca_dask.results.parts import DamagedPart
from tmrca_dask.results.provenance import Provenance, read_provenance
from tmrca_dask.results.roster import Roster
from tmrca_dask.spec.job import Job


def run_job(job: Job, venue: Venue, observer: Observer) -> None:
    kinds = {params.kind for params in job.analyses.values()}
    with venue.pool(job.output, preload=[run_batch.__module__, *map(analysis_module, kinds)]) as pool:
        inputs = JobInputs(job)
        inputs.layout.check_writable()
        study = inputs.study(PoolMap(pool, observer))
        shared = understood(study)
        # Built first, so that a fault in the last analysis does not wait for the first to be computed.
        ready = {
            name: inputs.analysis(name, study)
            for name, params in job.analyses.items()
            if not params.upstream()
        }
        statements = {name: analysis.understood() for name, analysis in ready.items()}
        observer.understood("Inputs", shared)
        for name in ready:
            observer.understood(name, statements[name])
        for name in job.analyses:
            if name not in ready:
                ready[name] = inputs.analysis(name, study)
                statements[name] = ready[name].understood()
                observer.understood(name, statements[name])
            _AnalysisRun(inputs, name, ready.pop(name), {**shared, **statements[name]}, venue).run(
                pool, observer
            )


@dataclass(frozen=True)
class _AnalysisRun:
    inputs: JobInputs
    name: str
    analysis: Analysis[Any]
    understood: Mapping[str, str]
    venue: Venue

    @property
    def layout(self) -> Layout:
        return self.inputs.layout

    def run(self, pool: Pool, observer: Observer) -> None:
        while True:
            try:
                return self._collect(*self._compute(pool, observer))
            except DamagedPart:
                # Reading the part removed it, so the next round computes its units again.
                continue

    def _compute(self, pool: Pool, observer: Observer) -> tuple[Roster, dict[str, Census]]:
        roster = Roster(job_digest(self.inputs.job, self.name))
        censuses = {}
        for census in self.inputs.censuses(self.name, self.analysis):
            stage = census.stage.name
            censuses[stage] = census
            roster.stages[stage] = census.identities
            roster.publish(self.layout.roster(self.name))
            pending = census.pending()
            with observer.progress(f"{self.name}: {stage}", len(pending), int((~pending).sum())) as advance:
                if pending.any():
                    seconds = float(census.seconds[pending].sum())
                    census.ledger.add(drive(pool, census.recipe, census.pending_units(), seconds, advance))
        roster.publish(self.layout.roster(self.name))
        return roster, censuses

    def _collect(self, roster: Roster, censuses: Mapping[str, Census]) -> None:
        job, url = self.inputs.job, self.layout.provenance(self.name)
        with open_draft(self.layout, self.inputs.settings.generation_years) as draft:
            self.analysis.collect(censuses, draft)
            provenance = Provenance(
                analysis=self.name,
                kind=self.analysis.params.kind,
                seed=job.seed,
                job=resolved(job),
                cluster=self.venue.record(),
                understood=dict(self.understood),
                stages=[census.record() for census in censuses.values()],
                notes=draft.notes,
                files=draft.entries,
                roster_digest=roster.digest,
            )
            earlier = read_provenance(url)
            tables = [
                f"{table.name}.{suffix}" for table in self.analysis.tables for suffix in ("parquet", "tsv")
            ]
            storage.remove(url)
            draft.publish(self.layout.folder(self.name), [*tables, *(earlier.files if earlier else ())])
        provenance.publish(url)
