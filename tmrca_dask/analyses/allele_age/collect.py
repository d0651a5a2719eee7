"""From the units' results to the tables and arrays."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
import pyarrow as pa

from tmrca_dask.analyses.allele_age.arrays import ArrayWriter
from tmrca_dask.analyses.allele_age.dating.interface import dating_model
from tmrca_dask.analyses.allele_age.origins import with_origin_flags
from tmrca_dask.analyses.allele_age.pooling import POOLED_DRAWS, joined_flags, pool
from tmrca_dask.analyses.allele_age.tables import AGES, ORIGIN_MEMBERS, ORIGINS, REPLICATES
from tmrca_dask.analyses.allele_age.targets import SnpStretch, Target, Targets
from tmrca_dask.analyses.allele_age.tasks import dated
from tmrca_dask.analyses.contract import Outcome, Outcomes, Output, Result
from tmrca_dask.inputs.variants import Site

_ORIGIN_AGES = [column.name for column in ORIGINS.columns if column.name.endswith("_generations")]


class AgeCollector:
    def __init__(
        self,
        stack: ExitStack,
        output: Output,
        outcomes: Outcomes,
        targets: Targets,
        model: str,
        sample_names: Sequence[str],
        frequency: Callable[[Site, str], float | None],
    ) -> None:
        self._outcomes, self._targets, self._model, self._frequency = outcomes, targets, model, frequency
        self._sample_names, self._member_rows = np.array(sample_names), 0
        self._ages, self._replicates, self._origins, self._members = (
            stack.enter_context(output.table(table)) for table in (AGES, REPLICATES, ORIGINS, ORIGIN_MEMBERS)
        )
        self._arrays = ArrayWriter(stack, output, sample_names, targets.finds_origins)

    def add_target(self, target: Target) -> None:
        rows = {label: self._age_row(target, label) for label in target.replicates}
        if target.origins and (outcome := self._outcomes[target.origins]).status == "done":
            result = outcome.load()
            rows = {label: self._point_to_origins(result, label, row) for label, row in rows.items()}
            if target.origin_populations:
                self._add_origins(target, result, rows)
        elif target.origins and outcome.status == "failed":
            # With no word on its origins, an age could pass for sound when it is not.
            failure = {"status": "failed", "reason": f"its origins could not be found: {outcome.reason}"}
            rows = {label: row | failure if row["status"] == "done" else row for label, row in rows.items()}
        for row in rows.values():
            self._ages.add_row(row)

    def add_stretch(self, stretch: SnpStretch) -> None:
        rows, quantiles = [], []
        for (label, snps), unit in zip(stretch.parts.items(), stretch.units, strict=True):
            outcome, count = self._outcomes[unit], len(snps.position)
            unfinished: Result = {
                "rows": [_unfinished([outcome])] * count,
                "quantiles": np.full((count, POOLED_DRAWS), np.nan),
            }
            result = outcome.load() if outcome.status == "done" else unfinished
            quantiles.append(result["quantiles"])
            which = {"contig": snps.contig, "population": label, "model": self._model}
            for position, base, row in zip(
                snps.position.tolist(), snps.allele.tolist(), result["rows"], strict=True
            ):
                rows.append(
                    row
                    | which
                    | {"variant": f"{snps.contig}:{position}:{base}", "position": position, "allele": base}
                )
        order = sorted(range(len(rows)), key=lambda index: (rows[index]["position"], rows[index]["allele"]))
        for index in order:
            self._ages.add_row(rows[index])
        self._arrays.add_quantiles(np.concatenate(quantiles)[order])

    def _age_row(self, target: Target, label: str) -> dict[str, Any]:
        """Also writes the row's replicates and arrays."""
        site, spelled = target.site, target.variant if isinstance(target.site, str) else target.site
        which = {
            "variant": target.variant.text,
            "contig": spelled.contig,
            "position": spelled.position,
            "allele": spelled.allele or None,
            "population": label,
        }
        row = which | {"model": self._model}
        if isinstance(site, str):
            self._arrays.add_row(0, [])
            return row | {"status": "skipped", "reason": site}
        ended = [self._outcomes[unit] for unit in target.replicates[label]]
        results = [outcome.load() if outcome.status == "done" else None for outcome in ended]
        for index, (outcome, result) in enumerate(zip(ended, results, strict=True)):
            own = (
                dated(site.position, [result["replicate"]]) | result["row"]
                if result
                else _unfinished([outcome])
            )
            own.pop("effective_size", None)
            self._replicates.add_row(which | {"replicate": index} | own)
        self._arrays.add_row(site.position, [result["replicate"] if result else None for result in results])
        done = [result for result in results if result]
        if len(done) < len(results):
            return row | _unfinished(ended) | {"frequency": self._frequency(site, label)}
        replicates = [result["replicate"] for result in done]
        return (
            row
            | dated(site.position, replicates)
            | pool(replicates, dating_model(self._model))
            | done[0]["counts"]
        )

    def _point_to_origins(self, result: Result, label: str, row: dict[str, Any]) -> dict[str, Any]:
        members, cohort = result["members"], self._targets.cohort((label,))
        own = members["origin"][np.isin(members["sample"], cohort.samples[cohort.in_population])]
        row = row | {"origins": ",".join(map(str, np.unique(own[own >= 0]) + 1)) or None}
        return with_origin_flags(row, own, result["is_doubtful"]) if row["status"] == "done" else row

    def _add_origins(self, target: Target, result: Result, rows: dict[str, dict[str, Any]]) -> None:
        members, labels, variant = result["members"], np.array(target.origin_populations), target.variant.text
        origin, is_doubtful = members["origin"], result["is_doubtful"]
        for number, age in enumerate(result["ages"] or rows.values()):
            flags = {*age.get("flags", "").split(","), *["origins_uncertain"] * is_doubtful} - {"pooled"}
            self._origins.add_row(
                {name: age.get(name) for name in _ORIGIN_AGES}
                | {
                    "variant": variant,
                    "origin": number + 1,
                    "carriers": np.count_nonzero(origin == number),
                    "populations": ",".join(labels[np.unique(members["population"][origin == number])]),
                    "flags": joined_flags(flags),
                }
            )
        self._members.add_columns(
            {
                "variant": variant,
                "origin": pa.array(origin + 1, mask=origin < 0),
                "population": labels[members["population"]],
                "sample": self._sample_names[members["sample"]],
                "haplotype": members["haplotype"],
            }
        )
        assert isinstance(target.site, Site)
        self._arrays.add_genealogy(variant, target.site.position, result["tree"], self._member_rows)
        self._member_rows += len(origin)


def _unfinished(ended: Sequence[Outcome]) -> dict[str, Any]:
    worst = min(ended, key=lambda outcome: ("failed", "skipped", "done").index(outcome.status))
    return {"status": worst.status, "reason": worst.reason}
