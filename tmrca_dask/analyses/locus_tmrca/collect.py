"""Writes the tables and the array of counts, one cohort at a time."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tmrca_dask.analyses.contract import Outcome, Output, Result
from tmrca_dask.analyses.locus_tmrca import tables
from tmrca_dask.analyses.locus_tmrca.estimators import bayes_tmrca, tang_tmrca
from tmrca_dask.analyses.locus_tmrca.groups import Cohort
from tmrca_dask.analyses.locus_tmrca.model.comparison import GroupTimes
from tmrca_dask.analyses.locus_tmrca.notes import group_notes
from tmrca_dask.analyses.locus_tmrca.tiling import Loci
from tmrca_dask.core.arrow import to_arrow, to_texts

COUNTS_FORMAT_VERSION = 1
_CHUNK_LOCI = 65_536
_CHUNK_GROUPS = 32
_WRITE_ROWS = 500_000


@dataclass(frozen=True)
class Fit:
    """How a cohort's fit to one set of chromosomes ended."""

    outcome: Outcome | None
    failure: str = ""


class Collector:
    def __init__(
        self,
        layout: Mapping[str, Sequence[Loci]],
        cohorts: Sequence[Cohort],
        baselines: Sequence[str],
        effective_size: float | None,
    ) -> None:
        self._cohorts, self._baselines, self._effective_size = cohorts, baselines, effective_size
        blocks = [block for blocks in layout.values() for block in blocks]
        self._contigs = [block.contig for block in blocks]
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

    def write(self, fits: Mapping[tuple[str, str], Fit], output: Output) -> None:
        """`fits` has an entry for each cohort's key and each set of chromosomes."""
        counts = self._create_counts(output.zarr_path("counts"))
        self._hold_baselines(fits)
        with ExitStack() as stack:
            self._writers = {table.name: stack.enter_context(output.table(table)) for table in tables.TABLES}
            column = 0
            for cohort in self._cohorts:
                shape = (len(cohort.groups), self._starts.size)
                differences, callable_bp = np.full(shape, np.nan, np.float32), np.zeros(shape, np.int32)
                for chromosomes, rows in self._rows.items():
                    fit = fits[cohort.key, chromosomes]
                    self._write_cohort(cohort, chromosomes, fit, differences[:, rows], callable_bp[:, rows])
                columns = slice(column, column := column + len(cohort.groups))
                counts["differences"][:, columns], counts["callable_bp"][:, columns] = (
                    differences.T,
                    callable_bp.T,
                )
        for note in group_notes(self._summaries, self._effective_size):
            output.note(note)

    def _hold_baselines(self, fits: Mapping[tuple[str, str], Fit]) -> None:
        for cohort in (cohort for cohort in self._cohorts if set(cohort.groups) & set(self._baselines)):
            for chromosomes, held in self._held.items():
                if outcome := fits[cohort.key, chromosomes].outcome:
                    for group, result in zip(cohort.groups, outcome.load()["groups"], strict=True):
                        if group in self._baselines and not result["reason"]:
                            held[group] = self._group_times(result, chromosomes)

    def _write_cohort(
        self, cohort: Cohort, chromosomes: str, fit: Fit, differences: np.ndarray, callable_bp: np.ndarray
    ) -> None:
        results = fit.outcome.load()["groups"] if fit.outcome else [None] * len(cohort.groups)
        for index, (group, result) in enumerate(zip(cohort.groups, results, strict=True)):
            label = {"group": group, "chromosomes": chromosomes}
            summary: dict[str, Any] = {
                **label,
                "population": cohort.population,
                "status": "failed",
                "reason": fit.failure,
            }
            if result:
                seen = _seen(result)
                differences[index, seen] = result["columns"]["differences"][result["row"]]
                callable_bp[index, seen] = result["columns"]["callable_bp"][result["row"]]
                self._write_loci(group, result, seen + self._rows[chromosomes].start)
                summary |= _totals(result) | ({} if result["reason"] else self._write_fit(label, result))
            self._writers["groups"].add_row(summary)
            self._summaries.append(summary)

    def _write_loci(self, group: str, result: Result, loci: np.ndarray) -> None:
        columns = dict(result["columns"])
        exposure = columns.pop("exposure")
        columns.setdefault("haplotypes", np.full(exposure.size, 2, np.int32))
        columns["tang_generations"] = tang_tmrca(columns["differences"], exposure)
        if self._effective_size:
            bayes = bayes_tmrca(columns["differences"], exposure, self._effective_size)
            columns["bayes_generations"] = np.where(columns["haplotypes"] == 2, bayes, np.nan)
        contigs = to_texts(self._contigs)
        for start in range(0, loci.size, _WRITE_ROWS):
            chosen, rows = (
                loci[start : start + _WRITE_ROWS],
                result["row"][start : start + _WRITE_ROWS].astype(np.intp),
            )
            self._writers["loci"].add_columns(
                {
                    "contig": contigs.take(to_arrow(self._block_of_locus[chosen])),
                    "start": self._starts[chosen],
                    "end": self._ends[chosen],
                    "group": group,
                    **{name: values[rows] for name, values in columns.items()},
                }
            )

    def _write_fit(self, label: Mapping[str, str], result: Result) -> dict[str, float]:
        """Returns what the fit adds to the group's own row."""
        edges, probability = result["edges"], result["probability"]
        self._writers["distribution"].add_columns(
            {
                **label,
                "start_generations": edges[:-1],
                "end_generations": edges[1:],
                "probability": probability,
            }
        )
        self._writers["calibration"].add_columns({**label, **_calibration(result)})
        times = self._group_times(result, label["chromosomes"])
        for other, held in self._held[label["chromosomes"]].items():
            # Two baselines meet once.
            if other == label["group"]:
                break
            self._writers["comparison"].add_row({**label, "other": other, **times.against(held)})
        median = np.interp(0.5, np.cumsum(np.append(0, probability)), edges)
        return {**times.mean(), "median_generations": float(median), "robbins_bp": result["robbins_bp"]}

    def _group_times(self, result: Result, chromosomes: str) -> GroupTimes:
        columns, rows, seen = result["columns"], self._rows[chromosomes], _seen(result)
        times, exposure = np.zeros((2, rows.stop - rows.start))
        exposure[seen] = columns["exposure"][result["row"]]
        times[seen] = columns["differences"][result["row"]] / exposure[seen]
        if (columns.get("haplotypes", np.array(2)) > 2).any():
            mean = np.average(columns["tmrca_generations"][result["row"]], weights=exposure[seen])
            return GroupTimes(times, exposure).at_level(float(mean))
        return GroupTimes(times, exposure)

    def _create_counts(self, path: Path) -> Any:
        import zarr

        groups = [group for cohort in self._cohorts for group in cohort.groups]
        chunks = {
            "locus": _CHUNK_LOCI,
            "group": min(max(len(each.groups) for each in self._cohorts), _CHUNK_GROUPS),
        }
        sizes = {"locus": self._starts.size, "group": len(groups)}
        root = zarr.open_group(
            path, mode="w", zarr_format=2, attributes={"format_version": COUNTS_FORMAT_VERSION}
        )

        def create(name: str, dtype: Any, *dimensions: str, **attributes: str) -> Any:
            return root.create_array(
                name,
                shape=[sizes[dimension] for dimension in dimensions],
                chunks=tuple(min(chunks[dimension], sizes[dimension]) for dimension in dimensions)
                if name != "group"
                else (len(groups),),
                dtype=dtype,
                fill_value=None,
                attributes={"_ARRAY_DIMENSIONS": list(dimensions), **attributes},
                config={"write_empty_chunks": True},
            )

        contigs = np.array(self._contigs)[self._block_of_locus]
        for name, values in {
            "contig": contigs,
            "start": self._starts,
            "end": self._ends,
            "group": np.array(groups),
        }.items():
            create(name, values.dtype, "group" if name == "group" else "locus")[:] = values
        arrays = {
            name: create(name, dtype, "locus", "group", coordinates="contig start end")
            for name, dtype in (("differences", np.float32), ("callable_bp", np.int32))
        }
        zarr.consolidate_metadata(path, zarr_format=2)
        return arrays


def _seen(result: Result) -> np.ndarray:
    return np.flatnonzero(np.unpackbits(result["seen"]))


def _totals(result: Result) -> dict[str, Any]:
    columns, row = result["columns"], result["row"]
    return {
        "status": "skipped" if result["reason"] else "done",
        "reason": result["reason"],
        "haplotypes": int(columns.get("haplotypes", np.array(2)).max()) if row.size else None,
        "loci": row.size,
        "callable_bp": int(columns["callable_bp"][row].sum()),
        "differences": float(columns["differences"][row].sum()),
        "four_gamete_failed_loci": int(columns["four_gamete_failed"][row].sum())
        if "four_gamete_failed" in columns
        else None,
    }


def _calibration(result: Result) -> dict[str, np.ndarray]:
    table, columns, row = result["robbins"], result["columns"], result["row"]
    rounded = np.rint(columns["differences"]).astype(int)[row]
    whole_loci = np.bincount(rounded, minlength=table["loci"].size)
    counts, padding = np.arange(whole_loci.size), (0, whole_loci.size - table["loci"].size)
    estimate, variance = (
        np.pad(table[name], padding, constant_values=np.nan) for name in ("estimate", "variance")
    )
    means = {
        name: np.bincount(rounded, values[row], counts.size) / np.where(whole_loci, whole_loci, np.nan)
        for name, values in columns.items()
        if name.startswith("tmrca_")
    }
    return {
        "differences": counts,
        "loci": np.pad(table["loci"], padding),
        "robbins": estimate,
        "variance": variance,
        "robbins_generations": estimate / result["robbins_exposure"],
        "tang_generations": counts / result["robbins_exposure"],
        "whole_loci": whole_loci,
        **means,
    }
