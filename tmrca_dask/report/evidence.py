"""The plots behind a table's rows, as the page holds them."""

from functools import cached_property
from typing import Any

import numpy as np

from tmrca_dask.analyses.section import Panel
from tmrca_dask.report.fields import three_figures
from tmrca_dask.report.packing import pack
from tmrca_dask.report.tables import PackedTable

MOST_ROWS = 300
_MOST_BYTES = 1_500_000
_STEPS = 1_000
"""The least that a linear axis resolves."""


class PackedEvidence:
    """For the rows that are listed first and have a result."""

    def __init__(self, table: PackedTable) -> None:
        self.id = f"{table.id}/evidence"
        self._wanted = table.rows_with_results
        self._rows = self._wanted[:MOST_ROWS]
        rising = np.sort(self._rows)
        self._plots: dict[int, list[dict[str, Any]]] = {row: [] for row in rising.tolist()}
        for evidence in table.view.evidence:
            for plots, panel in zip(self._plots.values(), evidence.panels(rising), strict=True):
                if panel:
                    plots.append({"title": evidence.title, "caption": evidence.caption, **_packed(panel)})
        if self.size_bytes > _MOST_BYTES:
            self.shrink(_MOST_BYTES / self.size_bytes)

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
