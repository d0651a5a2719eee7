"""`kind: allele_age`, as the engine sees it."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack

import numpy as np

from tmrca_dask.analyses.allele_age import tasks
from tmrca_dask.analyses.allele_age.collect import AgeCollector
from tmrca_dask.analyses.allele_age.costs import ORIGINS_SECONDS, REGION_SNP_SECONDS, replicate_cost
from tmrca_dask.analyses.allele_age.dating.interface import dating_model
from tmrca_dask.analyses.allele_age.params import AlleleAgeParams, FromScan, InRegion
from tmrca_dask.analyses.allele_age.summary import summarise_ages
from tmrca_dask.analyses.allele_age.tables import AGES, ORIGIN_MEMBERS, ORIGINS, REPLICATES
from tmrca_dask.analyses.allele_age.targets import (
    STRETCH_BP,
    Targets,
    default_populations,
    is_one_pass,
    listed_variants,
)
from tmrca_dask.analyses.contract import (
    Analysis,
    Forecast,
    Outcomes,
    Output,
    Stage,
    Summary,
    TableReader,
    Unit,
)
from tmrca_dask.analyses.study import Needs, Settings, Study, Survey
from tmrca_dask.core.contigs import match_contig
from tmrca_dask.core.messages import counted, listed
from tmrca_dask.genotypes.reading import Limit
from tmrca_dask.inputs.regions import parse_region, region_needs
from tmrca_dask.inputs.variant_spellings import Variant
from tmrca_dask.inputs.variant_tables import VariantTable
from tmrca_dask.inputs.variants import Site, variant_needs

VERSION = 13
_STAGE = "replicates"
_VARIANTS_DESCRIBED = 8
# For `plan` before the import: a human cohort's SNPs, and a scan's candidates in one population.
_SITES_PER_BP = 0.008
_COMMON_SITES_PER_BP = 0.002
_CANDIDATES_PER_BP = 2e-7
_USUAL_CONTIG_BP = 250_000_000
_COLLECT_SECONDS = 2.5e-4


class AlleleAge(Analysis[AlleleAgeParams]):
    tables = (AGES, REPLICATES, ORIGINS, ORIGIN_MEMBERS)

    def __init__(self, params: AlleleAgeParams, study: Study, upstream: Mapping[str, TableReader]) -> None:
        super().__init__(params, study, upstream)
        study.reading.refuse(Limit.UNKNOWN_COVERAGE, Limit.THINNED, Limit.PSEUDO_HAPLOID)
        self._targets = Targets(params, study, upstream)
        self._described: list[tuple[Variant, Site | str]] = []
        self._counts: Counter[str] = Counter()
        contigs = set()
        for variant, site in self._targets.located():
            self._counts["missing" if isinstance(site, str) else "found"] += 1
            if len(self._described) < _VARIANTS_DESCRIBED:
                self._described.append((variant, site))
            if not isinstance(site, str) and site.contig not in contigs:
                contigs.add(site.contig)
                self._targets.place(site.contig, site.position)
        for parts in self._targets.region if is_one_pass(params) else ():
            self._counts["found"] += len(
                np.unique(np.concatenate([snps.position for snps in parts.values()]))
            )
            if (snps := next(iter(parts.values()))).contig not in contigs:
                contigs.add(snps.contig)
                self._targets.place(snps.contig, int(snps.position[0]))

    @classmethod
    def needs(cls, params: AlleleAgeParams, settings: Settings, survey: Survey) -> Needs:
        assert settings.recombination is not None
        variants = listed_variants(params)
        own = variants.populations if isinstance(variants, VariantTable) else []
        for label in (*own, *(params.populations or ()), *(params.reference or ())):
            settings.samples.members(label)
        phase = dating_model(params.model).needs_phase
        if isinstance(params.variants, FromScan):
            return Needs(everything=True, phase=phase)
        if isinstance(params.variants, InRegion):
            return region_needs(params.variants.region, params.flank_bp) | Needs(phase=phase)
        needs = variant_needs(variants, params.flank_bp)
        for contig, (start, end) in {contig: ends for contig, *ends in needs.regions}.items():
            if (spelled := match_contig(contig, survey.contigs)) and settings.recombination.covers(spelled):
                settings.recombination.window(spelled, start, end)
        return needs | Needs(phase=phase)

    @classmethod
    def forecast(cls, params: AlleleAgeParams, settings: Settings, survey: Survey) -> Forecast:
        labels = default_populations(params, settings)
        if isinstance(params.variants, FromScan):
            genome_bp = sum(length or 0 for length in survey.contigs.values())
            rows = len(labels) * max(round(genome_bp * _CANDIDATES_PER_BP), 1)
        elif isinstance(params.variants, InRegion):
            region_bp = sum(
                max(
                    min(
                        end,
                        survey.contigs.get(match_contig(contig, survey.contigs) or "") or _USUAL_CONTIG_BP,
                    )
                    - start,
                    0,
                )
                for contig, start, end in map(parse_region, params.variants.region)
            )
            rows = len(labels) * round(region_bp * _COMMON_SITES_PER_BP)
        else:
            rows = sum(len(variant.populations or labels) for variant in listed_variants(params))
        samples = round(np.mean([len(settings.samples.members(label)) for label in labels]))
        width_bp = 2 * params.flank_bp
        cost = replicate_cost(params, width_bp * _SITES_PER_BP, width_bp, samples, samples)
        units, seconds = rows * params.replicates, rows * params.replicates * cost.seconds
        if is_one_pass(params):
            units, seconds = round(rows / (STRETCH_BP * _COMMON_SITES_PER_BP)) + 1, rows * REGION_SNP_SECONDS
        elif not params.published and params.origins is not False:
            variants = -(-rows // len(labels))
            units, seconds = units + variants, seconds + variants * (ORIGINS_SECONDS + cost.seconds)
        return Forecast(units, seconds, cost.memory_bytes, rows * params.replicates * _COLLECT_SECONDS)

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
        def units() -> Iterator[Unit]:
            yield from (unit for target in self._targets for unit in target.units)
            yield from (unit for stretch in self._targets.stretches() for unit in stretch.units)

        yield Stage(_STAGE, VERSION, units, tasks.compute)

    def collect(self, outcomes: Mapping[str, Outcomes], output: Output) -> None:
        names, model = self.study.genomes.samples, self.params.model
        with ExitStack() as stack:
            collector = AgeCollector(
                stack, output, outcomes[_STAGE], self._targets, model, names, self._frequency
            )
            for target in self._targets:
                collector.add_target(target)
            for stretch in self._targets.stretches():
                collector.add_stretch(stretch)
        if note := dating_model(model).note:
            output.note(note)

    @classmethod
    def summary(cls, read: TableReader) -> Summary:
        return summarise_ages(read(AGES.name), read(ORIGINS.name))

    def _describe(self, variant: Variant, site: Site) -> str:
        place = self._targets.place(site.contig, site.position)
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
            f"{listed([site.allele]) if site.allele else 'a finished sweep'} at "
            f"{site.contig}:{site.position}{ancestral}; "
            f"frequency {listed(shares, 30)}; "
            f"data {site.position - place.start - 1:,} bases left and {place.end - site.position:,} right, "
            f"{place.callable.total_bp / (place.end - place.start):.0%} callable, "
            f"{place.map.mean_rate * 1e8:.3g} cM/Mb{unmapped}"
        )

    def _frequency(self, site: Site, label: str) -> float | None:
        if not site.allele:
            return 1.0
        cohort = self._targets.cohort((label,))
        samples = cohort.samples[cohort.in_population]
        alleles = self.study.genomes.carriers(
            site.contig, site.position, site.allele, samples, needs_phase=False
        )
        return float(alleles[alleles >= 0].mean()) if (alleles >= 0).any() else None
