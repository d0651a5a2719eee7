"""The units of work. Under `king2016` there are two stages: `counts` at the loci, and `fits`.

The linked model puts three between them: `stretches` stores masks and maps, `differences` reads all the
sequence, and `histories` learns one model for each population.
"""

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from tmrca_dask.analyses.contract import Outcome, Outcomes, Stage, Unit
from tmrca_dask.analyses.locus_tmrca import costs
from tmrca_dask.analyses.locus_tmrca.design import Design
from tmrca_dask.analyses.locus_tmrca.groups import Cohort
from tmrca_dask.analyses.locus_tmrca.model.linked import Rates
from tmrca_dask.analyses.locus_tmrca.model.roots import weights_digest
from tmrca_dask.analyses.locus_tmrca.tasks.counts import CountTask, count_pairs, count_population
from tmrca_dask.analyses.locus_tmrca.tasks.decoding import DecodeTask
from tmrca_dask.analyses.locus_tmrca.tasks.differences import DifferenceTask, find_differences, keep_stretch
from tmrca_dask.analyses.locus_tmrca.tasks.fits import FitTask, fit_pairs, fit_population
from tmrca_dask.analyses.locus_tmrca.tasks.histories import HistoryTask, fit_history
from tmrca_dask.analyses.locus_tmrca.tasks.windows import Selection
from tmrca_dask.core.contigs import contig_key
from tmrca_dask.core.identity import digest
from tmrca_dask.core.intervals import MAX_POSITION, Intervals
from tmrca_dask.core.messages import counted

_VERSIONS = {"counts": 3, "stretches": 1, "differences": 2, "histories": 2, "fits": 3}
POOLED_BP = 6e9
"""A population's history is learned from about this much sequence at most, summed over its pairs."""

Key = tuple[str, str]
"""A cohort's key or a pool's name, and a set of chromosomes."""
Keyed = Iterator[tuple[Key, Unit]]
Done = Mapping[Key, Sequence[Outcome]]


@dataclass(frozen=True)
class Fit:
    """How a cohort's fit to one set of chromosomes ended."""

    outcome: Outcome | None
    failure: str = ""


class Computed(NamedTuple):
    fits: Mapping[Key, Fit]
    """For every cohort and set of chromosomes."""
    histories: Mapping[Key, Outcome]
    """Those that are done."""


class Work:
    def __init__(self, design: Design) -> None:
        self._design, self._study, self._within = design, design.study, design.params.within

    def stages(self, outcomes: Mapping[str, Outcomes]) -> Generator[Stage, None, Computed]:
        def stage(name: str, units: Callable[[], Keyed], compute: Any) -> Generator[Stage, None, Done]:
            yield Stage(name, _VERSIONS[name], lambda: (unit for _, unit in units()), compute, name == "fits")
            ended: dict[Key, list[Outcome]] = {}
            for key, unit in units():
                ended.setdefault(key, []).append(outcomes[name][unit])
            return ended

        pooled = self._within == "population"
        counts = yield from stage("counts", self._count_units, count_population if pooled else count_pairs)
        stretches: Done = {}
        differences: Done = {}
        histories: Done = {}
        if self._design.flanks:
            stretches = yield from stage("stretches", self._stretch_units, keep_stretch)
            differences = yield from stage("differences", self._difference_units, find_differences)
            histories = yield from stage(
                "histories", lambda: self._history_units(stretches, differences), fit_history
            )

        # A fit to the rest would pass for one to the whole.
        failures, ready = {}, {}
        for cohort in self._design.cohorts:
            for chromosomes in self._design.layout:
                key = cohort.key, chromosomes
                shared = (
                    []
                    if self._within == "individual"
                    else histories.get((cohort.pool or "", chromosomes), [None])
                )
                needed = (counts[key], stretches.get(("", chromosomes), []), differences.get(key, []))
                if not needed[2]:
                    shared = []
                if failure := next(filter(None, map(_failure, (*needed, shared))), None):
                    failures[key] = Fit(None, failure)
                else:
                    ready[key] = (cohort, *needed, shared[0] if shared else None)
        ended = yield from stage(
            "fits", lambda: self._fit_units(ready), fit_population if pooled else fit_pairs
        )
        fits = {
            key: Fit(each if each.status == "done" else None, each.reason) for key, (each,) in ended.items()
        }
        return Computed(
            fits | failures, {key: each for key, (each,) in histories.items() if each.status == "done"}
        )

    def _turns(self) -> Iterator[Sequence[Cohort]]:
        """Cohorts share each read, unless each genome has masks, which are then read once in turn."""
        cohorts = self._design.cohorts
        yield from [[cohort] for cohort in cohorts] if self._study.settings.mask.per_sample else [cohorts]

    def _own_masks(self, selection: Selection) -> Callable[[str, int, int], list[Intervals] | None]:
        whole = {}
        if self._study.settings.mask.per_sample:
            whole = {
                contig: self._study.own_masks(contig, 0, MAX_POSITION, selection.samples)
                for contig in self._design.contigs
            }
        return lambda contig, start, end: [mask.clip(start, end) for mask in whole.get(contig) or ()] or None

    def _names(self, selection: Selection) -> str:
        names = self._study.genomes.samples
        places = (
            None
            if selection.pairs is None
            else 2 * selection.samples.searchsorted(selection.pairs // 2) + selection.pairs % 2
        )
        return digest([names[index] for index in selection.samples], places)

    @cached_property
    def _block_inputs(self) -> list[tuple[Intervals, dict[str, str], int]]:
        genomes, found = self._study.genomes, []
        for block in self._design.blocks:
            bases = self._design.callable[block.contig].clip(*block.span)
            inputs = {
                "within": self._within,
                "genotypes": genomes.fingerprint(block.contig, *block.flanked),
                "loci": digest(block.starts, block.ends),
                "callable bases": bases.fingerprint,
            }
            found.append((bases, inputs, genomes.site_count(block.contig, *block.span)))
        return found

    def _count_units(self) -> Keyed:
        placed = [(name, block) for name, blocks in self._design.layout.items() for block in blocks]
        for together in self._turns():
            selections = [self._design.counted(cohort) for cohort in together]
            names, own_masks = list(map(self._names, selections)), self._own_masks(selections[0])
            for (chromosomes, block), (bases, shared, sites) in zip(placed, self._block_inputs, strict=True):
                start, end = block.span
                place, masks = (
                    f"{contig_key(block.contig)}:{start}-{end}",
                    own_masks(block.contig, start, end),
                )
                inputs = {**shared, "own masks": digest([each.fingerprint for each in masks or ()])}
                wanted = sites * bases.total_bp / (end - start)
                for cohort, selection, samples in zip(together, selections, names, strict=True):
                    cost = costs.counting(
                        self._within == "population", selection.size, len(block), sites, wanted
                    )
                    task = CountTask(selection, block, bases, masks)
                    unit = Unit(
                        f"{place} {cohort.key}",
                        {**inputs, "samples": samples},
                        task,
                        neighbourhood=place,
                        **cost,
                    )
                    yield (cohort.key, chromosomes), unit

    def _stretch_units(self) -> Keyed:
        for chromosomes, flanks in self._design.flanks.items():
            for region in flanks.regions:
                arrays = astuple(region.stretch)
                size = sum(each.nbytes for each in arrays)
                inputs = {"loci, masks and map": digest(*arrays)}
                yield ("", chromosomes), Unit(region.place, inputs, region.stretch, 1e-3, result_bytes=size)

    @cached_property
    def _region_inputs(self) -> dict[str, tuple[dict[str, str], int]]:
        genomes = self._study.genomes
        return {
            region.place: (
                {
                    "within": self._within,
                    "genotypes": digest([genomes.fingerprint(*piece[:3]) for piece in region.pieces]),
                    "callable bases": digest(
                        [(*piece[1:3], piece.callable.fingerprint) for piece in region.pieces]
                    ),
                },
                sum(genomes.site_count(*piece[:3]) for piece in region.pieces),
            )
            for flanks in self._design.flanks.values()
            for region in flanks.regions
        }

    def _difference_units(self) -> Keyed:
        for together in self._turns():
            for chromosomes, flanks in self._design.flanks.items():
                chosen = [(cohort, self._design.decoded(cohort, chromosomes)) for cohort in together]
                named = [(cohort, each, self._names(each)) for cohort, each in chosen if each.size]
                own_masks = self._own_masks(chosen[0][1])
                for region in flanks.regions:
                    shared, sites = self._region_inputs[region.place]
                    masks = [own_masks(*piece[:3]) for piece in region.pieces]
                    own = digest([mask.fingerprint for each in masks for mask in each or ()])
                    for cohort, selection, samples in named:
                        unit = Unit(
                            f"{region.place} {cohort.key}",
                            {**shared, "own masks": own, "samples": samples},
                            DifferenceTask(selection, region.pieces, masks),
                            neighbourhood=region.place,
                            **costs.finding_differences(
                                selection.size, len(region.pieces), region.length_bp, sites
                            ),
                        )
                        yield (cohort.key, chromosomes), unit

    def _history_units(self, stretches: Done, differences: Done) -> Keyed:
        pools: dict[str, list[Cohort]] = {}
        for cohort in self._design.cohorts:
            if cohort.pool:
                pools.setdefault(cohort.pool, []).append(cohort)
        for chromosomes, flanks in self._design.flanks.items():
            kept, rates = stretches["", chromosomes], self._rates(chromosomes)
            for pool, cohorts in pools.items():
                if self._within == "individual" and sum(len(cohort.groups) for cohort in cohorts) < 2:
                    continue
                # The cohorts take the stretches in turn. A last one that is short of pairs sits out.
                full = [each for each in cohorts if len(each.groups) == len(cohorts[0].groups)]
                own = [differences.get((each.key, chromosomes)) for each in full]
                taken = [each[index] for index in range(len(kept)) if (each := own[index % len(own)])]
                if len(taken) < len(kept) or _failure(kept) or _failure(taken):
                    continue
                pairs = min(
                    max(int(POOLED_BP / flanks.length_bp), 2), self._design.decoded(full[0], chromosomes).size
                )
                inputs = {**rates._asdict(), "pairs": pairs, "sequence": _identity(kept, taken)}
                task, cost = HistoryTask(kept, taken, pairs, rates), costs.learning(pairs * flanks.length_bp)
                yield (pool, chromosomes), Unit(f"{contig_key(chromosomes)} {pool}", inputs, task, **cost)

    def _fit_units(self, ready: Mapping[Key, Any]) -> Keyed:
        params = self._design.params
        settings: dict[str, Any] = {
            "mutation_rate": self._study.settings.mutation_rate,
            "variance_cutoff": params.variance_cutoff,
            "robbins_bp": params.robbins_bp,
        }
        for chromosomes, blocks in self._design.layout.items():
            rates = np.concatenate([block.rates for block in blocks])
            shared = {**settings, "relative rates": digest(rates), "model": params.model}
            for key in ((cohort.key, chromosomes) for cohort in self._design.cohorts):
                if key not in ready:
                    continue
                cohort, counts, stretches, differences, history = ready[key]
                inputs, linked, decoded = {**shared, "counts": _identity(counts)}, None, (0, 0)
                if differences:
                    linked = DecodeTask(stretches, differences, history, self._rates(chromosomes))
                    sequence = _identity(stretches, differences, [history] if history else [])
                    inputs |= {**linked.rates._asdict(), "sequence": sequence}
                    inputs |= {"weights": weights_digest()} if self._within == "population" else {}
                    decoded = (
                        self._design.decoded(cohort, chromosomes).size,
                        self._design.flanks[chromosomes].length_bp,
                    )
                task = FitTask(
                    cohort.groups, counts, rates, **settings, seed=self._study.settings.seed, linked=linked
                )
                cost = costs.fitting(self._within, len(cohort.groups), rates.size, *decoded)
                yield key, Unit(f"{contig_key(chromosomes)} {cohort.key}", inputs, task, **cost)

    def _rates(self, chromosomes: str) -> Rates:
        settings = self._study.settings
        given = self._design.flanks[chromosomes].recombination_rate
        return Rates(settings.mutation_rate, given, settings.uncertainty.recombination_log_sd)


def _identity(*outcomes: Sequence[Outcome]) -> str:
    return digest([outcome.identity for each in outcomes for outcome in each])


def _failure(outcomes: Sequence[Outcome | None]) -> str:
    """Empty if all are done. None stands for a unit that could not be made."""
    failed = [outcome for outcome in outcomes if outcome is None or outcome.status != "done"]
    if not failed:
        return ""
    reason = failed[0].reason if failed[0] else "its population's sequence is incomplete"
    return f"{len(failed):,} of {counted(len(outcomes), 'block')} failed: {reason}"
