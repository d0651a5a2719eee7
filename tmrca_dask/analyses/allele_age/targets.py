"""Which variants to date in which populations, and the units that do it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from itertools import tee
from typing import Any, NamedTuple

import numpy as np

from tmrca_dask.analyses.allele_age.costs import ORIGINS_SECONDS, REGION_SNP_SECONDS, Cost, replicate_cost
from tmrca_dask.analyses.allele_age.locus import FIRST_FLANK_BP, Conditions, Rival
from tmrca_dask.analyses.allele_age.params import AlleleAgeParams, FromScan, InRegion, Method
from tmrca_dask.analyses.allele_age.pooling import POOLED_DRAWS
from tmrca_dask.analyses.allele_age.reader import Place
from tmrca_dask.analyses.allele_age.tasks import (
    Allele,
    DatedSamples,
    Group,
    OriginsTask,
    ReplicateTask,
    Setup,
    StretchTask,
)
from tmrca_dask.analyses.contract import TableReader, Unit
from tmrca_dask.analyses.study import Settings, Study
from tmrca_dask.core.contigs import contig_key
from tmrca_dask.core.errors import InputError
from tmrca_dask.core.identity import digest
from tmrca_dask.inputs.regions import Snps, region_snps
from tmrca_dask.inputs.variant_spellings import Variant, parse_variant
from tmrca_dask.inputs.variant_tables import VariantTable, read_variants
from tmrca_dask.inputs.variants import Site, locate

# A region is cut at multiples of this, so that a wider region reuses the stretches of a narrower one.
STRETCH_BP = 500_000
# In dense data the first window is narrowed to about so many records a side.
FIRST_FLANK_RECORDS, MOST_HALVINGS = 40_000, 5
MOST_RIVALS = 4


class Target(NamedTuple):
    """A variant: a row of `ages` for each of its populations, and its origins."""

    variant: Variant
    site: Site | str
    """Or why it was not found."""
    replicates: Mapping[str, Sequence[Unit]]
    """By population."""
    origins: Unit | None = None
    origin_populations: Sequence[str] = ()
    """Several rows may list one variant, and share its origins. Only the first has their populations."""

    @property
    def units(self) -> list[Unit]:
        units = [unit for units in self.replicates.values() for unit in units]
        return [*units, self.origins] if self.origins and self.origin_populations else units


class SnpStretch(NamedTuple):
    """Neighbouring SNPs of a region, with a unit for each population."""

    parts: Mapping[str, Snps]
    units: Sequence[Unit]


def listed_variants(params: AlleleAgeParams) -> Sequence[Variant] | VariantTable:
    """None yet for a scan's candidates, or for a region."""
    if isinstance(params.variants, FromScan | InRegion):
        return []
    if isinstance(params.variants, str):
        return read_variants(params.variants)
    return [parse_variant(text) for text in params.variants]


def default_populations(params: AlleleAgeParams, settings: Settings) -> list[str]:
    return list(dict.fromkeys(params.populations or settings.samples.finest_populations))


def is_one_pass(params: AlleleAgeParams) -> bool:
    """Whether neighbouring SNPs share their sample of haplotypes."""
    is_plain = not (params.published or params.origins or params.reference) and params.replicates == 1
    return isinstance(params.variants, InRegion) and is_plain


class Targets:
    def __init__(self, params: AlleleAgeParams, study: Study, upstream: Mapping[str, TableReader]) -> None:
        self._params, self._study, self._settings, self._genomes = (
            params,
            study,
            study.settings,
            study.genomes,
        )
        self._listed = listed_variants(params)
        self._scan = upstream[params.variants.scan] if isinstance(params.variants, FromScan) else None
        self._populations = default_populations(params, self._settings)
        settings, average = study.settings, study.settings.average_recombination
        conditions = Conditions(
            Method(**{name: getattr(params, name) for name in Method.model_fields}),
            settings.mutation_rate,
            settings.effective_size,
            settings.uncertainty,
            phased=study.reading.phase == "phased",
            site_uncertain=self._scan is not None,
        )
        self._setup = Setup(study.genomes, conditions, params.published if average is None else average)
        if params.origins and not conditions.phased:
            raise InputError("`origins` needs phased genomes: phase them, or leave that key out.")
        by_default = conditions.phased and not params.published and not isinstance(params.variants, InRegion)
        self.finds_origins = by_default if params.origins is None else params.origins
        self.cohort = cache(self._cohort)

    def located(self) -> Iterator[tuple[Variant, Site | str]]:
        if self._scan:
            return self._candidates(self._scan)
        if isinstance(self._params.variants, InRegion):
            return self._region_variants()
        variants, again = tee(self._listed)
        return zip(variants, locate(again, self._genomes), strict=True)

    def populations(self, variant: Variant) -> list[str]:
        return list(dict.fromkeys(variant.populations)) or self._populations

    def __iter__(self) -> Iterator[Target]:
        grouped = set()
        for variant, site in self.located():
            labels = self.populations(variant)
            if isinstance(site, str):
                yield Target(variant, site, dict.fromkeys(labels, ()))
                continue
            place, where = (
                self.place(site.contig, site.position),
                f"{contig_key(site.contig)}:{site.position}",
            )
            inputs = self._inputs(place)
            allele = Allele(site.allele or None, bool(site.ancestral) and site.allele == site.ancestral)
            replicates = {
                label: self._replicates(
                    where,
                    place,
                    allele._replace(rivals=self._rivals.get((variant.text, label), ())),
                    label,
                    inputs,
                )
                for label in labels
            }
            if not (self.finds_origins and site.allele):
                yield Target(variant, site, replicates)
                continue
            labels, is_first = self._repeated.get(variant.text, labels), variant.text not in grouped
            grouped.update([variant.text] if variant.text in self._repeated else [])
            key = f"{where}:{site.allele} in {', '.join(labels)}"
            group, inputs, cost = self._group(key, place, allele, tuple(labels), inputs)
            seconds = ORIGINS_SECONDS + cost.seconds
            origins = Unit(
                f"{key}, origins", inputs, OriginsTask(group), seconds, where, cost.memory_bytes, 20_000
            )
            yield Target(variant, site, replicates, origins, labels if is_first else ())

    @cached_property
    def _repeated(self) -> dict[str, list[str]]:
        """All the populations of each variant that is listed more than once."""

        def variants() -> Iterable[Variant]:
            return (variant for variant, _ in self._candidates(self._scan)) if self._scan else self._listed

        counts, found = (
            Counter(hash(variant.text) for variant in variants()),
            defaultdict[str, list[str]](list),
        )
        for variant in variants():
            if counts[hash(variant.text)] > 1:
                found[variant.text] = list(dict.fromkeys(found[variant.text] + self.populations(variant)))
        return dict(found)

    def stretches(self) -> Iterator[SnpStretch]:
        for parts in self.region if is_one_pass(self._params) else ():
            yield SnpStretch(parts, [self._stretch_unit(label, snps) for label, snps in parts.items()])

    @cached_property
    def region(self) -> list[dict[str, Snps]]:
        """Each stretch's SNPs, by population. They are kept, as finding them again would read the whole
        region."""
        wanted, found = self._params.variants, defaultdict[tuple[int, int], dict[str, Snps]](dict)
        if not isinstance(wanted, InRegion):
            return []
        order = {contig: index for index, contig in enumerate(self._genomes.contigs)}
        for label in self._populations:
            samples = self._settings.samples.members(label)
            for snps in region_snps(
                self._genomes, wanted.region, samples, wanted.min_frequency, self._study.callable
            ):
                width_bp = STRETCH_BP >> self._halvings(snps.contig, int(snps.position[0]))
                starts = (snps.position - 1) // width_bp * width_bp
                for start in np.unique(starts).tolist():
                    own = (values[starts == start] for values in snps[1:])
                    found[order[snps.contig], start][label] = Snps(snps.contig, *own)
        return [found[key] for key in sorted(found)]

    def place(self, contig: str, position: int, last_position: int | None = None) -> Place:
        flank_bp, recombination, last_position = (
            self._params.flank_bp,
            self._settings.recombination,
            last_position or position,
        )
        assert recombination is not None
        first, last = self._genomes.extent(contig)
        start = min(max(position - 1 - flank_bp, first, 0), position - 1)
        end = max(min(last_position + flank_bp, last), last_position)
        window, first_flank_bp = (contig, start, end), FIRST_FLANK_BP >> self._halvings(contig, position)
        return Place(
            contig,
            position,
            start,
            end,
            recombination.window(*window),
            self._study.callable(*window),
            first_flank_bp,
        )

    def _halvings(self, contig: str, position: int) -> int:
        """Of a window, in dense data. They are coarse, as the count of records depends on how the file was
        cut up."""
        first, last = self._genomes.extent(contig)
        start = max(position - FIRST_FLANK_BP, first)
        end = max(min(position + FIRST_FLANK_BP, last), start + 1)
        records = self._genomes.site_count(contig, start, end) * FIRST_FLANK_BP / (end - start)
        return min(int(np.log2(max(records / FIRST_FLANK_RECORDS, 1))), MOST_HALVINGS)

    def _region_variants(self) -> Iterator[tuple[Variant, Site]]:
        for parts in () if is_one_pass(self._params) else self.region:
            labels = defaultdict(list)
            for label, snps in parts.items():
                for cells in zip(
                    snps.position.tolist(), snps.allele.tolist(), snps.ancestral.tolist(), strict=True
                ):
                    labels[Site(snps.contig, *cells)].append(label)
            for site in sorted(labels):
                variant = parse_variant(f"{site.contig}:{site.position}:{site.allele}")
                yield variant._replace(populations=tuple(labels[site])), site

    def _candidates(self, scan: TableReader) -> Iterator[tuple[Variant, Site | str]]:
        for row in (row for batch in scan("candidates") for row in batch.to_pylist()):
            if not self._params.populations or row["population"] in self._populations:
                variant = parse_variant(row["variant"])._replace(populations=(row["population"],))
                centre = Site(row["contig"], row["position"], "", None)
                yield variant, centre if row.get("finished") else next(locate([variant], self._genomes))

    @cached_property
    def _rivals(self) -> dict[tuple[str, str], list[Rival]]:
        """The likeliest other sites of each of a scan's candidates."""
        rivals = defaultdict(list)
        batches = self._scan("candidate_sites") if self._scan else ()
        for row in (row for batch in batches for row in batch.to_pylist()):
            candidate = parse_variant(row["candidate"])
            if candidate.allele and row["variant"] != row["candidate"] and row["rank"] <= MOST_RIVALS + 1:
                rivals[row["candidate"], row["population"]].append(
                    Rival(row["position"] - candidate.position, row["probability"])
                )
        return rivals

    @cached_property
    def _shared_inputs(self) -> dict[str, Any]:
        conditions = self._setup.conditions
        return conditions.method.model_dump(exclude={"replicates"}) | {
            "mutation_rate": conditions.mutation_rate,
            "effective_size": conditions.effective_size,
            "uncertainty": [conditions.uncertainty.mutation_rate, conditions.uncertainty.recombination],
            "recombination.average": self._setup.average_recombination,
            "phased": conditions.phased,
            "site_uncertain": conditions.site_uncertain,
        }

    def _inputs(self, place: Place) -> dict[str, Any]:
        return self._shared_inputs | {
            "genotypes": self._genomes.fingerprint(place.contig, place.start, place.end),
            "recombination": place.map.fingerprint,
            "callable bases": place.callable.fingerprint,
            "first window": place.first_flank_bp,
        }

    def _cohort(self, labels: tuple[str, ...]) -> DatedSamples:
        samples = self._settings.samples
        groups = [samples.members(label) for label in labels]
        population = np.unique(np.concatenate(groups))
        reference = np.unique(
            np.concatenate([samples.members(name) for name in self._params.reference or labels])
        )
        everyone = np.union1d(population, reference)
        number = np.full(len(everyone), -1)
        for index in sorted(range(len(groups)), key=lambda index: -len(groups[index])):
            number[np.isin(everyone, groups[index])] = index
        is_pooled = len(set(map(samples.population_of, population.tolist())) - {None}) > 1
        names = [[self._genomes.samples[index] for index in indices] for indices in (*groups, reference)]
        in_population, in_reference = np.isin(everyone, population), np.isin(everyone, reference)
        return DatedSamples(
            everyone, in_population, in_reference, number, is_pooled, digest(names, is_pooled)
        )

    def _group(
        self, key: str, place: Place, allele: Allele, labels: tuple[str, ...], inputs: dict[str, Any]
    ) -> tuple[Group, dict[str, Any], Cost]:
        cohort, window = self.cohort(labels), (place.contig, place.start, place.end)
        inputs, own_masks = (
            inputs | {"samples": cohort.fingerprint, "allele": digest(allele)},
            self._study.own_masks(*window, cohort.samples),
        )
        if own_masks:
            inputs["samples' masks"] = digest([bases.fingerprint for bases in own_masks])
        sizes = place.end - place.start, len(cohort.samples), len(self._genomes.samples)
        cost = replicate_cost(self._params, self._genomes.site_count(*window), *sizes)
        return Group(digest(key, inputs), self._setup, place, cohort, own_masks, allele), inputs, cost

    def _replicates(
        self, where: str, place: Place, allele: Allele, label: str, inputs: dict[str, Any]
    ) -> list[Unit]:
        key = f"{where}:{allele.base or 'finished'} in {label}"
        group, inputs, cost = self._group(key, place, allele, (label,), inputs)
        result_bytes = 40 * min(self._params.carriers, 2 * len(group.cohort.samples)) + 10_000
        return [
            Unit(
                f"{key}, replicate {index}",
                inputs,
                ReplicateTask(group, index),
                cost.seconds,
                where,
                cost.memory_bytes,
                result_bytes,
            )
            for index in range(self._params.replicates)
        ]

    def _stretch_unit(self, label: str, snps: Snps) -> Unit:
        first, last, count = int(snps.position[0]), int(snps.position[-1]), len(snps.position)
        place, key = (
            self.place(snps.contig, first, last),
            f"{contig_key(snps.contig)}:{first}-{last} in {label}",
        )
        bases = snps.allele.astype("S1")
        inputs = self._inputs(place) | {"alleles": digest(snps.position.tobytes(), bases.tobytes())}
        group, inputs, cost = self._group(key, place, Allele("N"), (label,), inputs)
        task, result_bytes = StretchTask(group, snps.position, bases), count * (4 * POOLED_DRAWS + 600)
        return Unit(key, inputs, task, count * REGION_SNP_SECONDS, "", cost.memory_bytes, result_bytes)
