"""The plots behind a table's rows, as the page holds them."""

from functools import cached_property
from typing import Any

import numpy as np

from tmrca_dask.analyses.section import Panel
from tmrca_dask.report.fields import three_figures
from tmrca_dask.report.packing import as_json, pack
from tmrca_dask.report.tables import PackedTable

MOST_ROWS = 2_000
_FIRST_ROWS = 100
_MOST_BYTES = 1_500_000
_STEPS = 1_000
"""The least that a linear axis resolves."""


class PackedEvidence:
    """For the rows that are listed first and have a result."""

    def __init__(self, table: PackedTable) -> None:
        self.id = f"{table.id}/evidence"
        self._wanted = table.rows_with_results
        self._rows = self._wanted[:0]
        self._plots: dict[int, str] = {}
        """As JSON, which takes a fifth of the memory here, and is parsed only when a row opens."""
        # The first few rows tell how many will fit, so that few are drawn in vain.
        self._draw(table, _FIRST_ROWS)
        self._draw(table, min(int(0.97 * _FIRST_ROWS * _MOST_BYTES / self.size_bytes), MOST_ROWS))
        if self.size_bytes > _MOST_BYTES:
            self.shrink(_MOST_BYTES / self.size_bytes)

    def _draw(self, table: PackedTable, count: int) -> None:
        new = np.sort(self._wanted[len(self._plots) : count])
        if not new.size:
            return
        self._rows = self._wanted[:count]
        self.__dict__.pop("data", None)
        kinds = table.view.evidence
        for row, *panels in zip(new.tolist(), *(kind.panels(new) for kind in kinds), strict=True):
            self._plots[row] = as_json(
                [
                    {"title": kind.title, "caption": kind.caption, **_packed(panel)}
                    for kind, panel in zip(kinds, panels, strict=True)
                    if panel
                ]
            )

    def shrink(self, share: float) -> bool:
        before = self._rows.size
        self._rows = self._rows[: int(share * before)]
        self.__dict__.pop("data", None)
        return self._rows.size < before

    @property
    def size_bytes(self) -> int:
        return len(self.data)

    @property
    def holds(self) -> str:
        if self._rows.size == self._wanted.size:
            return ""
        return (
            f"The first {self._rows.size:,} rows with a result have their plots in this page. "
            "Any other row gives the command that draws them."
        )

    @cached_property
    def data(self) -> str:
        return pack({row: self._plots[row] for row in self._rows.tolist()})


def _packed(panel: Panel) -> dict[str, Any]:
    layers = [
        layer._asdict() | {"x": _short(layer.x, log=panel.log_x), "y": _short(layer.y, log=panel.log_y)}
        for layer in panel.layers
        if layer.x.size
    ]
    return vars(panel) | {"layers": layers}


def _short(values: np.ndarray, *, log: bool) -> list[float | None]:
    """With no more digits than can be seen."""
    values = np.asarray(values, float)
    known = np.isfinite(values)
    spread = np.ptp(values[known]) if known.any() else 0
    near = values[known]
    if log:
        near = three_figures(near)
    elif spread:
        near = np.round(near, -int(np.floor(np.log10(spread / _STEPS))))
    listed = np.full(values.size, None)
    listed[known] = [int(value) if value.is_integer() else value for value in near.tolist()]
    return list(listed)
