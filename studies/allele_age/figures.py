"""Figure 2 of Smith et al. for both models, and their test of misstated rates."""

from itertools import product

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from studies.allele_age.scenarios import ADVANTAGES, DIVERGED, FREQUENCIES, GRID, MISSTATED

COLOURS = ("#d55e00", "#0072b2", "#009e73")
MODELS = ("smith2018", "calibrated")


def accuracy_by_panel(rows: pd.DataFrame) -> Figure:
    figure = Figure((12, 6.5), layout="constrained")
    panels = {"local panel": GRID.name} | {condition.name: condition.name for condition in DIVERGED}
    cells = list(product(ADVANTAGES, FREQUENCIES))
    rows = rows.assign(width=2**rows.age_high - 2**rows.age_low)
    grid = figure.subplots(2, 2, sharex=True, sharey="row")
    for model, (errors, widths) in zip(MODELS, grid.T, strict=True):
        for index, name in enumerate(panels.values()):
            chosen = rows[(rows.model == model) & (rows.condition == name)]
            groups = [chosen[(chosen.advantage == s) & (chosen.frequency == x)] for s, x in cells]
            _boxes(errors, [group.age for group in groups], index, len(panels))
            _boxes(widths, [group.width for group in groups], index, len(panels))
        errors.axhline(0, color="black", linewidth=0.8)
        errors.set_title(model)
        widths.set_xticks(range(len(cells)), [f"{s}\n{x}" for s, x in cells], fontsize=8)
        widths.set(xlabel="advantage per copy, above final frequency", yscale="log")
    grid[0, 0].set_ylabel("log2(estimate / truth)")
    grid[1, 0].set_ylabel("95% interval's width / truth")
    _legend(figure, list(panels))
    return figure


def misstated_rates(rows: pd.DataFrame) -> Figure:
    figure = Figure((9, 3.8), layout="constrained")
    axes = figure.subplots()
    conditions = sorted((GRID, *MISSTATED), key=lambda c: (c.stated_mutation, c.stated_recombination))
    for index, model in enumerate(MODELS):
        errors = [rows.age[(rows.model == model) & (rows.condition == c.name)] for c in conditions]
        _boxes(axes, errors, index, len(MODELS))
    axes.axhline(0, color="black", linewidth=0.8)
    axes.set_xticks(
        range(len(conditions)), [f"{c.stated_mutation:g}\n{c.stated_recombination:g}" for c in conditions]
    )
    axes.set(
        xlabel="stated over true mutation rate, above recombination rate", ylabel="log2(estimate / truth)"
    )
    _legend(figure, list(MODELS))
    return figure


def _boxes(axes: Axes, groups: list[pd.Series], index: int, count: int) -> None:
    step = 0.8 / count
    axes.boxplot(
        [group.dropna() for group in groups],
        positions=np.arange(len(groups)) + step * (index - (count - 1) / 2),
        widths=0.85 * step,
        patch_artist=True,
        manage_ticks=False,
        boxprops={"facecolor": COLOURS[index], "linewidth": 0.5},
        medianprops={"color": "black"},
        flierprops={"markersize": 2},
    )


def _legend(figure: Figure, labels: list[str]) -> None:
    handles = [Patch(color=colour, label=label) for colour, label in zip(COLOURS, labels, strict=False)]
    figure.legend(handles=handles, loc="outside upper center", ncols=len(labels), frameon=False)
