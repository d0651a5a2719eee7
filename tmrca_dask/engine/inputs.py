"""Opens a job's inputs and builds its analyses, for both running and planning."""

import operator
from collections.abc import Iterator, Mapping
from functools import reduce
from typing import Any

from tmrca_dask.analyses.contract import Analysis, Outcomes
from tmrca_dask.analyses.registry import analysis_type
from tmrca_dask.analyses.study import Study
from tmrca_dask.core import storage
from tmrca_dask.core.tasks import TaskMap
from tmrca_dask.engine.stage_state import StageState
from tmrca_dask.genotypes.sources import open_genomes, survey
from tmrca_dask.results.paths import OutputPaths
from tmrca_dask.results.tables import table_reader
from tmrca_dask.spec.job import Job
from tmrca_dask.spec.settings import load_settings, make_study


class JobInputs:
    """Reads headers and side files, and refuses what they give away, before any genotype is touched."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.paths = OutputPaths(job.output)
        urls = [url for pattern in job.genomes for url in storage.expand(pattern)]
        self.survey = survey(urls, phased=job.phased, build=job.build)
        self.settings = load_settings(job, self.survey)
        self._needs = reduce(
            operator.or_,
            (
                analysis_type(params.kind).needs(params, self.settings, self.survey)
                for params in job.analyses.values()
            ),
        )

    def study(self, run: TaskMap | None) -> Study:
        return make_study(self.settings, open_genomes(self.survey, self._needs, self.paths.genomes, run))

    def analysis(self, name: str, study: Study) -> Analysis[Any]:
        params = self.job.analyses[name]
        upstream = {source: table_reader(self.paths, source) for source in params.upstream()}
        return analysis_type(params.kind)(params, study, upstream)

    def stage_states(self, name: str, analysis: Analysis[Any]) -> Iterator[StageState]:
        """One for each stage. Its pending units must be computed before the next is asked for."""
        outcomes: dict[str, Outcomes] = {}
        for stage in analysis.stages(outcomes):
            state = outcomes[stage.name] = StageState(
                name, stage, self.job.seed, self.paths.parts(name, stage.name)
            )
            yield state


def input_summary(study: Study) -> Mapping[str, str]:
    settings = study.settings
    sources = (study.genomes, settings.samples, settings.mask, settings.recombination)
    return {
        topic: text
        for source in sources
        if source is not None
        for topic, text in source.input_summary().items()
    }
