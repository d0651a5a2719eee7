"""Writes the tables and the array of counts, one cohort at a time."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
import pyarrow as pa

from tmrca_dask.analyses.contract import DatasetWriter, Output
from tmrca_dask.analyses.locus_tmrca import tables
from tmrca_dask.analyses.locus_tmrca.estimators import bayes_tmrca, tang_tmrca
from tmrca_dask.analyses.locus_tmrca.fitted import GroupFit
from tmrca_dask.analyses.locus_tmrca.groups import Cohort
from tmrca_dask.analyses.locus_tmrca.histories import HistoryWriter
from tmrca_dask.analyses.locus_tmrca.model.comparison import GroupTimes
from tmrca_dask.analyses.locus_tmrca.notes import group_notes
from tmrca_dask.analyses.locus_tmrca.params import LocusTmrcaParams
from tmrca_dask.analyses.locus_tmrca.stages import Computed, Fit
from tmrca_dask.analyses.locus_tmrca.tiling import ContigLoci
from tmrca_dask.analyses.study import Settings
from tmrca_dask.core.bounds import widened

_CHUNK_LOCI = 65_536
_CHUNK_GROUPS = 32
_WRITE_ROWS = 500_000


class Collector:
    def __init__(
        self,
        params: LocusTmrcaParams,
        settings: Settings,
        layout: Mapping[str, Sequence[ContigLoci]],
        cohorts: Sequence[Cohort],
        baselines: Sequence[str],
    ) -> None:
        self._params, self._settings, self._cohorts, self._baselines = params, settings, cohorts, baselines
        blocks = [block for blocks in layout.values() for block in blocks]
        self._contigs = pa.array([block.contig for block in blocks])
        self._block_of_locus = np.repeat(np.arange(len(blocks)), [len(block) for block in blocks])
        self._starts = np.concatenate([block.starts for block in blocks])
        self._ends = np.concatenate([block.ends for block in blocks])
        sizes = [sum(map(len, blocks)) for blocks in layout.values()]
        self._rows = {
            name: slice(end - size, end)
            for name, size, end in zip(layout, sizes, np.cumsum(sizes).tolist(), strict=True)
        }
        self._held: dict[str, dict[str, GroupTimes]] = {name: {} for name in layout}
        self._summaries: list[dict[str, Any]] = []

    def write(self, computed: Computed, output: Output) -> None:
        self._hold_baselines(computed.fits)
        with ExitStack() as stack:
            self._writers = {table.name: stack.enter_context(output.table(table)) for table in tables.TABLES}
            self._histories = HistoryWriter(
                self._writers["history"], self._params.within, self._settings.uncertainty.mutation_rate_log_sd
            )
            counts = self._create_counts(stack.enter_context(output.dataset(tables.COUNTS)))
            column = 0
            for cohort in self._cohorts:
                shape = (len(cohort.groups), self._starts.size)
                differences, callable_bp = np.full(shape, np.nan, np.float32), np.zeros(shape, np.int32)
                for chromosomes, rows in self._rows.items():
                    fit = computed.fits[cohort.key, chromosomes]
                    self._write_cohort(cohort, chromosomes, fit, differences[:, rows], callable_bp[:, rows])
                columns = slice(column, column := column + len(cohort.groups))
                counts["differences"][:, columns] = differences.T
                counts["callable_bp"][:, columns] = callable_bp.T
            self._histories.write_pools(computed.histories)
        for note in group_notes(self._summaries, self._settings.effective_size, self._params.model):
            output.note(note)

    def _hold_baselines(self, fits: Mapping[tuple[str, str], Fit]) -> None:
        for cohort in (cohort for cohort in self._cohorts if set(cohort.groups) & set(self._baselines)):
            for chromosomes, held in self._held.items():
                if outcome := fits[cohort.key, chromosomes].outcome:
                    for group, stored in zip(cohort.groups, outcome.load()["groups"], strict=True):
                        fit = GroupFit(stored, self._starts[self._rows[chromosomes]].size)
                        if group in self._baselines and not fit.reason:
                            held[group] = fit.times()

    def _write_cohort(
        self, cohort: Cohort, chromosomes: str, ended: Fit, differences: np.ndarray, callable_bp: np.ndarray
    ) -> None:
        results = ended.outcome.load()["groups"] if ended.outcome else [None] * len(cohort.groups)
        for index, (group, stored) in enumerate(zip(cohort.groups, results, strict=True)):
            label = {"group": group, "chromosomes": chromosomes}
            summary = {**label, **self._members(cohort, index), "status": "failed", "reason": ended.failure}
            if stored:
                fit = GroupFit(stored, differences.shape[1])
                differences[index, fit.seen] = fit.columns["differences"]
                callable_bp[index, fit.seen] = fit.columns["callable_bp"]
                self._write_loci(group, fit, fit.seen + self._rows[chromosomes].start)
                summary |= fit.totals() | ({} if fit.reason else self._write_fit(label, fit))
                self._histories.add(cohort, group, chromosomes, fit)
            self._writers["groups"].add_row(summary)
            self._summaries.append(summary)

    def _members(self, cohort: Cohort, index: int) -> dict[str, Any]:
        found: dict[str, Any] = {"population": cohort.population, "other_population": cohort.other_population}
        for prefix, number in zip(
            ("", "other_"), () if cohort.pairs is None else cohort.pairs[index], strict=False
        ):
            found |= {
                f"{prefix}sample": self._settings.samples.names[number // 2],
                f"{prefix}haplotype": number % 2,
            }
        return found

    def _write_loci(self, group: str, fit: GroupFit, loci: np.ndarray) -> None:
        columns = self._allow_for_rate("tmrca", fit.columns)
        exposure = columns.pop("exposure")
        columns["tang_generations"] = tang_tmrca(columns["differences"], exposure)
        if self._settings.effective_size:
            bayes = bayes_tmrca(columns["differences"], exposure, self._settings.effective_size)
            columns["bayes_generations"] = np.where(columns["haplotypes"] == 2, bayes, np.nan)
        for start in range(0, loci.size, _WRITE_ROWS):
            rows = slice(start, start + _WRITE_ROWS)
            self._writers["loci"].add_columns(
                {
                    "contig": self._contigs.take(self._block_of_locus[loci[rows]]),
                    "start": self._starts[loci[rows]],
                    "end": self._ends[loci[rows]],
                    "group": group,
                    **{name: values[rows] for name, values in columns.items()},
                }
            )

    def _write_fit(self, label: Mapping[str, str], fit: GroupFit) -> dict[str, float]:
        """Returns what the fit adds to the group's own row."""
        edges, probability = fit.distribution()
        self._writers["distribution"].add_columns(
            {
                **label,
                "start_generations": edges[:-1],
                "end_generations": edges[1:],
                "probability": probability,
            }
        )
        self._writers["calibration"].add_columns(
            {**label, **self._allow_for_rate("tmrca", fit.calibration())}
        )
        times = fit.times()
        for other, held in self._held[label["chromosomes"]].items():
            # Two baselines meet once.
            if other == label["group"]:
                break
            self._writers["comparison"].add_row({**label, "other": other, **times.against(held)})
        median = np.interp(0.5, np.cumsum(np.append(0, probability)), edges)
        return {**self._allow_for_rate("mean", times.mean()), "median_generations": float(median)}

    def _allow_for_rate(self, name: str, values: Mapping[str, Any]) -> dict[str, Any]:
        """A copy in which this time's interval allows for the mutation rate's uncertainty."""
        log_sd = self._settings.uncertainty.mutation_rate_log_sd
        ends = [end for end in (f"{name}_low_generations", f"{name}_high_generations") if end in values]
        return {
            **values,
            **{end: widened(values[f"{name}_generations"], values[end], log_sd)[()] for end in ends},
        }

    def _create_counts(self, writer: DatasetWriter) -> dict[str, Any]:
        groups = [group for cohort in self._cohorts for group in cohort.groups]
        contigs = np.array(self._contigs.to_pylist())[self._block_of_locus]
        writer.append({"contig": contigs, "start": self._starts, "end": self._ends, "group": groups})
        chunks = _CHUNK_LOCI, min(max(len(each.groups) for each in self._cohorts), _CHUNK_GROUPS)
        return {
            name: writer.create(name, (self._starts.size, len(groups)), chunks)
            for name in ("differences", "callable_bp")
        }
