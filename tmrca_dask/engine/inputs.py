"""Opens a job's inputs and builds its analyses, for both running and planning."""

import operator
from collections.abc import Iterable, Mapping
from dataclasses import replace
from functools import cached_property, partial, reduce
from itertools import chain
from typing import Any

import numpy as np

from tmrca_dask.analyses.contract import Analysis, Params
from tmrca_dask.analyses.registry import analysis_type
from tmrca_dask.analyses.study import Study
from tmrca_dask.core import storage
from tmrca_dask.core.messages import listed
from tmrca_dask.core.tasks import TaskMap
from tmrca_dask.genotypes.diagnosis import Subjects, diagnose
from tmrca_dask.genotypes.reading import NO_HAPLOTYPES
from tmrca_dask.genotypes.sources import open_genomes, survey
from tmrca_dask.inputs.samples import ALL
from tmrca_dask.inputs.variant_spellings import Variant, parse_variant
from tmrca_dask.inputs.variant_tables import VariantTable, read_variants
from tmrca_dask.inputs.variants import unchecked_ids
from tmrca_dask.results.paths import OutputPaths
from tmrca_dask.results.tables import table_reader
from tmrca_dask.spec.job import Job
from tmrca_dask.spec.settings import load_settings, with_named_build


class JobInputs:
    """Reads headers and side files, and refuses what they give away, before any genotype is touched."""

    def __init__(self, job: Job) -> None:
        self.job = job
        self.paths = OutputPaths(job.output)
        urls = [url for pattern in job.genomes for url in storage.expand(pattern)]
        self.survey = survey(urls, phased=job.phased, build=job.build)
        self.settings = load_settings(job, self.survey)
        self._needs = {
            name: analysis_type(params.kind).needs(params, self.settings, self.survey)
            for name, params in job.analyses.items()
        }

    def study(self, run: TaskMap | None) -> Study:
        """Refuses what only the records show: unusable genomes, or a mask or map that does not fit."""
        needs = reduce(operator.or_, self._needs.values())
        genomes = open_genomes(self.survey, needs, self.paths.genomes, run)
        self.settings.mask.check_against(genomes)
        if self.settings.recombination:
            self.settings.recombination.check_against(genomes)
        reading, coverage = diagnose(genomes, self._subjects())
        if needs.phase:
            reading.refuse(*NO_HAPLOTYPES)
        notes = unchecked_ids(chain(*self._variants.values()), genomes)
        return Study(self.settings, replace(reading, summary={**reading.summary, **notes}), coverage)

    def analysis(self, name: str, study: Study) -> Analysis[Any]:
        params = self.job.analyses[name]
        upstream = {source: table_reader(self.paths, source) for source in params.upstream()}
        return analysis_type(params.kind)(params, study, upstream)

    @cached_property
    def _variants(self) -> dict[str, Iterable[Variant]]:
        """Those that each analysis lists, in the job or in a file."""
        given = {name: getattr(params, "variants", None) for name, params in self.job.analyses.items()}
        return {
            name: read_variants(found) if isinstance(found, str) else list(map(parse_variant, found))
            for name, found in given.items()
            if isinstance(found, str | list)
        }

    def _subjects(self) -> Subjects:
        samples, mask = self.settings.samples, self.settings.mask
        used = {name: self._used(name, params) for name, params in self.job.analyses.items()}
        populations: dict[str | None, list[int]] = {}
        for sample in np.unique(np.concatenate(list(used.values()))).tolist():
            populations.setdefault(samples.population_of(sample), []).append(sample)
        compared = [
            used[name]
            for name, params in self.job.analyses.items()
            if getattr(params, "within", "") != "individual"
        ]
        first = samples.names[next(iter(populations.values()))[0]]
        return Subjects(
            listed([storage.redact(source.url) for source in self.survey.sources], 2),
            list(map(np.array, populations.values())),
            np.concatenate([np.empty(0, np.int64), *compared]),
            samples.sexes,
            mask.callable,
            partial(mask.callable, sample=first),
            mask.has_include,
            self.survey.contigs if any(self.survey.contigs.values()) else mask.listed_ends(),
            with_named_build(self.job, self.survey).build,
            self.job.read_as,
        )

    def _used(self, name: str, params: Params) -> np.ndarray:
        """Every kind of analysis names populations and samples under the same keys."""
        samples, variants = self.settings.samples, self._variants.get(name)
        populations, reference, individuals = (
            getattr(params, key, None) or [] for key in ("populations", "reference", "individuals")
        )
        each_alone = getattr(params, "within", "") == "individual"
        if not populations and not individuals:
            populations = [ALL] if each_alone else samples.finest_populations
        labels = [
            *populations,
            *reference,
            *(variants.populations if isinstance(variants, VariantTable) else ()),
        ]
        members = [samples.members(label, keep_children=each_alone) for label in labels]
        return np.concatenate([samples.named(individuals), *members])


def input_summary(study: Study) -> Mapping[str, str]:
    settings = study.settings
    sources = (study.genomes, study.reading, settings.samples, settings.mask, settings.recombination)
    return {
        topic: text
        for source in sources
        if source is not None
        for topic, text in source.input_summary().items()
    }
