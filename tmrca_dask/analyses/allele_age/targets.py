"""Which variants to date in which populations, and the units that do it."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from itertools import tee
from typing import Any, NamedTuple

import numpy as np

from tmrca_dask.analyses.allele_age.estimate import Rates
from tmrca_dask.analyses.allele_age.params import AlleleAgeParams, FromScan, Method
from tmrca_dask.analyses.allele_age.tasks import Cohort, Group, Place, Setup, Task
from tmrca_dask.analyses.contract import TableReader, Unit
from tmrca_dask.analyses.study import Settings, Study
from tmrca_dask.core.contigs import contig_key
from tmrca_dask.core.identity import digest
from tmrca_dask.inputs.variant_spellings import Variant, parse_variant
from tmrca_dask.inputs.variant_tables import VariantTable, read_variants
from tmrca_dask.inputs.variants import Site, locate

# CPU time for reading a genotype, and for a site of a carrier: a fixed part, and one for each of the panel.
_READ_SECONDS = 2e-9
_CELL_SECONDS = {"smith2018": 6e-9, "calibrated": 2e-8}
_COPY_SECONDS = 2e-10
_USUAL_WIDTH_BP = 1_300_000
_UNIT_SECONDS = {"smith2018": 1.5e-3, "calibrated": 1.5e-2}
# Memory for a site of a carrier, in all the sampler's tables together.
_CELL_BYTES = 40
# Rare variants are private to populations, so one of them varies at this share of a large cohort's sites.
_LEAST_VARYING_SHARE = 0.15


class Target(NamedTuple):
    """One row of `ages`."""

    variant: Variant
    site: Site | str
    """Or why it was not found."""
    population: str
    units: Sequence[Unit]


class Cost(NamedTuple):
    """Of one replicate."""

    seconds: float
    memory_bytes: int


def listed_variants(params: AlleleAgeParams) -> Sequence[Variant] | VariantTable:
    """None yet for a scan's candidates."""
    if isinstance(params.variants, FromScan):
        return []
    if isinstance(params.variants, str):
        return read_variants(params.variants)
    return [parse_variant(text) for text in params.variants]


def default_populations(params: AlleleAgeParams, settings: Settings) -> list[str]:
    return list(dict.fromkeys(params.populations or settings.samples.finest_populations))


def replicate_cost(method: Method, sites: float, width_bp: int, samples: int, all_samples: int) -> Cost:
    """`sites` is the number in the widest window, of `width_bp`, among all the genomes' samples."""
    carriers, panel = min(method.carriers, 2 * samples), min(method.panel, 2 * samples)
    varying = sites * max(np.sqrt(min(samples, carriers + panel) / all_samples), _LEAST_VARYING_SHARE)
    usual = min(_USUAL_WIDTH_BP / width_bp, 1) if method.widens else 1
    seconds = varying * carriers * (_CELL_SECONDS[method.model] + panel * _COPY_SECONDS)
    seconds += sites * samples * _READ_SECONDS / method.replicates
    memory = varying * (carriers * _CELL_BYTES + panel) + 6 * sites * samples + 4 * carriers * panel
    return Cost(float(_UNIT_SECONDS[method.model] + usual * seconds), int(memory))


class Targets:
    def __init__(self, params: AlleleAgeParams, study: Study, upstream: Mapping[str, TableReader]) -> None:
        self._params, self._settings, self._genomes = params, study.settings, study.genomes
        self._listed = listed_variants(params)
        self._scan = upstream[params.variants.scan] if isinstance(params.variants, FromScan) else None
        self._populations = default_populations(params, self._settings)
        average = self._settings.average_recombination
        self._setup = Setup(
            study.genomes,
            Method(**{name: getattr(params, name) for name in Method.model_fields}),
            Rates(self._settings.mutation_rate, self._settings.effective_size),
            params.published if average is None else average,
            site_uncertain=self._scan is not None,
        )
        self.cohort = cache(self._cohort)

    def located(self) -> Iterator[tuple[Variant, Site | str]]:
        variants, again = tee(self._variants())
        return zip(variants, locate(again, self._genomes), strict=True)

    def populations(self, variant: Variant) -> list[str]:
        return list(dict.fromkeys(variant.populations)) or self._populations

    def __iter__(self) -> Iterator[Target]:
        for variant, site in self.located():
            if isinstance(site, str):
                yield from (Target(variant, site, label, ()) for label in self.populations(variant))
                continue
            place = self.place(site)
            window = (site.contig, place.start, place.end)
            inputs = self._shared_inputs | {
                "genotypes": self._genomes.fingerprint(*window),
                "recombination": place.map.fingerprint,
                "callable bases": place.callable.fingerprint,
            }
            sites = self._genomes.site_count(*window)
            for label in self.populations(variant):
                yield Target(variant, site, label, self._units(place, label, inputs, sites))

    def place(self, site: Site) -> Place:
        flank_bp, recombination = self._params.flank_bp, self._settings.recombination
        assert recombination is not None
        start, end = max(site.position - 1 - flank_bp, 0), site.position + flank_bp
        first, last = self._genomes.extent(site.contig)
        start, end = min(max(start, first), site.position - 1), max(min(end, last), site.position)
        window = (site.contig, start, end)
        bases = self._settings.mask.callable(*window) - self._genomes.uncovered(*window)
        return Place(site, start, end, recombination.window(*window), bases)

    def _variants(self) -> Iterable[Variant]:
        if self._scan is None:
            return self._listed
        return (
            parse_variant(text)._replace(populations=(label,))
            for batch in self._scan("candidates")
            for text, label in zip(batch["variant"].to_pylist(), batch["population"].to_pylist(), strict=True)
            if not self._params.populations or label in self._populations
        )

    @cached_property
    def _shared_inputs(self) -> dict[str, Any]:
        setup = self._setup
        return setup.method.model_dump(exclude={"replicates"}) | {
            "mutation_rate": setup.rates.mutation_rate,
            "effective_size": setup.rates.effective_size,
            "recombination.average": setup.average_recombination,
            "site_uncertain": setup.site_uncertain,
        }

    def _cohort(self, label: str) -> Cohort:
        members = self._settings.samples.members
        population = members(label)
        reference = np.unique(np.concatenate([members(name) for name in self._params.reference or [label]]))
        samples = np.union1d(population, reference)
        names = [[self._genomes.samples[index] for index in indices] for indices in (population, reference)]
        return Cohort(samples, np.isin(samples, population), np.isin(samples, reference), digest(names))

    def _units(self, place: Place, label: str, inputs: dict[str, Any], sites: int) -> list[Unit]:
        site, cohort, mask, method = place.site, self.cohort(label), self._settings.mask, self._setup.method
        inputs, own_masks = inputs | {"samples": cohort.fingerprint}, None
        if mask.per_sample:
            names = (self._genomes.samples[index] for index in cohort.samples)
            own_masks = [mask.callable(site.contig, place.start, place.end, name) for name in names]
            inputs["samples' masks"] = digest([bases.fingerprint for bases in own_masks])
        where = f"{contig_key(site.contig)}:{site.position}"
        key = f"{where}:{site.allele} in {label}"
        group = Group(digest(key, inputs), self._setup, place, cohort, own_masks)
        cost = replicate_cost(
            method, sites, place.end - place.start, len(cohort.samples), len(self._genomes.samples)
        )
        result_bytes = 40 * min(method.carriers, 2 * len(cohort.samples)) + 10_000
        return [
            Unit(
                f"{key}, replicate {index}",
                inputs,
                Task(group, index),
                cost.seconds,
                where,
                cost.memory_bytes,
                result_bytes,
            )
            for index in range(method.replicates)
        ]
