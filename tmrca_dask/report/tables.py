"""A stored table as the page holds it."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from functools import cached_property
from typing import Any

import numpy as np

from tmrca_dask.analyses.section import Flags, TableView
from tmrca_dask.core.messages import counted
from tmrca_dask.report import fields, selection
from tmrca_dask.report.fields import Field, FieldCells
from tmrca_dask.report.packing import pack_columns
from tmrca_dask.results.stored import StoredResults

MOST_ROWS = 120_000
MOST_FOLDED_ROWS = 10_000
PRINTED_ROWS = 100
_WHOLE_PAGE_ROWS = 30
_PAGE_ROWS = 15
_PROSE_CHARACTERS = 18
_WORD_CHARACTERS = 32


def undeclared_view(table: str, flags: Flags | None) -> TableView:
    return TableView(table, table.replace("_", " ").capitalize(), "", {}, (), flags=flags, folded=True)


class PackedTable:
    def __init__(self, stored: StoredResults, view: TableView) -> None:
        self.stored, self.view = stored, view
        self.id = f"{stored.name}/{view.table}"
        most_rows = MOST_FOLDED_ROWS if view.folded else MOST_ROWS
        with stored.parquet(view.table) as file:
            self.total_rows, schema = file.metadata.num_rows, file.schema_arrow
            self._by_extremes = bool(view.extremes) and self.total_rows > PRINTED_ROWS
            if self._by_extremes:
                self._ranked = selection.extremes(file, view.extremes, view.within, most_rows)
            else:
                first = np.arange(min(self.total_rows, most_rows))
                self._ranked = selection.Ranked(first, first)
        rows = self._ranked.rows
        names = [name for name in schema.names if fields.in_unit(name, dict.fromkeys(schema.names)) == name]
        columns = stored.columns(view.table, names, rows) | (view.derived(rows) if view.derived else {})
        for name in (field.name for field in schema if field.type == "bool"):
            answers = np.nan_to_num(columns[name].astype(float), nan=2).astype(int)
            columns[name] = np.array(["no", "yes", ""], object)[answers]
        if view.flags and "flags" in columns:
            columns |= fields.verdicts(columns, view.flags)
        columns = fields.in_years(columns, stored.job.get("generation_years"))
        self.cells = {name: FieldCells.of(values) for name, values in columns.items()}
        self._order = self._first_order()
        meanings = {field.name: (field.metadata or {}).get(b"meaning", b"").decode() for field in schema}
        self._describe(meanings | dict(view.meanings))
        self._hold(most_rows)

    def _describe(self, stored_meanings: dict[str, str]) -> None:
        cells = self.cells
        meanings: dict[str, str] = {}
        for name, meaning in stored_meanings.items():
            # A column in years is mostly described by way of its twin, which comes first.
            if (shown := fields.in_unit(name, cells)) in cells and not cells[shown].empty:
                meanings.setdefault(shown, meaning.replace("`", "").removesuffix(", in generations."))
        headings = {fields.in_unit(name, cells): heading for name, heading in self.view.headings.items()}
        self.details = fields.every_field(meanings, headings)
        self.listed = self.details
        if remarked := "_remark" in cells and not cells["_remark"].empty:
            meanings.setdefault("flags", "")
            self.details = [
                field for field in self.details if field.value not in ("flags", "status", "reason")
            ]
            self.listed = [*self.details, Field("Flags", "flags")]
        if headings:
            self.listed = fields.listed_fields(meanings, headings)
        if remarked:
            self.listed = [replace(it, value="_remark") if it.value == "flags" else it for it in self.listed]

    def _first_order(self) -> np.ndarray:
        name = fields.in_unit(self.view.order.lstrip("-"), self.cells)
        if name not in self.cells:
            return np.arange(self._ranked.rows.size)
        return np.argsort(self.cells[name].codes * (-1 if self.view.order[0] == "-" else 1), kind="stable")

    def _hold(self, most_rows: int) -> None:
        self._depth = self._ranked.depth(most_rows)
        self._held = self._order[self._ranked.ranks[self._order] < self._depth]
        self.__dict__.pop("data", None)

    def shrink(self, share: float) -> bool:
        before = self.rows.size
        self._hold(max(int(share * before), PRINTED_ROWS))
        return self.rows.size < before

    @property
    def size_bytes(self) -> int:
        return len(self.data)

    @property
    def rows(self) -> np.ndarray:
        """The numbers in the stored table of those that are held, as they are first listed."""
        return self._ranked.rows[self._held]

    @property
    def rows_with_results(self) -> np.ndarray:
        if not (status := self.cells.get("status")):
            return self.rows
        return self.rows[np.isin(status.codes[self._held], np.flatnonzero(status.levels == "done"))]

    @property
    def holds(self) -> str:
        """Which rows, if not all."""
        if self.rows.size == self.total_rows:
            return ""
        which = "the first"
        if self._by_extremes:
            name = fields.in_unit(self.view.extremes, self.cells)
            heading = next((field.heading for field in self.details if field.value == name), name)
            within = f" of each {self.view.within}" * bool(self.view.within)
            which = f"the {self._depth:,} lowest and the {self._depth:,} highest{within} by {heading}"
            if np.isnan(self.cells[name].codes[self._held]).any():
                which += f", and up to {self._depth:,} with none"
        return (
            f"This page holds {self.rows.size:,} of the {counted(self.total_rows, 'row')}: {which}. "
            f"Only those are searched. {self.view.table}.parquet has them all."
        )

    @property
    def page_rows(self) -> int:
        return _WHOLE_PAGE_ROWS if self.rows.size <= _WHOLE_PAGE_ROWS else _PAGE_ROWS

    @property
    def written_rows(self) -> list[list[str]]:
        """Written out as HTML, for mail previews and other viewers that run no script."""
        rows = self._held if self.rows.size <= PRINTED_ROWS else self._held[:_PAGE_ROWS]
        return [[field.text(self.cells, row) for field in self.listed] for row in rows.tolist()]

    def is_number(self, field: Field) -> bool:
        return self.cells[field.columns[0]].kind != "text"

    @cached_property
    def least_characters(self) -> int:
        """The width below which a word would break, and rows become cards."""
        total = 0.0
        for field in self.listed:
            words = [self.cells[name].longest_word() for name in field.columns]
            prose = not self.is_number(field) and any(" " in text for text in self.cells[field.value].levels)
            widest = max(*words, *map(len, field.heading.split()), _PROSE_CHARACTERS * prose)
            total += min(widest, _WORD_CHARACTERS) + 1.5
        return round(total)

    @property
    def roomy_characters(self) -> int:
        """The width from which each interval keeps to one line."""
        ends = (self.cells[name].longest_word() + 3 for field in self.listed for name in field.columns[1:])
        return self.least_characters + sum(ends)

    @cached_property
    def data(self) -> str:
        # Stored order is that of the genome, in which columns pack best.
        held = np.sort(self._held)
        columns = {"_row": FieldCells.of(self._ranked.rows)} | self.cells
        return pack_columns(columns, held)

    def declaration(self, tables: Sequence["PackedTable"]) -> dict[str, Any]:
        view = self.view
        declared = [f"{link.analysis or self.stored.name}/{link.table}" for link in view.links]
        flags = view.flags.meanings if view.flags else {}
        return {
            "id": self.id,
            "analysis": self.stored.name,
            "name": view.table,
            "title": view.title,
            "key": [name for name in view.key if name in self.cells],
            "filters": [name for name in view.filters or ("population", "group") if name in self.cells],
            "order": fields.in_unit(view.order.lstrip("-"), self.cells),
            "ranged": fields.in_unit(view.extremes, self.cells),
            "evidence": bool(view.evidence),
            "folded": view.folded,
            "descending": view.order.startswith("-"),
            "listed": list(map(asdict, self.listed)),
            "details": list(map(asdict, self.details)),
            "flags": {flag: text.replace("`", "") for flag, text in flags.items()},
            "links": [
                {"table": other.id, "on": on}
                for other in sorted(tables, key=lambda other: (other.view.folded, other.id not in declared))
                if other is not self and (on := self._shared(other))
            ],
            "holds": self.holds,
            "pageRows": self.page_rows,
        }

    def _shared(self, other: "PackedTable") -> dict[str, str]:
        """The columns by which a row here leads to rows of `other`. Declared links lead both ways."""
        for source, target in ((self, other), (other, self)):
            for link in source.view.links:
                if f"{link.analysis or source.stored.name}/{link.table}" == target.id:
                    pairs = link.on.items()
                    if all(here in source.cells and there in target.cells for here, there in pairs):
                        return dict(link.on) if source is self else {there: here for here, there in pairs}
        # Failing that, a row leads to those that it is a part of, and to its own parts.
        for key in (self.view.key, other.view.key) if other.stored is self.stored else ():
            if key and all(name in self.cells and name in other.cells for name in key):
                return {name: name for name in key}
        return {}
