"""`kind: allele_age`, as the engine sees it."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from tmrca_dask.analyses.allele_age import tasks
from tmrca_dask.analyses.allele_age.arrays import ArrayWriter
from tmrca_dask.analyses.allele_age.params import AlleleAgeParams, FromScan
from tmrca_dask.analyses.allele_age.pooling import Replicate, pool
from tmrca_dask.analyses.allele_age.summary import summarise_ages
from tmrca_dask.analyses.allele_age.tables import AGES, REPLICATES
from tmrca_dask.analyses.allele_age.targets import (
    Target,
    Targets,
    default_populations,
    listed_variants,
    replicate_cost,
)
from tmrca_dask.analyses.contract import (
    Analysis,
    Forecast,
    Outcome,
    Outcomes,
    Output,
    Stage,
    Summary,
    TableReader,
    TableWriter,
)
from tmrca_dask.analyses.study import Needs, Settings, Study, Survey
from tmrca_dask.core.contigs import match_contig
from tmrca_dask.core.messages import counted, listed
from tmrca_dask.inputs.variant_spellings import Variant
from tmrca_dask.inputs.variant_tables import VariantTable
from tmrca_dask.inputs.variants import Site, variant_needs

VERSION = 9
_STAGE = "replicates"
_VARIANTS_DESCRIBED = 8
# For `plan` before the import: a human cohort's SNPs, and a scan's candidates in one population.
_SITES_PER_BP = 0.008
_CANDIDATES_PER_BP = 2e-7
_COLLECT_SECONDS = 2.5e-4
_PUBLISHED_NOTE = (
    "The `smith2018` interval treats the carriers as independent, and leaves out the chance of their shared "
    "genealogy. In simulation it holds the true age about a third of the time, and ages read a fifth young. "
    "Quote `model: calibrated` unless you are reproducing the paper."
)


class AlleleAge(Analysis[AlleleAgeParams]):
    tables = (AGES, REPLICATES)

    def __init__(self, params: AlleleAgeParams, study: Study, upstream: Mapping[str, TableReader]) -> None:
        super().__init__(params, study, upstream)
        self._targets = Targets(params, study, upstream)
        self._described: list[tuple[Variant, Site | str]] = []
        self._counts: Counter[str] = Counter()
        self._carriers = lru_cache(maxsize=1)(self._read_carriers)
        contigs = set()
        for variant, site in self._targets.located():
            self._counts["missing" if isinstance(site, str) else "found"] += 1
            if len(self._described) < _VARIANTS_DESCRIBED:
                self._described.append((variant, site))
            if not isinstance(site, str) and site.contig not in contigs:
                contigs.add(site.contig)
                self._targets.place(site)

    @classmethod
    def needs(cls, params: AlleleAgeParams, settings: Settings, survey: Survey) -> Needs:
        assert settings.recombination is not None
        variants = listed_variants(params)
        own = variants.populations if isinstance(variants, VariantTable) else []
        for label in (*own, *(params.populations or ()), *(params.reference or ())):
            settings.samples.members(label)
        if isinstance(params.variants, FromScan):
            return Needs(everything=True, phase=True)
        needs = variant_needs(variants, params.flank_bp)
        for contig, (start, end) in {contig: ends for contig, *ends in needs.regions}.items():
            if (spelled := match_contig(contig, survey.contigs)) and settings.recombination.covers(spelled):
                settings.recombination.window(spelled, start, end)
        return needs | Needs(phase=True)

    @classmethod
    def forecast(cls, params: AlleleAgeParams, settings: Settings, survey: Survey) -> Forecast:
        labels = default_populations(params, settings)
        if isinstance(params.variants, FromScan):
            genome_bp = sum(length or 0 for length in survey.contigs.values())
            rows = len(labels) * max(round(genome_bp * _CANDIDATES_PER_BP), 1)
        else:
            rows = sum(len(variant.populations or labels) for variant in listed_variants(params))
        samples = round(np.mean([len(settings.samples.members(label)) for label in labels]))
        width_bp = 2 * params.flank_bp
        cost = replicate_cost(params, width_bp * _SITES_PER_BP, width_bp, samples, samples)
        units = rows * params.replicates
        return Forecast(units, units * cost.seconds, cost.memory_bytes, units * _COLLECT_SECONDS)

    def input_summary(self) -> Mapping[str, str]:
        params, counts = self.params, self._counts
        window = f"{'up to ' if params.widens else ''}{2 * params.flank_bp:,} bases"
        panel = f"from {listed(params.reference)}" if params.reference else "from the same population"
        missing = f", and {counts['missing']:,} skipped" if counts["missing"] else ""
        topics = {
            "Model": f"{params.model}: a window of {window}; {counted(params.replicates, 'replicate')} of at "
            f"most {params.carriers:,} carriers, and {params.panel:,} non-carriers {panel}",
            "Variants": f"{counts['found']:,} found in the genomes{missing}",
        }
        for variant, site in self._described:
            topic = listed([variant.text]) + (
                f" in {listed(variant.populations)}" if variant.populations else ""
            )
            topics[topic] = f"skipped: {site}" if isinstance(site, str) else self._describe(variant, site)
        return topics

    def stages(self, outcomes: Mapping[str, Outcomes]) -> Iterator[Stage]:
        yield Stage(
            _STAGE,
            VERSION,
            lambda: (unit for target in self._targets for unit in target.units),
            tasks.compute,
        )

    def collect(self, outcomes: Mapping[str, Outcomes], output: Output) -> None:
        arrays = ArrayWriter(output, self.study.genomes.samples)
        with output.table(AGES) as ages, output.table(REPLICATES) as replicates:
            for target in self._targets:
                ended = [outcomes[_STAGE][unit] for unit in target.units]
                results = [outcome.load() if outcome.status == "done" else None for outcome in ended]
                ages.add_row(self._age_row(target, ended, results))
                _write_replicates(replicates, target, ended, results)
                arrays.add_row(0 if isinstance(target.site, str) else target.site.position, results)
        arrays.close()
        if self.params.published:
            output.note(_PUBLISHED_NOTE)

    @classmethod
    def summary(cls, read: TableReader) -> Summary:
        return summarise_ages(read(AGES.name))

    def _describe(self, variant: Variant, site: Site) -> str:
        place = self._targets.place(site)
        shares = [
            f"{label} {'uncalled' if share is None else f'{share:.3g}'}"
            for label in self._targets.populations(variant)
            for share in [self._frequency(site, label)]
        ]
        ancestral = ", which INFO/AA says is ancestral" if site.allele == site.ancestral else ""
        unmapped = (
            f" ({1 - place.map.mapped_share:.0%} beyond the map)" if place.map.mapped_share < 0.995 else ""
        )
        return (
            f"{listed([site.allele])} at {site.contig}:{site.position}{ancestral}; "
            f"frequency {listed(shares, 30)}; "
            f"data {site.position - place.start - 1:,} bases left and {place.end - site.position:,} right, "
            f"{place.callable.total_bp / (place.end - place.start):.0%} callable, "
            f"{place.map.mean_rate * 1e8:.3g} cM/Mb{unmapped}"
        )

    def _read_carriers(self, site: Site) -> np.ndarray:
        genomes = self.study.genomes
        everyone = np.arange(len(genomes.samples))
        return genomes.carriers(site.contig, site.position, site.allele, everyone).reshape(-1, 2)

    def _frequency(self, site: Site, label: str) -> float | None:
        cohort = self._targets.cohort(label)
        alleles = self._carriers(site)[cohort.samples[cohort.in_population]]
        return float(alleles[alleles >= 0].mean()) if (alleles >= 0).any() else None

    def _age_row(
        self, target: Target, ended: Sequence[Outcome], results: Sequence[Replicate | None]
    ) -> dict[str, Any]:
        row, site = _which(target) | {"model": self.params.model}, target.site
        if isinstance(site, str):
            return row | {"status": "skipped", "reason": site}
        if unfinished := [outcome for outcome in ended if outcome.status != "done"]:
            worst = min(unfinished, key=lambda outcome: outcome.status != "failed")
            frequency = self._frequency(site, target.population)
            return row | {"status": worst.status, "reason": worst.reason, "frequency": frequency}
        done = [result for result in results if result]
        return (
            row
            | _dated(site, done)
            | pool(done)
            | {
                "frequency": done[0]["frequency"],
                "carriers": done[0]["all_carriers"],
                "non_carriers": done[0]["all_non_carriers"],
                "effective_size": done[0]["effective_size"],
            }
        )


def _which(target: Target) -> dict[str, Any]:
    site = target.variant if isinstance(target.site, str) else target.site
    return {
        "variant": target.variant.text,
        "contig": site.contig,
        "position": site.position,
        "allele": site.allele,
        "population": target.population,
    }


def _dated(site: Site, results: Sequence[Replicate]) -> dict[str, Any]:
    return {
        "status": "done",
        "window_start": site.position - max(result["reach"][0] for result in results),
        "window_end": site.position + max(result["reach"][1] for result in results),
    }


def _write_replicates(
    table: TableWriter, target: Target, ended: Sequence[Outcome], results: Sequence[Replicate | None]
) -> None:
    for index, (outcome, result) in enumerate(zip(ended, results, strict=True)):
        row = _which(target) | {"replicate": index}
        if result is None or isinstance(target.site, str):
            table.add_row(row | {"status": outcome.status, "reason": outcome.reason})
        else:
            table.add_row(row | _dated(target.site, [result]) | result["row"])
