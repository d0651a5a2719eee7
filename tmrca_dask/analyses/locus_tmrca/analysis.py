"""`kind: locus_tmrca`: count blocks of loci, follow pairs along their flanks, fit each group, and collect."""

from collections.abc import Generator, Mapping, Sequence

import numpy as np

from tmrca_dask.analyses.contract import Analysis, Forecast, Outcomes, Output, Stage, Summary, TableReader
from tmrca_dask.analyses.locus_tmrca import costs, tiling
from tmrca_dask.analyses.locus_tmrca.collect import Collector
from tmrca_dask.analyses.locus_tmrca.design import Design
from tmrca_dask.analyses.locus_tmrca.groups import Cohort, cohorts
from tmrca_dask.analyses.locus_tmrca.model.roots import ROOT_PAIRS
from tmrca_dask.analyses.locus_tmrca.params import LocusTmrcaParams
from tmrca_dask.analyses.locus_tmrca.stages import POOLED_BP, Computed, Work
from tmrca_dask.analyses.locus_tmrca.summary import summarise
from tmrca_dask.analyses.locus_tmrca.tables import GROUPS, TABLES
from tmrca_dask.analyses.study import Needs, Settings, Study, Survey
from tmrca_dask.core.errors import InputError
from tmrca_dask.core.intervals import MAX_POSITION
from tmrca_dask.core.messages import counted, file_name, listed, suggestion
from tmrca_dask.genotypes.assembly import Assembly
from tmrca_dask.genotypes.reading import Limit

_ALL_PAIRS_GROUPS = 50
_MOST_HELD_LOCI = 40_000_000
_LACKING_VARIANTS = (Limit.COMMON_ONLY, Limit.THINNED)


class LocusTmrca(Analysis[LocusTmrcaParams]):
    tables = TABLES

    def __init__(self, params: LocusTmrcaParams, study: Study, upstream: Mapping[str, TableReader]) -> None:
        super().__init__(params, study, upstream)
        self._design = design = Design(params, study)
        reading = study.reading.within(design.loci_bases)
        reading.refuse(Limit.UNKNOWN_COVERAGE, Limit.UNKNOWN_LENGTHS, Limit.PSEUDO_HAPLOID)
        lacking = [reading.limits[limit] for limit in _LACKING_VARIANTS if limit in reading.limits]
        if lacking and not params.accept_filtered:
            raise InputError(
                f"{lacking[0]} Or set `accept_filtered: true` to go on, with times that are too young."
            )
        self._notes = [f"The times are too young. {text}" for text in lacking]
        if not lacking and reading.ascertainment != "none":
            self._notes = ["The genomes lack their rarest variants, so times are a little too young."]
        self._baselines = _baselines(params, design.cohorts, design.locus_count)

    @classmethod
    def needs(cls, params: LocusTmrcaParams, settings: Settings, survey: Survey) -> Needs:
        # Pairs are drawn only once the genomes show which haplotypes exist, so any member may be read.
        whole = params.model_copy(update={"within": "population"}) if params.within == "pairs" else params
        found = cohorts(whole, settings.samples)
        if params.within != "pairs":
            _baselines(params, found, 1)
        settings.mask.check_own(settings.samples.names[index] for each in found for index in each.samples)
        phase = params.within != "individual"
        if params.loci.bed:
            loci = tiling.read_loci(
                params.loci.bed, params.loci.rate_column, Assembly(survey.contigs, survey.build)
            )
            if params.model == "king2016":
                parts = [part for each in loci for part in each.stretches()]
                return Needs([(part.contig, *part.flanked) for part in parts], phase=phase)
        return Needs.whole(params.contigs, phase=phase)

    @classmethod
    def forecast(cls, params: LocusTmrcaParams, settings: Settings, survey: Survey) -> Forecast:
        density = costs.DIVERSITY * (np.log(2 * len(survey.samples)) + 0.5)
        # Headers often list every contig of the reference, so the records are the better guide.
        span = int(survey.record_count / density)
        span = min(span, sum(length or MAX_POSITION for length in survey.contigs.values()) or span)
        decoded_bp = span if params.model == "linked" else 0
        if params.loci.bed:
            loci = tiling.read_loci(
                params.loci.bed, params.loci.rate_column, Assembly(survey.contigs, survey.build)
            )
            count, bases = sum(map(len, loci)), sum(each.bases.total_bp for each in loci)
            span = sum(each.span[1] - each.span[0] for each in loci)
        else:
            density = survey.record_count / max(span, 1)
            count = span // (params.loci.length_bp + params.loci.gap_bp) + 1
            bases = count * params.loci.length_bp
        blocks, regions = tiling.estimated_blocks(span, bases), -(-decoded_bp // tiling.STRETCH_BP)
        found = cohorts(params, settings.samples, max(count, 1), decoded_bp)
        pooled = params.within == "population"
        work: list[tuple[int, costs.Cost]] = []
        pools: dict[str | None, tuple[int, costs.Cost]] = {}
        for cohort in found:
            genomes = cohort.samples.size if pooled else len(cohort.groups)
            pairs = (ROOT_PAIRS if pooled else genomes) * bool(regions)
            sites, wanted = span * density / blocks, bases * density / blocks
            work.append((blocks, costs.counting(pooled, genomes, count / blocks, sites, wanted)))
            work.append((1, costs.fitting(params.within, len(cohort.groups), count, pairs, decoded_bp)))
            if regions:
                each_bp = decoded_bp / regions
                work.append((regions, costs.finding_differences(pairs, 1, each_bp, each_bp * density)))
                pools.setdefault(cohort.pool, (1, costs.learning(min(pairs * decoded_bp, POOLED_BP))))
        work += pools.values()
        return Forecast(
            regions + sum(units for units, _ in work),
            sum(units * cost["seconds"] for units, cost in work),
            max(cost["memory_bytes"] for _, cost in work),
            costs.collecting_seconds(sum(len(cohort.groups) for cohort in found), count),
        )

    def input_summary(self) -> Mapping[str, str]:
        design, loci = self._design, self.params.loci
        source = (
            f"from {file_name(loci.bed)}"
            if loci.bed
            else f"of {loci.length_bp:,} bases, {loci.gap_bp:,} apart"
        )
        bases = sum(int((block.ends - block.starts).sum()) for block in design.blocks)
        open_bp = sum(int(block.bases_within(design.callable[block.contig]).sum()) for block in design.blocks)
        kept = design.locus_count
        text = f"{kept:,} {source}, with {open_bp / bases:.1%} of their bases covered and not masked"
        if left_out := design.listed - kept:
            text += f"; {left_out:,} more left out, as masked or not covered by the genomes"
        if sum(block.bases.total_bp for block in design.blocks) < bases:
            text += "; some overlap"
        summary = {"Loci": text, "Groups": self._describe_groups()}
        if len(design.layout) > 1:
            sets = [f"{name} ({sum(map(len, blocks)):,} loci)" for name, blocks in design.layout.items()]
            summary["Fitted apart"] = listed(sets)
        if design.flanks:
            callable_bp = sum(flanks.callable_bp for flanks in design.flanks.values())
            given = any(flanks.recombination_rate for flanks in design.flanks.values())
            summary["Flanks"] = (
                f"{callable_bp:,} callable bases, from which the history is learned, and the rate of "
                f"recombination {'refined' if given else 'too'}"
            )
        return summary

    def _describe_groups(self) -> str:
        found = self._design.cohorts
        groups = sum(len(each.groups) for each in found)
        if self.params.within == "individual":
            return f"{counted(groups, 'genome')}, each where it has two copies"
        if self.params.within == "pairs":
            pools = listed(list(dict.fromkeys(each.pool or "" for each in found)), 30)
            return f"{counted(groups, 'pair')} of haplotypes, up to {self.params.pairs:,} each for {pools}"
        return listed([f"{each.key} ({counted(each.samples.size, 'sample')})" for each in found], 30)

    def stages(self, outcomes: Mapping[str, Outcomes]) -> Generator[Stage, None, Computed]:
        return Work(self._design).stages(outcomes)

    def collect(self, computed: Computed, output: Output) -> None:
        layout, found = self._design.layout, self._design.cohorts
        Collector(self.params, self.study.settings, layout, found, self._baselines).write(computed, output)
        for note in self._notes:
            output.note(note)

    @classmethod
    def summary(cls, read: TableReader) -> Summary:
        return summarise([row for batch in read(GROUPS.name) for row in batch.to_pylist()])


def _baselines(params: LocusTmrcaParams, found: Sequence[Cohort], loci: int) -> list[str]:
    groups = [group for cohort in found for group in cohort.groups]
    if absent := [name for name in params.compare_with or () if name not in groups]:
        raise InputError(
            f"`compare_with` names {listed(absent)}, which this analysis has no group for."
            f"{suggestion(absent[0], groups)} Its groups are {listed(groups)}."
        )
    if params.within == "pairs":
        return params.compare_with or []
    everyone = len(groups) <= _ALL_PAIRS_GROUPS and len(groups) * loci <= _MOST_HELD_LOCI
    return params.compare_with or (groups if everyone else groups[:1])
