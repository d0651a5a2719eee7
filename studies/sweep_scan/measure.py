"""Scans of simulated genomes, set against their truth."""

import tempfile
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import minimize
from scipy.special import logsumexp

from studies.sweep_scan.scenarios import FITTED_ON, NEUTRAL_BP, PARAMS, STANDARD, Setting
from tmrca_dask import api
from tmrca_dask.analyses.sweep_scan.in_memory import ScoredContig, find_candidates, profile_of
from tmrca_dask.analyses.sweep_scan.model import choose
from tmrca_dask.simulate import Simulated, Truth
from tmrca_dask.simulate.files import DERIVED, write_vcf

NEAR_BP = 100_000
BACKGROUND_MB = 50
"""The neutral genome that goes with each sweep."""
THRESHOLDS = (2.5, 3.0, 4.0, 5.0)
SWEEPS_IN_A_JOB = 3


def neutral_genome(setting: Setting, seed: int, megabases: int) -> dict[str, ScoredContig]:
    return {f"n{index}": setting.scored(each) for index, each in enumerate(setting.neutral(seed, megabases))}


def false_candidates(setting: Setting, genome: Mapping[str, ScoredContig]) -> dict[str, float]:
    genomes = [{name: genome[name]} for name in genome] if setting.alone else [genome]
    profiles = [profile_of(each, PARAMS) for each in genomes]
    counts = {f"over {least:g}": sum(len(each.peaks(least)) for each in profiles) for least in THRESHOLDS}
    return {"neutral Mb": len(genome) * NEUTRAL_BP / 1e6, **counts}


def locate(setting: Setting, genome: Mapping[str, ScoredContig], seed: int, runs: int) -> pd.DataFrame:
    """A row for each sweep, with the best candidate of its whole genome."""
    background = dict(islice(genome.items(), 0 if setting.alone else BACKGROUND_MB * 1_000_000 // NEUTRAL_BP))
    rows = []
    for simulated in setting.sweeps(seed, runs):
        contigs = {"sweep": setting.scored(simulated), **background}
        profile = profile_of(contigs, PARAMS)
        found = find_candidates(contigs, profile, profile.peaks(PARAMS.min_score), seed)
        best = found[0] if found and found[0]["contig"] == "sweep" else None
        rows.append(_placed(simulated, best) | {"extra": max(len(found) - 1, 0)})
    return pd.DataFrame(rows)


def scan_and_date(seed: int, runs: int, megabases: int) -> pd.DataFrame:
    """A row for each sweep, from jobs that scan a genome and date both its candidates and its true sites."""
    rows = []
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        neutral = _written(
            folder, {f"n{i}": each for i, each in enumerate(STANDARD.neutral(seed, megabases))}
        )
        sweeps = ((f"s{index}", each) for index, each in enumerate(STANDARD.sweeps(seed, runs)))
        while batch := dict(islice(sweeps, SWEEPS_IN_A_JOB)):
            known = [f"{name}:{each.truths[0].position}:{DERIVED}" for name, each in batch.items()]
            job = {
                "genomes": neutral + _written(folder, batch),
                "output": str(folder / "results"),
                "mutation_rate": STANDARD.scenario.mutation_rate,
                "recombination": {"rate": STANDARD.scenario.recombination_rate},
                "analyses": {
                    "scan": {"kind": "sweep_scan"},
                    "found": {"kind": "allele_age", "variants": {"from": "scan"}},
                    "known": {"kind": "allele_age", "variants": known},
                },
            }
            api.run(job, workers=0, report=False)
            candidates, found, at_truth = (
                pd.read_parquet(folder / "results" / f"{table}.parquet").set_index("variant", drop=False)
                for table in ("scan/candidates", "found/ages", "known/ages")
            )
            for (name, simulated), variant in zip(batch.items(), known, strict=True):
                own = candidates[candidates.contig == name].sort_values("rank").to_dict("records")
                truth = simulated.truths[0]
                row = _placed(simulated, own[0] if own else None) | {"extra": max(len(own) - 1, 0)}
                row |= {f"known {key}": value for key, value in _dated(at_truth.loc[variant], truth).items()}
                rows.append(row | (_dated(found.loc[own[0]["variant"]], truth) if own else {"holds": False}))
    return pd.DataFrame(rows)


def _written(folder: Path, contigs: Mapping[str, Simulated]) -> list[str]:
    for name, simulated in contigs.items():
        write_vcf(folder / f"{name}.vcf.gz", name, simulated)
    return [str(folder / f"{name}.vcf.gz") for name in contigs]


def _placed(simulated: Simulated, best: Mapping[str, Any] | None) -> dict[str, Any]:
    truth = simulated.truths[0]
    row = {"advantage": truth.selection_coefficient, "frequency": truth.frequency, "found": best is not None}
    if best is None:
        return row | {"near": False, "exact": False}
    distance_bp = abs(best["position"] - truth.position)
    return row | {
        "near": distance_bp <= NEAR_BP,
        "exact": distance_bp == 0,
        "distance_bp": distance_bp,
        "site interval holds": float(best["site_low"] <= truth.position <= best["site_high"]),
        **{name: best[name] for name in ("score", "site_probability", "tract_bp")},
        "chosen frequency": best["frequency"],
    }


def _dated(age: pd.Series, truth: Truth) -> dict[str, Any]:
    low, high = age.tmrca_low_generations, age.tmrca_high_generations
    return {
        "error": np.log2(age.tmrca_generations / truth.tmrca_generations),
        "holds": bool(low <= truth.tmrca_generations <= high),
        "width": np.log2(high / low),
        "flags": age["flags"],
    }


def fit_weights(seed: int, runs: int) -> np.ndarray:
    """The `choose.WEIGHTS` under which the true sites are likeliest."""
    cases = [case for setting in FITTED_ON for case in _cases(setting, seed, runs)]

    def loss(weights: np.ndarray) -> float:
        return float(np.mean([logsumexp(terms @ weights) - terms[true] @ weights for terms, true in cases]))

    return np.asarray(minimize(loss, np.zeros(len(choose.WEIGHTS))).x)


def _cases(setting: Setting, seed: int, runs: int) -> Iterator[tuple[np.ndarray, int]]:
    """The terms of each eligible site as a scan's last round sees them, and which is the true one."""
    background = neutral_genome(setting, seed, BACKGROUND_MB)
    for simulated in setting.sweeps(seed, runs):
        scored = setting.scored(simulated)
        profile = profile_of({"sweep": scored, **background}, PARAMS)
        peaks = [peak for peak in profile.peaks(PARAMS.min_score) if peak.contig == "sweep"]
        if not peaks:
            continue
        around = scored.surroundings(max(peaks, key=lambda peak: peak.score))
        guess = around.first_guess(profile.peak_moments)
        region = around.neighbourhood(guess, np.random.default_rng(seed))
        row, allele = choose.choose_site(region, *guess)[:2]
        terms = choose.tract_terms(region, choose.ancestral_haplotype(region.alleles, row, allele), row)
        for true in np.flatnonzero(region.position[region.eligible] == simulated.truths[0].position):
            yield terms, int(true)
