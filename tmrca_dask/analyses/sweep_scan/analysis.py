"""`kind: sweep_scan`: thin each block for its neighbours, score it, then choose a site under each peak."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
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
from tmrca_dask.analyses.sweep_scan import costs, layout, tables, tasks
from tmrca_dask.analyses.sweep_scan.blocks import Block, Source
from tmrca_dask.analyses.sweep_scan.candidates import surroundings
from tmrca_dask.analyses.sweep_scan.collect import block_columns, candidate_rows
from tmrca_dask.analyses.sweep_scan.params import SweepScanParams
from tmrca_dask.analyses.sweep_scan.peaks import ENOUGH_WINDOWS, Peak, Profile
from tmrca_dask.analyses.sweep_scan.scores import GapRules
from tmrca_dask.analyses.sweep_scan.standardise import POOLED_SITES
from tmrca_dask.core.errors import InputError
from tmrca_dask.core.identity import digest
from tmrca_dask.genomes.contigs import contig_key, match_contig
from tmrca_dask.genomes.table import MAX_POSITION
from tmrca_dask.genomes.text import counted, listed, quoted, suggestion

_EDGES_VERSION = 1
_SCORES_VERSION = 1
_CANDIDATES_VERSION = 1
_SUMMARY_ROWS = 20
_FEW_HAPLOTYPES = 40


class SweepScan(Analysis[SweepScanParams]):
    params_type = SweepScanParams
    tables = tables.TABLES

    def __init__(self, params: SweepScanParams, study: Study, upstream: Mapping[str, TableReader]) -> None:
        super().__init__(params, study, upstream)
        self._members = _members(params, study.settings)
        self._samples = {
            name: digest([study.genomes.samples[index] for index in members])
            for name, members in self._members.items()
        }
        self._blocks = {
            contig: list(layout.blocks(params, study, contig))
            for contig in _contigs(params, study.genomes.contigs)
        }
        self._rules = GapRules(params.max_gap_bp, None if study.settings.mask.given else params.gap_scale_bp)
        # By population and contig, the outcome of each block.
        self._edges: dict[tuple[str, str], list[Outcome]] = defaultdict(list)
        self._scores: dict[tuple[str, str], list[Outcome]] = defaultdict(list)
        self._failures: dict[str, str] = {}
        self._profiles: dict[str, Profile] = {}

    @classmethod
    def needs(cls, params: SweepScanParams, settings: Settings, survey: Survey) -> Needs:
        members = _members(params, settings)
        if settings.mask.per_sample:
            for index in np.unique(np.concatenate(list(members.values()))):
                settings.mask.callable("", 0, 0, settings.samples.names[index])
        regions = [(contig, 0, MAX_POSITION) for contig in params.contigs or ()]
        return Needs(regions, everything=not regions, phase=True)

    @classmethod
    def forecast(cls, params: SweepScanParams, settings: Settings, survey: Survey) -> Forecast:
        return costs.forecast(survey, [2 * len(members) for members in _members(params, settings).values()])

    def understood(self) -> Mapping[str, str]:
        sizes = [f"{name} ({counted(len(members), 'sample')})" for name, members in self._members.items()]
        blocks = [block for blocks in self._blocks.values() for block in blocks]
        unmapped = [contig for contig in self._blocks if not layout.genetic_map(self.study, contig)]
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
        self._edges, self._scores, self._failures = defaultdict(list), defaultdict(list), {}
        for name, version, units, compute, found in (
            ("edges", _EDGES_VERSION, self._edges_units, tasks.find_edges, self._edges),
            ("scores", _SCORES_VERSION, self._scores_units, tasks.find_scores, self._scores),
        ):
            yield Stage(
                name, version, lambda units=units: (unit for *_, unit in units()), compute, final=False
            )
            failures = {}
            for population, contig, unit in units():
                found[population, contig].append(outcome := outcomes[name][unit])
                if outcome.status != "done":
                    failures[population] = f"Block {unit.key} failed: {outcome.reason}"
            # A scale made from the rest of the genome would pass for the whole.
            self._failures |= failures

        self._profiles = {name: Profile(self.params.window_bp) for name in self._unfailed()}
        for population, _, outcome in self._scored_blocks():
            self._profiles[population].scale(outcome.load())
        for population, contig, outcome in self._scored_blocks():
            self._profiles[population].add(contig, outcome.load())
        yield Stage(
            "candidates",
            _CANDIDATES_VERSION,
            lambda: (unit for *_, unit in self._candidate_units()),
            tasks.find_candidate,
        )

    def collect(self, outcomes: Mapping[str, Outcomes], output: Output) -> None:
        totals = {
            name: dict.fromkeys(("haplotypes", "scored_sites", "polarised_sites"), 0)
            for name in self._profiles
        }
        with output.table(tables.SITES) as sites, output.table(tables.WINDOWS) as windows:
            for population, contig, outcome in self._scored_blocks():
                block, total = outcome.load(), totals[population]
                columns = block_columns(self._profiles[population], contig, block)
                for writer, values in zip((sites, windows), columns, strict=True):
                    writer.add_columns({"population": population, **values})
                total["haplotypes"] = max(total["haplotypes"], block["haplotypes"])
                total["scored_sites"] += len(block["position"])
                total["polarised_sites"] += int(block["polarised"].sum())

        found = defaultdict(list)
        failures = dict(self._failures)
        for population, peak, unit in self._candidate_units():
            if (outcome := outcomes["candidates"][unit]).status == "done":
                found[population].append((peak, outcome.load()))
            else:
                failures[population] = f"The peak at {unit.key} failed: {outcome.reason}"
        rows = {name: candidate_rows(profile, found[name]) for name, profile in self._profiles.items()}
        order = {contig: index for index, contig in enumerate(self._blocks)}
        with output.table(tables.CANDIDATES) as writer:
            everyone = ({"population": name, **row} for name in rows for row in rows[name])
            for row in sorted(everyone, key=lambda row: (order[row["contig"]], row["position"])):
                writer.add_row(row)

        populations = []
        for name in self._members:
            row = {"population": name, "status": "done", "min_score": self.params.min_score}
            if profile := self._profiles.get(name):
                row |= totals[name] | {"windows": profile.windows, "candidates": len(rows[name])}
                row["small_genome"] = profile.is_small
                if not profile.windows:
                    reason = (
                        f"It has too few scored SNPs to standardise: that takes {POOLED_SITES} at the least."
                    )
                    row |= {"status": "skipped", "reason": reason}
            if name in failures:
                row |= {"status": "failed", "reason": failures[name]}
            populations.append(row)
        with output.table(tables.POPULATIONS) as writer:
            for row in populations:
                writer.add_row(row)
        for note in _notes(populations, self.params.window_bp):
            output.note(note)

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

    def _sources(self, contig: str) -> Iterator[tuple[int, str, Source, dict[str, Any]]]:
        """Each block's index, each population, its source, and what the units of both stages have in common."""
        genomes = self.study.genomes
        for index, block in enumerate(self._blocks[contig]):
            place = f"{contig_key(contig)}:{block.start}-{block.end}"
            inputs = {
                "genotypes": genomes.fingerprint(contig, block.start, block.end),
                "recombination": digest(block.map.fingerprint, block.morgans_before),
                **asdict(self._rules),
            }
            sites = genomes.site_count(contig, block.start, block.end)
            for population in self._unfailed():
                source = self._source(block, population)
                masks = [mask.fingerprint for mask in (block.callable, *(source.own_masks or ()))]
                own = {"samples": self._samples[population], "mask": digest(masks, block.callable_before_bp)}
                common = {"key": f"{place} {population}", "inputs": inputs | own, "neighbourhood": place}
                yield index, population, source, common | {"sites": sites}

    def _edges_units(self) -> Iterator[tuple[str, str, Unit]]:
        for contig, blocks in self._blocks.items():
            for _, population, source, common in self._sources(contig) if len(blocks) > 1 else ():
                cost = costs.edges(
                    common.pop("sites"), 2 * len(source.samples), len(self.study.genomes.samples)
                )
                yield population, contig, Unit(task=tasks.EdgesTask(source, self._rules), **common, **cost)

    def _scores_units(self) -> Iterator[tuple[str, str, Unit]]:
        settings = {"window_bp": self.params.window_bp, "min_frequency": self.params.min_frequency}
        for contig in self._blocks:
            others = {name: _identity(self._edges[name, contig]) for name in self._unfailed()}
            for index, population, source, common in self._sources(contig):
                edges = self._edges[population, contig]
                task = tasks.ScoresTask(source, self._rules, edges=edges, index=index, **settings)
                common["inputs"] |= settings | {"other blocks": others[population]}
                cost = costs.scores(
                    common.pop("sites"), 2 * len(source.samples), len(self.study.genomes.samples)
                )
                yield population, contig, Unit(task=task, **common, **cost)

    def _candidate_units(self) -> Iterator[tuple[str, Peak, Unit]]:
        genomes = self.study.genomes
        peaks = [
            (peak, name)
            for name, each in self._profiles.items()
            for peak in each.peaks(self.params.min_score)
        ]
        for peak, population in sorted(peaks):
            start, end = surroundings(peak)
            blocks = self._blocks[peak.contig]
            near = [index for index, block in enumerate(blocks) if block.start < end and block.end > start]
            scores = [self._scores[population, peak.contig][index] for index in near]
            sources = [self._source(blocks[index], population) for index in near]
            moments = self._profiles[population].moments
            sites = genomes.site_count(peak.contig, start, end)
            unit = Unit(
                f"{contig_key(peak.contig)}:{peak.start}-{peak.end} {population}",
                {"scores": _identity(scores), "scale": digest(moments)},
                tasks.CandidateTask(peak, sources, scores, moments),
                neighbourhood=f"{peak.contig} {near[0]}",
                **costs.candidate(sites, 2 * len(self._members[population]), len(genomes.samples)),
            )
            yield population, peak, unit


def _members(params: SweepScanParams, settings: Settings) -> dict[str, np.ndarray]:
    labels = params.populations or settings.samples.finest_populations
    return {label: settings.samples.members(label) for label in labels}


def _contigs(params: SweepScanParams, available: Mapping[str, int | None]) -> list[str]:
    wanted = {name: match_contig(name, available) for name in params.contigs or ()}
    if absent := [name for name, contig in wanted.items() if contig is None]:
        raise InputError(
            f"`contigs` names {quoted(absent[0])}, on which the genomes have no records."
            f"{suggestion(absent[0], available)}"
        )
    return [contig for contig in available if not wanted or contig in wanted.values()]


def _identity(outcomes: Sequence[Outcome]) -> str:
    return digest([outcome.identity for outcome in outcomes])


def _notes(populations: Sequence[Mapping[str, Any]], window_bp: int) -> Iterator[str]:
    def names(status: str, column: str = "population") -> str:
        return listed([row["population"] for row in populations if row["status"] == status and row[column]])

    if small := names("done", "small_genome"):
        yield (
            f"The genome is too small to standardise on in {small}: that takes {ENOUGH_WINDOWS} windows "
            f"({ENOUGH_WINDOWS * window_bp / 1e6:g} Mb), so scores only rank its own sites, and the highest "
            "peak is listed whether or not it is a sweep."
        )
    if skipped := names("skipped"):
        yield (
            f"The genome is too small to standardise on in {skipped}, with under {POOLED_SITES} scored SNPs, "
            "so there are raw scores but no candidates."
        )
    if failed := names("failed"):
        yield f"The scan failed in {failed}, so candidates are missing there: the `populations` table says why."
    done = [row for row in populations if row["status"] == "done"]
    if few := listed([row["population"] for row in done if row["haplotypes"] < _FEW_HAPLOTYPES]):
        yield f"With under {_FEW_HAPLOTYPES} haplotypes in {few}, the scan misses most sweeps there."
