"""King and Wakeley's figures 4 to 8, with the mixture estimator beside Robbins'."""

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from studies.locus_tmrca.measure import LOCI, THETAS
from tmrca_dask.analyses.locus_tmrca.estimators import robbins_table
from tmrca_dask.analyses.locus_tmrca.mixture import mixture_tmrca

_COLOURS = dict(zip(LOCI, colormaps["viridis"](np.linspace(0.9, 0, len(LOCI))), strict=True))
_MARKERS = dict(zip(THETAS, "osD^v", strict=True))
_ESTIMATORS = {"robbins": "Robbins", "mixture": "Mixture, on the same loci"}


def robbins_against_tang(cells: pd.DataFrame) -> Figure:
    figure, (axes,) = _figure(1)
    for (loci, theta), rows in cells.groupby(["loci", "theta"]):
        axes.scatter(rows.tang, rows.robbins, 14, color=_COLOURS[loci], marker=_MARKERS[theta])
    axes.axline((1, 1), (2, 2), color="grey", linestyle="--")
    axes.set(
        xscale="log", yscale="log", xlabel="Tang's mean squared error", ylabel="Robbins' mean squared error"
    )
    _legend(figure)
    return figure


def excess_over_true_prior(accuracy: pd.DataFrame) -> Figure:
    figure, panels = _figure(2)
    for axes, (column, title) in zip(panels, _ESTIMATORS.items(), strict=True):
        for row in accuracy.itertuples():
            axes.scatter(row.loci, getattr(row, column), color=_COLOURS[row.loci], marker=_MARKERS[row.theta])
        axes.set(xscale="log", xlabel="Loci", title=title)
        axes.set_xticks(LOCI, map(str, LOCI))
        axes.minorticks_off()
    panels[0].set(ylabel="Excess error over Bayes with the true prior (%)", ylim=(0, None))
    _legend(figure)
    return figure


def against_wrong_prior(accuracy: pd.DataFrame) -> Figure:
    figure, panels = _figure(2)
    for axes, (column, title) in zip(panels, _ESTIMATORS.items(), strict=True):
        for loci, rows in accuracy.groupby("loci"):
            change = 100 * (100 + rows[column]) / (100 + rows.constant_size_bayes) - 100
            axes.plot(rows.history.astype(float), change, "o-", color=_COLOURS[loci], label=f"{loci} loci")
        axes.axhline(0, color="grey", linestyle="--")
        axes.set(xlabel="Growth rate", title=title)
    panels[0].set_ylabel("Error relative to constant-size Bayes (%)")
    panels[0].legend()
    return figure


def admixture_histograms(times: np.ndarray, counts: np.ndarray) -> Figure:
    figure, (left, right) = _figure(2)
    left.hist(times, np.arange(counts.max() + 1), color="grey")
    right.bar(np.arange(counts.max() + 1), np.bincount(counts), color="grey")
    left.set(xlabel="True TMRCA (2N generations)", ylabel="Loci")
    right.set(xlabel="Differences, which equal Tang's estimate")
    return figure


def admixture_estimates(times: np.ndarray, counts: np.ndarray) -> Figure:
    figure, (axes,) = _figure(1)
    seen, example = np.unique(counts, return_index=True)
    axes.scatter(counts, times, 6, "black", alpha=0.05, linewidths=0)
    axes.plot(seen, seen, color="tab:red", label="Tang")
    axes.plot(seen, pd.Series(times).groupby(counts).mean(), "o", color="tab:red", label="Mean true time")
    axes.plot(seen, mixture_tmrca(counts, 1).mean[example], color="tab:blue", label="Mixture")
    robbins = robbins_table(np.bincount(counts), variance_cutoff=0.2).at(seen)
    axes.plot(seen, robbins, "X", color="white", markeredgecolor="black", markersize=8, label="Robbins")
    axes.set(xlabel="Differences", ylabel="TMRCA (2N generations)")
    axes.legend()
    return figure


def _figure(panels: int) -> tuple[Figure, list[Axes]]:
    figure = Figure(figsize=(3 + 3.5 * panels, 4.5), layout="constrained")
    return figure, list(figure.subplots(1, panels, sharey=True, squeeze=False)[0])


def _legend(figure: Figure) -> None:
    keys = [(f"{loci} loci", colour, "o") for loci, colour in _COLOURS.items()]
    keys += [(f"θ = {theta}", "grey", marker) for theta, marker in _MARKERS.items()]
    handles = [
        Line2D([], [], color=colour, marker=marker, linestyle="", label=label)
        for label, colour, marker in keys
    ]
    figure.legend(handles=handles, loc="outside right upper")
