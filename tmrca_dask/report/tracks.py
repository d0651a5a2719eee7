"""A stored table's values along the contigs, as the page holds them."""

from functools import cached_property
from typing import Any

import numpy as np

from tmrca_dask.analyses.section import Columns, ContigTrack, Flags
from tmrca_dask.core.messages import counted
from tmrca_dask.report import fields, selection
from tmrca_dask.report.fields import FieldCells
from tmrca_dask.report.packing import pack_columns
from tmrca_dask.results.stored import StoredResults

MOST_POINTS = 1_000_000
NEIGHBOURS = 50
"""On each side of a row whose stretch is shown."""


def read_points(stored: StoredResults, track: ContigTrack, flags: Flags | None, rows: np.ndarray) -> Columns:
    names = [track.within, "contig", "position", "start", "end", track.value, "flags"]
    table = stored.columns(track.table, names, rows)
    (value,) = fields.in_years({track.value: table[track.value]}, stored.job.get("generation_years")).values()
    return {
        "group": table[track.within],
        "contig": table["contig"],
        "position": position_of(table),
        "value": value,
        "sound": flags.sound(table["flags"]) if flags and "flags" in table else np.ones(rows.size, bool),
    }


def position_of(table: Columns) -> np.ndarray:
    return table["position"] if "position" in table else (table["start"] + table["end"]) // 2


def axis_label(stored: StoredResults, track: ContigTrack) -> str:
    years = stored.job.get("generation_years")
    return fields.with_unit(track.heading, *fields.in_years({track.value: np.zeros(0)}, years))


class PackedTrack:
    def __init__(self, stored: StoredResults, track: ContigTrack, flags: Flags | None) -> None:
        self.stored, self.track = stored, track
        self.id = f"{stored.name}/{track.table}/{track.value}"
        with stored.parquet(track.table) as file:
            self._ranked, self._groups, self._step = selection.whole_groups(file, track.within, MOST_POINTS)
        points = read_points(stored, track, flags, self._ranked.rows)
        self._held = np.flatnonzero(np.isfinite(points["value"]))
        self._depth = int(self._ranked.ranks.max()) + 1
        points |= {"sound": points["sound"].astype(int), "_row": self._ranked.rows}
        self._cells = {name: FieldCells.of(values) for name, values in points.items()}

    def shrink(self, share: float) -> bool:
        before = self._held.size
        if self._depth > 1:
            self._depth = max(int(self._depth * share), 1)
            self._held = self._held[self._ranked.ranks[self._held] < self._depth]
        elif before > 2 * NEIGHBOURS:
            self._held, self._step = self._held[::2], 2 * self._step
        else:
            return False
        self.__dict__.pop("data", None)
        return True

    @property
    def size_bytes(self) -> int:
        return len(self.data)

    @property
    def holds(self) -> str:
        groups = f"the first {self._depth:,} of the {counted(self._groups, self.track.within)}"
        cuts = [groups] * (self._depth < self._groups) + [f"one point in {self._step:,}"] * (self._step > 1)
        return f"This plot holds {', and '.join(cuts)}." if cuts else ""

    @cached_property
    def data(self) -> str:
        return pack_columns(self._cells, self._held)

    def declaration(self) -> dict[str, Any]:
        track, name = self.track, self.stored.name
        return {
            "id": self.id,
            "analysis": name,
            "table": f"{name}/{track.table}",
            "marks": f"{name}/{track.marks}",
            "value": track.value,
            "title": track.title,
            "within": track.within,
            "label": axis_label(self.stored, track),
            "log": track.log,
        }
