"""Scans of simulated genomes, set against their truth."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from studies.sweep_scan.scenarios import Setting
from tmrca_dask.analyses.sweep_scan.in_memory import ContigArrays, find_sweeps, score_contig
from tmrca_dask.analyses.sweep_scan.model.blocks import Scoring
from tmrca_dask.analyses.sweep_scan.model.sites import SiteDesign, scale_of
from tmrca_dask.analyses.sweep_scan.params import SweepScanParams
from tmrca_dask.analyses.sweep_scan.population_scan import PopulationScan, scoring_of

PARAMS = SweepScanParams()
SWEEPS_IN_A_GENOME = 3
FALSE_BEYOND = 10
"""A candidate so many times `near_bp` from any sweep is false, as is a second one on a sweep's contig."""


class Background:
    """The neutral contigs of a setting, which set the scale and are scored once."""

    def __init__(self, setting: Setting, folder: Path, seed: int) -> None:
        self.setting = setting
        arrays = [setting.contig(folder, seed, index, False)[1] for index in range(setting.neutral_contigs)]
        self.scoring = self._scoring(arrays)
        self.scored = {
            f"n{index}": (each, score_contig(each, self.scoring)) for index, each in enumerate(arrays)
        }

    def scan(self, contigs: dict[str, ContigArrays]) -> PopulationScan:
        scoring = self.scoring if self.scored else self._scoring(list(contigs.values()))
        scored = {name: (arrays, score_contig(arrays, scoring)) for name, arrays in contigs.items()}
        return find_sweeps(self.scored | scored, scoring, PARAMS, self.setting.mapped)

    def _scoring(self, contigs: list[ContigArrays]) -> Scoring:
        design = SiteDesign(scale_of(each.population() for each in contigs), not self.setting.phased)
        return scoring_of(PARAMS, design, masked=False)


_background = lru_cache(1)(Background)


def false_candidates(setting: Setting, folder: Path, seed: int) -> dict[str, float]:
    """In a genome with no sweep. If `q_value` is right, its least is spread evenly from 0 to 1."""
    scan = Background(setting, folder, seed).scan({})
    return {
        "Mb": setting.neutral_contigs * setting.neutral_bp / 1e6,
        "candidates": len(scan.candidates),
        "least q": min((peak.q_value for peak in scan.search.peaks), default=1),
    }


def sweeps(setting: Setting, folder: Path, seed: int, runs: int) -> pd.DataFrame:
    """A row for each sweep, with its contig's best candidate."""
    return pd.DataFrame(_rows(setting, folder, seed, runs))


def sweeps_apart(setting: Setting, folder: Path, seed: int) -> pd.DataFrame:
    """The same, with another neutral sample in each genome, so that no false peak counts twice."""
    step = SWEEPS_IN_A_GENOME
    runs = (
        _rows(replace(setting, sample=index), folder, seed, step * (index + 1), step * index)
        for index in range(10)
    )
    return pd.DataFrame([row for rows in runs for row in rows])


def _rows(setting: Setting, folder: Path, seed: int, runs: int, start: int = 0) -> Iterator[dict[str, Any]]:
    background = _background(replace(setting, sweeps=()), folder, seed)
    step = SWEEPS_IN_A_GENOME if setting.neutral_contigs else 1
    for first in range(start, runs, step):
        numbers = range(first, min(first + step, runs))
        contigs = {str(number): setting.contig(folder, seed, number, True) for number in numbers}
        candidates = background.scan({name: arrays for name, (_, arrays) in contigs.items()}).candidates
        elsewhere = sum(row["contig"] not in contigs for row in candidates) / len(contigs)
        for name, (site, arrays) in contigs.items():
            own = [row for row in candidates if row["contig"] == name]
            far = sum(abs(row["position"] - site) > FALSE_BEYOND * setting.near_bp for row in own)
            sweep, alleles = setting.sweeps[int(name) % len(setting.sweeps)], arrays.sites.alleles
            twins = sum((alleles == row).all(axis=1).sum() for row in alleles[arrays.sites.position == site])
            yield {
                "advantage": sweep.advantage,
                "frequency": sweep.frequency,
                "stalled_generations": sweep.stalled_generations,
                "has a twin": twins > 1,
                "candidates": len(own) + elsewhere,
                "false": max(far, len(own) - 1) + elsewhere,
                **_placed(site, own[0] if own else None, setting.near_bp),
            }


def _placed(site: int, best: dict[str, Any] | None, near_bp: int) -> dict[str, Any]:
    if best is None:
        return {"found": False, "near": False, "top site": False}
    sites, distance_bp = best["sites"], abs(best["position"] - site)
    true = sites["position"] == site
    return {
        "found": True,
        "near": distance_bp <= near_bp,
        "top site": bool(true[:1].any()),
        "set holds": float((true & sites["in_set"]).any()),
        "interval holds": float(best["site_low"] <= site <= best["site_high"]),
        "called finished": float(best["finished"]),
        "top probability": float(sites["probability"][:1].sum()),
        "distance_bp": distance_bp,
        **{name: best[name] for name in ("set_size", "log_odds")},
    }


def summary(rows: pd.DataFrame) -> dict[str, float]:
    """The first four shares are of all sweeps, and the others of those found.

    A twin is another SNP with the very same carriers as the selected one.
    """
    shares = ["found", "near", "top site", "has a twin"]
    shares += ["top probability", "set holds", "interval holds", "called finished"]
    rows = rows.reindex(columns=[*shares, "set_size", "distance_bp", "false", "candidates"])
    return {
        "sweeps": len(rows),
        **rows[shares].mean(),
        "median set": rows.set_size.median(),
        "median kb": rows.distance_bp.median() / 1e3,
        "false share": rows["false"].sum() / np.maximum(rows.candidates.sum(), 1),
    }
