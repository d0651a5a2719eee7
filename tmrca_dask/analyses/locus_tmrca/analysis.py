"""`kind: locus_tmrca`: count blocks of loci, fit each group to all of its blocks, and collect."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tmrca_dask.analyses.contract import (
    Analysis,
    Forecast,
    Outcome,
    Outcomes,
    Output,
    Stage,
    Summary,
    TableReader,
    Unit,
)
from tmrca_dask.analyses.locus_tmrca import tiling
from tmrca_dask.analyses.locus_tmrca.collect import Collector, Fit
from tmrca_dask.analyses.locus_tmrca.counts import CountTask, count_individuals, count_population
from tmrca_dask.analyses.locus_tmrca.fits import FitTask, fit_individuals, fit_population
from tmrca_dask.analyses.locus_tmrca.groups import Cohort, cohorts
from tmrca_dask.analyses.locus_tmrca.params import LocusTmrcaParams
from tmrca_dask.analyses.locus_tmrca.screen import screen
from tmrca_dask.analyses.locus_tmrca.tables import GROUPS, TABLES
from tmrca_dask.analyses.locus_tmrca.tiling import AUTOSOMES, Loci
from tmrca_dask.analyses.section import rounded
from tmrca_dask.analyses.study import Needs, Settings, Study, Survey
from tmrca_dask.core.contigs import contig_key
from tmrca_dask.core.errors import InputError
from tmrca_dask.core.identity import digest
from tmrca_dask.core.intervals import Intervals
from tmrca_dask.core.messages import counted, file_name, listed, suggestion
from tmrca_dask.genotypes.assembly import Assembly
from tmrca_dask.inputs.table import MAX_POSITION

_COUNTS_VERSION = 1
_FITS_VERSION = 1
_ALL_PAIRS_GROUPS = 50
_MOST_HELD_LOCI = 40_000_000
_SUMMARY_ROWS = 30
_GROUP_SECONDS, _ROW_SECONDS = 3e-3, 4e-7
"""What collecting takes."""
_DIVERSITY = 1e-3
"""Differences for each base between two haplotypes, as a guess for forecasts."""


class _DescribedBlock(NamedTuple):
    """What the units of one block have in common."""

    chromosomes: str
    loci: Loci
    callable: Intervals
    inputs: Mapping[str, str]
    sites: int


class LocusTmrca(Analysis[LocusTmrcaParams]):
    tables = TABLES

    def __init__(self, params: LocusTmrcaParams, study: Study, upstream: Mapping[str, TableReader]) -> None:
        super().__init__(params, study, upstream)
        genomes = study.genomes
        loci, self._listed = tiling.place(params, genomes)
        apart = tiling.contigs_apart(params, genomes.contigs)
        self._layout: dict[str, list[Loci]] = {}
        self._callable: dict[str, Intervals] = {}
        for each in sorted(filter(len, loci), key=lambda each: each.contig in apart):
            self._callable[each.contig] = tiling.callable_bases(
                each, genomes, study.settings.mask, from_bed=bool(params.loci.bed)
            )
            if blocks := list(each[each.bases_within(self._callable[each.contig]) > 0].blocks()):
                self._layout.setdefault(each.contig if each.contig in apart else AUTOSOMES, []).extend(blocks)
        self._blocks = [block for blocks in self._layout.values() for block in blocks]
        if not self._listed:
            raise InputError("No locus falls within the data, which is shorter than `gap_bp`. Lower it.")
        if not self._blocks:
            raise InputError(
                f"None of the {self._listed:,} loci has a base that the genomes cover and the mask allows. "
                "Check that `loci`, `mask` and `genomes` are of one build and region, or lower `gap_bp`."
            )
        self._filter_note = screen(genomes, self._blocks, accepted=params.accept_filtered)
        self._cohorts = cohorts(params, study.settings.samples, sum(map(len, self._blocks)))
        self._baselines = _baselines(params, self._cohorts, sum(map(len, self._blocks)))
        self._pooled = params.within == "population"
        self._count_outcomes: dict[tuple[str, str], list[Outcome]] = {}

    @classmethod
    def needs(cls, params: LocusTmrcaParams, settings: Settings, survey: Survey) -> Needs:
        found = cohorts(params, settings.samples)
        _baselines(params, found, 1)
        settings.mask.check_own(settings.samples.names[index] for each in found for index in each.samples)
        phase = params.within == "population"
        if params.loci.bed:
            loci = tiling.read_loci(
                params.loci.bed, params.loci.rate_column, Assembly(survey.contigs, survey.build)
            )
            return Needs(
                [(part.contig, *part.flanked) for each in loci for part in each.stretches()], phase=phase
            )
        return Needs.whole(params.contigs, phase=phase)

    @classmethod
    def forecast(cls, params: LocusTmrcaParams, settings: Settings, survey: Survey) -> Forecast:
        density = _DIVERSITY * (np.log(2 * len(survey.samples)) + 0.5)
        if params.loci.bed:
            loci = tiling.read_loci(
                params.loci.bed, params.loci.rate_column, Assembly(survey.contigs, survey.build)
            )
            count, bases = sum(map(len, loci)), sum(each.bases.total_bp for each in loci)
            span = sum(each.span[1] - each.span[0] for each in loci)
        else:
            # Headers often list every contig of the reference, so the records are the better guide.
            span = int(survey.record_count / density)
            span = min(span, sum(length or MAX_POSITION for length in survey.contigs.values()) or span)
            density = survey.record_count / max(span, 1)
            count = span // (params.loci.length_bp + params.loci.gap_bp) + 1
            bases = count * params.loci.length_bp
        blocks = tiling.estimated_blocks(span, bases)
        found = cohorts(params, settings.samples, max(count, 1))
        pooled = params.within == "population"
        counts = [
            _count_cost(pooled, cohort, count / blocks, span * density / blocks, bases * density / blocks)
            for cohort in found
        ]
        fits = [_fit_cost(pooled, cohort, count) for cohort in found]
        seconds = blocks * sum(cost["seconds"] for cost in counts) + sum(cost["seconds"] for cost in fits)
        return Forecast(
            (blocks + 1) * len(found),
            seconds,
            max(cost["memory_bytes"] for cost in counts + fits),
            sum(len(cohort.groups) for cohort in found) * (_GROUP_SECONDS + count * _ROW_SECONDS),
        )

    def input_summary(self) -> Mapping[str, str]:
        loci, kept = self.params.loci, sum(map(len, self._blocks))
        source = (
            f"from {file_name(loci.bed)}"
            if loci.bed
            else f"of {loci.length_bp:,} bases, {loci.gap_bp:,} apart"
        )
        bases = sum(int((block.ends - block.starts).sum()) for block in self._blocks)
        open_bp = sum(int(block.bases_within(self._callable[block.contig]).sum()) for block in self._blocks)
        text = f"{kept:,} {source}, with {open_bp / bases:.1%} of their bases covered and not masked"
        if kept < self._listed:
            text += f"; {self._listed - kept:,} more left out, as masked or not covered by the genomes"
        if sum(block.bases.total_bp for block in self._blocks) < bases:
            text += "; some overlap"
        if self._pooled:
            groups = listed(
                [f"{each.key} ({counted(each.samples.size, 'sample')})" for each in self._cohorts], 30
            )
        else:
            genomes = sum(each.samples.size for each in self._cohorts)
            groups = f"{counted(genomes, 'genome')}, each where it has two copies"
        sets = [f"{name} ({sum(map(len, blocks)):,} loci)" for name, blocks in self._layout.items()]
        return {"Loci": text, "Groups": groups, **({"Fitted apart": listed(sets)} if len(sets) > 1 else {})}

    def stages(self, outcomes: Mapping[str, Outcomes]) -> Iterator[Stage]:
        count, fit = (
            (count_population, fit_population) if self._pooled else (count_individuals, fit_individuals)
        )
        yield Stage(
            "counts", _COUNTS_VERSION, lambda: (unit for *_, unit in self._count_units()), count, final=False
        )
        self._count_outcomes = {}
        for cohort, chromosomes, unit in self._count_units():
            self._count_outcomes.setdefault((cohort.key, chromosomes), []).append(outcomes["counts"][unit])
        yield Stage("fits", _FITS_VERSION, lambda: (unit for *_, unit in self._fit_units()), fit)

    def collect(self, outcomes: Mapping[str, Outcomes], output: Output) -> None:
        fits = {}
        for key, blocks in self._count_outcomes.items():
            if failed := [block for block in blocks if block.status != "done"]:
                fits[key] = Fit(
                    None, f"{len(failed):,} of {counted(len(blocks), 'block')} failed: {failed[0].reason}"
                )
        for cohort, chromosomes, unit in self._fit_units():
            outcome = outcomes["fits"][unit]
            fits[cohort.key, chromosomes] = Fit(outcome if outcome.status == "done" else None, outcome.reason)
        Collector(self._layout, self._cohorts, self._baselines, self.study.settings.effective_size).write(
            fits, output
        )
        if self._filter_note:
            output.note(self._filter_note)

    @classmethod
    def summary(cls, read: TableReader) -> Summary:
        rows = [row for batch in read(GROUPS.name) for row in batch.to_pylist()]
        unit = "years" if "mean_years" in rows[0] else "generations"

        def cells(row: Mapping[str, Any]) -> list[str]:
            times = ["", "", ""]
            if row["status"] == "done":
                mean, low, high, median = (
                    rounded(row[f"{name}_{unit}"]) for name in ("mean", "mean_low", "mean_high", "median")
                )
                times = [mean, f"{low} to {high}", median]
            return [row["group"], row["chromosomes"], f"{row['loci'] or 0:,}", *times, row["reason"] or ""]

        header = ["Group", "Chromosomes", "Loci", f"Mean TMRCA ({unit})", "95% interval", "Median", "Note"]
        shown = sorted(rows, key=lambda row: row["status"] != "failed")[:_SUMMARY_ROWS]
        more = (
            [f"{len(rows) - len(shown):,} more rows are in groups.parquet."] if len(rows) > len(shown) else []
        )
        return Summary(header, [cells(row) for row in shown], more)

    @cached_property
    def _described(self) -> list[_DescribedBlock]:
        genomes, described = self.study.genomes, []
        for chromosomes, blocks in self._layout.items():
            for block in blocks:
                bases = self._callable[block.contig].clip(*block.span)
                inputs = {
                    "within": self.params.within,
                    "genotypes": genomes.fingerprint(block.contig, *block.flanked),
                    "loci": digest(block.starts, block.ends),
                    "callable bases": bases.fingerprint,
                }
                sites = genomes.site_count(block.contig, *block.span)
                described.append(_DescribedBlock(chromosomes, block, bases, inputs, sites))
        return described

    def _count_units(self) -> Iterator[tuple[Cohort, str, Unit]]:
        """Cohorts share each block's read, unless each genome has masks, which are then read once in turn."""
        genomes, per_sample = self.study.genomes, self.study.settings.mask.per_sample
        for together in [[cohort] for cohort in self._cohorts] if per_sample else [self._cohorts]:
            names = {cohort.key: [genomes.samples[index] for index in cohort.samples] for cohort in together}
            digests = {key: digest(listing) for key, listing in names.items()}
            own = [self._own_bases(name) for name in names[together[0].key]] if per_sample else []
            for chromosomes, block, bases, shared, sites in self._described:
                start, end = block.span
                place = f"{contig_key(block.contig)}:{start}-{end}"
                masks = [each[block.contig].clip(start, end) for each in own]
                inputs = {**shared, "own masks": digest([each.fingerprint for each in masks])}
                for cohort in together:
                    task = CountTask(genomes, block, cohort.samples, bases, masks or None)
                    cost = _count_cost(
                        self._pooled, cohort, len(block), sites, sites * bases.total_bp / (end - start)
                    )
                    unit = Unit(
                        f"{place} {cohort.key}",
                        {**inputs, "samples": digests[cohort.key]},
                        task,
                        neighbourhood=place,
                        **cost,
                    )
                    yield cohort, chromosomes, unit

    def _own_bases(self, sample: str) -> dict[str, Intervals]:
        mask = self.study.settings.mask
        return {
            contig: bases & mask.callable(contig, 0, MAX_POSITION, sample)
            for contig, bases in self._callable.items()
        }

    def _fit_units(self) -> Iterator[tuple[Cohort, str, Unit]]:
        """None for a cohort that lacks a block: a fit to the rest would pass for the whole."""
        settings: dict[str, Any] = {
            "mutation_rate": self.study.settings.mutation_rate,
            "variance_cutoff": self.params.variance_cutoff,
            "robbins_bp": self.params.robbins_bp,
        }
        for chromosomes, blocks in self._layout.items():
            rates = np.concatenate([block.rates for block in blocks])
            shared = {**settings, "relative rates": digest(rates)}
            for cohort in self._cohorts:
                counts = self._count_outcomes[cohort.key, chromosomes]
                if all(outcome.status == "done" for outcome in counts):
                    inputs = {**shared, "counts": digest([outcome.identity for outcome in counts])}
                    task = FitTask(cohort.groups, counts, rates, **settings)
                    cost = _fit_cost(self._pooled, cohort, rates.size)
                    yield (
                        cohort,
                        chromosomes,
                        Unit(f"{contig_key(chromosomes)} {cohort.key}", inputs, task, **cost),
                    )


def _baselines(params: LocusTmrcaParams, found: Sequence[Cohort], loci: int) -> list[str]:
    groups = [group for cohort in found for group in cohort.groups]
    if absent := [name for name in params.compare_with or () if name not in groups]:
        raise InputError(
            f"`compare_with` names {listed(absent)}, which this analysis has no group for."
            f"{suggestion(absent[0], groups)} Its groups are {listed(groups)}."
        )
    everyone = len(groups) <= _ALL_PAIRS_GROUPS and len(groups) * loci <= _MOST_HELD_LOCI
    return params.compare_with or (groups if everyone else groups[:1])


def _count_cost(
    pooled: bool, cohort: Cohort, loci: float, sites: float, wanted_sites: float
) -> dict[str, Any]:
    haplotypes = 2 * cohort.samples.size
    seconds = 1e-3 + 5e-10 * sites * haplotypes + 1e-9 * wanted_sites * haplotypes
    kinds = min(haplotypes, 2 + wanted_sites / max(loci, 1)) if pooled else 0
    if pooled:
        seconds += loci * (
            4e-8 * haplotypes + 1e-9 * haplotypes * kinds + 3e-11 * kinds**2 * wanted_sites / max(loci, 1)
        )
    return {
        "seconds": seconds,
        "memory_bytes": int(6 * wanted_sites * haplotypes + 40 * loci * haplotypes + 4 * kinds**2),
        "result_bytes": int(loci * (120 if pooled else 3 * cohort.samples.size)),
    }


def _fit_cost(pooled: bool, cohort: Cohort, loci: int) -> dict[str, Any]:
    groups = len(cohort.groups)
    return {
        "seconds": 0.15 + 3e-6 * loci if pooled else groups * (0.011 + 3e-7 * loci),
        "memory_bytes": loci * (400 + 80 * groups),
        "result_bytes": loci * (80 if pooled else 3 * groups),
    }
