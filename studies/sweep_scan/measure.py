"""Scans of simulated genomes, set against their truth."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from studies.sweep_scan.scenarios import NEUTRAL_CONTIGS, Setting
from tmrca_dask.analyses.sweep_scan.in_memory import ContigArrays, find_sweeps, score_contig
from tmrca_dask.analyses.sweep_scan.model.blocks import Scoring
from tmrca_dask.analyses.sweep_scan.model.sites import Design, scale_of
from tmrca_dask.analyses.sweep_scan.params import SweepScanParams
from tmrca_dask.analyses.sweep_scan.population_scan import PopulationScan, scoring_of
from tmrca_dask.simulate import Truth

PARAMS = SweepScanParams()
SWEEPS_IN_A_GENOME = 3
FALSE_BEYOND = 10
"""A candidate so many times `near_bp` from any sweep is false."""


class Background:
    """The neutral contigs of a setting, which set the scale and are scored once."""

    def __init__(self, setting: Setting, folder: Path, seed: int, contigs: int = NEUTRAL_CONTIGS) -> None:
        self.setting = setting
        arrays = [
            setting.contig(folder, seed, index, False)[1]
            for index in range(contigs * bool(setting.neutral_bp))
        ]
        self.scoring = self._method(arrays)
        self.scored = {
            f"n{index}": (each, score_contig(each, self.scoring)) for index, each in enumerate(arrays)
        }

    def scan(self, contigs: dict[str, ContigArrays]) -> PopulationScan:
        scoring = self.scoring if self.scored else self._method(list(contigs.values()))
        scored = {name: (arrays, score_contig(arrays, scoring)) for name, arrays in contigs.items()}
        return find_sweeps(self.scored | scored, scoring, PARAMS, self.setting.mapped)

    def _method(self, contigs: list[ContigArrays]) -> Scoring:
        design = Design(scale_of(each.population() for each in contigs), not self.setting.phased)
        return scoring_of(PARAMS, design, masked=False)


def false_candidates(setting: Setting, folder: Path, seed: int) -> dict[str, float]:
    """In a genome with no sweep."""
    scan = Background(setting, folder, seed).scan({})
    return {
        "Mb": NEUTRAL_CONTIGS * setting.neutral_bp / 1e6,
        "candidates": len(scan.candidates),
        "least q": min((peak.q_value for peak in scan.search.peaks), default=1),
    }


def sweeps(setting: Setting, folder: Path, seed: int, runs: int) -> pd.DataFrame:
    """A row for each sweep, with its contig's best candidate."""
    return pd.DataFrame(_rows(setting, folder, seed, runs))


def _rows(setting: Setting, folder: Path, seed: int, runs: int) -> Iterator[dict[str, Any]]:
    background, step = Background(setting, folder, seed), SWEEPS_IN_A_GENOME if setting.neutral_bp else 1
    for first in range(0, runs, step):
        contigs = {
            str(index): setting.contig(folder, seed, index, True)
            for index in range(first, min(first + step, runs))
        }
        candidates = background.scan({name: arrays for name, (_, arrays) in contigs.items()}).candidates
        elsewhere = sum(row["contig"] not in contigs for row in candidates)
        for name, (simulated, _) in contigs.items():
            truth, own = simulated.truths[0], [row for row in candidates if row["contig"] == name]
            far = sum(abs(row["position"] - truth.position) > FALSE_BEYOND * setting.near_bp for row in own)
            counts = {
                "candidates": len(own) + elsewhere / len(contigs),
                "false": max(far, len(own) - 1) + elsewhere / len(contigs),
            }
            sweep = setting.sweeps[int(name) % len(setting.sweeps)]
            yield (
                {
                    "sweep": int(name),
                    "advantage": sweep.advantage,
                    "frequency": sweep.frequency,
                    "stall": sweep.stalled_generations,
                }
                | counts
                | _placed(truth, own[0] if own else None, setting.near_bp)
            )


def _placed(truth: Truth, best: dict[str, Any] | None, near_bp: int) -> dict[str, Any]:
    if best is None:
        return {"found": False, "near": False, "top site": False}
    sites, distance_bp = best["sites"], abs(best["position"] - truth.position)
    true = sites["position"] == truth.position
    return {
        "found": True,
        "near": distance_bp <= near_bp,
        "top site": bool(true[:1].any()),
        "set holds": float((true & sites["in_set"]).any()),
        "interval holds": float(best["site_low"] <= truth.position <= best["site_high"]),
        "called finished": float(best["finished"]),
        "top probability": float(sites["probability"][:1].sum()),
        "distance_bp": distance_bp,
        **{name: best[name] for name in ("set_size", "log_odds")},
    }


def summary(rows: pd.DataFrame) -> dict[str, float]:
    """The first three shares are of all sweeps, and the others of those found."""
    shares = [
        "found",
        "near",
        "top site",
        "set holds",
        "interval holds",
        "called finished",
        "top probability",
    ]
    rows = rows.reindex(columns=[*shares, "set_size", "distance_bp", "false", "candidates"])
    return {
        "sweeps": len(rows),
        **rows[shares].mean(),
        "median set": rows.set_size.median(),
        "median kb": rows.distance_bp.median() / 1e3,
        "false share": rows["false"].sum() / np.maximum(rows.candidates.sum(), 1),
    }
