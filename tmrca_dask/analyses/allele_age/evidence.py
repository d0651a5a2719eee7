"""The plots behind one row of `ages`."""

from collections.abc import Iterator

import numpy as np

from tmrca_dask.analyses.allele_age.lookup import RowArrays
from tmrca_dask.analyses.drawing import BLUE, INK, PALETTE, RED, broken
from tmrca_dask.analyses.section import Columns, Layer, Panel, Stored, time_of, time_unit

MOST_TRACTS = 200
TRACED_REPLICATES = 5
_TRACED_DRAWS = 256


class AgeEvidence:
    """Each method takes rising rows of `ages`, and gives a panel or None for each."""

    def __init__(self, stored: Stored) -> None:
        self._stored, self._arrays, self._unit = stored, RowArrays(stored), time_unit(stored.job)

    def posteriors(self, rows: np.ndarray) -> Iterator[Panel | None]:
        ages, unit = self._stored.columns("ages", rows=rows), self._unit
        times = zip(*(time_of(ages, f"tmrca{end}", unit) for end in ("", "_low", "_high")), strict=True)
        for quantiles, (age, low, high) in zip(self._arrays.quantiles(rows), times, strict=True):
            if not np.isfinite(quantiles).all():
                yield None
                continue
            layers = [Layer("area", *log_density(quantiles * unit.per_generation), BLUE)]
            yield Panel(f"TMRCA ({unit.name})", "", layers, log_x=True, rule=age, band=(low, high))

    def haplotypes(self, rows: np.ndarray) -> Iterator[Panel | None]:
        sites = self._stored.columns("ages", ["position"], rows)["position"]
        found = self._arrays.tracts(rows)
        for site, own in zip(sites, map(found.get, rows.tolist()), strict=True):
            yield _tracts(site, *own) if own and own[0]["left_position"].size else None

    def traces(self, rows: np.ndarray) -> Iterator[Panel | None]:
        for replicates in self._arrays.chains_of(rows, TRACED_REPLICATES):
            if not replicates or not all(chains.size for chains in replicates):
                yield None
                continue
            draws = np.hstack(replicates) * self._unit.per_generation
            steps = np.arange(0, draws.shape[1], -(-draws.shape[1] // _TRACED_DRAWS))
            layers = [
                Layer("line", steps, chain[steps], colour, size=0.6)
                for chain, colour in zip(draws, PALETTE, strict=False)
            ]
            along = "Draw" + ", one replicate after another" * (len(replicates) > 1)
            yield Panel(along, self._unit.name.capitalize(), layers)


def _tracts(site: float, tracts: Columns, mutations: Columns) -> Panel:
    ends = (np.column_stack([tracts["left_position"], tracts["right_position"]]) - site) / 1e3
    order = np.argsort(ends[:, 0] - ends[:, 1], kind="stable")[:: -(-len(ends) // MOST_TRACTS)]
    places = np.full(len(ends), np.nan)
    places[order] = np.arange(1, order.size + 1)
    heights = np.column_stack([places, places])
    runs_on = (np.column_stack([tracts["left_censored"], tracts["right_censored"]]) > 0.5) & (heights > 0)
    carrier = places[mutations["mutation_tract"]]
    likely = (mutations["mutation_probability"] > 0.5) & (carrier > 0)
    thickness = float(np.clip(90 / order.size, 0.4, 6))
    dot = float(np.interp(np.count_nonzero(likely), (50, 1_000), (0.9, 0.45)))
    along = (mutations["mutation_position"] - site) / 1e3
    layers = [
        Layer("line", *broken(ends[order], heights[order]), "#73b1d5", "Tract", thickness),
        Layer("points", ends[runs_on], heights[runs_on], INK, "Runs on", np.clip(thickness / 3, 0.5, 1)),
        Layer("points", along[likely], carrier[likely], RED, "Mutation", dot),
    ]
    return Panel("Distance from the allele (kb)", "Carrier haplotypes", layers, rule=0, downward=True)


def log_density(quantiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Times, and the density of their logarithm, by a Gaussian kernel. scipy.stats is slow to import."""
    logs = np.log(quantiles)
    width = max(0.3 * logs.std(), 1e-3)
    grid = np.linspace(logs[0] - width, logs[-1] + width, 60)
    return np.exp(grid), np.exp(-0.5 * ((grid[:, None] - logs) / width) ** 2).sum(axis=1)
