"""`kind: sweep_scan`: thin each block for its neighbours, score it, then choose a site under each peak."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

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
from tmrca_dask.analyses.study import Needs, Settings, Study, Survey
from tmrca_dask.analyses.sweep_scan import contigs, costs, tables, tasks
from tmrca_dask.analyses.sweep_scan.blocks import Block, Source
from tmrca_dask.analyses.sweep_scan.candidates import reach
from tmrca_dask.analyses.sweep_scan.collect import Collector
from tmrca_dask.analyses.sweep_scan.model.peaks import Peak, Profile
from tmrca_dask.analyses.sweep_scan.model.scores import GapRules
from tmrca_dask.analyses.sweep_scan.params import SweepScanParams
from tmrca_dask.core.contigs import contig_key, named_contigs
from tmrca_dask.core.identity import digest
from tmrca_dask.core.messages import counted, listed

_EDGES_VERSION = 1
_SCORES_VERSION = 1
_CANDIDATES_VERSION = 4
_SUMMARY_ROWS = 20


class SweepScan(Analysis[SweepScanParams]):
    tables = tables.TABLES

    def __init__(self, params: SweepScanParams, study: Study, upstream: Mapping[str, TableReader]) -> None:
        super().__init__(params, study, upstream)
        self._members = _members(params, study.settings)
        self._samples = {
            name: digest([study.genomes.samples[index] for index in members])
            for name, members in self._members.items()
        }
        self._blocks = {
            contig: list(contigs.blocks(params, study, contig))
            for contig in named_contigs(params.contigs, study.genomes.contigs, "contigs")
        }
        self._rules = GapRules(params.max_gap_bp, None if study.settings.mask.given else params.gap_scale_bp)
        # By population and contig, the outcome of each block.
        self._edges: dict[tuple[str, str], list[Outcome]] = {}
        self._scores: dict[tuple[str, str], list[Outcome]] = {}
        self._failures: dict[str, str] = {}
        self._profiles: dict[str, Profile] = {}

    @classmethod
    def needs(cls, params: SweepScanParams, settings: Settings, survey: Survey) -> Needs:
        members = np.unique(np.concatenate(list(_members(params, settings).values())))
        settings.mask.check_own(settings.samples.names[index] for index in members)
        return Needs.whole(params.contigs, phase=True)

    @classmethod
    def forecast(cls, params: SweepScanParams, settings: Settings, survey: Survey) -> Forecast:
        return costs.forecast(survey, [2 * len(members) for members in _members(params, settings).values()])

    def input_summary(self) -> Mapping[str, str]:
        sizes = [f"{name} ({counted(len(members), 'sample')})" for name, members in self._members.items()]
        blocks = [block for blocks in self._blocks.values() for block in blocks]
        unmapped = [contig for contig in self._blocks if not contigs.genetic_map(self.study, contig)]
        distance = "bases" if len(unmapped) == len(self._blocks) else "the genetic map"
        if 0 < len(unmapped) < len(self._blocks):
            distance += f", and over bases on {listed(unmapped)}, which it lacks"
        return {
            "Populations": listed(sizes, 30),
            "Scan": f"{sum(block.end - block.start for block in blocks) / 1e6:,.1f} Mb of "
            f"{counted(len(self._blocks), 'contig')}, in windows of {self.params.window_bp:,} bases; "
            f"iHS is integrated over {distance}",
        }

    def stages(self, outcomes: Mapping[str, Outcomes]) -> Iterator[Stage]:
        self._failures = {}
        yield Stage("edges", _EDGES_VERSION, _plain(self._edges_units), tasks.find_edges, final=False)
        self._edges = self._by_contig(self._edges_units(), outcomes["edges"])
        yield Stage("scores", _SCORES_VERSION, _plain(self._scores_units), tasks.find_scores, final=False)
        self._scores = self._by_contig(self._scores_units(), outcomes["scores"])

        self._profiles = {name: Profile(self.params.window_bp) for name in self._unfailed()}
        for population, contig, outcome in self._scored_blocks():
            self._profiles[population].scale(contig, outcome.load())
        for population, contig, outcome in self._scored_blocks():
            self._profiles[population].add(contig, outcome.load())
        yield Stage("candidates", _CANDIDATES_VERSION, _plain(self._candidate_units), tasks.find_candidate)

    def collect(self, outcomes: Mapping[str, Outcomes], output: Output) -> None:
        found = defaultdict(list)
        failures = dict(self._failures)
        for population, peak, unit in self._candidate_units():
            if (outcome := outcomes["candidates"][unit]).status == "done":
                found[population].append((peak, outcome.load()))
            else:
                failures[population] = f"The peak at {unit.key} failed: {outcome.reason}"
        collector = Collector(self.params, self._profiles, output)
        collector.write_scores(self._scored_blocks())
        collector.write_candidates(found, list(self._blocks))
        collector.write_populations(list(self._members), failures)

    @classmethod
    def summary(cls, read: TableReader) -> Summary:
        best: list[dict[str, Any]] = []
        count = 0
        for batch in read(tables.CANDIDATES.name):
            count += len(batch)
            best = sorted(best + batch.to_pylist(), key=lambda row: -row["score"])[:_SUMMARY_ROWS]
        formats = {"score": ".1f", "frequency": ".2f", "ihs": ".1f", "nsl": ".1f", "h12": ".2f"}
        rows = [
            [
                row["variant"],
                row["population"],
                *("" if row[name] is None else format(row[name], style) for name, style in formats.items()),
                f"{row['site_low']:,} to {row['site_high']:,}",
            ]
            for row in best
        ]
        notes = [f"{count - len(best):,} more are in candidates.parquet."] if count > len(best) else []
        header = ["Candidate", "Population", "Score", "Frequency", "iHS", "nSL", "H12", "Site, 95% interval"]
        return Summary(
            header, rows, notes if count else ["No peak reaches `min_score`: there are no candidates."]
        )

    def _unfailed(self) -> list[str]:
        return [name for name in self._members if name not in self._failures]

    def _by_contig(
        self, units: Iterator[tuple[str, str, Unit]], outcomes: Outcomes
    ) -> dict[tuple[str, str], list[Outcome]]:
        """A failed block fails its population: a scale from the rest would pass for the whole genome's."""
        found, failures = defaultdict(list), {}
        for population, contig, unit in units:
            found[population, contig].append(outcome := outcomes[unit])
            if outcome.status != "done":
                failures[population] = f"Block {unit.key} failed: {outcome.reason}"
        self._failures |= failures
        return found

    def _scored_blocks(self) -> Iterator[tuple[str, str, Outcome]]:
        """In the order of their units, which is the quickest to load."""
        for contig, blocks in self._blocks.items():
            for index in range(len(blocks)):
                for population in self._profiles:
                    yield population, contig, self._scores[population, contig][index]

    def _source(self, block: Block, population: str) -> Source:
        members, mask = self._members[population], self.study.settings.mask
        names = [self.study.genomes.samples[index] for index in members] if mask.per_sample else []
        own = [mask.callable(block.contig, block.start, block.end, name) for name in names]
        return Source(block, members, own or None)

    def _sources(self, contig: str) -> Iterator[tuple[int, str, Source, Unit]]:
        """Each block's index, each population, its source, and a unit that lacks only its task."""
        genomes = self.study.genomes
        for index, block in enumerate(self._blocks[contig]):
            place = f"{contig_key(contig)}:{block.start}-{block.end}"
            inputs = {
                "genotypes": genomes.fingerprint(contig, block.start, block.end),
                "recombination": digest(block.map.fingerprint, block.morgans_before),
                **asdict(self._rules),
            }
            for population in self._unfailed():
                source = self._source(block, population)
                masks = [mask.fingerprint for mask in (block.callable, *(source.own_masks or ()))]
                own = {"samples": self._samples[population], "mask": digest(masks, block.callable_before_bp)}
                yield index, population, source, Unit(f"{place} {population}", inputs | own, None, 0, place)

    def _size(self, population: str, records: int) -> costs.Size:
        return costs.Size(records, 2 * len(self._members[population]), len(self.study.genomes.samples))

    def _edges_units(self) -> Iterator[tuple[str, str, Unit]]:
        for contig, blocks in self._blocks.items():
            for _, population, source, unit in self._sources(contig) if len(blocks) > 1 else ():
                cost = costs.edges(self._size(population, source.block.records))
                yield population, contig, replace(unit, task=tasks.EdgesTask(source, self._rules), **cost)

    def _scores_units(self) -> Iterator[tuple[str, str, Unit]]:
        window_bp, min_frequency = self.params.window_bp, self.params.min_frequency
        for contig in self._blocks:
            others = {name: _identity(self._edges[name, contig]) for name in self._unfailed()}
            for index, population, source, unit in self._sources(contig):
                edges = self._edges[population, contig]
                task = tasks.ScoresTask(source, self._rules, window_bp, min_frequency, edges, index)
                inputs = {
                    "window_bp": window_bp,
                    "min_frequency": min_frequency,
                    "other blocks": others[population],
                }
                cost = costs.scores(self._size(population, source.block.records))
                yield population, contig, replace(unit, task=task, inputs={**unit.inputs, **inputs}, **cost)

    def _candidate_units(self) -> Iterator[tuple[str, Peak, Unit]]:
        genomes = self.study.genomes
        peaks = [
            (peak, name)
            for name, each in self._profiles.items()
            for peak in each.peaks(self.params.min_score)
        ]
        for peak, population in sorted(peaks):
            start, end = reach(peak)
            blocks = self._blocks[peak.contig]
            near = [index for index, block in enumerate(blocks) if block.start < end and block.end > start]
            scores = [self._scores[population, peak.contig][index] for index in near]
            sources = [self._source(blocks[index], population) for index in near]
            profile = self._profiles[population]
            unit = Unit(
                f"{contig_key(peak.contig)}:{peak.start}-{peak.end} {population}",
                {"scores": _identity(scores), "scale": digest(profile.moments, profile.peak_moments)},
                tasks.CandidateTask(peak, sources, scores, profile.moments, profile.peak_moments),
                neighbourhood=f"{peak.contig} {near[0]}",
                **costs.candidate(self._size(population, genomes.site_count(peak.contig, start, end))),
            )
            yield population, peak, unit


def _members(params: SweepScanParams, settings: Settings) -> dict[str, np.ndarray]:
    labels = params.populations or settings.samples.finest_populations
    return {label: settings.samples.members(label) for label in labels}


def _plain(labelled: Callable[[], Iterator[tuple[str, Any, Unit]]]) -> Callable[[], Iterator[Unit]]:
    return lambda: (unit for *_, unit in labelled())


def _identity(outcomes: Sequence[Outcome]) -> str:
    return digest([outcome.identity for outcome in outcomes])
