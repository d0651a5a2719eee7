"""Opens the side files that a job names."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import TypeVar

from tmrca_dask.analyses.study import Settings, Survey
from tmrca_dask.core.errors import InputError
from tmrca_dask.core.messages import file_name, problem
from tmrca_dask.genotypes.assembly import builds_named
from tmrca_dask.inputs.map_formats import MapOptions
from tmrca_dask.inputs.maps import GeneticMap, Recombination, UniformRate
from tmrca_dask.inputs.masks import read_mask
from tmrca_dask.inputs.samples import Samples, read_samples
from tmrca_dask.spec.document import Problem
from tmrca_dask.spec.job import Job, MaskKeys, RecombinationKeys

Value = TypeVar("Value")


def load_settings(job: Job, survey: Survey) -> Settings:
    """A fault in one file does not hide a fault in another: they are refused together."""
    refusals: list[str] = []

    def attempt(read: Callable[[], Value]) -> Value | None:
        try:
            return read()
        except InputError as error:
            refusals.append(str(error))
            return None

    survey = with_named_build(job, survey)
    keys = job.mask or MaskKeys()
    samples = attempt(lambda: read_samples(job.samples, survey.samples, job.population_column))
    if samples and (problems := list(_unknown_names(job, samples))):
        refusals.append(str(job.refusal(problems)))
    recombination = attempt(lambda: _recombination(job.recombination, survey))
    mask = attempt(lambda: read_mask(keys.include or (), keys.exclude or (), survey, keys.build))
    if refusals or samples is None or mask is None:
        raise InputError("\n".join(refusals))
    return Settings(
        mutation_rate=job.mutation_rate,
        generation_years=job.generation_years,
        effective_size=job.effective_size,
        recombination=recombination,
        average_recombination=job.recombination.average if job.recombination else None,
        samples=samples,
        mask=mask,
        uncertainty=job.uncertainty,
        seed=job.seed,
    )


def _unknown_names(job: Job, samples: Samples) -> Iterator[Problem]:
    """Every kind of analysis names populations and samples under the same keys."""
    for name, params in job.analyses.items():
        for key in ("populations", "reference", "individuals"):
            for index, label in enumerate(getattr(params, key, None) or ()):
                try:
                    samples.named([label]) if key == "individuals" else samples.members(label)
                except InputError as error:
                    yield Problem(("analyses", name, key, index), str(error))


def with_named_build(job: Job, survey: Survey) -> Survey:
    """The build in the files' names, where neither the job nor their content gives one."""
    named = {build for url in job.genomes for build in builds_named(file_name(url))}
    if job.build or len(named) != 1:
        return survey
    (build,) = named
    if survey.build not in (None, build) and (job.mask or (job.recombination and job.recombination.map)):
        raise problem(
            job.genomes[0],
            f"its name says {build}, but its content says {survey.build}, so no map or mask is sure to fit. "
            "Give the right one as `build`.",
        )
    return replace(survey, build=survey.build or build)


def _recombination(keys: RecombinationKeys | None, survey: Survey) -> Recombination | None:
    if keys is None:
        return None
    if keys.rate is not None:
        return UniformRate(keys.rate)
    options = MapOptions(keys.format, keys.unit, keys.mean_rate, keys.contig, keys.build, keys.x_map)
    return GeneticMap(keys.map or (), survey, options)
