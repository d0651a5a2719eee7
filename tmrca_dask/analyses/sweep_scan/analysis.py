"""`kind: sweep_scan`: measure the SNPs' spacing, score each block, weigh the evidence, and map each peak."""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import asdict
from functools import partial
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
from tmrca_dask.analyses.sweep_scan import costs, tables, tasks
from tmrca_dask.analyses.sweep_scan.collect import Scanned, write_tables
from tmrca_dask.analyses.sweep_scan.model import fitted
from tmrca_dask.analyses.sweep_scan.model.blocks import Scoring
from tmrca_dask.analyses.sweep_scan.model.candidates import reach
from tmrca_dask.analyses.sweep_scan.model.detection import LEAST_CONTIG_CELLS, Odds, Search
from tmrca_dask.analyses.sweep_scan.model.fine_mapping import SEARCH_CELLS
from tmrca_dask.analyses.sweep_scan.model.sites import SiteDesign
from tmrca_dask.analyses.sweep_scan.model.window_scores import WindowScores
from tmrca_dask.analyses.sweep_scan.params import SweepScanParams
from tmrca_dask.analyses.sweep_scan.population_scan import PopulationScan, scoring_of
from tmrca_dask.analyses.sweep_scan.populations import populations
from tmrca_dask.analyses.sweep_scan.segments import UNSEARCHED_KINDS, Contig, probes
from tmrca_dask.analyses.sweep_scan.snp_reader import SnpReader
from tmrca_dask.core.contigs import contig_key, named_contigs
from tmrca_dask.core.identity import digest
from tmrca_dask.core.messages import counted, listed
from tmrca_dask.genotypes.reading import Limit

_VERSIONS = {"spacing": 1, "edges": 2, "scores": 2, "evidence": 2, "candidates": 6}
_SUMMARY_ROWS = 20

Units = Iterator[tuple[str, Any, Unit]]
"""Each with its population, and what else the next stage must know of it."""
Done = Mapping[str, list[tuple[Any, Outcome]]]
"""The same by population, with outcomes, for those in which every unit is done."""


class SweepScan(Analysis[SweepScanParams]):
    tables = tables.TABLES

    def __init__(self, params: SweepScanParams, study: Study, upstream: Mapping[str, TableReader]) -> None:
        super().__init__(params, study, upstream)
        study.reading.refuse(Limit.PSEUDO_HAPLOID)
        self._populations = populations(params, study.settings)
        names = named_contigs(params.contigs, study.genomes.contigs, "contigs")
        self._contigs = {name: Contig(study, name) for name in names if study.genomes.extent(name)[1]}
        self._digests: dict[bytes, str] = {}

    @classmethod
    def needs(cls, params: SweepScanParams, settings: Settings, survey: Survey) -> Needs:
        groups = [
            group for each in populations(params, settings).values() for group in (each.members, *each.joint)
        ]
        settings.mask.check_own(settings.samples.names[index] for index in np.unique(np.concatenate(groups)))
        return Needs.whole(params.contigs, phase=False)

    @classmethod
    def forecast(cls, params: SweepScanParams, settings: Settings, survey: Survey) -> Forecast:
        return costs.forecast(
            survey, [2 * len(each.members) for each in populations(params, settings).values()]
        )

    def input_summary(self) -> Mapping[str, str]:
        sizes = [
            f"{name} ({counted(len(each.members), 'sample')})" for name, each in self._populations.items()
        ]
        unmapped = [name for name, contig in self._contigs.items() if not contig.mapped]
        distance = "bases" if len(unmapped) == len(self._contigs) else "the genetic map"
        if 0 < len(unmapped) < len(self._contigs):
            distance += f", and over bases on {listed(unmapped)}, which it lacks"
        window = (
            f"of {self.params.window_bp:,} bases" if self.params.window_bp else "that suit the SNPs' density"
        )
        summary = {
            "Populations": listed(sizes, 30),
            "Scan": f"{sum(contig.callable.total_bp for contig in self._contigs.values()) / 1e6:,.1f} Mb of "
            f"{counted(len(self._contigs), 'contig')}, in windows {window}; "
            f"haplotypes are measured over {distance}",
        }
        return summary | ({"Reference": listed(self.params.reference, 30)} if self.params.reference else {})

    def stages(self, outcomes: Mapping[str, Outcomes]) -> Generator[Stage, None, Scanned]:
        failures: dict[str, str] = {}

        def run(name: str, units: Callable[[], Units], compute: Any) -> Generator[Stage, None, Done]:
            """One failed unit fails its population: a scale from the rest would pass for the genome's."""
            failed = set(failures)

            def labelled() -> Units:
                return (each for each in units() if each[0] not in failed)

            last = name == "candidates"
            yield Stage(name, _VERSIONS[name], lambda: (unit for *_, unit in labelled()), compute, final=last)
            done = defaultdict(list)
            for population, label, unit in labelled():
                if (outcome := outcomes[name][unit]).status == "done":
                    done[population].append((label, outcome))
                else:
                    failures[population] = f"{unit.key} failed in the stage `{name}`: {outcome.reason}"
            return {
                each: done[each] for each in self._populations if each not in (failed if last else failures)
            }

        spacing = yield from run("spacing", self._spacing_units, tasks.find_scale)
        unphased, masked = self.study.reading.phase != "phased", self.study.settings.mask.given
        scorings = {
            name: scoring_of(self.params, SiteDesign(done[0][1].load()["scale_bp"], unphased), masked)
            for name, done in spacing.items()
        }
        edges = yield from run("edges", partial(self._edges_units, scorings), tasks.find_edges)
        scorings = {name: scorings[name] for name in edges}
        scores = yield from run("scores", partial(self._scores_units, scorings, edges), tasks.find_scores)
        evidence = yield from run(
            "evidence", partial(self._evidence_units, scorings, scores), tasks.find_evidence
        )

        scans = {}
        for name, done in evidence.items():
            search = Search({contig: Odds(*odds) for _, each in done for contig, odds in each.load().items()})
            scans[name] = PopulationScan(scorings[name], WindowScores(scorings[name].window_bp), search)
        order = {name: index for index, name in enumerate(self._contigs)}
        # In the order of their units, which is the quickest to load.
        blocks = [(name, *each) for name in scans for each in scores[name]]
        blocks.sort(key=lambda each: (order[each[1][0]], each[1][1]))
        scored = [(name, contig, outcome) for name, (contig, _), outcome in blocks]
        for step in (WindowScores.scale, WindowScores.add):
            for name, contig, outcome in scored:
                step(scans[name].window_scores, contig, outcome.load())

        mapped = yield from run("candidates", partial(self._candidate_units, scans), tasks.find_candidate)
        for name, done in mapped.items():
            scans[name].set_candidates([(peak, score, each.load()) for (peak, score), each in done])
        return Scanned(scans, scored, failures)

    def collect(self, computed: Scanned, output: Output) -> None:
        references = {name: list(each.references) for name, each in self._populations.items()}
        write_tables(computed, self.params, references, list(self._contigs), output)

    @classmethod
    def summary(cls, read: TableReader) -> Summary:
        best: list[dict[str, Any]] = []
        count = 0
        for batch in read(tables.CANDIDATES.name):
            count += len(batch)
            best = sorted(best + batch.to_pylist(), key=lambda row: -row.get("log_odds", row["score"]))[
                :_SUMMARY_ROWS
            ]
        height = "log_odds" if all("log_odds" in row for row in best) else "score"
        formats = {"q_value": ".2g", height: ".1f", "frequency": ".2f", "set_size": "d"}
        rows = [
            [
                row["variant"] + " (finished)" * row.get("finished", False),
                row["population"],
                *(
                    "" if row.get(name) is None else format(row[name], style)
                    for name, style in formats.items()
                ),
                f"{row['site_low']:,} to {row['site_high']:,}",
            ]
            for row in best
        ]
        notes = [f"{count - len(best):,} more are in candidates.parquet."] if count > len(best) else []
        header = [
            "Candidate",
            "Population",
            "q",
            tables.HEIGHTS[height],
            "Frequency",
            "Sites in 90% set",
            "Site, 95% interval",
        ]
        return Summary(header, rows, notes if count else ["There are no candidates."])

    def _source(
        self, contig: Contig, start: int, end: int, groups: Sequence[np.ndarray]
    ) -> tuple[SnpReader, dict[str, Any]]:
        """With the inputs that stand for it."""
        segment, inputs = contig.segment(start, end)
        own = self.study.own_masks(contig.name, segment.start, segment.end, np.concatenate(groups))
        for group in groups:
            if group.tobytes() not in self._digests:
                self._digests[group.tobytes()] = digest(
                    [self.study.genomes.samples[index] for index in group]
                )
        phase = self.study.reading.phase
        return SnpReader(segment, groups, own, phase != "sets"), {
            **inputs,
            "samples": [self._digests[group.tobytes()] for group in groups],
            "own masks": own and digest([mask.fingerprint for mask in own]),
            "phase": phase,
        }

    def _size(self, population: str, records: int) -> costs.Workload:
        return costs.Workload(
            records, 2 * len(self._populations[population].members), len(self.study.genomes.samples)
        )

    def _spacing_units(self) -> Units:
        segments = probes(list(self._contigs.values()))
        for name, population in self._populations.items():
            found = [self._source(*segment, [population.searched]) for segment in segments]
            inputs = {key: digest([each[key] for _, each in found]) for key in (found[0][1] if found else ())}
            size = self._size(name, sum(source.segment.records for source, _ in found)).searched
            yield name, None, Unit(name, inputs, [source for source, _ in found], **costs.reading(size))

    def _blocks(self, scorings: Mapping[str, Scoring]) -> Iterator[tuple[str, Contig, int, int, int, int]]:
        """Each population's, with its number and its contig's count. Those that share a read are together."""
        for contig in self._contigs.values():
            own = {name: list(contig.blocks(scoring)) for name, scoring in scorings.items()}
            blocks = [(*ends, name, index) for name in own for index, ends in enumerate(own[name])]
            for start, end, name, index in sorted(blocks, key=lambda block: block[:2]):
                yield name, contig, start, end, index, len(own[name])

    def _edges_units(self, scorings: Mapping[str, Scoring]) -> Units:
        for name, contig, start, end, _, count in self._blocks(scorings):
            if count > 1:
                source, inputs = self._source(contig, start, end, [self._populations[name].members])
                task, place = tasks.EdgesTask(source, scorings[name]), _place(contig.name, start, end)
                cost = costs.edges(self._size(name, source.segment.records))
                unit = Unit(
                    f"{place} {name}",
                    inputs | asdict(scorings[name].rules),
                    task,
                    neighbourhood=place,
                    **cost,
                )
                yield name, contig.name, unit

    def _scores_units(self, scorings: Mapping[str, Scoring], edges: Done) -> Units:
        neighbours = {name: _by_contig(done) for name, done in edges.items()}
        identities = {
            (name, key): _identity(each) for name in edges for key, each in neighbours[name].items()
        }
        for name, contig, start, end, index, _ in self._blocks(scorings):
            population, scoring, design = self._populations[name], scorings[name], scorings[name].design
            source, own = self._source(contig, start, end, [population.members])
            flanks = contig, start - design.flank_bp, end + design.flank_bp
            flanked, inputs = self._source(*flanks, [population.searched])
            joint, others = self._source(*flanks, population.joint) if population.references else (None, None)
            cells = design.cells(
                max(start, contig.start // design.cell_bp * design.cell_bp), min(end, contig.end)
            )
            task = tasks.ScoresTask(
                source if len(population.searched) < len(population.members) else None,
                flanked,
                joint,
                start,
                end,
                cells if contig.end - contig.start >= LEAST_CONTIG_CELLS * design.cell_bp else range(0),
                scoring,
                neighbours[name].get(contig.name, ()),
                index,
            )
            inputs |= {key: own[key] for key in ("samples", "own masks")} | asdict(scoring.rules)
            inputs |= {
                "reference": others and [others["samples"], others["own masks"]],
                "spacing": design.scale_bp,
                "window_bp": scoring.window_bp,
                "min_frequency": scoring.min_frequency,
                "other blocks": identities.get((name, contig.name)),
            }
            place, cost = (
                _place(contig.name, start, end),
                costs.scores(self._size(name, source.segment.records)),
            )
            yield (
                name,
                (contig.name, start),
                Unit(f"{place} {name}", inputs, task, neighbourhood=place, **cost),
            )

    def _evidence_units(self, scorings: Mapping[str, Scoring], scores: Done) -> Units:
        """X and Z have less diversity and recombination than autosomes, so each is set against itself."""
        kinds = defaultdict(list)
        for contig in self._contigs.values():
            if contig.kind not in UNSEARCHED_KINDS:
                kinds[contig.kind].append(contig)
        for name, done in scores.items():
            design = scorings[name].design
            every = _by_contig([(contig, outcome) for (contig, _), outcome in done])
            for kind, contigs in kinds.items():
                length_bp = sum(contig.end - contig.start for contig in contigs)
                mapped = (
                    sum(contig.end - contig.start for contig in contigs if contig.mapped) > 0.9 * length_bp
                )
                blocks = {contig.name: every[contig.name] for contig in contigs}
                inputs = {
                    "scores": _identity([outcome for own in blocks.values() for outcome in own]),
                    "contigs": digest(list(blocks)),
                    "networks": fitted.fingerprint(),
                    "mapped": mapped,
                }
                task, cost = (
                    tasks.EvidenceTask(blocks, design, mapped),
                    costs.evidence(length_bp / design.cell_bp),
                )
                yield name, None, Unit(f"{kind} {name}", inputs, task, **cost)

    def _candidate_units(self, scans: Mapping[str, PopulationScan]) -> Units:
        peaks = [(*found, name) for name, each in scans.items() for found in each.chosen(self.params)]
        for peak, score, name in sorted(peaks, key=lambda each: each[0][:2]):
            population, design = self._populations[name], scans[name].scoring.design
            around = self._contigs[peak.contig], *reach(peak.cell, design)
            source, inputs = self._source(*around, [population.searched])
            joint, others = self._source(*around, population.joint) if population.references else (None, None)
            track = scans[name].search.tracks[peak.contig]
            track = track.between(peak.cell - SEARCH_CELLS, peak.cell + SEARCH_CELLS + 1)
            inputs |= {
                "reference": digest(others),
                "evidence": digest(*track),
                "networks": fitted.fingerprint(),
            }
            place = _place(peak.contig, peak.cell * design.cell_bp, (peak.cell + 1) * design.cell_bp)
            task = tasks.CandidateTask(source, joint, peak.cell, track, design)
            cost = costs.candidate(self._size(name, source.segment.records))
            yield name, (peak, score), Unit(f"{place} {name}", inputs, task, **cost)


def _place(contig: str, start: int, end: int) -> str:
    return f"{contig_key(contig)}:{start}-{end}"


def _by_contig(done: Sequence[tuple[str, Outcome]]) -> dict[str, list[Outcome]]:
    found = defaultdict(list)
    for contig, outcome in done:
        found[contig].append(outcome)
    return dict(found)


def _identity(outcomes: Sequence[Outcome]) -> str:
    return digest([outcome.identity for outcome in outcomes])
