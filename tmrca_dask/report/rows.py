"""Draws any one row's evidence from the stored results, whether or not the page holds it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from tmrca_dask.analyses import drawing
from tmrca_dask.analyses.section import (
    Chart,
    ContigTrack,
    Flags,
    Layer,
    Panel,
    Section,
    TableView,
    one_row,
    select,
)
from tmrca_dask.core.errors import InputError
from tmrca_dask.core.messages import listed, quoted, suggestion
from tmrca_dask.report import fields, selection, tracks
from tmrca_dask.report.figures import section_of
from tmrca_dask.results.stored import StoredResults


def row_chart(stored: StoredResults, table: str, key: Mapping[str, Any]) -> Chart:
    """`key` has values of the row's columns, or else only `row`, its number."""
    section = section_of(stored)
    if table not in section.views:
        raise InputError(
            f"{stored.name} draws no rows of {quoted(table)}.{suggestion(table, section.views)} "
            f"It lists {listed(list(section.views))}."
        )
    view = section.views[table]
    rows = _find(stored, view, key)
    row = one_row(stored, table, rows[0])
    drawn = view.evidence if row.get("status", "done") == "done" else ()
    panels = [(evidence.title, panel) for evidence in drawn for panel in evidence.panels(rows) if panel]
    panels += [
        (track.title, panel)
        for track in section.blocks
        if isinstance(track, ContigTrack) and (panel := _stretch(stored, section, track, row))
    ]
    title = ", ".join(
        f"{row[name]:,.0f}" if name in ("start", "end") else str(row[name]) for name in view.key
    )
    if not panels:
        why = f" It was {row['status']}: {row['reason']}" if row.get("reason") else ""
        raise InputError(f"There is nothing to draw for {quoted(title)}.{why}")
    if flags := row.get("flags"):
        verdict = "Flags" if not view.flags or view.flags.allow(flags) else fields.UNSOUND
        title += f". {verdict}: {flags.replace(',', ', ')}"

    def draw(figure: Figure) -> None:
        drawing.draw_panels(figure, panels, top=0.75)
        figure.text(0.02, 1 - 0.25 / figure.get_figheight(), drawing.label(title, 110), weight="bold")

    return Chart(f"{table}-row-{rows[0]}", title, "", draw)


def _find(stored: StoredResults, view: TableView, key: Mapping[str, Any]) -> np.ndarray:
    with stored.parquet(view.table) as file:
        names = file.schema_arrow.names
        if list(key) == ["row"] and str(key["row"]).isdecimal():
            if int(key["row"]) >= file.metadata.num_rows:
                raise InputError(f"The rows of {view.table} count from 0 to {file.metadata.num_rows - 1:,}.")
            return np.array([int(key["row"])])
        for name in key.keys() - set(names):
            raise InputError(f"{view.table} has no column {quoted(name)}.{suggestion(name, names)}")
        rows = selection.matching(file, key)
    wanted = listed([f"{name}={value}" for name, value in key.items()])
    if not rows.size:
        raise InputError(f"No row of {view.table} has {wanted or 'been stored'}.")
    if rows.size > 1 and not key.keys() >= set(view.key):
        raise InputError(f"{rows.size:,} rows of {view.table} match. Name one by its {listed(view.key)}.")
    return rows[:1]


def _stretch(
    stored: StoredResults, section: Section, track: ContigTrack, row: dict[str, Any]
) -> Panel | None:
    if not {track.within, "contig"} <= row.keys() or not {"position", "start"} & row.keys():
        return None
    with stored.parquet(track.table) as file:
        rows = selection.matching(file, {name: row[name] for name in (track.within, "contig")})
    flags: Flags | None = section.flags(track.table)
    points = tracks.read_points(stored, track, flags, rows)
    points = select(points, np.isfinite(points["value"]))
    points = select(points, np.argsort(points["position"], kind="stable"))
    position = tracks.position_of(row)
    middle = np.searchsorted(points["position"], position)
    near = select(points, np.arange(points["value"].size)[max(middle - tracks.NEIGHBOURS, 0) :])
    x, y, sound = (near[name][: 2 * tracks.NEIGHBOURS] for name in ("position", "value", "sound"))
    if x.size < 2:
        return None
    layers = [
        Layer("points", x[sound] / 1e6, y[sound], drawing.BLUE),
        Layer("points", x[~sound] / 1e6, y[~sound], drawing.GREY, fields.UNSOUND),
    ]
    along = f"Position on contig {row['contig']} (Mb)"
    return Panel(along, tracks.axis_label(stored, track), layers, log_y=track.log, rule=float(position) / 1e6)
